"""The problems that both sides solve, and one measure of how well: the agents' mean utility."""

import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from functools import partial
from importlib.util import find_spec
from multiprocessing import get_context
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import prosf_jax as psf
from benchmarks import per_agent
from benchmarks.timing import compare, measured, once

FEATURES = 15
COLUMNS = {
    "peer": "",
    "per_second": ",.0f",
    "peer_per_second": ",.0f",
    "speed_up": ",.1f",
    "target": ",",
    "batch": ",",
    "peer_batch": ",",
    "utility": ".4f",
    "peer_utility": ".4f",
    "converged": ".0%",
    "compile_seconds": ".1f",
    "peak_gigabytes": ".1f",
}
_SEARCHES = {
    "2 steps": psf.ProjectedGradient(rays=0, neighbours=0, starts=1, steps=2, chunk=256),
    "12 steps": psf.ProjectedGradient(rays=0, neighbours=0, starts=1, steps=12, chunk=256),
    "the default search": None,
}
_NORM, _SQUARE = psf.Mahalanobis(np.ones(FEATURES)), psf.Squared(np.ones(FEATURES))
_RATIONAL = psf.Rational(cost_weight=1.0)

Row = dict[str, object]


class Side(NamedTuple):
    """`respond` gives the moved rows of a batch that `convert` has put in its form."""

    respond: Callable[[Any], Any]
    sizes: Sequence[int]
    convert: Callable[[np.ndarray], Any] = jax.device_put


def _fastest(side: Side, x: np.ndarray) -> tuple[Callable[[], list[Any]], int]:
    """A call that answers all of `x`, in batches of the size that is quickest."""

    def call(size: int) -> Callable[[], list[Any]]:
        batches = [side.convert(x[start : start + size]) for start in range(0, len(x), size)]
        once(partial(side.respond, batches[0]))
        return lambda: [side.respond(batch) for batch in batches]

    def seconds(size: int) -> float:
        timed = call(size)
        first = once(timed)
        return first if first > 0.5 else min(once(timed) for _ in range(4))

    size = min((size for size in side.sizes if size <= len(x)), key=seconds)
    return call(size), size


def _race(
    ours: Side, theirs: Side, x: np.ndarray, few: int, utility: Callable[[Any, Any], Any]
) -> Row:
    """The peer answers only the first `few` rows, and both are judged on those."""
    first = partial(ours.respond, ours.convert(x[: ours.sizes[0]]))
    compiling = measured(first)[0] - once(first)
    (call, size), (peer, peer_size) = _fastest(ours, x), _fastest(theirs, x[:few])
    timing = compare(call, peer, 11)
    moved = (np.concatenate([np.asarray(part) for part in own()])[:few] for own in (call, peer))
    worth = [float(np.mean(utility(x[:few], own))) for own in moved]
    return {
        **asdict(timing),
        "compile_seconds": compiling,
        "per_second": len(x) / timing.seconds,
        "peer_per_second": few / timing.floor_seconds,
        "speed_up": len(x) / few / timing.ratio,
        "batch": size,
        "peer_batch": peer_size,
        "utility": worth[0],
        "peer_utility": worth[1],
    }


def _rational_utility(model: Any, cost: Any, x: np.ndarray, moved: np.ndarray) -> Array:  # noqa: ANN401
    return _RATIONAL.utility(model(x), model(moved), jax.vmap(cost)(x, moved))


@jax.jit
def _features(model: Any, agent: Any, solver: Any, x: Array) -> Array:  # noqa: ANN401
    return psf.best_response(model, x, agent, _NORM, solver=solver).features


@jax.jit
def _with_gradient(model: psf.Linear, x: Array) -> tuple[Any, Array]:
    """Of a logistic loss at the moved rows, as one step of training through them needs."""

    def loss(model: psf.Linear) -> tuple[Array, Array]:
        moved = psf.best_response(model, x, _RATIONAL, _SQUARE).features
        return jax.nn.softplus(-jnp.sign(x[:, 0]) * model(moved)).mean(), moved

    return jax.grad(loss, has_aux=True)(model)


def _strategic_ml(model: psf.Linear, x: np.ndarray, quick: bool) -> Iterator[Row]:
    from benchmarks.peers import strategic

    sizes = [2**power for power in ((12,) if quick else range(12, 21, 2))]
    ours = Side(partial(_features, model, _RATIONAL, None), sizes)
    theirs = Side(strategic.linear(model), sizes, strategic.tensor)
    found = _race(ours, theirs, x, len(x), partial(_rational_utility, model, _NORM))
    yield {"case": "rational, linear", "peer": "strategic-ml", "target": 2} | found

    network, few = psf.MLP(FEATURES, key=jax.random.key(0)), 256 if quick else 8192
    utility = partial(_rational_utility, network, _NORM)
    tuned = strategic.tuned(network, x[:256], utility)
    theirs = Side(tuned, [256, 1024, 4096, 8192], strategic.tensor)
    for name, solver in list(_SEARCHES.items())[: 1 if quick else None]:
        ours = Side(partial(_features, network, _RATIONAL, solver), [few])
        found = _race(ours, theirs, x[:few], few, utility)
        settled = psf.best_response(network, x[:few], _RATIONAL, _NORM, solver=solver).converged
        target = 5 if solver is None else 10
        found["converged"] = float(np.mean(settled[network(x[:few]) < 0]))
        yield {"case": f"MLP 15-32-1, {name}", "peer": "strategic-ml", "target": target} | found


def _cvxpylayers(model: psf.Linear, x: np.ndarray, quick: bool) -> Iterator[Row]:
    from benchmarks.peers import convex

    sizes = [2**power for power in ((12,) if quick else range(12, 19, 2))]
    ours = Side(lambda rows: _with_gradient(model, rows)[1], sizes)
    theirs = Side(convex.with_gradient(model), [16, 64, 256, 512], np.asarray)
    utility = partial(_rational_utility, model, _SQUARE)
    found = _race(ours, theirs, x, 16 if quick else 512, utility)
    yield {"case": "response and gradient", "peer": "cvxpylayers", "target": 10_000} | found


def _scipy(model: psf.Linear, x: np.ndarray, quick: bool) -> Iterator[Row]:
    agent, few = psf.Prospect(cost_weight=0.2, noise=None), 32 if quick else 1024

    def utility(x: Array, moved: Array) -> Array:
        return agent.utility(model(x), model(moved), jax.vmap(_NORM)(x, moved))

    solve = partial(per_agent.respond, np.asarray(model.weights, float), float(model.bias))
    with ProcessPoolExecutor(None, get_context("spawn"), per_agent.use_one_thread) as pool:
        theirs = Side(lambda rows: list(pool.map(solve, rows, chunksize=16)), [few], np.asarray)
        ours = Side(partial(_features, model, agent, None), [len(x)])
        found = _race(ours, theirs, x, few, utility)
    yield {"case": "prospect, linear", "peer": "SciPy, per agent"} | found


def run(*, quick: bool) -> Iterator[Row]:
    random = np.random.default_rng(0)
    x = random.standard_normal((2**12 if quick else 2**20, FEATURES), np.float32)
    model = psf.Linear(3 * random.normal(size=FEATURES) / np.sqrt(FEATURES), 0.0)
    peers = {"scipy": _scipy, "strategic_ml": _strategic_ml, "cvxpylayers": _cvxpylayers}
    for package, cases in peers.items():
        if find_spec(package) is None:
            print(f"Left out {package}; pip install '.[peers]' adds it.", file=sys.stderr)
        else:
            yield from cases(model, x, quick)
