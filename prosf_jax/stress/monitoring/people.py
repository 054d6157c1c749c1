"""A measured law of travel as the people that training and audits expect."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from prosf_jax.agents import Population, Rational
from prosf_jax.report.records import MeasuredPeople
from prosf_jax.response.effort.travels import travels_of
from prosf_jax.stress.monitoring.travel import TravelLaw, band_ends
from prosf_jax.stress.rates import Z_95
from prosf_jax.tabular.applicants import ApplicantPool
from prosf_jax.tabular.assumptions import Assumptions

_TYPES = 4
_NO_TRAVEL = 1e-20
_REACHES_PER_TRAVEL = np.geomspace(1, 5, 6)  # A fifth of the mixed population go the whole reach.


def mean_travel(people: Population) -> float:
    return float(travels_of(people) @ np.array(people.shares, float))


def reach_for(travel: float, noise: float = Assumptions.noise) -> float:
    """The reach at which the mixed population would go that far on average."""
    if travel <= 0:
        return 0.0
    reaches = travel * _REACHES_PER_TRAVEL
    travels = [mean_travel(Population.regime("mixed", reach=r, noise=noise)) for r in reaches]
    return float(np.interp(travel, travels, reaches))


class _Type(NamedTuple):
    share: float
    travel: float

    def unlikeness(self, other: "_Type") -> float:
        """Ward's, in the logarithm of the travel."""
        weight = self.share * other.share / (self.share + other.share)
        return weight * np.log(other.travel / self.travel) ** 2

    def merged(self, other: "_Type") -> "_Type":
        share = self.share + other.share
        return _Type(share, (self.share * self.travel + other.share * other.travel) / share)


def people_of(law: TravelLaw, prices: dict[str, float]) -> MeasuredPeople:
    """In a few types. Their `reach` is that of the mixed population that would go as far."""
    shares = np.array([line["share"] for line in law.lines])
    ends = band_ends(np.array([line["distance"] for line in law.lines]), law.furthest)
    stopping = -np.diff(shares, append=0.0)
    types = [_Type(share, end) for share, end in zip(stopping, ends, strict=True) if share > 1e-9]
    while len(types) > _TYPES:
        at = int(np.argmin([near.unlikeness(far) for near, far in pairwise(types)]))
        types[at : at + 2] = [types[at].merged(types[at + 1])]
    reach = reach_for(law.mean)
    doubt = Z_95 * law.mean_error
    margin = reach * min(doubt / law.mean, 1.0) if types else reach_for(doubt)
    return MeasuredPeople(
        shares=[float(share) for share, _ in types],
        travels=[float(travel) for _, travel in types],
        reach=reach,
        reach_range=[max(reach - margin, 0.0), reach + margin],
        prices=prices,
        extrapolated=bool(shares[-1] > 0),
    )


def pool_of(people: Mapping[str, Any], seed: int) -> ApplicantPool:
    """They stand in for the mixed population. With nobody seen to game, that stays as it is."""
    assumptions = Assumptions.of(tuple(people["reach_range"]), Assumptions.noise, seed)
    usual = replace(ApplicantPool.of(assumptions), unit_prices=people["prices"])
    shares: Sequence[float] = people["shares"]
    if not shares:
        return usual
    types = [*zip(shares, people["travels"], strict=True), (1 - sum(shares), _NO_TRAVEL)]
    members = [(min(s, 1.0), Rational(cost_weight=2 / travel)) for s, travel in types if s > 1e-6]
    return replace(usual, regimes=usual.regimes | {"mixed": Population(members)})
