"""`audit`: from a model and a table to the people who face it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from prosf_jax import _checks
from prosf_jax.data.frames import as_frame, as_labels
from prosf_jax.data.remarks import independent_rows
from prosf_jax.data.rulebook import Given
from prosf_jax.data.tabular import Assumptions
from prosf_jax.data.text import named
from prosf_jax.report.summaries import Audit
from prosf_jax.response import Solver
from prosf_jax.stress.attribution import grouped
from prosf_jax.stress.estimators import final_estimator
from prosf_jax.stress.findings import examine
from prosf_jax.stress.models import encode
from prosf_jax.stress.sweeps import furthest


def audit(
    model: Any,  # noqa: ANN401
    frame: Any,  # noqa: ANN401
    labels: Any,  # noqa: ANN401
    *,
    favourable: object = None,
    cutoff: float | None = None,
    accept_below: bool = False,
    rules: Given = None,
    group: Any = None,  # noqa: ANN401
    reach: float = Assumptions.reach,
    noise: float = Assumptions.noise,
    limit: float | None = None,
    seed: int = 0,
    solver: Solver | None = None,
) -> Audit:
    """How badly `model` can be gamed by the people in `frame`, which it should not be fitted to.

    Args:
        model: A `StrategicClassifier`, a `Linear`, a `Binned`, an `MLP`, a fitted
            scikit-learn-style classifier or pipeline, a booster of XGBoost or LightGBM, or a
            function from a data frame to scores.
        frame: A data frame, or a two-dimensional array, with the model's columns. They are found
            by name if the model knows their names, and otherwise by position.
        labels: The true outcomes, of two kinds.
        favourable: The one that people want. It may be left out for 0 and 1, or False and True.
        cutoff: The least probability of `favourable` that is accepted, by default 0.5; for a model
            without probabilities, the least score, by default 0.
        accept_below: Scores up to the cutoff are accepted instead, as with a risk.
        rules: What may change: a TOML file's path, or the same as a dictionary.
        group: A column's name, or a value for each row, to show the burden by.
        reach: The cost that acceptance is just worth.
        noise: How well people know their cost of acceptance.
        limit: The false acceptance rate for the stress test; by default 10 points above that
            without gaming.
        seed: Seeds the search.
        solver: In place of the default. It sees an indicator per level, and numbers that are
            standardised unless the model has thresholds.
    """
    assumptions = Assumptions(reach, noise, _checks.count("seed", seed, least=0))
    regimes, table, notes = assumptions.regimes(), as_frame(frame), list[str]()
    favourable, good = favourable_rows(model, labels, favourable, len(table))
    if limit is not None:
        _checks.number("limit", limit, high=1.0)
    if isinstance(group, str):
        group = table[named(list(table), group, "group by")]
    groups = None if group is None else grouped(pd.Series(group))
    if groups is not None and len(groups) != len(table):
        raise ValueError(f"group has {len(groups)} values, but the table has {len(table)} rows")
    encoded = encode(
        model, frame, favourable, cutoff, -1 if accept_below else 1, rules, seed, notes
    )
    encoded = replace(encoded, solver=solver, furthest=furthest(regimes))
    counted = independent_rows(table.assign(**{"": good}), notes)
    return examine(
        encoded,
        good,
        assumptions,
        regimes,
        groups=groups,
        limit=limit,
        notes=notes,
        counted=counted,
    )


def favourable_rows(
    model: object, labels: object, favourable: object, count: int
) -> tuple[object, np.ndarray]:
    """The favourable label, which a model of ours knows, and the rows that have it."""
    if favourable is None:
        favourable = getattr(final_estimator(model), "favourable_", None)
    return as_labels(labels, favourable, count)
