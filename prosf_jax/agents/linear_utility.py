"""The agent of performative prediction."""

from jax import Array

from prosf_jax import _checks
from prosf_jax._checks import Parameter
from prosf_jax._pytree import assign, record


@record
class LinearUtility:
    """Perdomo et al.'s agent, whose utility is `strength * score - cost / 2`.

    It values the score itself, and so moves whether or not it is accepted. Against a `Linear`,
    under a `Squared` cost with a metric of ones, it moves by `strength` times the weights. A cost
    that grows no faster than the score gives it no best move, unless the rules bound it.

    Examples:
        >>> from prosf_jax import Linear, Squared, best_response
        >>> model, agent = Linear([1.0, -2.0], 0.0), LinearUtility(0.5)
        >>> response = best_response(model, [[0.0, 0.0]], agent, Squared([1.0, 1.0]))
        >>> [round(value, 4) for value in response.features[0].tolist()]
        [0.5, -1.0]
    """

    strength: Parameter

    def __post_init__(self) -> None:
        assign(self, strength=_checks.parameter("strength", self.strength, closed=True))

    def utility(self, belief_before: Array, belief_after: Array, cost: Array) -> Array:
        """The utility of paying `cost` for a score of `belief_after`."""
        return self.strength * belief_after - cost / 2
