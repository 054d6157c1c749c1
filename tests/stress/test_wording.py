"""What a table of options says, from made-up decisions and with no model."""

import numpy as np
import pytest

from prosf_jax.evaluation.outcomes import without_moves
from prosf_jax.report.model_notes import ModelRemark, ModelWarning
from prosf_jax.report.recommendation import Caveat, OptionKind, Verdict, no_model_helps, recommend
from prosf_jax.stress.decisions import Decisions, Verification
from prosf_jax.stress.doubt import Doubt
from prosf_jax.stress.options import OptionTable
from prosf_jax.stress.truth import Truth
from prosf_jax.tabular.aim import DecisionAim

GOOD = np.arange(1000) % 5 > 1
WORDS = {
    "incumbent": OptionKind.INCUMBENT(subject="the incumbent"),
    "verify pay": OptionKind.VERIFY(subject="the incumbent", column="pay"),
    "defended": OptionKind.DEFENDED(),
}


def wrong_on(rows):
    return without_moves(GOOD ^ np.isin(np.arange(len(GOOD)), rows))


def in_doubt(rows):
    """These may get in, unless they already do."""
    return Doubt(np.isin(np.arange(len(GOOD)), rows) * 1.0, *np.zeros((2, len(GOOD))))


def said(errors, aim=None, static=None, unproved=None, price=None):
    """`errors` has each option's wrong rows at each reach, and `static` those if nobody games."""
    aim = aim or DecisionAim()
    candidates = [
        Decisions(name, WORDS[name], wrong_on((static or {}).get(name, ())), by_reach, doubts, 0.0)
        for name, rows in errors.items()
        for by_reach in [list(map(wrong_on, rows))]
        for doubts in [[in_doubt((unproved or {}).get(name, ()))] * len(rows)]
    ]
    verifying = Verification(("pay",), 1.0, price)
    candidates = [
        c._replace(verification=verifying) if "verify" in c.name else c for c in candidates
    ]
    reaches = (1.0, 2.0, 3.0)[: len(candidates[0].by_reach)]
    options = OptionTable(aim, reaches, Truth(GOOD), len(GOOD)).compare(candidates, {})
    notes = no_model_helps(options, aim) + recommend(options, aim)
    return {note.kind: note for note in notes}


def test_a_clear_winner_is_recommended_with_its_figures():
    (note,) = said({"incumbent": [range(300)], "defended": [range(100)]}).values()
    assert note.is_headline
    assert note == (
        "Recommended: the defended model. After gaming its cost per applicant is 0.100, "
        "against 0.300 for the next best, the incumbent as it is; the 95% interval of the saving "
        "is 0.175 to 0.225."
    )


def test_a_narrow_lead_is_not_a_recommendation():
    notes = said({"incumbent": [range(100)], "defended": [range(100, 195)]})
    assert list(notes) == [Verdict.UNCLEAR]


def test_an_unsafe_option_is_passed_over_however_well_it_does_after_gaming():
    errors = {"incumbent": [range(200)], "defended": [range(10)]}
    notes = said(errors, static={"defended": range(450)})
    assert notes[Verdict.RECOMMENDED].facts["best"] == WORDS["incumbent"]


@pytest.mark.parametrize(
    ("prices", "constant", "flag"),
    [((1, 1), "approving everyone", "acceptance"), ((9, 1), "rejecting everyone", "rejection")],
)
def test_when_a_constant_wins_that_is_all_that_is_said(prices, constant, flag):
    (note,) = said({"incumbent": [range(500)]}, DecisionAim(prices)).values()
    assert note.startswith(f"No model beats {constant}")
    assert f"--false-{flag}-cost" in note


def test_verifying_wins_only_at_a_price_below_its_break_even():
    errors = {"incumbent": [range(300)], "verify pay": [range(50)], "defended": [range(150)]}
    unpriced = said(errors)
    assert unpriced[Verdict.RECOMMENDED].facts["best"] == WORDS["defended"]
    assert unpriced[Caveat.BREAK_EVEN].facts == {"checking": "Verifying pay", "price": "0.100"}
    cheap = said(errors, price=0.02)
    assert cheap[Verdict.RECOMMENDED].facts["best"] == WORDS["verify pay"]
    assert "clearly better than the incumbent as it is, at 0.300" in cheap[Verdict.RECOMMENDED]
    assert cheap[Caveat.PAYS].facts == {"price": "0.02", "most": "0.100"}
    assert said(errors, price=0.2)[Verdict.RECOMMENDED].facts["best"] == WORDS["defended"]


def test_every_option_that_ties_is_listed():
    errors = {
        "incumbent": [range(100)],
        "verify pay": [range(200, 299)],
        "defended": [range(100, 195)],
    }
    assert said(errors, price=0.0)[Verdict.UNCLEAR].facts["tied"] == (
        "the incumbent as it is and the incumbent with pay verified"
    )


def test_a_reach_at_which_another_option_wins_is_named():
    errors = {"incumbent": [range(20), range(300), range(390)], "defended": [range(100)] * 3}
    assert said(errors)[Caveat.OTHER_REACH] == (
        "If the reach is 1, the incumbent as it is does better: 0.020 against 0.100."
    )


def test_a_note_keeps_its_level_and_a_users_braces_stay_text():
    warning = ModelWarning.PERSONAL(names=["{age}"])
    assert warning.is_warning
    assert warning.startswith("Warning: the model scores '{age}'.")
    assert not ModelRemark.BLACK_BOX(reason="Warning: none").is_warning


def test_no_option_is_recommended_on_a_difference_that_unproved_rows_could_undo():
    errors = {"incumbent": [range(300)], "defended": [range(100)]}
    rejected = np.flatnonzero(~GOOD & (np.arange(len(GOOD)) >= 100))
    assert Verdict.RECOMMENDED in said(errors, unproved={"defended": rejected[:20]})
    (note,) = said(errors, unproved={"defended": rejected[:250]}).values()
    assert note.kind is Verdict.UNPROVED
    assert "On the moves found it is the defended" in note
