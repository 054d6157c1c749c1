"""Finished work, kept on disk so that an interrupted run resumes and experiments share models."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol, TypeVar

Result = TypeVar("Result", covariant=True)


class Job(Protocol[Result]):
    """A frozen dataclass whose fields determine its result, which is plain JSON.

    The journal knows a job by its `repr`, so renaming the class or a field loses its results.
    """

    def run(self, journal: "Journal") -> Result: ...


class Journal:
    """One line per finished job. A line that an interruption cut short is worked out again.

    A `fresh` journal reads nothing, and its lines then override earlier ones.
    """

    def __init__(self, path: Path, *, fresh: bool = False) -> None:
        self._path = path
        self._results: dict[str, Any] = {}
        if fresh or not path.exists():
            return
        for line in path.read_text().splitlines():
            with suppress(ValueError):
                job, result = json.loads(line)
                self._results[job] = result

    def __contains__(self, job: Job[object]) -> bool:
        return repr(job) in self._results

    def result(self, job: Job[Result]) -> Result:
        if job not in self:
            line = json.dumps([repr(job), job.run(self)], allow_nan=False)
            with self._path.open("a") as file:
                # The break comes first, so that it also ends a line that was cut short.
                file.write("\n" + line)
            # Read back, so that a new result has the same types as one from an earlier run.
            _, self._results[repr(job)] = json.loads(line)
        return self._results[repr(job)]
