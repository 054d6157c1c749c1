"""The default training against the shifted threshold, held out, over five splits of real data."""

import numpy as np
import pytest

from experiments.defence import CASES, trial


@pytest.mark.parametrize(
    ("case", "least_gain"),
    [
        ("Adult", -0.003),
        ("Credit", -0.003),
        ("Spambase, no rules", 0.01),
        ("Spambase, no rules, uneven costs", 0.03),
    ],
)
def test_default_training_holds_up(real_data, case, least_gain):
    trials = [trial(CASES[case], seed) for seed in range(5)]
    assert np.mean([each["prosf"] - each["shifted"] for each in trials]) >= least_gain
