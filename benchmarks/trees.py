"""The search of tree models by their size, on rejected rows that they were not fitted to.

oceanpy's columns are for an L1 cost, with every column scaled to a range of 1 and bounded so.
"""

import time
from collections.abc import Iterator
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
from sklearn.base import clone

import prosf_jax as psf
from benchmarks.suites import Row
from benchmarks.timing import once
from benchmarks.tree_models import along_a_line, tree_model, tree_model_name, tree_table
from prosf_jax.response.host.action_set import Wanted
from prosf_jax.response.solver import is_proved
from prosf_jax.stress.doubt import Doubt
from prosf_jax.stress.game import Game
from prosf_jax.stress.truth import Truth
from prosf_jax.tabular.applicants import ApplicantPool
from prosf_jax.tabular.assumptions import Assumptions
from prosf_jax.tabular.importers.reader import read_model

COLUMNS = {
    "milliseconds_a_row": ".2f",
    "decisions": ".1%",
    "distances": ".1%",
    "within_5%": ".1%",
    "beats_a_line": ".1%",
    "accepted": ".1%",
    "l1_milliseconds": ",.1f",
    "l1_certified": ".0%",
    "oceanpy_milliseconds": ",.0f",
    "oceanpy_solved": "",
    "greatest_difference": ".0e",
}
_SIZES = [
    (25, 4, 10),
    (100, 4, 5),
    (100, 4, 10),
    (100, 4, 23),
    (100, 6, 10),
    (500, 4, 10),
    (500, 6, 30),
    (100, None, 10),
]
_FAR_MORE = 30  # The effort that moves are compared with.
_PEER_ROWS, _PEER_SECONDS = 3, 20


def search(trees: int, depth: int | None, columns: int, count: int, sample: int) -> Row:
    """As an audit searches. Far more effort is spent on a `sample` of the rejected rows."""
    model = tree_model(trees, depth, columns, 4 * count)
    frame, good = tree_table(count, columns, 1)
    people = ApplicantPool.of(Assumptions())
    game = Game.of(read_model(model, frame), Truth(good), people)
    rows = np.flatnonzero(~game.accepted)
    some = game.take(rows[:sample]).searched_for(game.furthest, Wanted.MOVES)
    best = replace(some, search=some.search._replace(effort=_FAR_MORE, travels=(0.0,))).ways_in.cost
    seconds = once(lambda: game.ways_in)
    ways = game.ways_in.take(rows)
    return {
        "case": tree_model_name(trees, depth, columns),
        "milliseconds_a_row": 1e3 * seconds / len(rows),
        "decisions": 1 - Doubt.of(game, people.population()).rows[rows].mean(),
        "distances": is_proved(ways.bound, ways.cost).mean(),
        "within_5%": np.mean(ways.cost[:sample] <= 1.05 * best),
        "beats_a_line": np.mean(ways.cost <= 1.0001 * along_a_line(game, rows, 5)),
        "accepted": model.predict(game.model.actions.moved(rows, ways.points)).mean(),
    }


def against_oceanpy(trees: int, depth: int, columns: int) -> Row:
    import ocean
    from ocean.feature import parse_features

    frame, good = tree_table(21_000, columns, 0)
    table, mapper = parse_features(frame)
    fitted = clone(tree_model(trees, depth, columns, 100)).fit(table[1000:], good[1000:])
    x = table.to_numpy(np.float32)
    rules = psf.Rules(lower=x.min(axis=0), upper=x.max(axis=0))
    x = x[:1000][fitted.predict(table[:1000]) == 0][:100]
    arguments = (
        psf.Trees.load(fitted),
        x,
        psf.Rational(cost_weight=1e-3),
        psf.WeightedL1(np.ones(columns)),
    )
    response = psf.best_response(*arguments, rules=rules)
    seconds = once(lambda: psf.best_response(*arguments, rules=rules).cost.block_until_ready())
    explainer = ocean.ConstraintProgrammingExplainer(fitted, mapper=mapper)
    differences = []
    start = time.perf_counter()
    for row, cost in zip(x[:_PEER_ROWS], np.asarray(response.cost), strict=False):
        found = explainer.explain(row.astype(float), y=1, norm=1, max_time=_PEER_SECONDS)
        if explainer.get_solving_status() == "OPTIMAL":
            differences.append(abs(np.abs(found.x - row).sum() - cost))
        explainer.cleanup()
    return {
        "l1_milliseconds": 1e3 * seconds / len(x),
        "l1_certified": float(response.certified.mean()),
        "oceanpy_milliseconds": 1e3 * (time.perf_counter() - start) / _PEER_ROWS,
        "oceanpy_solved": f"{len(differences)} of {_PEER_ROWS}",
        "greatest_difference": max(map(float, differences), default=None),
    }


def run(*, quick: bool) -> Iterator[Row]:
    if quick:
        yield search(5, 2, 3, 100, 10)
        return
    for trees, depth, columns in _SIZES:
        peer = against_oceanpy(trees, depth, columns) if depth and find_spec("ocean") else {}
        yield search(trees, depth, columns, 5000, 200) | peer
