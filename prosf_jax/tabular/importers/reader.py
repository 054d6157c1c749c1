"""The one reader of models: each kind, in the form that tells a search most about it."""

import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import singledispatch

import numpy as np
import pandas as pd

from prosf_jax import _checks
from prosf_jax._odds import expit
from prosf_jax.data.frames import as_frame, features_of
from prosf_jax.data.remarks import remarks
from prosf_jax.data.schema.defaults import default_rule
from prosf_jax.data.schema.encoding import Encoder
from prosf_jax.data.schema.rulebook import Given, RuleBook, amend, formula_inputs, guess
from prosf_jax.models import Binned, Linear, Model
from prosf_jax.models.ensemble import Ensemble
from prosf_jax.report.model_notes import BlackBoxReason, ModelRemark, ModelWarning
from prosf_jax.report.note import Note
from prosf_jax.tabular.actions import TableActions
from prosf_jax.tabular.assumptions import Assumptions
from prosf_jax.tabular.cutoff import Cutoff
from prosf_jax.tabular.fingerprints import share_seen
from prosf_jax.tabular.importers.pipelines import recognise
from prosf_jax.tabular.importers.predictors import (
    ModelColumns,
    Predictor,
    best_of,
    decisions_of,
    scores_of,
)
from prosf_jax.tabular.importers.trees.model import TreeModel
from prosf_jax.tabular.importers.trees.trees import check_probability
from prosf_jax.tabular.lowering import LoweredModel, Scorer, lower, tree_structure
from prosf_jax.tabular.model import TabularModel
from prosf_jax.tabular.scorecard import PerRange, PerUnit, Scorecard, Term

_MOST_SEEN = 0.25  # Fewer rows than this may match the training rows by chance.
_AGREEMENT = 1e-4  # Between the probabilities of the trees as they are read, and the model's own.


def read_model(
    model: Predictor,
    frame: object,
    *,
    favourable: object = 1,
    cutoff: float | None = None,
    accept_below: bool = False,
    rules: Given | RuleBook = None,
    notes: list[Note] | None = None,
) -> LoweredModel:
    """Any model that `audit` takes, on the rows of `frame`. What it finds is added to `notes`."""
    if cutoff is not None:
        _checks.require_finite("cutoff", cutoff)
    model = best_of(model)
    table = as_frame(frame)
    reader = _Reader(
        table, cutoff, -1 if accept_below else 1, rules, [] if notes is None else notes
    )
    networks = sys.modules.get("prosf_jax.models.mlp")  # Importing it would import flax.
    if (tabular := as_tabular(model, table)) is not None:
        lowered = reader.tabular(tabular)
    elif isinstance(model, Ensemble):
        lowered = reader.ensemble(model)
    elif isinstance(model, TreeModel):
        lowered = reader.tree_file(model)
    elif networks is not None and isinstance(model, networks.MLP):
        lowered = reader.network(model)
    else:
        lowered = reader.predictor(model, ModelColumns.of(model, frame, table), favourable)
    encoder = lowered.actions.encoder
    read = table[[part.name for part in encoder.parts]].set_axis(table.index + 1)
    special = {**encoder.book.special, **lowered.actions.codes}
    reader.notes += remarks(read, replace(encoder.book, special=special))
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
        _check_width(len(model.weights), table)
        _checks.require_finite("frame", values)
        terms += [PerUnit(weight, 0.0) for weight in np.asarray(model.weights).tolist()]
    else:
        _check_width(model._width, table)
        missing = [np.nan] * model._width if model.missing is None else model.missing.tolist()
        codes = list(zip(model._codes, model._special_points.tolist(), strict=True))
        for index, (edges, points) in enumerate(zip(model.edges, model.points, strict=True)):
            special = {code: worth for (feature, code), worth in codes if feature == index}
            terms.append(
                PerRange(tuple(edges.tolist()), tuple(points.tolist()), missing[index], special)
            )
    card = Scorecard(float(model.bias), dict(zip(table, terms, strict=True)))
    return TabularModel(card, guess(table), Assumptions())


def _check_width(width: int, table: pd.DataFrame) -> None:
    if width != table.shape[1]:
        raise ValueError(f"the model takes {width} features, but the table has {table.shape[1]}")


@dataclass
class _Reader:
    """The arguments of `read_model`, with a method for each kind of model."""

    table: pd.DataFrame
    cutoff: float | None
    side: int
    rules: Given | RuleBook
    notes: list[Note]

    def tabular(self, model: TabularModel) -> LoweredModel:
        model = model.by_position(list(self.table))
        card = model.card
        features = model.book.typed(self._with_inputs(list(card.columns_of(self.table))))
        book = self._amended(model.book, features)
        if (seen := share_seen(card.columns_of(features), model.fingerprints)) > _MOST_SEEN:
            self.notes.append(ModelWarning.TRAINING_ROWS(share=seen))
        stepped_over: Mapping[str, tuple[float, ...]] = {}
        if isinstance(card, Scorecard):
            card = card.with_codes(book.special)
            card.score(features)  # It names a cell that has no points.
            special = book.special | card.special
            if not book.following:  # Only the exact search steps over the codes among ranges.
                ranged = [name for name in special if isinstance(card.terms.get(name), PerRange)]
                stepped_over = {name: special.pop(name) for name in ranged}
            book = replace(
                _with_logarithms(book, card, features, model.book.guessed), special=special
            )
        self.notes += card.surprises(features)
        features = book.typed(features)
        encoder = Encoder.fit(features, book, model.levels).unscaled()
        actions = replace(TableActions.of(features, encoder), codes=stepped_over)
        lowered = lower(card, actions, Cutoff(self.cutoff or 0.0, self.side))
        return self._black_box(lowered, BlackBoxReason.DERIVED()) if book.following else lowered

    def ensemble(self, model: Ensemble) -> LoweredModel:
        """A `Trees`, or what `train_boosted` returns. It rounds its rows to its own precision."""
        _check_width(model._width, self.table)
        nodes = model._nodes
        trees = TreeModel(nodes, np.asarray(model.values, float), float(model.bias))

        def inputs(rows: pd.DataFrame) -> np.ndarray:
            return trees.inputs(rows).astype(model.values.dtype).astype(float)

        def scorer(rows: pd.DataFrame) -> np.ndarray:
            return trees.total(inputs(rows))

        actions = self._actions(list(self.table), nodes.coded)
        lowered = LoweredModel.of(scorer, actions, Cutoff(self.cutoff or 0.0, self.side))
        return self._with_trees(lowered, trees, inputs, 1)

    def tree_file(self, trees: TreeModel) -> LoweredModel:
        """Its columns come first."""
        names = list(self.table)[: trees.nodes.width]
        probability = 0.5 if self.cutoff is None else self.cutoff
        check_probability(probability)

        def inputs(rows: pd.DataFrame) -> np.ndarray:
            return trees.inputs(rows[names])

        def scorer(rows: pd.DataFrame) -> np.ndarray:
            return _probabilities(trees, inputs(rows))

        cutoff = _of_trees(Cutoff(probability, self.side), trees, 1)
        lowered = LoweredModel.of(scorer, self._actions(names, trees.nodes.coded), cutoff)
        return self._with_trees(lowered, trees, inputs, 1)

    def network(self, model: Model) -> LoweredModel:
        actions = self._actions(list(self.table))
        names = [part.name for part in actions.encoder.parts]
        _checks.require_finite("frame", self.table[names].to_numpy(float, na_value=np.nan))

        def scorer(rows: pd.DataFrame) -> np.ndarray:
            return np.asarray(model(rows[names].to_numpy(float)))

        lowered = LoweredModel.of(scorer, actions, Cutoff(self.cutoff or 0.0, self.side))
        if actions.encoder.book.following:
            return self._black_box(lowered, BlackBoxReason.DERIVED())
        self.notes.append(ModelRemark.NETWORK())
        return replace(lowered, network=model)

    def predictor(
        self, model: Predictor, columns: ModelColumns, favourable: object
    ) -> LoweredModel:
        """With no cutoff, the decisions on the rows as they stand are those of `model.predict`."""

        def on_table(predict: Callable[[object], np.ndarray]) -> Scorer:
            return lambda rows: predict(columns.select(rows))

        predict, cutoff = scores_of(model, favourable, self.cutoff)
        cutoff = cutoff._replace(side=self.side)
        of_class = list(model.classes_).index(favourable) if hasattr(model, "classes_") else 1
        try:
            trees, preprocess = recognise(model, columns.select(self.table))
            check_probability(cutoff.value)
            cutoff = _of_trees(cutoff, trees, of_class)
        except ValueError as error:
            trees, reason = None, str(error)
        coded = () if trees is None or hasattr(model, "named_steps") else trees.nodes.coded
        actions = self._actions(columns.names, coded)
        lowered = LoweredModel.of(on_table(predict), actions, cutoff)
        if self.cutoff is None and self.side > 0 and hasattr(model, "classes_"):
            decide, at_half = decisions_of(model, favourable)
            decisions = LoweredModel.of(on_table(decide), actions, at_half)
            if differing := np.sum((decisions.margins >= 0) != (lowered.margins >= 0)):
                return self._black_box(decisions, BlackBoxReason.PREDICT(count=differing))
        if trees is None:
            return self._black_box(lowered, reason)
        inputs = on_table(lambda selected: trees.inputs(preprocess(selected)))
        try:
            _check_reading(_probabilities(trees, inputs(self.table)), lowered.scores, of_class)
            return self._with_trees(lowered, trees, inputs, of_class)
        except ValueError as error:
            return self._black_box(lowered, str(error))

    def _with_trees(
        self, model: LoweredModel, trees: TreeModel, inputs: Scorer, of_class: int
    ) -> LoweredModel:
        """Its scores are the probability `of_class`, or else the trees' own sum."""
        if model.actions.encoder.book.following:
            return self._black_box(model, BlackBoxReason.DERIVED())
        sign = self.side if of_class else -self.side
        bias = sign * trees.bias + (self.side if trees.averaged and not of_class else 0)
        oriented = Ensemble(sign * trees.values, np.asarray(bias), trees.nodes)
        return replace(model, structure=tree_structure(oriented, inputs, model.actions, np.float32))

    def _black_box(self, model: LoweredModel, reason: str) -> LoweredModel:
        self.notes.append(ModelRemark.BLACK_BOX(reason=reason.rstrip(".")))
        return model

    def _with_inputs(self, names: list[str]) -> pd.DataFrame:
        """These columns, and any others that a formula reads."""
        if isinstance(self.rules, RuleBook):
            formulas = self.rules.following.values()
            inputs = [name for formula in formulas for name in formula.inputs if name in self.table]
        else:
            inputs = formula_inputs(self.rules, list(self.table))
        return self.table[list(dict.fromkeys([*names, *inputs]))]

    def _actions(self, names: list[str], coded: Sequence[int] = ()) -> TableActions:
        """For the columns that a model reads, under the default rules and then the given ones."""
        read = self._with_inputs(names)
        codes = tuple(names[index] for index in coded)
        features = RuleBook({}, codes).typed(features_of(read, self.notes, kept=read.columns))
        book = self._amended(
            replace(guess(features), codes=codes), features, set(read) - set(features)
        )
        return TableActions.of(self.table, Encoder.fit(features, book).unscaled())

    def _amended(
        self, book: RuleBook, features: pd.DataFrame, unusable: Collection[str] = ()
    ) -> RuleBook:
        if not isinstance(self.rules, RuleBook):
            return amend(book, self.rules, features, list(self.table), unusable)
        codes = tuple(dict.fromkeys([*book.codes, *self.rules.codes]))
        return replace(self.rules, codes=codes).of_columns(list(features))


def _of_trees(cutoff: Cutoff, trees: TreeModel, of_class: int) -> Cutoff:
    """A forest's tied vote goes to class 0, as it does in `predict`."""
    accepts_class_1 = (cutoff.side > 0) == bool(of_class)
    strict = trees.averaged and cutoff.value == 0.5 and accepts_class_1
    return cutoff._replace(probability=not trees.averaged, strict=strict)


def _probabilities(trees: TreeModel, inputs: np.ndarray) -> np.ndarray:
    """Of class 1."""
    total = trees.total(inputs)
    return total if trees.averaged else expit(total)


def _check_reading(read: np.ndarray, original: np.ndarray, of_class: int) -> None:
    if wrong := np.sum(np.abs((read if of_class else 1 - read) - original) > _AGREEMENT):
        raise ValueError(
            f"its trees, as they were read, score {wrong:,} of the rows differently from the model "
            "itself; if a column's numbers are codes, say category = true in its rules"
        )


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
