"""The exact solvers, beside integer programming and the searches, on the rejected rows."""

import time
from collections.abc import Callable, Iterator
from functools import partial

import jax
import numpy as np
import xgboost

import prosf_jax as psf
from benchmarks.timing import once
from prosf_jax.data import Dataset, load
from prosf_jax.data.named.loans import loans
from prosf_jax.response.distances import check_instance
from prosf_jax.response.host.black_box import search_black_box
from prosf_jax.response.solvers.hosted import action_set_of
from tests.support.integer_programs import choices_of, counts_and_categories, least_terms

COLUMNS = {
    "rows": ",",
    "certified": ".2%",
    "microseconds_a_row": ",.1f",
    "against": "",
    "its_microseconds": ",.0f",
    "ratio": ",.0f",
    "its_share_within_5%": ".0%",
    "gradient_search_within_5%": ".0%",
}
_ANYONE = psf.Rational(cost_weight=1e-3)


def _timed(respond: Callable[[], psf.Response], repeats: int) -> tuple[psf.Response, float]:
    """The response, and the least time that it takes once it is compiled."""
    response = jax.block_until_ready(respond())
    return response, min(once(lambda: jax.block_until_ready(respond())) for _ in range(repeats))


def _distance(response: psf.Response) -> np.ndarray:
    return np.where(response.accepted, response.cost, np.inf)


def _hits(tried: np.ndarray, least: np.ndarray) -> float:
    return float(np.mean((tried <= 1.05 * least + 1e-6)[np.isfinite(least)]))


def _row(response: psf.Response, seconds: float, other: str, each: float) -> dict[str, object]:
    ours = seconds / len(response.cost)
    return {
        "rows": len(response.cost),
        "certified": float(np.mean(np.asarray(response.certified))),
        "microseconds_a_row": 1e6 * ours,
        "against": other,
        "its_microseconds": 1e6 * each,
        "ratio": each / ours,
    }


def discrete_linear(share: float, power: int, rows: int, sample: int) -> dict[str, object]:
    model, x, rules, prices = counts_and_categories(0, rows, share)
    x = x[np.asarray(model(x)) < 0]
    cost = psf.WeightedL1(prices) if power == 1 else psf.Mahalanobis(prices)
    respond = partial(psf.best_response, model, agent=_ANYONE, cost=cost, rules=rules)
    response, seconds = _timed(partial(respond, x), 3)
    weights = np.asarray(model.weights, float)
    needed = -np.asarray(model(x), float)
    least: list[float] = []
    programs = [list(choices_of(row, weights, prices, power)) for row in x[:sample]]
    theirs = once(lambda: least.extend(map(least_terms, programs, needed))) / len(programs)
    searched = _distance(respond(x[:sample], solver=psf.ProjectedGradient()))
    return _row(response, seconds, "milp", theirs) | {
        "case": f"linear, {'L1' if power == 1 else 'distance'}, {share:.0%} rejected",
        "gradient_search_within_5%": _hits(searched, np.array(least) ** (1 / power)),
    }


def boosted_trees(dataset: Dataset, trees: int, sample: int) -> dict[str, object]:
    """Of depth 4, under the data set's own rules, on held-out rows."""
    data = dataset.split()
    fitted = xgboost.XGBClassifier(n_estimators=trees, max_depth=4).fit(data.x_train, data.y_train)
    model = psf.Trees.load(fitted)
    x = data.x_test[fitted.predict(data.x_test) == 0]
    respond = partial(psf.best_response, agent=_ANYONE, cost=data.cost, rules=data.rules)
    response, seconds = _timed(partial(respond, model, x), 2)
    # The search borrows from accepted rows, so it is given some.
    people = np.r_[x[:sample], data.x_test[fitted.predict(data.x_test) == 1][:sample]]
    actions = action_set_of(check_instance(model, people, data.cost, data.rules, None))
    actions = jax.device_get(actions).take(slice(None))

    def margins(rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        moved = actions.take(rows).place(people[rows], points[:, np.newaxis])
        return fitted.predict(moved[:, 0], output_margin=True)

    start = time.perf_counter()
    tried = search_black_box(actions, margins, fitted.predict(people, output_margin=True), 0)
    theirs = time.perf_counter() - start
    count = min(sample, len(x))
    return _row(response, seconds, "black box", theirs / count) | {
        "case": f"{dataset.name}, {trees} trees",
        "its_share_within_5%": _hits(tried.cost[:count], _distance(response)[:count]),
    }


def run(*, quick: bool) -> Iterator[dict[str, object]]:
    if quick:
        yield discrete_linear(0.9, 1, 50, 5)
        yield boosted_trees(loans(0, 600), 5, 20)
        return
    for share, power in (0.5, 1), (0.98, 1), (0.5, 2), (0.98, 2):
        yield discrete_linear(share, power, 10_000, 100)
    for name in "adult", "credit":
        yield boosted_trees(load(name), 100, 300)
