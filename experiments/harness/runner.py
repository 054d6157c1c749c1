"""Running one experiment, and writing its numbers, settings, tables and figure."""

import json
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple, Protocol

import pandas as pd
from matplotlib.figure import Figure

from experiments.harness.journal import Journal
from experiments.harness.scope import Scope
from experiments.harness.tables import markdown
from experiments.harness.trials import Task
from prosf_jax._execution.progress import report_stage
from prosf_jax.report.terminal import progress


class Report(NamedTuple):
    """Tables by their captions, and a figure."""

    tables: dict[str, pd.DataFrame]
    figure: Figure


class Experiment(Protocol):
    """A module whose docstring says what it measures."""

    @property
    def SETTINGS(self) -> object: ...

    def tasks(self, scope: Scope) -> Iterable[Task]: ...

    def report(self, frame: pd.DataFrame) -> Report: ...


def _measure(name: str, tasks: list[Task], journal: Journal) -> pd.DataFrame:
    """The rows of every task, with their labels."""
    reused = sum(job in journal for _, job in tasks)
    rows = []
    with progress():
        for index, (labels, job) in enumerate(tasks):
            stage = f"{name}, {labels['data']} ({reused} of {len(tasks)} results are reused)"
            report_stage(stage, index / len(tasks))
            rows += [labels | row for row in journal.result(job)]
    return pd.DataFrame(rows)


def run(name: str, experiment: Experiment, scope: Scope, journal: Journal, folder: Path) -> str:
    """Work through the tasks, write the results to `folder`, and return the tables."""
    frame = _measure(name, list(experiment.tasks(scope)), journal)
    folder.mkdir(parents=True, exist_ok=True)
    frame.to_csv(folder / "numbers.csv", index=False)
    versions = {package: version(package) for package in ("prosf-jax", "jax")}
    settings = {"quick": scope.quick, "versions": versions, "settings": experiment.SETTINGS}
    (folder / "settings.json").write_text(json.dumps(settings, indent=2) + "\n")

    tables, figure = experiment.report(frame)
    parts = [f"# {experiment.__doc__}"]
    parts += [f"{caption}\n\n{markdown(table)}" for caption, table in tables.items()]
    if "unconverged" in frame:
        parts.append(f"Most unconverged in any result: {frame['unconverged'].max():.2%}.")
    text = "\n\n".join(parts) + "\n"
    (folder / "tables.md").write_text(text, encoding="utf-8")
    figure.savefig(folder / "figure.png", dpi=100)
    return text
