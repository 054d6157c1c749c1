"""Ten stratified folds of one size, so that each data set compiles once."""

from dataclasses import replace
from functools import cache, lru_cache

import numpy as np

import prosf_jax as psf
from prosf_jax.data import Dataset, Split, load
from prosf_jax.data.schema.encoding import Encoder

FOLDS = 10


def assign_folds(groups: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Each row's fold, or -1 for the few left over, which are always trained on.

    A group stays whole. Each fold gets a tenth of either label, rounded down.
    """
    counts = np.column_stack([np.bincount(groups, labels == side) for side in (0, 1)]).astype(int)
    order = np.random.default_rng(0).permutation(len(counts))
    # The largest go first, leaving single rows to fill every fold exactly.
    order = order[np.argsort(-counts[order].sum(axis=1), kind="stable")]
    room = np.tile(counts.sum(axis=0) // FOLDS, (FOLDS, 1))
    folds = np.full(len(counts), -1)
    for group in order:
        roomiest = room[:, counts[group].argmax()].argmax()
        if (counts[group] <= room[roomiest]).all():
            room[roomiest] -= counts[group]
            folds[group] = roomiest
    return folds[groups]


def balance(dataset: Dataset) -> Dataset:
    """All rows of the rarer label, and a random sample of as many of the other."""
    random, size = np.random.default_rng(0), np.bincount(dataset.labels).min()
    sides = [random.permutation(np.flatnonzero(dataset.labels == side))[:size] for side in (0, 1)]
    kept = np.sort(np.concatenate(sides))
    features = dataset.features.iloc[kept].reset_index(drop=True)
    return replace(dataset, features=features, labels=dataset.labels[kept])


@cache
def _divided(name: str, balanced: bool) -> tuple[Dataset, np.ndarray, int]:
    dataset = balance(load(name)) if balanced else load(name)
    width = len(Encoder.fit(dataset.features, dataset._book).names)
    return dataset, assign_folds(dataset._groups(), dataset.labels), width


@lru_cache(maxsize=2)
def fold(name: str, balanced: bool, index: int) -> Split:
    """One fold in the paper's game: every feature moves, at the training rows' Mahalanobis cost."""
    dataset, folds, width = _divided(name, balanced)
    split = dataset._split(folds == index)
    # A category that the training rows lack becomes a column of zeros, to keep the shape.
    blank = width - len(split.names)
    x_train, x_test = (np.pad(x, ((0, 0), (0, blank))) for x in (split.x_train, split.x_test))
    names, cost = split.names + ("unseen",) * blank, psf.Mahalanobis.from_data(x_train)
    return Split(x_train, split.y_train, x_test, split.y_test, names, psf.Rules(), cost)
