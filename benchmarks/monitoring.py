"""Monitoring two samples, beside auditing both."""

from collections.abc import Iterator

import numpy as np

import prosf_jax as psf
from benchmarks.suites import Row
from benchmarks.timing import compare
from experiments.harness import applicants
from experiments.own.monitoring import KINDS, RULES, model_of

COLUMNS = {"rows": ",", "seconds": ".2f", "floor_seconds": ".2f", "ratio": ".2f"}


def _case(kind: str, rows: int) -> Row:
    model, simulated = model_of(kind)
    random = np.random.default_rng(0)
    earlier = applicants.draw(random, rows)
    later, _ = applicants.gamed(random, simulated, applicants.draw(random, rows, 0.15), "mixed")
    samples = [applicants.as_table(x) for x in (later, earlier)]
    labels = [x @ applicants.WEIGHTS + random.logistic(size=rows) > 0 for x in (later, earlier)]

    def audit_both() -> None:
        for table, good in zip(samples, labels, strict=True):
            psf.audit(model, table, good, rules=RULES)

    timing = compare(lambda: psf.monitor(model, samples[0], samples[1], RULES), audit_both, 3)
    return {"case": kind, "rows": rows} | vars(timing)


def run(*, quick: bool) -> Iterator[Row]:
    for kind in KINDS[:1] if quick else KINDS:
        yield _case(kind, 2000 if quick else 20_000)
