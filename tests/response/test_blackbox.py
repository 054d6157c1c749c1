"""The search that only asks a model for scores, against closed forms and enumeration."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

from tests.support import oracle
from tests.support.games import game_of


def searched(model, frame, rules, cutoff=None):
    """The cost of each row's way in, the table after those moves, and which rows need one."""
    game = game_of(model, frame, rules=rules, cutoff=cutoff)
    moved = game.model.actions.moved(np.arange(len(frame)), game.ways_in.points)
    return game.ways_in.cost, moved, ~game.accepted


def share_within_5_percent(found, cheapest):
    assert (found >= cheapest * (1 - 1e-4)).all()
    assert np.isfinite(cheapest).sum() > 100
    share = np.mean((found <= 1.05 * cheapest)[np.isfinite(cheapest)])
    print(f"{share:.1%} within 5%")
    return share


@pytest.mark.slow
@pytest.mark.parametrize("told", ["scores", "decisions"])
@pytest.mark.parametrize("bounded", [False, True], ids=["free", "bounded"])
def test_a_linear_model_as_a_black_box(told, bounded):
    random = np.random.default_rng(0)
    units, costs = 10 ** random.uniform(-2, 3, 12), np.exp(random.normal(size=12) / 2)
    x, weights = random.normal(size=(400, 12)), random.normal(size=12)
    frame = pd.DataFrame(x * units, columns=list("abcdefghijkl"))
    free = {"lower": -np.inf, "upper": np.inf}
    rules = {name: free | {"cost": cost} for name, cost in zip(frame, costs / units, strict=True)}
    limits = {}
    if bounded:
        limits = {
            "lower": np.full(12, -1.0),
            "upper": np.full(12, 1.0),
            "frozen": np.arange(12) == 0,
        }
        limits["increase_only"] = np.arange(12) == 1
        for (name, rule), unit in zip(rules.items(), units, strict=True):
            rule |= {
                "lower": -unit,
                "upper": unit,
                "frozen": name == "a",
                "increase_only": name == "b",
            }

    def model(table):
        score = table.to_numpy() @ (weights / units) - 1
        return score if told == "scores" else np.where(score >= 0, 1, -1)

    distance, target, rejected = searched(model, frame, rules, cutoff=0.0)
    ends = [oracle.intervals(row, **limits) for row in x[rejected]]
    cheapest = [
        oracle.distance(weights, -1, row, costs**2, *row_ends)
        for row, row_ends in zip(x[rejected], ends, strict=True)
    ]
    assert share_within_5_percent(distance[rejected], np.array(cheapest)) >= 0.95
    if bounded:
        low, high = np.moveaxis(ends, 1, 0)[..., 1:]
        moved = target[rejected].to_numpy()[:, 1:] / units[1:]
        assert ((moved >= low - 1e-12) & (moved <= high + 1e-12)).all()


def applicants(random, count):
    return pd.DataFrame(
        {
            "pay": random.normal(size=count),
            "debt": random.normal(size=count),
            "cards": random.integers(0, 6, count),
            "home": random.choice(["own", "rent", "other"], count),
            "age": random.normal(size=count),
        }
    )


RULES = {
    "pay": {"cost": 1.0, "upper": 2.0},
    "debt": {"cost": 2.0, "decrease_only": True},
    "cards": {"cost": 0.4, "whole": True, "lower": 0, "upper": 5},
    "home": {"cost": 0.8},
    "age": {"frozen": True},
}


def enumerated(model, frame, cuts):
    """The cheapest of every combination of staying, each level, and these values of each number."""
    cheapest, homes = [], pd.Index(["own", "rent", "other"])
    for row in frame.itertuples():
        pays = [row.pay, *(cut for cut in cuts["pay"] if cut <= max(2, row.pay))]
        debts = [row.debt, *(cut for cut in cuts["debt"] if cut < row.debt)]
        grid = np.meshgrid(pays, debts, range(6), range(len(homes)))
        pay, debt, cards, home = map(np.ravel, grid)
        moves = {"pay": pay, "debt": debt, "cards": cards, "home": homes.take(home), "age": row.age}
        squares = (pay - row.pay) ** 2 + (2 * (debt - row.debt)) ** 2
        squares += (0.4 * (cards - row.cards)) ** 2 + 0.64 * (home != homes.get_loc(row.home))
        accepted = np.asarray(model(pd.DataFrame(moves)))
        cheapest.append(np.min(squares[accepted], initial=np.inf) ** 0.5)
    return np.array(cheapest)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_small_tree_against_enumeration(seed):
    random = np.random.default_rng(seed)
    frame = applicants(random, 3000)
    signal = (
        np.sin(1.5 * frame.pay + seed) - frame.debt * (frame.age > -0.5) + (frame.home == "own")
    )
    y = (signal + 0.5 * (frame.cards % 3) + 0.3 * random.normal(size=3000) > 1.6).astype(int)
    encode = make_column_transformer((OneHotEncoder(), ["home"]), remainder="passthrough")
    model = make_pipeline(encode, DecisionTreeClassifier(max_leaf_nodes=40, random_state=0))
    tree = model.fit(frame, y)[-1].tree_
    cuts = {
        name: [cut + side for cut in tree.threshold[tree.feature == at] for side in (-1e-6, 1e-6)]
        for name, at in (("pay", 3), ("debt", 4))
    }
    frame = applicants(random, 300)
    distance, _, rejected = searched(lambda t: model.predict_proba(t)[:, 1], frame, RULES, 0.5001)
    cheapest = enumerated(lambda t: model.predict(t) == 1, frame[rejected], cuts)
    # The same pipeline, when it is recognised.
    np.testing.assert_allclose(searched(model, frame, RULES)[0][rejected], cheapest, atol=1e-4)
    assert share_within_5_percent(distance[rejected], cheapest) >= 0.95


@pytest.mark.slow
def test_a_linear_model_with_counts_and_categories_against_enumeration():
    frame = applicants(np.random.default_rng(0), 300)
    rules = RULES | {"debt": {"frozen": True}}

    def model(t):
        return (
            t.pay - t.debt - 0.5 * t.cards + t.home.map({"own": 1.2, "rent": 0.4, "other": 0}) - 0.5
        )

    distance, _, rejected = searched(model, frame, rules, cutoff=0.0)
    cuts = {"pay": np.linspace(-3, 2, 1001), "debt": []}
    cheapest = enumerated(lambda t: model(t) >= 0, frame[rejected], cuts)
    # The grid is coarser than the search.
    found = distance[rejected]
    assert share_within_5_percent(np.maximum(found, cheapest), cheapest) >= 0.95
    assert (found >= cheapest - 0.006).all()


def test_the_model_is_only_asked_about_rows_that_obey_the_rules():
    frame = applicants(np.random.default_rng(1), 120).astype({"home": "category"})
    frame.loc[:9, "pay"], frame.loc[5:14, "home"] = np.nan, None
    frame["id"] = [f"person {row}" for row in range(120)]

    def model(table):
        home = frame.set_index("id").loc[table["id"]].reset_index()
        assert table.dtypes.to_dict() == frame.dtypes.to_dict()
        assert table.isna().equals(home[frame.columns].isna())
        assert (table.age == home.age).all()
        assert (table.debt <= home.debt).all()
        assert not (table.pay > np.maximum(home.pay, 2)).any()
        assert table.cards.between(0, 5).all()
        return table.pay.fillna(0) - table.debt + table.cards + (table.home == "own")

    rules = RULES | {name: RULES[name] | {"cost_blank": np.inf} for name in ("pay", "home")}
    distance, _, rejected = searched(model, frame, rules, cutoff=4.0)
    assert np.isfinite(distance[rejected]).all()
