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
from prosf_jax.tabular.assumptions import Assumptions
from prosf_jax.tabular.boosted import BoostedTrees
from prosf_jax.tabular.model import TabularModel
from prosf_jax.tabular.scorecard import PerLevel, PerRange, PerUnit, Scorecard, Term

MODEL_FILE = "model.json"
_FORMAT = 3
_SINCE_FORMAT_2 = {"special", "derived", "cost_down", "max_change", "max_relative_change", "order"}
_SINCE_FORMAT_2 |= {"trees", "binned", "reach_range", "improving", "monotone"}
_SINCE_FORMAT_3 = {"cost_blank"}

Json = dict[str, Any]


def _checksum(model: object) -> str:
    # Of the content, so that an editor's spacing or line endings do no harm.
    return hashlib.sha256(json.dumps(model, sort_keys=True).encode()).hexdigest()


def save_model(saved: TabularModel, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_together({folder / MODEL_FILE: model_text(saved)})


def model_text(saved: TabularModel) -> str:
    """In the earliest format that can hold it, so that earlier releases read it too."""
    card = saved.card
    if isinstance(card, BoostedTrees):
        of_kind: Json = {"trees": card.trees}
        scored = {name: {"levels": known} if known else {} for name, known in card.levels.items()}
    else:
        of_kind = {"binned": True} if card.binned else {}
        scored = {name: _points(term) for name, term in card.terms.items()}
    columns = [_column(name, points, saved) for name, points in scored.items()]
    assumptions = {key: v for key, v in asdict(saved.assumptions).items() if v is not None}
    model = {
        "intercept": card.intercept,
        "columns": columns,
        **of_kind,
        "population": saved.population,
        "labels": saved.labels,
        "prices": saved.prices,
        "assumptions": assumptions,
    }
    if saved.typical:
        fingerprints = " ".join(f"{fingerprint:x}" for fingerprint in saved.fingerprints)
        model |= {"typical": saved.typical, "fingerprints": fingerprints}
    model = json.loads(json.dumps(model, allow_nan=False, default=lambda number: number.item()))
    keys = {key for column in columns for key in (*column, *(column["rule"] or ()))}
    version = 2 if _SINCE_FORMAT_2 & {*keys, *model, *assumptions} else 1
    is_arithmetic = all(formula.is_arithmetic for formula in saved.book.derived.values())
    if _SINCE_FORMAT_3 & {*keys, *model} or not is_arithmetic:
        version = 3
    whole = {"format": version, "sha256": _checksum(model), "model": model}
    return json.dumps(whole, indent=2) + "\n"


def _points(term: Term) -> Json:
    points = {key: v for key, v in asdict(term).items() if key not in ("special", "unlisted")}
    special = None if isinstance(term, PerLevel) else list(term.special.items())
    return points | ({"special": special} if special else {})


def _column(name: str, points: Json, saved: TabularModel) -> Json:
    book = saved.book
    if isinstance(saved.card, BoostedTrees) and name in book.special:
        points["codes"] = book.special[name]
    if name in book.derived:
        points["derived"] = book.derived[name].text
    if name in book.monotone:
        points["monotone"] = book.monotone[name]
    stated = book.movable[name].stated if name in book.movable else None
    kind = "number" if saved.card.numeric[name] else "category"
    return {"name": name, "kind": kind, **points, "rule": stated}


def is_saved_model(path: Path, content: bytes) -> bool:
    return path.is_dir() or (b'"sha256"' in content and b'"intercept"' in content)


def load_model(path: Path) -> TabularModel:
    """From the file, or from its folder."""
    return read_versioned(path, MODEL_FILE, _FORMAT, "a saved model", _built)


def _built(whole: Json) -> TabularModel:
    model = whole["model"]
    if whole["sha256"] != _checksum(model):
        raise ValueError("its content does not match its checksum")
    columns = {column["name"]: column for column in model["columns"]}

    def by_column(key: str) -> Json:
        return {name: column[key] for name, column in columns.items() if key in column}

    card: Scorecard | BoostedTrees
    if "trees" in model:
        levels = {name: tuple(column.get("levels", ())) or None for name, column in columns.items()}
        card = BoostedTrees(model["intercept"], levels, tuple(model["trees"]))
        special = {name: tuple(codes) for name, codes in by_column("codes").items()}
    else:
        terms = {name: _term(column) for name, column in columns.items()}
        card = Scorecard(model["intercept"], terms, model.get("binned", False))
        special = card.special
    movable = {
        name: Column(**rule | {"order": tuple(rule.get("order", ()))})
        for name, column in columns.items()
        if (rule := column["rule"]) is not None
    }
    derived = in_order({name: Formula(text) for name, text in by_column("derived").items()})
    assumed = model["assumptions"]
    return TabularModel(
        card,
        RuleBook(movable, card.categories, special, derived, monotone=by_column("monotone")),
        Assumptions.of(
            assumed.get("reach_range", assumed["reach"]), assumed["noise"], assumed["seed"]
        ),
        tuple(model["labels"]),
        tuple(model["prices"]),
        model["population"],
        model.get("typical", {}),
        tuple(int(digits, 16) for digits in model.get("fingerprints", "").split()),
    )


def _term(column: Json) -> Term:
    points = column["points"]
    codes = dict(column.get("special", ()))
    if column["kind"] != "number":
        return PerLevel(points)
    if "edges" in column:
        return PerRange(tuple(column["edges"]), tuple(points), column["missing"], codes)
    return PerUnit(points, column["missing"], column["log"], codes)
