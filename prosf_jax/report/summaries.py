"""What each job found. The terminal, the JSON and the page all show one of these."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # They import JAX, which `prosf --help` must not.
    from prosf_jax.learning.fitting.result import HeldOut
    from prosf_jax.tabular.model import Assumptions


class _OfTable:
    """`_GUESSED` heads a report whose `guessed` is true."""

    _GUESSED = (
        "No rules were given, so what people can change, and at what cost, was guessed from the "
        "table. Check the guesses: prosf rules writes them out."
    )


def to_json(summary: Any) -> str:  # noqa: ANN401
    return json.dumps(asdict(summary), indent=2, allow_nan=False)


@dataclass(frozen=True)
class Audit(_OfTable):
    """How a model stands up to gaming. The manual's page on audits describes each field."""

    finding: list[str]
    rows: int = field(repr=False)
    majority: float = field(repr=False)
    cutoff: float = field(repr=False)
    errors: dict[str, dict[str, float]] = field(repr=False)
    intervals: dict[str, dict[str, list[float]]] = field(repr=False)
    features: list[dict[str, Any]] = field(repr=False)
    examples: list[dict[str, Any]] = field(repr=False)
    burden: list[dict[str, Any]] = field(repr=False)
    sweep: dict[str, list[float]] = field(repr=False)
    limit: float = field(repr=False)
    breaking_reach: float | None = field(repr=False)
    scores: dict[str, list[float]] = field(repr=False)
    assumptions: Assumptions = field(repr=False)
    rules: dict[str, str] = field(repr=False)
    notes: list[str] = field(repr=False)
    certified: float = field(default=0.0, repr=False)
    bounds: dict[str, dict[str, list[float]]] = field(default_factory=dict, repr=False)
    guessed: bool = field(default=False, repr=False)
    options: list[dict[str, Any]] = field(default_factory=list, repr=False)
    option_rows: int = field(default=0, repr=False)
    prices: list[float] = field(default_factory=lambda: [1.0, 1.0], repr=False)
    approval_rate: float | None = field(default=None, repr=False)
    auc: dict[str, float] = field(default_factory=dict, repr=False)
    groups: list[dict[str, Any]] = field(default_factory=list, repr=False)
    importances: dict[str, float] = field(default_factory=dict, repr=False)
    points: list[dict[str, Any]] = field(default_factory=list, repr=False)
    provenance: dict[str, str | None] = field(default_factory=dict, repr=False)
    movers: dict[str, float] | None = field(default=None, repr=False)
    checks: dict[str, Any] | None = field(default=None, repr=False)
    secrecy: list[dict[str, Any]] = field(default_factory=list, repr=False)

    def __str__(self) -> str:
        warnings = [note for note in self.notes if note.startswith("Warning")]
        return "\n".join([*([self._GUESSED] if self.guessed else []), *self.finding, *warnings])

    def to_json(self) -> str:
        return to_json(self)

    def to_html(self) -> str:
        """The report, as one self-contained page."""
        from prosf_jax.report.html import render  # Only now, since it imports matplotlib.

        return render("audit.html", self)


@dataclass(frozen=True)
class TrainingSummary(_OfTable):
    """Of `prosf train`. The manual's command-line page lists the fields."""

    finding: list[str]
    data: str
    favourable: str
    rows: int
    test_rows: int
    columns: dict[str, str]
    movable: list[str]
    assumptions: Assumptions
    accuracy: dict[str, dict[str, float]]
    intervals: dict[str, dict[str, list[float]]]
    mixed: dict[str, dict[str, float]]
    sweeps: dict[str, dict[str, list[float]]]
    audits: dict[str, Audit]
    training: str
    notes: list[str]
    guessed: bool
    prices: list[float]
    approval_rate: float | None
    model: str
    options: list[dict[str, Any]]
    provenance: dict[str, str | None]


@dataclass(frozen=True)
class BehaviourSummary:
    """Of `prosf fit-behaviour`. The manual's command-line page lists the fields."""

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
    notes: list[str]


@dataclass(frozen=True)
class SimulationSummary:
    """`results[count]` has a "mean" and a "standard_error", nested in the order of `sweeps`."""

    setting: dict[str, Any]
    sweeps: dict[str, list[float]]
    runs: int
    seed: int
    results: dict[str, dict[str, Any]]
    policy: dict[str, Any] | None
