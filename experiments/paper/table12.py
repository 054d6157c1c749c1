"""Table 12: GNNs against the joint response, on nearest-neighbour and citation graphs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import cast

import jax
import jax.numpy as jnp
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
STEPS = 200
DYNAMICS = "irreversible"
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

# How a node ends up. The column "fates" has one of these digits for every node.
_REJECTED, _ACCEPTED, _MOVED_ACCEPTED, _MOVED_REJECTED, _CARRIED = range(5)
_LEGEND = {
    _REJECTED: ("rejected", "#c8c8c8"),
    _ACCEPTED: ("accepted anyway", "#9ecae1"),
    _MOVED_ACCEPTED: ("moved, accepted", "#d55e00"),
    _MOVED_REJECTED: ("moved, rejected", "#000000"),
    _CARRIED: ("carried", "#009e73"),
}


def _measure(name: str, model: GraphModel, setting: Setting) -> Row:
    """Figures for the held-out nodes after the joint response, and how every node ends up."""
    case = problem(setting.data, setting.fold)
    people = setting.population("mixed")
    joint = psf.graph.respond(model, case.x, case.graph, people, case.cost, key=setting.key)
    accepted = np.asarray(joint.accepted)
    moved = np.asarray(joint.moved)
    end_states = np.select(
        [moved & accepted, moved, np.asarray(joint.carried), accepted],
        [_MOVED_ACCEPTED, _MOVED_REJECTED, _CARRIED, _ACCEPTED],
        default=_REJECTED,
    )
    masks = {
        "accuracy": accepted == case.y,
        "static": (model(case.x, case.graph) >= 0) == case.y,
        "moved": moved,
        "carried": joint.carried,
        "unconverged": ~joint.solved | (joint.gain > 1e-3),
    }
    shares = {measure: float(np.mean(mask[case.test])) for measure, mask in masks.items()}
    return {
        "classifier": name,
        **shares,
        "rounds": int(joint.rounds),
        "stopped": bool(joint.stopped),
        "fates": "".join(map(str, end_states)),
    }


def _scaled(model: LinearConv | GNN) -> GraphModel:
    """`model` with the same decisions, and scores so near 0 that moving seems not to help."""
    if isinstance(model, LinearConv):
        return LinearConv(SCALE * model.weights, SCALE * model.bias)
    copy = jax.tree.map(jnp.asarray, model)
    for parameter in copy.last_own.kernel, copy.last_own.bias, copy.last_sent.kernel:
        parameter[...] *= SCALE
    return copy


def _untrained(setting: Setting, quick: bool) -> GraphModel:
    features = problem(setting.data, setting.fold).x.shape[1]
    return LinearConv(np.zeros(features), 0.0) if quick else GNN(features, key=setting.key)


@dataclass(frozen=True)
class OnGraph:
    """The default protocol: `train` beside its baselines."""

    setting: Setting
    quick: bool

    def run(self, journal: Journal) -> list[Row]:
        setting = self.setting
        case = problem(setting.data, setting.fold)
        start = _untrained(setting, self.quick)
        people = setting.population("mixed")
        models = psf.graph.baselines(
            start, case.x, case.y, case.graph, people, case.cost, key=setting.key, nodes=case.train
        )
        models["prosf"] = psf.graph.train(
            start,
            case.x,
            case.y,
            case.graph,
            people,
            case.cost,
            key=setting.key,
            nodes=case.train,
            steps=setting.steps,
        ).model
        return [_measure(name, model, setting) for name, model in models.items()]


@dataclass(frozen=True)
class ByEq14:
    """One of the paper's two classifiers: "rational" or "prosf"."""

    setting: Setting
    quick: bool
    kind: str

    def run(self, journal: Journal) -> list[Row]:
        setting = self.setting
        case = problem(setting.data, setting.fold)
        classifier = trained(setting, self.kind)
        model = psf.graph.train(
            _untrained(setting, self.quick),
            case.x,
            case.y,
            case.graph,
            classifier.anticipated,
            case.cost,
            key=setting.key,
            nodes=case.train,
            **classifier.training,
        ).model
        return [_measure(self.kind, model, setting)]


@dataclass(frozen=True)
class SimpleBaselines:
    """The baselines of the paper's protocol that are not trained against gaming."""

    setting: Setting
    quick: bool

    def run(self, journal: Journal) -> list[Row]:
        setting = self.setting
        case = problem(setting.data, setting.fold)
        prepare = partial(
            prepare_nodes,
            _untrained(setting, self.quick),
            population=setting.population("mixed"),
            cost=case.cost,
            dynamics=DYNAMICS,
            key=setting.key,
            rules=None,
        )
        checked, data = prepare(case.x, case.y, case.graph, nodes=case.train)
        fitted = undefended(checked, data, setting.key)
        constant = majority(data.x, data.favourable)
        # Each shift that is tried takes a joint response, so on a large graph the threshold is
        # tuned on the graph of a sample of the training rows.
        if len(case.x) > 2 * SAMPLE_ROWS:
            random = np.random.default_rng(setting.fold)
            sample = random.choice(case.train, SAMPLE_ROWS, replace=False)
            graph = nearest_by_cost(case.x[sample], case.cost)
            _, data = prepare(case.x[sample], case.y[sample], graph, nodes=None)
        shift = best_shift(data, fitted, setting.key)
        network = cast(LinearConv | GNN, fitted)
        models: dict[str, GraphModel] = {
            "majority": LinearConv(constant.weights, constant.bias),
            "undefended": network,
            "shifted": shift_threshold(network, shift),
            "scaled": _scaled(network),
        }
        return [_measure(name, model, setting) for name, model in models.items()]


@dataclass(frozen=True)
class NoGraph:
    """An MLP of the same width, trained against the same people."""

    setting: Setting

    def run(self, journal: Journal) -> list[Row]:
        setting = self.setting
        case = problem(setting.data, setting.fold)
        people = setting.population("mixed")
        model = psf.train(
            psf.MLP(case.x.shape[1], hidden=(16,), key=setting.key),
            case.x[case.train],
            case.y[case.train],
            people,
            case.cost,
            key=setting.key,
            steps=setting.steps,
            rounds=1,
        ).model
        gamed = psf.evaluate(model, case.x[case.test], case.y[case.test], people, case.cost)
        static = psf.evaluate(model, case.x[case.test], case.y[case.test], None, case.cost)
        row = {
            "classifier": "no graph",
            "static": float(static.accuracy),
            "carried": 0.0,
            "accuracy": float(gamed.accuracy),
            "moved": float(gamed.moved),
            "unconverged": float(gamed.unconverged),
        }
        return [row]


def _jobs(setting: Setting, quick: bool) -> Iterator[Job[list[Row]]]:
    if setting.protocol == "paper":
        yield SimpleBaselines(setting, quick)
        yield ByEq14(setting, quick, "rational")
        yield ByEq14(setting, quick, "prosf")
    else:
        yield OnGraph(setting, quick)
        if not quick:
            yield NoGraph(setting)


def tasks(scope: Scope) -> Iterator[Task]:
    for protocol in SEEDS:
        seed_counts = {"cora": 1} if scope.quick else SEEDS[protocol]
        for data, count in seed_counts.items():
            for seed in range(count):
                setting = Setting(data, seed, protocol, STEPS)
                for job in _jobs(setting, scope.quick):
                    yield labels(setting), job


def report(frame: pd.DataFrame) -> Report:
    rows = ["protocol", "data"]
    captions = {
        "accuracy": "Held-out accuracy (%) against the mixed population, irreversible dynamics",
        "static": "The same if nobody moves",
        "moved": "Held-out nodes who move (%)",
        "carried": "Held-out nodes who are carried (%)",
        "unconverged": "Held-out nodes whose search did not settle (%)",
    }
    tables = {
        caption: pivot(frame, rows, "classifier", measure) for measure, caption in captions.items()
    }
    rivals = [name for name in frame["classifier"].unique() if name != "prosf"]
    leads = {
        name: gains(frame, "prosf", name, rows).groupby(rows, sort=False)["accuracy"].agg(percent)
        for name in rivals
    }
    tables["The lead of prosf, in points"] = pd.DataFrame(leads)
    play = frame.dropna(subset="rounds").groupby(rows, sort=False)
    tables["Play"] = play.agg(most_rounds=("rounds", "max"), always_stopped=("stopped", "all"))
    names = "adult", "spambase", "tuandromd"
    tables["As published"] = published.as_table(published.TABLE_12, ["classifier"], names)
    cora = frame.query("protocol == 'default' & data == 'cora' & fold == 0")
    return Report(tables, _draw_cora(cora))


def _draw_cora(frame: pd.DataFrame) -> Figure:
    """How each node ends up under four classifiers."""
    case = problem("cora", 0)
    smoothed = received(case.graph, received(case.graph, jnp.asarray(case.x)))
    places = TSNE(random_state=0, max_iter=400).fit_transform(np.asarray(smoothed))
    edges = np.stack([places[case.graph.senders], places[case.graph.receivers]], axis=1)
    figure = Figure((11, 10.4), layout="constrained")
    shown = frame.set_index("classifier").loc[["undefended", "shifted", "rational", "prosf"]]
    for axes, (name, row) in zip(figure.subplots(2, 2).flat, shown.iterrows(), strict=True):
        end_states = np.array(list(row["fates"]), int)
        axes.add_collection(LineCollection(list(edges), colors="#000000", lw=0.2, alpha=0.05))
        for state, (label, colour) in _LEGEND.items():
            across, up = places[end_states == state].T
            axes.scatter(across, up, s=9, color=colour, lw=0, label=label, zorder=2)
        moved = np.isin(end_states, (_MOVED_ACCEPTED, _MOVED_REJECTED)).sum()
        carried = (end_states == _CARRIED).sum()
        counts = f"{moved:,} move, {carried:,} are carried"
        axes.set_title(f"{name}: {counts}; accuracy {row['accuracy']:.1%}", fontsize=11)
        axes.set_axis_off()
    handles, names = axes.get_legend_handles_labels()
    figure.legend(
        handles, names, loc="outside lower center", ncols=5, markerscale=2.5, frameon=False
    )
    figure.suptitle("Who moved and who was carried: Cora's 2,708 papers, placed by similarity")
    return figure
