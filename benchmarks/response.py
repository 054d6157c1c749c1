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

FEATURES = 32
COLUMNS = {
    "rows": ",",
    "seconds": ".3f",
    "floor_seconds": ".3f",
    "ratio": ".2f",
    "compile_seconds": ".1f",
    "moved": ".0%",
}


@jax.jit
def _floor(model: psf.Linear, x: Array) -> tuple[Array, Array]:
    """The least that any response does: read each row, score it, and write out a new row."""
    score = model(x)
    return x + score[:, jnp.newaxis] * model.weights, score


def run(*, quick: bool) -> Iterator[dict[str, object]]:
    rows, repeats = (10_000, 3) if quick else (1_000_000, 21)
    random = np.random.default_rng(0)
    x = jnp.asarray(random.standard_normal((rows, FEATURES), np.float32))
    model = psf.Linear(3 * random.normal(size=FEATURES) / np.sqrt(FEATURES), 0.0)
    cost = psf.Mahalanobis(np.ones(FEATURES))
    usual = psf.Prospect(cost_weight=3**-0.7, noise=0.05)
    own_kappa = random.uniform(1.75, 2.75, rows)
    box = psf.Rules(lower=np.full(FEATURES, -2.0), upper=np.full(FEATURES, 2.0))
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
        yield {"case": name, "rows": rows, "features": FEATURES, **asdict(timing), **shares}
