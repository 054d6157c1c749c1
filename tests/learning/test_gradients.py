"""Every derivative of a loss, a distance and a smooth response, against finite differences."""

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.tree_util import Partial
from sklearn.ensemble import GradientBoostingClassifier

import prosf_jax as psf
from prosf_jax.response.solvers.hosted import HostKnapsackSolver
from prosf_jax.response.solvers.knapsack.beam import Beam
from prosf_jax.response.solvers.knapsack.solver import KnapsackSolver
from tests.support.graphs import messy
from tests.support.problems import KEY, FirstFeature, Minkowski, random_network

ROWS, STEP = 24, 1e-6
RANDOM = np.random.default_rng(3)
X = RANDOM.uniform(-1.4, 0.6, (ROWS, 4))
X[:, 3] = RANDOM.integers(-2, 2, ROWS)
Y = RANDOM.random(ROWS) < 0.5
MENU = RANDOM.uniform(-1.4, 0.6, (12, 4))
FROZEN, WHOLE = [False, False, True, False], [False, False, False, True]


def linear():
    return psf.Linear([1.0, 0.7, -0.4, 0.3], -0.2)


def card():
    edges = [[-0.5, 0.3], [-0.2, 0.5], [0.0], [-0.5]]
    return psf.Binned(edges, [[0, 0.71, 1.3], [0, 0.53, 1.17], [0, 0.2], [0, 0.37]], -1.45)


def trees():
    fitted = GradientBoostingClassifier(n_estimators=5, max_depth=2, random_state=0)
    model = psf.Trees.load(fitted.fit(X, X[:, 0] + X[:, 1] > -0.3))
    jitter = np.random.default_rng(0).normal(0, 0.01, len(model.values))  # A tie would be a kink.
    return replace(model, values=model.values + jitter)


def plain(prices, row, moved):
    return jnp.sum(prices * (moved - row) ** 2)


CASES = {
    "line": (linear, psf.Mahalanobis, {}, {}),
    "line, L1": (linear, psf.WeightedL1, {}, {}),
    "host knapsack": (
        linear,
        psf.Mahalanobis,
        {"integer": WHOLE},
        {"solver": HostKnapsackSolver()},
    ),
    "JAX knapsack": (
        linear,
        psf.Mahalanobis,
        {"integer": WHOLE},
        {"solver": KnapsackSolver((Beam(nodes=16, children=6, multipliers=4),))},
    ),
    "scorecard": (card, psf.Mahalanobis, {}, {}),
    "trees": (trees, psf.Mahalanobis, {}, {}),
    "gradient": (lambda: random_network(np.random.default_rng(1), X, 4), psf.Mahalanobis, {}, {}),
    "menu": (
        linear,
        psf.Mahalanobis,
        {"frozen": None},
        {"solver": psf.FiniteChoice(), "candidates": MENU},
    ),
    "one's own": (
        linear,
        psf.Mahalanobis,
        {"lower": None, "upper": None},
        {"solver": FirstFeature()},
    ),
}


def assert_gradients_are_right(function, parts, names=("loss",), *, zero=()):
    """`function(parts)` gives a number for each name. Only the pairs in `zero` may be flat."""

    @jax.jit
    def pulled_back(parts, weights):
        values, pull_back = jax.vjp(function, parts)
        return values, pull_back(dict(zip(names, weights, strict=True)))[0]

    jacobian = {
        name: pulled_back(parts, row)[1]
        for name, row in zip(names, np.eye(len(names)), strict=True)
    }
    random = np.random.default_rng(0)
    for part in parts:
        way = jax.tree.map(lambda leaf: random.normal(size=np.shape(leaf)), parts[part])

        def after(step, part=part, way=way):
            changed = jax.tree.map(lambda leaf, by: leaf + step * by, parts[part], way)
            return pulled_back(parts | {part: changed}, np.zeros(len(names)))[0]

        ahead, behind = after(STEP), after(-STEP)
        for name in ahead:
            numeric = (ahead[name] - behind[name]) / (2 * STEP)
            found = sum(jax.tree.leaves(jax.tree.map(np.vdot, jacobian[name][part], way)))
            assert found == pytest.approx(float(numeric), rel=2e-3, abs=1e-5), (name, part)
            assert abs(numeric) > 1e-5 or (name, part) in zero, (name, part)


def as_arrays(parts):
    return jax.tree.map(lambda leaf: np.asarray(leaf, float), parts)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_each_solver_has_every_derivative(x64, case):
    model, kind_of_cost, limits, options = CASES[case]
    mixture = [
        (0.5, psf.Rational(cost_weight=1.7)),
        (0.5, psf.Prospect(cost_weight=0.3, noise=0.1, bins=1)),
    ]
    weights = np.random.default_rng(0).uniform(0.5, 1.5, ROWS)

    def figures(parts):
        x = jnp.column_stack([parts["rows"], X[:, 3]])
        rules = psf.Rules(
            **dict(zip(("lower", "upper"), parts["limits"], strict=True), frozen=FROZEN) | limits
        )
        model, people, cost = parts["model"], parts["agent"], kind_of_cost(parts["cost"])
        distance = psf.distance(model, x, cost, rules, **options)
        smooth = psf.smooth_response(model, x, people, cost, rules, temperature=0.3, **options)
        by_row = {
            "distance": jnp.where(jnp.isfinite(distance), distance, 0.0),
            "smooth": jnp.sum(smooth.weight * (smooth.score + smooth.cost), axis=1),
            "loss": psf.loss(model, x, Y, people, cost, rules, temperature=0.3, **options),
        }
        return {name: weights @ values for name, values in by_row.items()}

    parts = {
        "model": model(),
        "cost": np.array([1.0, 1.6, 0.8, 0.6]),
        "agent": psf.Population(mixture),
        "limits": np.array([[-1.45, -1.42, -9.0, -2.3], [0.7, 0.65, 9.0, 1.3]]),
        "rows": X[:, :3],
    }
    zero = {("distance", "agent")}
    if case in ("scorecard", "trees"):  # The score is constant in pieces.
        zero |= {("loss", "cost"), ("loss", "rows"), ("loss", "limits"), ("distance", "limits")}
    if case == "trees":  # Its thresholds are no parameters.
        zero |= {("distance", "model")}
    if case in ("menu", "one's own", "scorecard", "trees"):
        zero |= {(name, "limits") for name in ("distance", "smooth", "loss")}
    if case == "menu":
        zero |= {("distance", "model")}
    assert_gradients_are_right(figures, as_arrays(parts), ("distance", "smooth", "loss"), zero=zero)


@pytest.mark.slow
@pytest.mark.parametrize("model", [linear, card, CASES["gradient"][0]], ids=["line", "card", "net"])
def test_an_agent_who_believes_the_score_has_every_derivative(x64, model):
    def figures(parts):
        problem = parts["agent"], Partial(plain, parts["cost"]), psf.Rules(upper=parts["limits"])
        if model in (linear, card):
            problem = parts["agent"], psf.Squared(parts["cost"]), problem[2]
        return {"loss": psf.loss(parts["model"], parts["rows"], Y, *problem).sum()}

    parts = {
        "model": model(),
        "cost": np.array([1.0, 1.6, 0.8, 0.6]),
        "agent": psf.LinearUtility(0.3),
        "limits": np.array([0.7, 0.65, 0.7, 1.1]),
        "rows": X + 0.01,
    }
    zero = {("loss", "limits")} if model is card else ()
    assert_gradients_are_right(figures, as_arrays(parts), zero=zero)


def test_the_distance_loss_of_a_scorecard_descends_in_the_cost(x64):
    agent = psf.Rational(cost_weight=1.7)

    def figures(parts):
        problem = parts["agent"], psf.Mahalanobis(parts["cost"]), None, "distance"
        return {"loss": psf.loss(card(), X, Y, *problem, temperature=0.3).sum()}

    assert_gradients_are_right(figures, as_arrays({"cost": np.ones(4), "agent": agent}))
    with pytest.raises(ValueError, match="no gradient in points"):
        psf.train(card(), X, Y, agent, psf.Mahalanobis(np.ones(4)), key=KEY, objective="distance")


@pytest.mark.slow
def test_spot_checks_and_people_in_the_dark_have_derivatives(x64):
    dark = psf.LearntFromOthers(30, X, key=KEY)

    def figures(parts):
        problem = parts["model"], X, Y, psf.Rational(cost_weight=1.0), psf.Mahalanobis(np.ones(4))
        loss = partial(psf.loss, *problem, temperature=0.3)
        return {"checks": loss(checks=parts["checks"]).sum(), "dark": loss(perceived=dark).sum()}

    parts = {"model": linear(), "checks": psf.SpotChecks(0.1, 0.5, [True, False, False, False])}
    assert_gradients_are_right(
        figures, as_arrays(parts), ("checks", "dark"), zero={("dark", "checks")}
    )


@pytest.mark.slow
def test_the_loss_on_a_graph_follows_the_moves_of_the_others(x64):
    graph, nodes = messy(2, ROWS), np.arange(0, ROWS, 2)

    def figures(parts):
        people = parts["agent"], psf.Mahalanobis(parts["cost"])
        losses = psf.graph.loss(parts["model"], parts["rows"], Y, graph, *people, nodes=nodes)
        return {"loss": losses.sum()}

    parts = {
        "model": psf.graph.LinearConv([1.0, 0.7, -0.4, 0.3], 0.1),
        "cost": np.ones(4),
        "agent": psf.Rational(cost_weight=1.7),
        "rows": X,
    }
    assert_gradients_are_right(figures, as_arrays(parts))


def test_a_gradient_that_would_be_wrong_is_refused():
    agent, cost = psf.Rational(cost_weight=1.0), psf.Mahalanobis(np.ones(4))
    with pytest.raises(ValueError, match="only in the model"):
        jax.grad(lambda cost: psf.loss(linear(), X, Y, agent, cost, None, "frozen").sum())(cost)

    def through_a_sign(weights):
        return psf.distance(lambda row: jnp.sign(row @ weights), X, cost).sum()

    with pytest.raises(ValueError, match="score is flat"):
        jax.eval_shape(jax.grad(through_a_sign), jnp.ones(4))


def test_a_power_of_a_weight_of_zero_has_a_finite_gradient():
    def loss(weights):
        people = psf.Rational(cost_weight=1.0), Minkowski(3.0)
        return psf.loss(psf.Linear(weights, -1.0), X, Y, *people).sum()

    at, with_slope = np.array([1.0, 0.5, 0.0, 0.0]), jax.jit(jax.value_and_grad(loss))
    steps = 0.01 * np.eye(4)
    numeric = [(with_slope(at + step)[0] - with_slope(at - step)[0]) / 0.02 for step in steps]
    np.testing.assert_allclose(with_slope(at)[1], numeric, atol=0.02)


def test_labels_that_tracing_hides_from_the_checks_give_nan():
    people = psf.Rational(cost_weight=1.0), psf.Mahalanobis(np.ones(4))

    @jax.jit
    def figures(y):
        slope = jax.grad(lambda model: psf.loss(model, X, y, *people).sum())(linear())
        accuracy = psf.evaluate(linear(), X, y, *people).accuracy
        return jnp.array([slope.bias, accuracy, psf.social_burden(linear(), X, y, people[1])])

    assert np.isfinite(figures(Y * 1.0)).all()
    assert np.isnan(figures(Y * 0.3)).all()
