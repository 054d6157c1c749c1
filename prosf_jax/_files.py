"""The product's own files: never left half overwritten, and read only in a known format."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


def write_together(contents: Mapping[Path, str | bytes]) -> None:
    """Replace all these files, in order, once every one is complete on the disk; or else none."""
    drafts = {path: _beside(path, "new") for path in contents}
    backups: dict[Path, Path | None] = {}  # None where there was no file before.
    try:
        for path, content in contents.items():
            with drafts[path].open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            backup = _beside(path, "old") if path.exists() else None
            if backup is not None:
                shutil.copy2(path, backup)
            backups[path] = backup
            draft.replace(path)
    except BaseException:
        for path, backup in backups.items():
            if backup is None:
                path.unlink(missing_ok=True)
            else:
                backup.replace(path)
        raise
    finally:
        for path, draft in drafts.items():
            draft.unlink(missing_ok=True)
            _beside(path, "old").unlink(missing_ok=True)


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
