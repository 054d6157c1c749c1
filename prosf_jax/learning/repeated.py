"""Repeated play (Appendix F.5): people move, the classifier is trained again, and so on."""

import inspect
from dataclasses import dataclass, field, fields, replace
from operator import itemgetter
from typing import Any

import jax
import numpy as np
import optax
from jax import Array
from jax.flatten_util import ravel_pytree
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax._pytree import AnyArray
from prosf_jax._rowwise import map_own_rows
from prosf_jax.actions import Cost, PerRow, Rules
from prosf_jax.agents import Agent, Population
from prosf_jax.agents.population import as_population, sample_types
from prosf_jax.evaluation.outcomes import without_moves
from prosf_jax.learning.coordinates import parameters_of
from prosf_jax.learning.logistic import logistic_regression
from prosf_jax.learning.splitting import validation_split
from prosf_jax.learning.training import TrainingOptions, train
from prosf_jax.learning.training_set import prepare
from prosf_jax.models import Linear, Model
from prosf_jax.models.model import unwrapped
from prosf_jax.models.modules import as_model
from prosf_jax.response import Perception, RandomDraws, Response, check_model, validate
from prosf_jax.response.best import as_drawn
from prosf_jax.response.solver import check_traceable

_SETTLED = 1e-3
_GAME = "solver", "candidates", "perceived", "checks", "outcome"  # Options that the play has too.
_REFITTING = {"objective": "frozen", "rounds": 1, "safeguard": False, "batch_size": None}
_ONE_STEP = optax.sgd(0.5)


@dataclass(frozen=True, eq=False)
class Play:
    """The trace of repeated play. Each array has one entry per round, measured on held-out rows.

    Attributes:
        accuracy: Of that round's classifier, once people have answered it.
        movement: The mean Euclidean length of that round's moves, stayers included.
        moved: The share who moved in it.
        changed: The share whose decision differs from the round before, or from before any move.
        unconverged: The share whose response missed the solver's tolerance.
        model: The last round's classifier.
        features: Where all the rows ended.
        models: Each round's classifier.
    """

    accuracy: np.ndarray
    movement: np.ndarray
    moved: np.ndarray
    changed: np.ndarray
    unconverged: np.ndarray
    model: Model = field(repr=False)
    features: Array = field(repr=False)
    models: tuple[Model, ...] = field(default=(), repr=False)
    _restarted: bool = field(default=False, repr=False)

    @property
    def settled(self) -> bool:
        """Whether, in the last round, nobody moved and no decision changed.

        With `restart` people move in every round, so it is whether the classifier's parameters
        changed by less than a thousandth of their length.
        """
        if not self._restarted:
            return bool(self.moved[-1] == 0 and self.changed[-1] == 0)
        if len(self.models) < 2:
            return False
        row = self.features[0]
        before, after = (ravel_pytree(parameters_of(as_model(m, row)))[0] for m in self.models[-2:])
        return bool(np.linalg.norm(after - before) <= _SETTLED * np.linalg.norm(after))


def repeated_play(
    model: Model,
    x: ArrayLike,
    y: ArrayLike,
    population: Agent | Population,
    cost: Cost | PerRow,
    *,
    key: Array,
    rules: Rules | PerRow | None = None,
    anticipated: Agent | Population | None = None,
    turns: int = 20,
    retrain: bool = True,
    held_out: float | ArrayLike = 0.2,
    restart: bool = False,
    **training: Any,  # noqa: ANN401
) -> Play:
    """Deploy `model`, let people answer it, train on where they now stand, and repeat.

    Moves accumulate: each is paid for, and judged, from the last position. People keep their type
    throughout, and their label unless there is an `outcome`. The arguments that are not listed
    are those of `train`.

    Args:
        model: The classifier of the first round. Later ones start from the one before.
        population: Who really plays.
        key: Draws the types, and seeds the held-out rows, any move noise and the training.
        anticipated: Whom training expects; by default `population`.
        turns: The number of rounds.
        retrain: False keeps `model` throughout, to show what retraining adds.
        held_out: Rows that play but are never trained on: a share, or a mask of shape (n,).
        restart: People answer each classifier from their original rows, and the next one is fitted
            to such answers by cross-entropy. That is Perdomo et al.'s repeated risk minimisation.
            A `Linear` is fitted exactly, by logistic regression on the answers that were given.
            Any other model, or any option of descent, goes through `train`, which works out the
            answers of the `anticipated` people and starts its optimiser afresh. With `steps=1`
            that is repeated gradient descent, by default at a rate of 0.5. The default
            `objective` is then "frozen", which takes no `scenarios`.
        **training: Passed to `train`. Of those, `solver`, `candidates`, `perceived`, `checks` and
            `outcome` also apply to the play itself.

    Examples:
        >>> import jax
        >>> import numpy as np
        >>> import prosf_jax as psf
        >>> x = np.linspace(-4, 4, 400)[:, np.newaxis]
        >>> y, cost, key = x[:, 0] > 0, psf.Mahalanobis([1.0]), jax.random.key(0)
        >>> people = psf.Rational(cost_weight=2.0)  # They will move by up to 1.
        >>> model = psf.Linear([1.0], 0.0)
        >>> play = psf.repeated_play(model, x, y, people, cost, key=key, turns=2, retrain=False)
        >>> (play.moved > 0).tolist()  # Everyone who would move has done so at once.
        [True, False]
    """
    turns = _checks.count("turns", turns)
    key = _checks.random_key(key, "to draw types and seed training")
    split_key, type_key, training_key, noise_key = jax.random.split(key, 4)
    is_plain = anticipated is None and set(training) <= {*_GAME, "sample_weight"}
    is_exact = restart and is_plain and isinstance(model, Linear)
    training = _with_defaults(training, retrain=retrain, restart=restart)
    game = {name: training[name] for name in _GAME if name in training}
    model, data = prepare(model, x, y, as_population(population), cost, rules, **game)
    rows, favourable = data.x, np.asarray(data.favourable)
    kept, held = _divide(held_out, favourable, split_key)
    anticipated = as_population(anticipated or population)
    validate(model, rows, anticipated, cost, rules, game.get("solver"))
    # Training sees only the kept rows, so whatever is given per row is cut down to those.
    anticipated = anticipated._map_rows(itemgetter(kept))
    cost = map_own_rows(itemgetter(kept), cost)
    training = _on_rows(kept, training | {"rules": rules}, len(rows)) | {"key": training_key}
    types = sample_types(data.problem.population, type_key, len(rows))
    decisions = jax.vmap(model)(rows) >= 0
    trace = []
    models = []
    for turn in range(turns):
        draws = RandomDraws(jax.random.fold_in(noise_key, turn), types=types)
        response = as_drawn(model, replace(data, x=rows, draws=draws))
        good = favourable * 1.0
        if (outcome := data.problem.outcome) is not None:
            good = replace(outcome, labels=good).after(rows, response.features)
        trace.append(_figures(response, rows, good, decisions, held))
        models.append(unwrapped(model))
        decisions = response.accepted
        luck = jax.random.uniform(jax.random.fold_in(draws.key, 2), good.shape)
        labels = np.asarray(luck < good)
        if not restart:
            rows, favourable = response.features, labels
        if not retrain or turn == turns - 1:
            continue
        if is_exact:
            weight = training["sample_weight"]
            answers = np.asarray(response.features)[kept], labels[kept]
            model = logistic_regression(*answers, weight=weight / weight.mean())
        else:
            trained = train(models[-1], rows[kept], favourable[kept], anticipated, cost, **training)
            model, _ = check_model(trained.model, rows)
    series: dict[str, Any] = {
        name: np.array([means[name] for means in trace], float) for name in trace[0]
    }
    return Play(
        **series,
        model=models[-1],
        features=response.features,
        models=tuple(models),
        _restarted=restart,
    )


def _figures(
    response: Response, rows: Array, good: AnyArray, before: Array, held: np.ndarray
) -> dict[str, float]:
    """Of one round, on the held-out rows. `before` has the decisions of the round before it."""
    accepted = response.accepted * (1.0 if response.caught is None else 1 - response.caught)
    wrong = np.add(*without_moves(accepted).errors(good))
    per_row = {
        "accuracy": 1 - wrong,
        "movement": np.linalg.norm(np.nan_to_num(response.features - rows), axis=1),
        "moved": response.moved,
        "changed": response.accepted != before,
        "unconverged": ~response.converged,
    }
    return {name: np.asarray(values)[held].mean() for name, values in per_row.items()}


def _with_defaults(training: dict[str, Any], *, retrain: bool, restart: bool) -> dict[str, Any]:
    """Names and values are checked now, since the first round trains nothing."""
    try:
        inspect.signature(train).bind_partial(**training)
    except TypeError as error:
        raise TypeError(f"repeated_play() {error}") from None
    if retrain:
        known = {option.name for option in fields(TrainingOptions)} - {"solver"}
        TrainingOptions(**{name: training[name] for name in known & set(training)})
        check_traceable(training.get("solver"))
    if not restart:
        return training
    one_step = {"optimiser": _ONE_STEP} if training.get("steps") == 1 else {}
    return _REFITTING | one_step | training


def _on_rows(kept: np.ndarray, training: dict[str, Any], count: int) -> dict[str, Any]:
    """The options of `train`, for these of the `count` rows."""
    pick = itemgetter(kept)
    picked = {name: map_own_rows(pick, value) for name, value in training.items()}
    weight = _checks.weights(training.get("sample_weight"), count)
    picked["sample_weight"] = np.ones(len(kept)) if weight is None else weight[kept]
    if isinstance(perceived := training.get("perceived"), Perception):
        picked["perceived"] = perceived._map_rows(pick)
    if np.ndim(candidates := training.get("candidates", ())) == 3:
        picked["candidates"] = np.asarray(candidates)[kept]
    return picked


def _divide(held_out: ArrayLike, favourable: np.ndarray, key: Array) -> tuple[np.ndarray, ...]:
    """The indices of the rows to train on, and of those that are held out."""
    if np.ndim(held_out) == 0:
        share = float(_checks.parameter("held_out", held_out, high=0.9))
        if round(share * np.bincount(favourable).max()) == 0:
            raise ValueError(f"held_out={share} holds out none of the {len(favourable)} rows")
        return validation_split(favourable, share, key)
    mask = np.asarray(held_out)
    if mask.shape != favourable.shape or mask.dtype != bool or mask.all() or not mask.any():
        raise ValueError(
            f"held_out must be a share, or a boolean mask of shape {favourable.shape} that is true "
            "for some rows and false for others"
        )
    return np.flatnonzero(~mask), np.flatnonzero(mask)
