"""The report's charts. They hold none of the user's text."""

from itertools import cycle
from operator import itemgetter

import numpy as np

from prosf_jax.report.recommendation import OptionKind
from prosf_jax.report.records import Option, Sweep
from prosf_jax.report.svg import Panel, Style, chart, round_ticks

_HALVES = (70, 440), (520, 890)
_ASSUMED = Style("black", dash="5 3", width=1)
_CONSTANT = Style("#777777", dash="2 3")
_LIMIT = Style("#d55e00", width=1)
_LABELS = {
    "deserving": ("should be accepted", "#0072b2"),
    "undeserving": ("should be rejected", "#d55e00"),
}
_CLASSIFIERS = {
    "undefended": ("ordinary", Style("#e69f00", "square", hollow=True)),
    "shifted": ("cutoff moved", Style("#009e73", "up", hollow=True)),
    "incumbent": ("incumbent", Style("#cc79a7", "diamond", hollow=True)),
    "prosf": ("defended", Style("#0072b2", "circle", hollow=True)),
    "this model": ("this model", Style("#0072b2", "circle", hollow=True)),
}
_OPTIONS = {
    OptionKind.INCUMBENT: ("as it is", Style("#e69f00", "square")),
    OptionKind.SHIFTED: ("cutoff moved", Style("#009e73", "up")),
    OptionKind.FROZEN: ("no movable columns", Style("#56616f", "plus")),
    OptionKind.VERIFY: ("column verified", Style("#cc79a7")),
    OptionKind.CHECKS: ("spot checks", Style("#d55e00", "star")),
    OptionKind.SECRET: ("kept secret", Style("#56b4e9")),
    OptionKind.DEFENDED: ("defended", Style("#0072b2", "circle")),
}


def scores(counts: dict[str, list[float]], cutoff: float) -> str:
    edges = counts["edges"]
    most = max(max(heights) for name, heights in counts.items() if name != "edges")
    panels = []
    for when, ends in zip(("before", "after"), _HALVES, strict=True):
        panel = Panel(*ends, 260, round_ticks(edges), round_ticks([0, most]))
        panel.name(f"{when.capitalize()} gaming", "score", "people")
        for label, (_, colour) in _LABELS.items():
            panel.histogram(edges, counts[f"{label}_{when}"], colour)
        panel.vertical(cutoff, _ASSUMED)
        panels.append(panel)
    key = {meaning: Style(f"{colour}8c", width=10) for meaning, colour in _LABELS.values()}
    return chart(panels, key | {"cutoff": _ASSUMED}, 260)


def sweeps(curves: dict[str, Sweep], reach: float, majority: float, limit: float | None) -> str:
    reaches = next(iter(curves.values()))["reach"]
    ticks = {float(np.log(value)): f"{value:.3g}" for value in reaches}

    def panel(side: int, title: str, rate: str, limits: str, level: float | None) -> Panel:
        lines, bounds = zip(*map(itemgetter(rate, limits), curves.values()), strict=True)
        shown = np.append(bounds, [] if level is None else level)
        drawn = Panel(*_HALVES[side], 300, ticks, round_ticks(shown, "%"))
        drawn.name(title, "reach")
        drawn.vertical(np.log(reach), _ASSUMED)
        if level is not None:
            drawn.horizontal(level, _CONSTANT if side else _LIMIT)
        for name, line, ends in zip(curves, lines, bounds, strict=True):
            style = _CLASSIFIERS[name][1]
            drawn.band(list(ticks), np.array(ends), style.colour)
            drawn.plot(list(ticks), line, style)
        return drawn

    panels = [
        panel(
            0, "False acceptance rate", "false_acceptance_rate", "false_acceptance_bounds", limit
        ),
        panel(1, "Accuracy", "accuracy", "accuracy_bounds", majority),
    ]
    key = dict(_CLASSIFIERS[name] for name in curves)
    key |= {"assumed reach": _ASSUMED, "one decision for all": _CONSTANT}
    return chart(panels, key if limit is None else key | {"limit": _LIMIT}, 300)


def bad_rates(options: list[Option], target: float | None) -> str:
    """Bad rate against approval rate, with each option numbered as in its table."""
    models = [option for option in options if option["cutoff"] is not None]
    approved = [[o["static"]["approval_rate"], o["gamed"]["approval_rate"]] for o in models]
    bad = [[o["static"]["bad_rate"] or 0.0, o["gamed"]["bad_rate"] or 0.0] for o in models]
    everyone = options[len(models)]["static"]["bad_rate"] or 0.0
    x_ticks = round_ticks(np.append(approved, [] if target is None else target), "%")
    panel = Panel(70, 690, 380, x_ticks, round_ticks(np.append(bad, [0, everyone]), "%"))
    panel.name("", "approval rate", "bad rate among the approved")
    shapes = cycle(["diamond", "down", "plus"])
    key = {}
    for index, option in enumerate(models):
        label, style = _OPTIONS[option["description"].kind]  # type: ignore[index]
        style = key[f"{index + 1}  {label}"] = style._replace(shape=style.shape or next(shapes))
        panel.plot(approved[index], bad[index], style._replace(hollow=True, width=1))
        panel.plot(approved[index][1:], bad[index][1:], style)
    key["hollow: nobody games"] = Style("black", "circle", hollow=True)
    key["filled: after gaming"] = Style("black", "circle")
    key["all applicants"] = _CONSTANT
    panel.horizontal(everyone, _CONSTANT)
    if target is not None:
        key["target"] = _ASSUMED
        panel.vertical(target, _ASSUMED)
    return chart([panel], key, 380, beside=True)
