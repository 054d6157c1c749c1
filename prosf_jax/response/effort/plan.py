"""How much agents would spend, when each unit of cost raises their belief at a fixed rate."""

from functools import partial
from typing import Any, NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from prosf_jax.agents import Agent, Prospect
from prosf_jax.agents.agent import is_uniform, map_agents
from prosf_jax.response.effort import newton, table
from prosf_jax.response.effort.scan import Leap, UtilityCurve, leap, scan_for_peak

_LEAST_ROWS = 131072  # With fewer, Newton's method costs as little and compiles much faster.
_LEAST_TO_SEARCH = 8192  # Likewise for a search, where Newton's method does not apply.
_TOLERANCE = 5e-6  # The error in utility that a table may have.
_FAR = 1e30

_Inputs = tuple[Prospect, Array, Array]  # The agent, its starting beliefs and the rate.


class Plan(NamedTuple):
    """Each agent's best leap.

    Attributes:
        rise: How far it raises the belief, 0 if there is no leap.
        advantage: Its utility, less that of staying.
        staying: The utility of staying.
        converged: Whether the search met its tolerance.
    """

    rise: Array
    advantage: Array
    staying: Array
    converged: Array


def plan(agent: Agent, start: Array, rate: ArrayLike, reference: Array | None = None) -> Plan:
    """The best leaps from beliefs `start`, judged from beliefs `reference` if those differ."""
    return _plan(newton.applies(agent), agent, start, rate, reference)


@partial(jax.jit, static_argnums=0)
def _plan(
    concave: bool | None, agent: Agent, start: Array, rate: Array, reference: Array | None
) -> Plan:
    """Knowing whether Newton's method applies spares compiling the other way."""
    chex.assert_rank([start, rate], [1, {0, 1}])
    uniform = reference is None and is_uniform((agent, rate))
    many = len(start) >= (_LEAST_ROWS if newton.may_apply(agent) else _LEAST_TO_SEARCH)
    if type(agent) is Prospect and uniform and many and start.dtype == jnp.float32:
        return _tabulated(concave, agent, start, rate)
    return _solved(concave, agent, start, rate, start if reference is None else reference)


def _solved(
    concave: bool | None, agent: Agent, start: Array, rate: Array, reference: Array
) -> Plan:
    """By Newton's method where that is sure to find the peak, and else by a search."""
    fixed: Any = jax.lax.stop_gradient((agent, start, rate, reference))
    if concave is None:
        concave_now = jnp.all(fixed[0].gamma >= newton.LEAST_CONCAVE_GAMMA)
        peaks = jax.lax.cond(concave_now, newton.leaps, _scanned, *fixed)
    else:
        peaks = newton.leaps(*fixed) if concave else _scanned(*fixed)
    return _reaching(peaks, agent, start, rate, reference)


def _curve(agent: Agent, start: Array, rate: Array, reference: Array) -> UtilityCurve:
    return lambda belief: agent.utility(reference, belief, (belief - start) / rate)


def _scanned(agent: Agent, start: Array, rate: Array, reference: Array) -> Leap:
    def one(agent: Agent, start: Array, rate: Array, reference: Array) -> Leap:
        curve = _curve(agent, start, rate, reference)
        return scan_for_peak(curve, start, jnp.full_like(start, jnp.inf))

    return map_agents(one, agent, start, jnp.broadcast_to(rate, start.shape), reference)


@jax.custom_jvp
def _reaching(peaks: Leap, agent: Agent, start: Array, rate: Array, reference: Array) -> Plan:
    """The plans that end at known peaks."""

    def one(agent: Agent, start: Array, rate: Array, reference: Array, peak: Leap) -> Plan:
        utility = _curve(agent, start, rate, reference)(peak.belief)
        staying = agent.utility(reference, start, jnp.zeros_like(start))
        advantage = jnp.where(peak.belief > start, utility - staying, 0.0)
        return Plan(peak.belief - start, advantage, staying, peak.converged)

    return map_agents(one, agent, start, jnp.broadcast_to(rate, start.shape), reference, peaks)


@_reaching.defjvp
def _reaching_jvp(primals: tuple, tangents: tuple) -> tuple[Plan, Plan]:
    """The peaks move implicitly. That is slow to trace, so only a gradient pays for it."""
    peaks, *inputs = primals

    def moving(agent: Agent, start: Array, rate: Array, reference: Array, peak: Array) -> Array:
        curve = _curve(agent, start, rate, reference)
        return leap(curve, start, jnp.full_like(start, jnp.inf), peak).belief

    def plans(agent: Agent, start: Array, rate: Array, reference: Array) -> Plan:
        rate = jnp.broadcast_to(rate, start.shape)
        belief = map_agents(moving, agent, start, rate, reference, peaks.belief)
        return _reaching.fun(peaks._replace(belief=belief), agent, start, rate, reference)

    return jax.jvp(plans, tuple(inputs), tangents[1:])


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _tabulated(concave: bool | None, agent: Prospect, start: Array, rate: Array) -> Plan:
    """Interpolate if that is exact to the tolerance for this agent type, and search if not."""
    curves, trusted = _build(concave, agent, rate)
    # Out here it is computed once; inside the branch it would be fused into every look-up.
    place = table.find_cells(start, agent.bins)

    def interpolate() -> Plan:
        destination, advantage, staying = (table.look_up(curve, place) for curve in curves)
        # An advantage within the table's error might really be a loss.
        advantage = jnp.where(advantage > _TOLERANCE, advantage, jnp.minimum(advantage, 0))
        return Plan(jnp.maximum(destination - start, 0), advantage, staying, ~jnp.isnan(start))

    return jax.lax.cond(trusted, interpolate, lambda: _solved(concave, agent, start, rate, start))


@_tabulated.defjvp
def _tabulated_jvp(concave: bool | None, primals: _Inputs, tangents: _Inputs) -> tuple[Plan, Plan]:
    """Differentiate the optimality condition, not the interpolation."""
    agent, start, rate = primals
    known = _tabulated(concave, agent, start, rate)
    peaks = Leap(start + jnp.where(known.advantage > 0, known.rise, 0.0), known.converged)

    def exact(agent: Prospect, start: Array, rate: Array) -> Plan:
        return _reaching(peaks, agent, start, rate, start)

    return known, jax.jvp(exact, primals, tangents)[1]


def _build(concave: bool | None, agent: Prospect, rate: Array) -> tuple[tuple[Array, ...], Array]:
    """Parabolas for the destination, advantage and utility of staying, and whether they hold.

    They fail where one peak overtakes another inside a cell, or where agents beyond the table's
    range would still act.
    """
    starts, references, cells = table.grid(agent.bins)
    nodes = _solved(bool(concave), agent, starts, rate, references)
    idle = jnp.all(nodes.advantage[cells] <= 0, axis=0) & jnp.any(nodes.rise[cells] == 0, axis=0)
    destination = table.fit_parabolas((starts + nodes.rise)[cells])
    advantage = table.fit_parabolas(jnp.where(idle[jnp.newaxis], -1.0, nodes.advantage[cells]))
    staying = table.fit_parabolas(nodes.staying[cells])

    def error(fraction: Array) -> Array:
        start = table.at(table.fit_parabolas(starts[cells]), fraction)
        reference = references[cells[0]]
        stay = agent.utility(reference, start, jnp.zeros_like(start))
        belief = jnp.maximum(table.at(destination, fraction), start)
        real = agent.utility(reference, belief, (belief - start) / rate) - stay
        promised = table.at(advantage, fraction)
        wrong = jnp.where(idle, 0.0, jnp.maximum(real, 0) - jnp.maximum(promised, 0))
        return jnp.maximum(jnp.abs(wrong), jnp.abs(stay - table.at(staying, fraction))).max()

    ends = jnp.asarray([0, len(starts) - 1])
    far = jnp.asarray([-_FAR, _FAR], starts.dtype)
    drift = agent.utility(far, far, jnp.zeros_like(far)) - nodes.staying[ends]
    worst = jax.vmap(error)(jnp.asarray([0.1, 0.3, 0.7, 0.9], starts.dtype)).max()
    flat = (jnp.abs(drift) <= _TOLERANCE) & (nodes.advantage[ends] <= 0)
    trusted = nodes.converged.all() & flat.all() & (worst <= _TOLERANCE)
    return (destination, advantage, staying), trusted
