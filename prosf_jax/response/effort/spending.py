"""What one type of agent does at each distance from acceptance, on the host."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from prosf_jax.agents import Agent, Rational, noise_of
from prosf_jax.response.effort.travels import horizon, plan_on_host, travel_of
from prosf_jax.response.options import belief_from


class Spending(NamedTuple):
    """For each row: what it would spend, 0 if it stays; the utility of that; if that is solved."""

    spend: np.ndarray
    utility: np.ndarray
    converged: np.ndarray


def spending(agent: Agent, distance: np.ndarray, judged_from: np.ndarray | None = None) -> Spending:
    """Distances are negative for accepted rows. `judged_from` sets other reference points."""
    if isinstance(agent, Rational):
        utility = float(_worth_of_entering(agent)) - np.asarray(agent.cost_weight) * distance
        moves = (distance > 0) & (utility > -1)
        staying = np.where(distance > 0, -1.0, 1.0)
        solved = np.ones(len(distance), bool)
        return Spending(np.where(moves, distance, 0.0), np.where(moves, utility, staying), solved)
    noise = np.asarray(noise_of(agent))
    # Rows often share a distance, above all an infinite one, and each is planned for once.
    by_row = distance if judged_from is None else np.rec.fromarrays([distance, judged_from])
    _, distinct, source = np.unique(by_row, return_index=True, return_inverse=True)
    start = belief_from(distance[distinct], noise, np)
    reference = None if judged_from is None else belief_from(judged_from[distinct], noise, np)
    plans = plan_on_host(agent, start, reference)
    rise, advantage, staying, solved = (np.asarray(part)[source] for part in plans)
    spend = np.where(advantage > 0, rise.astype(float) * noise, 0.0)
    return Spending(spend, staying + advantage.clip(0), solved)


@jax.jit
def _worth_of_entering(agent: Rational) -> jax.Array:
    """Its utility is linear in the cost, so one move that is all but free says what that is."""
    return agent.utility(*map(jnp.asarray, (-1.0, 0.0, 1e-30)))


def is_gapless(agent: Agent) -> bool:
    """Whether it is known to get in from every distance up to its travel."""
    return isinstance(agent, Rational) or bool((travel := travel_of(agent)) and travel.gapless)


def ends_accepted(agent: Agent, distance: np.ndarray) -> np.ndarray:
    """Whether it is accepted already, or spends enough to be."""
    if not isinstance(agent, Rational) and (travel := travel_of(agent)) and travel.gapless:
        return distance < float(travel.distance)
    return spending(agent, distance).spend >= distance


def moves_within(agent: Agent) -> np.ndarray:
    """The furthest distances from which it moves at all: if rejected, and if accepted."""
    furthest = np.array(horizon([agent], np))
    if isinstance(agent, Rational) or np.isinf(furthest).any():
        return furthest
    distances = np.outer(furthest, np.linspace(0, 1, 512))
    moving = spending(agent, (distances * [[1], [-1]]).ravel()).spend.reshape(2, -1) > 0
    return np.max(distances[:, 1:], axis=1, where=moving[:, :-1], initial=0)
