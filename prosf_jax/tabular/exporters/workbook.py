"""A scorecard as a workbook whose formulas score each applicant from a sheet of points."""

from io import BytesIO

import numpy as np
import pandas as pd
from openpyxl import Workbook
from openpyxl.cell import Cell
from openpyxl.styles import Alignment, Font
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.worksheet import Worksheet

from prosf_jax._text import EMPTY
from prosf_jax.data.reading.cells import as_text
from prosf_jax.tabular.exporters.branches import as_sum, between
from prosf_jax.tabular.exporters.spellings import Spellings
from prosf_jax.tabular.model import TabularModel
from prosf_jax.tabular.scorecard import PerLevel, PerRange, PerUnit, Scorecard

_MOST_ROWS = 100_000
_INTERCEPT, _CUTOFF = "Points!$C$3", "Points!$C$2"
_CELL = "\0"  # Where a formula reads the applicant's cell.


class _Formula(str):
    """Any other text stays text, even if it begins with an equals sign."""


def as_workbook(
    model: TabularModel, card: Scorecard, rows: pd.DataFrame, kept: list[pd.Series], chance: bool
) -> bytes:
    """Its columns are those `kept`, the model's, the results, and then each column's points."""
    if len(rows) > _MOST_ROWS:
        raise ValueError(f"a workbook takes up to {_MOST_ROWS:,} rows; the table has {len(rows):,}")
    book = Workbook()
    applicants = book.active
    applicants.title = "Applicants"
    lookups = _Lookups(book, model, card)
    formulas = [lookups.formula(name) for name in card.terms]

    table = pd.concat(
        [*(as_text(c).reset_index(drop=True) for c in kept), rows[list(card.terms)]], axis=1
    )
    width = table.shape[1]
    score = get_column_letter(width + 1)
    results = ["score", "decision", *(["chance_of_default"] if chance else [])]
    first_points = width + len(results) + 1
    _append(applicants, *table, *results, *(f"points for {name}" for name in card.terms))
    for line, cells in enumerate(table.itertuples(index=False), start=2):
        points = (
            f"{get_column_letter(first_points + place)}{line}" for place in range(len(formulas))
        )
        computed = ["+".join([_INTERCEPT, *points])]
        computed.append(f"IF({score}{line}{'<=' if model.accept_below else '>='}{_CUTOFF},1,0)")
        if chance:
            intercept, slope = model.known_odds
            computed.append(f"1/(1+EXP(MIN({intercept!r}+{slope!r}*{score}{line},700)))")
        for place, formula in enumerate(formulas, start=len(kept) + 1):
            computed.append(formula.replace(_CELL, f"{get_column_letter(place)}{line}"))
        _append(applicants, *cells, *(_Formula(f"={formula}") for formula in computed))
    for sheet in book:
        _tidy(sheet)
    content = BytesIO()
    book.save(content)
    return content.getvalue()


def _append(sheet: Worksheet, *values: object) -> int:
    """The number of the new row."""
    cells = [Cell(sheet, value=None if pd.isna(value) else value) for value in values]
    for cell, value in zip(cells, values, strict=True):
        if isinstance(value, str) and not isinstance(value, _Formula):
            cell.data_type = "s"
    sheet.append(cells)
    return cells[0].row


def _tidy(sheet: Worksheet) -> None:
    sheet.freeze_panes = "A2"
    for cell in sheet[1]:
        cell.font = Font(bold=True)
        cell.alignment = Alignment(wrap_text=True, vertical="top")
        sheet.column_dimensions[cell.column_letter].width = 20


class _Lookups:
    """Fills the sheets of points and of spellings, and gives the formulas that read them."""

    def __init__(self, book: Workbook, model: TabularModel, card: Scorecard) -> None:
        self._card = card
        self._missing = model.missing
        self._known = as_sum(model).spellings
        self._points = book.create_sheet("Points")
        self._spellings = book.create_sheet("Spellings")
        _append(self._points, "feature", "value", "points", "from", "includes that")
        _append(self._points, "cutoff", None, model.cutoff)
        _append(self._points, "intercept", None, card.intercept)
        _append(self._spellings, "feature", "spelling", "row of its points")
        rows = [_append(self._spellings, "any number", word) for word in sorted(EMPTY)]
        self._empty_words = f"Spellings!$B${rows[0]}:$B${rows[-1]}"

    def _line(self, name: str, label: str, points: float, *more: object) -> int:
        worth = _Formula("=NA()") if np.isnan(points) else points
        return _append(self._points, name, label, worth, *more)

    def formula(self, name: str) -> str:
        term = self._card.terms[name]
        if isinstance(term, PerLevel):
            return self._of_levels(name, term, self._known[name])
        usual = (
            self._of_ranges(name, term)
            if isinstance(term, PerRange)
            else self._of_slope(name, term)
        )
        missing = f"Points!$C${self._line(name, 'missing', term.missing)}"
        coded = {} if self._missing is None else {self._missing: missing}
        for code, worth in term.special.items():
            coded.setdefault(code, f"Points!$C${self._line(name, f'{code:.15g}', worth)}")
        for code, points in coded.items():
            usual = f"IF({_CELL}={code!r},{points},{usual})"
        is_empty = f"SUMPRODUCT(--EXACT(LOWER(TRIM({_CELL})),{self._empty_words}))>0"
        return f"IF(ISNUMBER({_CELL}),{usual},IF({is_empty},{missing},NA()))"

    def _of_slope(self, name: str, term: PerUnit) -> str:
        label = "per unit of log(1 + value)" if term.log else "per unit"
        value = f"(SIGN({_CELL})*LN(1+ABS({_CELL})))" if term.log else _CELL
        return f"Points!$C${self._line(name, label, term.points)}*{value}"

    def _of_ranges(self, name: str, term: PerRange) -> str:
        rows: list[int] = []
        for (low, _, points), (label, _) in zip(term.ranges(), term.lines(), strict=False):
            operator, edge = between(low, np.inf)[0]
            start = (edge, int(operator == ">=")) if rows else ()
            rows.append(self._line(name, label, points, *start))
        if len(rows) == 1:
            return f"Points!$C${rows[0]}"
        edges, includes = (f"Points!${letter}${rows[1]}:${letter}${rows[-1]}" for letter in "DE")
        passed = f"SUMPRODUCT(({_CELL}>{edges})+({_CELL}={edges})*{includes})"
        return f"INDEX(Points!$C${rows[0]}:$C${rows[-1]},1+{passed})"

    def _of_levels(self, name: str, term: PerLevel, spellings: Spellings) -> str:
        row_of = {
            spellings.shown(level): self._line(name, level or "missing", points)
            for level, points in term.points.items()
        }
        other = self._line(name, "any other", self._card.unlisted_points(term))
        formula = f"Points!$C${other}"
        exact = {level: level for level in spellings.exact}
        for key, levels in (f"LOWER(TRIM({_CELL}))", spellings.folded), (f"TRIM({_CELL})", exact):
            rows = [
                _append(self._spellings, name, k, row_of.get(v, other)) for k, v in levels.items()
            ]
            if rows:
                texts, places = (f"Spellings!${c}${rows[0]}:${c}${rows[-1]}" for c in "BC")
                found = f"SUMPRODUCT(EXACT({key},{texts})*{places})"
                formula = f"IF({found}>0,INDEX(Points!$C$1:$C${other},{found}),{formula})"
        return formula
