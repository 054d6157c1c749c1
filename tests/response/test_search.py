"""The general solver against dense grids, enumeration and the exact solver."""

import itertools
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.tree_util import Partial

import prosf_jax as psf
from tests.support import oracle
from tests.support.integer_programs import cheapest_against_relu
from tests.support.problems import network, random_network

pytestmark = pytest.mark.slow

CLOSE = 1e-3
PAPER = {"cost_weight": 0.15, "noise": None}
RATIONAL = psf.Rational(cost_weight=0.5)


def islands(centres, row):
    """Three separate accepted regions, around which the score is nearly flat."""
    return 10 * jnp.exp(-2 * jnp.sum((row[None] - centres) ** 2, axis=1)).sum() - 4


def network_and_islands(parameters, height, row):
    """One function for both kinds of model, so that they share their compiled searches."""
    return network(parameters, row) + height * islands(1.8 * jnp.eye(3, len(row)) - 0.6, row)


@partial(jax.jit, compiler_options={"xla_backend_optimization_level": 2})
def vmapped(model, points):
    """Always optimised: it is tiny, and it scores millions of points."""
    return jax.vmap(model)(points)


def scores_of(model, points):
    return np.asarray(vmapped(model, points), float)


def grid_of(d, size):
    axes = np.meshgrid(*[np.linspace(-4, 4, size, dtype=np.float32)] * d)
    return np.stack(axes, axis=-1).reshape(-1, d)


def ranked(model, points, above=-np.inf):
    """The points that score more than `above`, from the highest down, and their scores."""
    scores = scores_of(model, points)
    order = np.flatnonzero(scores > above)
    order = order[np.argsort(-scores[order])]
    return points.T.take(order, axis=1).T, scores[order]  # NumPy is quicker along long columns.


def frontier(points, scores, row, start, price):
    """The scores and costs of those `ranked` points that might be a row's best.

    Utility rises with the score and falls with the cost. So a point cannot win if it scores no more
    than the `start`, or if one that scores more is cheaper.
    """
    better = np.count_nonzero(scores > start)
    costs = price(points[:better] - row)
    unbeaten = np.flatnonzero(costs <= np.minimum.accumulate(costs))
    return scores[unbeaten], costs[unbeaten]


def shortfalls(model, x, cost, price, points, rules=None, points_of=None):
    """By how much each agent whom the points move does worse, in distance and in utility.

    Every row could move to any of the `points`, and to any of `points_of(row)`.
    """
    rational, prospect = (
        jax.device_get(psf.best_response(model, x, agent, cost, rules=rules))
        for agent in (RATIONAL, psf.Prospect(**PAPER))
    )
    starts = scores_of(model, x)
    ends = scores_of(model, prospect.features)
    assert (scores_of(model, rational.features)[rational.moved] >= 0).all()
    assert np.mean(rational.converged & prospect.converged) > 0.98
    shared = [] if points is None else [ranked(model, points)]
    distances, utilities = [], []
    for i, row in enumerate(x):
        of_row = [] if points_of is None else [ranked(model, points_of(row), starts[i])]
        frontiers = [frontier(*options, row, starts[i], price) for options in shared + of_row]
        scores, costs = np.concatenate(frontiers, axis=1)
        nearest = costs[scores >= 0].min(initial=np.inf)
        if starts[i] < 0 and nearest < 3.9:
            paid = price(rational.features[i] - row) if rational.moved[i] else np.inf
            distances.append(paid - nearest)
        values = oracle.utility(PAPER, starts[i], scores[costs < 6], costs[costs < 6])
        best = values.max(initial=-np.inf)
        staying = oracle.utility(PAPER, starts[i], starts[i], 0.0)
        got = oracle.utility(PAPER, starts[i], ends[i], price(prospect.features[i] - row))
        assert got >= staying - 1e-5
        if best > staying + 1e-5:
            utilities.append(best - got)
    return distances, utilities


def mahalanobis_shortfalls(model, x, metric, points, rules=None, points_of=None):
    price = partial(oracle.norm, metric=metric)
    return shortfalls(model, x, psf.Mahalanobis(metric), price, points, rules, points_of)


def assert_close(results, least):
    for gaps in zip(*results, strict=True):
        gaps = np.concatenate(gaps)
        print(f"{np.mean(gaps < CLOSE):.2%} of {len(gaps)}; worst {gaps.max():.2g}")
        assert len(gaps) >= least
        assert np.mean(gaps < CLOSE) >= 0.99


@pytest.mark.parametrize(
    ("kind", "d"), [("network", 2), ("network", 3), ("islands", 2), ("islands", 3)]
)
def test_nonlinear_models_match_a_dense_grid(kind, d):
    grid = grid_of(d, 250 if d == 2 else 50)
    results = []
    for seed in range(3):
        random = np.random.default_rng(seed)
        x = random.normal(size=(128, d)).astype(np.float32)
        if kind == "network":
            model = Partial(network_and_islands, *random_network(random, x).args, 0.0)
        else:
            flat = jax.tree.map(jnp.zeros_like, random_network(np.random.default_rng(0), x))
            model = Partial(network_and_islands, *flat.args, 1.0)
        metric = oracle.random_metric(random, d, full=True)
        results.append(mahalanobis_shortfalls(model, x, metric, grid))
    assert_close(results, 150)


def test_a_users_cost_with_kinks_and_bounds_matches_a_dense_grid():
    def price(step, numpy=np):
        return (numpy.maximum(step, 0) + 2 * numpy.maximum(-step, 0) + 0.2 * step**2).sum(axis=-1)

    limits = {"lower": np.array([-1.5, -np.inf]), "upper": np.array([1.0, 1.2])}
    offsets = np.asfortranarray(grid_of(2, 241) * 0.75)
    cost = Partial(lambda row, moved: price(moved - row, jnp))

    def points_of(row):
        return np.clip(row + offsets, *oracle.intervals(row, **limits))

    results = []
    for seed in range(3):
        random = np.random.default_rng(seed)
        x = random.normal(size=(128, 2)).astype(np.float32)
        model = random_network(random, x)
        results.append(shortfalls(model, x, cost, price, None, psf.Rules(**limits), points_of))
    assert_close(results, 100)


@pytest.mark.parametrize("continuous", [False, True], ids=["discrete", "mixed"])
@pytest.mark.parametrize("kind", ["linear", "full metric", "network"])
def test_integer_and_one_hot_features_match_enumeration(kind, continuous):
    # One continuous feature, two counts and two categories.
    upper = np.r_[2.0, 6, 4, np.ones(6)]
    rules = psf.Rules(
        lower=np.r_[-2.0, np.zeros(8)],
        upper=upper,
        frozen=np.r_[not continuous, np.zeros(8, bool)],
        integer=np.isin(np.arange(9), [1, 2]),
        one_hot=[(3, 4, 5), (6, 7, 8)],
    )
    options = itertools.product(range(7), range(5), np.eye(3), np.eye(3))
    settings = np.array([np.r_[0, a, b, c, e] for a, b, c, e in options], np.float32)

    def with_amounts(values):
        points = np.tile(settings, (len(values), 1))
        points[:, 0] = np.repeat(values, len(settings))
        return points

    def points_of(row):
        return with_amounts(row[:1])

    points = with_amounts(np.linspace(-2, 2, 160)) if continuous else None
    results = []
    for seed in range(3):
        random = np.random.default_rng(seed)
        x = settings[random.integers(len(settings), size=128)]
        x[:, 0] = random.uniform(-2, 2, len(x))
        weights = random.normal(size=9)
        model = (
            random_network(random, x)
            if kind == "network"
            else psf.Linear(weights, -np.quantile(x @ weights, 0.7))
        )
        metric = oracle.random_metric(random, 9, kind == "full metric") / 2
        results.append(mahalanobis_shortfalls(model, x, metric, points, rules, points_of))
    assert_close(results, 100)


def test_too_many_integers_to_try_them_all_still_match_enumeration():
    settings = np.array(list(itertools.product(range(8), repeat=5)), np.float32)
    rules = psf.Rules(lower=np.zeros(5), upper=np.full(5, 7), integer=np.ones(5, bool))
    results = []
    for seed in range(3):
        random = np.random.default_rng(seed)
        x = settings[random.integers(len(settings), size=128)]
        model = random_network(random, x)
        metric = oracle.random_metric(random, 5, False) / 4
        results.append(mahalanobis_shortfalls(model, x, metric, settings, rules))
    assert_close(results, 100)


@pytest.mark.parametrize("kind", ["full metric", "bounds", "l1"])
def test_in_fifty_dimensions_it_matches_the_exact_solver(kind):
    random = np.random.default_rng(0)
    x = random.normal(size=(256, 50)).astype(np.float32)
    model = psf.Linear(random.normal(size=50) / 2, -1.0)
    cost = psf.Mahalanobis(oracle.random_metric(random, 50, kind == "full metric"))
    if kind == "l1":
        cost = psf.WeightedL1(random.uniform(0.2, 1, 50), down=random.uniform(0.2, 1, 50))
    rules = None if kind == "full metric" else psf.Rules(lower=-np.ones(50), upper=np.ones(50))
    for agent in RATIONAL, psf.Prospect(**PAPER), psf.Prospect(cost_weight=0.2, noise=0.05):
        exact, general = (
            psf.best_response(model, x, agent, cost, rules=rules, solver=solver)
            for solver in (None, psf.ProjectedGradient())
        )
        gaps = np.abs(exact.utility - general.utility)
        print(f"worst {gaps.max():.2g}; converged {general.converged.mean():.2%}")
        assert exact.moved.mean() > 0.2
        assert np.mean(gaps < CLOSE) >= 0.99
        assert np.mean(general.converged & (exact.accepted == general.accepted)) >= 0.99


def test_under_an_l1_cost_a_relu_network_matches_integer_programming():
    random = np.random.default_rng(0)
    x, prices = random.uniform(-1, 1, (40, 10)).astype(np.float32), random.uniform(0.5, 2, 10)
    inner, outer = (random.normal(size=(10, 12)), random.normal(size=12)), random.normal(size=12)
    scores = np.maximum(x @ inner[0] + inner[1], 0) @ outer
    layers = [inner, (outer[:, None], -np.quantile(scores, [0.9]))]
    box = -np.ones(10), np.ones(10)
    rules = psf.Rules(lower=box[0], upper=box[1])
    model = Partial(lambda row: (jax.nn.relu(row @ inner[0] + inner[1]) @ outer + layers[1][1])[0])
    distances = psf.distance(model, x, psf.WeightedL1(prices), rules)
    excess = [
        paid / cheapest_against_relu(layers, row, prices, *box) - 1
        for row, paid in zip(x, distances, strict=True)
        if paid > 0
    ]
    assert len(excess) == 36
    assert min(excess) > -2e-3
    assert np.mean(np.less(excess, 0.01)) >= 0.97


def test_with_a_numeric_noise_only_the_decisions_matter():
    random = np.random.default_rng(0)
    x = random.normal(size=(1024, 3)).astype(np.float32)
    model, agent = random_network(random, x), psf.Prospect(cost_weight=3**-0.7, noise=0.05)

    def score(model, squashed, row):
        return jnp.where(squashed > 0, jnp.tanh(2 * model(row)), model(row))

    plain, other = (
        psf.best_response(Partial(score, model, squashed), x, agent, psf.Mahalanobis(np.ones(3)))
        for squashed in (0.0, 1.0)  # Numbers are traced, so one program serves both.
    )
    print(f"changed {np.mean(plain.moved != other.moved):.2%}")
    assert plain.moved.mean() > 0.3
    assert np.mean(plain.moved != other.moved) < 0.01
    assert np.mean(plain.accepted != other.accepted) < 0.01
