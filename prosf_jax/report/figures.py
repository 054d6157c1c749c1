"""Pictures of a simulated society."""

from collections.abc import Sequence

import numpy as np
from jax.typing import ArrayLike
from matplotlib.axes import Axes

from prosf_jax.society.run import Run
from prosf_jax.society.simulation import Estimate

_LABELS = {
    "k": "k, the relative cost of faking",
    "sigma": "sigma, feedback noise",
    "phi": "phi, detection",
    "alpha": "alpha, imitation strength",
    "epsilon": "epsilon, noise in success",
    "delta_fp": "rise in false positives",
    "delta_tp": "rise in true positives",
}


def label(name: str) -> str:
    return _LABELS.get(name, name.replace("_", " "))


def draw_moves(axes: Axes, run: Run) -> None:
    """Each individual's move in the plane of the real and the observable feature."""
    x = np.asarray(run.x)
    real = x + np.asarray(run.improvement)
    seen = real + np.asarray(run.fake)
    accepted = np.asarray(run.accepted)
    success = np.asarray(run.success)
    axes.plot([x, real], [x, seen], color="#bbbbbb", lw=0.7, zorder=1)
    axes.axhline(float(run.threshold), color="black", ls="--", lw=1, label="threshold")
    groups = {
        "true positive": (accepted & success, "#0072b2", "o"),
        "false positive": (accepted & ~success, "#d55e00", "^"),
        "rejected": (~accepted, "#777777", "x"),
    }
    for name, (who, colour, marker) in groups.items():
        axes.scatter(real[who], seen[who], 16, colour, marker=marker, label=f"{name} ({who.sum()})")
    limits = -0.02, 1.02
    axes.set(xlabel="real feature", ylabel="observable feature", xlim=limits, ylim=limits)
    axes.legend(loc="lower right", frameon=False, fontsize=9)


def draw_curve(axes: Axes, values: ArrayLike, estimate: Estimate, name: str) -> None:
    """A mean in a band of two standard errors."""
    across = np.asarray(values)
    mean, error = map(np.asarray, estimate)
    (line,) = axes.plot(across, mean, marker=".", markersize=4, label=name)
    axes.fill_between(across, mean - 2 * error, mean + 2 * error, color=line.get_color(), alpha=0.2)
    axes.grid(alpha=0.25)


def draw_map(
    axes: Axes, names: Sequence[str], values: Sequence[ArrayLike], means: ArrayLike, meaning: str
) -> None:
    """A heat map, with the first parameter upwards and the second across."""
    upwards, across = values
    mesh = axes.pcolormesh(across, upwards, np.asarray(means), shading="nearest", cmap="viridis")
    axes.set(xlabel=label(names[1]), ylabel=label(names[0]))
    axes.figure.colorbar(mesh, ax=axes, label=meaning)
