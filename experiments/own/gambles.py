"""The value, weighting and likelihood code on real people's choices between gambles."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from matplotlib.figure import Figure

from experiments.harness.figures import colour
from experiments.harness.journal import Journal
from experiments.harness.runner import Report
from experiments.harness.scope import Scope
from experiments.harness.trials import Row, Task
from prosf_jax.agents import tversky_kahneman, value
from prosf_jax.agents.agent import take
from prosf_jax.data.named.files import File, locate
from prosf_jax.learning.fitting.estimation import Range, maximise, mean_log_likelihood
from prosf_jax.learning.fitting.likelihood import PROSPECT, log_choice

FOLDS = 5
NEUTRAL = {"alpha": 1.0, "beta": 1.0, "kappa": 1.0, "gamma": 1.0, "intercept": 0.0}
SHARPNESS = {"tau": Range(0.2, 1e-4, 1e2, log=True)}
ACCOUNTS = {"expected value": SHARPNESS, "prospect": PROSPECT | SHARPNESS}
LINEAR = {"kappa": PROSPECT["kappa"], "intercept": Range(0.0, -100.0, 100.0)} | SHARPNESS
SETTINGS = {
    "tom2007": "per person, answered trials: linear value, no weighting, an intercept",
    "rieskamp2008": f"per person, {FOLDS} folds of problems; cumulative weighting",
    "credit": "Tom, Fox, Trepel and Poldrack (2007), OpenNeuro ds000005; Rieskamp (2008)",
}

Gambles = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Outcomes and chances of shape (n, 2 gambles, 2 outcomes), and an (n, 2) mask of the choice."""


def log_likelihood(fitted: dict[str, Array], rows: Gambles) -> Array:
    """Cumulative prospect theory: of two outcomes of one sign, the larger is weighted first."""
    (outcomes, chances, chosen), given = rows, NEUTRAL | fitted
    logits = jax.scipy.special.logit(jnp.clip(chances, 1e-12, 1 - 1e-12))
    weights = tversky_kahneman(logits, gamma=given["gamma"])
    size, other = jnp.abs(outcomes), jnp.flip(outcomes, -1)
    lesser = (size < jnp.abs(other)) | ((size == jnp.abs(other)) & (jnp.indices(size.shape)[2] > 0))
    weights = jnp.where(lesser & (outcomes * other > 0), 1 - jnp.flip(weights, -1), weights)
    felt = value(outcomes, alpha=given["alpha"], beta=given["beta"], kappa=given["kappa"])
    appeal = given["tau"] * (weights * felt).sum(axis=-1)
    return log_choice(appeal.at[:, 1].add(given["intercept"]), jnp.ones_like(chosen), chosen)


@cache
def _read(folder: str, name: str, header: int | None) -> pd.DataFrame:
    file = File(folder, (name,), advice="docs/guides/data.md says where to get it")
    return pd.read_csv(locate(file), sep="\t", header=header)


def _mask(second: np.ndarray) -> np.ndarray:
    return np.column_stack([second == 0, second == 1])


@dataclass(frozen=True)
class Tom:
    """Accept or refuse an even chance of a gain or a loss."""

    person: int

    def run(self, journal: Journal | None = None) -> list[Row]:
        trials = _read("tom2007", "events.tsv", 0)
        trials = trials[(trials["subject"] == self.person + 1) & (trials["respcat"] >= 0)]
        gamble = np.column_stack([trials["gain"], -trials["loss"]]).astype(float)
        outcomes = np.stack([np.zeros_like(gamble), gamble], axis=1)
        rows = outcomes, np.full_like(outcomes, 0.5), _mask(trials["respcat"].to_numpy())
        with jax.enable_x64(True):
            fit = maximise(log_likelihood, LINEAR, rows)
        return [{"loss aversion": fit.values["kappa"], "unconverged": float(not fit.converged)}]


@dataclass(frozen=True)
class Rieskamp:
    """Choose one of two gambles, in 180 problems."""

    person: int

    def run(self, journal: Journal | None = None) -> list[Row]:
        both = np.stack([_read("rieskamp2008", f"Gamble{side}.txt", None) for side in "AB"], axis=1)
        second = _read("rieskamp2008", "Rieskamp_data.txt", None)[self.person].to_numpy()
        rows = both[..., ::2], both[..., 1::2], _mask(second)
        folds = np.random.default_rng(0).permutation(len(second)) % FOLDS
        result, converged = {}, True
        with jax.enable_x64(True):
            for name, ranges in ACCOUNTS.items():
                held_out = []
                for fold in range(FOLDS):
                    fit = maximise(log_likelihood, ranges, take(rows, folds != fold))
                    held = take(rows, folds == fold)
                    held_out.append(mean_log_likelihood(log_likelihood, fit.values, held))
                    converged &= fit.converged
                result[name] = float(np.mean(held_out))
            fit = maximise(log_likelihood, ACCOUNTS["prospect"], rows)
        return [result | fit.values | {"unconverged": float(not (converged and fit.converged))}]


def tasks(scope: Scope) -> Iterator[Task]:
    for data, job, people in ("tom2007", Tom, 16), ("rieskamp2008", Rieskamp, 30):
        for person in scope.repeats(people):
            yield {"data": data, "person": person + 1}, job(person)


def report(frame: pd.DataFrame) -> Report:
    tom, rieskamp = (frame[frame["data"] == name] for name in ("tom2007", "rieskamp2008"))
    gain = rieskamp["prospect"] - rieskamp["expected value"]
    measures = {
        "tom2007: loss aversion": tom["loss aversion"],
        "rieskamp2008: held-out log-likelihood, expected value": rieskamp["expected value"],
        "rieskamp2008: held-out log-likelihood, prospect": rieskamp["prospect"],
        "rieskamp2008: the difference": gain,
        "rieskamp2008: prospect is better": (gain > 0).astype(float),
    } | {f"rieskamp2008: {name}": rieskamp[name] for name in ("alpha", "beta", "kappa", "gamma")}
    summaries = {n: v.agg(["median", "mean", "sem", "min", "max"]) for n, v in measures.items()}
    table = pd.DataFrame(summaries).T.round(4).rename_axis("over people")

    figure = Figure((9, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.bar(range(1, len(tom) + 1), tom["loss aversion"].sort_values(), color=colour("prosf"))
    left.axhline(1, color="black", label="no loss aversion")
    left.set(title="tom2007", xlabel="people, in order", ylabel="loss aversion", xticks=[])
    right.plot(rieskamp["expected value"], rieskamp["prospect"], "o", color=colour("prosf"))
    right.axline((-0.6, -0.6), slope=1, color="black", label="equally good")
    right.set(title="rieskamp2008: held-out log-likelihood")
    right.set(xlabel="expected value", ylabel="prospect theory")
    for axes in left, right:
        axes.legend(frameon=False)
    return Report({"Fits to each person": table}, figure)
