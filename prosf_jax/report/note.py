"""A note: one thing that a reader should know, as a record that is also its own sentence."""

import re
from enum import Enum, auto

from prosf_jax._text import listing

_WARNING = "Warning: "


class Level(Enum):
    """How prominently a note is shown."""

    REMARK = auto()
    LEAD = auto()  # Part of the shortest form of a finding.
    WARNING = auto()
    HEADLINE = auto()


class Note(str):
    """Results hold notes as text. Code reads their `kind`, `level` and `facts`, never the words."""

    kind: "Kind"
    level: Level
    facts: dict[str, object]

    @property
    def sentence(self) -> str:
        """Without the word that marks a warning."""
        return self.removeprefix(_WARNING)

    @property
    def opening(self) -> str:
        """Its first sentence."""
        return re.split(r"(?<=\.) (?=[A-Z])", self, maxsplit=1)[0]

    def continued(self, sentence: str, **facts: object) -> "Note":
        note = Note(f"{self} {sentence}")
        note.kind = self.kind
        note.level = self.level
        note.facts = self.facts | facts
        return note

    @property
    def is_headline(self) -> bool:
        return self.level is Level.HEADLINE

    @property
    def is_warning(self) -> bool:
        return self.level is Level.WARNING


class Kind(Enum):
    """Each member of a subclass is a sentence with gaps. Calling it with the facts gives a note.

    A fact that is a list is quoted item by item.
    """

    @property
    def level(self) -> Level:
        return Level.REMARK

    def __call__(self, **facts: object) -> Note:
        shown = {
            name: listing(fact) if isinstance(fact, list) else fact for name, fact in facts.items()
        }
        sentence = self.value.format(**shown)
        note = Note(_WARNING + sentence if self.level is Level.WARNING else sentence)
        note.kind = self
        note.level = self.level
        note.facts = facts
        return note


class LeadKind(Kind):
    @property
    def level(self) -> Level:
        return Level.LEAD


class WarningKind(Kind):
    @property
    def level(self) -> Level:
        return Level.WARNING


class HeadlineKind(Kind):
    @property
    def level(self) -> Level:
        return Level.HEADLINE
