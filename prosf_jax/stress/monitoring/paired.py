"""The same people before and after they met a model, as steps towards its boundary.

A response depends on the model only through the distance. So whatever the model is, these steps
along one line hold all that fitting behaviour needs.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from prosf_jax.data.schema.entries import Given
from prosf_jax.report.note import Note
from prosf_jax.report.table_notes import BehaviourRemark
from prosf_jax.response.host.action_set import Wanted
from prosf_jax.stress.game import Game
from prosf_jax.stress.monitoring.samples import Samples
from prosf_jax.stress.truth import Truth
from prosf_jax.tabular.applicants import ApplicantPool
from prosf_jax.tabular.importers.reader import read_model
from prosf_jax.tabular.importers.recovery import as_black_box_if_refuted
from prosf_jax.tabular.model import TabularModel

_OUT_OF_REACH = 100  # In reaches: where a row stands that cannot get to the boundary.
_ROUNDING = 1e-5  # A change that costs less comes from saving the file.


class Steps(NamedTuple):
    """Where each person stood and ended, in units of cost. The model accepts from 0."""

    before: np.ndarray
    after: np.ndarray
    movable: list[str]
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
    lost = (before.isna() != after.isna()).sum()
    gaps = [BehaviourRemark.EMPTY_IN_ONE_FILE(name=n, count=k) for n, k in lost.items() if k]
    samples = Samples.of(after.where(before.notna() & after.notna(), before), before, None, [])
    rows = np.arange(len(before))

    def run(refuted: Note | None) -> Steps:
        notes: list[Note] = list(gaps)
        read = partial(read_model, model, cutoff=cutoff, accept_below=accept_below, refuted=refuted)
        both = samples.lowered(read, rules, notes, named=True)
        lowered = both.take(len(rows) + rows)
        game = Game.of(lowered, Truth(lowered.margins >= 0), people)
        game = game.searched_for(people.furthest(), Wanted.EVERY_DISTANCE)
        limit = _OUT_OF_REACH * people.assumptions.reach
        start = -game.distances.clip(-limit, limit)

        points = both.actions.allowed.home[rows]
        paid = lowered.actions.unlimited.cost(points).clip(max=limit)
        paid[paid < _ROUNDING] = 0
        margins = lowered.cutoff.margin(lowered.scores_at(rows, points))
        forwards = np.where(margins >= 0, (start + paid).clip(0), start + paid)
        # A move that lowers the score, or pays for the whole way and fails, is on no best path.
        is_wasted = (margins < 0) & ((margins < lowered.margins) | (forwards >= 0))
        end = np.where(is_wasted, start - paid, forwards)
        return Steps(start, end, list(lowered.actions.encoder.book.movable), notes)

    return as_black_box_if_refuted(run)
