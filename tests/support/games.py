"""A model on a table, as the table jobs see it."""

import numpy as np

import prosf_jax as psf
from prosf_jax.stress.game import Game
from prosf_jax.stress.truth import Truth
from prosf_jax.tabular.importers.reader import read_model

TIRELESS = psf.Population([(1, psf.Rational(cost_weight=1e-4))])


def game_of(model, frame, people=TIRELESS, **reading):
    return Game(read_model(model, frame, **reading), Truth(np.zeros(len(frame), bool)), people)


def moves(model, frame, rules=None, cutoff=None, people=TIRELESS, **reading):
    """The table after each type has moved, and the responses."""
    game = game_of(model, frame, people, rules=rules, cutoff=cutoff, **reading)
    response, rows = game.respond(people), np.arange(len(frame))
    points = response.features.swapaxes(0, 1)
    return [game.model.actions.moved(rows, of_type) for of_type in points], response
