"""Showing progress and results in a terminal."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import product

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table

from prosf_jax._execution.progress import WATCHER
from prosf_jax._text import printable
from prosf_jax.report.cells import reach_in_words
from prosf_jax.report.summaries import Audit, BehaviourSummary, Comparison, SimulationSummary

_CELLS = {
    "tp": "true positives",
    "fp": "false positives",
    "tn": "true negatives",
    "fn": "false negatives",
}
_MEANINGS = {
    "alpha": "curvature for gains",
    "beta": "curvature for losses",
    "kappa": "loss aversion",
    "gamma": "sense of odds",
    "tau": "consistency",
    "spread": "variety of people",
    "rational_share": "share rational",
    "lapse": "share unexplained",
}


@contextmanager
def progress() -> Iterator[None]:
    """Report on standard error: on a terminal, bars for the job and its step; in a log, stages."""
    console = Console(stderr=True)
    columns = TextColumn("{task.description}"), BarColumn(), TimeElapsedColumn()
    bars = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    job = bars.add_task("", total=1.0)
    step = bars.add_task("  this step", total=1.0, visible=False, start=False)

    def report(stage: str | None, done: float) -> None:
        if stage is None:
            bars.update(step, completed=done, visible=done < 1)
            return
        if not console.is_terminal and stage != bars.tasks[0].description:
            console.print(stage)
        bars.update(job, description=stage, completed=done)

    watching = WATCHER.set(report)
    try:
        with bars if console.is_terminal else nullcontext():
            yield
    finally:
        WATCHER.reset(watching)


def plain_console() -> Console:
    """It prints text as it is, since a column's name may look like markup."""
    return Console(markup=False, highlight=False, emoji=False)


def say(text: str = "", style: str | None = None) -> None:
    plain_console().print(printable(text), style=style)


def show_assumptions(movable: list[str], summary: Audit | BehaviourSummary | Comparison) -> None:
    if movable:
        more = f" and {len(movable) - 6} more" if len(movable) > 6 else ""
        say(f"People can change {', '.join(movable[:6])}{more}.")
    else:
        say("No column can change, so every population gives the same result.")
    assumed = summary.assumptions
    say(f"Assumed: reach {reach_in_words(assumed)}, noise {assumed.noise:g}.")


def heading(text: str) -> None:
    say()
    say(text, "bold")


def paragraph(*sentences: str, style: str | None = None) -> None:
    for sentence in sentences:
        say(sentence, style)


def show_behaviour(summary: BehaviourSummary) -> None:
    say(f"{summary.rows:,} people, of whom {summary.moved:.1%} changed something", "bold")
    show_assumptions(summary.movable, summary)

    say()
    rows = {}
    for name, meaning in _MEANINGS.items():
        error = summary.standard_errors[name]
        if error is None or name in summary.unidentified:
            rows[f"{meaning} ({name})"] = ["unknown", ""]
        else:
            spread = "at its limit" if name in summary.at_limit else f"{error:.3f}"
            rows[f"{meaning} ({name})"] = [f"{summary.estimates[name]:.3f}", spread]
    show_table(["parameter", "estimate", "standard error"], rows)

    heading("Predicting the moves of a held-out fifth")
    rows = {
        name: [f"{held.log_likelihood:.3f}", f"{held.deviation:.3f}"]
        for name, held in summary.comparison.items()
    }
    show_table(["people are", "log-likelihood", "deviation"], rows)

    say()
    say("A higher log-likelihood is better, as is a lower deviation from where people ended.")
    say("The baseline moves at random for the first, and stays put for the second.")
    say(f"{summary.unexplained:.0%} of the movement lies off the cheapest paths to acceptance.")
    paragraph(*summary.notes)


def show_simulation(summary: SimulationSummary) -> None:
    import numpy as np

    def cell(count: str, index: tuple[int, ...] = ()) -> str:
        mean, error = (np.asarray(part)[index] for part in summary.results[count].values())
        return f"{mean:.2f} ± {error:.2f}"

    used = {name.replace("_", " "): value for name, value in summary.setting.items()}
    parts = [
        name if v is True else f"{name} {v}"
        for name, v in used.items()
        if v is not None and v is not False
    ]
    if summary.policy is not None:
        say(summary.policy["answer"], "bold")
    say(f"{', '.join(parts)}.")
    heading(f"Individuals, over {summary.runs:,} runs: mean ± standard error")
    if not summary.sweeps:
        rows = {
            name: [cell(f"{when}_{c}") for when in ("before", "after")]
            for c, name in _CELLS.items()
        }
        for c in "tp", "fp":
            rows[_CELLS[c]].append(cell(f"delta_{c}"))
        show_table(["", "before", "after", "rise"], rows)
        say()
        say(f"Faked {cell('faked')}, improved {cell('improved')}, stayed {cell('stayed')}.")
        return
    values = list(summary.sweeps.values())
    most = 21 if len(values) == 1 else 5
    shown = [np.unique(np.linspace(0, len(axis) - 1, most).round().astype(int)) for axis in values]
    counts = {
        "delta_fp": "rise in FP",
        "delta_tp": "rise in TP",
        "faked": "faked",
        "improved": "improved",
    }
    rows = {
        ", ".join(f"{axis[i]:.4g}" for axis, i in zip(values, index, strict=True)): [
            cell(count, index) for count in counts
        ]
        for index in product(*shown)
    }
    show_table([", ".join(summary.sweeps), *counts.values()], rows)
    if len(rows) < (total := np.prod(list(map(len, values)))):
        say(f"These are {len(rows)} of the {total:,} settings; --json and the figure have all.")


def show_table(headings: list[str], rows: dict[str, list[str]], marked: str | None = None) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    table.add_column(headings[0], overflow="fold")
    for title in headings[1:]:
        table.add_column(title, justify="right", no_wrap=len(title) < 10)
    for name, cells in rows.items():
        table.add_row(*map(printable, (name, *cells)), style="bold" if name == marked else None)
    plain_console().print(table)
