"""The levers in an audit and in `prosf train`, against individuals who list every move."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

import prosf_jax as psf
from prosf_jax.tabular.saved import load_model
from tests.support.commands import prosf
from tests.support.enumeration import GROUPS, RULES, SHARES, borrowers, every_move, write_rules
from tests.support.individuals import choose, good_after

TABLE = borrowers(240).drop(columns="housing")
FRAME, GOOD = TABLE.drop(columns="repaid"), (TABLE.repaid == "yes").to_numpy()
MODEL = psf.Linear([0.6, -1.01, 0.03, 0.0], -18.713)
REAL = {name: rule for name, rule in RULES.items() if name != "housing"}
REAL["late"] = REAL["late"] | {"improving": True}
AGENTS = 3.0, *({"cost_weight": 3**-0.7, "noise": 0.05, "kappa": k, "gamma": g} for k, g in GROUPS)


def simulate(checks):
    """By row and type: the chances of approval and of being good; if it moved; if it faked."""
    moved, efforts = every_move(FRAME.assign(housing="own"))
    costs = np.where(efforts["housing"] > 0, np.inf, np.hypot(efforts["cards"], efforts["late"]))
    passes = np.asarray(MODEL(moved[list(FRAME)].to_numpy()) >= 0).reshape(costs.shape)
    scaler = StandardScaler().fit(FRAME)
    odds = LogisticRegression(tol=1e-8).fit(scaler.transform(FRAME), GOOD)
    before, effect = (
        odds.decision_function(scaler.transform(FRAME)),
        odds.coef_[0, 1] / scaler.scale_[1],
    )
    late, found = moved.late.to_numpy().reshape(costs.shape), []
    for i, honest in enumerate(efforts["cards"] == 0):
        for agent in AGENTS:
            move, caught = choose(agent, costs[i], passes[i], honest, checks)
            good = good_after(
                GOOD[i], before[i], before[i] + effect * (late[i, move] - FRAME.late[i])
            )
            found.append((passes[i, move] * (1 - caught), good, costs[i, move] > 0, ~honest[move]))
    return np.array(found).reshape(len(FRAME), 4, 4).transpose(2, 0, 1)


def false_acceptance_rate(checks):
    accepted, good, *_ = simulate(checks)
    return ((accepted * (1 - good)) @ SHARES).sum() / ((1 - good) @ SHARES).sum()


def test_improvers_fakers_and_the_least_rate_of_checks():
    found = psf.audit(MODEL, FRAME, GOOD, rules=REAL, check_penalty=1.0, limit=0.3)
    accepted, good, moved, faked = simulate(None)
    events = {
        "improvers": moved - faked,
        "fakers": faked,
        "became_good": good - GOOD[:, np.newaxis],
    }
    assert found.movers == pytest.approx(
        {n: (event @ SHARES).mean() for n, event in events.items()}, abs=1e-3
    )
    right = accepted * good + (1 - accepted) * (1 - good)
    assert found.errors["mixed"]["accuracy"] == pytest.approx((right @ SHARES).mean(), abs=1e-3)
    least = found.checks["least_rate"]
    assert false_acceptance_rate((least, 1.0)) <= 0.3 < false_acceptance_rate((least - 0.0015, 1.0))
    assert f"Checking {least:.1%} of applications" in str(found)
    assert "checks" in [line["name"] for line in found.options]
    assert "Some changes are real" in found.to_html()
    hopeless = psf.audit(MODEL, FRAME, GOOD, rules=REAL, check_penalty=1.0, limit=0.1)
    assert hopeless.checks["least_rate"] is None
    assert hopeless.checks["false_acceptance_rate"][-1] == pytest.approx(
        false_acceptance_rate((1.0, 1.0)), abs=1e-3
    )
    assert "No rate of spot checks" in str(hopeless)


@pytest.mark.slow
def test_secrecy_keeps_fakers_out_and_fails_the_deserving_whatever_the_model():
    rules, secret = REAL | {"late": RULES["late"]}, {"cutoff": 0.8, "model": 10}
    exact = psf.audit(MODEL, FRAME, GOOD, rules=rules, secret=secret | {"weights": 0.8})
    published, *hidden = exact.secrecy
    assert published["fall_short"] == 0
    for line in hidden:
        assert line["fakers_in"] < published["fakers_in"]
        assert line["deserving_rejected"] > published["deserving_rejected"]
        assert line["fall_short"] > 0
    assert {"secret cutoff", "secret weights", "secret model"} < {
        line["name"] for line in exact.options
    }
    assert "Should you publish the model?" in exact.to_html()

    def scores(rows):
        """It accepts the same rows, but is no sum over columns."""
        margin = rows.to_numpy(float) @ np.asarray(MODEL.weights) + float(MODEL.bias)
        return margin + 1e-6 * margin**3

    boxed = psf.audit(scores, FRAME, GOOD, cutoff=0.0, rules=rules, secret=secret, check_rate=0.2)
    found, proved = ({**line, "bounds": None} for line in (boxed.secrecy[1], hidden[0]))
    assert found == pytest.approx(proved, abs=0.02)
    assert all(
        low <= proved[name] <= high for name, (low, high) in boxed.secrecy[1]["bounds"].items()
    )
    with pytest.raises(ValueError, match="only a linear model or a scorecard"):
        psf.audit(scores, FRAME, GOOD, cutoff=0.0, rules=rules, secret={"weights": 0.5})
    plain = psf.audit(MODEL, FRAME, GOOD, rules=rules)
    assert (plain.movers, plain.checks, plain.secrecy) == (None, None, [])
    assert plain.errors == exact.errors


@pytest.mark.slow
def test_training_a_scorecard_with_every_lever(tmp_path):
    borrowers(900).to_csv(tmp_path / "loans.csv", index=False)
    options = ["--rules", write_rules(tmp_path / "rules.toml", RULES | REAL), "--out", tmp_path]
    options += ["--model", "scorecard", "--check-rate", 0.1, "--secret", "weights=0.5", "--json"]
    result = prosf(
        "train", tmp_path / "loans.csv", "--target", "repaid", "--favourable", "yes", *options
    )
    assert result.exit_code == 0, result.output
    summary = json.loads(result.stdout)
    costs = pd.Series({line["name"]: line["gamed"]["cost"] for line in summary["options"]})
    assert (costs[["checks", "secret weights", "defended"]] < costs["incumbent"]).all()
    assert summary["audits"]["prosf"]["movers"]["became_good"] > 0
    assert load_model(tmp_path).book.improving == ["late"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--secret", "cutoff"], "--secret takes cutoff=0.5"),
        (["--secret", "price=1"], "one of 'cutoff', 'weights', 'model'"),
        (["--secret", "model=1.5"], "2 to 10,000 people"),
        (["--check-rate", "10"], "check_rate must be"),
    ],
    ids=range(4),
)
def test_a_bad_lever_is_named_before_any_work(options, message):
    result = prosf("train", "absent.csv", "--target", "y", "--favourable", 1, *options)
    assert (result.exit_code, message in result.stderr) == (2, True)
