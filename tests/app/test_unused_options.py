"""An option that can have no effect is refused, or gets a warning."""

import pytest

from prosf_jax.data.schema.rulebook import RuleBook
from prosf_jax.tabular.assumptions import Assumptions
from prosf_jax.tabular.model import TabularModel
from prosf_jax.tabular.saved import save_model
from prosf_jax.tabular.scorecard import PerUnit, Scorecard
from tests.support.commands import prosf


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    card = Scorecard(-1.0, {"pay": PerUnit(1.0, 0.0)})
    save_model(TabularModel(card, RuleBook({}), Assumptions()), tmp_path)
    (tmp_path / "rows.csv").write_text("pay,age\n0,30\n2,40\n")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict model.json rows.csv --favourable 1", "picks a class of a PMML"),
        ("monitor rows.csv --model model.json --favourable 1", "picks a class of a PMML"),
        ("fit-behaviour rows.csv rows.csv --model model.json --favourable 1", "picks a class"),
        ("export model.json --to model.sql --decimal comma", "--decimal describes"),
    ],
)
def test_an_option_that_the_model_cannot_use_is_refused(command, message):
    result = prosf(*command.split())
    assert result.exit_code == 2
    assert message in result.stderr


def test_an_export_reads_a_card_with_the_decimal_mark(tmp_path):
    lines = "feature;value;points\npay;< 40;1,250\npay;>= 40;2,500\n"
    (tmp_path / "card.csv").write_text(lines)
    result = prosf("export", "card.csv", "--to", "out.csv", "--cutoff", 2, "--decimal", "comma")
    assert result.exit_code == 0, result.stderr
    assert "1.25" in (tmp_path / "out.csv").read_text()


def test_a_named_data_set_warns_of_the_options_of_a_file():
    options = ["--no-header", "--decimal", "comma", "--sheet", "first"]
    result = prosf("train", "--dataset", "iris", *options)
    for option in "--no-header", "--decimal", "--sheet":
        assert f"Warning: {option} has no effect" in result.stderr
    assert "one of 'adult'" in result.stderr  # It went on to look for the data set.
