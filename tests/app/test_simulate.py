"""`prosf simulate`."""

import json

import jax
import numpy as np
import pytest
from matplotlib.image import imread

from prosf_jax.society import Setting, simulate
from tests.support.commands import prosf


def saved(folder):
    assert sorted(path.name for path in folder.iterdir()) == ["simulation.json", "simulation.png"]
    assert imread(folder / "simulation.png").std() > 0.05
    return json.loads((folder / "simulation.json").read_text())


def test_one_setting_prints_what_the_library_gives(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = prosf("simulate", "--sigma", "0.02", "--seed", "3")
    mean, error = simulate(jax.random.key(3), Setting(sigma=0.02)).summary()["delta_fp"]
    assert f"{mean:.2f} ± {error:.2f}" in result.stdout
    assert saved(tmp_path)["setting"]["sigma"] == 0.02


@pytest.mark.parametrize(
    ("sweeps", "shape"),
    [(["pool=1,5,20"], (3,)), (["sigma=0:0.4:7", "detection-cost=0:5:4"], (7, 4))],
)
def test_a_sweep_is_drawn_and_its_json_stands_alone(tmp_path, sweeps, shape):
    options = [word for sweep in sweeps for word in ("--sweep", sweep)]
    summary = json.loads(prosf("simulate", *options, "--json", "--out", tmp_path).stdout)
    assert summary == saved(tmp_path)
    assert np.shape(summary["results"]["delta_fp"]["mean"]) == shape
    table = prosf("simulate", *options, "--out", tmp_path).stdout
    assert f"{np.ravel(summary['results']['delta_fp']['mean'])[-1]:.2f} ±" in table


def test_a_policy_is_answered_and_checked_on_fresh_runs(tmp_path):
    result = prosf("simulate", "--least", "phi", "--limit", "5", "--out", tmp_path)
    summary = saved(tmp_path)
    assert result.stdout.startswith(f"phi = {summary['policy']['value']:g} keeps")
    assert summary["setting"]["phi"] == summary["policy"]["value"]
    assert summary["results"]["delta_fp"]["mean"] <= 5


@pytest.mark.parametrize(
    ("options", "warnings"),
    [
        ("--pool 5 --sweep pool=1,5,20", ["--pool was not used, since --sweep"]),
        ("--phi 0.7 --least phi --limit 5", ["--phi was not used, since --least"]),
        ("--phi 0.7 --sweep pool=1,5,20", []),
    ],
)
def test_a_number_that_is_both_given_and_varied_gets_a_warning(tmp_path, options, warnings):
    result = prosf("simulate", *options.split(), "--out", tmp_path)
    assert result.exit_code == 0
    assert result.stderr.count("Warning") == len(warnings)
    assert all(warning in result.stderr for warning in warnings)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--k 2", "k must be in [0, 1]; got 2"),
        ("--individuals 50", "imitators must be in [0, 50]; got 60"),
        ("--sweep noise=0:1:5", "cannot vary 'noise'"),
        ("--sweep phi=0:1", "must be phi=FIRST:LAST:COUNT"),
        ("--sweep phi=0,1 --sweep phi=2,3", "two different ones"),
        ("--sweep alpha=0:2:3", "alpha must be in [0, 1]; got 2"),
        ("--sweep k=0:1:1000 --sweep phi=0:1:1000", "at most 20,000,000"),
        ("--least sigma", "--least and --limit go together"),
        ("--dataset nowhere", "the data set must be one of"),
    ],
)
def test_bad_options_exit_with_their_cause_and_write_nothing(tmp_path, options, message):
    result = prosf("simulate", *options.split(), "--out", tmp_path)
    assert result.exit_code == 2
    assert message in result.stderr
    assert not list(tmp_path.iterdir())
