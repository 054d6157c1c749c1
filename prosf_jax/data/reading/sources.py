"""A file's bytes, unpacked and within the limits."""

import gzip
import io
import re
import zipfile
import zlib
from pathlib import Path

MOST_BYTES = 2**30  # Once unpacked.
MOST_COLUMNS = 5_000
MOST_CELLS = 100_000_000
SAMPLE = 240  # The lines that a layout is guessed from.

Lines = dict[int, list[str]]
"""The stripped cells of lines that are not empty, by their numbers."""


def check_size(path: Path, columns: int = 0, cells: int = 0, size: int = 0) -> None:
    limits = {"bytes": MOST_BYTES, "columns": MOST_COLUMNS, "cells": MOST_CELLS}
    for (unit, most), count in zip(limits.items(), (size, columns, cells), strict=True):
        if count > most:
            raise ValueError(f"{path} has more than the limit of {most:,} {unit}; use a part of it")


def unpacked(path: Path) -> bytes:
    """The content, or that of the one file in it if it is gzipped or a zip archive."""
    check_size(path, size=path.stat().st_size)
    raw = path.read_bytes()
    if raw.startswith(b"\x1f\x8b"):
        try:
            raw = gzip.GzipFile(fileobj=io.BytesIO(raw)).read(MOST_BYTES + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise ValueError(f"{path} is a damaged gzip file: {error}") from None
        check_size(path, size=len(raw))
    return _unzipped(path, raw) if raw.startswith(b"PK\x03\x04") else raw


def _unzipped(path: Path, raw: bytes) -> bytes:
    """A workbook is a zip archive too, and stays as it is."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(raw))
        check_size(path, size=sum(member.file_size for member in archive.infolist()))
        names = archive.namelist()
        if "mimetype" in names or any(name.lower().startswith("xl/") for name in names):
            return raw
        files = [name for name in names if not re.search(r"/$|\.DS_Store$|__MACOSX", name)]
        if len(files) != 1:
            raise ValueError(f"{path} holds {files[:10]}; unpack it, and pass the table itself")
        inner = archive.read(files[0])
    except (zipfile.BadZipFile, zlib.error, RuntimeError, NotImplementedError) as error:
        raise ValueError(f"{path} is not a workbook that can be read, or a zip: {error}") from None
    return _unzipped(path, inner) if inner.startswith(b"PK\x03\x04") and inner != raw else inner
