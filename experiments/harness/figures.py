"""Small multiples in one style, with one colour for each classifier in every figure."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure


class _Style(NamedTuple):
    """Lines often coincide, so each has a different open marker."""

    colour: str
    marker: str


_STYLES = {
    "majority": _Style("#999999", "_"),
    "undefended": _Style("#e69f00", "s"),
    "scaled": _Style("#cc79a7", "D"),
    "shifted": _Style("#009e73", "^"),
    "rational": _Style("#d55e00", "v"),
    "rational, tuned": _Style("#8c510a", "<"),
    "prosf, one type": _Style("#56b4e9", ">"),
    "shifted, learned": _Style("#a6d854", "X"),
    "assumed": _Style("#56b4e9", "P"),
    "paper": _Style("#000000", "*"),
    "frozen": _Style("#7570b3", "h"),
    "hinge": _Style("#a6761d", "p"),
    "retraining": _Style("#d55e00", "v"),
    "smoothed response": _Style("#cc79a7", "D"),
    "Pro-SF recipe": _Style("#7570b3", ">"),
}
_OURS = _Style("#0072b2", "o")


def colour(name: str) -> str:
    return _STYLES.get(name, _OURS).colour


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
    row_values = frame[rows].unique()
    column_values = frame[columns].unique()
    figure_width = max(3.9 * len(column_values) + 1.4, 7.5)
    figure_height = height * len(row_values) + 1.1
    figure = Figure((figure_width, figure_height), layout="constrained")
    grid = figure.subplots(
        len(row_values), len(column_values), squeeze=False, sharey="row" if share_y else False
    )
    for i, row in enumerate(row_values):
        for j, column in enumerate(column_values):
            axes = grid[i, j]
            axes.set_title(f"{column}: {row}", fontsize=10)
            axes.grid(alpha=0.25)
            axes.spines[["top", "right"]].set_visible(False)
            draw(axes, frame[(frame[rows] == row) & (frame[columns] == column)])
            if j > 0:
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
        columns = min(len(entries), int(figure.get_figwidth() / 1.6))
        figure.legend(
            handles=list(entries.values()),
            labels=list(entries),
            loc="outside lower center",
            ncols=columns,
            frameon=False,
        )


def lines(
    axes: Axes, part: pd.DataFrame, across: str, value: str = "accuracy", *, percent: bool = True
) -> None:
    """A line for each classifier, in a band of one standard deviation over folds."""
    for name, rows in part.groupby("classifier", sort=False):
        style = _STYLES.get(name, _OURS)
        values = 100 * rows[value] if percent else rows[value]
        points = values.groupby(rows[across], sort=False)
        mean = points.mean()
        spread = points.std().fillna(0)
        axes.plot(
            mean, color=style.colour, marker=style.marker, markersize=5, mfc="none", label=name
        )
        axes.fill_between(mean.index, mean - spread, mean + spread, color=style.colour, alpha=0.12)
    axes.set(xlabel=across.replace("_", " "), ylabel=f"{value} (%)" if percent else value)


def dots(axes: Axes, part: pd.DataFrame) -> None:
    """A row for each classifier: its mean, and a bar of one standard deviation over folds."""
    for place, (name, rows) in enumerate(part.groupby("classifier", sort=False)):
        values = 100 * rows["accuracy"]
        mean = values.mean()
        spread = values.std() if len(values) > 1 else None
        axes.errorbar([mean], [name], xerr=spread, fmt="o", color=colour(str(name)))
        axes.annotate(f"{mean:.1f}", (mean, place), (7, 2), textcoords="offset points", fontsize=8)
    axes.margins(x=0.2)
    axes.set_xlabel("accuracy (%)")
    axes.set_ylim(part["classifier"].nunique() - 0.5, -0.5)
