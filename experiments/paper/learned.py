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
from prosf_jax.models.model import Model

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


def people(setting: Setting, count: int, seed: int) -> psf.Population:
    """Each behavioural agent draws its parameters from normals around the paper's defaults."""
    random = np.random.default_rng([setting.fold, seed])
    own = tuple(
        (name, getattr(psf.Prospect, name) + spread * random.normal(size=count).clip(-3, 3))
        for name, spread in SPREADS.items()
    )
    share, rational = setting.rational_share, setting.population("rational").agents[0]
    members = [(share, rational), (1 - share, setting.prospect(own))]
    return psf.Population(members, move_noise=MOVE_NOISE)


@dataclass(frozen=True)
class Learned:
    """Watch training rows answer the undefended model, fit them, and train on the result."""

    setting: Setting

    def run(self, journal: Journal) -> list[Row]:
        setting, split, key = self.setting, self.setting.split, self.setting.key
        unaware = lineup(Setting(setting.data, setting.fold, setting.protocol, setting.steps))
        unaware["assumed"] = unaware.pop("prosf")
        models: dict[str, Model] = {name: each.model(journal) for name, each in unaware.items()}

        x = np.random.default_rng(setting.fold).permutation(split.x_train)[:OBSERVED]
        deployed, usual = unaware["undefended"].model(journal), setting.prospect()
        response = psf.best_response(deployed, x, people(setting, len(x), 0), split.cost, key=key)
        fit = psf.fit_behaviour(
            deployed,
            x,
            after=response.features,
            cost=split.cost,
            cost_weight=float(usual.cost_weight),
            noise=None if usual.noise is None else float(usual.noise),
            held_out=0,
        )

        ours, blank = trained(setting), psf.Linear(np.zeros(x.shape[1]), 0.0)
        problem = split.x_train, split.y_train, fit.population if ours.whole else fit.agent
        models["shifted, learned"] = shifted(deployed, setting, fit.population)
        models["prosf"] = psf.train(blank, *problem, split.cost, key=key, **ours.training).model
        held_out = split.x_test, split.y_test, people(setting, len(split.y_test), 1), split.cost
        found = {f"fitted {name}": value for name, value in fit.estimates.items()}
        flags = {"unidentified": " ".join(fit.unidentified), "at_limit": " ".join(fit.at_limit)}
        rows: list[Row] = []
        for name, model in models.items():
            metrics = psf.evaluate(model, *held_out, key=key)
            unconverged = max(float(metrics.unconverged), float(not fit.converged))
            judged = {"accuracy": float(metrics.accuracy), "unconverged": unconverged}
            rows.append({"classifier": name, **judged, **found, **flags})
        return rows


def tasks(scope: Scope) -> Iterator[Task]:
    for data, fold, protocol, share in product(
        scope.data("adult", "credit", "german", "paysim"),
        scope.repeats(3),
        ("paper", "default"),
        scope.some(*SHARES),
    ):
        setting = Setting(data, fold, protocol, scope.steps, rational_share=share)
        yield labels(setting), Learned(setting)


def report(frame: pd.DataFrame) -> Report:
    rows, names = ["protocol", "rational_share"], ["adult", "credit", "german", "paysim"]
    fits = frame[frame["classifier"] == "prosf"].groupby([*rows, "data"])
    learned = fits[[f"fitted {name}" for name in (*SPREADS, "rational_share")]].agg(number)
    for flag in "unidentified", "at_limit":
        learned[f"{flag} in any fold"] = fits[flag].agg(
            lambda cells: ", ".join(name for name in SPREADS if name in " ".join(cells).split())
        )
    tables = {
        "The paper's accuracy (%)": published.as_table(published.LEARNED, rows[1:], names),
        "Ours; `assumed` is prosf without learning": pivot(frame, [*rows, "classifier"], "data"),
        "Learned parameters": learned,
    }
    title = "Held-out accuracy after learning behaviour"
    draw = partial(lines, across="rational_share")
    return Report(tables, panels(frame, "data", "protocol", draw, title, height=2.3))
