"""`audit`: from a model and a table to the people who face it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import numpy as np
import pandas as pd

from prosf_jax import _checks
from prosf_jax.data.encoding import Encoder
from prosf_jax.data.frames import as_frame, as_labels, features_of
from prosf_jax.data.grid import named
from prosf_jax.data.rulebook import Given, RuleBook, amend, guess
from prosf_jax.models.linear import Linear
from prosf_jax.stress.attribution import grouped
from prosf_jax.stress.blackbox import BlackBoxWorld, Oracle
from prosf_jax.stress.findings import Audit, examine
from prosf_jax.stress.people import Assumptions
from prosf_jax.stress.scorecard import PerUnit, Scorecard
from prosf_jax.stress.worlds import LinearWorld, World

_SEARCHED = (
    "The model was searched as a black box. A search can miss a cheap move, so gaming may be worse "
    "than shown; people who are already accepted are taken to stay."
)


def audit(
    model: Any,  # noqa: ANN401
    frame: Any,  # noqa: ANN401
    labels: Any,  # noqa: ANN401
    *,
    favourable: object = None,
    cutoff: float | None = None,
    accept_below: bool = False,
    rules: Given = None,
    group: Any = None,  # noqa: ANN401
    reach: float = 3.0,
    noise: float = 0.05,
    limit: float | None = None,
    seed: int = 0,
) -> Audit:
    """How badly `model` can be gamed by the people in `frame`, which it should not be fitted to.

    Args:
        model: A `StrategicClassifier`, a `Linear`, an `MLP`, a fitted scikit-learn-style classifier
            or pipeline, or a function from a data frame to scores.
        frame: A data frame, or a two-dimensional array, as the model takes it.
        labels: The true outcomes, of two kinds.
        favourable: The one that people want. It may be left out for 0 and 1, or False and True.
        cutoff: The least probability of `favourable` that is accepted, by default 0.5; for a model
            without probabilities, the least score, by default 0.
        accept_below: Scores up to the cutoff are accepted instead, as with a risk.
        rules: What may change: a TOML file's path, or the same as a dictionary.
        group: A column's name, or a value for each row, to show the burden by.
        reach: The cost that acceptance is just worth.
        noise: How well people know their cost of acceptance.
        limit: The false acceptance rate for the stress test; by default 10 points above that
            without gaming.
        seed: Seeds the search.
    """
    assumptions = Assumptions(reach, noise, _checks.count("seed", seed, least=0))
    regimes, table, notes = assumptions.regimes(), as_frame(frame), list[str]()
    favourable, good = outcomes(model, labels, favourable, len(table))
    if limit is not None:
        _checks.number("limit", limit, high=1.0)
    if isinstance(group, str):
        group = table[named(list(table), group, "group by")]
    groups = None if group is None else grouped(pd.Series(group))
    if groups is not None and len(groups) != len(table):
        raise ValueError(f"group has {len(groups)} values, but the table has {len(table)} rows")
    world = facing(model, frame, favourable, cutoff, -1 if accept_below else 1, rules, seed, notes)
    return examine(world, good, assumptions, regimes, groups=groups, limit=limit, notes=notes)


def outcomes(model: Any, labels: Any, favourable: object, count: int) -> tuple[object, np.ndarray]:  # noqa: ANN401
    """The favourable label, which a model of ours knows, and the rows that have it."""
    if favourable is None:
        last = model[-1] if hasattr(model, "named_steps") else model
        favourable = getattr(last, "favourable_", None)
    return as_labels(labels, favourable, count)


def facing(
    model: Any,  # noqa: ANN401
    frame: Any,  # noqa: ANN401
    favourable: object,
    cutoff: float | None,
    side: int,
    rules: Given,
    seed: int,
    notes: list[str],
) -> World:
    if cutoff is not None:
        _checks.require_finite("cutoff", cutoff)
    table = as_frame(frame)
    if isinstance(model, Linear):
        terms = zip(table, np.asarray(model.weights).tolist(), strict=False)
        model(table.to_numpy(float)[0])  # It names a wrong number of columns.
        _checks.require_finite("frame", table.to_numpy(float))
        card = Scorecard(float(model.bias), {name: PerUnit(w, 0.0) for name, w in terms})
        return linear_world(card, guess(table), table, rules, cutoff or 0.0, side, notes)
    if hasattr(model, "_saved"):
        saved = model._saved()
        return linear_world(saved.card, saved.book, table, rules, cutoff or 0.0, side, notes)
    if hasattr(model, "_raised"):
        network, cutoff = jax.jit(jax.vmap(model)), cutoff or 0.0
        oracle = Oracle(lambda own: _padded(network, own.to_numpy(np.float32)), cutoff, side)
    else:
        oracle = Oracle.of(model, favourable, cutoff, side)
        oracle = replace(oracle, scores=_as_given(oracle.scores, frame))
    features = features_of(table, notes)
    book = amend(guess(features), rules, features, tuple(table))
    notes.append(_SEARCHED)
    return BlackBoxWorld(oracle, table, Encoder.fit(book.typed(features), book.movable), seed)


def _as_given(scores: Callable[[Any], Any], frame: object) -> Callable[[pd.DataFrame], Any]:
    if isinstance(frame, pd.DataFrame):
        return lambda table: scores(table.set_axis(frame.columns, axis=1))
    return lambda table: scores(table.to_numpy())


def _padded(network: Callable[[np.ndarray], Any], x: np.ndarray) -> np.ndarray:
    """Scores in batches of a few sizes, so that the search does not compile at every step."""
    size = 4 ** max(4, -(-len(x).bit_length() // 2))
    return np.asarray(network(np.pad(x, ((0, size - len(x)), (0, 0)))))[: len(x)]


def linear_world(
    card: Scorecard,
    book: RuleBook,
    table: pd.DataFrame,
    rules: Given,
    cutoff: float,
    side: int,
    notes: list[str],
) -> LinearWorld:
    card.score(table)  # It names an absent column.
    features = book.typed(table[list(card.terms)])
    book = amend(book, rules, features, tuple(table))
    notes += card.surprises(features)
    features = book.typed(features)
    # A logarithm belongs to the model, whether or not people can move that column.
    movable = {
        name: replace(rule, log=getattr(card.terms[name], "log", False))
        for name, rule in book.movable.items()
    }
    return LinearWorld(card, features, Encoder.fit(features, movable), cutoff, side)
