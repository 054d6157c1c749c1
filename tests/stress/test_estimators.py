"""Ordinary scikit-learn models are audited as they really decide."""

from decimal import Decimal

import numpy as np
import pytest
import xgboost
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    TunedThresholdClassifierCV,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import prosf_jax as psf
from prosf_jax.data.frames import as_frame
from prosf_jax.stress.entry import favourable_rows
from prosf_jax.tabular.importers.reader import read_model
from tests.support.tables import applicants

FRAME = applicants()[["income", "debt", "cards"]]
Y = (applicants().repaid == "yes").to_numpy(int)
PLAIN = make_pipeline(StandardScaler(), LogisticRegression()).fit(FRAME, Y)


class Cautious(LogisticRegression):
    def predict(self, X):
        return (self.predict_proba(X)[:, 1] > 0.8).astype(int)


def lowered(model, frame=FRAME, favourable=1):
    return read_model(model, frame, favourable=favourable)


@pytest.mark.parametrize(
    "last",
    [
        FixedThresholdClassifier(LogisticRegression(), threshold=0.8),
        TunedThresholdClassifierCV(LogisticRegression(), scoring="precision", thresholds=5, cv=2),
        Cautious(),
    ],
)
@pytest.mark.parametrize("search", [False, True])
@pytest.mark.filterwarnings("ignore:Precision is ill-defined")
def test_without_a_cutoff_decisions_are_those_of_predict(last, search):
    model = make_pipeline(StandardScaler(), last)
    model = (GridSearchCV(model, {}, cv=2) if search else model).fit(FRAME, Y)
    assert (model.predict(FRAME) != PLAIN.predict(FRAME)).sum() > 20
    assert np.array_equal(lowered(model).margins >= 0, model.predict(FRAME))


def test_columns_are_found_by_name_or_else_by_position():
    expected = PLAIN.predict_proba(FRAME)[:, 1]
    shuffled = applicants().iloc[:, ::-1]
    np.testing.assert_allclose(lowered(PLAIN, shuffled).scores, expected)
    assert list(lowered(PLAIN, shuffled).actions.encoder.priced) == list(FRAME)
    with pytest.raises(ValueError, match="needs the columns 'debt'"):
        lowered(PLAIN, shuffled.drop(columns="debt"))
    bare = make_pipeline(StandardScaler(), LogisticRegression()).fit(FRAME.to_numpy(), Y)
    np.testing.assert_allclose(lowered(bare).scores, expected)


def test_our_own_estimator_in_a_search_and_fitted_to_an_array():
    search = GridSearchCV(psf.StrategicClassifier(favourable=0, steps=20), {}, cv=2)
    search.fit(FRAME[["income", "debt"]].to_numpy(), Y)
    assert favourable_rows(search, Y, None, len(Y))[0] == 0
    found = lowered(search, FRAME[["income", "debt"]], favourable=0)
    assert list(found.actions.encoder.priced) == ["income", "debt"]
    assert np.array_equal(
        found.margins >= 0, search.predict(FRAME[["income", "debt"]].to_numpy()) == 0
    )


def test_decimals_and_objects_are_numbers_and_a_rule_needs_a_usable_column():
    boxed = FRAME.assign(
        income=[Decimal(str(v)) for v in FRAME.income], cards=FRAME.cards.astype(object)
    )
    assert as_frame(boxed).equals(FRAME.astype(float))
    assert lowered(PLAIN, boxed).actions.encoder.priced == lowered(PLAIN).actions.encoder.priced
    named = FRAME.assign(name=[f"person {n}" for n in FRAME.index])
    with pytest.raises(ValueError, match="'name' was set aside"):
        psf.StrategicClassifier(rules={"name": {"cost": 1}}).fit(named, Y)


def test_trees_are_gamed_in_whole_steps_and_a_backward_ranking_is_pointed_out():
    model = xgboost.XGBClassifier(n_estimators=10, n_jobs=1).fit(FRAME[["cards"]], Y)
    found = psf.audit(model, FRAME, Y)
    changes = [change for example in found.examples for change in example["changes"]]
    assert changes
    assert all(
        change["after"] % 1 == 0 and change["after"] != change["before"] for change in changes
    )
    assert "No rules were given" in str(found)
    assert "ranks backwards" not in str(found)
    assert "ranks backwards" in str(
        psf.audit(model, FRAME, Y, favourable=0, cutoff=0.2, accept_below=True)
    )
