"""The leaderboard ranks a researcher's learner, resumes, and has the published response right."""

import numpy as np
import pandas as pd
import pytest

import prosf_jax as psf
from experiments.__main__ import main
from experiments.own import leaderboard, learners

METHOD = """
import prosf_jax as psf

def fit(x, y, population, cost, *, rules, key):
    print("fitting")
    return psf.Linear(0 * x[0], {bias})
"""


@pytest.mark.slow
def test_a_learner_is_ranked_on_every_track_and_run_again_only_if_it_changes(
    real_data, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(leaderboard, "LEARNERS", {"prosf": learners.undefended})
    monkeypatch.syspath_prepend(tmp_path)
    source = tmp_path / "constant_learner.py"
    command = ["leaderboard", "--quick", "--out", str(tmp_path), "--method", "constant_learner:fit"]

    def fits():
        main(command)
        return capsys.readouterr().out.count("fitting")

    source.write_text(METHOD.format(bias=1.0))
    assert [fits(), fits()] == [2, 0]
    numbers = pd.read_csv(tmp_path / "quick/leaderboard/numbers.csv")
    theirs = numbers[numbers["classifier"] == "constant_learner:fit"]
    assert theirs["track"].tolist() == list(leaderboard.TRACKS)
    np.testing.assert_allclose(theirs[["accuracy", "nobody games"]], 0.7, atol=1e-6)
    source.write_text(METHOD.format(bias=2.0))
    assert fits() == 2


@pytest.mark.parametrize("slope", [1.0, 5.0])
def test_the_smoothed_response_is_the_first_peak_of_its_utility(slope, monkeypatch):
    monkeypatch.setattr(learners, "_CONVEX_CONCAVE_STEPS", 500)  # It is slow near a tipping point.
    model, x = psf.Linear([2.0], -1.0), np.linspace(-2, 2, 9, dtype=np.float32)[:, np.newaxis]
    found = learners.smoothed_scores(model, x, np.ones(1), 1.5, slope)
    steps = np.linspace(0, 3, 30_001)
    for row, score in zip(x[:, 0], found, strict=True):
        scores = 2 * (row + steps) - 1
        sign = (np.hypot(slope * scores + 1, 1) - np.hypot(slope * scores - 1, 1)) / 2
        first_peak = np.argmax(np.diff(sign - 2 * (steps / 1.5) ** 2) < 0)
        assert float(score) == pytest.approx(scores[first_peak], abs=0.01)
