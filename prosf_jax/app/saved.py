"""The saved model: one JSON file, in the table's own units, with a version and a checksum."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from prosf_jax.app.files import read_versioned, write_together
from prosf_jax.data.columns import Column
from prosf_jax.data.formulas import Formula
from prosf_jax.data.rulebook import RuleBook, in_order
from prosf_jax.data.scorecard import PerLevel, PerUnit, Scorecard, Term
from prosf_jax.data.tabular import Assumptions, TabularModel

MODEL_FILE = "model.json"
_FORMAT = 2
_SINCE_FORMAT_2 = {"special", "derived", "cost_down", "max_change", "max_relative_change", "order"}


def _checksum(model: object) -> str:
    # Of the content, so that an editor's spacing or line endings do no harm.
    return hashlib.sha256(json.dumps(model, sort_keys=True).encode()).hexdigest()


def save_model(saved: TabularModel, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_together({folder / MODEL_FILE: model_text(saved)})


def model_text(saved: TabularModel) -> str:
    """In format 1 if that can hold it, so that earlier releases read it too."""
    columns = [_column(name, term, saved.book) for name, term in saved.card.terms.items()]
    model = {
        "intercept": saved.card.intercept,
        "columns": columns,
        "population": saved.population,
        "labels": saved.labels,
        "prices": saved.prices,
        "assumptions": asdict(saved.assumptions),
    }
    model = json.loads(json.dumps(model, allow_nan=False, default=lambda number: number.item()))
    keys = {key for column in columns for key in (*column, *(column["rule"] or ()))}
    whole = {
        "format": 2 if keys & _SINCE_FORMAT_2 else 1,
        "sha256": _checksum(model),
        "model": model,
    }
    return json.dumps(whole, indent=2) + "\n"


def _column(name: str, term: Term, book: RuleBook) -> dict[str, Any]:
    kind, points = "number" if isinstance(term, PerUnit) else "category", asdict(term)
    if special := points.pop("special", None):
        points["special"] = list(special.items())
    if name in book.derived:
        points["derived"] = book.derived[name].text
    rule, default = book.movable.get(name), asdict(Column())
    stated = rule and {key: value for key, value in asdict(rule).items() if value != default[key]}
    return {"name": name, "kind": kind, **points, "rule": stated}


def load_model(path: Path) -> TabularModel:
    """From the file, or from its folder."""
    return read_versioned(path, MODEL_FILE, _FORMAT, "a saved model", _built)


def _built(whole: dict[str, Any]) -> TabularModel:
    model = whole["model"]
    if whole["sha256"] != _checksum(model):
        raise ValueError("its content does not match its checksum")
    terms: dict[str, Term] = {}
    movable, derived = {}, {}
    for column in model["columns"]:
        name, points = column["name"], column["points"]
        numeric = column["kind"] == "number"
        codes = dict(column.get("special", ()))
        if "derived" in column:
            derived[name] = Formula(column["derived"])
        terms[name] = (
            PerUnit(points, column["missing"], column["log"], codes)
            if numeric
            else PerLevel(points)
        )
        if column["rule"] is not None:
            movable[name] = Column(
                **column["rule"] | {"order": tuple(column["rule"].get("order", ()))}
            )
    card = Scorecard(model["intercept"], terms)
    return TabularModel(
        card,
        RuleBook(movable, card.categories, card.special, in_order(derived)),
        Assumptions(**model["assumptions"]),
        tuple(model["labels"]),
        tuple(model["prices"]),
        model["population"],
    )
