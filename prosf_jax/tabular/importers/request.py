"""What reading any kind of model needs: the table, its rules and the cutoff."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from prosf_jax.data.frames import features_of
from prosf_jax.data.schema.encoding import Encoder
from prosf_jax.data.schema.entries import Given, formula_inputs, stated_values
from prosf_jax.data.schema.rulebook import RuleBook, amend, guess
from prosf_jax.models.ensemble import Ensemble
from prosf_jax.report.model_notes import ModelRemark, ModelWarning
from prosf_jax.report.note import Note
from prosf_jax.tabular.actions import TableActions
from prosf_jax.tabular.cutoff import LOGIT, Cutoff
from prosf_jax.tabular.importers.trees.model import TreeModel
from prosf_jax.tabular.lowering import LoweredModel, Scorer, tree_structure
from prosf_jax.tabular.model import TabularModel


@dataclass
class Request:
    """The arguments of `read_model`. A `saved` model may bring rules of its own."""

    table: pd.DataFrame
    cutoff: float | None
    side: int
    rules: Given | RuleBook
    notes: list[Note]
    blanking: bool
    refuted: Note | None
    saved: TabularModel | None = None

    def with_trees(
        self, model: LoweredModel, trees: TreeModel, inputs: Scorer, of_class: int
    ) -> LoweredModel:
        """Its scores are the probability `of_class`, or else the trees' own sum."""
        sign = self.side if of_class else -self.side
        bias = sign * trees.bias + (self.side if trees.averaged and not of_class else 0)
        oriented = Ensemble(sign * trees.values, np.asarray(bias), trees.nodes)
        return replace(model, structure=tree_structure(oriented, inputs, model.actions, np.float32))

    def black_box(self, model: LoweredModel, reason: str) -> LoweredModel:
        self.notes.append(ModelRemark.BLACK_BOX(reason=reason.rstrip(".")))
        return model

    def with_inputs(self, names: list[str]) -> pd.DataFrame:
        """These columns, and any others that a formula reads."""
        if isinstance(self.rules, RuleBook):
            formulas = self.rules.following.values()
            inputs = [name for formula in formulas for name in formula.inputs if name in self.table]
        else:
            inputs = formula_inputs(self.rules, list(self.table))
        if self.saved is not None:
            inputs += [name for name in self.saved.book.formula_columns if name in self.table]
        return self.table[list(dict.fromkeys([*names, *inputs]))]

    def actions(
        self,
        names: list[str],
        coded: Sequence[int] = (),
        levels: Mapping[str, Sequence[str]] | None = None,
    ) -> TableActions:
        """For the columns that a model reads, under the default rules and then the given ones."""
        read = self.with_inputs(names)
        codes = tuple(names[index] for index in coded)
        features = RuleBook({}, codes).typed(features_of(read, self.notes, kept=read.columns))
        if self.saved is None or self.saved.book.guessed:
            book = replace(guess(features), codes=codes)
        else:
            book = replace(self.saved.book, codes=(*self.saved.book.codes, *codes))
        book = self.amended(book, features, set(read) - set(features))
        return TableActions.of(self.table, Encoder.fit(features, book, levels).unscaled())

    def amended(
        self, book: RuleBook, features: pd.DataFrame, unusable: Collection[str] = ()
    ) -> RuleBook:
        verified = self.saved.verified if self.saved else ()
        if isinstance(self.rules, RuleBook):
            codes = tuple(dict.fromkeys([*book.codes, *self.rules.codes]))
            annotations = book.annotations | self.rules.annotations
            book = replace(self.rules, codes=codes, annotations=annotations)
            return book.of_columns(list(features)).freezing(verified)
        book = amend(book, self.rules, features, list(self.table), unusable).freezing(verified)
        if barred := [name for name in verified if book.about(name).verify_cost == np.inf]:
            raise ValueError(
                f"the model relies on verifying {barred[0]!r}, whose verify_cost is inf"
            )
        if self.blanking or not book.blankable:
            return book
        if np.isfinite(list(stated_values(self.rules, "cost_blank").values())).any():
            raise ValueError("a solver cannot leave a cell empty, so it takes no cost_blank")
        self.notes.append(ModelWarning.NO_BLANKS(names=book.blankable))
        return book.without_blanks()


def cutoff_of_trees(cutoff: Cutoff, trees: TreeModel, of_class: int) -> Cutoff:
    accepts_class_1 = (cutoff.side > 0) == bool(of_class)
    strict = trees.gives_ties_to_class_0(cutoff.value) and accepts_class_1
    return cutoff._replace(link=None if trees.averaged else LOGIT, strict=strict)
