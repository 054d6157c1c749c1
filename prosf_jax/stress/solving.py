"""Asking a JAX solver about a table: the gradient search for a network, or a user's own."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial

from prosf_jax._execution.blocks import join_blocks
from prosf_jax._execution.callbacks import call_back
from prosf_jax._execution.devices import ONE_DEVICE
from prosf_jax._numerics import dot
from prosf_jax.actions.per_row import map_each
from prosf_jax.actions.rules import with_frozen
from prosf_jax.agents import Population
from prosf_jax.data.schema.constraints import cost_and_rules
from prosf_jax.data.schema.encoding import Encoder, Number
from prosf_jax.models import Linear, Model
from prosf_jax.response import Batch, Solver, check_model, validate
from prosf_jax.response.boundary import signed_boundary
from prosf_jax.response.host.action_set import Cheapest
from prosf_jax.response.host.additive import AdditiveScore
from prosf_jax.stress.perceived import PerceivedModel
from prosf_jax.tabular.lowering import LoweredModel


def solve_boundary(
    solver: Solver | None,
    model: LoweredModel,
    perceived: PerceivedModel,
    verified: Sequence[str],
    people: Population,
) -> Cheapest:
    """Each row's cheapest move to the other decision, as far as these people would go.

    The solver sees an indicator for each level, the numbers, and one more feature that is frozen.
    The numbers are standardised, unless the model has ranges or trees.
    """
    actions = model.actions
    encoder = actions.encoder
    score = perceived.structure
    is_linear = isinstance(score, AdditiveScore) and score.is_linear(actions.allowed)
    if is_linear or score is None or encoder.book.following:
        levels = {part.name: getattr(part, "levels", ()) for part in encoder.parts}
        encoder = Encoder.fit(actions.frame[list(levels)], encoder.book, levels)
    else:  # The rules then hold still a row that has a special code.
        parts = (
            replace(part, special=actions.codes[part.name])
            if isinstance(part, Number) and part.name in actions.codes
            else part
            for part in encoder.parts
        )
        encoder = replace(encoder, parts=tuple(parts))
    x = np.nan_to_num(encoder.encode(actions.frame))
    spans = [(part, span) for part, span in encoder.spans if part.can_move]

    def points_of(rows: np.ndarray, features: np.ndarray) -> np.ndarray:
        points = actions.allowed.home[rows]
        for column, (part, span) in enumerate(spans):
            step = features[:, span].astype(float) - x[rows][:, span]
            if isinstance(part, Number):
                points[:, column] += step[:, 0] * part.unit
            else:
                points[:, column] = np.where(
                    step.any(axis=1), step.argmax(axis=1), points[:, column]
                )
        return points

    if model.network is not None and score is None:
        traced, last = _network(model, encoder, x), -perceived.thresholds
    elif isinstance(score, AdditiveScore) and is_linear and len(score.slopes) == 1:
        weights = np.zeros(x.shape[1])
        for column, (part, span) in enumerate(spans):
            if isinstance(part, Number):
                weights[span[0]] = score.slopes[0, column] * part.unit
            else:
                weights[span] = score.points[0, slice(*score.cells.first[column : column + 2])]
        traced, last = Linear(np.append(weights, 1), 0.0), perceived.standing - x @ weights
    else:
        traced = _asking(lambda rows, features: perceived.margins(rows, points_of(rows, features)))
        last = np.arange(len(x))

    traced, rows = check_model(traced, np.c_[x, last].astype(np.float32), on_host=True)
    cost, rules = cost_and_rules(encoder, actions.frame, more=1)
    frozen = jax.device_put(np.append(encoder.mask(verified), False))
    rules = map_each(partial(with_frozen, features=frozen), rules)
    problem = validate(traced, rows, people, cost, rules, solver)
    order, blocks = Batch(rows, ONE_DEVICE, problem, None).divide(traced)
    instances = (block.problem.prepare(traced, block.x)[0] for block in blocks)
    move = jax.device_get(join_blocks(map(signed_boundary, instances), order))
    distance = np.abs(move.cost).astype(float)
    features = np.where(np.isfinite(distance)[:, np.newaxis], move.features[:, :-1], x)
    bound = np.where(move.certified, np.inf, np.nan_to_num(move.lower_bound))
    points = points_of(np.arange(len(x)), features)
    return Cheapest(points, distance, np.minimum(bound, distance), move.converged)


def _network(model: LoweredModel, encoder: Encoder, x: np.ndarray) -> Model:
    """The network's numbers are a linear function of the features. The last one is added to it."""
    values = model.actions.frame[[part.name for part in encoder.parts]].to_numpy(float)
    matrix = np.zeros((x.shape[1], values.shape[1]))
    for column, (part, span) in enumerate(encoder.spans):
        if isinstance(part, Number):
            matrix[span, column] = part.unit, *np.subtract(part.special, part.median)
        else:
            matrix[span, column] = np.array(part.levels, float)
    offset = (values - x @ matrix).mean(axis=0)
    constants = (np.float32(constant) for constant in (matrix, offset, model.cutoff.side))
    return Partial(_network_margin, model.network, *constants)


def _network_margin(network: Model, matrix: Array, offset: Array, side: Array, row: Array) -> Array:
    return side * network(dot(row[:-1], matrix) + offset) + row[-1]


def _asking(margins: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> Model:
    """A model with no gradient that calls back to the host. The last feature numbers the row."""

    def on_host(rows: np.ndarray) -> np.ndarray:
        flat = rows.reshape(-1, rows.shape[-1])
        margin = margins(flat[:, -1].astype(int), flat[:, :-1])
        # Single precision must not turn a narrow rejection into 0.
        margin = np.where(margin < 0, np.minimum(margin, -1e-30), margin)
        return margin.astype(rows.dtype).reshape(rows.shape[:-1])

    @jax.jit  # Otherwise each call would make a new callback, and compile it.
    def model(row: Array) -> Array:
        shape = jax.ShapeDtypeStruct((), row.dtype)
        row = jax.lax.stop_gradient(row)
        return jnp.asarray(call_back(on_host, shape, row, vmap_method="broadcast_all"))

    return model
