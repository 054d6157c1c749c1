"""What each job found. The terminal, the JSON and the page all show one of these."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prosf_jax.report import records
from prosf_jax.report.cells import options_key
from prosf_jax.report.model_notes import ModelRemark, RuleKind
from prosf_jax.report.note import Note

if TYPE_CHECKING:  # They import JAX or pandas, which `prosf --help` must not.
    from prosf_jax.learning.fitting.behaviour import HeldOut
    from prosf_jax.tabular.assumptions import Assumptions
    from prosf_jax.tabular.model import TabularModel


TRAINED_OPTIONS, AUDIT_OPTIONS = "options", "audit-options"
"""The folders for each job's options, which differ so that both jobs can share an `--out`."""


def to_json(summary: object) -> str:
    def public_fields(record: object) -> dict[str, object]:
        return {name: value for name, value in vars(record).items() if not name.startswith("_")}

    return json.dumps(summary, default=public_fields, indent=2, allow_nan=False)


class Result:
    """A finding and its notes, as text, JSON or a page."""

    finding: list[Note]
    notes: list[Note]
    guessed: bool

    @property
    def _warnings(self) -> list[Note]:
        """Those that the finding has not given."""
        return [note for note in self.notes if note.is_warning and note not in self.finding]

    @property
    def _preamble(self) -> list[Note]:
        return [ModelRemark.GUESSED()] if self.guessed else []

    def __str__(self) -> str:
        return "\n".join([*self.finding, *self._preamble, *self._warnings])

    def __repr__(self) -> str:
        return f"{type(self).__name__}(finding={self.finding!r})"

    def to_json(self) -> str:
        return to_json(self)

    def to_html(self) -> str:
        """The report, as one self-contained page."""
        from prosf_jax.report.html import render  # Only now, so that `--help` is quick.

        return render(f"{type(self).__name__.lower()}.html", self)


class _TableResult(Result):
    """The result of a job that ranks options."""

    options: list[records.Option]
    prices: list[float]
    approval_rate: float | None
    amount: str | None
    _models: dict[str, TabularModel]

    @property
    def _is_priced(self) -> bool:
        return self.prices != [1.0, 1.0] or self.amount is not None

    @property
    def _options_key(self) -> str:
        return options_key(self.options, self.prices, self.approval_rate, self.amount)

    def save(self, folder: str | PathLike[str]) -> None:
        """Write each option's model to its `path` in `folder`, exactly as it was judged."""
        from prosf_jax.tabular.saved import save_models

        if not self._models:
            raise ValueError("there is no option to save: it takes a model of ours, or a file's")
        save_models(self._models, Path(folder))


@dataclass(frozen=True, repr=False)
class Audit(_TableResult):
    """How a model stands up to gaming. The reference on JSON describes each field."""

    finding: list[Note]
    rows: int
    majority: float
    cutoff: float
    errors: dict[str, records.Rates]
    intervals: dict[str, dict[str, records.Interval]]
    features: list[records.GamedColumn]
    examples: list[records.Example]
    burden: list[records.Burden]
    sweep: records.Sweep
    limit: float
    breaking_reach: float | None
    scores: dict[str, list[float]]
    assumptions: Assumptions
    rules: dict[str, Note]
    notes: list[Note]
    certified: float = 0.0
    bounds: records.Bounds = field(default_factory=dict)
    guessed: bool = False
    options: list[records.Option] = field(default_factory=list)
    option_rows: int = 0
    prices: list[float] = field(default_factory=lambda: [1.0, 1.0])
    approval_rate: float | None = None
    auc: dict[str, float] = field(default_factory=dict)
    groups: list[records.Group] = field(default_factory=list)
    importances: dict[str, float] = field(default_factory=dict)
    points: list[records.CardLine] = field(default_factory=list)
    provenance: dict[str, str | None] = field(default_factory=dict)
    movers: records.Movers | None = None
    checks: records.CheckRates | None = None
    secrecy: list[records.Secrecy] = field(default_factory=list)
    effort: float = 1.0
    certified_distances: float = 0.0
    breaking_reach_bounds: list[float | None] = field(default_factory=list)
    amount: str | None = None
    costs: dict[str, float] = field(default_factory=dict)
    leaks: list[str] = field(default_factory=list)
    reach_in_units: dict[str, Note] = field(default_factory=dict)
    ks: dict[str, float] = field(default_factory=dict)
    calibration: list[records.ScoreBand] = field(default_factory=list)
    pdo: float | None = None
    bins: list[records.CardBin] = field(default_factory=list)
    _models: dict[str, TabularModel] = field(default_factory=dict, compare=False)

    @property
    def _certification(self) -> Note:
        counts = {"rows": self.rows, "distances": round(self.certified_distances * self.rows)}
        if self.bounds:
            low, high = self.bounds["mixed"]["false_acceptance_rate"]
            if self.certified == 1:
                return ModelRemark.LABELS_UNPROVED(**counts, low=low, high=high)
            decisions = round(self.certified * self.rows)
            return ModelRemark.PARTLY_CERTIFIED(**counts, decisions=decisions, low=low, high=high)
        if self.certified_distances < 1:
            return ModelRemark.DECISIONS_CERTIFIED(**counts)
        return ModelRemark.CERTIFIED()

    @property
    def _movable(self) -> list[str]:
        return [name for name, rule in self.rules.items() if rule.kind is RuleKind.MOVES]


@dataclass(frozen=True, repr=False)
class Comparison(_TableResult):
    """Of `compare` and `prosf train`. The reference on JSON describes each field."""

    finding: list[Note]
    data: str
    favourable: str
    rows: int
    test_rows: int
    columns: dict[str, str]
    movable: list[str]
    assumptions: Assumptions
    accuracy: dict[str, dict[str, float]]
    intervals: dict[str, dict[str, records.Interval]]
    mixed: dict[str, records.Rates]
    sweeps: dict[str, records.Sweep]
    audits: dict[str, Audit]
    training: str
    notes: list[Note]
    guessed: bool
    prices: list[float]
    approval_rate: float | None
    model: str
    options: list[records.Option]
    provenance: dict[str, str | None]
    _models: dict[str, TabularModel]
    bounds: dict[str, records.Bounds] = field(default_factory=dict)
    amount: str | None = None
    costs: dict[str, dict[str, float]] = field(default_factory=dict)
    leaks: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class BehaviourSummary:
    """Of `prosf fit-behaviour`. The reference on JSON describes each field."""

    format: int
    rows: int
    moved: float
    movable: list[str]
    assumptions: Assumptions
    estimates: dict[str, float]
    standard_errors: dict[str, float | None]
    unidentified: list[str]
    at_limit: list[str]
    comparison: dict[str, HeldOut]
    unexplained: float
    converged: bool
    notes: list[Note]
    travel: float = 0.0
    reach: float = 0.0
    prices: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class SimulationSummary:
    """`results[count]` has a "mean" and a "standard_error", nested in the order of `sweeps`."""

    setting: dict[str, Any]
    sweeps: dict[str, list[float]]
    runs: int
    seed: int
    results: dict[str, dict[str, Any]]
    policy: dict[str, Any] | None
