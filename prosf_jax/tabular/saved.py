"""The saved model: one JSON file, in the table's own units, with a version and a checksum."""

import hashlib
import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from prosf_jax._files import read_versioned, write_together
from prosf_jax.data.schema.columns import Column
from prosf_jax.data.schema.formulas import Formula
from prosf_jax.data.schema.rulebook import RuleBook, in_order
from prosf_jax.tabular.boosted import BoostedTrees
from prosf_jax.tabular.model import Assumptions, TabularModel
from prosf_jax.tabular.scorecard import PerLevel, PerRange, PerUnit, Scorecard, Term

MODEL_FILE = "model.json"
_FORMAT = 2
_SINCE_FORMAT_2 = {"special", "derived", "cost_down", "max_change", "max_relative_change", "order"}
_SINCE_FORMAT_2 |= {"trees", "binned", "reach_range", "improving"}


def _checksum(model: object) -> str:
    # Of the content, so that an editor's spacing or line endings do no harm.
    return hashlib.sha256(json.dumps(model, sort_keys=True).encode()).hexdigest()


def save_model(saved: TabularModel, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_together({folder / MODEL_FILE: model_text(saved)})


def model_text(saved: TabularModel) -> str:
    """In format 1 if that can hold it, so that earlier releases read it too."""
    card, model = saved.card, dict[str, Any]()
    if isinstance(card, BoostedTrees):
        model["trees"] = card.trees
        scored = {name: {"levels": own} if own else {} for name, own in card.levels.items()}
    else:
        model |= {"binned": True} if card.binned else {}
        scored = {name: _points(term) for name, term in card.terms.items()}
    columns = [_column(name, own, saved) for name, own in scored.items()]
    assumptions = {key: own for key, own in asdict(saved.assumptions).items() if own is not None}
    model = {
        "intercept": card.intercept,
        "columns": columns,
        **model,
        "population": saved.population,
        "labels": saved.labels,
        "prices": saved.prices,
        "assumptions": assumptions,
    }
    if saved.typical:
        seen = " ".join(f"{own:x}" for own in saved.fingerprints)
        model |= {"typical": saved.typical, "fingerprints": seen}
    model = json.loads(json.dumps(model, allow_nan=False, default=lambda number: number.item()))
    keys = {key for column in columns for key in (*column, *(column["rule"] or ()))}
    keys |= {*model, *assumptions}
    whole = {
        "format": 2 if keys & _SINCE_FORMAT_2 else 1,
        "sha256": _checksum(model),
        "model": model,
    }
    return json.dumps(whole, indent=2) + "\n"


def _points(term: Term) -> dict[str, Any]:
    points = {key: own for key, own in asdict(term).items() if key not in ("special", "unlisted")}
    special = None if isinstance(term, PerLevel) else list(term.special.items())
    return points | ({"special": special} if special else {})


def _column(name: str, points: dict[str, Any], saved: TabularModel) -> dict[str, Any]:
    kind, book = "number" if saved.card.numeric[name] else "category", saved.book
    if isinstance(saved.card, BoostedTrees) and name in book.special:
        points["codes"] = book.special[name]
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
    columns = {column["name"]: column for column in model["columns"]}
    card: Scorecard | BoostedTrees
    if "trees" in model:
        levels = {name: tuple(own.get("levels", ())) or None for name, own in columns.items()}
        card = BoostedTrees(model["intercept"], levels, tuple(model["trees"]))
        special = {name: tuple(own["codes"]) for name, own in columns.items() if "codes" in own}
    else:
        terms = {name: _term(column) for name, column in columns.items()}
        card = Scorecard(model["intercept"], terms, model.get("binned", False))
        special = card.special
    movable = {
        name: Column(**rule | {"order": tuple(rule.get("order", ()))})
        for name, column in columns.items()
        if (rule := column["rule"]) is not None
    }
    derived = {name: Formula(own["derived"]) for name, own in columns.items() if "derived" in own}
    assumed = model["assumptions"]
    return TabularModel(
        card,
        RuleBook(movable, card.categories, special, in_order(derived)),
        Assumptions.of(
            assumed.get("reach_range", assumed["reach"]), assumed["noise"], assumed["seed"]
        ),
        tuple(model["labels"]),
        tuple(model["prices"]),
        model["population"],
        model.get("typical", {}),
        tuple(int(own, 16) for own in model.get("fingerprints", "").split()),
    )


def _term(column: dict[str, Any]) -> Term:
    points, codes = column["points"], dict(column.get("special", ()))
    if column["kind"] != "number":
        return PerLevel(points)
    if "edges" in column:
        return PerRange(tuple(column["edges"]), tuple(points), column["missing"], codes)
    return PerUnit(points, column["missing"], column["log"], codes)
