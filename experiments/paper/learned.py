"""Tables 9 to 11: behaviour learned from a varied population's moves, then trained against."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

import prosf_jax as psf
from experiments.harness import classifiers
from experiments.harness.classifiers import Setting, lineup, shifted, trained
from experiments.harness.figures import lines, panels
from experiments.harness.journal import Journal
from experiments.harness.runner import Report
from experiments.harness.scope import Scope
from experiments.harness.tables import number, pivot
from experiments.harness.trials import Row, Task, labels
from experiments.paper import published
from prosf_jax.learning.fitting.behaviour import Fit

DATA = ("adult", "credit", "german", "paysim")
SHARES = (0.2, 0.4, 0.6)
SPREADS = {"alpha": 0.05, "beta": 0.05, "kappa": 0.25, "gamma": 0.05}
MOVE_NOISE = 0.01
OBSERVED = 4096
SETTINGS = classifiers.SETTINGS | {
    "standard deviations, clipped at 3": SPREADS,
    "move_noise": MOVE_NOISE,
    "observed rows": OBSERVED,
    "learned from": "prosf and 'shifted, learned'; the rest are as in table1",
}


def varied_population(setting: Setting, count: int, seed: int) -> psf.Population:
    """Each behavioural agent draws its parameters from normals around the paper's defaults."""
    random = np.random.default_rng([setting.fold, seed])
    parameters = tuple(
        (name, getattr(psf.Prospect, name) + spread * random.normal(size=count).clip(-3, 3))
        for name, spread in SPREADS.items()
    )
    share = setting.rational_share
    rational = setting.population("rational").agents[0]
    members = [(share, rational), (1 - share, setting.prospect(parameters))]
    return psf.Population(members, move_noise=MOVE_NOISE)


def _fit_to_responses(setting: Setting, deployed: psf.Linear) -> Fit:
    """The behaviour that is fitted to the responses of some training rows to `deployed`."""
    split = setting.split
    x = np.random.default_rng(setting.fold).permutation(split.x_train)[:OBSERVED]
    people = varied_population(setting, len(x), seed=0)
    response = psf.best_response(deployed, x, people, split.cost, key=setting.key)
    usual = setting.prospect()
    return psf.fit_behaviour(
        deployed,
        x,
        after=response.features,
        cost=split.cost,
        cost_weight=float(usual.cost_weight),
        noise=None if usual.noise is None else float(usual.noise),
        held_out=0,
    )


@dataclass(frozen=True)
class Learned:
    """Fit behaviour to the responses to the undefended model, and train against what was fitted."""

    setting: Setting

    def run(self, journal: Journal) -> list[Row]:
        setting = self.setting
        split = setting.split
        # These learn nothing, so they assume the usual share of rational agents.
        unlearned = lineup(Setting(setting.data, setting.fold, setting.protocol, setting.steps))
        unlearned["assumed"] = unlearned.pop("prosf")
        models = {name: classifier.model(journal) for name, classifier in unlearned.items()}

        fit = _fit_to_responses(setting, models["undefended"])
        models["shifted, learned"] = shifted(models["undefended"], setting, fit.population)
        ours = trained(setting)
        models["prosf"] = ours.train_against(fit.population if ours.whole else fit.agent)

        fitted: Row = {f"fitted {name}": value for name, value in fit.estimates.items()}
        fitted["unidentified"] = " ".join(fit.unidentified)
        fitted["at_limit"] = " ".join(fit.at_limit)
        people = varied_population(setting, len(split.y_test), seed=1)
        rows = []
        for name, model in models.items():
            metrics = psf.evaluate(
                model, split.x_test, split.y_test, people, split.cost, key=setting.key
            )
            row = {
                "classifier": name,
                "accuracy": float(metrics.accuracy),
                "unconverged": max(float(metrics.unconverged), float(not fit.converged)),
            }
            rows.append(row | fitted)
        return rows


def tasks(scope: Scope) -> Iterator[Task]:
    for data, fold, protocol, share in product(
        scope.data(*DATA),
        scope.repeats(3),
        ("paper", "default"),
        scope.some(*SHARES),
    ):
        setting = Setting(data, fold, protocol, scope.steps, rational_share=share)
        yield labels(setting), Learned(setting)


def _named_in_any(cells: pd.Series) -> str:
    """The parameters that any of these cells names. A cell has names between spaces."""
    named = " ".join(cells).split()
    return ", ".join(name for name in SPREADS if name in named)


def report(frame: pd.DataFrame) -> Report:
    rows = ["protocol", "rational_share"]
    fits = frame[frame["classifier"] == "prosf"].groupby([*rows, "data"])
    learned = fits[[f"fitted {name}" for name in (*SPREADS, "rational_share")]].agg(number)
    for flag in "unidentified", "at_limit":
        learned[f"{flag} in any fold"] = fits[flag].agg(_named_in_any)
    tables = {
        "The paper's accuracy (%)": published.as_table(published.LEARNED, ["rational_share"], DATA),
        "Ours; `assumed` is prosf without learning": pivot(frame, [*rows, "classifier"], "data"),
        "Learned parameters": learned,
    }
    title = "Held-out accuracy after learning behaviour"
    draw = partial(lines, across="rational_share")
    return Report(tables, panels(frame, "data", "protocol", draw, title, height=2.3))
