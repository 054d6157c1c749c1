"""The people who apply, as populations at any reach."""

from dataclasses import dataclass, field, replace

from prosf_jax import _checks
from prosf_jax.agents import Population, Prospect, Rational
from prosf_jax.agents.population import REGIMES
from prosf_jax.report.note import Note
from prosf_jax.tabular.assumptions import Assumptions

SWEPT = (1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8)
"""The multiples of the assumed reach in a sweep."""


@dataclass(frozen=True)
class ApplicantPool:
    """`regimes` has each of the three populations at the middle reach. `expected` names one.

    People who were measured bring `notes`, and the `unit_prices` in which their travels count.
    """

    assumptions: Assumptions
    regimes: dict[str, Population]
    expected: str = "mixed"
    notes: tuple[Note, ...] = ()
    unit_prices: dict[str, float] = field(default_factory=dict)
    _made: dict[tuple, Population] = field(
        default_factory=dict, init=False, compare=False, repr=False
    )

    @staticmethod
    def of(assumptions: Assumptions, expected: str = "mixed") -> "ApplicantPool":
        _checks.count("seed", assumptions.seed, least=0)
        _checks.choice("population", expected, REGIMES)
        reach, noise = assumptions.reach, assumptions.noise
        _checks.parameter("noise", noise)
        regimes = {name: Population.regime(name, reach=reach, noise=noise) for name in REGIMES}
        return ApplicantPool(assumptions, regimes, expected)

    def at(self, reach: float, regime: str | None = None) -> Population:
        """The same people with another reach."""
        key = reach, regime or self.expected
        if key not in self._made:
            self._made[key] = self._scaled(*key)
        return self._made[key]

    def _scaled(self, reach: float, regime: str) -> Population:
        people = self.regimes[regime]
        multiple = max(reach / self.assumptions.reach, 1e-9)
        agents = []
        for agent in people.agents:
            assert isinstance(agent, Rational | Prospect)
            exponent = agent.beta if isinstance(agent, Prospect) else 1
            agents.append(replace(agent, cost_weight=agent.cost_weight / multiple**exponent))
        return Population(zip(people.shares, agents, strict=True))

    def at_greatest_reach(self) -> Population:
        return self.at(self.assumptions.reaches[-1])

    def furthest(self) -> Population:
        """Those at the far end of a sweep."""
        return self.at(SWEPT[-1] * self.assumptions.reach)

    def population(self, regime: str | None = None) -> Population:
        """At each of the assumed reaches, in equal shares."""
        parts = [self.at(reach, regime) for reach in self.assumptions.reaches]
        return mixture([(1 / len(parts), people) for people in parts])


def mixture(parts: list[tuple[float, Population]]) -> Population:
    return Population(
        (part * share, agent)
        for part, people in parts
        for share, agent in zip(people.shares, people.agents, strict=True)
    )
