"""The report's charts. They hold none of the user's text."""

import base64
import io

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

_LABELS = {
    "deserving": ("should be accepted", "#0072b2"),
    "undeserving": ("should be rejected", "#d55e00"),
}
_LINES = {"undefended": ("#e69f00", "s"), "shifted": ("#009e73", "^")}


def _embedded(figure: Figure) -> str:
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    handles, labels = figure.axes[-1].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)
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
                curve["reach"], curve[rate], color=colour, marker=marker, mfc="none", label=name
            )
        axes.axvline(reach, color="black", ls="--", lw=1, label="assumed reach")
        axes.set(xscale="log", xlabel="reach", title=title)
        axes.set_xticks(curve["reach"], [f"{value:.3g}" for value in curve["reach"]])
        axes.xaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.4g}%"))
        axes.grid(alpha=0.25)
    axes.axhline(majority, color="#777777", ls=":", label="majority")
    if limit is not None:
        figure.axes[0].axhline(limit, color="#d55e00", lw=1)
        axes.plot([], [], color="#d55e00", lw=1, label="limit")
    return _embedded(figure)
