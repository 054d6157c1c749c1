"""A researcher's own training method, named on the command line as `module:function`."""

from collections.abc import Callable
from hashlib import sha256
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

from prosf_jax import Trained
from prosf_jax.models.model import Model

Method = Callable[..., Model | Trained]
"""It is called as `method(x, y, population, cost, rules=rules, key=key)`."""


def load_method(name: str) -> Method:
    if ":" not in name:
        raise ValueError(f"--method must be module:function; got {name!r}")
    try:
        function = resolve_name(name)
    except (ImportError, AttributeError) as error:
        raise ValueError(f"cannot load the method {name}: {error}") from None
    if not callable(function):
        raise ValueError(f"the method {name} is a {type(function).__name__}, not a function")
    return function


def version_of(name: str) -> str:
    """A digest of the module that the method is named in, so that editing it runs it again."""
    source = import_module(name.partition(":")[0]).__file__
    return sha256(Path(source or __file__).read_bytes()).hexdigest()[:16]
