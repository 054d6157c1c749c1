"""One optax loop, for any loss."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from prosf_jax.learning.batches import Batch, Batches


class State(NamedTuple):
    parameters: Any
    optimiser: optax.OptState
    step: Array


Loss = Callable[[Any, Any, Batch, Array], Array]
"""Called as `loss(parameters, context, batch, step)`."""


def begin(parameters: object, optimiser: optax.GradientTransformation) -> State:
    return State(parameters, optimiser.init(parameters), jax.device_put(np.int32(0)))


@partial(jax.jit, static_argnames=("loss", "optimiser"))
def descend(
    state: State,
    context: object,
    batches: Batches,
    steps: int,
    *,
    loss: Loss,
    optimiser: optax.GradientTransformation,
) -> tuple[State, Array]:
    """Take a step on each of the first `steps` batches, and return a loss for each batch."""
    update = optax.with_extra_args_support(optimiser).update

    def advance(index: Array, carried: tuple[State, Array]) -> tuple[State, Array]:
        (parameters, inner, step), losses = carried
        batch = batches.at(index, step)

        def objective(parameters: object) -> Array:
            return loss(parameters, context, batch, step)

        value, grad = jax.value_and_grad(objective)(parameters)
        # Line searches, as in L-BFGS, need the extra arguments; other optimisers ignore them.
        change, inner = update(grad, inner, parameters, value=value, grad=grad, value_fn=objective)
        following = State(optax.apply_updates(parameters, change), inner, step + 1)
        return following, losses.at[index].set(value)

    x = batches.rows.x
    return jax.lax.fori_loop(0, steps, advance, (state, jnp.zeros(len(x), x.dtype)))
