"""Figures as text, in the same form in the terminal and on the page."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Literal

from prosf_jax.report.records import CardLine, Option

if TYPE_CHECKING:
    from prosf_jax.tabular.assumptions import Assumptions

When = Literal["static", "gamed"]
_NONE = "n/a"


def with_interval(value: float | None, ends: Sequence[float] | None) -> str:
    if value is None:
        return _NONE
    return f"{value:.2f}" + (f" ({ends[0]:.2f} to {ends[1]:.2f})" if ends else "")


def percents(ends: Sequence[float]) -> str:
    """The two ends of a share, or the one figure that they both round to."""
    return " to ".join(dict.fromkeys(f"{100 * end:.1f}" for end in ends))


def amounts(ends: Sequence[float], digits: int = 2) -> str:
    return " to ".join(dict.fromkeys(f"{end:.{digits}f}" for end in ends))


def option_bounds(options: list[Option]) -> dict[str, list[str]]:
    """By name, for each option with an unproved decision: its approvals, bad rate and cost."""
    return {
        option["name"]: [
            percents(ends["approval_rate"]),
            percents(ends["bad_rate"]),
            amounts(ends["cost"], 3),
        ]
        for option in options
        if (ends := option["gamed"].get("bounds"))
    }


def reach_in_words(assumed: "Assumptions") -> str:
    return " to ".join(f"{end:g}" for end in assumed.reach_range or [assumed.reach])


def marks(option: Option) -> str:
    """Why a model cannot be recommended, as `options_key` explains."""
    if option["cutoff"] is None or option["eligible"]:
        return ""
    return " **" if option["safe"] else " *"


def option_cells(option: Option, when: When, approval_rate: float | None) -> list[str]:
    """Its cutoff, approval rate, bad rate, cost, and interval against the best other option."""
    figures = option[when]
    form = "{:+.3f}" if approval_rate is None else "{:+.1%}"
    return [
        "" if option["cutoff"] is None else f"{option['cutoff']:.4g}",
        f"{100 * figures['approval_rate']:.1f}",
        _NONE if figures["bad_rate"] is None else f"{100 * figures['bad_rate']:.1f}",
        f"{figures['cost']:.3f}",
        " to ".join(map(form.format, figures["interval"])) if figures["interval"] else _NONE,
    ]


def options_key(options: list[Option], prices: Sequence[float], approval_rate: float | None) -> str:
    ranked = "cost" if approval_rate is None else "bad rate"
    key = (
        f"The bad rate is among the approved. The cost is per applicant, at {prices[0]:g} for "
        f"approving a bad one and {prices[1]:g} for rejecting a good one. The last column is the "
        f"95% interval of an option's {ranked} less that of the best other; below 0 is better."
    )
    if option_bounds(options):
        key += " It also covers the moves that may not have been found."
    if approval_rate is not None:
        key = f"The target is to approve {approval_rate:.0%} after gaming. {key}"
    if " *" in map(marks, options):
        key += " * Worse than a constant decision if nobody games, so not recommended."
    if " **" in map(marks, options):
        key += " ** Misses the target, so not recommended."
    return key


def grouped_points(points: list[CardLine]) -> Iterator[tuple[str, list[tuple[str, float]]]]:
    """Each column's lines, without the intercept. Neighbours with the same points share one."""
    names = {"": "per unit", "log": "per unit of log(1 + value)"}
    for name, lines in groupby(points[1:], itemgetter("feature")):
        merged = []
        for worth, same in groupby(lines, itemgetter("points")):
            merged.append(
                ("; ".join(names.get(line["value"], line["value"]) for line in same), worth)
            )
        yield name, merged
