"""The people in a `behaviour.json`: fitted to their own moves, or measured from two samples."""

from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from prosf_jax import _checks
from prosf_jax._files import read_versioned
from prosf_jax.agents.population import usual_prospect
from prosf_jax.report.model_notes import ModelRemark, ModelWarning
from prosf_jax.report.monitoring import BEHAVIOUR_FILE, MEASURED_FORMAT
from prosf_jax.report.table_notes import BehaviourRemark
from prosf_jax.stress.monitoring.people import mean_travel, pool_of
from prosf_jax.tabular.applicants import ApplicantPool
from prosf_jax.tabular.assumptions import Assumptions, Reach

BehaviourFile = str | PathLike[str] | None


def expected_people(
    reach: Reach, noise: float, seed: int, behaviour: BehaviourFile
) -> ApplicantPool:
    """Those of a file or its folder, if there is one, and otherwise the usual ones."""
    if behaviour is None:
        return ApplicantPool.of(Assumptions.of(reach, noise, seed))
    if (reach, noise) != (Assumptions.reach, Assumptions.noise):
        raise ValueError("behaviour brings its own reach and noise; leave those out")
    kind = "from prosf monitor or fit-behaviour"
    return read_versioned(
        Path(behaviour), BEHAVIOUR_FILE, MEASURED_FORMAT, kind, partial(_pool, seed)
    )


def _pool(seed: int, saved: dict[str, Any]) -> ApplicantPool:
    if saved["format"] == MEASURED_FORMAT:
        pool, is_poor = pool_of(saved["people"], seed), saved["poor_fit"]
        notes = [ModelRemark.MEASURED_PEOPLE()]
        notes += [ModelRemark.EXTRAPOLATED()] if saved["people"].get("extrapolated") else []
    else:
        pool = replace(_fitted_pool(saved, seed), unit_prices=saved.get("prices", {}))
        notes = [ModelRemark.FITTED_PEOPLE(travel=mean_travel(pool.regimes["mixed"]))]
        doubts = BehaviourRemark.POOR_FIT, BehaviourRemark.POOR_FIT_TO_MODEL
        texts = [kind.value for kind in (*doubts, BehaviourRemark.NOT_CONVERGED)]
        is_poor = any(note in texts for note in saved.get("notes", ()))
    notes += [ModelWarning.POOR_BEHAVIOUR()] if is_poor else []
    return replace(pool, notes=tuple(notes))


def _fitted_pool(saved: dict[str, Any], seed: int) -> ApplicantPool:
    from prosf_jax.learning.fitting.likelihood import Behaviour  # An audit needs it only here.

    noise = float(saved["assumptions"]["noise"])
    reach = float(_checks.parameter("reach", saved["assumptions"]["reach"]))
    usual = usual_prospect(reach, noise)
    kinds = {"rational": "rational", "behavioural": "prospect", "mixed": "mixture"}
    regimes = {
        regime: Behaviour(kind, True, usual).population(saved["estimates"])
        for regime, kind in kinds.items()
    }
    return ApplicantPool(Assumptions(reach, noise, seed), regimes)
