"""The default training against the shifted threshold, held out, over several splits."""

import json

import numpy as np
import pytest

from experiments.own import defence, deployable, networks
from tests.support.commands import prosf


@pytest.mark.research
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
    assert np.mean([trial["prosf"] - trial["shifted"] for trial in trials]) >= least_gain


@pytest.mark.research
@pytest.mark.parametrize(
    ("case", "least_gain"), [("Curved boundary", 0), ("Spambase, no rules, uneven costs", 0.03)]
)
def test_a_network_trained_through_the_response_holds_up(request, case, least_gain):
    if case.startswith("Spambase"):
        request.getfixturevalue("real_data")
    trials = [networks.trial(case, seed) for seed in range(3)]
    assert np.mean([trial["prosf MLP"] - trial["shifted MLP"] for trial in trials]) >= least_gain


@pytest.mark.research
@pytest.mark.parametrize("kind", deployable.KINDS)
def test_a_deployable_model_beats_its_baselines_on_adult(real_data, kind):
    trials = [deployable.trial("adult", kind, seed) for seed in range(5)]
    for baseline, least_gain in ("shifted", 0.03), ("frozen", 0.02):
        assert np.mean([trial["prosf"][0] - trial[baseline][0] for trial in trials]) >= least_gain


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["linear", *deployable.KINDS])
def test_each_kind_beats_both_constants_on_raw_credit(real_data, kind, tmp_path):
    (table,) = (real_data / "credit_default").glob("*.csv*")
    options = "--false-acceptance-cost", 4, "--model", kind, "--json", "--out", tmp_path
    result = prosf("train", table, "--target", "last", "--favourable", 0, *options)
    defended, *constants = json.loads(result.stdout)["options"][-3:]
    for when in "static", "gamed":
        assert defended[when]["cost"] < min(constant[when]["cost"] for constant in constants)
