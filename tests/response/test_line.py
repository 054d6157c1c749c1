"""The linear best response against brute force."""

import jax
import numpy as np
import pytest

import prosf_jax as psf
from prosf_jax.response.effort import newton, plan
from tests.support import oracle

pytestmark = pytest.mark.optimised

SHORTFALL = 1e-4


def respond(*problem, **options):
    """In NumPy arrays, since every index into a JAX array runs a program."""
    return jax.device_get(jax.jit(psf.best_response)(*problem, **options))


def respond_without_jit(*problem, **options):
    """The plan is then a program of its own, which is shared and holds only one way to plan."""
    return jax.device_get(psf.best_response(*problem, **options))


def random_problem(random, d, full, rows=60):
    weights = random.normal(size=d) * np.exp(random.uniform(-1, 2))
    x = (random.normal(size=(rows, d)) * np.geomspace(0.05, 2, rows)[:, None]).astype(np.float32)
    return weights, 0.1 * random.normal(), x.astype(float), oracle.random_metric(random, d, full)


def random_rules(random, d):
    kind = np.r_[0, 0, random.permutation(np.arange(d - 2) % 3 + 1)] if d > 2 else np.zeros(d)
    kind.sort()  # The masks are static, so keeping them fixed saves compiling.
    return {
        "lower": np.where(random.random(d) < 0.8, -random.uniform(0.1, 1.5, d), -np.inf),
        "upper": np.where(random.random(d) < 0.8, random.uniform(0.1, 1.5, d), np.inf),
        "frozen": kind == 1,
        "increase_only": kind == 2,
        "decrease_only": kind == 3,
    }


def check_line(options, response, x, starts, rate, metric):
    """The moves that were made are worth what the best point of a dense grid is worth."""
    paid = oracle.norm(np.asarray(response.features, float) - x, metric)
    got = oracle.utility(options, starts, starts + rate * paid, paid)
    best = np.array([oracle.best_on_line(options, start, rate)[0] for start in starts])
    assert (best - got).max() < SHORTFALL
    assert (got >= oracle.utility(options, starts, starts, 0.0) - 1e-6).all()
    np.testing.assert_allclose(response.utility, got, atol=5e-5)
    np.testing.assert_allclose(response.cost, paid, atol=1e-4, rtol=1e-5)
    assert response.converged.all()
    return paid


@pytest.mark.parametrize(
    ("full", "belief", "fixed"),
    [
        (True, "score", {}),
        (False, "distance", {}),
        (True, "distance", {"weighting": "prelec", "eta": 0.8, "bins": 3}),
        (False, "score", {"gamma_loss": 0.3, "cost_is_loss": False}),
    ],
)
def test_no_point_on_the_line_is_better(full, belief, fixed):
    movers = 0
    for seed in range(25):
        random = np.random.default_rng(seed)
        weights, bias, x, metric = random_problem(random, 5, full)
        noise = None if belief == "score" else float(np.exp(random.uniform(-5, 0)))
        options = oracle.random_options(random, noise=noise, **fixed)
        response = respond(
            psf.Linear(weights, bias), x, psf.Prospect(**options), psf.Mahalanobis(metric)
        )
        s = np.sqrt(weights @ np.linalg.solve(metric if full else np.diag(metric), weights))
        rate = s if noise is None else 1 / noise
        paid = check_line(options, response, x, (x @ weights + bias) * rate / s, rate, metric)
        # By Cauchy-Schwarz, only the cheapest direction gains s per unit of cost.
        np.testing.assert_allclose(
            (response.features - x) @ weights, s * paid, atol=1e-4, rtol=1e-4
        )
        movers += response.moved.sum()
    assert 300 < movers < 1400


@pytest.mark.parametrize("bounded", [False, True])
def test_no_point_in_the_plane_is_better(bounded):
    movers = 0
    for seed in range(12):
        random = np.random.default_rng(seed)
        weights, bias, x, metric = random_problem(random, 2, not bounded, rows=20)
        weights[1] *= 1e-4 if seed % 4 == 0 else 1  # A feature that hardly counts makes a kink.
        limits = random_rules(random, 2) if bounded else {}
        options = oracle.random_options(random, noise=None)
        response = respond(
            psf.Linear(weights, bias),
            x,
            psf.Prospect(**options),
            psf.Mahalanobis(metric),
            rules=psf.Rules(**limits),
        )
        offsets = np.sinh(np.linspace(-5, 5, 201)) / 10
        steps = np.stack(np.meshgrid(offsets, offsets), axis=-1).reshape(-1, 2)
        for row, moved in zip(x, np.asarray(response.features, float), strict=True):
            # Points all over the plane, and a finer patch around the answer.
            points = np.r_[[moved], row + steps, moved + steps / 100]
            points = np.clip(points, *oracle.intervals(row, **limits))
            assert (points[0] == moved).all()
            scores, costs = points @ weights + bias, oracle.norm(points - row, metric)
            values = oracle.utility(options, row @ weights + bias, scores, costs)
            assert values.max() - values[0] < SHORTFALL
        assert response.converged.all()
        movers += response.moved.sum()
    assert movers > 40


@pytest.mark.parametrize("rules", ["frozen", "box", "wide box"])
def test_distances_under_rules_match_a_general_optimiser(rules):
    stuck, d = 0, 20 if rules == "wide box" else 5  # A wide path is walked in another way.
    for seed in range(6):
        random = np.random.default_rng(seed)
        weights, bias, x, metric = random_problem(random, d, rules == "frozen", rows=40)
        limits = {"frozen": np.arange(d) % 2 == 1} if rules == "frozen" else random_rules(random, d)
        model, cost = psf.Linear(weights, bias), psf.Mahalanobis(metric)
        options = oracle.random_options(random, noise=0.1)
        rational, prospect = (
            respond_without_jit(model, x, agent, cost, rules=psf.Rules(**limits))
            for agent in (psf.Rational(cost_weight=1.0), psf.Prospect(**options))
        )
        free = ~np.asarray(limits["frozen"], bool)  # An accepted row's distance holds the rest.
        among_free = (metric if metric.ndim == 2 else np.diag(metric))[np.ix_(free, free)]
        s = np.sqrt(weights[free] @ np.linalg.solve(among_free, weights[free]))
        for i, row in enumerate(x):
            score = row @ weights + bias
            box = oracle.intervals(row, **limits)
            delta = -score / s if score >= 0 else oracle.distance(weights, bias, row, metric, *box)
            assert rational.moved[i] == (0 < delta < 2)
            assert rational.utility[i] == pytest.approx(max(1 - max(delta, 0), -1), abs=SHORTFALL)
            if np.isinf(delta):
                stuck += 1
                assert not prospect.moved[i]
            elif delta > 0 or prospect.moved[i]:
                best, spend = oracle.best_on_line(options, -delta / 0.1, 10.0)
                assert prospect.utility[i] == pytest.approx(best, abs=SHORTFALL)
                assert prospect.cost[i] < spend + 0.01
                assert prospect.accepted[i] == (spend > delta)
    assert rules == "wide box" or (stuck > 0) == (rules == "box")


def test_acceptance_from_three_separate_intervals():
    options = {"cost_weight": 3**-0.7, "noise": 0.2, "kappa": 1.8, "gamma": 0.65}
    x = np.linspace(-0.5, 0.3, 600, dtype=np.float32).astype(float)[:, None]
    model, cost = psf.Linear([1.0], 0.0), psf.Mahalanobis([1.0])
    response = respond_without_jit(model, x, psf.Prospect(**options), cost)
    check_line(options, response, x, x[:, 0] * 5, 5.0, np.ones(1))
    assert np.sum(np.diff(np.asarray(response.accepted, int)) == 1) == 3


@jax.jit
def search(*problem):
    return plan._reaching(plan._scanned(*problem), *problem)


def test_the_marginal_benefit_is_log_concave_wherever_newton_is_trusted():
    beliefs, stakes = np.linspace(-14, 14, 561)[:, None], np.r_[0, np.geomspace(1e-4, 1e4, 81)]

    def most_convex(gamma):
        hope, fear = (oracle.weight(side * beliefs, gamma, oracle.DEFAULTS) for side in (1, -1))
        return np.diff(np.log(np.diff(hope - stakes * fear, axis=0)), 2, axis=0).max()

    assert max(map(most_convex, np.linspace(newton.LEAST_CONCAVE_GAMMA, 1, 22))) < 1e-7
    assert most_convex(0.55) > 1e-5


def test_newton_finds_what_the_search_finds():
    random, count = np.random.default_rng(0), 20_000
    agent = psf.Prospect(
        cost_weight=np.exp(random.uniform(-9, 1, count)),
        noise=None,
        alpha=random.uniform(0.1, 1, count),
        beta=random.uniform(0.1, 1.2, count).clip(max=1),
        kappa=np.exp(random.uniform(-2, 3, count)),
        gamma=random.uniform(newton.LEAST_CONCAVE_GAMMA + 1e-6, 1.05, count).clip(max=1),
    )
    start = np.sinh(random.uniform(-8, 5, count)).astype(np.float32)
    problem = agent, start, np.exp(random.uniform(-3, 6, count)).astype(np.float32), start
    planned, searched = plan.plan(*problem), search(*problem)
    assert planned.converged.all()
    assert 0.2 < np.mean(searched.advantage > 0) < 0.8
    np.testing.assert_allclose(planned.advantage.clip(0), searched.advantage.clip(0), atol=1e-5)


def test_the_table_is_as_exact_as_the_search():
    x = (
        (np.sinh(np.linspace(-7, 4, plan._LEAST_ROWS)) / 20)
        .astype(np.float32)
        .astype(float)[:, None]
    )
    model, cost, trusted = psf.Linear([1.0], 0.0), psf.Mahalanobis([1.0]), []
    build = jax.jit(plan._build, static_argnums=0)
    for seed in range(24):
        random = np.random.default_rng(seed)
        options = oracle.random_options(random, noise=float(np.exp(random.uniform(-4, -1))))
        agent, rate = psf.Prospect(**options), 1 / options["noise"]
        response = respond(model, x, agent, cost)
        trusted.append(bool(build(newton.applies(agent), agent, np.float32(rate))[1]))
        starts = (x[::8, 0] * rate).astype(np.float32)
        searched = search(agent, starts, np.float32(rate), starts)
        np.testing.assert_allclose(
            response.utility[::8], searched.staying + searched.advantage.clip(0), atol=2e-5
        )
        # Brute force on a spread of rows, and on both sides of every jump.
        jumps = np.flatnonzero(np.diff(response.moved))
        some = np.r_[np.arange(0, len(x), 3200), jumps, jumps + 1]
        subset = jax.tree.map(lambda leaf, some=some: np.asarray(leaf)[some], response)
        check_line(options, subset, x[some], x[some, 0] * rate, rate, np.ones(1))
    assert 8 < sum(trusted) < len(trusted)  # Both the table and its fallback were used.


def test_each_agent_answers_with_its_own_parameters():
    random = np.random.default_rng(0)
    people = [oracle.random_options(random, noise=random.uniform(0.02, 0.5)) for _ in range(300)]
    agent = psf.Prospect(**{name: [person[name] for person in people] for name in people[0]})
    x = random.normal(size=(300, 1)) / 2
    response = respond(psf.Linear([1.0], 0.0), x, agent, psf.Mahalanobis([1.0]))
    best = [
        oracle.best_on_line(p, row[0] / p["noise"], 1 / p["noise"])[0]
        for p, row in zip(people, x, strict=True)
    ]
    np.testing.assert_allclose(response.utility, best, atol=SHORTFALL)


@pytest.mark.parametrize("kind", ["full", "diagonal", "bounded"])
@pytest.mark.parametrize("d", [3, 200])
def test_every_rational_mover_is_accepted_when_scored_again(kind, d):
    for seed, (scale, offset) in enumerate([(1, 0), (1e-3, 0), (1e3, 0), (1, 300)]):
        random = np.random.default_rng(seed)
        x = (random.normal(size=(4000, d)) + offset).astype(np.float32)
        weights = (np.abs(random.normal(size=d)) * scale).astype(np.float32)
        model = psf.Linear(weights, -offset * weights.sum())
        rules = psf.Rules(upper=np.full(d, offset + 1.0)) if kind == "bounded" else None
        cost = psf.Mahalanobis(oracle.random_metric(random, d, kind == "full"))
        response = respond(model, x, psf.Rational(cost_weight=0.5), cost, rules=rules)
        moved, bias = np.asarray(response.features)[response.moved], np.asarray(model.bias)
        assert len(moved) > 1000
        assert response.accepted[response.moved].all()
        one_by_one = np.cumsum(moved * weights, axis=1)[:, -1]
        for total in moved @ weights, one_by_one, moved.astype(float) @ weights:
            assert (total + bias >= 0).all()
        assert (jax.vmap(model)(response.features)[response.moved] >= 0).all()
