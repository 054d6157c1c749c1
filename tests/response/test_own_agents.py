"""Any agent or cost gets its right response, or is refused with the condition that it breaks."""

from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import prosf_jax as psf
from tests.support.problems import BLANK, COST, KEY, RATIONAL, X, Y

WEIGHTS = np.array([1.0, 0.5, 0.5])
MODEL, EUCLIDEAN = psf.Linear(WEIGHTS, -2.0), psf.Mahalanobis(np.ones(3))
DISTANCES = -(X @ WEIGHTS - 2) / np.linalg.norm(WEIGHTS)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Custom:
    formula: object = field(metadata={"static": True})
    size: float = 1.0

    def utility(self, belief_before, belief_after, cost):
        return self.formula(self.size, belief_after, cost)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Convex(psf.Rational):
    def utility(self, belief_before, belief_after, cost):
        return super().utility(belief_before, belief_after, cost**2)


def step(prize, after, cost):
    return prize * (after >= 0) - cost


def performative(strength, after, cost):
    return after - cost / (2 * strength)


@pytest.mark.parametrize("strength", [0.001, 0.1, 100.0])
def test_a_linear_utility_moves_everyone_by_its_strength_times_the_weights(strength):
    for agent in psf.LinearUtility(strength), Custom(performative, strength):
        response = psf.best_response(MODEL, X, agent, psf.Squared(np.ones(3)))
        assert response.certified.all()
        expected = np.broadcast_to(strength * WEIGHTS, X.shape)
        np.testing.assert_allclose(response.features - X, expected, rtol=0.01)


@pytest.mark.slow
def test_the_gradient_search_finds_a_small_move_too():
    problem = MODEL, X[:64], psf.LinearUtility(0.001), psf.Squared(np.ones(3))
    response = psf.best_response(*problem, solver=psf.ProjectedGradient())
    np.testing.assert_allclose(response.features - X[:64], [0.001 * WEIGHTS] * 64, rtol=0.02)


def test_a_weak_linear_utility_still_moves_in_a_smooth_response():
    model = psf.Linear(0.3 * WEIGHTS, 0.0)
    options = psf.smooth_response(model, X, psf.LinearUtility(0.001), psf.Squared(np.ones(3)))
    assert options.weight[:, 1].min() > 0.999


def test_a_linear_utility_with_no_best_move_is_not_certified():
    assert not psf.best_response(MODEL, X, psf.LinearUtility(1.0), EUCLIDEAN).converged.any()


@pytest.mark.parametrize(
    ("agent", "travel"), [(Custom(step, 1.5), 1.5), (Convex(cost_weight=0.5), 2.0)]
)
def test_a_step_utility_has_its_own_travel(agent, travel):
    assert psf.travel(agent) == pytest.approx(travel, rel=1e-5)
    for respond in psf.best_response, jax.jit(psf.best_response):
        response = respond(MODEL, X, agent, EUCLIDEAN)
        assert response.certified.all()
        np.testing.assert_array_equal(response.accepted, travel > DISTANCES)
        np.testing.assert_allclose(response.cost, DISTANCES.clip(0) * response.moved, atol=1e-4)


def test_the_travel_of_a_step_utility_has_a_gradient_and_may_differ_by_row():
    slope = jax.grad(lambda weight: psf.travel(Convex(cost_weight=weight)))(0.5)
    assert slope == pytest.approx(-2.0, rel=1e-4)  # Of sqrt(2 / cost_weight).
    prizes = np.array([0.0, 1.0, 7.0])
    np.testing.assert_allclose(psf.travel(Custom(step, prizes)), prizes, rtol=1e-5)


@pytest.mark.slow
def test_training_anticipates_a_subclass_as_it_really_is():
    agent = Convex(cost_weight=0.1)
    trained = psf.train(BLANK, X, Y, agent, COST, key=KEY, steps=40, validation=0)
    accuracy = psf.evaluate(trained.model, X, Y, agent, COST).accuracy
    assert trained.history.chosen.accuracy == pytest.approx(float(accuracy), abs=1e-3)
    assert accuracy > 0.8


BROKEN = {
    "must not fall": lambda size, after, cost: jax.nn.sigmoid(-size * after) - cost,
    "must not rise": lambda size, after, cost: jax.nn.sigmoid(size * after) + 0.1 * cost,
    "must either": lambda size, after, cost: (after >= size) - cost,
    "must either be smooth": lambda size, after, cost: size * (after >= 0) + after / 9 - cost,
}


@pytest.mark.parametrize("condition", BROKEN)
def test_a_utility_that_breaks_a_condition_is_refused(condition):
    with pytest.raises(ValueError, match=f"the utility of Custom {condition}"):
        psf.best_response(MODEL, X, Custom(BROKEN[condition]), EUCLIDEAN)


def test_an_agent_who_wants_rejection_is_not_certified_when_traced_and_may_use_a_menu():
    agent = Custom(BROKEN["must not fall"], 5.0)
    traced = jax.jit(psf.best_response)(MODEL, X, agent, EUCLIDEAN)
    assert not (traced.certified | traced.converged).any()
    assert np.isnan(jax.jit(psf.loss)(MODEL, X[:8], Y[:8], agent, EUCLIDEAN)).all()
    menu = {"solver": psf.FiniteChoice(), "candidates": [[1.5, 0.0, 0.0], [2.5, 0.0, 0.0]]}
    chosen = psf.best_response(MODEL, [[2.1, 0.0, 0.0]], agent, psf.Squared(np.ones(3) / 9), **menu)
    assert chosen.features.tolist() == [[1.5, 0.0, 0.0]]


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Miscounted:
    formula: object = field(metadata={"static": True})
    size: float = 1.0

    def __call__(self, row, moved_row):
        return self.size * self.formula(EUCLIDEAN, row, moved_row)

    def cheapest_direction(self, weights):
        return weights


@pytest.mark.parametrize(
    ("condition", "formula"),
    [
        ("must double", lambda norm, row, moved: norm(row, moved) ** 2),
        ("must depend", lambda norm, row, moved: norm(row, moved) * (1 + row[0] ** 2)),
        ("no cheaper way", lambda norm, row, moved: norm(row * WEIGHTS, moved * WEIGHTS)),
    ],
)
def test_a_cheapest_direction_that_is_not_one_is_refused(condition, formula):
    with pytest.raises(ValueError, match=condition):
        psf.best_response(MODEL, X, RATIONAL, Miscounted(formula))
    traced = jax.jit(psf.best_response)(MODEL, X, RATIONAL, Miscounted(formula))
    assert not traced.certified.any()
    assert np.isnan(jax.jit(psf.distance)(MODEL, X, Miscounted(formula))).all()


def test_a_plain_function_is_read_again_when_a_variable_changes():
    settings = {"size": 1.0}
    menu = {"solver": psf.FiniteChoice(), "candidates": [[2.0, 0.0, 0.0]]}

    def cost(row, moved):
        return settings["size"] * jnp.abs(moved - row).sum()

    def model(row):
        return row @ (settings["size"] * WEIGHTS) - 2

    def outcome(row, moved, label):
        return label / settings["size"]

    def figures():
        return [
            psf.distance(MODEL, np.zeros((1, 3)), cost, **menu)[0],
            psf.best_response(model, np.ones((1, 3)), RATIONAL, COST, **menu).score[0],
            psf.evaluate(MODEL, X[:2], [1, 1], RATIONAL, COST, outcome=outcome).improved,
        ]

    assert figures() == [2.0, 0.0, 0.0]
    settings["size"] = 2.0
    assert figures() == [4.0, 2.0, -0.5]


def test_the_distance_loss_is_finite_if_nobody_travels():
    def loss(model):
        return psf.loss(model, X[:8], Y[:8], Custom(step, 0.0), EUCLIDEAN, None, "distance").sum()

    assert np.isfinite(jax.grad(loss)(MODEL).weights).all()


def test_a_subclass_of_a_model_must_be_a_pytree():
    class Unregistered(psf.Linear):
        pass

    with pytest.raises(TypeError, match="Unregistered must be a pytree"):
        psf.distance(Unregistered(WEIGHTS, 0.0), X, EUCLIDEAN)
