"""Training a scorecard: few bins, monotone, in whole points, and through exact responses."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import jax
import numpy as np
import optax
from jax import Array
from jax.flatten_util import ravel_pytree
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._numerics import dot
from prosf_jax._rowwise import of_row
from prosf_jax.actions import Cost, PerRow, Rules
from prosf_jax.actions.rules import check_groups
from prosf_jax.agents import Agent, Population
from prosf_jax.learning.additive import Fitted, fit_additive, with_signs
from prosf_jax.learning.card_form import MOST_BINS, CardForm
from prosf_jax.learning.coordinates import parameters_of
from prosf_jax.learning.history import History, Trained
from prosf_jax.learning.loop import default_optimiser
from prosf_jax.learning.search_set import SearchSet
from prosf_jax.learning.threshold import best_shift, gamed_accuracy
from prosf_jax.learning.training import TrainingOptions, fit
from prosf_jax.learning.training_set import TrainingSet, prepare
from prosf_jax.models import Binned, shift_threshold
from prosf_jax.response.solvers.knapsack.solver import KnapsackSolver


def train_scorecard(
    x: ArrayLike,
    y: ArrayLike,
    population: Agent | Population | None,
    cost: Cost | PerRow,
    *,
    key: Array,
    rules: Rules | PerRow | None = None,
    bins: int = MOST_BINS,
    monotone: Sequence[int | None] | None = None,
    steps: int = TrainingOptions.steps,
    sample_weight: ArrayLike | None = None,
    progress: Callable[[float], object] | None = None,
) -> Trained:
    """Train a `Binned` with whole points against `population`. A row may have NaN for missing.

    The bins are chosen from the labels, and the points by `train`, whose arguments the others are.

    Args:
        bins: The most that a feature has. The levels of a `one_hot` category share as many.
        monotone: For each feature, 1 if its points may only rise with it, -1 if they may only fall,
            0 if they are free, or None to learn one of the first two, which is the default.

    Examples:
        >>> import jax
        >>> import numpy as np
        >>> import prosf_jax as psf
        >>> x = np.linspace(-4, 4, 400)[:, np.newaxis]
        >>> y, cost, key = x[:, 0] > 0, psf.Mahalanobis([1.0]), jax.random.key(0)
        >>> people = psf.Rational(cost_weight=2.0)  # They will move by up to 1.
        >>> card = psf.train_scorecard(x, y, people, cost, key=key, bins=2).model
        >>> round(float(card.edges[0][0]))  # Its edge is out of reach of those below 0.
        1
    """
    rows = np.asarray(_checks.rows(x, on_host=True))
    _checks.require_finite_or_missing("x", rows)
    width = rows.shape[1]
    directions = [None] * width if monotone is None else list(monotone)
    if len(directions) != width or any(way not in (1, -1, 0, None) for way in directions):
        raise ValueError(f"monotone needs 1, -1, 0 or None for each of the {width} features")
    categories = of_row(rules).one_hot if isinstance(of_row(rules), Rules) else ()
    check_groups(categories, width)
    favourable = np.asarray(_checks.labels(y, len(rows)))
    most = _checks.count("bins", bins, least=2)
    form = CardForm.of(rows, favourable, most, directions, categories, [()] * width)
    blank = _binned(Fitted(form, np.zeros(len(form.signs)), 0.0))
    _, data = prepare(blank, rows, y, population, cost, rules, None, sample_weight)
    options = TrainingOptions(steps=steps, progress=progress)
    key = _checks.random_key(key, "to seed training")
    ordinary = form.ordinary_models(rows, favourable, np.asarray(data.weight), data.movable)
    if not data.gamed:
        card = _binned(ordinary["undefended"], (rows, favourable))
        return Trained._without_steps("undefended", card, gamed_accuracy(card, data, key))
    searchable = all(isinstance(solver, KnapsackSolver) for solver in data.problem.solvers)
    if searchable and None not in (data.travels or ()):
        fitting, validation = SearchSet.of(data, blank).split(options.validation, key)
        starts = form.starts(fitting, ordinary)
        history = fit_additive(starts, fitting, validation, options, int(jax.random.bits(key)))
    else:
        history = _fit_by_solver(ordinary, data, key, options)
    card = _binned(history.chosen.model, (rows, favourable))
    card = shift_threshold(card, np.ceil(best_shift(data, card, key)))
    return Trained(card, history._with_models(_binned))


def _binned(model: Fitted, labelled: tuple[np.ndarray, np.ndarray] | None = None) -> Binned:
    """In log-odds; or given rows and their labels, in whole points."""
    form = model.form
    assert isinstance(form, CardForm)
    points, missing, _, bias = (
        form.in_whole_points(model, *labelled) if labelled else form.points(model)
    )
    dtype = form.edges[0].dtype
    return Binned(form.edges, [part.astype(dtype) for part in points], bias, missing=missing)


def _fit_by_solver(
    ordinary: dict[str, Fitted], data: TrainingSet, key: Array, options: TrainingOptions
) -> History:
    """By `train`'s own loop, for agents who act on the score or a cost that does not add up."""
    form = ordinary["undefended"].form

    def flat(card: Binned) -> Array:
        return ravel_pytree(parameters_of(card))[0]

    # A card's points are a linear function of the form's parameters.
    units = np.eye(len(form.signs) + 1)
    to_points = np.stack([flat(_binned(Fitted(form, unit[:-1], unit[-1]))) for unit in units], 1)
    to_parameters = np.linalg.pinv(to_points)
    starts = {name: _binned(model) for name, model in ordinary.items()}

    def project(change: Binned, card: Binned) -> Binned:
        points, unravel = ravel_pytree(card)
        parameters = dot(to_parameters, points + ravel_pytree(change)[0])
        return unravel(dot(to_points, with_signs(parameters, np.append(form.signs, 0))) - points)

    def fitted(card: Binned) -> Fitted:
        parameters = to_parameters @ np.asarray(flat(card))
        return Fitted(form, parameters[:-1], parameters[-1])

    descent = default_optimiser(starts["undefended"], options.steps)
    options = replace(options, optimiser=optax.chain(descent, optax.stateless(project)))
    trained = fit(starts["undefended"], data, key, options, starts)
    return trained.history._with_models(fitted)
