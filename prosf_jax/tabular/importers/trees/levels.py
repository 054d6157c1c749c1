"""Which of a table's columns a tree model reads as categories, and in what order of levels."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from prosf_jax._text import as_label, listing
from prosf_jax.data.schema.columns import places_among
from prosf_jax.tabular.importers.trees.model import TreeModel

_SAMPLE = 2000
_HOW = "in its rules, give levels = [...] in the order of the training data's categories"


def with_levels(
    trees: TreeModel, table: pd.DataFrame, stated: Mapping[int, Sequence[object]]
) -> TreeModel:
    """`table` has the model's columns in order, and `stated` the levels that the rules give."""
    levels = {**trees.levels, **_placed_lists(trees, table, stated), **stated}
    for feature in set(trees.nodes.coded) - set(levels):
        cells = table.iloc[:, feature]
        if not trees.knows_its_categories and not (len(cells) and _are_codes(cells)):
            raise ValueError(
                f"the model reads {cells.name!r} as a category, but its file does not say which "
                f"level has which code; {_HOW}, or 0, 1, 2 and so on if the table holds the codes"
            )
    for feature, known in levels.items():
        cells = table.iloc[:, feature]
        if not trees.numbers_are_levels and _share_known(cells, known) == 0:
            raise ValueError(
                f"no {cells.name!r} in the table is one of the model's levels, {listing(known)}"
            )
    return replace(trees, levels=levels)


def _are_codes(cells: pd.Series) -> bool:
    """Counting from 0 with no gap, so that they are also the codes that sorting would give."""
    labels = {as_label(str(cell)) for cell in cells.dropna().unique()}
    return labels == set(map(str, range(len(labels))))


def _share_known(cells: pd.Series, levels: Sequence[object]) -> float:
    cells = cells.dropna()[:_SAMPLE]
    return float(np.mean(~np.isnan(places_among(cells, levels)))) if len(cells) else 1.0


def _placed_lists(
    trees: TreeModel, table: pd.DataFrame, stated: Mapping[int, Sequence[object]]
) -> dict[int, Sequence[object]]:
    """LightGBM lists the levels of each pandas category in turn, without naming the columns.

    Ordered ones are among them, which it splits as numbers. So each list is matched to a column
    that holds those levels, and whose codes the file's range for that column allows.
    """
    lists = trees.level_lists
    if not lists:
        return {}
    by_type = np.flatnonzero(table.dtypes == "category").tolist()
    if len(by_type) == len(lists):
        return dict(zip(by_type, lists, strict=True))

    def fits(feature: int, levels: Sequence[object]) -> bool:
        if feature in stated:
            return _labels(stated[feature]) == _labels(levels)
        is_claimed = _labels(levels) in map(_labels, stated.values()) and lists.count(levels) == 1
        has_room = trees.greatest_codes[feature] < len(levels) and not is_claimed
        return has_room and _share_known(table.iloc[:, feature], levels) >= 0.5

    def in_turn(order: Iterable[Sequence[object]], features: Iterable[int]) -> list[int | None]:
        left = iter(features)
        return [next((j for j in left if fits(j, levels)), None) for levels in order]

    features = range(trees.nodes.width)
    earliest = in_turn(lists, features)
    latest = in_turn(lists[::-1], features[::-1])[::-1]
    for levels, first, last in zip(lists, earliest, latest, strict=True):
        is_identity = _labels(levels) == _labels(range(len(levels)))
        if first is None or (first != last and not is_identity):
            raise ValueError(
                f"the model has a category with the levels {listing(levels)}, but its file does "
                f"not say which column that is, and the table does not settle it; {_HOW}"
            )
    return {j: levels for j, levels in zip(earliest, lists, strict=True) if j is not None}


def _labels(levels: Iterable[object]) -> list[str]:
    return [as_label(str(level)) for level in levels]
