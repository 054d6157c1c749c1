"""`StrategicClassifier`, in scikit-learn's hands."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import prosf_jax as psf
from tests.support.games import moves


def unequal(_):
    reason = "as in scikit-learn's own stochastic fits, weights equal repeats only approximately"
    return {"check_sample_weight_equivalence_on_dense_data": reason}


@pytest.mark.slow
@parametrize_with_checks([psf.StrategicClassifier(steps=20)], expected_failed_checks=unequal)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def people(seed, count=600):
    random = np.random.default_rng(seed)
    good = np.arange(count) % 2 == 0
    columns = {name: random.normal(size=count) + 1.3 * good for name in ("claimed", "checked")}
    return pd.DataFrame(columns), np.where(good, "approved", "declined")


RULES = {"claimed": {"cost": 0.2}, "checked": {"frozen": True}}
OPTIONS = {"favourable": "approved", "rules": RULES}


@pytest.mark.slow
def test_a_grid_search_prefers_the_true_reach_and_beats_logistic_regression():
    scorer = psf.gamed_scorer(**OPTIONS)
    grid = {"reach": [0.01, 3.0]}
    search = GridSearchCV(psf.StrategicClassifier(**OPTIONS), grid, scoring=scorer, cv=2)
    search.fit(*people(0))
    assert search.best_params_ == {"reach": 3.0}
    fresh, plain = people(1, 300), LogisticRegression().fit(*people(0))
    assert search.score(*fresh) > scorer(plain, *fresh) + 0.1

    piped = make_pipeline(
        StandardScaler().set_output(transform="pandas"), clone(search.best_estimator_)
    )
    assert scorer(piped.fit(*people(0)), *fresh) == pytest.approx(search.score(*fresh), abs=0.04)


@pytest.mark.slow
def test_a_dear_false_acceptance_is_made_less_often():
    fitted = [
        psf.StrategicClassifier(**OPTIONS, false_acceptance_cost=c).fit(*people(0)) for c in (1, 8)
    ]
    fresh = people(1, 300)
    even, wary = (psf.audit(model, *fresh).errors["mixed"]["false_acceptances"] for model in fitted)
    assert wary < even / 3
    priced = psf.gamed_scorer(false_acceptance_cost=8)
    assert priced(fitted[1], *fresh) > priced(fitted[0], *fresh) + 0.03


@pytest.mark.slow
def test_a_messy_frame_is_saved_loaded_and_its_required_cells_stay_as_full_as_they_were(tmp_path):
    frame, y = people(0)
    frame["home"] = pd.Categorical(np.where(frame.pop("checked") > 0.6, "own", "rent"))
    frame["id"], frame["when"] = [f"p{i}" for i in range(600)], pd.Timestamp("2024-01-01")
    frame.loc[:99, "claimed"], frame.loc[50:149, "home"] = np.nan, None
    required = {name: {"cost_blank": np.inf} for name in ("claimed", "home")}
    model = psf.StrategicClassifier(favourable="approved", rules=required).fit(frame, y)
    assert "'id', 'when'" in model.notes_[0]
    assert ((model.decision_function(frame) > 0) == (model.predict(frame) == "declined")).all()
    model.save(tmp_path)
    loaded = psf.StrategicClassifier.load(tmp_path)
    other = frame[["home", "claimed"]].astype({"home": object}).replace("rent", "boat")
    np.testing.assert_array_equal(loaded.predict(frame.iloc[:, ::-1]), model.predict(frame))
    np.testing.assert_array_equal(
        (loaded.predict(other) == model.predict(frame))[frame.home != "rent"], True
    )
    assert clone(loaded).rules["claimed"]["cost"] == float(f"{1 / frame.claimed.std(ddof=0):.3g}")

    (moved,), _ = moves(loaded, frame, cutoff=2.0, favourable="approved")
    for name in "claimed", "home":
        assert (moved[name] != frame[name])[frame[name].notna()].any()
        assert moved[name].isna().equals(frame[name].isna())


@pytest.mark.slow
def test_sample_weights_act_as_prices_and_rows_without_one_are_unused():
    frame, labels = people(0)
    fit = lambda *given, **options: psf.StrategicClassifier(**OPTIONS, **options).fit(*given)  # noqa: E731
    weights = np.where(labels == "declined", 4.0, 1.0)
    priced = fit(frame, labels, false_acceptance_cost=4.0).decision_function(frame)
    spoilt = pd.concat([frame, 100 * frame[:50]]), np.r_[labels, labels[:50]]
    weighted = fit(*spoilt, np.r_[weights, np.zeros(50)]).decision_function(frame)
    np.testing.assert_array_equal(weighted, priced)
    # Two seeds may well choose the same checkpoint, so it is the seeds that must differ.
    first, second = (fit(frame, labels, random_state=None)._model for _ in range(2))
    assert first.assumptions.seed != second.assumptions.seed
