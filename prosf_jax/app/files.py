"""The product's own files: never left half overwritten, and read only in a known format."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft, which takes the place of `path` once it is whole and on the disk."""
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def read_versioned(
    path: Path, name: str, newest: int, kind: str, build: Callable[[dict[str, Any]], T]
) -> T:
    """`build` of a JSON file that has a "format". `path` may be a folder that has it as `name`."""
    path = path / name if path.is_dir() else path
    raw = path.read_bytes()
    try:
        whole = json.loads(raw)
        if whole["format"] in range(1, newest + 1):
            return build(whole)
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is damaged, or is not {kind}: {cause}") from None
    raise ValueError(
        f"{path} has format {whole['format']!r}, but this release reads {newest}; upgrade prosf_jax"
    )
