"""Holding a user's agents and costs to what the solvers assume of them.

One that breaks a condition is refused. If it is being traced nothing can be raised, so responses
are not certified, and results that have no such flag are NaN.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from prosf_jax import _checks
from prosf_jax._execution.devices import outside_trace
from prosf_jax._rowwise import of_row
from prosf_jax.actions.cost import DIRECTION_CONDITIONS, broken_by_direction
from prosf_jax.agents import Agent
from prosf_jax.agents.conditions import UTILITY_CONDITIONS, broken_conditions, is_built_in
from prosf_jax.response.solver import Solver
from prosf_jax.response.solvers.line import LineSolver


class _Verdict(NamedTuple):
    subject: str
    conditions: Sequence[str]
    broken: Array
    remedy: str


def _verdicts(
    agents: Sequence[Agent], costs: Sequence[object], solvers: Sequence[Solver], width: int
) -> Iterator[_Verdict]:
    for cost, solver in zip(map(of_row, costs), solvers, strict=True):
        if isinstance(solver, LineSolver) and hasattr(cost, "cheapest_direction"):
            with outside_trace():
                broken = broken_by_direction(cost, width)
            subject = f"{type(cost).__name__} has a cheapest_direction, so it"
            remedy = "without that method it gets the general solver"
            yield _Verdict(subject, DIRECTION_CONDITIONS, broken, remedy)
    if any(solver.capabilities.chooses for solver in solvers):
        return
    for agent in agents:
        if not is_built_in(agent):
            with outside_trace():
                broken = broken_conditions(agent)
            subject = f"the utility of {type(agent).__name__}"
            remedy = "FiniteChoice, which compares given candidates, assumes nothing of it"
            yield _Verdict(subject, UTILITY_CONDITIONS, broken, remedy)


def check_assumptions(
    agents: Sequence[Agent], costs: Sequence[object], solvers: Sequence[Solver], width: int
) -> Array | None:
    """Whether those that are being traced hold, or None if there are none such."""
    traced = []
    for subject, conditions, broken, remedy in _verdicts(agents, costs, solvers, width):
        if (known := _checks.concrete(broken)) is None:
            traced.append(broken)
        elif known.any():
            raise ValueError(f"{subject} {conditions[int(known.argmax())]}; {remedy}")
    return ~jnp.concatenate(traced).any() if traced else None
