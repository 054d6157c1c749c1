"""The protocol between agents and models: what a solver is given, and what it answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import field
from functools import partial, wraps
from typing import ClassVar, NamedTuple, TypeVar

import chex
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from prosf_jax._execution.devices import call_on_host
from prosf_jax._pytree import AnyArray, record, require_pytree, select
from prosf_jax._rowwise import of_row, vmap_rows
from prosf_jax.actions import Cost, PerRow, Rules, box_around, feature_masks
from prosf_jax.actions.box import obeys
from prosf_jax.actions.cost import cost_of_move
from prosf_jax.actions.rules import FeatureMasks
from prosf_jax.agents import Agent
from prosf_jax.models import Model
from prosf_jax.models.model import score_rows
from prosf_jax.response.draws import RandomDraws
from prosf_jax.response.envelope import within_budget
from prosf_jax.response.seed_pool import SeedPool
from prosf_jax.response.segment import spend_towards

T = TypeVar("T")

OPTIMALITY_GAP = 1e-4
"""A cheapest move is certified when no move is cheaper by more than this share of its cost."""

_costs = jax.jit(partial(vmap_rows, cost_of_move))
_allowed = jax.jit(partial(vmap_rows, lambda rules, row, point: obeys(row, point, rules)))
_within_budget = jax.jit(partial(vmap_rows, within_budget))
_spend_towards = jax.jit(partial(vmap_rows, spend_towards))


class Move(NamedTuple):
    """One move per row.

    Attributes:
        features: The (n, d) rows after it.
        score: The score there.
        cost: What it costs.
        converged: Whether the solver met its tolerance.
        certified: Whether the move is proved to be the best answer to the question.
        lower_bound: For a cheapest move, a cost that none can beat; else 0.
    """

    features: Array
    score: Array
    cost: Array
    converged: Array
    certified: Array
    lower_bound: Array


def is_proved(bound: AnyArray, cost: AnyArray, horizon: AnyArray = np.inf) -> AnyArray:
    """Whether a lower `bound` shows that no move beats this `cost`, or lies within the horizon."""
    return (bound >= (1 - OPTIMALITY_GAP) * cost) | (bound >= (1 - OPTIMALITY_GAP) * horizon)


def is_within_rounding(paid: Array, least: Array) -> Array:
    """Whether going past the cutoff by the rounding of the score has added next to nothing."""
    return paid <= (1 + 10 * OPTIMALITY_GAP) * least + OPTIMALITY_GAP


def exact_move(features: Array, score: Array, cost: Array, converged: Array) -> Move:
    """A move that is proved wherever it is solved."""
    return Move(features, score, cost, converged, converged, jax.lax.stop_gradient(cost))


class Options(NamedTuple):
    """Each row's two options: to stay, or to leap.

    Attributes:
        leap: The best move other than staying.
        possible: Whether there is such a move.
        taken: Whether the agent makes it.
        advantage: The utility that the agent expects of it, less that of staying.
        staying: The utility of staying.
        belief: The belief that the agent expects to end with.
    """

    leap: Move
    possible: Array
    taken: Array
    advantage: Array
    staying: Array
    belief: Array


@record
class Instance:
    """What a solver is asked about. The rows may be a block of the table, with some repeated.

    Attributes:
        model: A function from one row to its score.
        x: The (n, d) rows.
        cost: A function of a row and its moved version, or a `PerRow` of them.
        rules: What may change, or a `PerRow` of that.
        candidates: The caller's, of shape (n, m, d) or (m, d), or None.
    """

    model: Model
    x: Array
    cost: Cost | PerRow
    rules: Rules | PerRow
    candidates: Array | None
    _solver: "Solver" = field(repr=False)
    _seeds: SeedPool | None = field(default=None, repr=False)
    _horizon: tuple[Array, Array] | None = field(default=None, repr=False)
    _boundary: Move | None = field(default=None, repr=False)
    _real: Model | None = field(default=None, repr=False)  # If `model` is only the perceived one.
    _honest: "Instance | None" = field(default=None, repr=False)  # With nothing that can be faked.
    _is_sound: Array | None = field(default=None, repr=False)  # As in `Problem`.

    @property
    def score(self) -> Array:
        """The scores before anyone moves."""
        return score_rows(self.model, self.x)

    @property
    def horizon(self) -> Array:
        """For each row, the cost beyond which no agent cares where the boundary is."""
        if_rejected, if_accepted = self._horizon or (jnp.inf, jnp.inf)
        return jnp.where(self.score < 0, if_rejected, if_accepted).astype(self.x.dtype)

    @property
    def _masks(self) -> FeatureMasks:
        return feature_masks(of_row(self.rules), self.x.shape[1])

    def bounds(self) -> tuple[Array, Array]:
        """The least and the greatest value that the rules allow each entry of `x`."""
        box = vmap_rows(lambda rules, row: box_around(row, rules), (self.rules,), self.x)
        return box.low, box.high

    def move_to(
        self, points: ArrayLike, converged: ArrayLike = True, *, lower_bound: ArrayLike = 0.0
    ) -> Move:
        """The moves from `x` to these (n, d) points, scored and priced.

        For a cheapest move, `lower_bound` is a cost that no other can beat, and `inf` says that
        there is no such move at all. One whose cost meets its bound is certified.
        """
        features = jnp.asarray(points, self.x.dtype)
        chex.assert_equal_shape([self.x, features])
        score = jnp.asarray(score_rows(self.model, features))
        cost = _costs((self.cost,), self.x, features)
        solved = jnp.isfinite(self.score) & converged
        bound = jnp.zeros_like(cost) + lower_bound
        proved = solved & (bound > 0) & is_proved(bound, cost)
        return Move(features, score, cost, solved, proved, bound)


def check_traceable(solver: object) -> None:
    if solver is not None:
        if not isinstance(solver, Solver) or solver.on_host:
            raise TypeError(f"training needs a Solver that JAX can trace; got {solver!r}")
        require_pytree(solver)


def jit_unless_on_host(function: Callable[..., T], static: int | None = None) -> Callable[..., T]:
    """`jax.jit`, for a function of an instance whose solver may not be traceable."""
    jitted = jax.jit(function, static_argnums=static)

    @wraps(function)
    def dispatch(instance: Instance, *arguments: object) -> T:
        if not instance._solver.on_host:
            return jitted(instance, *arguments)
        return call_on_host(type(instance._solver).__name__, function, instance, *arguments)

    return dispatch


class Capabilities(NamedTuple):
    """What a solver declares of itself, so that its callers can save work.

    Attributes:
        proves: Its moves are the best there are, so distance and travel settle each decision.
        closed_form: It is about as quick as scoring the rows, so its moves are not stored. If it
            also proves, `cheapest_accepted` is used unchecked, and must not move accepted rows.
        uses_seeds: It starts from other people's rows.
        uses_horizon: It looks no further than `Instance.horizon`, which is otherwise infinite.
        chooses: It weighs each agent's options itself, in `choose`.
        stochastic: Those choices are drawn at random.
        block_rows: How many rows it should get at once, if some take longer than others.
        calls_host: Its `cheapest_crossing` may spend long on the host. That is then not compiled as
            a whole, since Ctrl-C cannot reach into a compiled program.
        approximates: It searches for the moves that the default solver does, and restricts nobody.
            `train` then only descends against it, and judges checkpoints by the default one.
    """

    proves: bool = False
    closed_form: bool = False
    uses_seeds: bool = False
    uses_horizon: bool = False
    chooses: bool = False
    stochastic: bool = False
    block_rows: int | None = None
    calls_host: bool = False
    approximates: bool = False


class Solver(ABC):
    """Finds moves for all the rows of an `Instance`. It knows nothing of who makes them.

    A subclass is a pytree, and needs only `cheapest_accepted`. Its methods are traced by `jax.jit`,
    unless it sets `on_host`: it then gets the whole table at once, and may use NumPy.
    """

    on_host: ClassVar[bool] = False

    @property
    def capabilities(self) -> Capabilities:
        """What it can do. The defaults are right for any solver."""
        return Capabilities()

    @abstractmethod
    def cheapest_accepted(self, instance: Instance) -> Move:
        """Each rejected row's cheapest allowed move to a score of at least 0.

        Where there is none, give any move that is rejected, such as staying.
        """

    def cheapest_rejected(self, instance: Instance) -> Move:
        """Each accepted row's cheapest move to a score below 0, which says how safe it feels.

        By default there is none, so that accepted agents stay.
        """
        return instance.move_to(instance.x)

    def cheapest_crossing(self, instance: Instance, *, both_sides: bool) -> Move:
        """Each row's cheapest move to the other decision, at an infinite cost if there is none.

        Accepted rows matter only if `both_sides`. By default it joins the two methods above.
        """
        rejected = instance.score < 0
        move = self.cheapest_accepted(instance)
        # A move that breaks the rules is not made, and is reported as a failure.
        allowed = ~rejected | _allowed((instance.rules,), instance.x, move.features)
        if both_sides:
            move = select(rejected, move, self.cheapest_rejected(instance))
        crossed = allowed & ((move.score >= 0) == rejected)
        return move._replace(
            cost=jnp.where(crossed, move.cost, jnp.inf),
            converged=move.converged & allowed,
            certified=move.certified & allowed & (crossed | jnp.isinf(move.lower_bound)),
        )

    def follow_path(self, instance: Instance, spend: Array) -> Move:
        """Where an agent who acts on distance gets to by spending this much.

        By default it heads straight for its cheapest accepted point, or away from its cheapest
        rejected one, as far as the rules allow.
        """
        nearest = boundary_of(instance).features
        away = jnp.where(instance._masks.discrete[np.newaxis], instance.x, 2 * instance.x - nearest)
        return move_towards(instance, select(instance.score >= 0, away, nearest), spend)

    def best_within(self, instance: Instance, budget: Array) -> Move:
        """The allowed move of highest score that costs at most `budget`. Training descends on it.

        By default it is the end of `follow_path`, which is differentiated as if it were the best.
        """
        end = self.follow_path(*jax.lax.stop_gradient((instance, budget)))
        return best_move_within(instance, end.features, budget, end.converged)

    def maximise_utility(self, instance: Instance, agent: Agent, reference: Array) -> Move:
        """The move of greatest `agent.utility(reference, its score, its cost)`, staying aside."""
        raise TypeError(
            f"{type(self).__name__} has no maximise_utility, which an agent needs whose belief is "
            "the score; give the agent a noise, or use another solver"
        )

    def score_rate(self, instance: Instance) -> Array | None:
        """The score that a unit of cost buys, if that is the same all along `follow_path`.

        An agent whose belief is the score then plans by it, and needs no `maximise_utility`.
        """
        return None

    def choose(self, instance: Instance, agent: Agent, draws: RandomDraws | None) -> Options:
        """Each agent's options. Only a solver whose capabilities say that it `chooses` is asked."""
        raise TypeError(f"{type(self).__name__} declares that it chooses, but has no choose")

    def for_training(self, instance: Instance, agents: Sequence[Agent]) -> "Solver":
        """A solver that is quick enough to call at every step."""
        return self


def best_move_within(instance: Instance, points: Array, budget: Array, converged: Array) -> Move:
    """The moves to these best points, with the gradient that keeps them the best."""
    by_row = instance.model, instance.cost, instance.rules
    return instance.move_to(_within_budget(by_row, instance.x, points, budget), converged)


def boundary_of(instance: Instance) -> Move:
    """The solver's `cheapest_crossing`: the stored one, if there is one."""
    return instance._boundary or instance._solver.cheapest_crossing(instance, both_sides=True)


def move_towards(instance: Instance, target: Array, spend: Array) -> Move:
    """Spend this much on the ray through each `target`. A row with no boundary to cross stays."""
    boundary = boundary_of(instance)
    spend = jnp.where(jnp.isfinite(boundary.cost), spend, 0.0)
    points = _spend_towards((instance.cost, instance.rules), instance.x, target, spend)
    return instance.move_to(points, boundary.converged)


def can_raise_accepted_scores(solver: Solver) -> bool:
    """Whether its `best_within` knows a way up for an accepted row. The defaults know none."""
    methods = "best_within", "follow_path", "cheapest_crossing", "cheapest_rejected"
    return any(getattr(type(solver), name) is not getattr(Solver, name) for name in methods)
