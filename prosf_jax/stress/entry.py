"""`audit`: from a model and a table to the people who face it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from prosf_jax import _checks
from prosf_jax._text import named
from prosf_jax.data.dataset import hold_out, identical_rows
from prosf_jax.data.frames import as_frame, as_labels
from prosf_jax.data.remarks import independent_rows
from prosf_jax.data.schema.rulebook import Given
from prosf_jax.report.summaries import Audit
from prosf_jax.response import Solver
from prosf_jax.stress.attribution import grouped
from prosf_jax.stress.encoded import EncodedModel
from prosf_jax.stress.findings import examine
from prosf_jax.stress.levers import Levers
from prosf_jax.stress.models import encode
from prosf_jax.stress.options import Judging
from prosf_jax.stress.provenance import provenance_of
from prosf_jax.stress.recommendation import dependence_warning, no_model_helps, recommend
from prosf_jax.stress.sweeps import furthest, over_range
from prosf_jax.tabular.aim import DecisionAim
from prosf_jax.tabular.importers.estimators import final_estimator
from prosf_jax.tabular.model import Assumptions
from prosf_jax.tabular.outcome import TableOutcome

_LEAST_FOR_OPTIONS = 10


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
    reach: float | tuple[float, float] = Assumptions.reach,
    noise: float = Assumptions.noise,
    limit: float | None = None,
    seed: int = 0,
    solver: Solver | None = None,
    false_acceptance_cost: float = 1.0,
    false_rejection_cost: float = 1.0,
    approval_rate: float | None = None,
    check_rate: float | None = None,
    check_penalty: float | None = None,
    secret: Mapping[str, float] | None = None,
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
        reach: The cost that acceptance is just worth; or the least and the most that it may be.
        noise: How well people know their cost of acceptance.
        limit: The false acceptance rate for the stress test; by default 10 points above that
            without gaming.
        seed: Seeds the search.
        solver: In place of the default. It sees an indicator per level, and numbers that are
            standardised unless the model has thresholds.
        false_acceptance_cost: What accepting an unfavourable row costs, for the table of options.
        false_rejection_cost: What rejecting a favourable one does.
        approval_rate: In place of those, the share of people to approve after gaming.
        check_rate: The share of applications to spot-check, for the table of options. By default it
            is the least that holds `limit`.
        check_penalty: What being caught costs, as a multiple of what acceptance is worth.
        secret: What might be withheld, each by itself: the "cutoff", with the error of a guess in
            standard deviations of the scores; the "weights", with the error in their logarithms;
            or the whole "model", with the number of other people's decisions that each one sees.

    Examples:
        >>> import numpy as np
        >>> import pandas as pd
        >>> import prosf_jax as psf
        >>> frame = pd.DataFrame({"pay": np.linspace(-4, 4, 400)})
        >>> repaid, rules = frame["pay"] > 0, {"pay": {"cost": 3.0}}  # A reach of 3 buys one unit.
        >>> found = psf.audit(psf.Linear([1.0], 0.0), frame, repaid, rules=rules)
        >>> round(found.errors["rational"]["false_acceptance_rate"], 2)
        0.25
    """
    assumptions = Assumptions.of(reach, noise, _checks.count("seed", seed, least=0))
    aim = DecisionAim.of(false_acceptance_cost, false_rejection_cost, approval_rate)
    levers = Levers(check_rate, check_penalty, secret or {}, seed)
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
    encoded = with_own_outcome(replace(encoded, solver=solver, furthest=furthest(regimes)), good)
    counted = independent_rows(table.assign(**{"": good}), notes)
    found = examine(
        encoded,
        good,
        assumptions,
        regimes,
        groups=groups,
        limit=limit,
        notes=notes,
        counted=counted,
        levers=levers,
    )
    found = replace(
        found,
        finding=found.finding + dependence_warning("the model", found.errors),
        prices=list(aim.prices),
        approval_rate=aim.approval_rate,
        provenance=provenance_of(table, found.rules),
    )
    same = identical_rows(table)
    if min(len(np.unique(same[own])) for own in (good, ~good)) < _LEAST_FOR_OPTIONS:
        note = f"A table of options needs {_LEAST_FOR_OPTIONS} distinct rows with each outcome."
        return replace(found, notes=[*found.notes, note])
    judged = hold_out("the table", same, good, seed, 0.5)
    people = over_range(regimes["mixed"], assumptions)
    halves = np.flatnonzero(~judged), np.flatnonzero(judged)
    judging = Judging(aim, people, assumptions.reaches, good, *halves, int(counted[judged].sum()))
    return _with_options(found, encoded, judging, levers)


def _with_options(found: Audit, encoded: EncodedModel, judging: Judging, levers: Levers) -> Audit:
    """Those that need no training."""
    everyone = judging._replace(judged=np.arange(len(encoded.x)))  # Their responses are known.
    options = [everyone.option("incumbent", "the incumbent as it is", encoded).take(judging.judged)]
    encoded = encoded.against(judging.people)
    if encoded.is_graded:
        moved = judging.tuned(encoded)
        options.append(judging.option("shifted", "the incumbent with its cutoff moved", moved))
    options += judging.verified(encoded, found.features, "the incumbent")
    options += levers.options(judging, encoded.take(judging.judged), found.checks, "the incumbent")
    table = judging.table(options)
    finding = [*no_model_helps(table, judging.aim), *found.finding, *recommend(table, judging.aim)]
    return replace(found, finding=finding, options=table, option_rows=len(judging.judged))


def with_own_outcome(encoded: EncodedModel, favourable: np.ndarray) -> EncodedModel:
    """With an outcome model of its own columns and these labels, if the rules call for one."""
    frame = encoded.table[[part.name for part in encoded.columns.parts]]
    return encoded.with_outcome(TableOutcome.fit(frame, favourable, encoded.columns.book), frame)


def favourable_rows(
    model: object, labels: object, favourable: object, count: int
) -> tuple[object, np.ndarray]:
    """The favourable label, which a model of ours knows, and the rows that have it."""
    if favourable is None:
        favourable = getattr(final_estimator(model), "favourable_", None)
    return as_labels(labels, favourable, count)
