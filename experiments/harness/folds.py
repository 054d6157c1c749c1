"""Ten stratified folds of one size, so that each data set compiles once."""

from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

import prosf_jax as psf
from prosf_jax.data import Dataset, Split, load
from prosf_jax.data.schema.encoding import Encoder

FOLDS = 10


def assign_folds(groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row's fold, or -1 for the few left over, which are always trained on.

    A group stays whole. Each fold gets a tenth of either label, rounded down.
    """
    # `counts` has a row for each group, `room` one for each fold, and both a column for each label.
    counts = np.column_stack([np.bincount(groups, labels == label) for label in (0, 1)]).astype(int)
    room = np.tile(counts.sum(axis=0) // FOLDS, (FOLDS, 1))
    shuffled = np.random.default_rng(0).permutation(len(counts))
    # The largest go first, leaving single rows to fill every fold exactly.
    order = shuffled[np.argsort(-counts[shuffled].sum(axis=1), kind="stable")]
    folds = np.full(len(counts), -1)
    for group in order:
        commoner_label = counts[group].argmax()
        emptiest = room[:, commoner_label].argmax()
        if (counts[group] <= room[emptiest]).all():
            room[emptiest] -= counts[group]
            folds[group] = emptiest
    return folds[groups]


def balance(dataset: Dataset) -> Dataset:
    """All rows of the rarer label, and a random sample of as many of the other."""
    random = np.random.default_rng(0)
    size = np.bincount(dataset.labels).min()
    by_label = [np.flatnonzero(dataset.labels == label) for label in (0, 1)]
    kept = np.sort(np.concatenate([random.permutation(rows)[:size] for rows in by_label]))
    features = dataset.features.iloc[kept].reset_index(drop=True)
    return replace(dataset, features=features, labels=dataset.labels[kept])


class _Folded(NamedTuple):
    """A data set, each row's fold, and the number of features when all rows are encoded."""

    dataset: Dataset
    folds: np.ndarray
    width: int


@cache
def _folded(name: str, balanced: bool) -> _Folded:
    dataset = balance(load(name)) if balanced else load(name)
    width = len(Encoder.fit(dataset.features, dataset._book).names)
    return _Folded(dataset, assign_folds(dataset._groups(), dataset.labels), width)


@lru_cache(maxsize=2)
def fold(name: str, balanced: bool, index: int) -> Split:
    """One fold in the paper's game: every feature moves, at the training rows' Mahalanobis cost."""
    folded = _folded(name, balanced)
    split = folded.dataset._split(folded.folds == index)
    # A category that the training rows lack becomes a column of zeros, to keep the shape.
    unseen = folded.width - len(split.names)
    padding = (0, 0), (0, unseen)
    x_train = np.pad(split.x_train, padding)
    return Split(
        x_train=x_train,
        y_train=split.y_train,
        x_test=np.pad(split.x_test, padding),
        y_test=split.y_test,
        names=split.names + ("unseen",) * unseen,
        rules=psf.Rules(),
        cost=psf.Mahalanobis.from_data(x_train),
    )
