"""Whole audits of tree models on 5,000 rows, each in a new process with warm caches."""

import json
import pickle
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.processes import ROOT, Process, run_python, unpack_release
from benchmarks.suites import Row
from benchmarks.tree_models import tree_model, tree_model_name, tree_table

COLUMNS = {
    "seconds": ".1f",
    "times_the_first": ".1f",
    "speed_up": ".1f",
    "decisions": ".1%",
    "distances": ".1%",
    "false_acceptances": "",
    "peak_gigabytes": ".2f",
}
_SIZES = (100, 4, 10), (100, 4, 23), (500, 6, 30), (100, None, 10)
_COMMAND = "-m prosf_jax audit model.json table.csv --target repaid --favourable yes --out ."
# A forest has no file of its own that the command reads.
_SCRIPT = """
import pathlib, pickle, pandas, prosf_jax
frame = pandas.read_csv("table.csv")
model = pickle.loads(pathlib.Path("model.pickle").read_bytes())
audit = prosf_jax.audit(model, frame.drop(columns="repaid"), frame["repaid"] == "yes")
pathlib.Path("audit.json").write_text(audit.to_json())
"""


def _audit(source: Path, size: tuple[int, int | None, int], rows: int, folder: Path) -> Process:
    model = tree_model(*size, 4 * rows)
    frame, good = tree_table(rows, size[2], 1)
    frame.assign(repaid=np.where(good, "yes", "no")).to_csv(folder / "table.csv", index=False)
    if size[1] is None:
        (folder / "model.pickle").write_bytes(pickle.dumps(model))
        return run_python(source, ["-c", _SCRIPT], folder, folder / source.name)
    model.save_model(folder / "model.json")
    return run_python(source, _COMMAND.split(), folder, folder / source.name)


def run(*, quick: bool) -> Iterator[Row]:
    rows = 100 if quick else 5000
    with TemporaryDirectory() as name:
        folder = Path(name)
        release = unpack_release(folder)
        for source in release, ROOT:  # This fills the caches.
            _audit(source, (10, 3, 4) if quick else (100, 4, 8), 100, folder)
        theirs = _audit(release, _SIZES[0], rows, folder)
        first = None
        for size in _SIZES[: 1 if quick else None]:
            ours = _audit(ROOT, size, rows, folder)
            first = first or ours
            audit = json.loads((folder / "audit.json").read_text())
            found = [audit["errors"]["mixed"]["false_acceptance_rate"]]
            ends = audit["bounds"]["mixed"]["false_acceptance_rate"] if audit["bounds"] else found
            yield {
                "case": tree_model_name(*size),
                "seconds": ours.seconds,
                "times_the_first": ours.seconds / first.seconds,
                "speed_up": theirs.seconds / ours.seconds if ours is first else None,
                "decisions": audit["certified"],
                "distances": audit["certified_distances"],
                "false_acceptances": " to ".join(f"{end:.1%}" for end in ends),
                "peak_gigabytes": ours.gigabytes,
            }
