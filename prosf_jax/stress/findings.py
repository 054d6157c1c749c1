"""An audit's findings."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from prosf_jax import _checks
from prosf_jax.agents.population import Population
from prosf_jax.data.encoding import Number
from prosf_jax.data.rulebook import in_words
from prosf_jax.stress import attribution
from prosf_jax.stress.people import Assumptions, answers, breaking_multiple, interval, rates, sweep
from prosf_jax.stress.worlds import World


@dataclass(frozen=True)
class Audit:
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

    def __str__(self) -> str:
        return "\n".join(self.finding + [note for note in self.notes if note.startswith("Warning")])

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2, allow_nan=False)

    def to_html(self) -> str:
        """The report, as one self-contained page."""
        from prosf_jax.app.report import audit_page

        return audit_page(self)


def examine(
    world: World,
    favourable: np.ndarray,
    assumptions: Assumptions,
    regimes: dict[str, Population],
    *,
    groups: pd.Series | None = None,
    limit: float | None = None,
    notes: list[str] | None = None,
) -> Audit:
    found = {name: answers(world, people) for name, people in {"static": None, **regimes}.items()}
    errors = {name: rates(own, favourable) for name, own in found.items()}
    counts = {
        "accuracy": len(favourable),
        "false_acceptance_rate": int((~favourable).sum()),
        "false_rejection_rate": int(favourable.sum()),
    }
    if limit is None:
        limit = min(round(errors["static"]["false_acceptance_rate"] + 0.1, 2), 1.0)
    _checks.number("limit", limit, high=1.0)
    swept = sweep(world, regimes["mixed"], favourable, assumptions.reach)
    multiple = breaking_multiple(
        world, regimes["mixed"], favourable, swept["false_acceptance_rate"], limit
    )
    features, priced = attribution.gamed_features(world, found["mixed"]), world.encoder.priced
    breaking = None if multiple is None else multiple * assumptions.reach
    notes = list(notes or [])
    if failed := max(own["unconverged"] for own in errors.values()):
        notes.append(f"Up to {failed:.2%} of responses did not converge.")
    if len(np.unique(world.home.accepted)) == 1:
        ends = f"{world.home.score.min():.4g} to {world.home.score.max():.4g}"
        notes.append(f"Warning: scores run from {ends}, all on one side of the cutoff.")
    return Audit(
        finding=[
            _damage(errors, bool(priced)),
            *_channel(features),
            _stress(limit, breaking, swept["reach"][-1], assumptions.reach),
        ],
        rows=len(favourable),
        majority=float(max(favourable.mean(), 1 - favourable.mean())),
        cutoff=float(world.cutoff),
        errors=errors,
        intervals={
            name: {rate: interval(own[rate], max(count, 1)) for rate, count in counts.items()}
            for name, own in errors.items()
        },
        features=features,
        examples=attribution.examples(world, found["mixed"], favourable),
        burden=attribution.burden(world, found["mixed"], favourable, groups),
        sweep=swept,
        limit=float(limit),
        breaking_reach=breaking,
        scores=attribution.histograms(world, found["mixed"], favourable),
        assumptions=assumptions,
        rules={
            part.name: in_words(priced.get(part.name), numeric=isinstance(part, Number))
            for part in world.encoder.parts
        },
        notes=notes,
    )


def _damage(errors: dict[str, dict[str, float]], movable: bool) -> str:
    if not movable:
        return "No column is allowed to change, so nothing can be gamed. Check the rules."
    before, after = errors["static"], errors["mixed"]
    return (
        f"After gaming, the model accepts {after['false_acceptance_rate']:.1%} of the people who "
        f"should be rejected, against {before['false_acceptance_rate']:.1%} when nobody games. Its "
        f"accuracy is {after['accuracy']:.1%}, against {before['accuracy']:.1%}."
    )


def _channel(features: list[dict[str, Any]]) -> list[str]:
    main = [feature for feature in features[:3] if feature["effort"] >= features[0]["effort"] / 4]
    named = [f"{feature['column']} (typically {feature['typical']})" for feature in main]
    joined = " and ".join(filter(None, [", ".join(named[:-1]), *named[-1:]]))
    return [f"People get in mainly by changing {joined}."] * bool(main)


def _stress(limit: float, breaking: float | None, furthest: float, reach: float) -> str:
    shown = f"{100 * limit:.3g}%"
    if breaking is None:
        return f"The false acceptance rate stays within {shown} up to a reach of {furthest:g}."
    if breaking == 0:
        return f"The false acceptance rate is above {shown} even if nobody games."
    return (
        f"The false acceptance rate passes {shown} at a reach of {breaking:.2g}, where {reach:g} "
        "is assumed."
    )
