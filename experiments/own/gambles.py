"""The value, weighting and likelihood code on real people's choices between gambles."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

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
THEORIES = {"expected value": SHARPNESS, "prospect": PROSPECT | SHARPNESS}
LINEAR = {"kappa": PROSPECT["kappa"], "intercept": Range(0.0, -100.0, 100.0)} | SHARPNESS
SETTINGS = {
    "tom2007": "per person, answered trials: linear value, no weighting, an intercept",
    "rieskamp2008": f"per person, {FOLDS} folds of problems; cumulative weighting",
    "credit": "Tom, Fox, Trepel and Poldrack (2007), OpenNeuro ds000005; Rieskamp (2008)",
}


class Gambles(NamedTuple):
    """Choices between two gambles, of two outcomes each."""

    outcomes: np.ndarray  # (choices, gambles, outcomes)
    chances: np.ndarray  # (choices, gambles, outcomes)
    chosen: np.ndarray  # (choices, gambles), a mask


def log_likelihood(fitted: dict[str, Array], gambles: Gambles) -> Array:
    """Cumulative prospect theory: of two outcomes of one sign, the larger is weighted first."""
    outcomes, chances, chosen = gambles
    parameters = NEUTRAL | fitted
    logits = jax.scipy.special.logit(jnp.clip(chances, 1e-12, 1 - 1e-12))
    weights = tversky_kahneman(logits, gamma=parameters["gamma"])

    # The smaller outcome gets the weight that the larger leaves. In a tie, the second is smaller.
    other = jnp.flip(outcomes, -1)
    is_second = jnp.indices(outcomes.shape)[2] > 0
    tied = jnp.abs(outcomes) == jnp.abs(other)
    smaller = (jnp.abs(outcomes) < jnp.abs(other)) | (tied & is_second)
    same_sign = outcomes * other > 0
    weights = jnp.where(smaller & same_sign, 1 - jnp.flip(weights, -1), weights)

    values = value(
        outcomes, alpha=parameters["alpha"], beta=parameters["beta"], kappa=parameters["kappa"]
    )
    utilities = parameters["tau"] * (weights * values).sum(axis=-1)
    utilities = utilities.at[:, 1].add(parameters["intercept"])
    return log_choice(utilities, jnp.ones_like(chosen), chosen)


@cache
def _read(folder: str, name: str, header: int | None) -> pd.DataFrame:
    file = File(folder, (name,), advice="docs/guides/data.md says where to get it")
    return pd.read_csv(locate(file), sep="\t", header=header)


def _chosen(choices: np.ndarray) -> np.ndarray:
    """The mask of choices that are given as 0 for the first gamble and 1 for the second."""
    return np.column_stack([choices == 0, choices == 1])


@dataclass(frozen=True)
class Tom:
    """Accept or refuse an even chance of a gain or a loss."""

    person: int

    def run(self, journal: Journal | None = None) -> list[Row]:
        trials = _read("tom2007", "events.tsv", header=0)
        trials = trials[(trials["subject"] == self.person + 1) & (trials["respcat"] >= 0)]
        gamble = np.column_stack([trials["gain"], -trials["loss"]]).astype(float)
        outcomes = np.stack([np.zeros_like(gamble), gamble], axis=1)
        chances = np.full_like(outcomes, 0.5)
        gambles = Gambles(outcomes, chances, _chosen(trials["respcat"].to_numpy()))
        with jax.enable_x64(True):
            fit = maximise(log_likelihood, LINEAR, gambles)
        return [{"loss aversion": fit.values["kappa"], "unconverged": float(not fit.converged)}]


@dataclass(frozen=True)
class Rieskamp:
    """Choose one of two gambles, in 180 problems."""

    person: int

    def run(self, journal: Journal | None = None) -> list[Row]:
        files = [_read("rieskamp2008", f"Gamble{side}.txt", header=None) for side in "AB"]
        columns = np.stack(files, axis=1)  # Outcomes alternate with their chances.
        choices = _read("rieskamp2008", "Rieskamp_data.txt", header=None)[self.person].to_numpy()
        gambles = Gambles(columns[..., ::2], columns[..., 1::2], _chosen(choices))
        folds = np.random.default_rng(0).permutation(len(choices)) % FOLDS
        held_out_means = {}
        converged = True
        with jax.enable_x64(True):
            for theory, ranges in THEORIES.items():
                by_fold = []
                for fold in range(FOLDS):
                    fit = maximise(log_likelihood, ranges, take(gambles, folds != fold))
                    held_out = take(gambles, folds == fold)
                    by_fold.append(mean_log_likelihood(log_likelihood, fit.values, held_out))
                    converged &= fit.converged
                held_out_means[theory] = float(np.mean(by_fold))
            whole_fit = maximise(log_likelihood, THEORIES["prospect"], gambles)
        converged &= whole_fit.converged
        return [held_out_means | whole_fit.values | {"unconverged": float(not converged)}]


def tasks(scope: Scope) -> Iterator[Task]:
    for person in scope.repeats(16):
        yield {"data": "tom2007", "person": person + 1}, Tom(person)
    for person in scope.repeats(30):
        yield {"data": "rieskamp2008", "person": person + 1}, Rieskamp(person)


def report(frame: pd.DataFrame) -> Report:
    tom = frame[frame["data"] == "tom2007"]
    rieskamp = frame[frame["data"] == "rieskamp2008"]
    gain = rieskamp["prospect"] - rieskamp["expected value"]
    measures = {
        "tom2007: loss aversion": tom["loss aversion"],
        "rieskamp2008: held-out log-likelihood, expected value": rieskamp["expected value"],
        "rieskamp2008: held-out log-likelihood, prospect": rieskamp["prospect"],
        "rieskamp2008: the difference": gain,
        "rieskamp2008: prospect is better": (gain > 0).astype(float),
    }
    for name in "alpha", "beta", "kappa", "gamma":
        measures[f"rieskamp2008: {name}"] = rieskamp[name]
    statistics = ["median", "mean", "sem", "min", "max"]
    summaries = {name: values.agg(statistics) for name, values in measures.items()}
    table = pd.DataFrame(summaries).T.round(4).rename_axis("over people")
    return Report({"Fits to each person": table}, _figure(tom, rieskamp))


def _figure(tom: pd.DataFrame, rieskamp: pd.DataFrame) -> Figure:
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
    return figure
