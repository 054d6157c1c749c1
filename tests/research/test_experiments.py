"""Every experiment runs with `--quick`, and the harness resumes and folds as it says."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from experiments.__main__ import EXPERIMENTS, main
from experiments.harness import folds
from experiments.harness.classifiers import Setting, lineup, trained
from experiments.harness.journal import Journal
from experiments.harness.trials import Judged
from experiments.own import defence, gambles
from prosf_jax.agents.population import REGIMES
from prosf_jax.data import load
from prosf_jax.learning.logistic import logistic_regression


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("results")


@pytest.mark.research
@pytest.mark.parametrize("name", EXPERIMENTS)
def test_a_quick_run_writes_numbers_settings_tables_and_a_figure(name, real_data, out, capsys):
    main([name, "--quick", "--out", str(out)])
    folder = out / "quick" / name
    printed = capsys.readouterr()
    assert f"{name}, " in printed.err
    assert (folder / "tables.md").read_text(encoding="utf-8").strip() == printed.out.strip()
    assert json.loads((folder / "settings.json").read_text())["quick"]
    assert imread(folder / "figure.png").std() > 0.05
    numbers = pd.read_csv(folder / "numbers.csv")
    if "accuracy" in numbers:
        assert numbers["accuracy"].between(0, 1 + 1e-6).all()
        if name not in (
            "networks",
            "convergence",
            "regret",
            "deployable",
            "leaderboard",
            "measured",
        ):
            assert {"majority", "undefended", "shifted"} <= set(numbers["classifier"])


@pytest.fixture
def finished_jobs(monkeypatch):
    """Table 1's jobs give random numbers instead of training, and join this list as they finish."""
    random = np.random.default_rng(0)
    finished = []

    def run(job, journal):
        finished.append(job)
        return [
            {"population": name, "accuracy": random.random(), "moved": random.random()}
            for name in REGIMES
        ]

    monkeypatch.setattr(Judged, "run", run)
    return finished


def test_the_table_shows_the_numbers_that_were_written(finished_jobs, tmp_path, capsys):
    main(["table1", "--quick", "--out", str(tmp_path)])
    folder = tmp_path / "quick/table1"
    printed = capsys.readouterr().out
    assert (folder / "tables.md").read_text(encoding="utf-8").strip() == printed.strip()
    numbers = pd.read_csv(folder / "numbers.csv")
    assert len(numbers.query("classifier == 'prosf' & population == 'mixed'")) == 2
    for row in numbers.itertuples():
        assert f"| {row.population} | {row.classifier} | {100 * row.accuracy:.2f} |" in printed


def nobody_games(x, y, population, cost, *, rules, key):
    return logistic_regression(x, y)


@pytest.mark.slow
def test_a_method_of_ones_own_gets_a_column_on_the_same_folds(
    real_data, tmp_path, monkeypatch, capsys
):
    def only_undefended(x, y, population, cost, *, rules, key):
        return {"undefended": logistic_regression(x, y)}

    monkeypatch.setattr(defence, "our_models", only_undefended)
    method = f"{__name__}:nobody_games"
    main(["defence", "--quick", "--out", str(tmp_path), "--method", method])
    assert f"| {method} |" in capsys.readouterr().out
    numbers = pd.read_csv(tmp_path / "quick/defence/numbers.csv")
    accuracy = numbers.set_index("classifier")["accuracy"]
    assert accuracy[method] == accuracy["undefended"]


@pytest.mark.parametrize("method", ["math", "math:pi", "math:nothing", "nowhere:fit"])
def test_a_method_that_cannot_be_loaded_is_named(method, tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["defence", "--out", str(tmp_path), "--method", method])
    assert method in capsys.readouterr().err


def test_an_interrupted_run_resumes_where_it_stopped(finished_jobs, tmp_path, monkeypatch, capsys):
    run = Judged.run

    def interrupt_the_third(job, journal):
        if len(finished_jobs) == 2:
            raise KeyboardInterrupt
        return run(job, journal)

    command = ["table1", "--quick", "--out", str(tmp_path)]
    with monkeypatch.context() as patch:
        patch.setattr(Judged, "run", interrupt_the_third)
        with pytest.raises(SystemExit, match="130"):
            main(command)
    main(command)
    assert "2 of 12 results are reused" in capsys.readouterr().err
    assert len(finished_jobs) == len(set(finished_jobs)) == 12
    main([*command, "--fresh"])
    assert finished_jobs[12:] == finished_jobs[:12]


@dataclass(frozen=True)
class Square:
    side: int

    def run(self, journal):
        return self.side**2


def test_a_line_cut_short_loses_only_itself(tmp_path):
    path = tmp_path / "journal.jsonl"
    assert [Journal(path).result(Square(side)) for side in (2, 12)] == [4, 144]
    path.write_bytes(path.read_bytes()[:-2])
    assert Square(12) not in Journal(path)
    Journal(path).result(Square(3))
    assert [Square(side) in Journal(path) for side in (2, 12, 3)] == [True, False, True]


def test_list_names_every_experiment(capsys):
    main(["list"])
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == list(EXPERIMENTS)


def test_missing_data_is_a_message(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PROSF_DATA", str(tmp_path))
    gambles._read.cache_clear()
    with pytest.raises(SystemExit, match="2"):
        main(["gambles", "--out", str(tmp_path)])
    assert "there is no" in capsys.readouterr().err


def test_folds_are_equal_stratified_and_keep_repeats_together(real_data):
    natural = load("spambase")
    for dataset in natural, folds.balance(natural):
        groups = dataset._groups()
        labels = dataset.labels
        assigned = folds.assign_folds(groups, labels)
        assert (pd.Series(assigned).groupby(groups).nunique() == 1).all()
        for index in range(10):
            assert (np.bincount(labels[assigned == index]) == np.bincount(labels) // 10).all()
    assert np.bincount(labels).tolist() == [1813, 1813]


def test_the_protocols_are_what_the_manual_says():
    paper = Setting("german", 0, "paper", 600)
    default = Setting("german", 0, "default", 600)
    assert trained(paper).training == {"objective": "response", "safeguard": False, "steps": 600}
    assert trained(paper).anticipated.noise is None
    assert trained(paper, beta=0.8).anticipated.cost_weight == 30**-0.7
    assert len(trained(default).anticipated.agents) == 4
    assert set(lineup(paper)) - set(lineup(default)) == {"scaled", "rational, tuned"}
