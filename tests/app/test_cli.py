"""The command line, run as a user would run it."""

import json
import os

import pytest

from benchmarks.suites import SUITES
from prosf_jax.report.cells import title_of
from prosf_jax.report.recommendation import CLASSIFIER_NAMES
from tests.support import ROOT
from tests.support.commands import check_summary, prosf, python


@pytest.mark.long_running
def test_the_demo_runs_from_a_wheel_outside_the_checkout(tmp_path):
    python("-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path)
    site = tmp_path / "site"
    python(
        "-m", "pip", "install", "--no-deps", "--no-index", "--target", site, *tmp_path.glob("*.whl")
    )
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert python("-c", "import prosf_jax; print(prosf_jax.__file__)", **options).startswith(
        str(site)
    )
    summary = json.loads(python(site / "bin/prosf", "demo", "--json", **options))
    mixed = check_summary(summary, 6000)
    assert mixed["prosf"] > mixed["shifted"] > mixed["undefended"]
    assert "Gaming report" in (tmp_path / "prosf-report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_the_readme_shows_what_adult_really_gives(real_data, tmp_path):
    result = prosf("train", "--dataset", "adult", "--json", "--out", tmp_path)
    summary = json.loads(result.stdout)
    check_summary(summary, 48_842)
    readme = (ROOT / "README.md").read_text().splitlines()
    for name, row in summary["accuracy"].items():
        shown = next(
            line.split()
            for line in readme
            if line.startswith(f"{title_of(CLASSIFIER_NAMES[name])}  ")
        )
        # Another processor or JAX release rounds differently, and may end at another checkpoint.
        assert float(shown[-1]) == pytest.approx(100 * row["mixed"], abs=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train"], "either a FILE or --dataset"),
        (["train", "a.csv"], "needs --target"),
        (["train", "absent.csv", "--target", "y", "--favourable", "1"], "absent.csv: No such file"),
        (["train", "--dataset", "iris"], "one of 'adult', 'credit'"),
        (["train", "--dataset", "adult", "--target", "y"], "not with --dataset"),
        (["demo", "--reach", "0"], "reach must be finite and above 0"),
        (["demo", "--noise", "nan", "--json"], "noise must be finite"),
        (["demo", "--out", ROOT / "README.md"], "README.md: File exists"),
    ],
)
def test_bad_input_exits_with_2_and_names_the_cause(arguments, message):
    result = prosf(*arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_heavy_libraries_load_only_when_needed():
    script = """
import sys, prosf_jax
from typer.testing import CliRunner
from prosf_jax.app.cli import app
assert "demo" in CliRunner().invoke(app, ["--help"]).stdout
print("jax" in sys.modules)
[getattr(prosf_jax, name) for name in ("best_response", "evaluate", "train")]
print([name for name in ("flax", "pandas", "sklearn") if name in sys.modules])
"""
    assert python("-c", script).split() == ["False", "[]"]


@pytest.mark.research
def test_the_benchmarks_run():
    results = json.loads(python("-m", "benchmarks", "--quick", "--json"))["results"]
    by_suite = {suite: [row for row in results if row["suite"] == suite] for suite in SUITES}
    assert all(by_suite.values())
    responses, peers = by_suite["response"], by_suite["peers"]
    linear, trees = by_suite["exact"]
    scale, tenfold = by_suite["scale"]
    step, graph, society, audit = (
        by_suite[s][0] for s in ("training", "graph", "society", "audit")
    )
    assert all(case["shortfall"] < 1e-4 and case["peak_gigabytes"] > 0 for case in responses)
    assert linear["certified"] == trees["certified"] == 1
    assert step["accuracy"] > step["floor_accuracy"]
    assert peers[0]["peer"].startswith("SciPy")  # The other peers are optional.
    assert all(race["utility"] > race["peer_utility"] - 1e-4 for race in peers)
    assert scale["accuracy"] > scale["shifted_accuracy"] - 0.01
    assert tenfold["recompiled"] == 0
    assert all(case["moved"] > 0.1 and case["converged"] == 1 for case in responses)
    assert (responses[0]["case"], graph["stopped"]) == ("prospect", True)
    assert society["difference"] < 0.5
    reading, deployable = by_suite["reading"], by_suite["deployable"]
    assert [row["case"] for row in deployable] == ["scorecard", "boosted"]
    assert [row["case"] for row in reading] == ["read", "prosf predict"]
    assert audit["asked"] > audit["rows"]
