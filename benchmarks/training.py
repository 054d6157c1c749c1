"""The default training step against the mixed population, beside a logistic regression's."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

import prosf_jax as psf
from benchmarks.generated import table, uneven_cost
from benchmarks.suites import Row
from benchmarks.timing import compare
from prosf_jax._execution.minibatches import BatchSampler
from prosf_jax.learning.loop import LoopState, take_steps
from prosf_jax.learning.training import TrainingOptions
from prosf_jax.learning.training_set import prepare

FEATURES = 32
COLUMNS = {
    "batch": ",",
    "microseconds": ",.0f",
    "floor_microseconds": ",.0f",
    "ratio": ".2f",
    "target": "",
    "compile_seconds": ".1f",
    "peak_gigabytes": ".1f",
    "accuracy": ".1%",
    "floor_accuracy": ".1%",
}


_State = tuple[psf.Linear, optax.OptState]


@partial(jax.jit, static_argnums=0)
def _logistic_steps(
    optimiser: optax.GradientTransformation, start: psf.Linear, x: Array, y: Array
) -> tuple[_State, Array]:
    """Logistic regression, by a step on each of these batches: the last state, and each loss."""

    def loss(model: psf.Linear, rows: Array, labels: Array) -> Array:
        return optax.sigmoid_binary_cross_entropy(model(rows), labels).mean()

    def step(state: _State, batch: tuple[Array, Array]) -> tuple[_State, Array]:
        model, optimiser_state = state
        rows, labels = batch
        value, gradient = jax.value_and_grad(loss)(model, rows, labels)
        updates, optimiser_state = optimiser.update(gradient, optimiser_state)
        return (optax.apply_updates(model, updates), optimiser_state), value

    return jax.lax.scan(step, (start, optimiser.init(start)), (x, y))


def _case(rows: int, batch_size: int, repeats: int) -> Row:
    """Both take the same batches and optimiser, in a compiled loop. Accuracy is after gaming."""
    people = psf.Population.regime("mixed")
    cost = uneven_cost(FEATURES)
    start = psf.Linear(np.zeros(FEATURES), 0.0)
    x, y = table(rows, FEATURES)
    _, data = prepare(start, x, y, people, cost, None)
    sampler = BatchSampler(data, batch_size, 150, jax.random.key(0))
    batches = sampler.draw(data, 0)
    steps = sampler.steps
    schedule = TrainingOptions(steps=steps).schedule(start, data)
    state = LoopState.of(start, data, schedule)
    ours = partial(take_steps, schedule.objective, schedule.optimiser, batches, state, steps)
    labels = jnp.asarray(batches.rows.favourable, float)
    floor = partial(_logistic_steps, schedule.optimiser, start, batches.rows.x, labels)
    timing = compare(ours, floor, repeats)

    last_state, _ = ours()
    our_model = data.coordinates.original(last_state.parameters)
    (floor_model, _), _ = floor()
    x_test, y_test = table(20_000, FEATURES, seed=1)
    return {
        "case": f"{steps} steps",
        "batch": batch_size,
        **asdict(timing),
        "microseconds": 1e6 * timing.seconds / steps,
        "floor_microseconds": 1e6 * timing.floor_seconds / steps,
        "target": 3,
        "accuracy": float(psf.evaluate(our_model, x_test, y_test, people, cost).accuracy),
        "floor_accuracy": float(psf.evaluate(floor_model, x_test, y_test, people, cost).accuracy),
    }


def run(*, quick: bool) -> Iterator[Row]:
    if quick:
        yield _case(rows=5000, batch_size=1024, repeats=3)
        return
    for batch_size in 1024, 16_384:
        yield _case(rows=200_000, batch_size=batch_size, repeats=41)
