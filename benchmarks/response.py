"""Linear best responses, beside a pass that only scores the rows and writes them back."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import prosf_jax as psf
from benchmarks.suites import Row
from benchmarks.timing import compare
from prosf_jax.agents.agent import Agent, noise_of, take

FEATURES = 32
_BOUND = 2.0
_CHECKED = 100  # The rows whose responses are compared with a search of the path.
COLUMNS = {
    "rows": ",",
    "seconds": ".3f",
    "floor_seconds": ".3f",
    "ratio": ".2f",
    "target": "",
    "compile_seconds": ".1f",
    "peak_gigabytes": ".1f",
    "moved": ".0%",
    "shortfall": ".0e",
}


class Case(NamedTuple):
    """`target` is the ratio to the floor that the response should stay under."""

    name: str
    agent: Agent
    target: float | None
    rules: psf.Rules | None = None


@jax.jit
def _floor(model: psf.Linear, x: Array) -> tuple[Array, Array]:
    """The least that any response does: read each row, score it, and write out a new row."""
    score = model(x)
    return x + score[:, jnp.newaxis] * model.weights, score


def _shortfall(
    model: psf.Linear, x: np.ndarray, agent: Agent, bounded: bool, moved: np.ndarray
) -> float:
    """The most utility that any of these agents loses to the best of 4,000 points on its path."""
    weights = np.asarray(model.weights, float)
    score = np.asarray(model(x), float)
    # Axis 0 runs along the path. It begins with staying, and the actual response is put last.
    lengths = np.r_[0, np.geomspace(1e-4, 10, 4000)][:, np.newaxis, np.newaxis]
    points = x + lengths * weights
    if bounded:
        points = points.clip(np.minimum(x, -_BOUND), np.maximum(x, _BOUND))
    points = np.concatenate([points, moved[np.newaxis]])
    costs = np.linalg.norm(points - x, axis=-1)
    scores = points @ weights + float(model.bias)
    noise = noise_of(agent)
    if noise is None:
        beliefs = scores
    else:
        to_boundary = [np.interp(0, scores[:-1, row], costs[:-1, row]) for row in range(len(x))]
        distance = np.where(score < 0, to_boundary, -score / np.linalg.norm(weights))
        beliefs = (costs - distance) / noise
    utilities = np.asarray(agent.utility(jnp.asarray(beliefs[0]), beliefs, costs))
    return float((utilities.max(axis=0) - utilities[-1]).max())


def _cases(kappas: np.ndarray) -> list[Case]:
    usual = psf.Prospect(cost_weight=3**-0.7, noise=0.05)
    varied = psf.Prospect(cost_weight=3**-0.7, noise=0.05, kappa=kappas)
    box = psf.Rules(lower=np.full(FEATURES, -_BOUND), upper=np.full(FEATURES, _BOUND))
    return [
        Case("prospect", usual, target=1.2),
        Case("rational", psf.Rational(cost_weight=2 / 3), target=None),
        Case("prospect, the paper's belief", psf.Prospect(cost_weight=0.2, noise=None), target=1.2),
        Case("prospect, bounds", usual, target=2.5, rules=box),
        Case("prospect, per-agent kappa", varied, target=1.7),
    ]


def run(*, quick: bool) -> Iterator[Row]:
    rows = 10_000 if quick else 1_000_000
    repeats = 3 if quick else 41
    random = np.random.default_rng(0)
    x = jnp.asarray(random.standard_normal((rows, FEATURES), np.float32))
    model = psf.Linear(3 * random.normal(size=FEATURES) / np.sqrt(FEATURES), 0.0)
    cost = psf.Mahalanobis(np.ones(FEATURES))
    cases = _cases(kappas=random.uniform(1.75, 2.75, rows))
    if quick:
        cases = cases[:2]
    checked = np.arange(_CHECKED)
    # The agent is an argument, not a constant, so its table is built inside every timed call.
    respond = jax.jit(psf.best_response)
    for case in cases:
        call = partial(respond, model, x, case.agent, cost, rules=case.rules)
        timing = compare(call, partial(_floor, model, x), repeats)
        response = call()
        shortfall = _shortfall(
            model,
            np.asarray(x)[checked],
            take(case.agent, checked),
            bounded=case.rules is not None,
            moved=np.asarray(response.features)[checked],
        )
        yield {
            "case": case.name,
            "rows": rows,
            "features": FEATURES,
            **asdict(timing),
            "target": case.target,
            "moved": float(np.mean(response.moved)),
            "converged": float(np.mean(response.converged)),
            "shortfall": shortfall,
        }
