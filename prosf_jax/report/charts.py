"""The report's charts. They hold none of the user's text."""

import base64
import io
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

from prosf_jax.report.recommendation import OptionKind

_LABELS = {
    "deserving": ("should be accepted", "#0072b2"),
    "undeserving": ("should be rejected", "#d55e00"),
}
_LINES = {
    "undefended": ("#e69f00", "s"),
    "shifted": ("#009e73", "^"),
    "incumbent": ("#cc79a7", "D"),
}
_NAMES = {"undefended": "ordinary", "shifted": "cutoff moved", "prosf": "defended"}
_OPTIONS = {
    OptionKind.INCUMBENT: ("as it is", "#e69f00", "s"),
    OptionKind.SHIFTED: ("cutoff moved", "#009e73", "^"),
    OptionKind.FROZEN: ("no movable columns", "#56616f", "P"),
    OptionKind.VERIFY: ("column verified", "#cc79a7", "D"),
    OptionKind.CHECKS: ("spot checks", "#d55e00", "*"),
    OptionKind.SECRET: ("kept secret", "#56b4e9", "D"),
    OptionKind.DEFENDED: ("defended", "#0072b2", "o"),
}
_PERCENT = FuncFormatter(lambda share, _: f"{100 * share:.4g}%")


def _embedded(figure: Figure, *, beside: bool = False) -> str:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    handles, labels = figure.axes[-1].get_legend_handles_labels()
    place: Any = "outside right center" if beside else "outside lower center"
    figure.legend(handles, labels, loc=place, ncols=1 if beside else len(labels), frameon=False)
    drawn = io.BytesIO()
    with rc_context({"svg.hashsalt": "prosf"}):
        figure.savefig(drawn, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(drawn.getvalue()).decode()}"


def scores(counts: dict[str, list[float]], cutoff: float) -> str:
    figure, edges = Figure((9, 2.9), layout="constrained"), np.array(counts["edges"])
    panels = figure.subplots(1, 2, sharey=True)
    for axes, when in zip(panels, ("before", "after"), strict=True):
        for label, (meaning, colour) in _LABELS.items():
            axes.stairs(
                counts[f"{label}_{when}"], edges, fill=True, alpha=0.55, color=colour, label=meaning
            )
        axes.axvline(cutoff, color="black", ls="--", lw=1, label="cutoff")
        axes.set(xlabel="score", title=f"{when.capitalize()} gaming")
    panels[0].set_ylabel("people")
    return _embedded(figure)


def sweeps(
    curves: dict[str, dict[str, list[float]]], reach: float, majority: float, limit: float | None
) -> str:
    figure = Figure((9, 3.3), layout="constrained")
    titles = {"false_acceptance_rate": "False acceptance rate", "accuracy": "Accuracy"}
    for axes, (rate, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        for name, curve in curves.items():
            colour, marker = _LINES.get(name, ("#0072b2", "o"))
            axes.plot(
                curve["reach"],
                curve[rate],
                color=colour,
                marker=marker,
                mfc="none",
                label=_NAMES.get(name, name),
            )
        axes.axvline(reach, color="black", ls="--", lw=1, label="assumed reach")
        axes.set(xscale="log", xlabel="reach", title=title)
        axes.set_xticks(curve["reach"], [f"{value:.3g}" for value in curve["reach"]])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter(_PERCENT)
        axes.grid(alpha=0.25)
    axes.axhline(majority, color="#777777", ls=":", label="one decision for all")
    if limit is not None:
        figure.axes[0].axhline(limit, color="#d55e00", lw=1)
        axes.plot([], [], color="#d55e00", lw=1, label="limit")
    return _embedded(figure)


def bad_rates(lines: list[dict[str, Any]], target: float | None) -> str:
    """Bad rate against approval rate, with each option numbered as in its table."""
    figure, markers = Figure((9, 3.9), layout="constrained"), cycle("DvX")
    axes = figure.subplots()
    for number, line in enumerate(lines, start=1):
        if line["cutoff"] is None:
            continue
        label, colour, marker = _OPTIONS[line["description"].kind]
        marker = next(markers) if marker == "D" else marker
        before, after = (
            (line[when]["approval_rate"], line[when]["bad_rate"] or 0.0)
            for when in ("static", "gamed")
        )
        axes.plot(*zip(before, after, strict=True), color=colour, lw=1, alpha=0.6)
        axes.plot(*before, marker, color=colour, mfc="white", ms=8)
        axes.plot(*after, marker, color=colour, ms=8, label=f"{number}  {label}")
    axes.plot([], [], "o", color="black", mfc="white", label="hollow: nobody games")
    axes.plot([], [], "o", color="black", label="filled: after gaming")
    base = next(own for own in lines if own["cutoff"] is None)["static"]["bad_rate"]
    axes.axhline(base, color="#777777", ls=":", label="all applicants")
    if target is not None:
        axes.axvline(target, color="black", ls="--", lw=1, label="target")
    axes.set(
        xlabel="approval rate",
        ylabel="bad rate among the approved",
        ylim=(0, 1.08 * axes.get_ylim()[1]),
    )
    axes.xaxis.set_major_formatter(_PERCENT)
    axes.yaxis.set_major_formatter(_PERCENT)
    axes.grid(alpha=0.25)
    return _embedded(figure, beside=True)
