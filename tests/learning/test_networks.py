"""Training when responses take a search."""

import jax
import numpy as np
import pytest
from jax.tree_util import Partial

import prosf_jax as psf
from tests.support.problems import COST, KEY, RATIONAL, X, Y, table

PAPER = psf.Prospect(cost_weight=0.3, noise=None)


def held_out(model, agent, rules=None):
    return float(psf.evaluate(model, *table(1, 512), agent, COST, rules=rules).accuracy)


@pytest.fixture(scope="module")
def undefended():
    blank = psf.MLP(3, hidden=(8,), key=KEY)
    agent = psf.Prospect(cost_weight=0.3, noise=0.05)
    return psf.baselines(blank, X[:512], Y[:512], agent, COST, key=KEY)["undefended"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("objective", "agent"),
    [
        ("decision", RATIONAL),
        ("frozen", RATIONAL),
        ("response", RATIONAL),
        ("response", PAPER),
        ("decision", PAPER),
    ],
)
def test_every_objective_trains_an_mlp(undefended, objective, agent):
    before = jax.tree.map(np.array, undefended)
    options = {
        "objective": objective,
        "safeguard": False,
        "steps": 150,
        "rounds": 10 if objective == "frozen" else 1,  # Only frozen responses need renewing.
        "batch_size": 128,
    }
    trained = psf.train(undefended, X[:512], Y[:512], agent, COST, key=KEY, **options)
    assert isinstance(trained.model, psf.MLP)
    gain = held_out(trained.model, agent) - held_out(undefended, agent)
    print(objective, gain)
    assert gain > 0.1
    jax.tree.map(np.testing.assert_array_equal, undefended, before)


def quadratic(parameters, row):
    return parameters[0] @ row + parameters[1] @ row**2


@pytest.mark.slow
def test_any_pytree_model_trains_and_a_plain_function_is_refused():
    start = Partial(quadratic, np.zeros((2, 3), np.float32))
    trained = psf.train(
        start, X[:512], Y[:512], RATIONAL, COST, key=KEY, steps=100, rounds=1, validation=0
    )
    assert held_out(trained.model, RATIONAL) > 0.8
    with pytest.raises(TypeError, match="pytree of floating-point arrays"):
        psf.train(lambda row: row[0], X, Y, RATIONAL, COST, key=KEY)


def test_training_knows_that_a_flag_cannot_be_half_flipped():
    # The flag is the label. A whole flip costs more than anyone will pay, but half of one does not.
    x = np.column_stack([Y, X[:, 0]])
    rules = psf.Rules(integer=[1, 0], lower=[0, -9], upper=[1, 9])
    cost = psf.Mahalanobis([4.1, 1])
    trained = psf.train(
        psf.Linear([0, 0], 0), x, Y, RATIONAL, cost, rules=rules, key=KEY, steps=200
    )
    assert trained.history.chosen.accuracy > 0.99
