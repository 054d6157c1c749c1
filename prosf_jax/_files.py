"""The product's own files: never left half overwritten, and read only in a known format."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


def write_together(contents: Mapping[Path, str | bytes]) -> None:
    """Replace all these files, in order, once every one is complete on the disk; or else none."""
    with ExitStack() as tidy, ExitStack() as undo:
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            tidy.callback(_beside(path, "new").unlink, missing_ok=True)
            tidy.callback(_beside(path, "old").unlink, missing_ok=True)
            with _beside(path, "new").open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
        for path in contents:
            if path.exists():
                shutil.copy2(path, _beside(path, "old"))
                undo.callback(_beside(path, "old").replace, path)
            else:
                undo.callback(path.unlink, missing_ok=True)
            _beside(path, "new").replace(path)
        undo.pop_all()  # Every file is in place, so nothing is to be undone.


def _beside(path: Path, role: str) -> Path:
    return path.with_name(f".{os.getpid()}.{role}.{path.name}")


def check_writable(paths: Iterable[Path]) -> None:
    """Find out before the work is done. Folders are made as needed."""
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir():
            raise ValueError(f"{path} is a folder, so the result cannot be written there")
        try:
            tempfile.TemporaryFile(dir=path.parent).close()
        except OSError as error:
            raise ValueError(f"cannot write in {path.parent}: {error.strerror}") from None


def read_versioned(
    path: Path, name: str, newest: int, kind: str, build: Callable[[dict[str, Any]], T]
) -> T:
    """Read a JSON file that has a "format", and `build` it. A folder stands for its file `name`."""
    path = path / name if path.is_dir() else path
    raw = path.read_bytes()
    try:
        document = json.loads(raw)
        if (version := document["format"]) in range(1, newest + 1):
            return build(document)
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is damaged, or is not {kind}: {cause}") from None
    raise ValueError(
        f"{path} has format {version!r}, but this release reads {newest}; upgrade prosf_jax"
    )
