"""Whether `fit_behaviour` recovers known parameters, and how often its intervals cover them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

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

TRUTH = {"alpha": 0.6, "beta": 0.8, "kappa": 1.7, "gamma": 0.6}
TAU, SHARE, ROWS = 20.0, 0.3, 4096
COST_WEIGHT = {None: 0.1, 0.05: 3**-0.7}  # About the two protocols' own, by the belief's noise.
MOVES = {  # The belief's noise, and the move's.
    "exact moves, paper's belief": (None, None),
    "noisy moves, paper's belief": (None, 0.02),
    "exact moves, noise 0.05": (0.05, None),
    "noisy moves, noise 0.05": (0.05, 0.02),
}
SETTINGS = TRUTH | {
    "tau": TAU,
    "share": SHARE,
    "cost_weights": [*COST_WEIGHT.values()],
    "rows": ROWS,
}
WEIGHTS, BIAS = np.array([1.0, 0.5, -0.7, 0.2]), -0.2


@dataclass(frozen=True)
class Recovered:
    """`case` is "menus", for softmax choices among staying and 7 random moves, or one of MOVES."""

    case: str
    seed: int

    def run(self, journal: Journal | None = None) -> list[Row]:
        noise, move_noise = MOVES.get(self.case, (None, None))
        weight = COST_WEIGHT[noise]
        random, key = np.random.default_rng(self.seed), jax.random.key(self.seed)
        model, cost = psf.Linear(WEIGHTS, BIAS), psf.Mahalanobis(np.ones(4))
        x = random.normal(size=(ROWS, 4))
        agent = replace(psf.Prospect(cost_weight=weight, noise=noise), **TRUTH)  # type: ignore[arg-type]
        if self.case == "menus":
            steps = random.normal(size=(ROWS, 8, 4)) * random.uniform(0, 1.5, (ROWS, 8, 1))
            steps[:, 0] = 0
            menus = (x[:, np.newaxis] + steps).astype(np.float32)
            solver = psf.FiniteChoice(tau=TAU)
            ends = psf.best_response(
                model, menus[:, 0], agent, cost, solver=solver, candidates=menus, key=key
            ).features
            chosen = (menus == np.asarray(ends)[:, np.newaxis]).all(axis=2).argmax(axis=1)
            fit = psf.fit_behaviour(
                model, menus[:, 0], menus, chosen, cost, cost_weight=weight, noise=noise
            )
            truth = TRUTH | {"tau": TAU}
        else:
            members = [(SHARE, psf.Rational(cost_weight=1.0)), (1 - SHARE, agent)]
            people = psf.Population(members, move_noise=move_noise)  # type: ignore[arg-type]
            x = x.astype(np.float32)
            after = psf.best_response(model, x, people, cost, key=key).features
            fit = psf.fit_behaviour(
                model, x, after=after, cost=cost, cost_weight=weight, noise=noise, held_out=0
            )
            truth = TRUTH | {"rational_share": SHARE}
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
