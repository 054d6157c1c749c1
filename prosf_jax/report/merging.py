"""Notes that say the same of several columns, as one."""

from collections.abc import Iterable

from prosf_jax._text import listing
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import Leak

_LEAST_REMARKS = 4  # Fewer are worth reading one by one.


def merged(notes: Iterable[Note]) -> list[Note]:
    """The first of each kind stays whole, and names the other columns. Leaks are never merged."""
    by_kind: dict[object, list[Note]] = {}
    for note in dict.fromkeys(notes):
        is_of_column = "name" in note.facts and not isinstance(note.kind, Leak)
        by_kind.setdefault(note.kind if is_of_column else note, []).append(note)
    shown = []
    for first, *others in by_kind.values():
        names = list(dict.fromkeys(note.facts["name"] for note in others))
        if names and (first.is_warning or 1 + len(names) >= _LEAST_REMARKS):
            shown.append(first.continued(f"Likewise {listing(names, len(names))}.", others=names))
        else:
            shown += [first, *others]
    return shown
