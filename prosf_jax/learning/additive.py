"""Training a model that adds up over columns, on the best points that a host search finds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from operator import attrgetter
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from prosf_jax._execution.threads import map_threads, one_blas_thread
from prosf_jax.learning.coordinates import Coordinates, with_level_units
from prosf_jax.learning.cutoff import Reachable
from prosf_jax.learning.history import Checkpoint, History
from prosf_jax.learning.logistic import fit_logistic
from prosf_jax.learning.loop import default_optimiser
from prosf_jax.learning.objectives import OBJECTIVES
from prosf_jax.learning.search_set import SearchSet
from prosf_jax.learning.training import TrainingOptions
from prosf_jax.learning.training_set import is_partly_movable
from prosf_jax.models import Linear
from prosf_jax.response.host.action_set import Best, MovableColumn
from prosf_jax.response.host.additive import AdditiveScore, Cells

_BATCH = 256
_MOST_TO_TUNE, _MOST_TO_JUDGE = 2048, 8192  # Rows that are searched at each checkpoint.
# Parameters come in multiples of this, so that tables share the optimiser's program.
_PADDED = 1024


@dataclass(frozen=True, eq=False)
class LinearForm:
    """A model short of its parameters. It is linear in its `design`, which is here the features.

    `signs` has the sign that each weight must have, or 0 for either.
    """

    signs: np.ndarray

    @property
    def sources(self) -> np.ndarray:
        """The feature that each column of the design is made from."""
        return np.arange(len(self.signs))

    def design(self, x: np.ndarray) -> np.ndarray:
        return x

    def steps(self, feature: int) -> tuple[Sequence[float], Sequence[float]]:
        """The thresholds at which a number's points step, and its special codes."""
        return (), ()

    def units(self, data: SearchSet, spread: np.ndarray) -> np.ndarray:
        """The size of a usual change in each column of the design, which has this `spread`."""
        levels = [i for c in data.columns if c.is_category for i in c.features]
        levels += [i for c in data.columns if c.empties is not None for i in c.features[1:]]
        return with_level_units(spread, np.isin(self.sources, levels))

    def ordinary_models(
        self, x: np.ndarray, favourable: np.ndarray, weight: np.ndarray, movable: np.ndarray
    ) -> dict[str, "Fitted"]:
        """The "undefended" fit, and if only some features can move, the "frozen" one without."""
        design = self.design(x)

        def fit(kept: np.ndarray) -> Fitted:
            inputs = design if kept.all() else design[:, kept]
            parameters = np.zeros(len(kept) + 1)
            parameters[np.append(kept, True)] = fit_logistic(
                inputs, favourable, self.ridge(inputs), weight=weight, signs=self.signs[kept]
            )
            return Fitted(self, parameters[:-1], parameters[-1])

        masks = {"undefended": np.ones(len(self.signs), bool)}
        if is_partly_movable(movable):
            masks["frozen"] = ~movable[self.sources]
        return dict(zip(masks, map_threads(fit, masks.values()), strict=True))

    def ridge(self, design: np.ndarray) -> np.ndarray | float:
        """On each standardised weight of an ordinary fit."""
        return 1.0

    def starts(self, data: SearchSet, ordinary: dict[str, "Fitted"]) -> dict[str, "Fitted"]:
        """Where descent begins, given the "undefended" and any "frozen" model."""
        return ordinary


class Fitted(NamedTuple):
    form: LinearForm
    weights: np.ndarray
    bias: float

    def scores(self, x: np.ndarray) -> np.ndarray:
        return self.form.design(x) @ self.weights.astype(x.dtype) + np.float64(self.bias)

    def shifted(self, cutoff: float) -> "Fitted":
        return self._replace(bias=self.bias - cutoff)


class Reaching:
    """Finds what rows can score under any parameters of one form."""

    def __init__(self, form: LinearForm, columns: Sequence[MovableColumn], x: np.ndarray) -> None:
        steps = [form.steps(c.features[0]) if c.empties is None else ((), ()) for c in columns]
        thresholds, codes = ([step[part] for step in steps] for part in (0, 1))
        self._cells = cells = Cells.of(columns, thresholds, codes, x.dtype)
        # The design is read off at a point in each cell, and one unit along each slope.
        in_cells = np.zeros((len(cells.low), x.shape[1]), x.dtype)
        along = np.zeros((len(columns), x.shape[1]), x.dtype)
        for index, column in enumerate(columns):
            rows = np.arange(*cells.first[index : index + 2])
            if column.is_category:
                in_cells[rows, column.features] = 1
            elif column.empties is None:
                inside = np.where(np.isinf(cells.low), cells.high, cells.low)
                in_cells[rows, column.features[0]] = inside[rows]
                along[index, column.features[0]] = not len(rows)
        origin = form.design(np.zeros((1, x.shape[1]), x.dtype))
        self._cell_design = form.design(in_cells) - origin
        self._slope_design = form.design(along) - origin

    def best(self, model: Fitted, data: SearchSet) -> tuple[np.ndarray, Best]:
        """The rows' scores as they stand, and each type's best point."""
        standing = model.scores(data.x)
        points = (self._cell_design @ model.weights)[np.newaxis]
        slopes = (self._slope_design @ model.weights)[np.newaxis]
        if data.wide.blanks:
            slopes = slopes + _gains_if_blank(model, data)
        return standing, data.best_points(AdditiveScore(self._cells, points, slopes, standing))

    def reachable(self, model: Fitted, data: SearchSet) -> Reachable:
        return data.reachable(*self.best(model, data))


def _gains_if_blank(model: Fitted, data: SearchSet) -> np.ndarray:
    """For each row and column, what leaving it blank adds to the score."""
    form, actions = model.form, data.wide
    is_blank = np.isin(np.arange(len(actions.columns)), list(actions.blanks))
    blanked = actions.place(data.x, (actions.home + is_blank)[:, np.newaxis])[:, 0]
    weights = np.zeros((len(model.weights), len(is_blank)), data.x.dtype)
    for blank in actions.blanks:
        weights[:, blank] = model.weights * np.isin(form.sources, actions.columns[blank].features)
    return (form.design(blanked) - form.design(data.x)) @ weights


def fit_additive(
    starts: dict[str, Fitted],
    data: SearchSet,
    validation: SearchSet,
    options: TrainingOptions,
    seed: int,
) -> History:
    """Descend for a round from each start, and then on from the one that has done best.

    The "undefended" start at its best cutoff is a start too.
    """
    tuning = data.at_most(_MOST_TO_TUNE)
    validation = validation.at_most(_MOST_TO_JUDGE)
    plain = starts["undefended"]
    reaching_plain = Reaching(plain.form, data.columns, data.x)
    plain_cutoff = tuning.best_cutoff(reaching_plain.reachable(plain, tuning))
    starts = starts | {"shifted": plain.shifted(plain_cutoff)}
    ends = np.linspace(0, options.steps, min(options.rounds, options.steps) + 1).round()
    losses: dict[str, np.ndarray] = {}

    def checkpoints_from(name: str) -> Iterator[Checkpoint]:
        reaching = Reaching(starts[name].form, data.columns, data.x)
        for model, so_far in _descend(starts[name], data, reaching, options.steps, seed):
            if (step := len(so_far)) in ends:
                losses[name] = so_far
                if model is plain:
                    cutoff = plain_cutoff
                else:
                    cutoff = tuning.best_cutoff(reaching.reachable(model, tuning))
                reachable = reaching.reachable(model, validation)
                yield validation.checkpoint(name, step, model.shifted(cutoff), reachable, cutoff)

    descents = {name: checkpoints_from(name) for name in starts}
    with one_blas_thread():
        first_rounds = map_threads(lambda descent: list(islice(descent, 2)), descents.values())
        checkpoints = [point for points in first_rounds for point in points]
        best = max((points[-1] for points in first_rounds), key=attrgetter("accuracy"))
        for point in descents[best.start]:
            checkpoints.append(point)
            if options.progress is not None:
                options.progress(point.step / options.steps)
    return History._choosing({name: losses[name] for name in starts}, checkpoints)


def _descend(
    model: Fitted, data: SearchSet, reaching: Reaching, steps: int, seed: int
) -> Iterator[tuple[Fitted, np.ndarray]]:
    """Yield the model and the losses so far: at the start, and after each step.

    The optimiser sees the weights of a centred design, in its `units`.
    """
    form = model.form
    measured = Coordinates.of(form.design(data.at_most(2**14).x)).on_host()
    centre = measured.centre
    units = form.units(data, measured.spread)
    coordinates = Coordinates(centre, units)
    count = len(units)

    def padded(weights: np.ndarray, bias: float) -> np.ndarray:
        parameters = np.zeros(_PADDED * (count // _PADDED + 1), np.float32)
        parameters[:count], parameters[count] = weights, bias
        return parameters

    optimiser = default_optimiser(Linear(np.zeros(1), 0.0), steps)
    parameters = padded(*coordinates.standard_line(model.weights, model.bias))
    signs = jax.device_put(padded(form.signs, 0))
    state = _first_state(optimiser, parameters)
    random = np.random.default_rng(seed)
    losses = np.zeros(steps)
    yield model, losses[:0]
    for step in range(steps):
        batch = data.take(random.integers(len(data.x), size=_BATCH))
        standing, best = reaching.best(model, batch)
        softening = OBJECTIVES["decision"].softening(step / steps)
        loss, slopes = batch.loss_and_slopes(batch.reachable(standing, best), softening.floor)
        scale = 1 / (_BATCH * float(softening.divisor))
        losses[step] = scale * loss
        design = form.design(batch.moved(best.points).reshape(slopes.size, -1))
        by_weight = slopes.ravel().astype(design.dtype) @ design - slopes.sum() * centre
        ridge = parameters[:count] / len(data.x)
        gradient = padded(scale * by_weight / units + ridge, scale * slopes.sum())
        updated, state = _update(optimiser, parameters, gradient, state, signs)
        parameters = np.asarray(updated)
        model = Fitted(form, *coordinates.original_line(parameters[:count], parameters[count]))
        yield model, losses[: step + 1]


@partial(jax.jit, static_argnums=0)
def _first_state(optimiser: optax.GradientTransformation, parameters: Array) -> optax.OptState:
    return optimiser.init(parameters)


@partial(jax.jit, static_argnums=0)
def _update(
    optimiser: optax.GradientTransformation,
    parameters: Array,
    gradient: Array,
    state: optax.OptState,
    signs: Array,
) -> tuple[Array, optax.OptState]:
    change, state = optimiser.update(gradient, state)
    return with_signs(parameters + change, signs), state


def with_signs(weights: Array, signs: Array | np.ndarray) -> Array:
    """The nearest weights that have these signs."""
    return jnp.where(signs * weights < 0, 0.0, weights)
