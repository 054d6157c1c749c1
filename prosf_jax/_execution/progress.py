"""How far a job has got, for whoever is watching. By default nobody is."""

from collections.abc import Callable
from contextvars import ContextVar

Reporter = Callable[[str | None, float], None]
"""Told a job's stage and the share of the job that is done; or None and the share of one step."""

WATCHER: ContextVar[Reporter | None] = ContextVar("watcher", default=None)


def report_stage(stage: str | None, done: float) -> None:
    if (watcher := WATCHER.get()) is not None:
        watcher(stage, done)


def report_step(done: float) -> None:
    report_stage(None, done)
