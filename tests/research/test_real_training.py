"""The default training against the shifted threshold, held out, over several splits."""

import numpy as np
import pytest

from experiments.own import defence, networks

pytestmark = pytest.mark.research


@pytest.mark.parametrize(
    ("case", "least_gain"),
    [
        ("Adult", 0.025),
        ("Credit", -0.003),
        ("Spambase, no rules", 0.01),
        ("Spambase, no rules, uneven costs", 0.03),
    ],
)
def test_default_training_holds_up(real_data, case, least_gain):
    trials = [defence.trial(case, seed) for seed in range(5)]
    assert np.mean([each["prosf"] - each["shifted"] for each in trials]) >= least_gain


@pytest.mark.parametrize(
    ("case", "least_gain"), [("Curved boundary", 0), ("Spambase, no rules, uneven costs", 0.03)]
)
def test_a_network_trained_through_the_response_holds_up(request, case, least_gain):
    if case.startswith("Spambase"):
        request.getfixturevalue("real_data")
    trials = [networks.trial(case, seed) for seed in range(3)]
    assert np.mean([each["prosf MLP"] - each["shifted MLP"] for each in trials]) >= least_gain
