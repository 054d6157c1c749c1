"""Whole commands, and what may go wrong around them: pipes, consoles, caches and long loops."""

import gc
import json
import os
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest

import prosf_jax as psf
from prosf_jax._execution import mappings
from tests.support import ROOT
from tests.support.commands import prosf, python
from tests.support.tables import applicants

LABEL = "--target", "repaid", "--favourable", "yes"
AMOUNTS = applicants(800).drop(columns="cards")
SAVED = ROOT / "tests/app/saved/model-1.json"


def trained(folder, frame, *options):
    frame.to_csv(folder / "table.csv", index=False)
    result = prosf("train", folder / "table.csv", *LABEL, "--json", "--out", folder, *options)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.mark.slow
def test_one_outlier_does_not_ruin_a_fit_and_the_guess_comes_before_any_figure(tmp_path):
    clean = trained(tmp_path, AMOUNTS)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.index("No rules were given") < page.index("<h2")
    spoilt = AMOUNTS.copy()
    spoilt.loc[:4, "income"] = 1e9
    found = trained(tmp_path, spoilt)["accuracy"]
    for name in "undefended", "prosf":
        assert found[name] == pytest.approx(clean["accuracy"][name], abs=0.04)


@pytest.mark.slow
def test_a_constant_that_nothing_beats_is_said_first_and_repeats_count_once(tmp_path):
    rare = AMOUNTS[:60].assign(repaid=np.where(np.arange(60) % 10, "yes", "no"))
    summary = trained(tmp_path, pd.concat([rare] * 12))
    assert summary["finding"][0].startswith("No model beats approving everyone")
    assert "--false-acceptance-cost" in summary["finding"][0]
    low, high = summary["intervals"]["majority"]["static"]
    assert high - low > 0.3  # As for 12 rows, not 144.
    priced = trained(tmp_path, AMOUNTS, "--false-acceptance-cost", 9)
    assert priced["mixed"]["majority"]["false_acceptances"] == 0
    assert any("cost per applicant" in sentence for sentence in priced["finding"])


@pytest.mark.slow
def test_results_are_saved_before_a_closed_pipe_or_a_narrow_console_can_matter(tmp_path):
    AMOUNTS.rename(columns={"income": "收入"}).to_csv(tmp_path / "table.csv", index=False)
    (tmp_path / "card.csv").write_text("feature,points\n收入,0.001\n", encoding="utf-8")
    command = [sys.executable, "-m", "prosf_jax", "audit", "card.csv", "table.csv", *LABEL]
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONIOENCODING": "ascii"}}
    with subprocess.Popen(
        [*command, "--cutoff", "60", "--out", "o"], stdout=subprocess.PIPE, **options
    ) as run:
        assert run.stdout.readline().startswith(b"After gaming")
        run.stdout.close()
    assert json.loads((tmp_path / "o/audit.json").read_text())["features"][0]["column"] == "收入"


def test_an_unwritable_result_is_found_before_any_work(tmp_path):
    (tmp_path / "model.json").mkdir()
    result = prosf("train", "absent.csv", *LABEL, "--out", tmp_path)
    assert "model.json is a folder" in result.stderr


def test_predict_and_rules_need_no_jax_and_no_row_is_lost(tmp_path):
    rows = pd.DataFrame({"pay": [1, None, 3], "cards": [2, None, 0], "home": ["own", None, "é,"]})
    rows.assign(branch=[7, None, 9]).to_parquet(tmp_path / "rows")
    AMOUNTS.rename(columns={"income": "收入"}).to_csv(tmp_path / "table.csv", index=False)
    script = f"""
import sys
from prosf_jax.app.cli import app
app(["predict", {str(SAVED)!r}, "rows", "--keep", "home"], standalone_mode=False)
app(["rules", "table.csv", *{LABEL}], standalone_mode=False)
print("jax" in sys.modules)
"""
    env = os.environ | {"PYTHONIOENCODING": "ascii"}
    lines = python("-c", script, cwd=tmp_path, env=env, encoding="utf-8").splitlines()
    assert [line.rsplit(",", 2)[0] for line in lines[:4]] == ["home", "own", "", '"é,"']
    assert '["收入"]' in lines
    assert lines[-1] == "False"


@pytest.mark.slow
def test_a_damaged_compilation_cache_heals(tmp_path):
    script = """
import jax
from prosf_jax.app.compilation import use_compilation_cache
use_compilation_cache()
print(jax.jit(lambda x: x + 1)(1.0))
"""
    env = {name: value for name, value in os.environ.items() if not name.startswith("JAX_")}
    env |= {"PROSF_CACHE": str(tmp_path), "PYTHONWARNINGS": "error::UserWarning"}
    python("-c", script, env=env)
    (entry,) = (tmp_path / "compiled").glob("*-cache")
    entry.write_bytes(entry.read_bytes()[:20])
    assert python("-c", script, env=env) == "2.0\n"
    assert entry.stat().st_size > 100


@pytest.mark.slow
@pytest.mark.skipif(not mappings.count_mappings(), reason="only Linux counts mappings")
def test_a_loop_over_shapes_stays_clear_of_the_limit_on_mappings(monkeypatch):
    jax.clear_caches()
    gc.collect()
    headroom = 400  # About ten programs, as the tests compile them.
    monkeypatch.setattr(mappings, "MOST_MAPPINGS", mappings.count_mappings() + headroom)
    for name in "_INTERVAL", "_next_count", "_left_after_release":
        monkeypatch.setattr(mappings, name, 0)
    model, agent = psf.Linear([1.0], 0.0), psf.Prospect(cost_weight=0.3, noise=0.05)
    counts = []
    for rows in range(1, 21):
        response = psf.best_response(model, np.full((rows, 1), -0.2), agent, psf.Mahalanobis([1.0]))
        assert jax.device_get(response.moved).all()
        counts.append(mappings.count_mappings())
    assert counts[-1] < counts[0] + 19 * np.median(np.diff(counts)) - headroom / 2
    assert min(np.diff(counts)) < -headroom / 2
