"""Any learner beside ours and the published ones, on four tracks and five real data sets."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from time import perf_counter
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import stats

import prosf_jax as psf
from experiments.harness.figures import colour, panels
from experiments.harness.journal import Journal
from experiments.harness.methods import load_method, version_of
from experiments.harness.runner import Report
from experiments.harness.scope import Scope
from experiments.harness.trials import Row, Task
from experiments.own.learners import LEARNERS, Told
from prosf_jax.data import Split, load
from prosf_jax.learning.splitting import sample_rows, validation_split
from prosf_jax.models.model import Model

DATA = "adult", "credit", "diabetes", "german", "spambase"
FIRST_SEED = 1000  # Every default of the library was chosen on seeds below 100.
TRACKS = {
    "rational": "rational",
    "mixed": "mixed",
    "misspecified": "mixed",
    "in the dark": "mixed",
}
"""For each track, the population that the learner is told of."""

SETTINGS: dict[str, Any] = {
    "reach": 3.0,
    "noise": 0.05,
    "cost": "Euclidean, in standard deviations",
    "rules": "a data set's movable numbers move freely; all other features are frozen",
    "most training rows": 10_000,
    "most held-out rows": 10_000,
    "validation share": 0.2,
    "misspecified reach": [1.5, 6.0],
    "misspecified prices": "each is multiplied by exp(0.5 z), for a standard normal z",
    "others seen in the dark": 30,
    "seeds": f"five, from {FIRST_SEED}",
}


@lru_cache(maxsize=1)
def game(name: str, seed: int) -> Split:
    """Rules that every learner can express: features are continuous, and either free or frozen."""
    dataset = load(name)
    split = dataset.split(seed=seed)
    grouped = [index for group in split.rules.one_hot for index in group]
    frozen = np.isin(np.arange(len(split.names)), grouped)
    frozen |= False if split.rules.frozen is None else split.rules.frozen
    train = sample_rows(len(split.x_train), SETTINGS["most training rows"])
    test = sample_rows(len(split.x_test), SETTINGS["most held-out rows"])
    return Split(
        x_train=split.x_train[train],
        y_train=split.y_train[train],
        x_test=split.x_test[test],
        y_test=split.y_test[test],
        names=split.names,
        rules=psf.Rules(frozen=frozen),
        cost=split.cost,
    )


def _population(regime: str, reach: float = SETTINGS["reach"]) -> psf.Population:
    return psf.Population.regime(regime, reach=reach, noise=SETTINGS["noise"])


class _Chosen(NamedTuple):
    """A learner's model, its seconds with all tuning, and how many it was chosen from."""

    model: Any
    seconds: float
    candidates: int = 1


def _tuned(learner: str, told: Told) -> dict[str, _Chosen]:
    """The candidate that is most accurate on validation rows, on their exact responses.

    A published learner also gets an entry in which each candidate has its threshold tuned.
    """
    start = perf_counter()
    if learner in ("undefended", "prosf"):
        (model,) = LEARNERS[learner](told)
        return {learner: _Chosen(model, perf_counter() - start)}
    kept, held = validation_split(told.y, SETTINGS["validation share"], told.key)
    fitting = told._replace(x=told.x[kept], y=told.y[kept])

    def accuracy(model: psf.Linear) -> float:
        problem = told.x[held], told.y[held], told.population, told.cost
        return float(psf.evaluate(model, *problem, rules=told.rules).accuracy)

    candidates = list(LEARNERS[learner](fitting))
    training = perf_counter() - start

    def best_of(models: Iterable[psf.Linear]) -> _Chosen:
        start = perf_counter()
        model = max(models, key=accuracy)
        return _Chosen(model, training + perf_counter() - start, len(candidates))

    best = {learner: best_of(candidates)}
    if learner != "shifted":
        best[f"{learner}, shifted"] = best_of(map(fitting.shifted, candidates))
    return best


def _judged(model: Model, split: Split, track: str, seed: int) -> Row:
    """On the held-out rows. The misspecified track is the mean over a low reach and a high one."""
    people, cost = [_population(TRACKS[track])], split.cost
    perceived = None
    if track == "misspecified":
        people = [_population("mixed", reach) for reach in SETTINGS["misspecified reach"]]
        factors = np.exp(0.5 * np.random.default_rng(seed).normal(size=len(split.names)))
        cost = psf.Mahalanobis(cost.metric * factors**2)
    if track == "in the dark":
        count = SETTINGS["others seen in the dark"]
        perceived = psf.LearntFromOthers(count, split.x_test, key=jax.random.key(seed))
    rows = model, split.x_test, split.y_test
    options: dict[str, Any] = {"rules": split.rules, "perceived": perceived}
    gamed = [psf.evaluate(*rows, population, cost, **options) for population in people]
    key = jax.random.key(seed)
    responses = [psf.best_response(*rows[:2], one, cost, key=key, **options) for one in people]
    return {
        "track": track,
        "accuracy": float(np.mean([metrics.accuracy for metrics in gamed])),
        "nobody games": float(psf.evaluate(*rows, None, None).accuracy),  # type: ignore[arg-type]
        "social burden": float(gamed[0].social_burden),
        "unproved": float(1 - np.mean([response.certified for response in responses])),
    }


@dataclass(frozen=True)
class Entry:
    """One learner on one split, told of one population, and judged on each track that tells so."""

    data: str
    seed: int
    told_of: str
    learner: str
    steps: int

    def run(self, journal: Journal) -> list[Row]:
        split = game(self.data, self.seed)
        problem = split.x_train, split.y_train, _population(self.told_of), split.cost, split.rules
        told = Told(*problem, jax.random.key(self.seed), self.steps)
        tracks = [track for track, told_of in TRACKS.items() if told_of == self.told_of]
        rows = []
        for (name, chosen), track in product(self.fit(told).items(), tracks):
            work = {"classifier": name, "seconds": chosen.seconds, "candidates": chosen.candidates}
            rows.append(work | _judged(chosen.model, split, track, self.seed))
        return rows

    def fit(self, told: Told) -> dict[str, _Chosen]:
        return _tuned(self.learner, told)


@dataclass(frozen=True)
class OwnEntry(Entry):
    """A researcher's method. A `version` of its source keeps a changed one from being reused."""

    version: str

    def fit(self, told: Told) -> dict[str, _Chosen]:
        method = load_method(self.learner)
        start = perf_counter()
        result = method(told.x, told.y, told.population, told.cost, rules=told.rules, key=told.key)
        model = result.model if isinstance(result, psf.Trained) else result
        return {self.learner: _Chosen(model, perf_counter() - start)}


def tasks(scope: Scope) -> Iterator[Task]:
    for data, repeat in product(scope.data(*DATA), scope.repeats(5)):
        seed = FIRST_SEED + repeat
        for told_of in dict.fromkeys(TRACKS.values()):
            labels = {"data": data, "seed": seed}
            for learner in LEARNERS:
                yield labels, Entry(data, seed, told_of, learner, scope.steps)
            for method in scope.methods:
                yield labels, OwnEntry(data, seed, told_of, method, scope.steps, version_of(method))


def _half_width(values: pd.Series) -> float:
    """Of a 95% interval for the mean, by Student's t."""
    count = values.count()
    return float(stats.t.ppf(0.975, count - 1) * values.sem()) if count > 1 else np.nan


def _with_interval(values: pd.Series, digits: int = 1) -> str:
    half = _half_width(values)
    return f"{values.mean():.{digits}f}" + ("" if np.isnan(half) else f" ± {half:.{digits}f}")


def _with_quartiles(values: pd.Series) -> str:
    low, median, high = values.quantile([0.25, 0.5, 0.75])
    return f"{median:.1f} ({low:.1f} to {high:.1f})"


def _summary(track: pd.DataFrame) -> pd.DataFrame:
    """Each figure is averaged over the data sets, and its interval is over the seeds."""
    figures = ["accuracy", "nobody games", "social burden", "unproved"]
    by_seed = track.groupby(["classifier", "seed"], sort=False)[figures].mean()
    ours = by_seed.loc["prosf", "accuracy"]
    by_seed.insert(1, "less prosf's", by_seed["accuracy"].sub(ours, level="seed"))
    by_learner = by_seed.groupby("classifier", sort=False)
    table = by_learner.agg(_with_interval)
    table["social burden"] = by_learner["social burden"].agg(_with_interval, digits=2)
    # The first fit of each shape also compiles, so a mean would mislead.
    table["seconds"] = track.groupby("classifier")["seconds"].agg(_with_quartiles)
    table["candidates"] = track.groupby("classifier")["candidates"].max()
    return table.loc[by_learner["accuracy"].mean().sort_values(ascending=False).index]


def _draw(axes: Axes, part: pd.DataFrame) -> None:
    for name, rows in part.groupby("classifier", sort=False):
        values = rows["accuracy"]
        learner, is_shifted, _ = str(name).partition(", shifted")
        style = {"color": colour(learner), "mfc": "white" if is_shifted else colour(learner)}
        axes.errorbar([values.mean()], [name], xerr=_half_width(values), fmt="o", ms=5, **style)  # type: ignore[arg-type]
    axes.set_ylim(part["classifier"].nunique() - 0.5, -0.5)
    axes.tick_params(labelsize=8, labelleft=part["track"].iloc[0] == next(iter(TRACKS)))


def report(frame: pd.DataFrame) -> Report:
    shares = ["accuracy", "nobody games", "unproved"]
    frame = frame.assign(**{name: 100 * frame[name] for name in shares})
    tables = {}
    for track, rows in frame.groupby("track", sort=False):
        tables[f"Track: {track}. Percentages, with 95% intervals"] = _summary(rows)
        by_data = rows.groupby(["classifier", "data"], sort=False)["accuracy"].agg(_with_interval)
        tables[f"Track: {track}. Accuracy (%) on each data set"] = by_data.unstack(sort=False)
    title = "Held-out accuracy (%) on exact responses, with 95% intervals over seeds"
    return Report(tables, panels(frame, "data", "track", _draw, title, height=2.2))
