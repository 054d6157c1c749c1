"""Whether `fit_behaviour` recovers known parameters, and how often its intervals cover them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import prosf_jax as psf
from experiments.harness.figures import colour, panels
from experiments.harness.journal import Journal
from experiments.harness.runner import Report
from experiments.harness.scope import Scope
from experiments.harness.trials import Row, Task
from prosf_jax.learning.fitting.behaviour import Fit


class Noise(NamedTuple):
    belief: float | None
    move: float | None


TRUTH = {"alpha": 0.6, "beta": 0.8, "kappa": 1.7, "gamma": 0.6}
TAU = 20.0
RATIONAL_SHARE = 0.3
ROWS = 4096
COST_WEIGHT = {None: 0.1, 0.05: 3**-0.7}  # By the belief's noise; close to the two protocols'.
MOVES = {
    "exact moves, paper's belief": Noise(belief=None, move=None),
    "noisy moves, paper's belief": Noise(belief=None, move=0.02),
    "exact moves, noise 0.05": Noise(belief=0.05, move=None),
    "noisy moves, noise 0.05": Noise(belief=0.05, move=0.02),
}
SETTINGS = TRUTH | {
    "tau": TAU,
    "share": RATIONAL_SHARE,
    "cost_weights": list(COST_WEIGHT.values()),
    "rows": ROWS,
}
WEIGHTS = np.array([1.0, 0.5, -0.7, 0.2])
BIAS = -0.2


def _true_agent(noise: float | None) -> psf.Prospect:
    return psf.Prospect(cost_weight=COST_WEIGHT[noise], noise=noise, **TRUTH)  # type: ignore[arg-type]


def _fit_to_menus(seed: int) -> Fit:
    """Simulate softmax choices among staying and 7 random moves, and fit them."""
    random = np.random.default_rng(seed)
    model = psf.Linear(WEIGHTS, BIAS)
    cost = psf.Mahalanobis(np.ones(4))
    starts = random.normal(size=(ROWS, 1, 4))
    steps = random.normal(size=(ROWS, 8, 4)) * random.uniform(0, 1.5, (ROWS, 8, 1))
    steps[:, 0] = 0
    menus = (starts + steps).astype(np.float32)
    x = menus[:, 0]
    after = psf.best_response(
        model,
        x,
        _true_agent(noise=None),
        cost,
        solver=psf.FiniteChoice(tau=TAU),
        candidates=menus,
        key=jax.random.key(seed),
    ).features
    chosen = (menus == np.asarray(after)[:, np.newaxis]).all(axis=2).argmax(axis=1)
    return psf.fit_behaviour(
        model, x, menus, chosen, cost, cost_weight=COST_WEIGHT[None], noise=None
    )


def _fit_to_moves(seed: int, noise: Noise) -> Fit:
    """Simulate the best responses of rational and prospect agents, and fit them."""
    model = psf.Linear(WEIGHTS, BIAS)
    cost = psf.Mahalanobis(np.ones(4))
    x = np.random.default_rng(seed).normal(size=(ROWS, 4)).astype(np.float32)
    people = psf.Population(
        [
            (RATIONAL_SHARE, psf.Rational(cost_weight=1.0)),
            (1 - RATIONAL_SHARE, _true_agent(noise.belief)),
        ],
        move_noise=noise.move,
    )
    after = psf.best_response(model, x, people, cost, key=jax.random.key(seed)).features
    weight = COST_WEIGHT[noise.belief]
    return psf.fit_behaviour(
        model, x, after=after, cost=cost, cost_weight=weight, noise=noise.belief, held_out=0
    )


@dataclass(frozen=True)
class Recovered:
    """One simulated sample and its fit. `case` is "menus" or a key of `MOVES`."""

    case: str
    seed: int

    def run(self, journal: Journal | None = None) -> list[Row]:
        if self.case == "menus":
            fit = _fit_to_menus(self.seed)
            truth = TRUTH | {"tau": TAU}
        else:
            fit = _fit_to_moves(self.seed, MOVES[self.case])
            truth = TRUTH | {"rational_share": RATIONAL_SHARE}
        return [
            {
                "parameter": name,
                "truth": value,
                "estimate": fit.estimates[name],
                "covered": abs(fit.estimates[name] - value) <= 1.96 * fit.standard_errors[name],
                "unidentified": name in fit.unidentified,
                "unconverged": float(not fit.converged),
            }
            for name, value in truth.items()
        ]


def tasks(scope: Scope) -> Iterator[Task]:
    for case in scope.some("menus", *MOVES):
        for seed in scope.repeats(200 if case == "menus" else 5):
            yield {"data": case, "seed": seed}, Recovered(case, seed)


def report(frame: pd.DataFrame) -> Report:
    def draw(axes: Axes, part: pd.DataFrame) -> None:
        jitter = np.random.default_rng(0).uniform(-0.25, 0.25, len(part))
        cases = pd.Index(frame["data"].unique())
        place = cases.get_indexer(part["data"]) + jitter
        axes.plot(part["estimate"], place, ".", color=colour("prosf"), alpha=0.5, label="estimate")
        axes.axvline(part["truth"].iloc[0], color="black", label="truth")
        axes.set_yticks(range(len(cases)), cases)
        axes.set_title(part["parameter"].iloc[0])

    cells = frame.groupby(["data", "parameter"], sort=False)
    table = pd.DataFrame(
        {
            "truth": cells["truth"].first(),
            "mean": cells["estimate"].mean().round(3),
            "deviation": cells["estimate"].std().round(3),
            "covered (%)": (100 * cells["covered"].mean()).round(1),
            "unidentified (%)": (100 * cells["unidentified"].mean()).round(1),
        }
    )
    shown = frame[frame["parameter"].isin(TRUTH)].assign(row="")
    figure = panels(shown, "row", "parameter", draw, "Estimates over repeats", share_y=True)
    return Report({"Estimates, and the coverage of 95% intervals": table}, figure)
