"""The saved model: one JSON file, in the table's own units, with a version and a checksum."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from prosf_jax._files import read_versioned, write_together
from prosf_jax.data.schema.columns import Column
from prosf_jax.data.schema.formulas import Formula
from prosf_jax.data.schema.rulebook import Annotation, RuleBook, in_order
from prosf_jax.tabular.assumptions import Assumptions
from prosf_jax.tabular.boosted import BoostedTrees
from prosf_jax.tabular.model import TabularModel
from prosf_jax.tabular.odds import Odds
from prosf_jax.tabular.scorecard import ColumnModel, PerLevel, PerRange, PerUnit, Scorecard, Term
from prosf_jax.tabular.training_rows import Usual

MODEL_FILE = "model.json"
_FORMAT = 3
_USE = "cutoff", "accept_below", "missing", "is_imported", "amount", "verified", "levers"
_SINCE_FORMAT_2 = {"special", "derived", "cost_down", "max_change", "max_relative_change", "order"}
_SINCE_FORMAT_2 |= {"trees", "binned", "reach_range", "improving", "monotone"}
_SINCE_FORMAT_3 = {"cost_blank", "other", "unlisted"}

Json = dict[str, Any]


def _checksum(model: object) -> str:
    # Of the content, so that an editor's spacing or line endings do no harm.
    return hashlib.sha256(json.dumps(model, sort_keys=True).encode()).hexdigest()


def save_model(saved: TabularModel, folder: Path) -> None:
    save_models({MODEL_FILE: saved}, folder)


def save_models(by_path: Mapping[str, TabularModel], folder: Path) -> None:
    write_together({folder / path: model_text(model) for path, model in by_path.items()})


def model_text(saved: TabularModel) -> str:
    """In the earliest format that can hold it, so that earlier releases read it too."""
    of_kind, scored = _card_as_json(saved.card)
    columns = [_column(name, points, saved) for name, points in scored.items()]
    assumptions = {key: v for key, v in asdict(saved.assumptions).items() if v is not None}
    use = {key: v for key in _USE if (v := getattr(saved, key)) or (key == "missing" and v == 0)}
    model = {
        "intercept": getattr(saved.card, "intercept", None),
        "columns": columns,
        **of_kind,
        "population": saved.population,
        "labels": saved.labels,
        "prices": saved.prices,
        "assumptions": assumptions,
        **use,
    }
    if saved.typical:
        fingerprints = " ".join(f"{fingerprint:x}" for fingerprint in saved.fingerprints)
        model |= {"typical": saved.typical, "fingerprints": fingerprints}
    if inputs := [name for name in saved.book.formula_columns if name not in scored]:
        use["inputs"] = model["inputs"] = [_column(name, {}, saved) for name in inputs]
    if saved.leaks:
        model["leaks"] = saved.leaks
    if saved.odds:
        model["odds"] = saved.odds._asdict()
    model = json.loads(json.dumps(model, allow_nan=False, default=lambda number: number.item()))
    keys = {key for column in columns for key in (*column, *(column["rule"] or ()))}
    version = 2 if _SINCE_FORMAT_2 & {*keys, *model, *assumptions} else 1
    is_arithmetic = all(formula.is_arithmetic for formula in saved.book.derived.values())
    if use or _SINCE_FORMAT_3 & keys or not is_arithmetic:
        version = 3
    whole = {"format": version, "sha256": _checksum(model), "model": model}
    return json.dumps(whole, indent=None if "nodes" in model else 2) + "\n"


def _card_as_json(card: ColumnModel) -> tuple[Json, dict[str, Json]]:
    """What is particular to its kind, and what it holds of each column."""
    if isinstance(card, Scorecard):
        scored = {name: _points(term) for name, term in card.terms.items()}
        return {"binned": True} if card.binned else {}, scored
    scored = {name: {"levels": known} if known else {} for name, known in card.known.items()}
    if isinstance(card, BoostedTrees):
        return {"trees": card.trees}, scored
    from prosf_jax.tabular.importers.imported import ImportedPmml, ImportedTrees  # They need JAX.

    assert isinstance(card, ImportedTrees | ImportedPmml)
    return {"nodes" if isinstance(card, ImportedTrees) else "pmml": card.as_json()}, scored


def _points(term: Term) -> Json:
    """Where a card has no line, there is null."""
    if isinstance(term, PerLevel):
        return {"points": term.points} | ({} if term.other is None else {"other": term.other})
    points = {key: v for key, v in asdict(term).items() if key not in ("special", "unlisted")}
    points["missing"] = _or_null(term.missing)
    if isinstance(term, PerRange):
        points["points"] = list(map(_or_null, term.points))
        if not np.isnan(term.unlisted):
            points["unlisted"] = term.unlisted
    return points | ({"special": list(term.special.items())} if term.special else {})


def _or_null(points: float) -> float | None:
    return None if np.isnan(points) else points


def _or_nan(points: float | None) -> float:
    return np.nan if points is None else points


def _column(name: str, points: Json, saved: TabularModel) -> Json:
    book = saved.book
    if not isinstance(saved.card, Scorecard) and name in book.special:
        points["codes"] = book.special[name]
    if name in book.codes and saved.card.numeric.get(name):
        points["category"] = True
    if name in book.derived:
        points["derived"] = book.derived[name].text
    if name in book.monotone:
        points["monotone"] = book.monotone[name]
    if name in saved.usual:
        points["usual"] = [value for value in saved.usual[name] if value is not None]
    if about := book.about(name).stated:
        points["about"] = {key: "inf" if v == np.inf else v for key, v in about.items()}
    stated = book.movable[name].stated if name in book.movable else None
    kind = "number" if saved.card.numeric.get(name, True) else "category"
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
    scored = {column["name"]: column for column in model["columns"]}
    columns = scored | {column["name"]: column for column in model.get("inputs", ())}

    def by_column(key: str) -> Json:
        return {name: column[key] for name, column in columns.items() if key in column}

    card = _card(model, scored)
    special = {name: tuple(codes) for name, codes in by_column("codes").items()}
    special |= card.special if isinstance(card, Scorecard) else {}
    movable = {
        name: Column(**rule | {"order": tuple(rule.get("order", ()))})
        for name, column in columns.items()
        if (rule := column["rule"]) is not None
    }
    derived = in_order({name: Formula(text) for name, text in by_column("derived").items()})
    annotations = {name: _annotation(about) for name, about in by_column("about").items()}
    book = RuleBook(movable, (*card.categories, *by_column("category")), special, derived)
    assumed = model["assumptions"]
    reach = assumed.get("reach_range", assumed["reach"])
    use = {key: model[key] for key in _USE if key in model}
    use["verified"] = tuple(use.get("verified", ()))
    return TabularModel(
        card,
        replace(book, monotone=by_column("monotone"), annotations=annotations),
        Assumptions.of(reach, assumed["noise"], assumed["seed"]),
        tuple(model["labels"]),
        tuple(model["prices"]),
        model["population"],
        model.get("typical", {}),
        tuple(int(digits, 16) for digits in model.get("fingerprints", "").split()),
        {name: Usual(*values) for name, values in by_column("usual").items()},
        Odds(**model["odds"]) if "odds" in model else None,
        leaks=tuple(model.get("leaks", ())),
        **use,
    )


def _annotation(about: Json) -> Annotation:
    is_unverifiable = about.get("verify_cost") == "inf"
    return Annotation(**about | {"verify_cost": np.inf} if is_unverifiable else about)


def _card(model: Json, columns: Json) -> ColumnModel:
    levels = {name: tuple(column.get("levels", ())) or None for name, column in columns.items()}
    if "trees" in model:
        return BoostedTrees(model["intercept"], levels, tuple(model["trees"]))
    if "nodes" not in model and "pmml" not in model:
        terms = {name: _term(column) for name, column in columns.items()}
        return Scorecard(model["intercept"], terms, model.get("binned", False))
    from prosf_jax.tabular.importers.imported import ImportedPmml, ImportedTrees  # They need JAX.

    if "pmml" in model:
        return ImportedPmml.from_json(model["pmml"])
    return ImportedTrees.from_json(model["nodes"], levels)


def _term(column: Json) -> Term:
    points = column["points"]
    if column["kind"] != "number":
        return PerLevel(points, column.get("other"))
    codes = dict(column.get("special", ()))
    missing = _or_nan(column["missing"])
    if "edges" in column:
        unlisted = column.get("unlisted", np.nan)
        return PerRange(
            tuple(column["edges"]), tuple(map(_or_nan, points)), missing, codes, unlisted
        )
    return PerUnit(points, missing, column["log"], codes)
