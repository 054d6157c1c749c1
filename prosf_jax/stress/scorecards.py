"""Additive models of any kind as a `TabularModel`, which an audit solves exactly."""

from collections.abc import Mapping
from dataclasses import replace
from functools import singledispatch
from typing import Any

import numpy as np
import pandas as pd

from prosf_jax import _checks
from prosf_jax.data.schema.defaults import default_rule
from prosf_jax.data.schema.rulebook import RuleBook, guess
from prosf_jax.models import Binned, Linear
from prosf_jax.tabular.model import Assumptions, TabularModel
from prosf_jax.tabular.scorecard import PerRange, PerUnit, Scorecard, Term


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


def by_position(model: TabularModel, columns: list[str]) -> TabularModel:
    """A model that was fitted to an array, under the names of a table's columns."""
    places = {f"column {place + 1}": name for place, name in enumerate(columns)}
    if set(model.card.numeric) <= set(columns) or not set(model.card.numeric) <= set(places):
        return model

    def renamed(by_name: Mapping[str, Any]) -> dict[str, Any]:
        return {places[name]: value for name, value in by_name.items()}

    card, book = model.card, model.book
    derived = {name: own.renamed(places.__getitem__) for name, own in book.derived.items()}
    codes = tuple(places[name] for name in book.codes)
    book = RuleBook(renamed(book.movable), codes, renamed(book.special), renamed(derived))
    return replace(model, card=card.renamed(places), book=book, typical=renamed(model.typical))


def with_logarithms(book: RuleBook, model: TabularModel, frame: pd.DataFrame) -> RuleBook:
    """Points per unit set a column's scale. A cost that was guessed for another is dropped."""
    card, movable = model.card, dict(book.movable)
    assert isinstance(card, Scorecard)
    for name, rule in book.movable.items():
        if rule.log and isinstance(term := card.terms.get(name), PerUnit) and not term.log:
            movable[name] = replace(rule, log=False, cost=None)
    for name in card.logarithms & set(movable):
        rule, usual = movable[name], default_rule(frame[name], book.special.get(name, ()))
        guessed = model.book.guessed and rule.cost == usual.cost
        movable[name] = replace(rule, log=True, whole=False, cost=None if guessed else rule.cost)
    return replace(book, movable=movable)
