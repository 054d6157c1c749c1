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

from prosf_jax._functions import result_shape, up_to_date
from prosf_jax._pytree import STATIC, PyTree, as_pytree, is_leaf, record, require_pytree
from prosf_jax.models.model import Wrapper, is_registered, shift_threshold
from prosf_jax.models.per_node import NodeModel

Role = Literal["parameter", "state"]
_ArraysByRole = dict[Role, list[Array]]
_PROBES = (-64, 64)  # How far a parameter is moved, to see whether the scores follow it.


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

    def _unwrapped(self) -> PyTree:
        return self._build(inference=False)

    def _build(self, *, inference: bool) -> PyTree:
        arrays = {"parameter": iter(self.parameters), "state": iter(self.state)}
        return self.recipe.build(arrays, inference)

    def _raised(self, index: int, amount: float) -> "WrappedModule":
        """With `amount` added to the last entry of that parameter."""
        parameters = list(self.parameters)
        bias = jnp.asarray(parameters[index])
        parameters[index] = bias.ravel().at[-1].add(amount).reshape(bias.shape)
        return replace(self, parameters=parameters)


def as_model(model: PyTree, *inputs: object) -> PyTree:
    """`model` as a pytree of arrays that gives one score per row of `inputs[0]`."""
    if is_registered(shift_threshold, model) or isinstance(model, NodeModel | Wrapper):
        require_pytree(model)
        return model
    if _is_a(model, "flax.linen", "Module") and model.scope is None:
        raise TypeError("a linen module holds no weights; pass module.bind(variables)")
    if type(model) is functools.partial and _holds_module((model.args, model.keywords)):
        model = Partial(model.func, *model.args, **model.keywords)
    if not _holds_module(model):
        model = up_to_date("model", model, *inputs) if is_leaf(model) else as_pytree("model", model)
        if all(map(_is_floating, jax.tree.leaves(model))):
            score = result_shape(model, *inputs)
            # A graph network has an axis of nodes first. Only a further axis of 1 needs a wrapper.
            if getattr(score, "shape", ())[len(inputs) - 1 :] != (1,):
                return model
    if not callable(model):
        kind = type(model).__name__
        raise TypeError(f"model must be a function or a callable pytree; got {kind}")
    arrays: _ArraysByRole = {"parameter": [], "state": []}
    recipe = _describe(model, "parameter", arrays, in_equinox=False)
    return WrappedModule(arrays["parameter"], arrays["state"], recipe)


def with_output_bias(model: PyTree, score: Callable[[PyTree], Array]) -> PyTree:
    """With a module's `bias` found, so that it keeps its type when its threshold is shifted."""
    if not isinstance(model, WrappedModule):
        return model
    # Initial values are no test: a scale of 1 or a weight of 0 can make anything look like a bias.
    random = np.random.default_rng(0)
    jittered = [p + random.uniform(0.05, 0.1, p.shape).astype(p.dtype) for p in model.parameters]
    probe = replace(model, parameters=jittered)
    score = jax.jit(score)
    before = np.asarray(score(probe))
    tolerance = 1e-4 * (max(_PROBES) + np.abs(before).max())
    vectors = [index for index, array in enumerate(jittered) if array.size and array.ndim <= 1]
    for index in reversed(vectors):
        errors = (np.asarray(score(probe._raised(index, by))) - before - by for by in _PROBES)
        if all(np.allclose(error, 0, atol=tolerance) for error in errors):
            return replace(model, bias=index)
    return model


def without_output_bias(model: PyTree) -> PyTree:
    """As `as_model` gives it. The index of the bias is static, so it would compile apart."""

    def is_module(node: object) -> bool:
        return isinstance(node, WrappedModule)

    def forget(node: PyTree) -> PyTree:
        return replace(node, bias=None) if is_module(node) else node

    if not any(map(is_module, jax.tree.leaves(model, is_leaf=is_module))):
        return model
    return jax.tree.map(forget, model, is_leaf=is_module)


@shift_threshold.register
def _shift_output_bias(model: WrappedModule, shift: float) -> PyTree:
    if model.bias is None:
        return shift_threshold.dispatch(object)(model, shift)
    return model._raised(model.bias, -shift)


@dataclass(frozen=True)
class _Recipe:
    """How to rebuild one node of a module, from its rebuilt `children` and whatever is `static`."""

    kind: Literal["array", "constant", "pytree", "equinox", "nnx", "linen", "variables"]
    static: Any
    children: tuple["_Recipe", ...] = ()

    def build(self, arrays: Mapping[str, Iterator[Array]], inference: bool) -> PyTree:
        children = [child.build(arrays, inference) for child in self.children]
        match self.kind:
            case "array":  # The next of the role that `static` names.
                return next(arrays[self.static])
            case "constant":
                return self.static
            case "pytree":
                return jax.tree.unflatten(self.static, children)
            case "equinox":
                module = jax.tree.unflatten(self.static, children)
                return sys.modules["equinox"].nn.inference_mode(module) if inference else module
            case "nnx":
                module = sys.modules["flax.nnx"].merge(self.static, *children)
                if inference:
                    module.eval()
                return module
            case "linen":
                return self.static.bind(*children)
            case "variables":
                mapping_type, names = self.static
                return mapping_type(dict(zip(names, children, strict=True)))


def _describe(node: PyTree, role: Role, arrays: _ArraysByRole, *, in_equinox: bool) -> _Recipe:
    """The recipe for `node`. Its arrays are appended to those of their role."""
    is_equinox = _is_a(node, "equinox", "Module")
    describe = functools.partial(_describe, arrays=arrays, in_equinox=in_equinox or is_equinox)
    if _is_a(node, "flax.nnx", "Module"):
        nnx = sys.modules["flax.nnx"]
        graph, parameters, rest = nnx.split(node, nnx.Param, ...)
        return _Recipe("nnx", graph, (describe(parameters, role), describe(rest, "state")))
    if _is_a(node, "flax.linen", "Module") and node.scope is not None:
        module, variables = node.unbind()
        return _Recipe("linen", module, (describe(variables, role),))
    if _is_linen_variables(node):
        parts = tuple(describe(node[name], role if name == "params" else "state") for name in node)
        return _Recipe("variables", (type(node), tuple(node)), parts)
    is_array = isinstance(node, Array | np.ndarray | np.floating)
    # In equinox a Python number is a setting, such as a rate of dropout.
    if is_array or (isinstance(node, float) and not in_equinox):
        role = role if _is_floating(node) else "state"
        arrays[role].append(node)
        return _Recipe("array", role)
    children, structure = jax.tree.flatten(node, is_leaf=lambda other: other is not node)
    if any(child is node for child in children):
        return _Recipe("constant", node)
    if _is_a(node, "equinox.nn", "State") or _is_a(node, "equinox.nn", "StateIndex"):
        role = "state"
    parts = tuple(describe(child, role) for child in children)
    return _Recipe("equinox" if is_equinox and not in_equinox else "pytree", structure, parts)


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
    if isinstance(leaf, Array | np.ndarray | np.floating):
        return jnp.issubdtype(leaf.dtype, jnp.floating)
    return isinstance(leaf, float)


def _holds_module(tree: object) -> bool:
    def is_module(node: object) -> bool:
        if any(_is_a(node, library, "Module") for library in ("flax.nnx", "flax.linen", "equinox")):
            return not is_registered(shift_threshold, node)
        return _is_linen_variables(node)

    return any(map(is_module, jax.tree.leaves(tree, is_leaf=is_module)))
