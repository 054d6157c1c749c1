"""Finished work, kept on disk so that an interrupted run resumes and experiments share models."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol


class Job(Protocol):
    """A frozen dataclass whose fields settle its result, which is plain JSON."""

    def run(self, journal: "Journal") -> Any: ...  # noqa: ANN401


class Journal:
    """One line per finished job. A line that an interruption cut short is worked out again.

    A `fresh` journal reads nothing, and its lines then override earlier ones.
    """

    def __init__(self, path: Path, *, fresh: bool = False) -> None:
        self._path = path
        self._results: dict[str, Any] = {}
        for line in path.read_text().splitlines() if path.exists() and not fresh else ():
            with suppress(ValueError):
                job, result = json.loads(line)
                self._results[job] = result

    def __contains__(self, job: Job) -> bool:
        return repr(job) in self._results

    def result(self, job: Job) -> Any:  # noqa: ANN401
        if job not in self:
            line = json.dumps([repr(job), job.run(self)], allow_nan=False)
            with self._path.open("a") as file:
                # The break comes first, so that it also ends a line that was cut short.
                file.write("\n" + line)
            self._results[repr(job)] = json.loads(line)[1]
        return self._results[repr(job)]
