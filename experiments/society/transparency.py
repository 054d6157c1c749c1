"""Figures 2 to 4 of Barsotti et al.: feedback noise, detection and imitation."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from experiments.harness.runner import Report
from experiments.harness.scope import Scope
from experiments.harness.trials import Task
from experiments.society.sweeps import Sweep, as_tasks, curve, heat_map, spaced, table
from prosf_jax.report.figures import draw_moves
from prosf_jax.society import Setting, one_run
from prosf_jax.society.choice import detection

SIGMAS = [0, 0.001, *spaced(0.02, 0.5, 25)]
PHIS = spaced(0, 1, 51)
KS = spaced(0.1, 0.9, 5)
SWEEPS = {
    "2A": Sweep({"k": KS, "sigma": SIGMAS}, {"phi": 1 / 3}, runs=1000),
    "4A": Sweep({"sigma": spaced(0, 0.5, 51), "phi": PHIS}),
    "4A, fixed": Sweep({"sigma": [0, 0.01, 0.1, 0.4], "phi": PHIS}, {"threshold": 0.5}),
    "4B": Sweep({"imitators": spaced(0, 90, 31), "alpha": spaced(0, 1, 21)}, {"sigma": 0.001}),
}
SETTINGS = {name: vars(sweep) for name, sweep in SWEEPS.items()}
_SHARE = "true share of the rise"


def tasks(scope: Scope) -> list[Task]:
    return as_tasks(SWEEPS, scope.quick)


def report(frame: pd.DataFrame) -> Report:
    frame = frame.copy()
    frame[_SHARE] = frame["delta_tp"] / (frame["delta_tp"] + frame["delta_fp"])
    sweeps = {name: frame[frame["data"] == name] for name in SWEEPS}
    return Report(_tables(sweeps), _figure(sweeps))


def _tables(sweeps: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    by_cost = {"k": KS, "sigma": [0, 0.001, 0.02, 0.1, 0.4]}
    by_detection = {"sigma": [0, 0.01, 0.1, 0.4], "phi": [0.1, 0.5, 0.7, 0.9, 1.0]}
    by_imitation = {"imitators": [0.0, 30, 60, 90], "alpha": [0, 0.5, 1]}
    return {
        "2A: rise in false positives": table(sweeps["2A"], by_cost),
        "4A: the same": table(sweeps["4A"], by_detection),
        "4A with the threshold fixed at 0.5": table(sweeps["4A, fixed"], by_detection),
        "4B: rise in false positives": table(sweeps["4B"], by_imitation),
        "4C: rise in true positives": table(sweeps["4B"], by_imitation, "delta_tp"),
        "4B: those who fake more than they improve": table(sweeps["4B"], by_imitation, "faked"),
    }


def _draw_detection(axes: Axes) -> None:
    faked = np.linspace(0, 1, 201)
    for phi in 0.1, 1 / 3, 0.7, 1.0, 3.0, 10.0:
        axes.plot(faked, detection(jnp.asarray(faked), phi), label=f"phi = {phi:.3g}")
    axes.set(xlabel="amount faked", ylabel="chance of being caught")
    axes.legend(fontsize=9, ncols=3, loc="upper center", frameon=False)
    axes.set_ylim(top=1.2)


def _figure(sweeps: dict[str, pd.DataFrame]) -> Figure:
    figure = Figure((15, 12.5), layout="constrained")
    axes = figure.subplot_mosaic([["2A", "2B", "2C"], ["3", "4A", "fixed"], ["4B", "4C", "."]])
    for k, rows in sweeps["2A"].groupby("k"):
        curve(axes["2A"], rows, "sigma", f"k = {k}")
    for name, sigma in ("2B", 0.02), ("2C", 0.4):
        setting = Setting(sigma=sigma, phi=1 / 3, imitators=0)
        draw_moves(axes[name], one_run(jax.random.key(0), setting))
    _draw_detection(axes["3"])
    heat_map(axes["4A"], sweeps["4A"], ("sigma", "phi"))
    for sigma, rows in sweeps["4A, fixed"].groupby("sigma"):
        curve(axes["fixed"], rows, "phi", f"sigma = {sigma:g}")
    heat_map(axes["4B"], sweeps["4B"], ("imitators", "alpha"))
    heat_map(axes["4C"], sweeps["4B"], ("imitators", "alpha"), _SHARE)
    titles = {
        "2A": "2A: feedback noise, at phi = 1/3",
        "2B": "2B: one run at sigma = 0.02",
        "2C": "2C: the same people at sigma = 0.4",
        "3": "3: detection",
        "4A": "4A: noise and detection",
        "fixed": "4A with the threshold fixed at 0.5",
        "4B": "4B: imitation, at sigma = 0.001 and phi = 0.7",
        "4C": "4C: true positives' share of the rise",
    }
    for name, title in titles.items():
        axes[name].set_title(title)
    return figure
