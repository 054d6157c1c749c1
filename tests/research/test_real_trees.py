"""Boosted trees on real tables, under their own rules."""

import numpy as np
import pytest
import xgboost

import prosf_jax as psf


@pytest.mark.slow
@pytest.mark.parametrize("name", ["adult", "credit"])
def test_responses_to_100_trees_are_certified_and_accepted(name, real_data):
    data = psf.data.load(name).split()
    fitted = xgboost.XGBClassifier(n_estimators=100, max_depth=4).fit(data.x_train, data.y_train)
    x, agent = data.x_test[:2000], psf.Rational(cost_weight=1e-3)
    found = psf.best_response(psf.Trees.load(fitted), x, agent, data.cost, rules=data.rules)
    rejected = fitted.predict(x) == 0
    assert found.certified[rejected].mean() >= 0.99
    assert found.moved[rejected].mean() > 0.9
    assert np.array_equal(fitted.predict(np.asarray(found.features)), found.accepted)
