"""The one reader of models: each kind, in the form that tells a search most about it."""

import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import singledispatch

import numpy as np
import pandas as pd

from prosf_jax import _checks
from prosf_jax.data.frames import as_frame, features_of
from prosf_jax.data.remarks import remarks
from prosf_jax.data.schema.defaults import default_rule
from prosf_jax.data.schema.encoding import Encoder
from prosf_jax.data.schema.rulebook import (
    Given,
    RuleBook,
    amend,
    formula_inputs,
    guess,
    stated_values,
)
from prosf_jax.models import Binned, Linear, Model
from prosf_jax.models.ensemble import Ensemble
from prosf_jax.report.model_notes import BlackBoxReason, ModelRemark, ModelWarning
from prosf_jax.report.note import Note
from prosf_jax.tabular.actions import TableActions
from prosf_jax.tabular.assumptions import Assumptions
from prosf_jax.tabular.cutoff import LOGIT, Cutoff, check_probability
from prosf_jax.tabular.fingerprints import share_seen
from prosf_jax.tabular.importers.adapters import Predict, Predictor, Scoring, adapted
from prosf_jax.tabular.importers.pipelines import recognise
from prosf_jax.tabular.importers.predictors import (
    ModelColumns,
    best_of,
    decisions_of,
    final_estimator,
    scores_of,
    sums_of,
)
from prosf_jax.tabular.importers.recovery import recover
from prosf_jax.tabular.importers.trees.model import TreeModel
from prosf_jax.tabular.importers.trees.reading import is_tree_model
from prosf_jax.tabular.lowering import LoweredModel, NotAdditiveError, Scorer, lower, tree_structure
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
    reader = _Reader(table, cutoff, side, rules, [] if notes is None else notes, blanking, refuted)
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
        terms += [PerUnit(weight, np.nan) for weight in np.asarray(model.weights).tolist()]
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
    blanking: bool
    refuted: Note | None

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
        return lowered if lowered.structure else self._black_box(lowered, BlackBoxReason.DERIVED())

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
            return trees.probabilities(inputs(rows))

        cutoff = _of_trees(Cutoff(probability, self.side), trees, 1)
        lowered = LoweredModel.of(scorer, self._actions(names, trees.nodes.coded), cutoff)
        return self._with_trees(lowered, trees, inputs, 1)

    def network(self, model: Model) -> LoweredModel:
        actions = self._actions(list(self.table))
        names = [part.name for part in actions.encoder.parts]
        _checks.require_finite("frame", self.table[names].to_numpy(float, na_value=np.nan))
        if blankable := actions.encoder.book.blankable:
            raise ValueError(
                f"a network takes no empty cell, so {blankable[0]!r} has no cost_blank"
            )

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
        predict, cutoff = scores_of(model, favourable, self.cutoff)
        cutoff = cutoff._replace(side=self.side)
        of_class = list(model.classes_).index(favourable) if hasattr(model, "classes_") else 1
        trees = None
        reason: str | None = self.refuted
        if hasattr(final_estimator(model), "calibrated_classifiers_"):
            inside = self._calibrated(model, columns, predict, cutoff.value, of_class)
            if isinstance(inside, LoweredModel):
                return inside
            reason = inside
        elif is_tree_model(final_estimator(model)):
            try:
                trees, preprocess = recognise(model, columns.select(self.table))
                check_probability(cutoff.value)
                cutoff = _of_trees(cutoff, trees, of_class)
            except ValueError as error:
                trees, reason = None, str(error)
        coded = () if trees is None or hasattr(model, "named_steps") else trees.nodes.coded
        actions = self._actions(
            columns.names, coded, model.levels if isinstance(model, Scoring) else {}
        )
        lowered = LoweredModel.of(columns.scorer(predict), actions, cutoff)
        if self.cutoff is None and self.side > 0 and hasattr(model, "classes_"):
            decide, at_half = decisions_of(model, favourable)
            decisions = LoweredModel.of(columns.scorer(decide), actions, at_half)
            if differing := np.sum((decisions.margins >= 0) != (lowered.margins >= 0)):
                return self._black_box(decisions, BlackBoxReason.PREDICT(count=differing))
        if trees is not None:
            inputs = columns.scorer(lambda selected: trees.inputs(preprocess(selected)))
            try:
                _check_reading(trees.probabilities(inputs(self.table)), lowered.scores, of_class)
                return self._with_trees(lowered, trees, inputs, of_class)
            except ValueError as error:
                reason = str(error)
        sums = sums_of(model, of_class)
        return self._additive(lowered, sums and columns.scorer(sums), reason)

    def _additive(
        self, model: LoweredModel, sums: Scorer | None, reason: str | None
    ) -> LoweredModel:
        """Recovered if it can be. If not, a `reason` that is known already comes first."""
        if np.isin(model.scores, (0, 1)).all():
            return self._black_box(model, reason or BlackBoxReason.DECISIONS())
        try:
            if self.refuted is None:
                return recover(model, sums, self.notes)
        except NotAdditiveError as error:
            reason = reason or error.args[0]
        return self._black_box(model, reason or "")

    def _calibrated(
        self,
        model: Predictor,
        columns: ModelColumns,
        predict: Predict,
        cutoff: float,
        of_class: int,
    ) -> LoweredModel | str:
        """Through the model inside it; or else the reason why not."""
        from prosf_jax.tabular.importers.calibrated import calibration_of, inner_model

        try:
            inner = inner_model(model)
        except ValueError as error:
            return str(error)
        calibration = calibration_of(model, inner, of_class, self.side)._replace(cutoff=cutoff)
        # In `predict`, a tie goes to the first class.
        is_strict = self.cutoff is None and self.side > 0 and of_class == 1
        value = calibration.inner_cutoff(np.nextafter(0.5, 1) if is_strict else cutoff)
        reader = replace(self, cutoff=value, notes=[])
        wanted = inner.classes_[of_class]
        lowered = reader.predictor(inner, columns, wanted)
        own = columns.scorer(predict)(self.table)
        if not np.allclose(calibration.outer_scores(lowered.scores), own, 0, _AGREEMENT):
            return BlackBoxReason.CALIBRATION()
        self.notes += [
            ModelRemark.CALIBRATED(kind=type(final_estimator(inner)).__name__),
            *reader.notes,
        ]
        return replace(
            lowered, cutoff=lowered.cutoff._replace(calibration=calibration, strict=False)
        )

    def _with_trees(
        self, model: LoweredModel, trees: TreeModel, inputs: Scorer, of_class: int
    ) -> LoweredModel:
        """Its scores are the probability `of_class`, or else the trees' own sum."""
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

    def _actions(
        self,
        names: list[str],
        coded: Sequence[int] = (),
        levels: Mapping[str, Sequence[str]] | None = None,
    ) -> TableActions:
        """For the columns that a model reads, under the default rules and then the given ones."""
        read = self._with_inputs(names)
        codes = tuple(names[index] for index in coded)
        features = RuleBook({}, codes).typed(features_of(read, self.notes, kept=read.columns))
        book = self._amended(
            replace(guess(features), codes=codes), features, set(read) - set(features)
        )
        return TableActions.of(self.table, Encoder.fit(features, book, levels).unscaled())

    def _amended(
        self, book: RuleBook, features: pd.DataFrame, unusable: Collection[str] = ()
    ) -> RuleBook:
        if isinstance(self.rules, RuleBook):
            codes = tuple(dict.fromkeys([*book.codes, *self.rules.codes]))
            return replace(self.rules, codes=codes).of_columns(list(features))
        book = amend(book, self.rules, features, list(self.table), unusable)
        if self.blanking or not book.blankable:
            return book
        if np.isfinite(list(stated_values(self.rules, "cost_blank").values())).any():
            raise ValueError("a solver cannot leave a cell empty, so it takes no cost_blank")
        self.notes.append(ModelWarning.NO_BLANKS(names=book.blankable))
        return book.without_blanks()


def _of_trees(cutoff: Cutoff, trees: TreeModel, of_class: int) -> Cutoff:
    """A forest's tied vote goes to class 0, as it does in `predict`."""
    accepts_class_1 = (cutoff.side > 0) == bool(of_class)
    strict = trees.averaged and cutoff.value == 0.5 and accepts_class_1
    return cutoff._replace(link=None if trees.averaged else LOGIT, strict=strict)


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
