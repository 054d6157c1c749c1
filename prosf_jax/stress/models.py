"""Each kind of model that `audit` takes, in the form that tells a solver most about it."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from prosf_jax import _checks
from prosf_jax.data.frames import as_frame, features_of
from prosf_jax.data.remarks import remarks
from prosf_jax.data.schema.encoding import Encoder
from prosf_jax.data.schema.rulebook import Given, RuleBook, amend, formula_inputs, guess
from prosf_jax.stress.blackbox import (
    Scorer,
    checked_scores,
    encode_black_box,
    read_decisions,
    read_predictor,
)
from prosf_jax.stress.cutoff import Cutoff
from prosf_jax.stress.encoded import EncodedModel, encode_network, encode_scorecard
from prosf_jax.stress.ranges import encode_ranges, with_special_codes
from prosf_jax.stress.scorecards import as_tabular, by_position, with_logarithms
from prosf_jax.stress.trees import encode_boosted, encode_trees
from prosf_jax.tabular.boosted import BoostedTrees
from prosf_jax.tabular.fingerprints import share_seen
from prosf_jax.tabular.importers.estimators import ModelColumns, best_of, inputs_of
from prosf_jax.tabular.importers.pipelines import recognise
from prosf_jax.tabular.importers.trees.model import TreeModel
from prosf_jax.tabular.importers.trees.trees import Trees, at_cutoff, check_probability
from prosf_jax.tabular.model import TabularModel
from prosf_jax.tabular.scorecard import PerRange

_DERIVED = "a column that it reads follows from others"
_MOST_SEEN = 0.25  # Fewer rows than this may match the training rows by chance.


def encode(
    model: Any,  # noqa: ANN401
    frame: Any,  # noqa: ANN401
    favourable: object,
    cutoff: float | None,
    side: int,
    rules: Given | RuleBook,
    seed: int,
    notes: list[str],
) -> EncodedModel:
    if cutoff is not None:
        _checks.require_finite("cutoff", cutoff)
    model, request = best_of(model), _Request(as_frame(frame), cutoff, side, rules, seed, notes)
    if isinstance(model, Trees):
        raise TypeError("audit takes the fitted model itself, from which it reads its columns")
    if tabular := as_tabular(model, request.table):
        encoded = request.tabular(tabular)
    elif isinstance(model, TreeModel):
        encoded = request.tree_file(model)
    elif _is_network(model):
        encoded = request.network(model)
    else:
        encoded = request.predictor(model, frame, favourable)
    table, book = request.table[[part.name for part in encoded.columns.parts]], encoded.columns.book
    notes += remarks(table.set_axis(table.index + 1), replace(book, special=request.special))
    return encoded


def _is_network(model: object) -> bool:
    from prosf_jax.models.mlp import MLP  # Only now, since it imports flax.

    return isinstance(model, MLP)


@dataclass
class _Request:
    """The arguments of one audit, with a method to encode each kind of model.

    `special` gathers the codes that the rules or the model list.
    """

    table: pd.DataFrame
    cutoff: float | None
    side: int
    rules: Given | RuleBook
    seed: int
    notes: list[str]
    special: dict[str, tuple[float, ...]] = field(default_factory=dict)

    def tabular(self, model: TabularModel) -> EncodedModel:
        model, cutoff = by_position(model, list(self.table)), Cutoff(self.cutoff or 0.0, self.side)
        card = model.card
        features = model.book.typed(self._with_inputs(list(card.columns_of(self.table))))
        book = self._amended(model.book, features)
        if (seen := share_seen(card.columns_of(features), model.fingerprints)) > _MOST_SEEN:
            self.notes.append(
                f"Warning: the model was trained on about {seen:.0%} of these rows, which flatters "
                "it. Audit it on others."
            )
        if isinstance(card, BoostedTrees):
            self.notes += card.surprises(features)
            encoder = Encoder.fit(features := book.typed(features), book)
            if book.following:
                return self._black_box(card.score, features, encoder, cutoff, _DERIVED)
            return encode_boosted(card, features, encoder, cutoff)
        card = with_special_codes(card, book.special)
        card.score(features)  # It names a cell that has no points.
        self.notes += card.surprises(features)
        self.special = book.special | card.special
        ranged = {name for name, term in card.terms.items() if isinstance(term, PerRange)}
        # The solver for ranges steps over their codes by itself, but a search does not.
        codes = {n: own for n, own in self.special.items() if n not in ranged or book.following}
        book = replace(with_logarithms(book, model, features), special=codes)
        features = book.typed(features)
        encoder, scored = Encoder.fit(features, book), len(card.terms) == features.shape[1]
        if book.following and (ranged or not scored or card.logarithms & set(book.derived)):
            return self._black_box(card.score, features, encoder, cutoff, _DERIVED)
        encoder = replace(encoder, parts=encoder.parts[: len(card.terms)])
        return (encode_ranges if ranged else encode_scorecard)(card, features, encoder, cutoff)

    def tree_file(self, model: TreeModel) -> EncodedModel:
        """Its columns come first."""
        names = list(self.table)[: model.nodes.width]
        level = 0.5 if self.cutoff is None else self.cutoff
        check_probability(level)
        encoder = self._encoder(names, [names[j] for j in model.nodes.coded])
        cutoff = Cutoff(level, self.side)
        if not encoder.book.following:
            return encode_trees(model, lambda rows: rows[names], self.table, encoder, cutoff)
        trees, own = at_cutoff(model, level), Cutoff(level, probability=True)

        def score(rows: pd.DataFrame) -> np.ndarray:
            return own.score_at(np.asarray(trees(model.inputs(rows[names]).astype(np.float32))))

        return self._black_box(score, self.table, encoder, own._replace(side=self.side), _DERIVED)

    def network(self, model: Callable[[Any], Any]) -> EncodedModel:
        encoder, cutoff = self._encoder(list(self.table), []), Cutoff(self.cutoff or 0.0, self.side)
        features = self.table[[part.name for part in encoder.parts]]
        if encoder.book.following:
            return self._black_box(
                lambda rows: model(rows.to_numpy(float)), features, encoder, cutoff, _DERIVED
            )
        self.notes.append("The network was searched along its gradients, which proves nothing.")
        return encode_network(model, encoder.book.typed(features), encoder, cutoff)

    def predictor(self, model: Any, frame: object, favourable: object) -> EncodedModel:  # noqa: ANN401
        """With no cutoff, the decisions on the rows as they stand are those of `model.predict`."""
        predict, cutoff = read_predictor(model, favourable, self.cutoff)
        inputs, cutoff = inputs_of(model, frame, self.table), cutoff._replace(side=self.side)

        def score(rows: pd.DataFrame) -> object:
            return predict(inputs.select(rows))

        scores, mark = checked_scores(score, self.table), len(self.notes)
        try:
            encoded = self._trees(model, inputs, cutoff, favourable, scores)
        except _NotTrees as reason:
            del self.notes[mark:]
            encoded = self._black_box(
                score, self.table, self._encoder(inputs.columns, []), cutoff, str(reason)
            )
        if self.cutoff is not None or self.side < 0 or not hasattr(model, "classes_"):
            return encoded
        decide, cutoff = read_decisions(model, favourable)
        if not (differing := np.sum(decide(inputs.select(self.table)) != encoded.accepted)):
            return encoded
        del self.notes[mark:]
        why = f"its scores and its predict disagree on {differing:,} rows, so predict was used"
        encoder = self._encoder(inputs.columns, [])
        return self._black_box(
            lambda rows: decide(inputs.select(rows)), self.table, encoder, cutoff, why
        )

    def _trees(
        self,
        model: Any,  # noqa: ANN401
        inputs: ModelColumns,
        cutoff: Cutoff,
        favourable: object,
        scores: np.ndarray,
    ) -> EncodedModel:
        with _or_not_trees():
            trees, preprocess = recognise(model, inputs.select(self.table))
            check_probability(cutoff.value)
        coded = () if hasattr(model, "named_steps") else trees.nodes.coded
        encoder = self._encoder(inputs.columns, [inputs.columns[j] for j in coded])
        if encoder.book.following:
            raise _NotTrees(_DERIVED)
        of_class = list(model.classes_).index(favourable) if hasattr(model, "classes_") else 1
        with _or_not_trees():
            return encode_trees(
                trees,
                lambda rows: preprocess(inputs.select(rows)),
                self.table,
                encoder,
                cutoff,
                of_class=of_class,
                original=scores,
            )

    def _black_box(
        self, score: Scorer, table: pd.DataFrame, encoder: Encoder, cutoff: Cutoff, reason: str
    ) -> EncodedModel:
        self.notes.append(
            f"The model was searched as a black box, since {reason.rstrip('.')}. People who are "
            "already accepted are taken to stay."
        )
        return encode_black_box(
            score, table, encoder, cutoff, self.seed, checked_scores(score, table)
        )

    def _with_inputs(self, names: list[str]) -> pd.DataFrame:
        """These columns, and any others that a formula reads."""
        if isinstance(self.rules, RuleBook):
            formulas = self.rules.following.values()
            inputs = [name for own in formulas for name in own.inputs if name in self.table]
        else:
            inputs = formula_inputs(self.rules, list(self.table))
        return self.table[list(dict.fromkeys([*names, *inputs]))]

    def _encoder(self, names: list[str], codes: list[str]) -> Encoder:
        """Of the columns that a model reads, under the default rules and then the given ones."""
        read = self._with_inputs(names)
        features = RuleBook({}, tuple(codes)).typed(features_of(read, self.notes))
        book = self._amended(guess(features), features, set(read) - set(features))
        return Encoder.fit(book.typed(features), book)

    def _amended(
        self, book: RuleBook, features: pd.DataFrame, unusable: Collection[str] = ()
    ) -> RuleBook:
        if isinstance(self.rules, RuleBook):
            codes = tuple(dict.fromkeys([*book.codes, *self.rules.codes]))
            book = replace(self.rules, codes=codes).of_columns(list(features))
        else:
            book = amend(book, self.rules, features, list(self.table), unusable)
        self.special = book.special
        return book


class _NotTrees(Exception):
    """Why a model cannot take the exact solver."""


@contextmanager
def _or_not_trees() -> Iterator[None]:
    try:
        yield
    except ValueError as reason:
        raise _NotTrees(reason) from None
