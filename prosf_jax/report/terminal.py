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
from prosf_jax.report.cells import (
    When,
    amounts,
    marks,
    option_bounds,
    option_cells,
    options_key,
    percents,
    reach_in_words,
    with_interval,
)
from prosf_jax.report.model_notes import ModelRemark
from prosf_jax.report.summaries import Audit, BehaviourSummary, Comparison, SimulationSummary

_PROVED = "What is proved of them, where a move may have been missed"
_DETAILS = {
    "false_acceptances": "wrongly accepted",
    "false_rejections": "wrongly rejected",
    "moved": "moved",
}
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


def say(text: str = "", style: str | None = None) -> None:
    Console(markup=False, highlight=False, emoji=False).print(printable(text), style=style)


def _show_assumptions(movable: list[str], summary: Audit | BehaviourSummary | Comparison) -> None:
    if movable:
        more = f" and {len(movable) - 6} more" if len(movable) > 6 else ""
        say(f"People can change {', '.join(movable[:6])}{more}.")
    else:
        say("No column can change, so every population gives the same result.")
    assumed = summary.assumptions
    say(f"Assumed: reach {reach_in_words(assumed)}, noise {assumed.noise:g}.")


def _heading(text: str) -> None:
    say()
    say(text, "bold")


def _paragraph(*sentences: str, style: str | None = None) -> None:
    for sentence in sentences:
        say(sentence, style)


def _percent(share: float) -> str:
    return f"{100 * share:.1f}"


def _show_options(summary: Audit | Comparison, rows: int) -> None:
    titles: dict[When, str] = {"gamed": "after gaming", "static": "if nobody games"}
    for when, title in titles.items():
        _heading(f"Options {title}, on {rows:,} held-out rows")
        lines = {
            option["name"] + marks(option): option_cells(option, when, summary.approval_rate)
            for option in summary.options
        }
        _table(["option", "cutoff", "approve %", "bad %", "cost", "v. best other"], lines)
        if when == "gamed" and (bounds := option_bounds(summary.options)):
            say(_PROVED, "bold")
            _table(["option", "approve %", "bad %", "cost"], bounds)
    say(options_key(summary.options, summary.prices, summary.approval_rate))


def _show_validation(audit: Audit, subject: str) -> None:
    before, after = audit.auc["static"], audit.auc["mixed"]
    _paragraph("", f"The AUC of {subject} is {before:.3f}, and {after:.3f} after gaming.")
    if audit.groups:
        say("Its approval ratio to the highest group, and its burden, with 95% intervals", "bold")
        rows = {
            line["group"]: [
                with_interval(line["static"]["ratio"], line["static"]["ratio_interval"]),
                with_interval(line["gamed"]["ratio"], line["gamed"]["ratio_interval"]),
                with_interval(line["burden"], line["burden_interval"]),
            ]
            for line in audit.groups
        }
        _table(["group", "nobody games", "after gaming", "burden"], rows)


def show_comparison(summary: Comparison) -> None:
    say(f"{summary.data}: {summary.rows:,} rows; favourable: {summary.favourable}", "bold")
    _paragraph(*summary._preamble)
    _show_assumptions(summary.movable, summary)
    _paragraph("", *summary.finding)
    _show_options(summary, summary.test_rows)
    _show_validation(summary.audits["prosf"], "the defended model")

    _heading(f"Accuracy (%) on {summary.test_rows:,} held-out rows, by who applies")
    rows = {name: list(map(_percent, row.values())) for name, row in summary.accuracy.items()}
    _table(["classifier", *summary.accuracy["prosf"]], rows)
    if summary.bounds:
        say(_PROVED, "bold")
        rows = {
            name: [percents(ends["accuracy"]) for ends in row.values()]
            for name, row in summary.bounds.items()
        }
        _table(["classifier", *next(iter(summary.bounds.values()))], rows)
    if "incumbent" in summary.audits:
        say("Here, shifted is the ordinary model with its cutoff moved, and not the incumbent.")

    _heading("Against the mixed population (% of applicants)")
    rows = {
        name: [*(_percent(row[field]) for field in _DETAILS), f"{row['burden']:.2f}"]
        for name, row in summary.mixed.items()
    }
    _table(["classifier", *_DETAILS.values(), "burden"], rows)
    burden = "Burden: the mean cost that a deserving applicant pays, in the units of the reach."
    _paragraph("", burden, ModelRemark.TRAINING(history=summary.training), *summary.notes)


def show_audit(audit: Audit) -> None:
    _paragraph(*audit._preamble)
    _paragraph(*audit.finding, style="bold")
    _show_assumptions(audit._movable, audit)
    if audit.options:
        _show_options(audit, audit.option_rows)
    _show_validation(audit, "the model")

    _heading(f"Rates (%) among {audit.rows:,} people, by who applies")
    rows = {
        rate.replace("_", " "): [_percent(rates[rate]) for rates in audit.errors.values()]
        for rate in ("accuracy", "false_acceptance_rate", "false_rejection_rate", "moved")
    }
    _table(["", *audit.errors], rows)
    if audit.bounds:
        say(_PROVED, "bold")
        rows = {
            rate.replace("_", " "): [percents(bounds[rate]) for bounds in audit.bounds.values()]
            for rate in audit.bounds["mixed"]
        }
        _table(["", *audit.bounds], rows)
    say(f"The same decision for everyone has an accuracy of {_percent(audit.majority)}.")

    if audit.features:
        say()
        rows = {f["column"]: [_percent(f["effort"]), f["typical"]] for f in audit.features[:12]}
        _table(["gamed column", "effort (%)", "typical change"], rows)
    say()
    rows = {
        line["group"]: [
            f"{line['deserving']:,}",
            amounts(line["cost_bounds"]),
            percents(line["rejected_after_bounds"]),
        ]
        for line in audit.burden
    }
    _table(["deserving", "people", "mean cost paid", "rejected (%)"], rows)
    _paragraph("", *audit.notes)


def show_behaviour(summary: BehaviourSummary) -> None:
    say(f"{summary.rows:,} people, of whom {summary.moved:.1%} changed something", "bold")
    _show_assumptions(summary.movable, summary)

    say()
    rows = {}
    for name, meaning in _MEANINGS.items():
        error = summary.standard_errors[name]
        if error is None or name in summary.unidentified:
            rows[f"{meaning} ({name})"] = ["unknown", ""]
        else:
            spread = "at its limit" if name in summary.at_limit else f"{error:.3f}"
            rows[f"{meaning} ({name})"] = [f"{summary.estimates[name]:.3f}", spread]
    _table(["parameter", "estimate", "standard error"], rows)

    _heading("Predicting the moves of a held-out fifth")
    rows = {
        name: [f"{held.log_likelihood:.3f}", f"{held.deviation:.3f}"]
        for name, held in summary.comparison.items()
    }
    _table(["people are", "log-likelihood", "deviation"], rows)

    say()
    say("A higher log-likelihood is better, as is a lower deviation from where people ended.")
    say("The baseline moves at random for the first, and stays put for the second.")
    say(f"{summary.unexplained:.0%} of the movement lies off the cheapest paths to acceptance.")
    _paragraph(*summary.notes)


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
    _heading(f"Individuals, over {summary.runs:,} runs: mean ± standard error")
    if not summary.sweeps:
        rows = {
            name: [cell(f"{when}_{c}") for when in ("before", "after")]
            for c, name in _CELLS.items()
        }
        for c in "tp", "fp":
            rows[_CELLS[c]].append(cell(f"delta_{c}"))
        _table(["", "before", "after", "rise"], rows)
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
    _table([", ".join(summary.sweeps), *counts.values()], rows)
    if len(rows) < (total := np.prod(list(map(len, values)))):
        say(f"These are {len(rows)} of the {total:,} settings; --json and the figure have all.")


def _table(headings: list[str], rows: dict[str, list[str]]) -> None:
    table = Table(headings[0], box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings[1:]:
        table.add_column(heading, justify="right")
    for name, cells in rows.items():
        table.add_row(
            *map(printable, (name, *cells)), style="bold" if name in ("prosf", "defended") else None
        )
    Console(markup=False, highlight=False, emoji=False).print(table)
