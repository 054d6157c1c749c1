"""Every solver obeys every rule, and a finite menu is chosen from as it should be."""

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

import prosf_jax as psf
from tests.support import oracle
from tests.support.problems import random_network

KEY = jax.random.key(0)
INDEX = np.arange(9)
MASKS = {
    "frozen": INDEX == 0,
    "increase_only": np.isin(INDEX, [1, 4]),
    "decrease_only": np.isin(INDEX, [2, 8]),
}
DISCRETE = {"integer": np.isin(INDEX, [4, 5]), "one_hot": [(6, 7, 8)]}
OPTIONS = {"cost_weight": 0.1, "noise": None}
# The rules hold however soon a search stops. How good its moves are is left to test_search.py.
BRIEF = psf.ProjectedGradient(starts=2, steps=25, rounds=4)
CASES = {
    "linear, rational": ("linear", psf.Rational(cost_weight=0.5), None),
    "network, distance, noisy": (
        "network",
        psf.Population([(1, psf.Prospect(cost_weight=0.15, noise=0.2))], move_noise=0.3),
        None,
    ),
    "network, score": ("network", psf.Prospect(**OPTIONS), BRIEF),
    "menu": ("network", psf.Prospect(**OPTIONS), psf.FiniteChoice()),
    "softmax": ("linear", psf.Prospect(cost_weight=0.1, noise=0.2), psf.FiniteChoice(tau=3.0)),
}


def random_rows(random, count):
    """Some lie outside their bounds, and some have no level of the category."""
    levels = np.eye(4)[random.choice(4, count, p=[0.3, 0.3, 0.3, 0.1]), :3]
    rows = random.normal(size=(count, 4)), random.integers(-1, 6, size=(count, 2)), levels
    return np.column_stack(rows).astype(np.float32)


@pytest.mark.parametrize(
    "case",
    [pytest.param(case, marks=pytest.mark.slow if "network" in case else ()) for case in CASES],
)
@settings(max_examples=15)
@given(seed=st.integers(0, 2**31))
def test_every_row_obeys_every_rule_and_beats_staying(case, seed):
    kind, agent, solver = CASES[case]
    random = np.random.default_rng(seed)
    x = random_rows(random, 64)
    lower = np.r_[-random.uniform(0, 2, 4), 0, 0.5, 0, 0, 0]
    limits = MASKS | {"lower": lower, "upper": np.r_[random.uniform(0, 2, 4), 4, 4.5, 1, 1, 1]}
    model = (
        random_network(random, x) if kind == "network" else psf.Linear(random.normal(size=9), 0.0)
    )
    metric = oracle.random_metric(random, 9, full=kind == "network")
    others = random_rows(random, 64 * 30).reshape(64, 30, 9)
    swapped = (random.random((64, 30, 7)) < 0.3)[..., np.minimum(INDEX, 6)]
    candidates = np.where(swapped, others, x[:, None])
    rules = psf.Rules(**limits, **DISCRETE)
    response = psf.best_response(
        model,
        x,
        agent,
        psf.Mahalanobis(metric),
        rules=rules,
        key=KEY,
        solver=solver,
        candidates=candidates,
    )

    after = np.asarray(response.features, float)
    for row, moved in zip(x.astype(float), after, strict=True):
        low, high = oracle.intervals(row, **limits)
        assert ((low <= moved) & (moved <= high)).all()
        assert (moved[4:] == moved[4:].round()).all()
        assert moved[6:].sum() == 1 or (moved[6:] == row[6:]).all()
    np.testing.assert_array_equal(after[~response.moved], x[~response.moved])
    assert response.moved.any()
    before, score = (np.asarray(jax.vmap(model)(rows), float) for rows in (x, response.features))
    paid = oracle.norm(after - x, metric)
    np.testing.assert_allclose(response.score, score, atol=1e-4)
    np.testing.assert_allclose(response.cost, paid, atol=1e-4)
    if isinstance(agent, psf.Rational):
        assert ((score >= 0) & (before < 0) & (paid < 4))[response.moved].all()
    elif case in ("network, score", "menu"):
        staying = oracle.utility(OPTIONS, before, before, 0.0)
        assert (oracle.utility(OPTIONS, before, score, paid) >= staying - 1e-5).all()


MENU = np.array([[-0.5], [0.2], [1.0], [2.0], [9.0]])
LINE, COST = psf.Linear([2.0], 0.0), psf.Mahalanobis([1.0])


def test_a_menu_gives_the_argmax_or_the_softmax_of_its_allowed_options():
    x, points = np.full((20_000, 1), -1.0), np.r_[-1.0, MENU[:-1, 0]]
    values = oracle.utility(OPTIONS, -2.0, 2 * points, points + 1)
    arguments = {"rules": psf.Rules(upper=[5.0]), "candidates": MENU, "key": KEY}
    best, drawn = (
        psf.best_response(
            LINE, x, psf.Prospect(**OPTIONS), COST, solver=psf.FiniteChoice(tau=tau), **arguments
        )
        for tau in (None, 5.0)
    )
    assert (best.features == points[values.argmax()]).all()
    shares = np.isclose(drawn.features, points[None]).mean(axis=0)
    np.testing.assert_allclose(shares, softmax(5 * values), atol=0.01)


def test_on_a_menu_agents_who_act_on_distance_ignore_the_scale_of_the_score():
    x, finite = [[-3.0], [-1.0], [-0.1]], {"solver": psf.FiniteChoice(), "candidates": MENU}
    rational = psf.best_response(LINE, x, psf.Rational(cost_weight=1.0), COST, **finite)
    np.testing.assert_allclose(rational.features[:, 0], [-3, 0.2, 0.2])
    agent = psf.Prospect(cost_weight=0.2, noise=0.05)
    for model in LINE, psf.Linear([1e-3], 0.0):
        # The cheapest accepted option feels like a coin toss, so they pay for the next.
        response = psf.best_response(model, x, agent, COST, **finite)
        np.testing.assert_allclose(response.features[:, 0], [-3, 1, 1])


def test_a_candidate_leads_the_search_to_a_region_that_nothing_else_would_find():
    def needle(row):
        return jax.numpy.maximum(0.01 - jax.numpy.sum((row - 1) ** 2), -0.01)

    problem = needle, np.zeros((1, 6)), psf.Rational(cost_weight=0.5), psf.Mahalanobis(np.ones(6))
    assert not psf.best_response(*problem, candidates=-np.ones((1, 6))).moved[0]
    response = psf.best_response(*problem, candidates=np.ones((1, 6)) + 0.03 * np.eye(1, 6))
    assert response.cost[0] == pytest.approx(6**0.5 - 0.1, abs=1e-3)


def test_a_search_needs_no_tuning_to_units_and_says_when_it_is_cut_short():
    random = np.random.default_rng(0)
    x = random.normal(size=(128, 3)).astype(np.float32)
    model, agent = random_network(random, x), psf.Rational(cost_weight=0.5)

    def respond(units, price, **options):
        scaled = jax.tree_util.Partial(rescaled, model, units)
        cost = psf.Mahalanobis((price / units) ** 2)
        return psf.best_response(
            scaled, x * units, psf.Rational(cost_weight=agent.cost_weight / price), cost, **options
        )

    plain, odd = respond(np.ones(3), 1.0), respond(np.array([1e-4, 1, 1e5]), 1e3)
    assert plain.converged.all()
    assert odd.converged.all()
    np.testing.assert_allclose(odd.utility, plain.utility, atol=1e-3)
    hasty = respond(np.ones(3), 1.0, solver=psf.ProjectedGradient(steps=1))
    assert hasty.converged[hasty.moved].mean() < 0.5
    assert hasty.accepted[hasty.moved].all()


def rescaled(model, units, row):
    return model(row / units)
