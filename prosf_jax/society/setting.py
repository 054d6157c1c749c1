"""The parameters of a society."""

from dataclasses import KW_ONLY, field

import jax
import jax.numpy as jnp
import numpy as np

from prosf_jax import _checks
from prosf_jax._checks import Parameter
from prosf_jax._pytree import STATIC, assign, record
from prosf_jax.agents import Prospect

_SHARES = ("k", "alpha", "threshold")
_SIZES = ("sigma", "phi", "epsilon", "benefit", "improving_cost", "faking_cost", "detection_cost")
_COUNTS = ("imitators", "pool")
_OPTIONAL = ("threshold", "faking_cost", "detection_cost", "pool")
NUMBERS = _SHARES + _SIZES + _COUNTS


@record
class Setting:
    """An institution and the people who apply to it. Numbers may be arrays that broadcast.

    Attributes:
        k: In [0, 1]: faking costs `k` times what improving does, and being caught `1 + k` times.
        sigma: The noise in the feedback on the threshold (Eq. 4).
        phi: Detection: faking by f is caught with probability `f ** (1 / phi)` (Eq. 6).
        imitators: How many of the individuals imitate.
        alpha: How strongly they do, in [0, 1] (Eq. 10).
        epsilon: The noise between the real feature and success (Eq. 1).
        individuals: How many apply in each run; one number.
        benefit: What acceptance is worth.
        improving_cost: The cost of a unit of real improvement.
        faking_cost: That of a unit of faking, in place of the one that `k` gives.
        detection_cost: The penalty for being caught, likewise.
        pool: How many rejected first movers each imitator observes; by default all.
        threshold: A fixed threshold in [0, 1]. By default it is trained in each run, or is 0.5 for
            a user's own `Applicants`.
        reject_detected: Whether those who are caught are rejected. In the paper they are not.
        agent: People who weigh the gamble of faking by prospect theory, in place of Eq. 8.

    Examples:
        >>> Setting(sigma=[[0.0], [0.1]], phi=[0.3, 0.5, 0.7]).shape
        (2, 3)
    """

    _: KW_ONLY
    k: Parameter = 0.5
    sigma: Parameter = 0.1
    phi: Parameter = 0.7
    imitators: Parameter = 60
    alpha: Parameter = 0.5
    epsilon: Parameter = 0.0
    individuals: int = field(default=100, metadata=STATIC)
    benefit: Parameter = 1.0
    improving_cost: Parameter = 3.0
    faking_cost: Parameter | None = None
    detection_cost: Parameter | None = None
    pool: Parameter | None = None
    threshold: Parameter | None = None
    reject_detected: bool = field(default=False, metadata=STATIC)
    agent: Prospect | None = None

    def __post_init__(self) -> None:
        assign(self, individuals=_checks.count("individuals", self.individuals, least=2))
        _checks.require("individuals", self.individuals, "at most 1,000,000", lambda v: v <= 1e6)
        for name in NUMBERS:
            if name in _OPTIONAL and getattr(self, name) is None:
                continue
            high = 1.0 if name in _SHARES else np.inf
            high = self.individuals if name in _COUNTS else high
            value = _checks.bounded(name, getattr(self, name), high=high, closed=True)
            if name in _COUNTS:
                _checks.require(name, value, "a whole number", lambda v: v == np.round(v))
            assign(self, **{name: value})
        if not isinstance(self.reject_detected, bool):
            raise TypeError(f"reject_detected must be True or False; got {self.reject_detected!r}")
        if not isinstance(self.agent, Prospect | None):
            raise TypeError(f"agent must be a Prospect or None; got {type(self.agent).__name__}")
        if self.agent is not None and self.agent.noise is not None:
            raise ValueError("the agent's noise must be None: here, sigma is what people misjudge")
        try:
            _ = self.shape
        except ValueError:
            shapes = ", ".join(
                f"{jax.tree_util.keystr(path)[1:]} {jnp.shape(leaf)}"
                for path, leaf in jax.tree.leaves_with_path(self)
                if jnp.ndim(leaf)
            )
            raise ValueError(f"the arrays must broadcast to one grid; got {shapes}") from None

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the grid of settings; () for a single one."""
        return np.broadcast_shapes(*map(jnp.shape, jax.tree.leaves(self)))


def faking_costs(setting: Setting) -> tuple[Parameter, Parameter]:
    """What a unit of faking costs, and what being caught does (Eq. 7)."""
    faking, penalty = setting.faking_cost, setting.detection_cost
    faking = setting.k * setting.improving_cost if faking is None else faking
    return faking, (1 + setting.k) * setting.improving_cost if penalty is None else penalty
