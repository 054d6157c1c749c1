"""One optax loop, for any loss."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol, Self

import jax
import jax.numpy as jnp
import optax
from jax import Array


class Rows(Protocol):
    """A pytree of training data."""

    @property
    def x(self) -> Array: ...

    def take(self, index: Array) -> Self: ...


class State(NamedTuple):
    parameters: Any
    optimiser: optax.OptState
    step: Array


Loss = Callable[[Any, Any, Any, Array, Array], Array]
"""Called as `loss(parameters, context, batch, step, key)`."""


def begin(parameters: object, optimiser: optax.GradientTransformation) -> State:
    return State(parameters, optimiser.init(parameters), jnp.int32(0))


@partial(jax.jit, static_argnames=("loss", "optimiser", "most_steps", "batch_size"))
def descend(
    state: State,
    context: object,
    data: Rows,
    key: Array,
    steps: int,
    *,
    loss: Loss,
    optimiser: optax.GradientTransformation,
    most_steps: int,
    batch_size: int | None,
) -> tuple[State, Array]:
    """Take `steps` steps, and return their losses padded to `most_steps`.

    Each step draws its batch with replacement, so that all batches have one shape. A `batch_size`
    of None, or of at least the number of rows, uses every row.
    """
    update = optax.with_extra_args_support(optimiser).update

    def advance(index: Array, carried: tuple[State, Array]) -> tuple[State, Array]:
        (parameters, inner, step), losses = carried
        batch_key, loss_key = jax.random.split(jax.random.fold_in(key, step))
        batch = data
        if batch_size is not None and batch_size < len(data.x):
            batch = data.take(jax.random.randint(batch_key, (batch_size,), 0, len(data.x)))

        def objective(parameters: object) -> Array:
            return loss(parameters, context, batch, step, loss_key)

        value, grad = jax.value_and_grad(objective)(parameters)
        # Line searches, as in L-BFGS, need the extra arguments; other optimisers ignore them.
        change, inner = update(grad, inner, parameters, value=value, grad=grad, value_fn=objective)
        following = State(optax.apply_updates(parameters, change), inner, step + 1)
        return following, losses.at[index].set(value)

    return jax.lax.fori_loop(0, steps, advance, (state, jnp.zeros(most_steps, data.x.dtype)))
