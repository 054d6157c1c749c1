"""What monitoring found, as a record, in sentences, and in a terminal."""

from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from prosf_jax._files import write_together
from prosf_jax.report import records
from prosf_jax.report.cells import (
    as_cost,
    change_in_words,
    in_a_series,
    percent,
    percents,
    roughly,
    span,
)
from prosf_jax.report.note import HeadlineKind, Kind, Note, WarningKind
from prosf_jax.report.summaries import Result, to_json
from prosf_jax.report.terminal import paragraph, say, show_table

BEHAVIOUR_FILE = "behaviour.json"
MEASURED_FORMAT = 2
_SIGNIFICANT = 0.05
_FEW = 0.05
_UNSTABLE, _SHIFTED = 0.1, 0.25
_MOST_SHOWN = 6


class MonitorVerdict(HeadlineKind):
    GAMED = (
        "The model is being gamed. {share:.1%} of applicants got in that way; the 95% interval is "
        "{ends}%, and the p-value is {p_value}."
    )
    NO_SIGN = (
        "There is no sign of gaming. The p-value is {p_value}, and these data could hide up to "
        "{most:.1%} of applicants getting in that way."
    )
    UNCLEAR = "These data cannot tell whether the model is gamed. The warning says why."


class MonitorFinding(Kind):
    TRAVEL = "Of the rejected, {near:.0%} would go a distance of {distance:.2g}{units}.{further}"
    BOUND = (
        "About {share:.0%} went as far as the furthest rejected applicants, up to {furthest:.2g}; "
        "the interval is {ends}%. Their limit cannot be seen, and is taken to be twice that far."
    )
    REACH = "On average, people go as far as the mixed population would at a reach of {ends}."
    COLUMNS = "On average, those who gamed changed {columns}."
    OUTCOMES = (
        "Just past the cutoff, {bad_rate:.1%} are bad, where their scores say {expected:.1%}. So "
        "gaming let in bad applicants who are {bad_admitted:.1%} of all, and costs {cost} per "
        "applicant, net of the good ones that it let in."
    )
    STABLE = "The score's stability index is {index:.3f}, {side} the usual alarm of 0.1."
    SHIFTED = (
        "There is a large shift in {names}. It counts as drift, as it would if everybody, accepted "
        "or not, had begun to misstate that."
    )
    TWO_SAMPLES = (
        "This allows for a steady drift in who applies. Gaming that was already in the earlier "
        "sample is not seen."
    )
    ONE_SAMPLE = (
        "With no earlier sample, this assumes that scores would be smooth at the cutoff if nobody "
        "gamed, but for heaps at round numbers. It misses those who go well past the cutoff, and "
        "counts any natural peak just past it."
    )
    SAVED = (
        "The people are saved as {path}. To defend against them, pass --behaviour {path} to train."
    )


class MonitorWarning(WarningKind):
    IMBALANCE = (
        "the hole below the cutoff and the pile past it do not account for the change. Either "
        "people go well past the cutoff, or the applicants have changed by more than a steady "
        "drift. Any share is then less sure than its interval says."
    )
    ONLY_SCORES = "with no earlier sample only the scores are used, so the rules' costs are not."
    OLDER_PEOPLE = "{path} is from an earlier run, since this one measured no people."
    NO_WAY_IN = "the rules give no rejected row a way in, so only the scores were compared."
    FEW_OUTCOMES = (
        "the gaming was not costed. That takes {count} known outcomes just past the cutoff, and as "
        "many further on, of both kinds."
    )
    FROZEN_MOVES = "{names} also changed among those who gamed, though the rules freeze that."


@dataclass(frozen=True, repr=False)
class Monitoring(Result):
    """Of `monitor` and `prosf monitor`. The reference on JSON describes each field."""

    finding: list[Note]
    rows: int
    earlier_rows: int
    cutoff: float
    approval_rate: float
    gamed: records.Gamed
    profile: records.HoleProfile
    notes: list[Note]
    provenance: dict[str, str | None]
    travel: list[records.TravelShare] = field(default_factory=list)
    furthest: float | None = None
    columns: list[records.ColumnChange] = field(default_factory=list)
    stability: dict[str, Any] = field(default_factory=dict)
    outcomes: records.PileOutcomes | None = None
    prices: list[float] = field(default_factory=lambda: [1.0, 1.0])
    people: records.MeasuredPeople | None = None
    rules: dict[str, Note] = field(default_factory=dict)
    guessed: bool = False
    misfit: bool = False

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the people that were measured as `folder/behaviour.json`."""
        write_together({Path(folder) / BEHAVIOUR_FILE: self._behaviour_text()})

    def _behaviour_text(self) -> str:
        if self.people is None:
            raise ValueError(
                "no people were measured; that takes the model, an earlier sample, and data that "
                "can tell whether the model is gamed"
            )
        saved = {"format": MEASURED_FORMAT, "people": self.people}
        return to_json(saved | {"poor_fit": self.misfit}) + "\n"


def is_gamed(gamed: records.Gamed) -> bool:
    return gamed["p_value"] < _SIGNIFICANT and gamed["share"] > 0


def monitoring_finding(result: Monitoring) -> list[Note]:
    gamed = result.gamed
    p_value = "under 0.001" if gamed["p_value"] < 0.001 else f"{gamed['p_value']:.2g}"
    sentences = [MonitorVerdict.NO_SIGN(p_value=p_value, most=gamed["interval"][1])]
    if is_gamed(gamed):
        ends = percents(gamed["interval"])
        sentences = [MonitorVerdict.GAMED(share=gamed["share"], ends=ends, p_value=p_value)]
        sentences += [*_on_columns(result.columns), *_on_travel(result)]
    elif result.misfit:
        sentences = [MonitorVerdict.UNCLEAR()]
    if result.outcomes and is_gamed(gamed):
        sentences.append(
            MonitorFinding.OUTCOMES(**result.outcomes | {"cost": as_cost(result.outcomes["cost"])})
        )
    if not result.earlier_rows:
        return [*sentences, MonitorFinding.ONE_SAMPLE()]
    index = result.stability["score"]
    stability = MonitorFinding.STABLE(index=index, side="above" if index > _UNSTABLE else "under")
    by_column = result.stability["columns"]
    explained = {line["column"] for line in result.columns}
    shifted = [n for n, index in by_column.items() if index > _SHIFTED and n not in explained]
    shifts = [MonitorFinding.SHIFTED(names=shifted)] if shifted else []
    return [*sentences, stability, *shifts, MonitorFinding.TWO_SAMPLES()]


def _on_columns(columns: list[records.ColumnChange]) -> list[Note]:
    shown = [f"{line['column']} ({change_in_words(line)})" for line in columns[:3]]
    sentences = [MonitorFinding.COLUMNS(columns=in_a_series(shown))] if shown else []
    frozen = [line["column"] for line in columns if not line["movable"]]
    return sentences + ([MonitorWarning.FROZEN_MOVES(names=frozen)] if frozen else [])


def _on_travel(result: Monitoring) -> list[Note]:
    """At the furthest distance that half of those who game at all would go."""
    if not result.travel or not result.travel[0]["share"]:
        return []
    usual = [line for line in result.travel if line["share"] >= result.travel[0]["share"] / 2][-1]
    amounts = usual["in_units"]
    gamed = (line["column"] for line in result.columns if line["column"] in amounts)
    name = next(gamed, None) or next(iter(amounts), None)
    units = "" if result.people else " in the score"
    if name is not None:
        units = f", which is {roughly(amounts[name])} of {name}"
    stops = next((line for line in result.travel if line["share"] < _FEW), None)
    is_later = stops is not None and stops["distance"] > usual["distance"]
    further = f" Hardly anybody would go {stops['distance']:.2g}." if stops and is_later else ""
    facts = {"near": usual["share"], "distance": usual["distance"]}
    sentences = [MonitorFinding.TRAVEL(**facts, units=units, further=further)]
    if stops is None:
        last = result.travel[-1]
        facts = {"share": last["share"], "furthest": result.furthest or 0.0}
        sentences.append(MonitorFinding.BOUND(**facts, ends=percents(last["interval"])))
    if result.people:
        ends = span(f"{end:.2g}" for end in result.people["reach_range"])
        sentences.append(MonitorFinding.REACH(ends=ends))
    return sentences


def show_monitoring(result: Monitoring, verbose: bool) -> None:
    for note in result.finding:
        say(note, "bold" if note.is_headline else None)
    paragraph(*result._preamble, *(result.notes if verbose else result._warnings))
    if verbose and result.travel:
        say()
        rows = {
            f"{line['distance']:.3g}": [percent(line["share"]), percents(line["interval"])]
            for line in result.travel
        }
        show_table(["distance", "would go it (%)", "95% interval"], rows)
    if by_column := result.stability.get("columns"):
        changes = {line["column"]: change_in_words(line) for line in result.columns}
        names = list(dict.fromkeys([*changes, *sorted(by_column, key=by_column.get, reverse=True)]))
        shown = names if verbose else names[:_MOST_SHOWN]
        say()
        rows = {name: [changes.get(name, ""), f"{by_column[name]:.3f}"] for name in shown}
        show_table(["column", "change among those who gamed", "stability index"], rows)
