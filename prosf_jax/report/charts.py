"""The report's charts."""

from operator import itemgetter

import numpy as np

from prosf_jax.report.cells import capitalised, title_of
from prosf_jax.report.note import Kind
from prosf_jax.report.recommendation import CLASSIFIER_NAMES, OptionKind
from prosf_jax.report.records import HoleProfile, Option, ScoreBand, Sweep, TravelShare
from prosf_jax.report.svg import Panel, Style, chart, round_ticks

_HALVES = (70, 435), (515, 880)
_ASSUMED = Style("black", dash="5 3", width=1)
_CONSTANT = Style("#777777", dash="2 3")
_LIMIT = Style("#d55e00", width=1)
_LABELS = {
    "deserving": ("should be accepted", "#0072b2"),
    "undeserving": ("should be rejected", "#d55e00"),
}
_CLASSIFIERS = {
    "undefended": Style("#e69f00", "square", hollow=True),
    "shifted": Style("#009e73", "up", hollow=True),
    "incumbent": Style("#cc79a7", "diamond", hollow=True),
    "prosf": Style("#0072b2", "circle", hollow=True),
    "model": Style("#0072b2", "circle", hollow=True),
}
_COLOURS: dict[Kind, str] = {
    OptionKind.INCUMBENT: "#b87800",
    OptionKind.UNAIDED: "#b87800",
    OptionKind.SHIFTED: "#00805d",
    OptionKind.FROZEN: "#56616f",
    OptionKind.VERIFY: "#b0508a",
    OptionKind.CHECKS: "#c24e00",
    OptionKind.SECRET: "#6a51a3",
    OptionKind.DEFENDED: "#0072b2",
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


def sweeps(
    curves: dict[str, Sweep],
    reach: float,
    constant: float | None,
    limit: float | None,
    priced: bool,
) -> str:
    """`constant` is the accuracy of one decision for all, or if errors are `priced`, its cost."""
    reaches = next(iter(curves.values()))["reach"]
    ticks = {float(np.log(value)): f"{value:.3g}" for value in reaches}

    def panel(side: int, title: str, rate: str, limits: str, level: float | None) -> Panel:
        lines, bounds = zip(*map(itemgetter(rate, limits), curves.values()), strict=True)
        shown = np.append(bounds, [] if level is None else level)
        drawn = Panel(*_HALVES[side], 300, ticks, round_ticks(shown, "" if rate == "cost" else "%"))
        drawn.name(title, "reach")
        drawn.vertical(np.log(reach), _ASSUMED)
        if level is not None:
            drawn.horizontal(level, _CONSTANT if side else _LIMIT)
        for name, line, ends in zip(curves, lines, bounds, strict=True):
            style = _CLASSIFIERS[name]
            drawn.band(list(ticks), np.array(ends), style.colour)
            drawn.plot(list(ticks), line, style)
        return drawn

    panels = [
        panel(
            0, "False acceptance rate", "false_acceptance_rate", "false_acceptance_bounds", limit
        ),
        panel(1, "Cost per applicant", "cost", "cost_bounds", constant)
        if priced
        else panel(1, "Accuracy", "accuracy", "accuracy_bounds", constant),
    ]
    key = {title_of(CLASSIFIER_NAMES.get(name, name)): _CLASSIFIERS[name] for name in curves}
    key["assumed reach"] = _ASSUMED
    key |= {} if constant is None else {CLASSIFIER_NAMES["majority"]: _CONSTANT}
    return chart(panels, key if limit is None else key | {"limit": _LIMIT}, 300)


def bad_rates(options: list[Option], target: float | None) -> str:
    """Bad rate against approval rate, with each option numbered as in its table."""
    models = [option for option in options if option["cutoff"] is not None]
    approved = [[o["static"]["approval_rate"], o["gamed"]["approval_rate"]] for o in models]
    bad = [[o["static"]["bad_rate"] or 0.0, o["gamed"]["bad_rate"] or 0.0] for o in models]
    everyone = options[len(models)]["static"]["bad_rate"] or 0.0
    x_ticks = round_ticks(np.append(approved, [] if target is None else target), "%")
    panel = Panel(70, 870, 380, x_ticks, round_ticks(np.append(bad, [0, everyone]), "%"))
    panel.name("", "approval rate", "bad rate among the approved")
    panel.horizontal(everyone, _CONSTANT)
    key = {}
    badges = []
    for index, option in enumerate(models):
        colour = _COLOURS[option["description"].kind]
        panel.plot(approved[index], bad[index], Style(colour, width=1))
        panel.plot(approved[index][:1], bad[index][:1], Style(colour, "circle", hollow=True))
        badges.append(Style(colour, number=index + 1))
        key[capitalised(title_of(option["description"]))] = badges[-1]
    panel.plot_apart([ends[1] for ends in approved], [ends[1] for ends in bad], badges)
    key["Hollow: if nobody games. Numbered: after gaming"] = Style("black", "circle", hollow=True)
    key["All applicants"] = _CONSTANT
    if target is not None:
        key["Target"] = _ASSUMED
        panel.vertical(target, _ASSUMED)
    return chart([panel], key, 380, listed=True)


def calibration(bands: list[ScoreBand]) -> str:
    """Each band's bad rate, against the model's chance of default if it has one, or its score."""
    is_expected = bands[0]["expected"] is not None
    across = [band["expected"] or 0.0 if is_expected else band["score"] for band in bands]
    ends = [end for band in bands for end in band["interval"]]
    y_ticks = round_ticks([0, *ends, *(across if is_expected else ())], "%")
    panel = Panel(70, 870, 320, y_ticks if is_expected else round_ticks(across), y_ticks)
    panel.name("", "the model's chance of default" if is_expected else "score", "bad rate")
    style = Style("#0072b2", "circle")
    key = {"a tenth of the applicants, with its 95% interval": style}
    if is_expected:
        panel.plot([0, max(y_ticks)], [0, max(y_ticks)], _CONSTANT)
        key["perfect calibration"] = _CONSTANT
    for place, band in zip(across, bands, strict=True):
        panel.plot([place, place], band["interval"], Style(style.colour))
        panel.plot([place], [band["bad_rate"]], style)
    return chart([panel], key, 320)


def hole_profile(profile: HoleProfile) -> str:
    edges, observed = np.array(profile["edges"]), np.array(profile["observed"])
    expected = np.array(profile["expected"], float)
    known = ~np.isnan(expected)
    panel = Panel(85, 870, 320, round_ticks(edges), round_ticks([0, *observed, *expected[known]]))
    panel.name("", f"{profile['unit']} from the cutoff; the rejected are on the left", "people")
    bars, line = Style("#0072b28c", width=10), Style("#d55e00", width=2)
    panel.histogram(edges, observed, "#0072b2")
    sides = np.column_stack([edges[:-1], edges[1:]])[known]
    panel.plot(sides.ravel(), np.repeat(expected[known], 2), line)
    panel.vertical(0, _ASSUMED)
    return chart([panel], {"applicants": bars, "if nobody gamed": line, "cutoff": _ASSUMED}, 320)


def travel_shares(lines: list[TravelShare]) -> str:
    distances = [line["distance"] for line in lines]
    ends = np.array([line["interval"] for line in lines])
    panel = Panel(70, 870, 280, round_ticks([0, *distances]), round_ticks([0, ends.max()], "%"))
    panel.name("", "distance", "share who would go it")
    style = Style("#0072b2", "circle")
    panel.band(distances, ends, style.colour)
    panel.plot(distances, [line["share"] for line in lines], style)
    return chart([panel], {}, 280)
