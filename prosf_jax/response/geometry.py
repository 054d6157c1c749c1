"""What a solver must know about the rows: the questions that any agent can ask of it."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from jax import Array

from prosf_jax.actions.cost import Cost
from prosf_jax.actions.rules import Rules
from prosf_jax.agents.agent import Agent

Model = Callable[[Array], Array]


class Move(NamedTuple):
    """One move per row: where to, the score there, its cost, and whether it was solved."""

    features: Array
    score: Array
    cost: Array
    converged: Array


class Geometry(Protocol):
    """A pytree that joins rows, a model, a cost and rules. Arrays have one entry per row."""

    @property
    def x(self) -> Array: ...

    @property
    def rules(self) -> Rules: ...

    @property
    def model(self) -> Model: ...

    @property
    def cost(self) -> Cost: ...

    @property
    def score(self) -> Array:
        """The scores before anyone moves."""

    @property
    def rate(self) -> Array | None:
        """The score gained per unit of cost, if that is the same all along each path."""

    def distance(self) -> tuple[Array, Array]:
        """The cost of acceptance, and whether it was solved.

        It is `inf` where no allowed move is accepted. For an accepted row it is minus the cost of
        reaching the boundary, rules aside.
        """

    def walk(self, spend: Array) -> Move:
        """Follow the cheapest path for this cost, or as far as the rules allow."""

    def furthest(self, budget: Array) -> Move:
        """The highest score that this cost can buy."""

    def arrive(self) -> Move:
        """The cheapest accepted point of each rejected row; a rejected one if there is none."""

    def climb(self, agent: Agent, reference: Array) -> Move:
        """The best leap of an agent whose belief is the score, judged from `reference`."""
