"""One scorecard in the layouts that people keep."""

import numpy as np
import pandas as pd
import pytest

from prosf_jax.report.model_notes import ReadingWarning
from tests.support.moves import game_of, read_file

ROWS = pd.DataFrame(
    {
        "pay": [12.5, 39.9, 40.0, 54.0, 55.0, 90.0],
        "home": ["own", "family", "rent", "council", "own", "rent"],
        "repaid": "yes",
    }
)
SCORES = [260, 260, 270, 270, 340, 310]
HOMES = "home;own;60\nhome;family;60\nhome;rent;30\nhome;council;30\n"
PAYS = "pay;< 40;200\npay;[40, 55);240\npay;>= 55;280\n"
PLAIN = "feature;value;points\n"
LAYOUTS = {
    "score beside coef": "variable;bin;coef;score\n"
    + (PAYS + HOMES).replace(";2", ";-0.9;2").replace(";60", ";-1;60").replace(";30", ";-1;30"),
    "toad": "name;value;score\npay;[-inf ~ 40);200\npay;[40 ~ 55);240\npay;[55 ~ inf);280\n"
    "pay;nan;0\nhome;own,family;60\nhome;rent,council;30",
    "bars": PLAIN + PAYS + "home;own | family;60\nhome;rent|council;30",
    "catch-all": PLAIN
    + "pay;< 40;200\npay;>= 55;280\npay;ELSE;240\nhome;own, family;60\nhome;OTHER;30",
    "one column": "feature;points\n"
    + "\n".join(line.replace(";", ":", 1) for line in (PAYS + HOMES).splitlines()),
    "two ends": "feature;level;lower (inclusive);upper (exclusive);points\n"
    "pay;;;40;200\npay;;40;55;240\npay;;55;inf;280\n"
    + HOMES.replace(";60", ";;;60").replace(";30", ";;;30"),
    "ends that do not touch": "feature;value;min;max;points\npay;;0;39.9;200\npay;;40;54.9;240\n"
    "pay;;55;;280\n" + HOMES.replace(";60", ";;;60").replace(";30", ";;;30"),
    "ends that a neighbour settles": PLAIN + "pay;<40;200\npay;40-55;240\npay;55-99;280\n" + HOMES,
    "bin numbers": "Variable_Name;Bin;Definition;Points\npay;1;< 40;200\npay;2;[40, 55);240\n"
    "pay;3;>= 55;280\nhome;1;own|family;60\nhome;2;rent|council;30",
    "merged cells": PLAIN + "pay;< 40;200\n;[40, 55);240\n;>= 55;280\n" + HOMES,
}


def scores_of(folder, text, rows=ROWS, **about):
    (folder / "card.csv").write_text(text)
    rows.to_csv(folder / "rows.csv", index=False)
    model, frame, notes = read_file(folder / "card.csv", folder / "rows.csv", cutoff=0.0, **about)
    return game_of(model, frame, rules=about.get("rules")).model.scores.tolist(), notes


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_scores(layout, tmp_path):
    assert scores_of(tmp_path, LAYOUTS[layout])[0] == SCORES


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "feature;from;to;points\npay;0;40;1\npay;40;55;2\npay;55;99;3",
            "does not say which has that value",
        ),
        ("feature;bin;woe;coef\npay;< 40;0.3;-0.9\npay;>= 40;-0.2;-0.9", "the same in every bin"),
        (PLAIN + "pay;1;200\npay;2;240\nhome;1;60\nhome;2;30", "only to number its bins"),
        (PLAIN + PAYS + "pay;no file;5\npay;no trade;9", 'special = { "no file" = '),
    ],
)
def test_an_ambiguous_card_names_its_doubt(text, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        scores_of(tmp_path, text)


def test_named_special_bins_take_their_codes_from_the_rules(tmp_path):
    rules = {"pay": {"special": {"No trade": [-7, -8], "no file": [-9]}}}
    rows = ROWS.assign(pay=[-9, -8, -7, 1, 45, 60])
    text = PLAIN + PAYS + "pay;no file;5\npay;no trade;9"
    assert scores_of(tmp_path, text, rows, rules=rules)[0] == [5, 9, 9, 200, 240, 280]


def test_the_cards_own_levels_come_first(tmp_path):
    rows = ROWS.assign(home=["a", "A", "?", "NA", "-", ""])
    text = PLAIN + "home;a;1\nhome;A;2\nhome;?;3\nhome;NA;4\nhome;-;5\nhome;missing;6"
    assert scores_of(tmp_path, text, rows)[0] == [1, 2, 3, 4, 5, 6]


def test_rounded_edges_get_a_warning_and_the_cards_own_scores_find_them(tmp_path):
    ratio = np.random.default_rng(0).random(500).round(4)
    rows = pd.DataFrame({"ratio": ratio, "pay": ratio[::-1] * 90, "repaid": "yes"})
    rows["own"] = 10 * (ratio < 0.3449) + np.select([rows.pay < 40, rows.pay < 55], [200, 240], 280)
    text = PLAIN + PAYS + "ratio;(-inf, 0.34);10\nratio;[0.34, inf);0"
    assert ReadingWarning.ROUNDED_EDGES in [
        note.kind for note in scores_of(tmp_path, text, rows)[1]
    ]
    with pytest.raises(ValueError, match="likeliest column is 'ratio'"):
        scores_of(tmp_path, text, rows, scores="own")
    with pytest.raises(ValueError, match="out by -25, so check the intercept"):
        scores_of(tmp_path, text.replace("0.34", "0.3449") + "\nintercept;;25", rows, scores="own")


def test_commas_in_numbers_and_a_lone_heading_are_not_misread(tmp_path):
    rows = ROWS.assign(pay=[2, 2.5, 3, 4, 5, 500], base=[1, 1, 1, 3, 3, 3])
    text = "feature\tvalue\tpoints\npay\t<= 2,5\t30\npay\t(2,5; 4]\t10\npay\t> 4\t-20"
    assert scores_of(tmp_path, text, rows)[0] == [30, 30, 10, 10, -20, -20]
    with pytest.raises(ValueError, match="'< 2,500' is not one"):
        scores_of(tmp_path, PLAIN + "pay;< 2,500;1\npay;>= 2500;2", rows)
    text = "feature;lower;upper_inclusive;points\nbase;0;1;5\nbase;1;3;50"
    assert scores_of(tmp_path, text, rows)[0] == [5, 5, 5, 50, 50, 50]
