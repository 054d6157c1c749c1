"""The `fit-behaviour` job, and the file in which it hands its people to `train`."""

import json
import warnings
from dataclasses import dataclass
from pathlib import Path

import jax
import numpy as np

from prosf_jax import _checks
from prosf_jax.agents.population import Population
from prosf_jax.agents.prospect import Prospect
from prosf_jax.app.job import Assumptions, Progress
from prosf_jax.app.verdicts import Threshold, from_decisions, from_scores
from prosf_jax.data.encoding import Encoder
from prosf_jax.data.moves import Moves
from prosf_jax.learning.fitting.behaviour import fit_behaviour
from prosf_jax.learning.fitting.likelihood import Behaviour
from prosf_jax.learning.fitting.result import HeldOut

FILE = "behaviour.json"
FORMAT = 1
_LEAST_ROWS = 20


@dataclass(frozen=True)
class Summary:
    """All that the terminal and the JSON show. The manual's command-line page lists the fields."""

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


def run(
    moves: Moves, accepted: Threshold | str, assumptions: Assumptions, progress: Progress
) -> Summary:
    """`accepted` is a threshold on the verdicts, or their favourable value."""
    reach = _checks.parameter("reach", assumptions.reach)
    if len(moves.before) < _LEAST_ROWS:
        raise ValueError(f"fitting needs at least {_LEAST_ROWS} rows; got {len(moves.before)}")
    encoder, notes = Encoder.fit(moves.before, moves.movable), list(moves.notes)
    x, after = encoder.encode(moves.before), encoder.encode(moves.after)
    if isinstance(accepted, Threshold):
        model = from_scores(x, moves.verdicts, moves.notation, accepted, notes)
    else:
        model = from_decisions(x, moves.verdicts, accepted, notes)

    progress("Fitting behaviour", 0.2)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "fit_behaviour ")  # It becomes a note below.
        fit = fit_behaviour(
            model,
            x,
            after=after,
            cost=encoder.cost,
            cost_weight=float(reach**-Prospect.beta),
            noise=assumptions.noise,
            rules=encoder.rules,
            key=jax.random.key(assumptions.seed),
        )
    if not fit.converged:
        notes.append("A fit or a search did not converge, so do not rely on these figures.")
    best = max(fit.comparison, key=lambda name: fit.comparison[name].log_likelihood)
    if best == "baseline" or fit.unexplained > 0.5:
        notes.append(
            "The model describes these moves badly. Check the threshold and its side, and pass "
            "--frozen for columns that change by themselves."
        )
    progress("Done", 1.0)
    return Summary(
        format=FORMAT,
        rows=len(x),
        moved=float((x != after).any(axis=1).mean()),
        movable=list(moves.movable),
        assumptions=assumptions,
        estimates=fit.estimates,
        standard_errors={n: e if np.isfinite(e) else None for n, e in fit.standard_errors.items()},
        unidentified=list(fit.unidentified),
        at_limit=list(fit.at_limit),
        comparison=fit.comparison,
        unexplained=fit.unexplained,
        converged=fit.converged,
        notes=notes,
    )


def load(path: Path) -> tuple[float, float, dict[str, Population]]:
    """The reach, the noise and each regime's population, from a saved file or its folder."""
    path = path / FILE if path.is_dir() else path
    raw = path.read_bytes()
    try:
        saved = json.loads(raw)
        if saved["format"] == FORMAT:
            return _people(saved)
    except (ValueError, TypeError, KeyError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is damaged, or not from prosf fit-behaviour: {cause}") from None
    raise ValueError(
        f"{path} has format {saved['format']!r}, but this release reads {FORMAT}; upgrade prosf_jax"
    )


def _people(saved: dict) -> tuple[float, float, dict[str, Population]]:
    values, noise = saved["estimates"], float(saved["assumptions"]["noise"])
    reach = float(_checks.parameter("reach", saved["assumptions"]["reach"]))
    usual = Prospect(cost_weight=reach**-Prospect.beta, noise=noise)
    kinds = {"rational": "rational", "behavioural": "prospect", "mixed": "mixture"}
    return (
        reach,
        noise,
        {regime: Behaviour(kind, True, usual).population(values) for regime, kind in kinds.items()},
    )
