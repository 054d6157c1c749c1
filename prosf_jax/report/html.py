"""The report: one HTML page that needs nothing else, drawn from a summary."""

from contextlib import suppress
from pathlib import Path

from jinja2 import Environment, FileSystemBytecodeCache, PackageLoader, StrictUndefined
from jinja2.bccache import Bucket

from prosf_jax.data.schema.describing import rounded
from prosf_jax.report import cells, charts
from prosf_jax.report.recommendation import CLASSIFIER_NAMES

_PAGES = Environment(
    loader=PackageLoader("prosf_jax.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_PAGES.filters["percent"] = cells.percent
_PAGES.filters["cell"] = lambda value: value if isinstance(value, str) else rounded(value, 4)
_PAGES.filters["name"] = lambda name: cells.capitalised(cells.title_of(name))
_PAGES.filters["roughly"] = cells.roughly
_PAGES.filters["zip"] = zip
_PAGES.globals |= {"charts": charts, "cells": cells, "NAMES": CLASSIFIER_NAMES}


class _OptionalCache(FileSystemBytecodeCache):
    """A cache that is damaged, or cannot be written, only makes the run slower."""

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(Exception):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):
            super().dump_bytecode(bucket)


def keep_compiled_templates(folder: Path) -> None:
    _PAGES.bytecode_cache = _OptionalCache(str(folder))


def render(template: str, summary: object) -> str:
    return _PAGES.get_template(template).render(summary=summary)
