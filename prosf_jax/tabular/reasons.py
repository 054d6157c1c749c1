"""The reasons for a rejection: which columns held a row back, and in what way."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from prosf_jax.data.schema.columns import is_number, numbers_of
from prosf_jax.data.schema.defaults import is_personal
from prosf_jax.report.model_notes import ModelWarning, Reason
from prosf_jax.report.note import Note
from prosf_jax.tabular.model import TabularModel
from prosf_jax.tabular.scorecard import PerLevel, PerRange, PerUnit, Scorecard
from prosf_jax.tabular.training_rows import Typical

REASONS = 3


def main_reasons(model: TabularModel, rows: pd.DataFrame) -> np.ndarray:
    """The columns that would add most, if each alone were a typical accepted person's; or ""."""
    typical = typical_cells(model)
    standing = model.margins(rows)
    gains = [
        model.margins(rows.assign(**{name: cell})) - standing for name, cell in typical.items()
    ]
    table = np.column_stack([*gains, *np.zeros((REASONS, len(rows)))])
    order = np.argsort(-table, axis=1, kind="stable")[:, :REASONS]
    names = np.array([*typical, *[""] * REASONS], object)
    return np.where(np.take_along_axis(table, order, axis=1) > 1e-9, names[order], "")


def typical_cells(model: TabularModel) -> dict[str, float | str]:
    """An older file has none. In it, an empty number scores about as the median does."""
    typical = {name: np.nan if cell is None else cell for name, cell in model.typical.items()}
    if typical or not isinstance(model.card, Scorecard):
        return typical
    return {
        name: _best_level(term, model.decider.side) if isinstance(term, PerLevel) else np.nan
        for name, term in model.card.terms.items()
    }


def _best_level(term: PerLevel, side: int) -> str:
    return max(term.points, key=lambda level: side * term.points[level])


def with_best_as_typical(model: TabularModel) -> TabularModel:
    """For a card of bins that has no typical applicant: one who is in the best of each."""
    card, side = model.card, model.decider.side
    if model.typical or not isinstance(card, Scorecard):
        return model
    typical: Typical = dict.fromkeys(card.terms)
    for name, term in card.terms.items():
        if isinstance(term, PerLevel):
            typical[name] = _best_level(term, side) or None
        elif isinstance(term, PerRange):
            scored = (line for line in term.ranges() if not np.isnan(line[2]))
            low, high, _ = max(scored, key=lambda line: side * line[2])
            ends = [end for end in (low, high) if np.isfinite(end)]
            typical[name] = float(np.mean(ends or [0.0]) + np.isinf(high) - np.isinf(low))
    return replace(model, typical=typical)


def in_words(model: TabularModel, rows: pd.DataFrame, reasons: np.ndarray) -> np.ndarray:
    words = np.full(reasons.shape, "", object)
    for name in set(reasons.ravel()) - {""}:
        row, place = np.nonzero(reasons == name)
        words[row, place] = reason_texts(model, rows[name].take(row))
    return words


def reason_texts(model: TabularModel, cells: pd.Series) -> np.ndarray:
    """What is wrong with each of these cells of one column, beside the typical one."""
    name = str(cells.name)
    label = model.book.about(name).label or name
    if not is_number(cells):
        places, levels = pd.factorize(cells)
        texts = [Reason.LEVEL(label=label, level=level) for level in levels]
        return np.array([*texts, Reason.EMPTY(label=label)], object)[places]
    values = numbers_of(cells)
    side = np.sign(values - float(typical_cells(model).get(name, np.nan)))
    term = model.card.terms[name] if isinstance(model.card, Scorecard) else None
    if isinstance(term, PerUnit):
        side[:] = -np.sign(term.points) * model.decider.side
    kinds = np.array(
        [kind(label=label) for kind in (Reason.LOW, Reason.OTHER, Reason.HIGH)], object
    )
    texts_of_cells = kinds[np.nan_to_num(side).astype(int) + 1]
    texts_of_cells[np.isnan(values)] = Reason.EMPTY(label=label)
    for code in {*model.book.special.get(name, ()), *getattr(term, "special", ())}:
        texts_of_cells[values == code] = Reason.CODE(label=label, code=code)
    return texts_of_cells


def protected_reasons(model: TabularModel, names: Iterable[str]) -> list[Note]:
    """A warning, if any of these columns is such as sex or age, by its name or its label."""
    protected = [n for n in names if is_personal(n) or is_personal(model.book.about(n).label)]
    return [ModelWarning.PROTECTED_REASON(names=protected)] if protected else []
