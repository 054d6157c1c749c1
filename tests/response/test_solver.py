"""A user's own solvers, through the public protocol alone."""

import re
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import prosf_jax as psf
from tests.support import ROOT, oracle
from tests.support.problems import COST, KEY, MIXED, RATIONAL, FirstFeature, X, Y

MODEL, OPTIONS = psf.Linear([1.0, 0.5, 0.5], -2.0), {"cost_weight": 0.3, "noise": 0.1}
PROSPECT = psf.Prospect(**OPTIONS)
FIRST_ONLY = psf.Rules(frozen=[False, True, True])


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class BothSides(FirstFeature):
    def cheapest_rejected(self, instance):
        fall = (1e-4 + instance.score) / instance.model.weights[0]
        return instance.move_to(instance.x.at[:, 0].add(-fall))


def test_one_method_serves_every_agent_who_acts_on_distance():
    rejected = np.asarray(MODEL(X) < 0)
    for agent in RATIONAL, PROSPECT:
        ours = jax.jit(psf.best_response)(MODEL, X, agent, COST, solver=FirstFeature())
        exact = psf.best_response(MODEL, X, agent, COST, rules=FIRST_ONLY)
        assert ours.moved[rejected].mean() > 0.3
        assert not ours.moved[~rejected].any()
        np.testing.assert_allclose(ours.features[rejected], exact.features[rejected], atol=1e-3)


def test_accepted_agents_move_away_from_their_cheapest_rejection():
    response = psf.best_response(MODEL, X, PROSPECT, COST, solver=BothSides())
    accepted = np.flatnonzero(MODEL(X) >= 0)[:60]
    starts = np.asarray(MODEL(X))[accepted] * 0.1**0.5 / OPTIONS["noise"]
    spends = np.array([oracle.best_on_line(OPTIONS, start, 10.0)[1] for start in starts])
    assert (spends > 0).sum() > 5
    np.testing.assert_allclose(response.cost[accepted], spends, atol=3e-3)
    assert (response.features[:, 0] >= X[:, 0]).all()


def test_a_move_that_breaks_the_rules_is_not_made_and_is_reported():
    rules = psf.Rules(upper=[1.5, np.inf, np.inf])
    free, bound = (
        psf.best_response(MODEL, X, RATIONAL, COST, rules=limits, solver=FirstFeature())
        for limits in (None, rules)
    )
    beyond = np.asarray(free.moved & (free.features[:, 0] > 1.5))
    assert beyond.sum() > 100
    assert not (bound.moved | bound.converged)[beyond].any()
    np.testing.assert_array_equal(bound.features[~beyond], free.features[~beyond])


def test_training_descends_against_it():
    options = {"key": KEY, "steps": 100, "safeguard": False}
    trained = psf.train(MODEL, X, Y, RATIONAL, COST, solver=FirstFeature(), **options).model
    ours, theirs = (
        psf.evaluate(model, X, Y, RATIONAL, COST, solver=FirstFeature())
        for model in (trained, MODEL)
    )
    assert ours.accuracy > theirs.accuracy + 0.2


def class_in_the_manual(name):
    page = (ROOT / "docs/guides/extending.md").read_text()
    (source,) = re.findall(rf"@jax.*\n@data.*\nclass {name}\([\s\S]*?\n\n\n", page)
    names = {"jax": jax, "jnp": jnp, "np": np, "psf": psf, "dataclass": dataclass}
    names["__name__"] = __name__
    exec(source, names)
    return names[name]


@pytest.fixture(scope="module")
def from_the_manual():
    return class_in_the_manual("OneFeature")(step=0.25)


def test_a_solver_that_declares_a_horizon_is_told_how_far_to_look():
    horizons = []

    @jax.tree_util.register_dataclass
    @dataclass(frozen=True)
    class Watched(class_in_the_manual("Stepping")):
        def cheapest_accepted(self, instance):
            horizons.append(np.asarray(instance.horizon).tolist())
            return super().cheapest_accepted(instance)

    model, cost = psf.Linear([1.0], 0.0), psf.Mahalanobis([1.0])
    x = [[-0.9], [-4.9], [1.0]]
    response = psf.best_response(model, x, RATIONAL, cost, solver=Watched(0.25))
    assert horizons == [[2, 2, 0]]
    assert response.cost.tolist() == pytest.approx([1, 0, 0])
    # What people need does not depend on what they would pay, so that search has no horizon.
    metrics = psf.evaluate(model, x, [1, 1, 1], RATIONAL, cost, solver=Watched(0.25))
    assert horizons[-1] == [np.inf, np.inf, 0]
    assert metrics.social_burden == pytest.approx((1 + 5) / 3)


def test_with_a_score_rate_agents_who_believe_the_score_need_no_other_search():
    @jax.tree_util.register_dataclass
    @dataclass(frozen=True)
    class AtOneRate(BothSides):
        def score_rate(self, instance):
            return instance.model.weights[0] / jnp.sqrt(instance.cost.metric[0])

    agent = psf.Prospect(cost_weight=0.3, noise=None)
    ours = psf.best_response(MODEL, X, agent, COST, solver=AtOneRate())
    exact = psf.best_response(MODEL, X, agent, COST, rules=FIRST_ONLY)
    assert ours.moved.mean() > 0.2
    np.testing.assert_allclose(ours.features, exact.features, atol=1e-3)


@pytest.mark.slow
def test_the_manuals_solver_responds_evaluates_and_audits_alike(from_the_manual):
    x, y = (X[:200] - X[:200].mean(axis=0)) / X[:200].std(axis=0), Y[:200]
    model, cost = psf.Linear([0.5, -1.0, 0.2], -1.0), psf.Mahalanobis(jnp.ones(3))
    steps = np.ceil(np.maximum(-np.asarray(model(x)), 0) * 4) / 4
    response = psf.best_response(model, x, RATIONAL, cost, solver=from_the_manual)
    np.testing.assert_allclose(
        response.cost[steps != 2], (steps * (steps < 2))[steps != 2], atol=1e-5
    )

    metrics = psf.evaluate(model, x, y, MIXED, cost, solver=from_the_manual)
    default = psf.evaluate(model, x, y, MIXED, cost)
    assert metrics.moved < default.moved - 0.05
    frame = pd.DataFrame(10 * x + 3, columns=["a", "b", "c"])
    free = {name: {"lower": -np.inf, "upper": np.inf} for name in frame}
    for audited in (
        psf.Linear(model.weights / 10, model.bias - 0.3 * model.weights.sum()),
        lambda table: np.asarray(model((table.to_numpy() - 3) / 10)),
    ):
        audit = psf.audit(audited, frame, y, cutoff=0.0, rules=free, solver=from_the_manual)
        assert audit.errors["mixed"]["accuracy"] == pytest.approx(float(metrics.accuracy), abs=2e-3)
        assert audit.features[0]["column"] == "b"


def test_what_a_solver_cannot_do_is_named(from_the_manual):
    class Plain(FirstFeature):
        pass

    @jax.tree_util.register_dataclass
    @dataclass(frozen=True)
    class Undecided(FirstFeature):
        capabilities = psf.Capabilities(chooses=True)

    with pytest.raises(TypeError, match="Undecided declares that it chooses, but has no choose"):
        psf.best_response(MODEL, X, RATIONAL, COST, solver=Undecided())
    with pytest.raises(TypeError, match="Plain must be a pytree"):
        psf.best_response(MODEL, X, RATIONAL, COST, solver=Plain())
    with pytest.raises(TypeError, match="FirstFeature has no maximise_utility"):
        psf.best_response(
            MODEL, X, psf.Prospect(cost_weight=1, noise=None), COST, solver=FirstFeature()
        )
    with pytest.raises(TypeError, match="a Solver that JAX can trace"):
        psf.train(MODEL, X, Y, RATIONAL, COST, key=KEY, solver=from_the_manual)
    with pytest.raises(ValueError, match="runs on the host"):
        jax.jit(psf.best_response)(MODEL, X, RATIONAL, COST, solver=from_the_manual)
    with pytest.raises(ValueError, match="runs on the host"):
        psf.evaluate(MODEL, X, Y, RATIONAL, COST, solver=from_the_manual, devices=jax.devices())


@pytest.mark.slow
def test_a_solver_that_defines_the_game_also_judges_the_checkpoints():
    cost = psf.Mahalanobis([4.0, 0.1, 0.1])  # The features that it leaves alone are the cheap ones.
    problem = X, Y, RATIONAL, cost
    options = {"key": KEY, "steps": 40, "validation": 0, "solver": FirstFeature()}
    trained = psf.train(MODEL, *problem, **options)
    accuracy = psf.evaluate(trained.model, *problem, solver=FirstFeature()).accuracy
    assert trained.history.chosen.accuracy == pytest.approx(float(accuracy), abs=1e-4)
    assert accuracy > psf.evaluate(trained.model, *problem).accuracy + 0.2


@pytest.mark.slow
def test_a_menu_can_be_trained_against():
    menu = {"solver": psf.FiniteChoice(), "candidates": X[:, None] + np.diag([2.0, 0.1, 0.1])}
    problem = X, Y, RATIONAL, COST
    trained = psf.train(MODEL, *problem, key=KEY, steps=40, validation=0, **menu)
    accuracy = psf.evaluate(trained.model, *problem, **menu).accuracy
    assert trained.history.chosen.accuracy == pytest.approx(float(accuracy), abs=1e-4)
    assert accuracy > psf.evaluate(MODEL, *problem, **menu).accuracy + 0.01


def test_the_loss_does_not_jump_at_the_boundary_for_a_solver_with_one_method():
    x = np.array([[1.99, 0.0, 0.0], [2.01, 0.0, 0.0]])
    rejected, accepted = psf.loss(MODEL, x, [1, 1], RATIONAL, COST, solver=FirstFeature())
    assert accepted <= rejected < accepted + 0.01
    with pytest.raises(ValueError, match="with the solver FirstFeature there is none"):
        psf.loss(MODEL, x, [1, 1], RATIONAL, COST, None, "distance", solver=FirstFeature())
