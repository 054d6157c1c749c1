"""The lines of a result. They are typed, and are plain dictionaries, as in the JSON."""

from typing import NotRequired, TypedDict

from prosf_jax.report.note import Note

Interval = list[float]
Rates = dict[str, float]
"""By the names of the fields of `Metrics`."""
Bounds = dict[str, dict[str, Interval]]
"""By population and by rate: the limits that are proved."""


class GamedColumn(TypedDict):
    column: str
    effort: float
    changed: float
    median: float | None
    typical: str
    left_blank: float


class Change(TypedDict):
    """An empty cell is "". A column that only follows the others is `derived`."""

    column: str
    before: float | str
    after: float | str
    derived: NotRequired[bool]


class Example(TypedDict):
    row: int
    cost: float
    score_before: float
    score_after: float
    changes: list[Change]


class Burden(TypedDict):
    group: str
    deserving: int
    cost: float
    moved: float
    rejected_before: float
    rejected_after: float
    cost_bounds: Interval
    rejected_after_bounds: Interval


class Sweep(TypedDict):
    reach: list[float]
    accuracy: list[float]
    false_acceptance_rate: list[float]
    accuracy_bounds: list[Interval]
    false_acceptance_bounds: list[Interval]
    cost: list[float]
    cost_bounds: list[Interval]


class GroupApproval(TypedDict):
    approval_rate: float
    interval: Interval
    ratio: float | None
    ratio_interval: Interval | None


class Group(TypedDict):
    group: str
    people: int
    static: GroupApproval
    gamed: GroupApproval
    burden: float | None
    burden_interval: Interval | None


class CardLine(TypedDict):
    feature: str
    value: str
    points: float


class CardBin(TypedDict):
    feature: str
    values: list[str]
    points: float
    count: int
    bad_rate: float | None
    woe: float | None


class ScoreBand(TypedDict):
    """The `interval` is of the `bad_rate`, which the model `expected` to be so much."""

    score: float
    people: int
    bad_rate: float
    interval: Interval
    expected: float | None


class Movers(TypedDict):
    improvers: float
    fakers: float
    became_good: float


class CheckRates(TypedDict):
    penalty: float
    least_rate: float | None
    most_at_least_rate: float | None  # The false acceptance rate that is proved there.
    rate: float | None
    rates: list[float]
    false_acceptance_rate: list[float]
    false_acceptance_bounds: list[Interval]


class Secrecy(TypedDict):
    secret: str | None
    amount: float | None
    description: str
    fakers_in: float
    fall_short: float
    deserving_rejected: float
    false_acceptance_rate: float
    bounds: dict[str, Interval]


class Portfolio(TypedDict):
    """Whom an option approves: at one `reach`, or beside the best other option.

    It has `bounds` on those three figures if some decision is not proved.
    """

    approval_rate: float
    bad_rate: float | None
    cost: float
    bounds: NotRequired[dict[str, Interval]]
    reach: NotRequired[float]
    against: NotRequired[str]
    difference: NotRequired[float | None]
    interval: NotRequired[Interval | None]


class Option(TypedDict):
    """The `description` has its kind."""

    name: str
    description: Note
    cutoff: float | None
    path: str | None
    static: Portfolio
    gamed: Portfolio
    by_reach: list[Portfolio]
    safe: bool
    eligible: bool
    best: bool
    tied: bool
    recommended: bool
    unproved: bool
    verify: list[str]
    verify_cost: float | None
    break_even: float | None
    against_incumbent: Interval | None
    against_constant: Interval | None


class Gamed(TypedDict):
    """The `share` of applicants who got in by gaming, and the test of whether any did."""

    share: float
    interval: Interval
    p_value: float


class TravelShare(TypedDict):
    """The `share` who would go at least this `distance`, which is so much of each column alone."""

    distance: float
    share: float
    interval: Interval
    in_units: dict[str, float]


class ColumnChange(TypedDict):
    """The mean `change` among those who gamed; or the share of them who took up a `level`."""

    column: str
    level: str | None
    change: float
    interval: Interval
    movable: bool


class MeasuredPeople(TypedDict):
    """Those who game, as types with these `shares` of everyone and these `travels`.

    `prices` are those of a unit of each column, by which the travels were measured. The last
    travel is `extrapolated` if those people went beyond every rejected row.
    """

    shares: list[float]
    travels: list[float]
    reach: float
    reach_range: Interval
    prices: dict[str, float]
    extrapolated: bool


class PileOutcomes(TypedDict):
    """Of the `people` in the pile whose outcomes are known. The last two are per applicant."""

    people: int
    bad_rate: float
    interval: Interval
    expected: float
    bad_admitted: float
    cost: float


class HoleProfile(TypedDict):
    """People by how far past the cutoff they are, beside those `expected` if nobody gamed."""

    unit: str
    edges: list[float]
    observed: list[float]
    expected: list[float | None]
