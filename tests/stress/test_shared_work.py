"""What a table job takes from elsewhere: the core's guesses, and earlier work."""

import jax
import numpy as np
import pandas as pd
import pytest

import prosf_jax as psf
from prosf_jax.report.model_notes import BlackBoxReason
from prosf_jax.response.levers.perception import perceived_model
from prosf_jax.stress import candidates, comparison
from prosf_jax.stress.perceived import SECRETS
from prosf_jax.tabular.importers.reader import read_model
from prosf_jax.tabular.lowering import NotAdditiveError

X = np.random.default_rng(0).normal(size=(120, 2)) * [1, 20]
FRAME = pd.DataFrame(X, columns=["pay", "score"])
GOOD = X @ [1, 0.05] + np.random.default_rng(1).normal(size=len(X)) > 0
MODEL = psf.Linear([1.0, 0.05], 0.0)
RULES = {"pay": {"cost": 3.0}, "score": {"frozen": True}}


class GivenDraws:
    """Stands in for a generator, so that the engine sees the people whom the core drew."""

    def __init__(self, *draws):
        self.draws = iter(draws)

    def integers(self, *_, **__):
        return next(self.draws)


def test_the_engine_learns_from_others_what_the_core_does():
    x = X.astype(np.float32)
    learnt = psf.LearntFromOthers(10, x, key=jax.random.key(0))
    seen = (np.asarray(learnt.others)[:, :, np.newaxis] == x).all(axis=3).argmax(axis=2)
    lowered = read_model(
        MODEL, FRAME, favourable=True, cutoff=None, accept_below=False, rules=RULES, notes=[]
    )
    guessed = SECRETS["model"](lowered, 10, GivenDraws(seen, np.asarray(learnt.circle)))
    np.testing.assert_allclose(guessed.standing, perceived_model(learnt, MODEL, x)(x), atol=1e-3)


def test_a_refuted_incumbent_does_not_repeat_training(monkeypatch):
    monkeypatch.setattr(candidates, "STEPS", 4)
    train, examine = comparison._train, comparison.examine
    trainings = []
    refutations = [NotAdditiveError(BlackBoxReason.INTERACTS())]

    def counted(*arguments):
        trainings.append(arguments)
        return train(*arguments)

    def refuting_once(*arguments):
        if refutations:
            raise refutations.pop()
        return examine(*arguments)

    expected = psf.compare(FRAME, GOOD, rules=RULES, incumbent=MODEL)
    monkeypatch.setattr(comparison, "_train", counted)
    monkeypatch.setattr(comparison, "examine", refuting_once)
    result = psf.compare(FRAME, GOOD, rules=RULES, incumbent=MODEL)
    assert len(trainings) == 1
    assert result.accuracy["prosf"] == pytest.approx(expected.accuracy["prosf"])
