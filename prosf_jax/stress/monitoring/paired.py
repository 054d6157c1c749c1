"""The same people before and after they met a model, as steps towards its boundary.

A response depends on the model only through the distance. So whatever the model is, these steps
along one line hold all that fitting behaviour needs.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from prosf_jax.data.moves import LEAST_MOVE
from prosf_jax.data.schema.entries import Given
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import BehaviourRemark
from prosf_jax.response.host.action_set import Wanted
from prosf_jax.stress.game import Game
from prosf_jax.stress.monitoring.samples import Samples
from prosf_jax.stress.truth import Truth
from prosf_jax.tabular.actions import Blank, TableActions
from prosf_jax.tabular.applicants import ApplicantPool
from prosf_jax.tabular.importers.reader import read_model
from prosf_jax.tabular.importers.recovery import as_black_box_if_refuted
from prosf_jax.tabular.model import TabularModel

_OUT_OF_REACH = 100  # In reaches: where a row stands that cannot get to the boundary.


class Steps(NamedTuple):
    """Where each person stood and ended, in units of cost. The model accepts from 0.

    Whoever is too far from the boundary for it to matter stands very far off, on their own side.
    """

    before: np.ndarray
    after: np.ndarray
    furthest: float  # Of the rejected who have a way in.
    prices: dict[str, float]
    notes: list[Note]


def steps_of(
    model: TabularModel,
    before: pd.DataFrame,
    after: pd.DataFrame,
    rules: Given,
    people: ApplicantPool,
    cutoff: float | None,
    accept_below: bool,
) -> Steps:
    """The two tables have the same columns, and the same people in the same order."""
    samples = Samples.of(after, before, None, [])
    rows = np.arange(len(before))

    def run(refuted: Note | None) -> Steps:
        notes: list[Note] = []
        read = partial(read_model, model, cutoff=cutoff, accept_below=accept_below, refuted=refuted)
        both = samples.lowered(read, rules, notes, named=True)
        lowered = both.take(len(rows) + rows)
        if not (lowered.margins >= 0).any() or not (lowered.margins < 0).any():
            scores = lowered.cutoff.shown(lowered.scores)
            raise ValueError(
                f"the cutoff does not divide the scores, which run from {scores.min():g} to "
                f"{scores.max():g}"
            )
        game = Game.of(lowered, Truth(lowered.margins >= 0), people)
        game = game.searched_for(people.furthest(), Wanted.EVERY_DISTANCE)
        limit = _OUT_OF_REACH * people.assumptions.reach
        start = -game.distances.clip(-limit, limit)

        later = both.actions.take(rows)
        points = _points_after(lowered.actions, later, notes)
        notes += _on_frozen_changes(lowered.actions, later)
        paid = lowered.actions.unlimited.cost(points).clip(max=limit)
        paid[paid < LEAST_MOVE] = 0
        margins = lowered.cutoff.margin(lowered.scores_at(rows, points))
        forwards = np.where(margins >= 0, (start + paid).clip(0), start + paid)
        # A move that lowers the score, or pays for the whole way and fails, is on no best path.
        is_wasted = (margins < lowered.margins) | ((margins < 0) & (forwards >= 0))
        end = np.where(is_wasted, start - paid, forwards)
        furthest = float(-start[start > -limit].min(initial=0.0))
        return Steps(start, end, furthest, lowered.actions.encoder.unit_prices, notes)

    return as_black_box_if_refuted(run)


def _points_after(old: TableActions, new: TableActions, notes: list[Note]) -> np.ndarray:
    """Only what the rules let a person choose: no frozen change, and no gap but a priced blank."""
    points = new.allowed.home.copy()
    for index, part in enumerate(old.parts):
        was_empty, is_empty = (table.frame[part.name].isna().to_numpy() for table in (old, new))
        if isinstance(part, Blank):
            points[:, index] = old.allowed.home[:, index] + (is_empty & ~was_empty)
            continue
        points[:, index] = np.where(
            was_empty | is_empty, old.allowed.home[:, index], points[:, index]
        )
        is_chosen = is_empty & (part.name in old.encoder.book.blankable)
        if lost := int(np.sum((was_empty != is_empty) & ~is_chosen)):
            notes.append(BehaviourRemark.EMPTY_IN_ONE_FILE(name=part.name, count=lost))
    return points


def _on_frozen_changes(old: TableActions, new: TableActions) -> list[Note]:
    frozen = [part.name for part in old.encoder.parts if not part.can_move]
    changed = [
        name
        for name in frozen
        if name not in old.encoder.book.following
        and list(map(str, old.frame[name])) != list(map(str, new.frame[name]))
    ]
    return [BehaviourRemark.FROZEN_CHANGES(names=changed)] if changed else []
