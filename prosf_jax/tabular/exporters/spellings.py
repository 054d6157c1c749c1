"""How an exported model tells a category's cells apart, as nearly as it can to `predict`."""

import re
import string
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from prosf_jax._text import EMPTY, as_label, fold

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)  # As SQLite's.
_PADDINGS = 1, 2, 3, 4
_STORED_TRUTHS = {"true": "1", "false": "0"}


class Spellings(NamedTuple):
    """A trimmed cell is one of the `exact` levels; or in lower case, a key of `folded`; or `other`.

    Attributes:
        exact: Levels that differ from another only in case.
        folded: The level of each spelling.
        empty: What stands for an empty cell among those levels.
        other: What stands for a level that the model does not know.
    """

    exact: list[str]
    folded: dict[str, str]
    empty: str
    other: str

    @staticmethod
    def of(levels: Sequence[str], empty_words: Collection[str] = EMPTY) -> "Spellings":
        named = [level for level in levels if level]
        alike = Counter(map(as_label, named))
        empty = unused_name("(empty)", named)
        folded = dict.fromkeys(sorted(empty_words), empty)
        for level in named:
            folded |= dict.fromkeys(_variants(level), level)
        for level in named:  # A level's own spelling prevails over another's variant.
            folded[level.strip().lower()] = level
        exact = [level for level in named if alike[as_label(level)] > 1]
        return Spellings(exact, folded, empty, unused_name("(other)", named))

    def shown(self, level: str) -> str:
        return level or self.empty


def _variants(level: str) -> list[str]:
    label = as_label(level)
    cases = level.strip(), level.upper(), level.capitalize(), level.title()
    variants = [label, fold(level), *(text.translate(_ASCII_LOWER) for text in cases)]
    if re.fullmatch(r"-?\d+(\.\d+)?", label):  # A code, which a database may pad with zeros.
        whole, _, decimals = label.partition(".")
        variants += [f"{whole}.{decimals.ljust(count, '0')}" for count in _PADDINGS]
        variants += [label.zfill(1 + count) for count in _PADDINGS]
    variants.append(_STORED_TRUTHS.get(label, label))
    return list(filter(None, variants))


def unused_name(name: str, taken: Collection[str]) -> str:
    return unused_name(f"{name}_", taken) if fold(name) in map(fold, taken) else name
