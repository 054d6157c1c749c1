"""Scorecards and boosted trees from arrays, against scikit-learn and their shifted thresholds."""

import jax
import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeRegressor

import prosf_jax as psf
from prosf_jax.learning.binning import candidate_edges, few_edges
from prosf_jax.learning.tree_growing import Binning, grow
from prosf_jax.models import shift_threshold
from prosf_jax.models.nodes import Nodes

KEY, PEOPLE = jax.random.key(0), psf.Population.regime("mixed")
COST, RULES = psf.Mahalanobis([0.2, 4.0, 1.0]), psf.Rules(frozen=[False, False, True])


def table(seed, rows=4000):
    """Three signs of one cause: a cheap and strong one, a dear one, and a frozen one with gaps."""
    random = np.random.default_rng(seed)
    cause = random.normal(size=(rows, 1))
    x = np.float32(cause + random.normal(size=(rows, 3)) * np.array([[0.4, 0.9, 1.2]]))
    x[::9, 2] = np.nan
    return x, cause[:, 0] > 0


@pytest.mark.slow
@pytest.mark.parametrize("train", [psf.train_scorecard, psf.train_boosted])
def test_a_defended_model_beats_its_kind_at_any_threshold_on_held_out_rows(train):
    plain, defended = (
        train(*table(0), who, COST, rules=RULES, key=KEY).model for who in (None, PEOPLE)
    )
    x, y = table(1, 2000)
    reference = HistGradientBoostingClassifier(max_depth=3).fit(*table(0)).predict_proba(x)[:, 1]
    assert roc_auc_score(y, plain(x)) > roc_auc_score(y, reference) - 0.01

    def accuracy(model):
        return float(psf.evaluate(model, x, y, PEOPLE, COST, rules=RULES).accuracy)

    shifts = np.quantile(plain(x), np.linspace(0.5, 1, 12))
    assert (
        accuracy(defended) > max(accuracy(shift_threshold(plain, shift)) for shift in shifts) + 0.01
    )


def test_an_ordinary_scorecard_is_logistic_regression_on_its_bins_in_whole_points():
    x, y = table(0)
    x = x[:, :2]
    card = psf.train_scorecard(x, y, None, psf.Mahalanobis([1.0, 1.0]), key=KEY, bins=4).model
    assert [len(points) for points in card.points] == [4, 4]
    passed = np.column_stack([x[:, [j]] >= np.asarray(card.edges[j]) for j in range(2)])
    logits = LogisticRegression(tol=1e-8).fit(passed, y).decision_function(passed)
    assert (np.asarray(card(x)) % 1 == 0).all()
    slope = LogisticRegression(C=1e6).fit(logits[:, np.newaxis], y).coef_[0, 0]
    np.testing.assert_allclose(card(x), slope * logits * 20 / np.log(2), atol=1.6)


def test_bins_follow_the_data_or_the_direction_that_is_set():
    values = np.tile(np.arange(100, dtype=np.float32), 20)
    hump = (values >= 30) & (values < 80)
    assert len(candidate_edges(values)) <= 63
    for direction, edges, way in (0, [30, 80], 0), (None, [30], 1), (-1, [80], -1):
        found = few_edges(values, hump, 3, direction)
        assert found[1] == way
        assert all(np.abs(found[0] - edge).min() <= 2 for edge in edges)


def test_a_tree_splits_as_scikit_learns_does():
    random = np.random.default_rng(0)
    x = np.float32(random.integers(12, size=(20_000, 4)))
    x[::7, 1] = np.nan
    target = (x[:, 0] >= 4) * 3.0 - 2 * ~(x[:, 1] < 9) + 0.1 * random.normal(size=len(x))
    edges = list(map(candidate_edges, x.T))
    binning = Binning(edges, x.dtype)
    tree = grow(
        binning.bins(x), binning, -target, np.ones(len(x)), 2, np.zeros(4), np.zeros(4, int)
    )
    ours = Nodes.join([tree[:3]], 4).total(tree.values, x)
    np.testing.assert_allclose(
        ours, DecisionTreeRegressor(max_depth=2).fit(x, target).predict(x), atol=0.01
    )


def test_a_tree_keeps_to_a_direction_and_still_fits_what_agrees_with_it():
    x = np.float32(np.random.default_rng(0).integers(12, size=(20_000, 2)))
    target = np.sin(x[:, 0] / 2) * (1 + x[:, 1] / 4)
    edges = list(map(candidate_edges, x.T))
    grid = np.indices((12, 12)).reshape(2, -1).T
    for direction in 1, -1:
        binning = Binning(edges, x.dtype)
        tree = grow(
            binning.bins(x),
            binning,
            -target,
            np.ones(len(x)),
            6,
            np.zeros(2),
            np.array([direction, 0]),
        )
        steps = np.diff(Nodes.join([tree[:3]], 2).total(tree.values, grid).reshape(12, 12), axis=0)
        assert (direction * steps).min() == 0 < (direction * steps).max()


def test_what_cannot_be_trained_is_named():
    x, y = table(0, 50)
    with pytest.raises(TypeError, match="adds up over columns"):
        psf.train_boosted(x[:, :2], y, PEOPLE, psf.Mahalanobis([[2.0, 1], [1, 2]]), key=KEY)
    with pytest.raises(ValueError, match="give each Prospect a noise"):
        psf.train_boosted(x, y, psf.Prospect(cost_weight=1.0, noise=None), COST, key=KEY)
    with pytest.raises(ValueError, match="monotone needs"):
        psf.train_scorecard(x, y, PEOPLE, COST, key=KEY, monotone=[1, 2, 0])
