"""Linear best responses, beside a pass that only scores the rows and writes them back."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import prosf_jax as psf
from benchmarks.timing import compare
from prosf_jax.agents.agent import Agent, is_uniform, noise_of, take

FEATURES, _BOUND, _CHECKED = 32, 2.0, 100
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


@jax.jit
def _floor(model: psf.Linear, x: Array) -> tuple[Array, Array]:
    """The least that any response does: read each row, score it, and write out a new row."""
    score = model(x)
    return x + score[:, jnp.newaxis] * model.weights, score


def _shortfall(
    model: psf.Linear, x: np.ndarray, agent: Agent, bounded: bool, moved: np.ndarray
) -> float:
    """The most utility that any of these agents loses to the best of 4,000 points on its path."""
    weights, score = np.asarray(model.weights, float), np.asarray(model(x), float)
    levels = np.r_[0, np.geomspace(1e-4, 10, 4000)][:, np.newaxis, np.newaxis]
    points = x + levels * weights
    if bounded:
        points = points.clip(np.minimum(x, -_BOUND), np.maximum(x, _BOUND))
    points = np.concatenate([points, moved[np.newaxis]])
    costs, beliefs = np.linalg.norm(points - x, axis=-1), points @ weights + float(model.bias)
    if (noise := noise_of(agent)) is not None:
        ahead = [np.interp(0, *own) for own in zip(beliefs[:-1].T, costs[:-1].T, strict=True)]
        beliefs = (costs - np.where(score < 0, ahead, -score / np.linalg.norm(weights))) / noise
    utilities = np.asarray(agent.utility(jnp.asarray(beliefs[0]), beliefs, costs))
    return float((utilities.max(axis=0) - utilities[-1]).max())


def run(*, quick: bool) -> Iterator[dict[str, object]]:
    rows, repeats = (10_000, 3) if quick else (1_000_000, 41)
    random = np.random.default_rng(0)
    x = jnp.asarray(random.standard_normal((rows, FEATURES), np.float32))
    model = psf.Linear(3 * random.normal(size=FEATURES) / np.sqrt(FEATURES), 0.0)
    cost = psf.Mahalanobis(np.ones(FEATURES))
    usual = psf.Prospect(cost_weight=3**-0.7, noise=0.05)
    own_kappa = random.uniform(1.75, 2.75, rows)
    box = psf.Rules(lower=np.full(FEATURES, -_BOUND), upper=np.full(FEATURES, _BOUND))
    cases: dict[str, tuple[psf.Prospect | psf.Rational, psf.Rules | None]] = {
        "prospect": (usual, None),
        "rational": (psf.Rational(cost_weight=2 / 3), None),
        "prospect, the paper's belief": (psf.Prospect(cost_weight=0.2, noise=None), None),
        "prospect, bounds": (usual, box),
        "prospect, per-agent kappa": (
            psf.Prospect(cost_weight=3**-0.7, noise=0.05, kappa=own_kappa),
            None,
        ),
    }
    # The agent is an argument, not a constant, so its table is built inside every timed call.
    respond = jax.jit(psf.best_response)
    for name, (agent, rules) in list(cases.items())[: 2 if quick else None]:
        call = partial(respond, model, x, agent, cost, rules=rules)
        timing = compare(call, partial(_floor, model, x), repeats)
        response = call()
        quality = {"moved": response.moved, "converged": response.converged}
        shares = {field: float(np.mean(flags)) for field, flags in quality.items()}
        some, target = np.arange(_CHECKED), 2.5 if rules else 1.2 if is_uniform(agent) else 1.7
        few, moved = np.asarray(x)[some], np.asarray(response.features)[some]
        yield {
            "case": name,
            "rows": rows,
            "features": FEATURES,
            **asdict(timing),
            "target": None if name == "rational" else target,
            **shares,
            "shortfall": _shortfall(model, few, take(agent, some), rules is not None, moved),
        }
