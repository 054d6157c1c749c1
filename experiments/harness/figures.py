"""Small multiples in one style, with one colour for each classifier in every figure."""

from collections.abc import Callable, Iterable
from itertools import product

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_COLOURS = {
    "majority": "#999999",
    "undefended": "#e69f00",
    "scaled": "#cc79a7",
    "shifted": "#009e73",
    "rational": "#d55e00",
    "rational, tuned": "#8c510a",
    "prosf, one type": "#56b4e9",
    "shifted, learned": "#a6d854",
    "assumed": "#56b4e9",
    "paper": "#000000",
    "frozen": "#7570b3",
    "hinge": "#a6761d",
}
_OURS = "#0072b2"
_MARKERS = "_sD^v<>XP*hpo"


def colour(name: str) -> str:
    return _COLOURS.get(name, _OURS)


def panels(
    frame: pd.DataFrame,
    rows: str,
    columns: str,
    draw: Callable[[Axes, pd.DataFrame], object],
    title: str,
    *,
    height: float = 2.7,
    share_y: bool = False,
) -> Figure:
    """One panel for each value of `rows` and of `columns`, under a common legend."""
    downs, acrosses = frame[rows].unique(), frame[columns].unique()
    size = max(3.9 * len(acrosses) + 1.4, 7.5), height * len(downs) + 1.1
    figure = Figure(size, layout="constrained")
    grid = figure.subplots(len(downs), len(acrosses), squeeze=False, sharey=share_y and "row")
    for axes, (down, across) in zip(grid.flat, product(downs, acrosses), strict=True):
        part = frame[(frame[rows] == down) & (frame[columns] == across)]
        axes.set_title(f"{across}: {down}", fontsize=10)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        draw(axes, part)
        if axes is not grid[list(downs).index(down), 0]:
            axes.set_ylabel("")
    figure.suptitle(title)
    _legend(figure, grid.flat)
    return figure


def _legend(figure: Figure, grid: Iterable[Axes]) -> None:
    entries: dict[str, Artist] = {}
    for axes in grid:
        handles, names = axes.get_legend_handles_labels()
        entries |= dict(zip(names, handles, strict=True))
    if entries:
        across = min(len(entries), int(figure.get_figwidth() / 1.6))
        figure.legend(
            handles=[*entries.values()],
            labels=[*entries],
            loc="outside lower center",
            ncols=across,
            frameon=False,
        )


def lines(
    axes: Axes,
    part: pd.DataFrame,
    across: str,
    value: str = "accuracy",
    scale: float = 100,
) -> None:
    """A line for each classifier, in a band of one standard deviation over folds."""
    for name, rows in part.groupby("classifier", sort=False):
        # Lines often coincide, so each has its own open marker.
        marker = _MARKERS[[*_COLOURS, name].index(name)]
        values = (scale * rows[value]).groupby(rows[across], sort=False)
        mean, spread = values.mean(), values.std().fillna(0)
        axes.plot(mean, color=colour(name), marker=marker, markersize=5, mfc="none", label=name)
        axes.fill_between(mean.index, mean - spread, mean + spread, color=colour(name), alpha=0.12)
    axes.set(xlabel=across.replace("_", " "), ylabel=f"{value}{' (%)' * (scale == 100)}")


def dots(axes: Axes, part: pd.DataFrame) -> None:
    """A row for each classifier: its mean, and a bar of one standard deviation over folds."""
    for place, (name, rows) in enumerate(part.groupby("classifier", sort=False)):
        values = 100 * rows["accuracy"]
        spread = values.std() if len(values) > 1 else None
        axes.errorbar([values.mean()], [name], xerr=spread, fmt="o", color=colour(str(name)))
        mean = values.mean()
        axes.annotate(f"{mean:.1f}", (mean, place), (7, 2), textcoords="offset points", fontsize=8)
    axes.margins(x=0.2)
    axes.set_xlabel("accuracy (%)")
    axes.set_ylim(part["classifier"].nunique() - 0.5, -0.5)
