"""Saving a table job's options beside its report, and leaving no earlier run's there."""

import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from prosf_jax.app.commands.common import refuse
from prosf_jax.report.recommendation import next_step
from prosf_jax.report.summaries import Audit, Comparison

Result = TypeVar("Result", Audit, Comparison)


def protect(model: Path | None, out: Path | None, folder: str) -> None:
    """An option that may be in use is not replaced by its own audit."""
    if model is not None and out is not None and model.resolve().parent == (out / folder).resolve():
        refuse(f"this would replace {model} and the options beside it; choose another --out")


def with_next_step(result: Result, out: Path | None) -> Result:
    exportable = [path for path, model in result._models.items() if model.card.is_exportable]
    step = next_step(result.options, None if out is None else str(out), exportable)
    return replace(result, finding=result.finding + step)


def option_files(result: Audit | Comparison, out: Path | None) -> dict[str, str]:
    """The text of each, by its path within `out`."""
    from prosf_jax.tabular.saved import model_text

    return {} if out is None else {path: model_text(m) for path, m in result._models.items()}


def stale_options(summary: Path | None, kept: Collection[Path]) -> list[Path]:
    """The options that an earlier `summary` lists, less those that are to be `kept`."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        if summary is not None:
            listed = {option["path"] for option in json.loads(summary.read_bytes())["options"]}
            found = summary.parent.glob("*options/*.json")
            earlier = [
                path for path in found if path.relative_to(summary.parent).as_posix() in listed
            ]
            return [path for path in earlier if path not in kept]
    return []
