"""Figures as text, in the same form in the terminal and on the page."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Literal

from prosf_jax.report.records import CardBin, ColumnChange, Option

if TYPE_CHECKING:
    from prosf_jax.tabular.assumptions import Assumptions

When = Literal["static", "gamed"]
_NONE = "n/a"
_STANDINGS = {
    "unsafe": "Unsafe: worse than a constant decision if nobody games.",
    "unpriced": "Unpriced: before the cost of its checks.",
    "unranked": "Unranked: a bad rate cannot weigh the price of its checks.",
    "off target": "Off target: it misses the approval rate.",
}


def with_interval(value: float | None, ends: Sequence[float] | None) -> str:
    if value is None:
        return _NONE
    return f"{value:.2f}" + (f" ({ends[0]:.2f} to {ends[1]:.2f})" if ends else "")


def span(ends: Iterable[str]) -> str:
    """Two ends, or the one figure that they both round to."""
    return " to ".join(dict.fromkeys(ends))


def percent(share: float) -> str:
    return f"{100 * share:.1f}"


def percents(ends: Sequence[float]) -> str:
    return span(map(percent, ends))


def amounts(ends: Sequence[float]) -> str:
    return span(f"{end:.2f}" for end in ends)


def as_cost(cost: float, sign: str = "", like: float = 0.0) -> str:
    """With amounts, costs are sums of money, which need fewer decimals; as do those `like` one."""
    size = max(abs(cost), like)
    return f"{cost:{sign},.{3 if size < 10 else 2 if size < 100 else 0}f}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def in_a_series(items: Sequence[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def title_of(name: str) -> str:
    """A model's name, for a line of a table."""
    return name.removeprefix("the ")


def option_bounds(options: list[Option]) -> dict[str, list[str]]:
    """By title, for each option with an unproved decision: its cost, approvals and bad rate."""
    return {
        title_of(option["description"]): [
            span(map(as_cost, ends["cost"])),
            percents(ends["approval_rate"]),
            percents(ends["bad_rate"]),
        ]
        for option in options
        if (ends := option["gamed"].get("bounds"))
    }


def reach_in_words(assumed: "Assumptions") -> str:
    return " to ".join(f"{end:g}" for end in assumed.reach_range or [assumed.reach])


def standing_of(option: Option) -> str:
    """A key of `_STANDINGS`, or nothing."""
    if option["best"] or option["tied"]:
        return "best" if option["best"] else "ties"
    if option["cutoff"] is None or option["eligible"]:
        return ""
    if not option["safe"]:
        return "unsafe"
    if option["verify_cost"] is None:
        return "unpriced"
    return "unranked" if option["verify_cost"] else "off target"


def standings_key(options: list[Option]) -> str:
    shown = set(map(standing_of, options))
    return " ".join(meaning for word, meaning in _STANDINGS.items() if word in shown)


def option_cells(option: Option, when: When, approval_rate: float | None) -> list[str]:
    """Its cost, approval rate, bad rate, cutoff, and interval against the best other option."""
    figures = option[when]
    ends = [
        as_cost(end, "+", figures["cost"]) if approval_rate is None else f"{end:+.1%}"
        for end in figures["interval"] or ()
    ]
    return [
        as_cost(figures["cost"]),
        percent(figures["approval_rate"]),
        _NONE if figures["bad_rate"] is None else percent(figures["bad_rate"]),
        "" if option["cutoff"] is None else f"{option['cutoff']:.4g}",
        " to ".join(ends) or _NONE,
    ]


def options_key(
    options: list[Option], prices: Sequence[float], approval_rate: float | None, amount: str | None
) -> str:
    ranked = "cost" if approval_rate is None else "bad rate"
    times = f", both times {amount}" if amount else ""
    key = (
        f"The cost is per applicant, at {prices[0]:g} for approving a bad one and {prices[1]:g} "
        f"for rejecting a good one{times}, with any stated price of verifying. The bad rate is "
        f"among the approved. The last column is the 95% interval of an option's {ranked} less "
        "that of the best other; below 0 is better."
    )
    if option_bounds(options):
        key += " It also covers the moves that may not have been found."
    if approval_rate is not None:
        key = f"The target is to approve {approval_rate:.0%} after gaming. {key}"
    return f"{key} {standings_key(options)}".strip()


def bin_label(line: CardBin) -> str:
    names = {"": "per unit", "log": "per unit of log(1 + value)", "*": "any other"}
    return "; ".join(names.get(value, value) for value in line["values"])


def roughly(value: float) -> str:
    """To two significant digits."""
    return f"{float(f'{value:.2g}'):,.10g}"


def move_in_words(move: float | str, size_in_words: Callable[[float], str]) -> str:
    """From a number's step, or a category's new level."""
    if isinstance(move, str):
        return f"to {move}" if move else "left blank"
    return f"{'up' if move > 0 else 'down'} {size_in_words(abs(move))}"


def change_in_words(line: ColumnChange) -> str:
    if line["level"] is None:
        return move_in_words(line["change"], roughly)
    return f"{move_in_words(line['level'], roughly)}, by {min(line['change'], 1):.0%} of them"
