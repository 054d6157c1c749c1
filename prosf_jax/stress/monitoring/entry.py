"""`monitor`: measuring gaming in real applications."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from prosf_jax._execution.progress import report_stage
from prosf_jax._odds import expit
from prosf_jax._text import listing
from prosf_jax.data.frames import cells_of
from prosf_jax.data.schema.columns import is_number, numbers_of
from prosf_jax.data.schema.encoding import Number
from prosf_jax.data.schema.entries import Given
from prosf_jax.learning.logistic import fit_calibration
from prosf_jax.report.merging import merged
from prosf_jax.report.monitoring import Monitoring, MonitorWarning, is_gamed, monitoring_finding
from prosf_jax.report.note import Note
from prosf_jax.report.records import Gamed, HoleProfile, PileOutcomes
from prosf_jax.report.rules import rules_in_words
from prosf_jax.response.host.action_set import Wanted, check_effort
from prosf_jax.stress.attribution import edges_through
from prosf_jax.stress.game import Game
from prosf_jax.stress.monitoring import columns
from prosf_jax.stress.monitoring.drift import Pooled
from prosf_jax.stress.monitoring.one_sample import bunching
from prosf_jax.stress.monitoring.people import people_of
from prosf_jax.stress.monitoring.samples import Samples
from prosf_jax.stress.monitoring.travel import travel_law
from prosf_jax.stress.monitoring.two_samples import HoleAndPile, hole_and_pile, is_misfit
from prosf_jax.stress.provenance import provenance_of
from prosf_jax.stress.rates import interval
from prosf_jax.stress.truth import Truth
from prosf_jax.tabular.aim import DecisionAim
from prosf_jax.tabular.applicants import ApplicantPool
from prosf_jax.tabular.assumptions import Assumptions
from prosf_jax.tabular.cutoff import LOGIT, Cutoff
from prosf_jax.tabular.importers.adapters import Predictor
from prosf_jax.tabular.importers.reader import read_model
from prosf_jax.tabular.importers.recovery import as_black_box_if_refuted
from prosf_jax.tabular.lowering import LoweredModel

_WAYS_OUT = 2.0  # Nobody who games goes further than this past the cutoff.
_PROFILE_BINS = 20  # On each side.
_LEAST_OUTCOMES = 30


def monitor(
    model: Predictor,
    frame: pd.DataFrame | ArrayLike,
    before: pd.DataFrame | ArrayLike | None = None,
    rules: Given = None,
    cutoff: float | None = None,
    *,
    accept_below: bool = False,
    favourable: object = 1,
    count: str | None = None,
    labels: ArrayLike | None = None,
    false_acceptance_cost: float | None = None,
    false_rejection_cost: float | None = None,
    effort: float = 1.0,
) -> Monitoring:
    """Whether `model` is being gamed by the applicants in `frame`, by how many, and how far.

    This is `prosf monitor`. The arguments that are not listed are those of `audit`.

    Args:
        model: Anything that `audit` takes; or else the name of a column of its scores.
        frame: Applications since people could react to it. They need no outcomes.
        before: Earlier ones, from other people. Without them, only the scores are used.
        rules: What may change, and at what cost. Distances are in those units.
        cutoff: As for `audit`. A column of scores needs one.
        favourable: The class of the model that people want.
        count: A column that says how many people each row stands for.
        labels: For each row of `frame`, 1 if it turned out good, 0 if bad, or NaN if not known.

    Examples:
        >>> import numpy as np
        >>> import pandas as pd
        >>> import prosf_jax as psf
        >>> before, pay = np.random.default_rng(0).normal(size=(2, 20_000))
        >>> now = np.where((pay > -0.25) & (pay < 0), 0.01, pay)  # A tenth of people overstate it.
        >>> tables = pd.DataFrame({"pay": now}), pd.DataFrame({"pay": before})
        >>> round(psf.monitor(psf.Linear([1.0], 0.0), *tables).gamed["share"], 1)
        0.1
    """
    check_effort(effort)
    needed = [name for name in (model, count) if isinstance(name, str)]
    samples = Samples.of(frame, before, count, needed)
    good = None if labels is None else _known_outcomes(labels, samples)[samples.weight > 0]
    samples = samples.without_empty_rows()
    prices = false_acceptance_cost, false_rejection_cost
    if good is None and prices != (None, None):
        raise ValueError("the costs of errors need outcomes, which tell what the gaming costs")
    DecisionAim.of(*prices)
    if isinstance(model, str):
        if rules is not None or effort != 1:
            raise ValueError("rules and effort are for a model, and not for a column of scores")
        scores, decider = _stated_scores(model, samples.table, cutoff, accept_below)
        return _measured(samples, scores, decider, None, good, DecisionAim.of(*prices), [])
    if before is None and (rules is not None or effort != 1):
        raise ValueError("with no earlier sample only the scores are used, so rules have no effect")

    def run(refuted: Note | None) -> Monitoring:
        notes: list[Note] = []
        read = partial(read_model, model, favourable=favourable, refuted=refuted)
        read = partial(read, cutoff=cutoff, accept_below=accept_below)
        lowered = samples.lowered(read, rules, notes, named=isinstance(frame, pd.DataFrame))
        if not lowered.is_graded:
            raise ValueError("this model gives only decisions, which cannot show a pile")
        aim = DecisionAim.of(*prices, usual=lowered.source.prices if lowered.source else (1.0, 1.0))
        people = ApplicantPool.of(Assumptions())
        game = Game.of(lowered, Truth(lowered.margins >= 0), people, effort)
        game = game.searched_for(people.furthest(), Wanted.MOVES)
        return _measured(samples, lowered.scores, lowered.cutoff, game, good, aim, notes)

    return as_black_box_if_refuted(run)


def _known_outcomes(labels: ArrayLike, samples: Samples) -> np.ndarray:
    """For every row: 1 if it is good, 0 if it is bad, and NaN if that is not known."""
    outcomes = pd.Series(np.asarray(labels, object).ravel())
    if len(outcomes) != samples.is_now.sum():
        raise ValueError(f"labels has {len(outcomes)} values, for {samples.is_now.sum()} rows")
    if not outcomes.dropna().isin([0, 1]).all():
        raise ValueError(f"labels must be 1, 0 or NaN; got {listing(list(outcomes.unique()))}")
    good = outcomes.dropna().astype(float)
    return good.reindex(range(len(samples.table))).to_numpy()


def _stated_scores(
    name: str, table: pd.DataFrame, cutoff: float | None, accept_below: bool
) -> tuple[np.ndarray, Cutoff]:
    cells = cells_of("score", name, table)
    if not is_number(cells) or cells.hasnans:
        raise ValueError(f"the score {cells.name!r} must be a number in every row")
    if cutoff is None or not np.isfinite(cutoff):
        raise ValueError("a column of scores needs a cutoff, the least score that is accepted")
    return numbers_of(cells), Cutoff(cutoff, -1 if accept_below else 1)


def _measured(
    samples: Samples,
    scores: np.ndarray,
    cutoff: Cutoff,
    game: Game | None,
    good: np.ndarray | None,
    aim: DecisionAim,
    notes: list[Note],
) -> Monitoring:
    is_now, count = samples.is_now, samples.weight
    margins = cutoff.margin(scores)
    summary = partial(
        Monitoring,
        finding=[],
        rows=int(count @ is_now),
        earlier_rows=int(count @ ~is_now),
        cutoff=cutoff.shown_value,
        approval_rate=float(np.average(margins >= 0, weights=count * is_now)),
        notes=[],
        provenance=provenance_of(samples.table, {}),
    )
    if is_now.all():
        result, pile = _of_one_sample(summary, scores, cutoff, count)
    else:
        result, pile = _of_two_samples(summary, samples, cutoff.shown(scores), margins, game, notes)
    if good is not None:
        outcomes = _pile_outcomes(margins, pile, good, count * is_now, result.gamed, aim)
        notes += [] if outcomes else [MonitorWarning.FEW_OUTCOMES(count=_LEAST_OUTCOMES)]
        result = replace(result, outcomes=outcomes, prices=list(aim.prices))
    return replace(result, finding=monitoring_finding(result), notes=merged(notes))


def _of_one_sample(
    summary: partial[Monitoring], scores: np.ndarray, cutoff: Cutoff, count: np.ndarray
) -> tuple[Monitoring, np.ndarray]:
    # Probabilities crowd at their ends, unless they were rounded and so have heaps of their own.
    is_fine_chance = scores.min() > 0 and scores.max() < 1 and len(np.unique(scores)) > 2000
    cutoff = cutoff._replace(link=cutoff.link or (LOGIT if is_fine_chance else None))
    found = bunching(cutoff.oriented(scores), count, cutoff.threshold)
    bins = found.histogram
    profile = HoleProfile(
        unit="log-odds" if cutoff.link else "score",
        edges=(bins.width * np.append(bins.places, bins.places[-1] + 1)).tolist(),
        observed=bins.counts.tolist(),
        expected=[None if np.isnan(value) else value for value in found.expected.tolist()],
    )
    margins = cutoff.margin(scores)
    pile = (margins >= 0) & (margins < found.pile * bins.width * (1 - 1e-6))
    return summary(gamed=found.gamed, profile=profile), pile


def _of_two_samples(
    summary: partial[Monitoring],
    samples: Samples,
    scores: np.ndarray,
    margins: np.ndarray,
    game: Game | None,
    notes: list[Note],
) -> tuple[Monitoring, np.ndarray]:
    is_now, count = samples.is_now, samples.weight
    read = pd.DataFrame({"score": scores})
    way_in, way_out = (-margins).clip(0), np.where(margins >= 0, margins, np.inf)
    if game is not None:
        report_stage("Finding how far each row is from the cutoff", 0.1)
        encoder = game.model.actions.encoder
        read = encoder.book.typed(game.model.actions.frame[[part.name for part in encoder.parts]])
        samples.require_filled(read)
        if not np.isfinite(game.ways_in.cost[~game.accepted & ~is_now]).any():
            notes.append(MonitorWarning.NO_WAY_IN())
            game = None
    if game is not None:
        way_in = np.where(game.accepted, 0.0, game.ways_in.cost.clip(1e-30))
        way_out = _ways_out(game) if game.is_exact else way_out
    report_stage("Comparing the samples", 0.8)
    rows = Pooled(is_now, count, columns.drift_terms(read, is_now, count), way_in, way_out)
    found = hole_and_pile(rows)
    if misfit := is_misfit(rows, found):
        notes.append(MonitorWarning.IMBALANCE())
    is_unclear = misfit and not is_gamed(found.gamed)
    if is_unclear:  # Any of the accepted may then have gamed.
        found.gamed["interval"] = [0.0, float(count @ (is_now & (margins >= 0)) / rows.people)]
    by_column = {} if game is None else dict(read.items())
    stability = {
        "score": columns.stability_index(pd.Series(scores), is_now, count),
        "columns": {n: columns.stability_index(c, is_now, count) for n, c in by_column.items()},
    }
    law = travel_law(rows, found)
    unit = "cost" if game is not None and game.is_exact else "score"
    profile = _profile(rows if unit == "cost" else _by_score(rows, margins), found, unit)
    result = summary(gamed=found.gamed, profile=profile, stability=stability, misfit=misfit)
    result = replace(result, travel=law.lines, furthest=law.furthest)
    if game is None:
        return result, found.pile
    encoder = game.model.actions.encoder
    prices = encoder.unit_prices
    changes = (
        columns.column_changes(read, rows, found, law, prices) if is_gamed(found.gamed) else []
    )
    falling = [line["column"] for line in changes if line["change"] < 0]
    travel = [
        line | {"in_units": _in_units(game.model, line["distance"], falling)} for line in law.lines
    ]
    people = None if is_unclear else people_of(law, prices)
    result = replace(result, travel=travel, columns=changes, people=people)
    return replace(result, rules=rules_in_words(encoder), guessed=encoder.book.guessed), found.pile


def _ways_out(game: Game) -> np.ndarray:
    """Whoever has just got in is near a way out. Leaving a cell blank may have got anyone in."""
    table = game.model.actions
    ways = game.perceived.ways_out(table.unlimited, _WAYS_OUT, game.search.effort)
    is_blank = table.frame[table.encoder.book.blankable].isna().any(axis=1).to_numpy()
    return np.where(game.accepted, np.where(is_blank, 0.0, ways.cost), np.inf)


def _in_units(model: LoweredModel, distance: float, falling: list[str]) -> dict[str, float]:
    """How much of each number that buys, unless it has less room or is priced by its logarithm."""
    amounts = {}
    for part in model.actions.encoder.parts:
        if isinstance(part, Number) and part.can_move and part.rule and not part.rule.log:
            price = part.price_down if part.name in falling else part.price
            if distance / price <= part.rule.upper - part.rule.lower:
                amounts[part.name] = distance / price
    return amounts


def _by_score(rows: Pooled, margins: np.ndarray) -> Pooled:
    return rows._replace(way_in=(-margins).clip(0), way_out=np.where(margins >= 0, margins, np.inf))


def _profile(rows: Pooled, found: HoleAndPile, unit: str) -> HoleProfile:
    past = np.where(rows.way_in > 0, -rows.way_in, rows.way_out)
    known = np.isfinite(past)
    low, high = np.quantile(past[known & ~rows.is_now], [0.02, 0.95])
    edges = edges_through(0.0, low, high, 2 * _PROFILE_BINS)
    weights = rows.weight * found.drift.expected
    weights *= rows.people / weights.sum()
    observed, expected = (
        np.histogram(past[known], edges, weights=by_row[known])[0].tolist()
        for by_row in (rows.weight * rows.is_now, weights)
    )
    return HoleProfile(unit=unit, edges=edges.tolist(), observed=observed, expected=expected)


def _pile_outcomes(
    margins: np.ndarray,
    pile: np.ndarray,
    good: np.ndarray,
    count: np.ndarray,
    gamed: Gamed,
    aim: DecisionAim,
) -> PileOutcomes | None:
    """What the pile's bad rate should be follows from the scores of the other accepted rows."""
    known = ~np.isnan(good) & (margins >= 0)
    inside, beyond = (
        np.repeat(np.flatnonzero(r), count[r].astype(int)) for r in (known & pile, known & ~pile)
    )
    if min(len(inside), len(beyond)) < _LEAST_OUTCOMES or np.ptp(good[beyond]) == 0:
        return None
    intercept, slope = fit_calibration(margins[beyond], good[beyond] == 1)
    expected = float(expit(-intercept - slope * margins[inside]).mean())
    bad_rate = float(1 - good[inside].mean())
    in_pile = count @ pile / count.sum()
    share = gamed["share"] if is_gamed(gamed) else 0.0
    bad = float(np.clip(in_pile * bad_rate - (in_pile - share) * expected, 0, share))
    return PileOutcomes(
        people=len(inside),
        bad_rate=bad_rate,
        interval=interval(bad_rate, len(inside)),
        expected=expected,
        bad_admitted=bad,
        cost=aim.prices[0] * bad - aim.prices[1] * (share - bad),
    )
