"""No certified row has a cheaper way in, with ties, decimals, constant columns and any scale."""

from itertools import product

import jax
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier

import prosf_jax as psf
from prosf_jax._pytree import with_fields
from prosf_jax.data.schema.rulebook import guess
from prosf_jax.stress.game import Game
from prosf_jax.stress.truth import Truth
from prosf_jax.tabular.applicants import ApplicantPool
from prosf_jax.tabular.assumptions import Assumptions
from prosf_jax.tabular.importers.reader import read_model
from prosf_jax.tabular.model import TabularModel
from prosf_jax.tabular.scorecard import PerRange, PerUnit, Scorecard

TIRELESS = psf.Rational(cost_weight=1e-3)
ROWS, WIDTH, TOP = 40, 4, 6
GRID = np.array(list(product(range(TOP + 1), repeat=WIDTH)), float)
UNITS = [1.0, 0.1, 0.25, 1 / 3]  # Of the points. Each gives many ties, and not all are exact.


def respond(model, x, prices, rules):
    return psf.best_response(model, x, TIRELESS, psf.Mahalanobis(prices), rules=rules)


WAYS = {"host": respond, "jit": jax.jit(respond)}


def people(random):
    """Whole numbers, of which one column is constant, and the price of each column's step."""
    counts = random.integers(TOP + 1, size=(ROWS, WIDTH)).astype(float)
    counts[:, random.integers(WIDTH)] = random.integers(TOP + 1)
    return counts, random.choice([0.25, 1.0, 0.3], WIDTH)


def scales(random):
    return 10.0 ** random.integers(-6, 9, WIDTH)


@jax.jit
def scores_of(model, points):
    return model(points)


def hold_to_enumeration(model, x, prices, found, points):
    """Returns which rejected rows are certified.

    `points` are all those worth trying: (m, WIDTH) for every row, or (ROWS, m, WIDTH).
    """
    found = jax.device_get(found)
    rejected = np.asarray(model(x)) < 0
    paid = np.where(found.accepted, found.cost, np.inf)
    assert np.array_equal(np.asarray(model(found.features)) >= 0, found.accepted)
    shared = np.asarray(model(points)) if points.ndim == 2 else None
    for index in np.flatnonzero(rejected):
        options = points[index] if shared is None else points
        scores = np.asarray(scores_of(model, options)) if shared is None else shared
        costs = np.sqrt((options.astype(float) - x[index]) ** 2 @ prices.astype(float))
        least = costs[scores >= 0].min(initial=np.inf)
        assert found.lower_bound[index] <= least * 1.0002
        assert not found.certified[index] or paid[index] <= least * 1.0002
    return found.certified[rejected]


def beside(edges, x):
    """For each row, its own values and those at and on each side of each of these edges."""

    def values(row):
        choices = [
            [home, *cuts, *np.nextafter(cuts, -np.inf), *np.nextafter(cuts, np.inf)]
            for home, cuts in zip(row, map(np.float32, edges), strict=True)
        ]
        return np.stack(np.meshgrid(*choices), axis=-1).reshape(-1, WIDTH).astype(np.float32)

    return np.stack([values(row) for row in x])


@pytest.mark.parametrize("way", ["host", pytest.param("jit", marks=pytest.mark.slow)])
def test_scorecards(way):
    certified = []
    for seed in range(16):
        random = np.random.default_rng(seed)
        (counts, prices), scale = people(random), scales(random)
        edges = [np.sort(random.choice(TOP, 2, replace=False) + 1) * size for size in scale]
        unit = UNITS[seed % 4] * 10.0 ** random.choice([-6, 0, 0, 8])
        card = psf.Binned(edges, random.integers(-4, 5, (WIDTH, 3)) * unit, -3 * unit)
        x, prices = np.float32(counts * scale), np.float32(prices / scale**2)
        found = WAYS[way](card, x, prices, None)
        certified += list(hold_to_enumeration(card, x, prices, found, beside(edges, x)))
    assert np.mean(certified) > 0.7


@pytest.mark.parametrize("way", ["host", pytest.param("jit", marks=pytest.mark.slow)])
def test_linear_models_of_counts(way):
    certified = []
    for seed in range(16):
        random = np.random.default_rng(seed)
        counts, prices = people(random)
        offset = random.choice([0, 0, 1000, 100_000])
        unit = UNITS[seed % 4] * 10.0 ** random.choice([-6, 0, 0, 8])
        weights = random.integers(-3, 4, WIDTH) * unit
        model = psf.Linear(weights, -(offset + 3) * weights.sum() - 4 * unit)
        ends = np.full(WIDTH, offset + 0.0), np.full(WIDTH, offset + TOP + 0.0)
        rules = psf.Rules(lower=ends[0], upper=ends[1], integer=np.ones(WIDTH, bool))
        x, prices = np.float32(counts + offset), np.float32(prices)
        found = WAYS[way](model, x, prices, rules)
        points = np.float32(GRID + offset)
        certified += list(hold_to_enumeration(model, x, prices, found, points))
    assert np.mean(certified) > 0.4  # Large offsets leave many sums within rounding of 0.


@pytest.mark.parametrize("way", WAYS)
def test_trees(way):
    random = np.random.default_rng(0)
    scale = np.array([1e-6, 1.0, 1e3, 1e8])
    seen = random.integers(1, 4, (400, WIDTH)) * 2.0
    fitted = GradientBoostingClassifier(n_estimators=8, random_state=0)
    trees = psf.Trees.load(fitted.fit(seen * scale, random.random(400) < 0.5))
    edges = [np.unique(trees._nodes.threshold[trees._nodes.input == j]) for j in range(WIDTH)]
    certified = []
    for seed in range(12):
        counts, prices = people(random)
        unit = UNITS[seed % 4] * 10.0 ** random.choice([-6, 0, 0, 8])
        values = np.float32(random.integers(-3, 4, len(trees.values)) * unit)
        model = with_fields(trees, values=values, bias=np.float32(-5 * unit))
        x, prices = np.float32(counts * scale), np.float32(prices / scale**2)
        found = WAYS[way](model, x, prices, None)
        certified += list(hold_to_enumeration(model, x, prices, found, beside(edges, x)))
    assert np.mean(certified) > 0.6


@pytest.mark.parametrize("way", ["host", pytest.param("jit", marks=pytest.mark.slow)])
def test_a_way_in_that_ends_exactly_on_a_bound_is_found(way):
    rules = psf.Rules(lower=[-2, -1], upper=[4, 1], integer=[False, True])
    model, x = psf.Linear([-3, 3], -3), np.float32([[-1.5, -1]])
    found = WAYS[way](model, x, np.float32([2, 1]), rules)
    assert found.features.tolist() == [[-2, -1]]
    assert found.certified.all()


def test_a_move_that_single_precision_makes_dearer_is_not_certified():
    x = np.float32([[1e6 - 0.125, 0], [1e6 - 50_000, 0]])
    for integer in None, [False, True]:
        rules = psf.Rules(integer=integer)
        found = respond(psf.Linear([1.0, 0.0], -1e6), x, np.float32([1e-4, 1]), rules)
        assert found.accepted.all()
        assert found.certified.tolist() == [False, True]


def ways_in(card, frame, rules, cutoff=0.0):
    model = TabularModel(card, guess(frame), Assumptions())
    lowered = read_model(model, frame, rules=rules, cutoff=cutoff)
    people = ApplicantPool.of(Assumptions(reach=100.0))
    game = Game.of(lowered, Truth(np.zeros(len(frame), bool)), people)
    return game.ways_in, ~game.accepted


def test_tables_are_certified_as_the_card_itself_adds_up():
    names = list("abcd")
    certified = []
    for seed in range(12):
        random = np.random.default_rng(seed)
        (counts, prices), scale = people(random), scales(random)
        unit = UNITS[seed % 4]
        terms = {
            name: PerRange((2 * size, 4 * size), tuple(random.integers(-4, 5, 3) * unit), 0.0, {})
            for name, size in zip(names, scale, strict=True)
        }
        card, cutoff = Scorecard(580.0, terms), 580 + 3 * unit
        frame = pd.DataFrame(counts * scale, columns=names)
        rules = {
            n: {"cost": p / s, "lower": -np.inf, "upper": np.inf, "whole": False}
            for n, p, s in zip(names, prices, scale, strict=True)
        }
        ways, rejected = ways_in(card, frame, rules, cutoff)
        for index in np.flatnonzero(rejected):
            steps = np.array(
                list(product(*([home, 2 - 1e-9, 2, 4 - 1e-9, 4] for home in counts[index])))
            )
            accepted = card.score(pd.DataFrame(steps * scale, columns=names)) >= cutoff
            costs = np.linalg.norm((steps - counts[index]) * prices, axis=1)
            least = costs[accepted].min(initial=np.inf)
            assert ways.bound[index] <= least * 1.0002
            certified.append(ways.cost[index] <= least * 1.0002 + 1e-8)
    assert np.mean(certified) > 0.9


def test_a_linear_table_with_large_offsets_is_solved_in_double_precision():
    random = np.random.default_rng(0)
    scale = np.array([1e-6, 1e2, 1e8])
    frame = pd.DataFrame((1e4 + random.normal(size=(500, 3))) * scale, columns=list("abc"))
    card = Scorecard(
        -3e4, {name: PerUnit(1 / size, 0.0) for name, size in zip(frame, scale, strict=True)}
    )
    rules = {
        name: {"cost": 1 / size, "whole": False} for name, size in zip(frame, scale, strict=True)
    }
    ways, rejected = ways_in(card, frame, rules)
    np.testing.assert_allclose(
        ways.cost[rejected], -card.score(frame)[rejected] / 3**0.5, rtol=1e-6
    )


@pytest.mark.parametrize("unused", [-10, -10.1])
def test_a_constant_column_moves_and_an_unused_line_changes_nothing(unused):
    frame = pd.DataFrame({"pay": np.linspace(40, 49, 30), "references": 0})
    for column, rule, edge in (
        ("pay", {"cost": 0.1, "upper": 99}, 50),
        ("references", {"cost": 0.1, "lower": 0, "upper": 5}, 1),
    ):
        card = Scorecard(580.0, {column: PerRange((-5, edge), (unused, 0, 20), 0.0, {})})
        ways, rejected = ways_in(card, frame, {column: rule}, 600)
        assert rejected.all()
        np.testing.assert_allclose(ways.cost, 0.1 * (edge - frame[column]))
        np.testing.assert_allclose(ways.bound, ways.cost, rtol=1e-4)
