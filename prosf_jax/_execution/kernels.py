"""Decorators for the searches that numba compiles for the host. Import this only when one runs."""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from inspect import getsource
from pickle import UnpicklingError
from types import FunctionType
from typing import Any, TypeVar
from zlib import crc32

import numba
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

# The last two come of an earlier release, whose cache names classes that have since moved.
_UNUSABLE = EOFError, UnpicklingError, OSError, AttributeError, ImportError


class _OptionalCache(FunctionCache):
    """A cache that is damaged, or cannot be written, only makes the run slower."""

    def _index_key(self, signature: object, codegen: object) -> tuple[object, ...]:
        """numba watches only the kernel's own file, and not those of what it calls."""
        modules = {sys.modules[callee.__module__] for callee in _with_callees(self._py_func)}
        digests = sorted(crc32(getsource(module).encode()) for module in modules)
        return *super()._index_key(signature, codegen), *digests

    def load_overload(self, signature: object, context: object) -> object:
        """Without first loading the compiler, which is slow. No kernel needs its run-time."""
        try:
            return self._load_overload(signature, context)
        except _UNUSABLE:
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: object, compiled: object) -> None:
        with suppress(*_UNUSABLE):
            super().save_overload(signature, compiled)


def _with_callees(function: FunctionType) -> Iterator[FunctionType]:
    yield function
    for name in function.__code__.co_names:
        named = function.__globals__.get(name)
        callee = getattr(named, "py_func", named)
        if isinstance(callee, FunctionType) and callee is not function:
            yield from _with_callees(callee)


# Counting references to the arrays would take most of the time, so no kernel allocates.
_compile: Callable[..., Any] = partial(
    numba.njit, nogil=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True
)


def kernel(function: F) -> F:
    """For a function that Python calls. Its cache holds all that it calls in turn."""
    compiled = _compile(function)
    with suppress(RuntimeError):  # There is no folder to keep it in.
        compiled._cache = _OptionalCache(function)
    return compiled


def subroutine(function: F, *, forceinline: bool = False) -> F:
    """For a function that only kernels call."""
    compiled = _compile(function, no_cpython_wrapper=True, forceinline=forceinline)
    template_for = getattr(compiled, "get_call_template", None)
    if template_for is None:  # As under NUMBA_DISABLE_JIT.
        return compiled

    def for_any_constants(arguments: tuple[object, ...], keywords: dict[str, object]) -> object:
        """numba would compile it again for each constant, such as a counter's first value."""
        return template_for(tuple(map(numba.types.unliteral, arguments)), keywords)

    compiled.get_call_template = for_any_constants
    return compiled


def inline(function: F) -> F:
    """For one that is called so often that passing its arrays would take much of the time."""
    return subroutine(function, forceinline=True)


def portable(function: F) -> F:
    """For a function that kernels call on numbers, and Python on arrays."""
    return register_jitable(_nrt=False)(function)
