"""The saved model: one JSON file, in the table's own units, with a version and a checksum."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from prosf_jax.app.files import read_versioned, write_text
from prosf_jax.data import Assumptions, TabularModel
from prosf_jax.data.encoding import Column
from prosf_jax.data.rulebook import RuleBook
from prosf_jax.data.scorecard import PerLevel, PerUnit, Scorecard, Term

MODEL_FILE = "model.json"
_FORMAT = 1


def _checksum(model: object) -> str:
    # Of the content, so that an editor's spacing or line endings do no harm.
    return hashlib.sha256(json.dumps(model, sort_keys=True).encode()).hexdigest()


def save_model(saved: TabularModel, folder: Path) -> None:
    default, columns = asdict(Column()), []
    for name, term in saved.card.terms.items():
        kind = "number" if isinstance(term, PerUnit) else "category"
        rule = saved.book.movable.get(name)
        stated = rule and {
            key: value for key, value in asdict(rule).items() if value != default[key]
        }
        columns.append({"name": name, "kind": kind, **asdict(term), "rule": stated})
    model = {
        "intercept": saved.card.intercept,
        "columns": columns,
        "population": saved.population,
        "labels": saved.labels,
        "prices": saved.prices,
        "assumptions": asdict(saved.assumptions),
    }
    model = json.loads(json.dumps(model, allow_nan=False, default=lambda number: number.item()))
    folder.mkdir(parents=True, exist_ok=True)
    whole = {"format": _FORMAT, "sha256": _checksum(model), "model": model}
    write_text(folder / MODEL_FILE, json.dumps(whole, indent=2) + "\n")


def load_model(path: Path) -> TabularModel:
    """From the file, or from its folder."""
    return read_versioned(path, MODEL_FILE, _FORMAT, "a saved model", _built)


def _built(whole: dict[str, Any]) -> TabularModel:
    model = whole["model"]
    if whole["sha256"] != _checksum(model):
        raise ValueError("its content does not match its checksum")
    terms: dict[str, Term] = {}
    movable = {}
    for column in model["columns"]:
        name, points = column["name"], column["points"]
        numeric = column["kind"] == "number"
        terms[name] = (
            PerUnit(points, column["missing"], column["log"]) if numeric else PerLevel(points)
        )
        if column["rule"] is not None:
            movable[name] = Column(**column["rule"])
    card = Scorecard(model["intercept"], terms)
    return TabularModel(
        card,
        RuleBook(movable, card.categories),
        Assumptions(**model["assumptions"]),
        tuple(model["labels"]),
        tuple(model["prices"]),
        model["population"],
    )
