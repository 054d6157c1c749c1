"""Table 12: GNNs against the joint response, on nearest-neighbour and citation graphs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

import prosf_jax as psf
from experiments.harness.classifiers import NOISE, REACH, SCALE, Setting, trained
from experiments.harness.journal import Job, Journal
from experiments.harness.runner import Report
from experiments.harness.scope import Scope
from experiments.harness.tables import gains, percent, pivot
from experiments.harness.trials import Row, Task, labels
from experiments.paper import published
from experiments.paper.graphs import (
    COMPONENTS,
    NEIGHBOURS,
    SAMPLE_ROWS,
    SAMPLED,
    nearest_by_cost,
    problem,
)
from prosf_jax.graph import GNN, LinearConv
from prosf_jax.graph.model import GraphModel
from prosf_jax.graph.structure import received
from prosf_jax.graph.training import prepare_nodes
from prosf_jax.learning.threshold import best_shift
from prosf_jax.learning.undefended import majority, undefended
from prosf_jax.models import shift_threshold

SEEDS = {
    "default": {"cora": 3, "citeseer": 3, "spambase": 3, SAMPLED: 2, "tuandromd": 2},
    "paper": {"adult": 1, "spambase": 1, "tuandromd": 1},
}
STEPS, DYNAMICS = 200, "irreversible"
SETTINGS = {
    "population": "mixed",
    "reach": REACH,
    "noise": NOISE,
    "dynamics": DYNAMICS,
    "neighbours": NEIGHBOURS,
    "seeds": SEEDS,
    "sample_rows": SAMPLE_ROWS,
    "citation_components": COMPONENTS,
}
_FATES = {
    "rejected": "#c8c8c8",
    "accepted anyway": "#9ecae1",
    "moved, accepted": "#d55e00",
    "moved, rejected": "#000000",
    "carried": "#009e73",
}


def judged(name: str, model: GraphModel, setting: Setting) -> Row:
    """Held-out figures, and a digit for every node's fate."""
    case, people = problem(setting.data, setting.fold), setting.population("mixed")
    joint = psf.graph.respond(model, case.x, case.graph, people, case.cost, key=setting.key)
    accepted, moved = np.asarray(joint.accepted), np.asarray(joint.moved)
    fates = np.where(moved, 3 - accepted, np.where(joint.carried, 4, accepted))
    shares = {
        "accuracy": accepted == case.y,
        "static": (model(case.x, case.graph) >= 0) == case.y,
        "moved": moved,
        "carried": joint.carried,
        "unconverged": ~joint.solved | (joint.gain > 1e-3),
    }
    row: Row = {name: float(np.mean(flags[case.test])) for name, flags in shares.items()}
    play = {"rounds": int(joint.rounds), "stopped": bool(joint.stopped)}
    return {"classifier": name, **row, **play, "fates": "".join(map(str, fates))}


def scaled(model: Any) -> GraphModel:  # noqa: ANN401
    """With the same decisions, and scores so near 0 that moving seems not to help."""
    if isinstance(model, LinearConv):
        return LinearConv(SCALE * model.weights, SCALE * model.bias)
    copy = jax.tree.map(jax.numpy.asarray, model)
    for own in copy.last_own.kernel, copy.last_own.bias, copy.last_sent.kernel:
        own[...] *= SCALE
    return copy


def untrained(setting: Setting, quick: bool) -> GraphModel:
    d = problem(setting.data, setting.fold).x.shape[1]
    return LinearConv(np.zeros(d), 0.0) if quick else GNN(d, key=setting.key)


@dataclass(frozen=True)
class OnGraph:
    """The default protocol: `train` beside its baselines."""

    setting: Setting
    quick: bool

    def run(self, journal: Journal) -> list[Row]:
        setting, key = self.setting, self.setting.key
        x, y, graph, cost, nodes, _ = problem(setting.data, setting.fold)
        game = untrained(setting, self.quick), x, y, graph, setting.population("mixed"), cost
        models = psf.graph.baselines(*game, key=key, nodes=nodes)
        models["prosf"] = psf.graph.train(*game, key=key, nodes=nodes, steps=setting.steps).model
        return [judged(name, model, setting) for name, model in models.items()]


@dataclass(frozen=True)
class ByEq14:
    """One of the paper's two classifiers: "rational" or "prosf"."""

    setting: Setting
    quick: bool
    kind: str

    def run(self, journal: Journal) -> list[Row]:
        setting = self.setting
        x, y, graph, cost, nodes, _ = problem(setting.data, setting.fold)
        classifier = trained(setting, self.kind)
        game = untrained(setting, self.quick), x, y, graph, classifier.anticipated, cost
        model = psf.graph.train(*game, key=setting.key, nodes=nodes, **classifier.training).model
        return [judged(self.kind, model, setting)]


@dataclass(frozen=True)
class SimpleBaselines:
    """Those of the paper's protocol. Each shift that is tried takes a joint response, so on a large
    graph the threshold is tuned on the graph of a sample of the training rows.
    """

    setting: Setting
    quick: bool

    def run(self, journal: Journal) -> list[Row]:
        setting, key = self.setting, self.setting.key
        x, y, graph, cost, nodes, _ = problem(setting.data, setting.fold)
        blank, people = untrained(setting, self.quick), setting.population("mixed")
        prepare = partial(
            prepare_nodes, population=people, cost=cost, dynamics=DYNAMICS, key=key, rules=None
        )
        checked, data = prepare(blank, x, y, graph, nodes=nodes)
        plain, constant = undefended(checked, data, key), majority(data.x, data.favourable)
        if len(x) > 2 * SAMPLE_ROWS:
            some = np.random.default_rng(setting.fold).choice(nodes, SAMPLE_ROWS, replace=False)
            _, data = prepare(blank, x[some], y[some], nearest_by_cost(x[some], cost), nodes=None)
        models: dict[str, Any] = {
            "majority": LinearConv(constant.weights, constant.bias),
            "undefended": plain,
            "shifted": shift_threshold(plain, best_shift(data, plain, key)),
            "scaled": scaled(plain),
        }
        return [judged(name, model, setting) for name, model in models.items()]


@dataclass(frozen=True)
class NoGraph:
    """An MLP of the same width, trained against the same people."""

    setting: Setting

    def run(self, journal: Journal) -> list[Row]:
        x, y, _, cost, train, test = problem(self.setting.data, self.setting.fold)
        people, key, steps = self.setting.population("mixed"), self.setting.key, self.setting.steps
        blank = psf.MLP(x.shape[1], hidden=(16,), key=key)
        model = psf.train(
            blank, x[train], y[train], people, cost, key=key, steps=steps, rounds=1
        ).model
        gamed, static = (psf.evaluate(model, x[test], y[test], p, cost) for p in (people, None))
        row = {name: float(getattr(gamed, name)) for name in ("accuracy", "moved", "unconverged")}
        return [{"classifier": "no graph", "static": float(static.accuracy), "carried": 0.0, **row}]


def jobs(setting: Setting, quick: bool) -> list[Job]:
    if setting.protocol == "paper":
        by_eq_14 = [ByEq14(setting, quick, kind) for kind in ("rational", "prosf")]
        return [SimpleBaselines(setting, quick), *by_eq_14]
    return [OnGraph(setting, quick)] if quick else [OnGraph(setting, quick), NoGraph(setting)]


def tasks(scope: Scope) -> Iterator[Task]:
    for protocol, cases in SEEDS.items():
        for data, seeds in ({"cora": 1} if scope.quick else cases).items():
            for seed in range(seeds):
                setting = Setting(data, seed, protocol, STEPS)
                yield from ((labels(setting), job) for job in jobs(setting, scope.quick))


def report(frame: pd.DataFrame) -> Report:
    others = [name for name in frame["classifier"].unique() if name != "prosf"]
    case = ["protocol", "data"]
    lead = {
        name: gains(frame, "prosf", name, case).groupby(case, sort=False)["accuracy"].agg(percent)
        for name in others
    }
    play = frame.dropna(subset="rounds").groupby(case, sort=False)
    captions = {
        "accuracy": "Held-out accuracy (%) against the mixed population, irreversible dynamics",
        "static": "The same if nobody moves",
        "moved": "Held-out nodes who move (%)",
        "carried": "Held-out nodes who are carried (%)",
        "unconverged": "Held-out nodes whose search did not settle (%)",
    }
    tables = {text: pivot(frame, case, "classifier", value) for value, text in captions.items()}
    tables["The lead of prosf, in points"] = pd.DataFrame(lead)
    tables["Play"] = play.agg(most_rounds=("rounds", "max"), always_stopped=("stopped", "all"))
    names = "adult", "spambase", "tuandromd"
    tables["As published"] = published.as_table(published.TABLE_12, ["classifier"], names)
    return Report(tables, _fates(frame.query("protocol == 'default' & data == 'cora' & fold == 0")))


def _fates(frame: pd.DataFrame) -> Figure:
    case = problem("cora", 0)
    smoothed = received(case.graph, received(case.graph, jax.numpy.asarray(case.x)))
    places = TSNE(random_state=0, max_iter=400).fit_transform(np.asarray(smoothed))
    edges = np.stack([places[case.graph.senders], places[case.graph.receivers]], axis=1)
    figure = Figure((11, 10.4), layout="constrained")
    shown = frame.set_index("classifier").loc[["undefended", "shifted", "rational", "prosf"]]
    for axes, (name, row) in zip(figure.subplots(2, 2).flat, shown.iterrows(), strict=True):
        fates = np.array(list(row["fates"]), int)
        axes.add_collection(LineCollection(list(edges), colors="#000000", lw=0.2, alpha=0.05))
        for fate, (label, colour) in enumerate(_FATES.items()):
            axes.scatter(*places[fates == fate].T, s=9, color=colour, lw=0, label=label, zorder=2)
        counts = f"{np.isin(fates, (2, 3)).sum():,} move, {(fates == 4).sum():,} are carried"
        axes.set_title(f"{name}: {counts}; accuracy {row['accuracy']:.1%}", fontsize=11)
        axes.set_axis_off()
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(
        handles, labels, loc="outside lower center", ncols=5, markerscale=2.5, frameon=False
    )
    figure.suptitle("Who moved and who was carried: Cora's 2,708 papers, placed by similarity")
    return figure
