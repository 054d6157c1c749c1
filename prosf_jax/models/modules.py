"""A flax or equinox module as a model: its parameters, its other state, and how to rebuild it.

None of those libraries is imported here. If the caller has not, no object can be one of theirs.
"""

import functools
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial

from prosf_jax._pytree import STATIC, as_pytree, record
from prosf_jax.models.model import BatchedModel, Wrapper, is_registered, shift_threshold

Role = Literal["parameter", "state"]


@record
class WrappedModule(Wrapper):
    """Scores in inference mode, since one row has no batch statistics and a decision no dropout.

    Attributes:
        parameters: The arrays that training changes.
        state: All other arrays.
        recipe: Everything else about the module.
        bias: The index of a parameter whose last entry is added to every score, if one is known.
    """

    parameters: list[Array]
    state: list[Array]
    recipe: "_Recipe" = field(metadata=STATIC)
    bias: int | None = field(default=None, metadata=STATIC)

    def __call__(self, x: Array, *others: object) -> Array:
        score = self._build(inference=True)(x, *others)
        return score[..., 0] if getattr(score, "shape", None) == (*x.shape[:-1], 1) else score

    def _unwrapped(self) -> Any:  # noqa: ANN401
        return self._build(inference=False)

    def _build(self, *, inference: bool) -> Any:  # noqa: ANN401
        arrays = {"parameter": iter(self.parameters), "state": iter(self.state)}
        return self.recipe.build(arrays, inference)

    def _raised(self, index: int, amount: float) -> "WrappedModule":
        parameters, bias = list(self.parameters), jnp.asarray(self.parameters[index])
        parameters[index] = bias.ravel().at[-1].add(amount).reshape(bias.shape)
        return replace(self, parameters=parameters)


def as_model(model: Any, *inputs: object) -> Any:  # noqa: ANN401
    """`model` as a pytree of arrays that gives one score per row of `inputs[0]`."""
    if is_registered(shift_threshold, model) or isinstance(model, BatchedModel | Wrapper):
        return model
    if _is_a(model, "flax.linen", "Module") and model.scope is None:
        raise TypeError("a linen module holds no weights; pass module.bind(variables)")
    if type(model) is functools.partial and _holds_module((model.args, model.keywords)):
        model = Partial(model.func, *model.args, **model.keywords)
    if not _holds_module(model):
        model = as_pytree("model", model)
        if all(map(_is_floating, jax.tree.leaves(model))):
            score = jax.eval_shape(lambda model, *given: model(*given), model, *inputs)
            if getattr(score, "shape", ())[len(inputs) - 1 :] != (1,):
                return model
    if not callable(model):
        raise TypeError(
            f"model must be a function or a callable pytree; got {type(model).__name__}"
        )
    arrays: dict[str, list[Array]] = {"parameter": [], "state": []}
    recipe = _describe(model, "parameter", arrays, in_equinox=False)
    return WrappedModule(arrays["parameter"], arrays["state"], recipe)


def with_output_bias(model: Any, score: Callable[[Any], Array]) -> Any:  # noqa: ANN401
    """With a module's `bias` found, so that it keeps its type when its threshold is shifted."""
    if not isinstance(model, WrappedModule):
        return model
    # Initial values are no test: a scale of 1 or a weight of 0 can make anything look like a bias.
    random = np.random.default_rng(0)
    jittered = [
        own + random.uniform(0.05, 0.1, own.shape).astype(own.dtype) for own in model.parameters
    ]
    probe, score = replace(model, parameters=jittered), jax.jit(score)
    before = np.asarray(score(probe))
    for index in reversed([i for i, own in enumerate(jittered) if own.size and own.ndim <= 1]):
        changes = (np.asarray(score(probe._raised(index, by))) - before - by for by in (-64, 64))
        if all(
            np.allclose(change, 0, atol=1e-4 * (64 + np.abs(before).max())) for change in changes
        ):
            return replace(model, bias=index)
    return model


@shift_threshold.register
def _shift_output_bias(model: WrappedModule, shift: float) -> Any:  # noqa: ANN401
    if model.bias is None:
        return shift_threshold.dispatch(object)(model, shift)
    return model._raised(model.bias, -shift)


@dataclass(frozen=True)
class _Recipe:
    """A node: `assemble(fixed, its children, inference)`, or else the next array of a role."""

    assemble: Callable[[Any, list[Any], bool], Any] | None
    fixed: Any
    children: tuple["_Recipe", ...] = ()

    def build(self, arrays: Mapping[str, Iterator[Array]], inference: bool) -> Any:  # noqa: ANN401
        if self.assemble is None:
            return next(arrays[self.fixed])
        children = [child.build(arrays, inference) for child in self.children]
        return self.assemble(self.fixed, children, inference)


def _describe(
    node: Any,  # noqa: ANN401
    role: Role,
    arrays: dict[str, list[Array]],
    *,
    in_equinox: bool,
) -> _Recipe:
    """The recipe for `node`. Its arrays are appended to those of their role."""

    def child(value: object, role: Role = role) -> _Recipe:
        inside = in_equinox or _is_a(node, "equinox", "Module")
        return _describe(value, role, arrays, in_equinox=inside)

    if _is_a(node, "flax.nnx", "Module"):
        nnx = sys.modules["flax.nnx"]
        graph, parameters, rest = nnx.split(node, nnx.Param, ...)
        return _Recipe(_merge_nnx, graph, (child(parameters), child(rest, "state")))
    if _is_a(node, "flax.linen", "Module") and node.scope is not None:
        module, variables = node.unbind()
        return _Recipe(_bind_linen, module, (child(variables),))
    if _is_linen_variables(node):
        parts = (child(own, role if name == "params" else "state") for name, own in node.items())
        return _Recipe(_collect, (type(node), tuple(node)), tuple(parts))
    # In equinox a Python number is a setting, such as a rate of dropout.
    if isinstance(node, Array | np.ndarray | np.floating) or (
        _is_floating(node) and not in_equinox
    ):
        own = role if _is_floating(node) else "state"
        arrays[own].append(node)
        return _Recipe(None, own)
    children, structure = jax.tree.flatten(node, is_leaf=lambda other: other is not node)
    if any(other is node for other in children):
        return _Recipe(_constant, node)
    if _is_a(node, "equinox.nn", "State") or _is_a(node, "equinox.nn", "StateIndex"):
        role = "state"
    outermost = _is_a(node, "equinox", "Module") and not in_equinox
    parts = (child(own, role) for own in children)
    return _Recipe(_unflatten_equinox if outermost else _unflatten, structure, tuple(parts))


def _constant(value: object, *_: object) -> object:
    return value


def _unflatten(structure: Any, children: list[Any], _: bool) -> object:  # noqa: ANN401
    return jax.tree.unflatten(structure, children)


def _unflatten_equinox(structure: Any, children: list[Any], inference: bool) -> object:  # noqa: ANN401
    module = jax.tree.unflatten(structure, children)
    return sys.modules["equinox"].nn.inference_mode(module) if inference else module


def _merge_nnx(graph: object, states: list[Any], inference: bool) -> object:
    module = sys.modules["flax.nnx"].merge(graph, *states)
    if inference:
        module.eval()
    return module


def _bind_linen(module: Any, children: list[Any], _: bool) -> object:  # noqa: ANN401
    return module.bind(*children)


def _collect(fixed: tuple[type, tuple[str, ...]], collections: list[Any], _: bool) -> object:
    kind, names = fixed
    return kind(dict(zip(names, collections, strict=True)))


def _is_a(value: object, library: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(library), name, ()))


def _is_linen_variables(value: object) -> bool:
    return (
        "flax.linen" in sys.modules
        and isinstance(value, Mapping)
        and not _is_a(value, "flax.nnx", "State")
        and "params" in value
        and all(isinstance(collection, Mapping) for collection in value.values())
    )


def _is_floating(leaf: object) -> bool:
    numeric = isinstance(leaf, Array | np.ndarray | np.floating)
    return isinstance(leaf, float) or (numeric and jnp.issubdtype(leaf.dtype, jnp.floating))  # type: ignore[attr-defined]


def _holds_module(tree: object) -> bool:
    def is_module(node: object) -> bool:
        kinds = (_is_a(node, own, "Module") for own in ("flax.nnx", "flax.linen", "equinox"))
        return (any(kinds) and not is_registered(shift_threshold, node)) or _is_linen_variables(
            node
        )

    return any(map(is_module, jax.tree.leaves(tree, is_leaf=is_module)))
