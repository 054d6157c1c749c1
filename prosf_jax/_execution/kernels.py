"""Decorators for the searches that numba compiles for the host. Import this only when one runs."""

from typing import Any

import numba

# Counting references to the arrays would take most of the time, so no kernel allocates.
_OPTIONS: Any = {"cache": True, "nogil": True, "error_model": "numpy", "_nrt": False}
kernel: Any = numba.njit(**_OPTIONS)
inline: Any = numba.njit(forceinline=True, **_OPTIONS)
