"""A measured law of travel as the people that training and audits expect."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from prosf_jax.agents import Population, Rational
from prosf_jax.report.records import MeasuredPeople
from prosf_jax.stress.monitoring.two_samples import TravelLaw, band_ends
from prosf_jax.stress.rates import Z_95
from prosf_jax.tabular.applicants import ApplicantPool
from prosf_jax.tabular.assumptions import Assumptions

_TYPES = 4
_NO_TRAVEL = 1e-20
TRAVEL_PER_REACH = 0.41  # The mean travel of the mixed population, for each unit of its reach.


def people_of(law: TravelLaw, prices: dict[str, float]) -> MeasuredPeople:
    """In a few types. Their `reach` is that of the mixed population that would go as far."""
    shares = np.array([line["share"] for line in law.lines])
    ends = band_ends(np.array([line["distance"] for line in law.lines]), law.furthest)
    stopping = -np.diff(shares, append=0.0)
    types = [[share, end] for share, end in zip(stopping, ends, strict=True) if share > 1e-9]
    while len(types) > _TYPES:  # Merge the two neighbours that are most alike.
        pairs = [(types[at], types[at + 1]) for at in range(len(types) - 1)]
        at = int(
            np.argmin([a * b / (a + b) * np.log(far / near) ** 2 for (a, near), (b, far) in pairs])
        )
        (a, near), (b, far) = pairs[at]
        types[at : at + 2] = [[a + b, (a * near + b * far) / (a + b)]]
    reach, margin = law.mean / TRAVEL_PER_REACH, Z_95 * law.mean_error / TRAVEL_PER_REACH
    margin = min(margin, reach) if types else margin  # So that the reach stays in the middle.
    return MeasuredPeople(
        shares=[float(share) for share, _ in types],
        travels=[float(travel) for _, travel in types],
        reach=reach,
        reach_range=[max(reach - margin, 0.0), reach + margin],
        prices=prices,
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
