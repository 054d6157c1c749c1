"""The one reader of models: each kind, in the form that tells a search most about it."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from functools import singledispatch

import numpy as np
import pandas as pd

from prosf_jax import _checks
from prosf_jax.data.frames import as_frame
from prosf_jax.data.remarks import remarks
from prosf_jax.data.schema.columns import with_missing_as_empty
from prosf_jax.data.schema.defaults import default_rule
from prosf_jax.data.schema.encoding import Encoder
from prosf_jax.data.schema.entries import Given
from prosf_jax.data.schema.rulebook import RuleBook, guess
from prosf_jax.models import Binned, Linear, Model
from prosf_jax.models.ensemble import Ensemble
from prosf_jax.report.model_notes import BlackBoxReason, ModelRemark, ModelWarning
from prosf_jax.report.note import Note
from prosf_jax.tabular.actions import TableActions
from prosf_jax.tabular.assumptions import Assumptions
from prosf_jax.tabular.boosted import BoostedTrees
from prosf_jax.tabular.cutoff import Cutoff
from prosf_jax.tabular.fingerprints import share_seen
from prosf_jax.tabular.importers.adapters import Predictor, adapted
from prosf_jax.tabular.importers.fitted import read_predictor
from prosf_jax.tabular.importers.imported import ImportedPmml, ImportedTrees
from prosf_jax.tabular.importers.predictors import (
    ModelColumns,
    best_of,
)
from prosf_jax.tabular.importers.request import Request
from prosf_jax.tabular.importers.trees.model import TreeModel, check_table_width
from prosf_jax.tabular.lowering import LoweredModel, lower
from prosf_jax.tabular.model import TabularModel
from prosf_jax.tabular.scorecard import PerRange, PerUnit, Scorecard, Term

_MOST_SEEN = 0.25  # Fewer rows than this may match the training rows by chance.


def read_model(
    model: Predictor,
    frame: object,
    *,
    favourable: object = 1,
    cutoff: float | None = None,
    accept_below: bool = False,
    rules: Given | RuleBook = None,
    notes: list[Note] | None = None,
    blanking: bool = True,
    refuted: Note | None = None,
) -> LoweredModel:
    """Any model that `audit` takes, on the rows of `frame`. What it finds is added to `notes`.

    Without `blanking`, nobody can leave a cell empty. `refuted` says why it is not additive.
    """
    if cutoff is not None:
        _checks.require_finite("cutoff", cutoff)
    model = adapted(best_of(model))
    table = as_frame(frame)
    side = -1 if accept_below else 1
    request = Request(table, cutoff, side, rules, [] if notes is None else notes, blanking, refuted)
    networks = sys.modules.get("prosf_jax.models.mlp")  # Importing it would import flax.
    if (tabular := as_tabular(model, table)) is not None:
        lowered = _read_tabular(request, tabular.by_position(list(table)))
    elif isinstance(model, Ensemble):
        lowered = _read_ensemble(request, model)
    elif networks is not None and isinstance(model, networks.MLP):
        lowered = _read_network(request, model)
    else:
        lowered = read_predictor(request, model, ModelColumns.of(model, frame, table), favourable)
    encoder = lowered.actions.encoder
    read = request.table[[part.name for part in encoder.parts]].set_axis(table.index + 1)
    special = {**encoder.book.special, **lowered.actions.codes}
    request.notes += remarks(read, replace(encoder.book, special=special))
    return lowered


@singledispatch
def as_tabular(model: object, table: pd.DataFrame) -> TabularModel | None:
    """`model` in the table's own units, if it is of a kind that has registered a way."""
    return model if isinstance(model, TabularModel) else None


@as_tabular.register(Linear)
@as_tabular.register(Binned)
def _additive_as_tabular(model: Linear | Binned, table: pd.DataFrame) -> TabularModel:
    values = table.to_numpy(float, na_value=np.nan)
    terms: list[Term] = []
    if isinstance(model, Linear):
        check_table_width(len(model.weights), table)
        _checks.require_finite("frame", values)
        terms += [PerUnit(weight, np.nan) for weight in np.asarray(model.weights).tolist()]
    else:
        check_table_width(model._width, table)
        missing = [np.nan] * model._width if model.missing is None else model.missing.tolist()
        codes = list(zip(model._codes, model._special_points.tolist(), strict=True))
        for index, (edges, points) in enumerate(zip(model.edges, model.points, strict=True)):
            special = {code: worth for (feature, code), worth in codes if feature == index}
            terms.append(
                PerRange(tuple(edges.tolist()), tuple(points.tolist()), missing[index], special)
            )
    card = Scorecard(float(model.bias), dict(zip(table, terms, strict=True)))
    return TabularModel(card, guess(table), Assumptions())


def _read_tabular(request: Request, model: TabularModel) -> LoweredModel:
    model = model.deciding(request.cutoff, request.side < 0)
    request.table = with_missing_as_empty(request.table, model.missing)
    request = replace(request, cutoff=model.cutoff, side=model.decider.side, saved=model)
    if isinstance(model.card, ImportedTrees):
        lowered = _read_tree_file(request, model.card, model.decider)
    elif isinstance(model.card, ImportedPmml):
        request.notes += model.card.surprises(request.table)
        scoring = model.card.scoring
        columns = ModelColumns.of(scoring, request.table, request.table)
        lowered = read_predictor(request, scoring, columns, 1)
    else:
        return _read_points(request, model)
    return replace(lowered, source=model)


def _read_points(request: Request, model: TabularModel) -> LoweredModel:
    card = model.card
    assert isinstance(card, Scorecard | BoostedTrees)
    features = model.book.typed(request.with_inputs(list(card.columns_of(request.table))))
    book = request.amended(model.book, features)
    if (seen := share_seen(card.columns_of(features), model.fingerprints)) > _MOST_SEEN:
        request.notes.append(ModelWarning.TRAINING_ROWS(share=seen))
    stepped_over: Mapping[str, tuple[float, ...]] = {}
    if isinstance(card, Scorecard):
        card = card.with_codes(book.special)
        card.score(features)  # It names a cell that has no points.
        special = book.special | card.special
        if not book.following:  # Only the exact search steps over the codes among ranges.
            ranged = [name for name in special if isinstance(card.terms.get(name), PerRange)]
            stepped_over = {name: special.pop(name) for name in ranged}
        book = replace(_with_logarithms(book, card, features, model.book.guessed), special=special)
    request.notes += card.surprises(features)
    features = book.typed(features)
    encoder = Encoder.fit(features, book, model.levels).unscaled()
    actions = replace(TableActions.of(features, encoder), codes=stepped_over)
    lowered = lower(replace(model, card=card), actions)
    return lowered if lowered.structure else request.black_box(lowered, BlackBoxReason.DERIVED())


def _read_ensemble(request: Request, model: Ensemble) -> LoweredModel:
    """A `Trees`, or what `train_boosted` returns. It rounds its rows to its own precision."""
    check_table_width(model._width, request.table)
    nodes = model._nodes
    trees = TreeModel(nodes, np.asarray(model.values, float), float(model.bias))

    def inputs(rows: pd.DataFrame) -> np.ndarray:
        return trees.inputs(rows).astype(model.values.dtype).astype(float)

    def scorer(rows: pd.DataFrame) -> np.ndarray:
        return trees.total(inputs(rows))

    actions = request.actions(list(request.table), nodes.coded)
    lowered = LoweredModel.of(scorer, actions, Cutoff(request.cutoff or 0.0, request.side))
    return request.with_trees(lowered, trees, inputs, 1)


def _read_tree_file(request: Request, card: ImportedTrees, cutoff: Cutoff) -> LoweredModel:
    request.notes += card.surprises(request.table)
    actions = request.actions(list(card.numeric), card.trees.nodes.coded)
    return request.with_trees(
        LoweredModel.of(card.score, actions, cutoff), card.trees, card.inputs, 1
    )


def _read_network(request: Request, model: Model) -> LoweredModel:
    actions = request.actions(list(request.table))
    names = [part.name for part in actions.encoder.parts]
    _checks.require_finite("frame", request.table[names].to_numpy(float, na_value=np.nan))
    if blankable := actions.encoder.book.blankable:
        raise ValueError(f"a network takes no empty cell, so {blankable[0]!r} has no cost_blank")

    def scorer(rows: pd.DataFrame) -> np.ndarray:
        return np.asarray(model(rows[names].to_numpy(float)))

    lowered = LoweredModel.of(scorer, actions, Cutoff(request.cutoff or 0.0, request.side))
    if actions.encoder.book.following:
        return request.black_box(lowered, BlackBoxReason.DERIVED())
    request.notes.append(ModelRemark.NETWORK())
    return replace(lowered, network=model)


def _with_logarithms(
    book: RuleBook, card: Scorecard, frame: pd.DataFrame, guessed: bool
) -> RuleBook:
    """Points per unit set a column's scale. A cost that was `guessed` for another is dropped."""
    movable = dict(book.movable)
    for name, rule in book.movable.items():
        term = card.terms.get(name)
        if isinstance(term, PerUnit) and term.log:
            usual = default_rule(frame[name], book.special.get(name, ()))
            cost = None if guessed and rule.cost == usual.cost else rule.cost
            movable[name] = replace(rule, log=True, whole=False, cost=cost)
        elif isinstance(term, PerUnit) and rule.log:
            movable[name] = replace(rule, log=False, cost=None)
    return replace(book, movable=movable)
