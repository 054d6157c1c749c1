"""The saved model: one JSON file, in the table's own units, with a version and a checksum."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from prosf_jax.app.files import write
from prosf_jax.data.encoding import Column
from prosf_jax.data.rulebook import RuleBook
from prosf_jax.stress.people import Assumptions
from prosf_jax.stress.scorecard import PerLevel, PerUnit, Scorecard

FILE = "model.json"
FORMAT = 1


@dataclass(frozen=True)
class Saved:
    """`labels` end with the favourable one, and `prices` begin with a false acceptance's."""

    card: Scorecard
    book: RuleBook
    assumptions: Assumptions
    labels: tuple[Any, Any] = (0, 1)
    prices: tuple[float, float] = (1.0, 1.0)
    population: str = "mixed"


def _checksum(model: object) -> str:
    # Of the content, so that an editor's spacing or line endings do no harm.
    return hashlib.sha256(json.dumps(model, sort_keys=True).encode()).hexdigest()


def save(saved: Saved, folder: Path) -> None:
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
    whole = {"format": FORMAT, "sha256": _checksum(model), "model": model}
    write(folder / FILE, json.dumps(whole, indent=2) + "\n")


def load(path: Path) -> Saved:
    """From the file, or from its folder."""
    path = path / FILE if path.is_dir() else path
    raw = path.read_bytes()
    try:
        whole = json.loads(raw)
        if not whole["format"] > FORMAT:
            if whole["format"] != FORMAT or whole["sha256"] != _checksum(whole["model"]):
                raise ValueError("its content does not match its checksum")
            return _built(whole["model"])
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is damaged, or is not a saved model: {cause}") from None
    raise ValueError(
        f"{path} has format {whole['format']!r}, but this release reads {FORMAT}; upgrade prosf_jax"
    )


def _built(model: dict[str, Any]) -> Saved:
    terms: dict[str, PerUnit | PerLevel] = {}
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
    return Saved(
        card,
        RuleBook(movable, card.categories),
        Assumptions(**model["assumptions"]),
        tuple(model["labels"]),
        tuple(model["prices"]),
        model["population"],
    )
