"""Comparing and quoting what people type."""

import unicodedata
from collections.abc import Sequence

EMPTY = frozenset(("", "?", "-", "na", "n/a", "#n/a", "nan", "null", "<na>"))


def fold(text: str) -> str:
    """`text` without the differences of case, spacing and encoding that people do not mean."""
    return " ".join(unicodedata.normalize("NFKC", text).split()).casefold()


def listing(values: Sequence[object], most: int = 10) -> str:
    rest = f" and {len(values) - most} more" if len(values) > most else ""
    return ", ".join(map(repr, values[:most])) + rest
