"""The `fit-behaviour` job, and the file in which it hands the fitted populations to `train`."""

import warnings
from pathlib import Path

import jax
import numpy as np

from prosf_jax import _checks
from prosf_jax._files import read_versioned
from prosf_jax.agents import Population, Prospect
from prosf_jax.app.inference import Threshold, from_decisions, from_scores
from prosf_jax.data.moves import Moves
from prosf_jax.data.schema.constraints import cost_and_rules
from prosf_jax.data.schema.encoding import Encoder
from prosf_jax.data.schema.rulebook import RuleBook
from prosf_jax.learning import fit_behaviour
from prosf_jax.learning.fitting.likelihood import Behaviour
from prosf_jax.report.summaries import BehaviourSummary
from prosf_jax.report.table_notes import BehaviourRemark
from prosf_jax.report.terminal import Reporter
from prosf_jax.tabular.assumptions import Assumptions

BEHAVIOUR_FILE = "behaviour.json"
_FORMAT = 1
_LEAST_ROWS = 20


def fit_moves(
    moves: Moves, accepted: Threshold | str, assumptions: Assumptions, progress: Reporter
) -> BehaviourSummary:
    """`accepted` is a threshold on the verdicts, or their favourable value."""
    reach = _checks.parameter("reach", assumptions.reach)
    if len(moves.before) < _LEAST_ROWS:
        raise ValueError(f"fitting needs at least {_LEAST_ROWS} rows; got {len(moves.before)}")
    notes = list(moves.notes)
    encoder = Encoder.fit(moves.before, RuleBook(moves.movable))
    x = encoder.encode(moves.before)
    after = encoder.encode(moves.after)
    if isinstance(accepted, Threshold):
        model = from_scores(x, moves.verdicts, moves.notation, accepted, notes)
    else:
        model = from_decisions(x, moves.verdicts, accepted, notes)

    cost, rules = cost_and_rules(encoder, moves.before)
    progress("Fitting behaviour", 0.2)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "fit_behaviour ")  # It becomes a note below.
        fit = fit_behaviour(
            model,
            x,
            after=after,
            cost=cost,
            cost_weight=float(reach**-Prospect.beta),
            noise=assumptions.noise,
            rules=rules,
            key=jax.random.key(assumptions.seed),
        )
    if not fit.converged:
        notes.append(BehaviourRemark.NOT_CONVERGED())
    best = max(fit.comparison, key=lambda name: fit.comparison[name].log_likelihood)
    if best == "baseline" or fit.unexplained > 0.5:
        notes.append(BehaviourRemark.POOR_FIT())
    errors = {name: se if np.isfinite(se) else None for name, se in fit.standard_errors.items()}
    progress("Done", 1.0)
    return BehaviourSummary(
        format=_FORMAT,
        rows=len(x),
        moved=float((x != after).any(axis=1).mean()),
        movable=list(moves.movable),
        assumptions=assumptions,
        estimates=fit.estimates,
        standard_errors=errors,
        unidentified=list(fit.unidentified),
        at_limit=list(fit.at_limit),
        comparison=fit.comparison,
        unexplained=fit.unexplained,
        converged=fit.converged,
        notes=list(notes),
    )


def load_behaviour(path: Path) -> tuple[float, float, dict[str, Population]]:
    """The reach, the noise and each regime's population, from a saved file or its folder."""
    return read_versioned(path, BEHAVIOUR_FILE, _FORMAT, "from prosf fit-behaviour", _populations)


def _populations(saved: dict) -> tuple[float, float, dict[str, Population]]:
    estimates = saved["estimates"]
    noise = float(saved["assumptions"]["noise"])
    reach = float(_checks.parameter("reach", saved["assumptions"]["reach"]))
    usual = Prospect(cost_weight=reach**-Prospect.beta, noise=noise)
    kinds = {"rational": "rational", "behavioural": "prospect", "mixed": "mixture"}
    regimes = {
        regime: Behaviour(kind, True, usual).population(estimates) for regime, kind in kinds.items()
    }
    return reach, noise, regimes
