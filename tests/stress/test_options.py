"""The table of options and the validator's figures, against enumeration and textbook formulas."""

import numpy as np
import pytest
from scipy import stats
from scipy.stats.contingency import relative_risk
from sklearn.metrics import roc_auc_score

import prosf_jax as psf
from prosf_jax.data.dataset import hold_out
from prosf_jax.data.schema.rulebook import guess
from prosf_jax.tabular.assumptions import Assumptions
from prosf_jax.tabular.model import TabularModel
from prosf_jax.tabular.scorecard import PerLevel, PerRange, Scorecard
from tests.support.enumeration import RULES, SHARES, borrowers, distances, gets_in
from tests.support.options import chances, check_options

TABLE = borrowers(700).drop_duplicates(["cards", "late", "bureau", "age"], ignore_index=True)
FRAME, GOOD = TABLE.drop(columns="repaid"), (TABLE.repaid == "yes").to_numpy()
CARD = Scorecard(
    500.0,
    {
        "cards": PerRange((2, 4, 6), (0, 30, 65, 100)),
        "late": PerRange((1, 2, 4), (90, 60, 20, 0)),
        "housing": PerLevel({"family": 0, "own": 35, "rent": 5}),
        "bureau": PerRange((550, 590, 620, 660), (0, 31, 58, 87, 125)),
        "age": PerRange((35, 50), (0, 11, 23)),
    },
)
JUDGED = hold_out("", np.arange(len(GOOD)), GOOD, 0, 0.5)


def audit(**options):
    model = TabularModel(CARD, guess(FRAME), Assumptions())
    return psf.audit(model, FRAME, GOOD, **{"cutoff": 680, "rules": RULES} | options)


def recomputed(found, reaches=(3.0,), rows=JUDGED):
    return {
        line["name"]: chances(CARD.score, FRAME[rows], line, reaches)
        for line in found.options
        if line["cutoff"] is not None
    }


def test_every_figure_at_given_prices_and_the_cutoff_is_the_best_safe_one_on_the_other_rows():
    found = audit(false_acceptance_cost=2.0)
    names = [line["name"] for line in found.options]
    assert names[:2] + names[-2:] == ["incumbent", "shifted", "approve all", "reject all"]
    assert names[2:-2] == [
        f"verify {line['column']}" for line in found.features if line["effort"] >= 0.05
    ]
    assert found.option_rows == JUDGED.sum()
    check_options(found.options, recomputed(found), GOOD[JUDGED], (2.0, 1.0))

    def cost(cutoff):
        gamed = chances(CARD.score, FRAME[~JUDGED], {"name": "", "cutoff": cutoff})[1][:, 0]
        return np.where(GOOD[~JUDGED], 1 - gamed, 2 * gamed).mean()

    cutoff = found.options[1]["cutoff"]
    assert cutoff % 1 == 0
    assert cost(cutoff) <= min(map(cost, np.arange(680, cutoff + 1, 6))) + 1e-9
    unverified = (line for line in found.options if not line["verify"])
    best = min(unverified, key=lambda line: line["gamed"]["cost"])
    assert best["description"] in next(
        s for s in found.finding if s.startswith(("Rec", "The data"))
    )


def test_every_figure_at_an_approval_rate_over_a_range_of_reaches():
    found = audit(approval_rate=0.5, reach=(1, 4))
    check_options(found.options, recomputed(found, (1, 2.5, 4)), GOOD[JUDGED], (1, 1), 0.5)
    tuned = recomputed(found, (1, 2.5, 4), ~JUDGED)
    assert [pair[1].mean() for pair in tuned.values()][1:] == pytest.approx(
        [0.5] * (len(tuned) - 1), abs=0.025
    )
    assert not found.options[0]["eligible"]
    assert "Off target: it misses" in found.to_html()


def test_a_model_that_no_cutoff_can_save_is_said_first_not_to_beat_a_constant():
    found = audit(false_rejection_cost=500.0)
    assert found.finding[0].startswith("No model beats approving everyone")
    assert "--false-acceptance-cost" in found.finding[0]
    assert not found.options[0]["safe"]


def test_the_auc_the_groups_and_the_warnings():
    young = np.where(FRAME.age < 35, "young", "old")
    found, scores = audit(group=young, cutoff=760), CARD.score(FRAME)
    assert found.auc["static"] == pytest.approx(roc_auc_score(GOOD, scores))
    assert 0.5 < found.auc["rational"] < found.auc["static"]
    gamed = gets_in(distances(lambda rows: CARD.score(rows) >= 760, FRAME)) @ SHARES
    (old, line), members = found.groups, young == "young"
    assert (line["group"], line["people"]) == ("young", members.sum())
    assert line["gamed"]["ratio"] == pytest.approx(gamed[members].mean() / gamed[~members].mean())
    counts = [(int((scores[rows] >= 760).sum()), int(rows.sum())) for rows in (members, ~members)]
    ratio = relative_risk(*counts[0], *counts[1])
    assert line["static"]["ratio"] == pytest.approx(ratio.relative_risk)
    assert line["static"]["ratio_interval"] == pytest.approx(ratio.confidence_interval(), rel=1e-5)
    wilson = stats.binomtest(*counts[1]).proportion_ci(method="wilson")
    assert old["static"]["interval"] == pytest.approx(wilson)
    low, high = line["burden_interval"]
    assert low < line["burden"] == pytest.approx(found.burden[2]["cost"], rel=1e-5)
    assert high - line["burden"] == pytest.approx(line["burden"] - low)
    assert max(found.importances, key=found.importances.get) == "bureau"
    assert {"feature": "late", "value": "[2, 4)", "points": 20} in found.points
    assert "Warning: the model scores 'age'." in str(found)
    assert any("relies on good applicants gaming it" in note for note in found.finding)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"approval_rate": 60}, "a share between 0 and 1"),
        ({"approval_rate": 0.6, "false_acceptance_cost": 4}, "not both"),
        ({"reach": (6, 1)}, "must rise"),
        ({"rules": {"age": {"monotone": "up"}}}, "one of 'increasing'"),
    ],
    ids=range(4),
)
def test_a_bad_aim_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        audit(**options)
