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
from benchmarks.suites import Row
from benchmarks.timing import compare, measured, once
from prosf_jax.actions import Cost
from prosf_jax.agents.agent import Agent
from prosf_jax.models.model import Model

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
_NORM = psf.Mahalanobis(np.ones(FEATURES))
_SQUARE = psf.Squared(np.ones(FEATURES))
_RATIONAL = psf.Rational(cost_weight=1.0)

Batch = Any
"""Rows, in whichever kind of array a library takes."""

Utility = Callable[[Batch, Batch], Array]
"""From rows and the same rows after moving, to each agent's utility."""


class Library(NamedTuple):
    """`respond` moves a batch that `convert` has prepared. `sizes` are the batch sizes to try."""

    respond: Callable[[Batch], Batch]
    sizes: Sequence[int]
    convert: Callable[[np.ndarray], Batch] = jax.device_put


def _fastest(library: Library, x: np.ndarray) -> tuple[Callable[[], list[Batch]], int]:
    """A call that answers all of `x` in batches of the quickest size, and that size."""

    def in_batches(size: int) -> Callable[[], list[Batch]]:
        batches = [library.convert(x[start : start + size]) for start in range(0, len(x), size)]
        once(partial(library.respond, batches[0]))  # This compiles it.
        return lambda: [library.respond(batch) for batch in batches]

    def seconds(size: int) -> float:
        call = in_batches(size)
        first = once(call)
        return first if first > 0.5 else min(once(call) for _ in range(4))

    size = min((size for size in library.sizes if size <= len(x)), key=seconds)
    return in_batches(size), size


def _compare(ours: Library, peer: Library, x: np.ndarray, peer_rows: int, utility: Utility) -> Row:
    """The peer answers only the first `peer_rows` rows, and both utilities are of those."""
    one_batch = partial(ours.respond, ours.convert(x[: ours.sizes[0]]))
    first_seconds, _ = measured(one_batch)
    compile_seconds = first_seconds - once(one_batch)
    our_call, our_size = _fastest(ours, x)
    peer_call, peer_size = _fastest(peer, x[:peer_rows])
    timing = compare(our_call, peer_call, 11)

    def mean_utility(batches: list[Batch]) -> float:
        moved = np.concatenate([np.asarray(batch) for batch in batches])
        return float(np.mean(utility(x[:peer_rows], moved[:peer_rows])))

    return {
        **asdict(timing),
        "compile_seconds": compile_seconds,
        "per_second": len(x) / timing.seconds,
        "peer_per_second": peer_rows / timing.floor_seconds,
        "speed_up": len(x) / peer_rows / timing.ratio,
        "batch": our_size,
        "peer_batch": peer_size,
        "utility": mean_utility(our_call()),
        "peer_utility": mean_utility(peer_call()),
    }


def _utility(agent: Agent, model: Model, cost: Cost, x: Batch, moved: Batch) -> Array:
    return agent.utility(model(x), model(moved), jax.vmap(cost)(x, moved))


@jax.jit
def _moved(model: Model, agent: Agent, solver: psf.ProjectedGradient | None, x: Array) -> Array:
    return psf.best_response(model, x, agent, _NORM, solver=solver).features


@jax.jit
def _with_gradient(model: psf.Linear, x: Array) -> tuple[psf.Linear, Array]:
    """The gradient of a logistic loss at the moved rows, as training needs it, and those rows."""

    def loss(model: psf.Linear) -> tuple[Array, Array]:
        moved = psf.best_response(model, x, _RATIONAL, _SQUARE).features
        return jax.nn.softplus(-jnp.sign(x[:, 0]) * model(moved)).mean(), moved

    return jax.grad(loss, has_aux=True)(model)


def _strategic_ml(model: psf.Linear, x: np.ndarray, quick: bool) -> Iterator[Row]:
    from benchmarks.peers import strategic

    sizes = [2**12] if quick else [2**12, 2**14, 2**16, 2**18, 2**20]
    ours = Library(partial(_moved, model, _RATIONAL, None), sizes)
    peer = Library(strategic.linear(model), sizes, strategic.tensor)
    row = _compare(ours, peer, x, len(x), partial(_utility, _RATIONAL, model, _NORM))
    yield {"case": "rational, linear", "peer": "strategic-ml", "target": 2} | row

    network = psf.MLP(FEATURES, key=jax.random.key(0))
    sample = x[:256] if quick else x[:8192]
    utility = partial(_utility, _RATIONAL, network, _NORM)
    tuned = strategic.tuned(network, x[:256], utility)
    peer = Library(tuned, [256, 1024, 4096, 8192], strategic.tensor)
    searches = ["2 steps"] if quick else list(_SEARCHES)
    for name in searches:
        solver = _SEARCHES[name]
        ours = Library(partial(_moved, network, _RATIONAL, solver), [len(sample)])
        row = _compare(ours, peer, sample, len(sample), utility)
        converged = psf.best_response(network, sample, _RATIONAL, _NORM, solver=solver).converged
        row["converged"] = float(np.mean(converged[network(sample) < 0]))
        target = 5 if solver is None else 10
        yield {"case": f"MLP 15-32-1, {name}", "peer": "strategic-ml", "target": target} | row


def _cvxpylayers(model: psf.Linear, x: np.ndarray, quick: bool) -> Iterator[Row]:
    from benchmarks.peers import convex

    sizes = [2**12] if quick else [2**12, 2**14, 2**16, 2**18]
    peer_rows = 16 if quick else 512
    ours = Library(lambda rows: _with_gradient(model, rows)[1], sizes)
    peer = Library(convex.with_gradient(model), [16, 64, 256, 512], np.asarray)
    row = _compare(ours, peer, x, peer_rows, partial(_utility, _RATIONAL, model, _SQUARE))
    yield {"case": "response and gradient", "peer": "cvxpylayers", "target": 10_000} | row


def _scipy(model: psf.Linear, x: np.ndarray, quick: bool) -> Iterator[Row]:
    agent = psf.Prospect(cost_weight=0.2, noise=None)
    peer_rows = 32 if quick else 1024
    ours = Library(partial(_moved, model, agent, None), [len(x)])
    solve = partial(per_agent.respond, np.asarray(model.weights, float), float(model.bias))
    with ProcessPoolExecutor(None, get_context("spawn"), per_agent.use_one_thread) as pool:
        peer = Library(
            lambda rows: list(pool.map(solve, rows, chunksize=16)), [peer_rows], np.asarray
        )
        row = _compare(ours, peer, x, peer_rows, partial(_utility, agent, model, _NORM))
    yield {"case": "prospect, linear", "peer": "SciPy, per agent"} | row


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
