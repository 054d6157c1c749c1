"""An audit or a comparison in a terminal: one screen, or else every figure."""

from collections.abc import Callable, Mapping
from textwrap import shorten

from prosf_jax._text import printable
from prosf_jax.report import cells
from prosf_jax.report.cells import When, as_cost, percent, percents, title_of, with_interval
from prosf_jax.report.model_notes import ModelRemark, ReadingRemark
from prosf_jax.report.note import Level, Note
from prosf_jax.report.recommendation import CLASSIFIER_NAMES, Caveat, NextStep
from prosf_jax.report.records import Option
from prosf_jax.report.summaries import Audit, Comparison
from prosf_jax.report.table_notes import Leak
from prosf_jax.report.terminal import (
    heading,
    paragraph,
    plain_console,
    say,
    show_assumptions,
    show_table,
)

_PROVED = "What is proved of them, where a move may have been missed"
_OPTION_COLUMNS = "cost", "approve %", "bad %", "cutoff", "v. best other"
_FIGURES_WIDTH = 36
_MOST_WARNINGS = 3
_LONGEST_WARNING = 150
_DETAILS = {
    "false_acceptances": "wrongly accepted",
    "false_rejections": "wrongly rejected",
    "moved": "moved",
}


def show_briefly(summary: Audit | Comparison) -> None:
    """The finding, the options and the next command."""
    leaks = [note for note in summary.finding if isinstance(note.kind, Leak)]
    warnings = [n for n in summary.finding if n.is_warning and n not in leaks] + summary._warnings
    paragraph(*leaks[:_MOST_WARNINGS])
    headlines = [note for note in summary.finding if note.is_headline]
    paragraph(*headlines[:-1], style="bold")
    say(" ".join(note for note in summary.finding if note.level is Level.LEAD))
    paragraph(*headlines[-1:], style="bold")
    paragraph(*(note for note in summary.finding if isinstance(note.kind, Caveat)))
    if summary.options:
        say()
        _options_table(summary, "gamed", 3)
        if key := cells.standings_key(summary.options):
            say(key)
    say()
    doubts = [note for note in [*summary._preamble, *summary.notes] if _is_doubt(note)]
    shown = [*warnings[:_MOST_WARNINGS], *doubts]
    paragraph(*map(_opening, shown))
    unshown = len(warnings[_MOST_WARNINGS:]) + len(leaks[_MOST_WARNINGS:])
    more = f" and {unshown} more {'warning' if unshown == 1 else 'warnings'}" if unshown else ""
    say(f"The page, and --verbose, have the details{more}.")
    _show_next_step(summary)


def _opening(note: Note) -> str:
    others = note.facts.get("others")
    more = f" More columns with that warning: {len(others)}." if isinstance(others, list) else ""
    return shorten(note.opening, _LONGEST_WARNING, placeholder=" ...") + more


def _titles(options: list[Option], width: int) -> list[str]:
    """Within that width, without their middles, unless two would then look alike."""
    whole = [title_of(option["description"]) for option in options]
    end = width // 3
    cut = [t if len(t) <= width else f"{t[: width - end - 3]}...{t[-end:]}" for t in whole]
    return cut if len(set(cut)) == len(cut) else whole


def _is_doubt(note: Note) -> bool:
    kind = getattr(note.facts.get("note"), "kind", note.kind)
    of_people = ModelRemark.FITTED_PEOPLE, ModelRemark.MEASURED_PEOPLE, ModelRemark.EXTRAPOLATED
    return kind in (ModelRemark.GUESSED, ReadingRemark.UNCHECKED, *of_people)


def _show_next_step(summary: Audit | Comparison) -> None:
    """On one line, so that the command can be copied."""
    for note in summary.finding:
        if isinstance(note.kind, NextStep):
            command = str(note.facts.get("command", ""))
            say(note.removesuffix(command).rstrip())
            if command:
                plain_console().print(f"  {printable(command)}", soft_wrap=True)


def _options_table(summary: Audit | Comparison, when: When, columns: int) -> None:
    rows = summary.option_rows if isinstance(summary, Audit) else summary.test_rows
    title = "after gaming" if when == "gamed" else "if nobody games"
    is_brief = columns < len(_OPTION_COLUMNS)
    width = max(plain_console().width - _FIGURES_WIDTH, 30) if is_brief else 1000
    lines = {}
    marked = None
    for name, option in zip(_titles(summary.options, width), summary.options, strict=True):
        standing = cells.standing_of(option) if when == "gamed" else ""
        lines[name] = [*cells.option_cells(option, when, summary.approval_rate)[:columns], standing]
        marked = name if standing == "best" else marked
    caption = f"Options {title}, on {rows:,} held-out rows"
    if not is_brief:
        say(caption, "bold")
    show_table([caption if is_brief else "option", *_OPTION_COLUMNS[:columns], ""], lines, marked)


def _show_options(summary: Audit | Comparison) -> None:
    say()
    _options_table(summary, "gamed", len(_OPTION_COLUMNS))
    if bounds := cells.option_bounds(summary.options):
        say(_PROVED, "bold")
        show_table(["option", *_OPTION_COLUMNS[:3]], bounds)
    say()
    _options_table(summary, "static", len(_OPTION_COLUMNS))
    say(summary._options_key)


def _show_validation(audit: Audit, subject: str) -> None:
    paragraph(
        "",
        f"The AUC of {subject} is {audit.auc['static']:.3f}, and {audit.auc['mixed']:.3f} after "
        f"gaming. Its KS is {audit.ks['static']:.3f}, and {audit.ks['mixed']:.3f}.",
    )
    if audit.pdo and audit.pdo > 0:
        say(f"Among these people, {audit.pdo:.3g} points double the odds.")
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
        show_table(["group", "nobody games", "after gaming", "burden"], rows)


def _show_by_classifier(headings: list[str], rows: Mapping[str, list[str]]) -> None:
    named = {title_of(CLASSIFIER_NAMES[name]): row for name, row in rows.items()}
    show_table(["classifier", *headings], named, title_of(CLASSIFIER_NAMES["prosf"]))


def _show_by_population(figures: dict[str, dict[str, float]], form: Callable[[float], str]) -> None:
    rows = {name: list(map(form, row.values())) for name, row in figures.items()}
    _show_by_classifier(list(figures["prosf"]), rows)


def show_comparison(summary: Comparison) -> None:
    paragraph(*summary.finding, *summary._preamble, "")
    say(f"{summary.data}: {summary.rows:,} rows; favourable: {summary.favourable}", "bold")
    show_assumptions(summary.movable, summary)
    paragraph(*summary.audits["undefended"].reach_in_units.values())
    _show_options(summary)
    _show_validation(summary.audits["prosf"], CLASSIFIER_NAMES["prosf"])

    if summary._is_priced:
        heading(f"Cost per applicant on {summary.test_rows:,} held-out rows, by who applies")
        _show_by_population(summary.costs, as_cost)
    heading(f"Accuracy (%) on {summary.test_rows:,} held-out rows, by who applies")
    _show_by_population(summary.accuracy, percent)
    if summary.bounds:
        say(_PROVED, "bold")
        rows = {
            name: [percents(ends["accuracy"]) for ends in row.values()]
            for name, row in summary.bounds.items()
        }
        _show_by_classifier(list(next(iter(summary.bounds.values()))), rows)

    heading("Against the mixed population (% of applicants)")
    rows = {
        name: [*(percent(row[field]) for field in _DETAILS), f"{row['burden']:.2f}"]
        for name, row in summary.mixed.items()
    }
    _show_by_classifier([*_DETAILS.values(), "burden"], rows)
    burden = "Burden: the mean cost that a deserving applicant pays, in the units of the reach."
    paragraph("", burden, ModelRemark.TRAINING(history=summary.training))
    paragraph(*(note for note in summary.notes if note not in summary.finding))


def show_audit(audit: Audit) -> None:
    paragraph(*audit.finding, style="bold")
    paragraph(*audit._preamble, "")
    show_assumptions(audit._movable, audit)
    paragraph(*audit.reach_in_units.values())
    if audit.options:
        _show_options(audit)
    _show_validation(audit, "the model")

    heading(f"Rates (%) among {audit.rows:,} people, by who applies")
    rows = (
        {"cost per applicant": list(map(as_cost, audit.costs.values()))} if audit._is_priced else {}
    )
    for rate in "accuracy", "false_acceptance_rate", "false_rejection_rate", "moved":
        rows[rate.replace("_", " ")] = [percent(rates[rate]) for rates in audit.errors.values()]
    show_table(["", *audit.errors], rows)
    if audit.bounds:
        say(_PROVED, "bold")
        rows = {
            rate.replace("_", " "): [percents(bounds[rate]) for bounds in audit.bounds.values()]
            for rate in audit.bounds["mixed"]
        }
        show_table(["", *audit.bounds], rows)
    say(f"The same decision for everyone has an accuracy of {percent(audit.majority)}.")

    if audit.features:
        say()
        rows = {f["column"]: [percent(f["effort"]), f["typical"]] for f in audit.features[:12]}
        show_table(["gamed column", "effort (%)", "typical change"], rows)
    say()
    rows = {
        line["group"]: [
            f"{line['deserving']:,}",
            cells.amounts(line["cost_bounds"]),
            percents(line["rejected_after_bounds"]),
        ]
        for line in audit.burden
    }
    show_table(["deserving", "people", "mean cost paid", "rejected (%)"], rows)
    paragraph("", *(note for note in audit.notes if note not in audit.finding))
