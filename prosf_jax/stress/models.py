"""Each kind of model that `audit` takes, in the form that tells a solver most about it."""

from dataclasses import replace
from functools import singledispatch
from typing import Any

import numpy as np
import pandas as pd

from prosf_jax import _checks
from prosf_jax.data import Assumptions, Encoder, TabularModel
from prosf_jax.data.frames import as_frame, features_of
from prosf_jax.data.rulebook import Given, RuleBook, amend, guess, special_codes
from prosf_jax.data.scorecard import PerRange, PerUnit, Scorecard, Term
from prosf_jax.data.text import listing
from prosf_jax.data.trees.model import TreeModel
from prosf_jax.data.trees.trees import Trees, check_probability
from prosf_jax.models import Binned, Linear
from prosf_jax.stress.blackbox import checked_scores, encode_black_box, read_predictor
from prosf_jax.stress.cutoff import Cutoff
from prosf_jax.stress.encoded import EncodedModel, encode_network, encode_scorecard
from prosf_jax.stress.pipelines import recognise
from prosf_jax.stress.ranges import encode_ranges, with_special_codes
from prosf_jax.stress.trees import encode_trees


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


@as_tabular.register
def _binned_as_tabular(model: Binned, table: pd.DataFrame) -> TabularModel:
    model(table.to_numpy(float)[0])  # It names a wrong number of columns.
    codes = list(zip(model._codes, model._special_points.tolist(), strict=True))
    missing = np.full(table.shape[1], np.nan) if model.missing is None else model.missing
    terms: dict[str, Term] = {
        name: PerRange(
            tuple(edges.tolist()),
            tuple(points.tolist()),
            float(missing[j]),
            {code: worth for (own, code), worth in codes if own == j},
        )
        for j, (name, edges, points) in enumerate(
            zip(table, model.edges, model.points, strict=True)
        )
    }
    return TabularModel(Scorecard(float(model.bias), terms), guess(table), Assumptions())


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
    if cutoff is not None:
        _checks.require_finite("cutoff", cutoff)
    table, plain = as_frame(frame), Cutoff(cutoff or 0.0, side)
    if tabular := as_tabular(model, table):
        return _encode_tabular(tabular, table, rules, plain, notes)
    if isinstance(model, Trees):
        raise TypeError("audit takes the fitted model itself, from which it reads its columns")
    from prosf_jax.models.mlp import MLP  # Only now, since it imports flax.

    def as_given(rows: pd.DataFrame) -> object:
        is_frame = isinstance(frame, pd.DataFrame)
        return rows.set_axis(frame.columns, axis=1) if is_frame else rows.to_numpy()

    def columns(codes: list[str]) -> Encoder:
        typed = RuleBook({}, tuple(codes)).typed(features)
        book = amend(guess(typed), rules, typed, tuple(table))
        _special_codes(rules, table, [])
        return Encoder.fit(book.typed(typed), book.movable)

    if isinstance(model, TreeModel):  # From a file. Its columns come first.
        features, level = table.iloc[:, : model.nodes.width], 0.5 if cutoff is None else cutoff
        check_probability(level)
        encoder = columns([table.columns[j] for j in model.nodes.coded])
        return encode_trees(model, lambda rows: rows, features, encoder, Cutoff(level, side))
    features = features_of(table, notes)
    encoder = columns([])
    if isinstance(model, MLP):
        notes.append("The network was searched along its gradients, which proves nothing.")
        return encode_network(
            model, RuleBook({}, encoder.categories).typed(features), encoder, plain
        )
    predict, own = read_predictor(model, favourable, cutoff)
    own, scores = (
        own._replace(side=side),
        checked_scores(lambda rows: predict(as_given(rows)), table),
    )
    try:
        trees, preprocess = recognise(model, as_given(table))
        check_probability(own.value)
        direct = not hasattr(model, "named_steps")
        encoder = columns([table.columns[j] for j in trees.nodes.coded if direct])
        of_class = list(model.classes_).index(favourable) if hasattr(model, "classes_") else 1
        return encode_trees(
            trees,
            lambda rows: preprocess(as_given(rows)),
            table,
            encoder,
            own,
            of_class=of_class,
            original=scores,
        )
    except ValueError as reason:
        notes.append(
            f"The model was searched as a black box, since {str(reason).rstrip('.')}. People who "
            "are already accepted are taken to stay."
        )
    return encode_black_box(lambda rows: predict(as_given(rows)), table, encoder, own, seed, scores)


def _special_codes(rules: Given, table: pd.DataFrame, ranged: list[str]) -> dict[str, list[float]]:
    codes = special_codes(rules, list(table))
    if others := [name for name in codes if name not in ranged]:
        raise ValueError(
            f"special codes are for a scorecard's ranges, which {listing(others)} lacks"
        )
    return codes


def _encode_tabular(
    model: TabularModel, table: pd.DataFrame, rules: Given, cutoff: Cutoff, notes: list[str]
) -> EncodedModel:
    card = model.card
    features = model.book.typed(card.columns_of(table))
    book = amend(model.book, rules, features, tuple(table))
    ranged = [name for name, term in card.terms.items() if isinstance(term, PerRange)]
    card = with_special_codes(card, _special_codes(rules, table, ranged), features, notes)
    card.score(features)  # It names a cell that has no points.
    notes += card.surprises(features)
    features = book.typed(features)
    # A logarithm belongs to the model, whether or not people can move that column.
    movable = {
        name: replace(rule, log=getattr(card.terms[name], "log", False))
        for name, rule in book.movable.items()
    }
    encode_card = encode_ranges if ranged else encode_scorecard
    return encode_card(card, features, Encoder.fit(features, movable), cutoff)
