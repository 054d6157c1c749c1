"""`audit`: from a model and a table to the people who face it."""

from dataclasses import replace
from functools import singledispatch
from typing import Any

import numpy as np
import pandas as pd

from prosf_jax import _checks
from prosf_jax.data import Assumptions, Encoder, TabularModel
from prosf_jax.data.frames import as_frame, as_labels, features_of
from prosf_jax.data.grid import named
from prosf_jax.data.rulebook import Given, amend, guess
from prosf_jax.data.scorecard import PerUnit, Scorecard
from prosf_jax.models import Linear
from prosf_jax.report.summaries import Audit
from prosf_jax.response import Solver
from prosf_jax.stress.attribution import grouped
from prosf_jax.stress.blackbox import encode_black_box, read_predictor
from prosf_jax.stress.cutoff import Cutoff
from prosf_jax.stress.encoded import EncodedModel, encode_network, encode_scorecard
from prosf_jax.stress.findings import examine

_MAY_MISS = "A search can miss a cheap move, so gaming may be worse than shown"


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
    reach: float = Assumptions.reach,
    noise: float = Assumptions.noise,
    limit: float | None = None,
    seed: int = 0,
    solver: Solver | None = None,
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
        solver: In place of the default. It sees standardised numbers, and an indicator per level.
    """
    assumptions = Assumptions(reach, noise, _checks.count("seed", seed, least=0))
    regimes, table, notes = assumptions.regimes(), as_frame(frame), list[str]()
    favourable, good = favourable_rows(model, labels, favourable, len(table))
    if limit is not None:
        _checks.number("limit", limit, high=1.0)
    if isinstance(group, str):
        group = table[named(list(table), group, "group by")]
    groups = None if group is None else grouped(pd.Series(group))
    if groups is not None and len(groups) != len(table):
        raise ValueError(f"group has {len(groups)} values, but the table has {len(table)} rows")
    encoded = encode(
        model, frame, favourable, cutoff, -1 if accept_below else 1, rules, seed, notes
    )
    encoded = replace(encoded, solver=solver)
    return examine(encoded, good, assumptions, regimes, groups=groups, limit=limit, notes=notes)


def favourable_rows(
    model: object, labels: object, favourable: object, count: int
) -> tuple[object, np.ndarray]:
    """The favourable label, which a model of ours knows, and the rows that have it."""
    if favourable is None:
        last = model[-1] if hasattr(model, "named_steps") else model  # type: ignore[index]
        favourable = getattr(last, "favourable_", None)
    return as_labels(labels, favourable, count)


@singledispatch
def as_tabular(model: object, table: pd.DataFrame) -> TabularModel | None:
    """`model` in the table's own units, if it is of a kind that has registered a way."""
    return model if isinstance(model, TabularModel) else None


@as_tabular.register
def _linear_as_tabular(model: Linear, table: pd.DataFrame) -> TabularModel:
    model(table.to_numpy(float)[0])  # It names a wrong number of columns.
    _checks.require_finite("frame", table.to_numpy(float))
    terms = zip(table, np.asarray(model.weights).tolist(), strict=True)
    card = Scorecard(float(model.bias), {name: PerUnit(weight, 0.0) for name, weight in terms})
    return TabularModel(card, guess(table), Assumptions())


def encode(
    model: Any,  # noqa: ANN401
    frame: Any,  # noqa: ANN401
    favourable: object,
    cutoff: float | None,
    side: int,
    rules: Given,
    seed: int,
    notes: list[str],
) -> EncodedModel:
    """Any model that `audit` takes, in the form that tells a solver most about it."""
    if cutoff is not None:
        _checks.require_finite("cutoff", cutoff)
    table, plain = as_frame(frame), Cutoff(cutoff or 0.0, side)
    if tabular := as_tabular(model, table):
        return _encode_tabular(tabular, table, rules, plain, notes)
    from prosf_jax.models.mlp import MLP  # Only now, since it imports flax.

    features = features_of(table, notes)
    book = amend(guess(features), rules, features, tuple(table))
    encoder = Encoder.fit(features := book.typed(features), book.movable)
    if isinstance(model, MLP):
        notes.append(f"The network was searched along its gradients. {_MAY_MISS}.")
        return encode_network(model, features, encoder, plain)
    scorer, own = read_predictor(model, favourable, cutoff)
    notes.append(
        f"The model was searched as a black box. {_MAY_MISS}; people who are already accepted are "
        "taken to stay."
    )

    def as_given(rows: pd.DataFrame) -> object:
        is_frame = isinstance(frame, pd.DataFrame)
        return scorer(rows.set_axis(frame.columns, axis=1) if is_frame else rows.to_numpy())

    return encode_black_box(as_given, table, encoder, own._replace(side=side), seed)


def _encode_tabular(
    model: TabularModel, table: pd.DataFrame, rules: Given, cutoff: Cutoff, notes: list[str]
) -> EncodedModel:
    card = model.card
    card.score(table)  # It names an absent column.
    features = model.book.typed(table[list(card.terms)])
    book = amend(model.book, rules, features, tuple(table))
    notes += card.surprises(features)
    features = book.typed(features)
    # A logarithm belongs to the model, whether or not people can move that column.
    movable = {
        name: replace(rule, log=getattr(card.terms[name], "log", False))
        for name, rule in book.movable.items()
    }
    return encode_scorecard(card, features, Encoder.fit(features, movable), cutoff)
