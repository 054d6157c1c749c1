"""The default training step against the mixed population, beside a logistic regression's."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

import prosf_jax as psf
from benchmarks.generated import table, uneven_cost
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


@partial(jax.jit, static_argnums=0)
def _plain(optimiser: optax.GradientTransformation, model: Any, x: Array, y: Array) -> Any:  # noqa: ANN401
    """Logistic regression, by a step on each of these batches."""

    def step(state: Any, batch: tuple[Array, Array]) -> Any:  # noqa: ANN401
        def loss(model: psf.Linear) -> Array:
            return optax.sigmoid_binary_cross_entropy(model(batch[0]), batch[1]).mean()

        value, slope = jax.value_and_grad(loss)(state[0])
        change, inner = optimiser.update(slope, state[1])
        return (optax.apply_updates(state[0], change), inner), value

    return jax.lax.scan(step, (model, optimiser.init(model)), (x, y))


def _case(rows: int, size: int, repeats: int) -> dict[str, object]:
    """Both take the same batches and optimiser, in a compiled loop. Accuracy is after gaming."""
    people, cost = psf.Population.regime("mixed"), uneven_cost(FEATURES)
    blank = psf.Linear(np.zeros(FEATURES), 0.0)
    _, data = prepare(blank, *table(rows, FEATURES), people, cost, None)
    sampler = BatchSampler(data, size, 150, jax.random.key(0))
    batches, steps = sampler.draw(data, 0), sampler.steps
    schedule = TrainingOptions(steps=steps).schedule(blank, data)
    state, optimiser = LoopState.of(blank, data, schedule), schedule.optimiser
    ours = partial(take_steps, schedule.objective, optimiser, batches, state, steps)
    labels = jnp.asarray(batches.rows.favourable, float)
    plain = partial(_plain, optimiser, blank, batches.rows.x, labels)
    timing, held_out = compare(ours, plain, repeats), table(20_000, FEATURES, seed=1)
    models = data.coordinates.original(ours()[0].parameters), plain()[0][0]
    right = [float(psf.evaluate(model, *held_out, people, cost).accuracy) for model in models]
    return {
        "case": f"{steps} steps",
        "batch": size,
        **asdict(timing),
        "microseconds": 1e6 * timing.seconds / steps,
        "floor_microseconds": 1e6 * timing.floor_seconds / steps,
        "target": 3,
        "accuracy": right[0],
        "floor_accuracy": right[1],
    }


def run(*, quick: bool) -> Iterator[dict[str, object]]:
    for size in (1024,) if quick else (1024, 16_384):
        yield _case(5000 if quick else 200_000, size, 3 if quick else 41)
