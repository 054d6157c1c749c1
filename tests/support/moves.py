"""A model's cheapest ways in, from the library and by listing every move."""

from itertools import product

import numpy as np
import pandas as pd

from prosf_jax.data.labels import Labelling
from prosf_jax.data.reading.grid import Reading
from prosf_jax.stress.game import Game
from prosf_jax.stress.truth import Truth
from prosf_jax.tabular.applicants import ApplicantPool
from prosf_jax.tabular.assumptions import Assumptions
from prosf_jax.tabular.importers.files import read_model_file, with_ruled_columns
from prosf_jax.tabular.importers.reader import read_model
from prosf_jax.tabular.importers.source import AboutModel, grid_reader

PEOPLE = ApplicantPool.of(Assumptions())


def game_of(model, frame, **options):
    return Game.of(read_model(model, frame, **options), Truth(np.zeros(len(frame), bool)), PEOPLE)


def read_file(path, table, **about):
    """With the notes, for a table whose outcomes are in `repaid`."""
    notes = []
    cells = grid_reader(table, Labelling("repaid", ["yes"]), Reading(), [])
    stated = AboutModel(target="repaid", **about)
    found = read_model_file(path, table, cells, stated, notes)
    return found.model, with_ruled_columns(found, table, stated), notes


def listed_distances(accepts, frame, values, rules):
    """Over every combination of these `values`, among which None leaves a cell blank."""
    grid = pd.DataFrame(product(*values.values()), columns=list(values))
    before = frame.loc[frame.index.repeat(len(grid))].reset_index(drop=True)
    after = before.copy()
    squared = np.zeros(len(before))
    for name in values:
        old = before[name]
        new = pd.Series(np.tile(grid[name], len(frame))).where(old.notna())
        is_number = pd.api.types.is_numeric_dtype(old)
        new = new.astype(float) if is_number else new.astype(old.dtype)
        steps = (new - old).abs() if is_number else new != old
        cost = np.where(
            new.isna(), rules[name].get("cost_blank", np.inf), rules[name]["cost"] * steps
        )
        squared += np.where(old.isna(), 0, cost) ** 2
        after[name] = new.astype(old.dtype) if new.notna().all() else new
    costs = np.where(accepts(after), np.sqrt(squared), np.inf)
    return costs.reshape(len(frame), -1).min(axis=1)


def assert_certified_as_listed(game, expected):
    rejected = ~game.accepted
    ways = game.ways_in.take(rejected)
    assert 0.1 < rejected.mean() < 0.9
    np.testing.assert_array_equal(rejected, expected > 0)
    np.testing.assert_allclose(ways.cost, expected[rejected], rtol=2e-4)
    assert np.all(ways.bound >= np.minimum(ways.cost, 20) * (1 - 1e-4))
