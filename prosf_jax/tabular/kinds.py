"""The kinds of model that a table can train: how each sees the rows, fits, and is written out."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from threading import Lock
from typing import Any

import numpy as np
import pandas as pd
from jax import Array

from prosf_jax._pytree import record
from prosf_jax._text import listing
from prosf_jax.data.schema.constraints import Following
from prosf_jax.data.schema.encoding import Category, Encoder, Number
from prosf_jax.learning import Trained
from prosf_jax.learning.boosting import Boosting
from prosf_jax.learning.scorecard import MOST_BINS, CardForm
from prosf_jax.learning.training import TrainingOptions, fit
from prosf_jax.learning.training_set import TrainingSet
from prosf_jax.learning.undefended import on_frozen_features, undefended
from prosf_jax.models import Linear, Model
from prosf_jax.response import ProjectedGradient
from prosf_jax.tabular.boosted import BoostedTrees
from prosf_jax.tabular.scorecard import Scorecard


class ModelKind(ABC):
    """For one table. `x` has its rows, as `encoder` gives them and as `blank` reads them."""

    encoder: Encoder
    x: np.ndarray
    blank: Model

    def as_seen(self, data: TrainingSet) -> TrainingSet:
        return data

    def for_cutoffs(self, data: TrainingSet, key: Array) -> np.ndarray:
        """The rows on which an ordinary model's scores are not flattered by its fit."""
        return np.asarray(data.places)

    @abstractmethod
    def ordinary(self, data: TrainingSet, key: Array, *, frozen: bool) -> Model:
        """Fitted to the rows as they stand; if `frozen`, to only the columns that cannot move."""

    @abstractmethod
    def defended(self, data: TrainingSet, key: Array, options: TrainingOptions) -> Trained:
        """Trained against the people in `data`."""

    @abstractmethod
    def in_own_units(self, model: Any) -> Scorecard | BoostedTrees:  # noqa: ANN401
        """The same model, of the table's columns."""


class _LinearKind(ModelKind):
    def __init__(self, encoder: Encoder, frame: pd.DataFrame, favourable: np.ndarray) -> None:
        self.encoder, self.x = encoder, encoder.encode(frame)
        self.blank = Linear(np.zeros(self.x.shape[1], np.float32), 0.0)
        self._lock, self._ordinary = Lock(), dict[str, Model]()

    def as_seen(self, data: TrainingSet) -> TrainingSet:
        if not self.encoder.book.following:
            return data
        data = replace(data, problem=replace(data.problem, solvers=(ProjectedGradient(),)))
        return _FollowingSet(**vars(data), following=Following.of(self.blank, self.encoder))

    def ordinary(self, data: TrainingSet, key: Array, *, frozen: bool) -> Model:
        return self._starts(data, key)["frozen" if frozen else "undefended"]

    def defended(self, data: TrainingSet, key: Array, options: TrainingOptions) -> Trained:
        return fit(self.blank, data, key, options, lambda _: self._starts(data, key))

    def _starts(self, data: TrainingSet, key: Array) -> dict[str, Model]:
        """The ordinary models, which are fitted once, whichever thread asks first."""
        with self._lock:
            if not self._ordinary:
                plain = undefended(self.blank, data, key)
                self._ordinary = {"undefended": plain} | on_frozen_features(self.blank, data, key)
        return self._ordinary

    def in_own_units(self, model: Any) -> Scorecard:  # noqa: ANN401
        return Scorecard.of(model, self.encoder)


@record
class _FollowingSet(TrainingSet):
    """The model stays linear in the columns, but is not so in those that people change."""

    following: Following

    @property
    def movable(self) -> np.ndarray:
        derived = dict(self.following.formulas)
        places = [span[0] for name, _, span in self.following.columns if name in derived]
        return super().movable | np.isin(np.arange(self.x.shape[1]), places)

    def as_seen(self, model: Model) -> Model:
        return replace(self.following, model=model)


class _ScorecardKind(ModelKind):
    def __init__(self, encoder: Encoder, frame: pd.DataFrame, favourable: np.ndarray) -> None:
        self.encoder = _with_thresholds(encoder)
        self.x, spans = self.encoder.encode(frame), self.encoder.spans
        parts = [part for part, span in spans for _ in span]
        self._form = CardForm.of(
            self.x,
            favourable,
            MOST_BINS,
            [encoder.book.monotone.get(part.name) for part in parts],
            [span for part, span in spans if isinstance(part, Category)],
            [part.encoded_codes if isinstance(part, Number) else () for part in parts],
        )
        self.blank = self._form.blank

    def ordinary(self, data: TrainingSet, key: Array, *, frozen: bool) -> Model:
        return self._form.ordinary(data, frozen=frozen)

    def defended(self, data: TrainingSet, key: Array, options: TrainingOptions) -> Trained:
        return self._form.defended(data, key, options)

    def in_own_units(self, model: Any) -> Scorecard:  # noqa: ANN401
        return Scorecard.of_bins(model, self.encoder, np.nan_to_num(self.x).mean(axis=0))


class _BoostedKind(ModelKind):
    def __init__(self, encoder: Encoder, frame: pd.DataFrame, favourable: np.ndarray) -> None:
        self.encoder = _with_thresholds(encoder)
        self.x = self.encoder.encode(frame)
        self.blank = Boosting.blank(self.x.shape[1])

    def for_cutoffs(self, data: TrainingSet, key: Array) -> np.ndarray:
        return np.asarray(TrainingOptions().divide(data, key)[1].places)

    def ordinary(self, data: TrainingSet, key: Array, *, frozen: bool) -> Model:
        return Boosting().fit(data.ungamed(), key, TrainingOptions(), frozen=frozen).model

    def defended(self, data: TrainingSet, key: Array, options: TrainingOptions) -> Trained:
        return Boosting().fit(data, key, options)

    def in_own_units(self, model: Any) -> BoostedTrees:  # noqa: ANN401
        return BoostedTrees.of(model, self.encoder)


def _with_thresholds(encoder: Encoder) -> Encoder:
    if following := list(encoder.book.following):
        raise ValueError(
            f"only a linear model can be trained on {listing(following)}, since that is derived "
            "from columns that move; leave it out, or give it a rule of its own"
        )
    return encoder.unscaled()


KINDS: dict[str, Callable[..., ModelKind]] = {
    "linear": _LinearKind,
    "scorecard": _ScorecardKind,
    "boosted": _BoostedKind,
}
