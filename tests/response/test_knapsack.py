"""Linear models with counts and categories, and scorecards, against integer programming."""

from dataclasses import replace
from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import prosf_jax as psf
from prosf_jax.response.distances import check_instance
from prosf_jax.response.solvers.hosted import HostKnapsackSolver
from prosf_jax.response.solvers.knapsack.beam import Beam
from prosf_jax.response.solvers.knapsack.solver import KnapsackSolver
from tests.support.integer_programs import choices_of, counts_and_categories, least_terms

TIRELESS = psf.Rational(cost_weight=1e-4)
COSTS = {"l1": (psf.WeightedL1, 1, 1.0), "distance": (psf.Mahalanobis, 2, 0.5)}
SOLVERS = pytest.mark.parametrize(
    "solver", [None, pytest.param(KnapsackSolver(), marks=pytest.mark.slow)], ids=["host", "beam"]
)


def optimum(model, row, prices, power):
    weights = np.asarray(model.weights, float)
    return least_for(tuple(row), tuple(weights), tuple(prices), power, -float(model(row)))


@cache
def least_for(row, weights, prices, power, needed):
    """Every solver is held to the same programmes, so each is solved once."""
    return least_terms(choices_of(*map(np.array, (row, weights, prices)), power), needed)


@SOLVERS
@pytest.mark.parametrize("kind", COSTS)
def test_counts_and_categories_match_integer_programming(kind, solver):
    cost, power, outer = COSTS[kind]
    for seed, share in enumerate([0.5, 0.9, 0.98, 0.98]):
        model, x, rules, prices = counts_and_categories(seed, 500, share)
        prices = np.ones_like(prices) if seed == 3 else prices  # Equal prices make many ties.
        found = psf.best_response(model, x, TIRELESS, cost(prices), rules=rules, solver=solver)
        rejected = np.flatnonzero(np.asarray(model(x)) < 0)
        assert np.asarray(found.certified)[rejected].mean() >= 0.99
        assert found.accepted.all()
        rows = rejected[np.asarray(found.certified)[rejected]][:25]
        best = np.array([optimum(model, x[i], prices, power) for i in rows]) ** outer
        np.testing.assert_allclose(np.asarray(found.cost)[rows], best, rtol=2e-4)


@pytest.mark.parametrize(
    "hasty",
    [HostKnapsackSolver(work=0), KnapsackSolver((Beam(nodes=1, children=2, multipliers=2),))],
    ids=["host", "beam"],
)
def test_when_work_runs_out_the_optimum_lies_between_the_bound_and_the_move(hasty):
    model, x, rules, prices = counts_and_categories(0, 100, 0.98)
    found = psf.best_response(model, x, TIRELESS, psf.WeightedL1(prices), rules=rules, solver=hasty)
    rows = np.flatnonzero(~np.asarray(found.certified))
    best = np.array([optimum(model, x[i], prices, 1) for i in rows])
    assert len(rows) > 5
    assert (np.asarray(found.lower_bound)[rows] <= best * 1.0001).all()
    assert (np.asarray(found.lower_bound)[rows] > 0).all()
    assert (np.where(found.moved, found.cost, np.inf)[rows] >= best * 0.9999).all()


@SOLVERS
def test_scorecards_match_integer_programming(solver):
    random = np.random.default_rng(0)
    edges = [np.sort(random.choice(60, 6, replace=False)) + 0.0 for _ in range(10)]
    points = [random.integers(-30, 30, 7) + 0.0 for _ in range(10)]
    x = np.float32(random.integers(60, size=(300, 10)))
    x[::7, 0], x[::5, 1] = np.nan, -9
    special, prices = [{}, {-9: 40}, *[{}] * 8], random.uniform(0.02, 0.1, 10)
    card = psf.Binned(edges, points, -90, missing=np.full(10, 5.0), special=special)
    rules = psf.Rules(integer=np.ones(10, bool))
    found = psf.best_response(card, x, TIRELESS, psf.WeightedL1(prices), rules=rules, solver=solver)
    assert found.certified.mean() >= 0.99
    assert np.array_equal(np.isnan(found.features), np.isnan(x))
    assert np.array_equal(found.features == -9, x == -9)

    def choices(row):
        values = np.arange(-1.0, 61)
        for j in np.flatnonzero(row >= 0):
            worth = points[j][np.digitize(np.append(values, row[j]), edges[j])]
            yield prices[j] * np.abs(values - row[j]), worth[:-1] - worth[-1]

    rows = np.flatnonzero(np.asarray(found.certified & found.moved))[:25]
    best = [least_terms(choices(x[i]), -float(card(x[i]))) for i in rows]
    np.testing.assert_allclose(np.asarray(found.cost)[rows], best, rtol=2e-4)
    assert (found.score[rows] == 0).any()  # Whole points may land on the cutoff.


def best_within(instance, budget):
    return instance._solver.best_within(instance, budget)


@pytest.mark.parametrize("kind", COSTS)
def test_both_questions_match_enumeration_with_long_counts_a_category_and_an_amount(kind):
    (cost, power, outer), random = COSTS[kind], np.random.default_rng(0)
    weights = np.r_[0.11, -0.23, 0.7, 0.5, random.normal(size=3)]
    prices = np.r_[np.array([0.1, 0.17, 0.6, 0.8]) ** power, random.uniform(0.2, 0.6, 3)]
    x = np.c_[random.integers(30, size=(60, 3)), np.zeros(60), np.eye(3)[np.arange(60) % 3]]
    rules = psf.Rules(
        lower=np.zeros(7),
        upper=[40, 40, 30, 0.9, 1, 1, 1],
        integer=np.arange(7) < 3,
        one_hot=[[4, 5, 6]],
    )
    model, budget = psf.Linear(weights, -np.median(x @ weights) - 4), random.uniform(0, 3, 60)
    instance = check_instance(model, np.float32(x), cost(prices), rules, None)
    best = jax.device_get(jax.jit(best_within)(instance, jnp.float32(budget)))
    needed = np.asarray(psf.distance(model, np.float32(x), cost(prices), rules))
    grid = np.indices((41, 41, 31, 3)).reshape(4, -1).T
    points = np.c_[grid[:, :3], np.zeros(len(grid)), np.eye(3)[grid[:, 3]]]
    scores = points @ weights + float(model.bias)
    assert best.certified.all()
    columns = np.ascontiguousarray(points.T)  # NumPy is quicker along these.
    for i, row in enumerate(x):
        terms = prices @ np.abs(columns - row[:, np.newaxis]) ** power
        left = budget[i] ** power - terms
        amount = np.minimum((left[left >= 0] / prices[3]) ** outer, 0.9)
        assert best.score[i] == pytest.approx((scores[left >= 0] + 0.5 * amount).max(), abs=1e-3)
        if model(row) < 0:
            amount = np.maximum(-scores, 0) / 0.5
            least = (terms + prices[3] * amount**power)[amount <= 0.9].min() ** outer
            assert needed[i] == pytest.approx(least, rel=3e-4)


MIXTURE = psf.Linear([1e-4, 0.5, 0.8], -9.0)
PEOPLE = np.float32([[31_234, 2, 0.3], [52_001, 0, -1.0], [10_000, 5, 1.5], [95_000, 3, 0.0]])
WHOLE, METRIC = psf.Rules(integer=[True, True, False]), np.float32([1e-8, 0.3, 2.0])


def test_whole_dollars_counts_and_amounts_mix_and_have_the_right_gradient():
    def total(bias):
        model = psf.Linear(MIXTURE.weights, bias)
        found = psf.best_response(model, PEOPLE, TIRELESS, psf.Mahalanobis(METRIC), rules=WHOLE)
        return found.cost.sum(), found

    (_, found), slope = jax.jit(jax.value_and_grad(total, has_aux=True))(-9.0)
    assert found.certified.all()
    assert (found.features[:, :2] % 1 == 0).all()
    # A dollar is so small that income is all but continuous, and then there is a closed form.
    weights, steps = np.asarray(MIXTURE.weights, float), np.arange(20.0)[:, np.newaxis]
    pace = weights[0] ** 2 / METRIC[0] + weights[2] ** 2 / METRIC[2]

    def exact(bias):
        left = np.maximum(-(PEOPLE @ weights + bias)[np.newaxis] - weights[1] * steps, 0)
        return np.sqrt(METRIC[1] * steps**2 + left**2 / pace).min(axis=0)

    np.testing.assert_allclose(found.cost, exact(-9.0), rtol=2e-4)
    np.testing.assert_allclose(slope, (exact(-8.999) - exact(-9.001)).sum() / 0.002, rtol=0.01)


def test_the_solver_stays_inside_one_program_that_lowers_to_accelerators():
    def costs(weights):
        model = psf.Linear(weights, -9.0)
        return psf.best_response(model, PEOPLE, TIRELESS, psf.Mahalanobis(METRIC), rules=WHOLE).cost

    traced = jax.jit(jax.vmap(costs)).trace(jnp.ones((2, 3)))
    assert "callback" not in traced.lower(lowering_platforms=("cuda", "tpu")).as_text()


def test_a_category_of_500_levels_is_solved_exactly():
    random = np.random.default_rng(0)
    weights = np.float32(random.normal(size=501))
    levels = random.integers(500, size=30)
    x, prices = np.float32(np.c_[np.zeros(30), np.eye(500)[levels]]), random.uniform(0.5, 2, 501)
    rules, weights[0] = psf.Rules(one_hot=[range(1, 501)]), 1
    found = psf.best_response(
        psf.Linear(weights, -4.0), x, TIRELESS, psf.WeightedL1(prices), rules=rules
    )
    switch = (prices[1:][np.newaxis] + prices[1:][levels, np.newaxis]) * (1 - x[:, 1:])
    best = (switch + prices[0] * np.maximum(4 - weights[1:], 0)[np.newaxis]).min(axis=1)
    assert found.certified.all()
    np.testing.assert_allclose(found.cost, best, rtol=2e-4)


def test_an_accepted_agent_does_not_fear_a_frozen_knock_out_flag():
    x, model = np.float32([[3.0, 0.0], [0.02, 0.0]]), psf.Linear([1.0, -1000.0], 0.0)
    agent = replace(psf.Population.regime("mixed").agents[-1], noise=0.05)
    for integer in None, [False, True]:
        rules = psf.Rules(frozen=[False, True], integer=integer)
        found = psf.best_response(model, x, agent, psf.Mahalanobis([1.0, 1.0]), rules=rules)
        assert found.moved.tolist() == [False, True]


def test_a_scorecard_names_what_is_wrong_with_it():
    with pytest.raises(ValueError, match="has 2 edges, so it needs 3 points"):
        psf.Binned([[1.0, 2.0]], [[0.0, 1.0]], 0.0)
    with pytest.raises(ValueError, match="rising"):
        psf.Binned([[2.0, 1.0]], [[0.0, 1.0, 2.0]], 0.0)
    with pytest.raises(ValueError, match="finite"):
        psf.best_response(
            psf.Binned([[1.0]], [[0, 1]], -1), [[np.nan]], TIRELESS, psf.WeightedL1([1.0])
        )
