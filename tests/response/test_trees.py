"""Tree ensembles, against their own libraries and against enumeration."""

import pickle

import jax
import lightgbm
import numpy as np
import pytest
import xgboost
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier

import prosf_jax as psf
from prosf_jax._pytree import with_fields
from prosf_jax.response.solvers.hosted import TreeSolver
from tests.support.integer_programs import cheapest_by_enumeration

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")
TIRELESS, PRICES = psf.Rational(cost_weight=1e-4), np.float32([1, 0.5, 0.2, 0.7, 2, 1])
RULES = psf.Rules(
    frozen=np.arange(6) == 5,
    integer=np.arange(6) < 4,
    lower=[0, 0, 0, 0, -9, -9],
    upper=[7, 7, 7, 5, 9, 9],
    increase_only=np.arange(6) == 1,
)


def table(rows=1500):
    """Three counts, a category's code, an amount with few values, and a frozen one."""
    random = np.random.default_rng(0)
    x = np.c_[random.integers(8, size=(rows, 3)), random.integers(6, size=rows)]
    x = np.float32(np.c_[x, random.integers(-3, 4, rows) / 10, random.normal(size=rows)])
    odds = np.sin(x[:, 0]) + x[:, 1] * x[:, 2] / 10 + 2 * (x[:, 3] % 2) + 5 * x[:, 4] + x[:, 5] - 3
    return x, (odds + random.logistic(size=rows) > 0).astype(int)


X, Y = table()
GAPS = np.where(np.random.default_rng(1).random(X.shape) < 0.05, np.float32(np.nan), X)
KINDS, QUIET = ["q", "q", "q", "c", "q", "q"], {"verbose": -1, "n_jobs": 1, "n_estimators": 40}
MODELS = {
    "xgboost": lambda: xgboost.XGBClassifier(n_estimators=60, max_depth=4, n_jobs=1).fit(GAPS, Y),
    "xgboost, categories, stopped early": lambda: xgboost.XGBClassifier(
        feature_types=KINDS, enable_categorical=True, early_stopping_rounds=5, n_jobs=1
    ).fit(GAPS[300:], Y[300:], eval_set=[(GAPS[:300], Y[:300])], verbose=False),
    "xgboost, dart, 2 is missing": lambda: xgboost.XGBClassifier(
        booster="dart", rate_drop=0.2, n_estimators=10, missing=2.0, n_jobs=1
    ).fit(X, Y),
    "lightgbm, categories": lambda: lightgbm.LGBMClassifier(**QUIET).fit(
        GAPS, Y, categorical_feature=[3]
    ),
    "lightgbm, 0 is missing": lambda: lightgbm.LGBMClassifier(
        zero_as_missing=True, sigmoid=0.7, **QUIET
    ).fit(X, Y),
    "a deep tree": lambda: DecisionTreeClassifier(random_state=0).fit(GAPS, Y),
    "a deep forest": lambda: ensemble.RandomForestClassifier(10, random_state=0).fit(GAPS, Y),
    "boosting": lambda: ensemble.GradientBoostingClassifier(n_estimators=40).fit(X, Y),
    "histogram boosting": lambda: ensemble.HistGradientBoostingClassifier(
        max_iter=20, categorical_features=[3]
    ).fit(GAPS, Y),
}


def enumerated(fitted, trees, row, price):
    """Over every whole value, and the amount's values at and beside each of its thresholds."""
    cuts = np.float32(np.unique(trees._nodes.threshold[trees._nodes.input == 4]))
    cuts = cuts[np.abs(cuts) < 9]
    amounts = np.unique([*cuts, *np.nextafter(cuts, 9), *np.nextafter(cuts, -9), row[4]])
    values = [range(8), np.arange(np.nan_to_num(row[1]), 8), range(8), range(6), amounts]
    values = {j: choices for j, choices in enumerate(values) if not np.isnan(row[j])}
    return cheapest_by_enumeration(lambda x: fitted.predict(x) == 1, row, values, price)


@pytest.mark.filterwarnings("ignore:.*booster=dart. is deprecated")
@pytest.mark.parametrize("name", MODELS)
def test_moves_are_accepted_by_the_original_and_none_is_cheaper(name):
    fitted, x = MODELS[name](), (X if name == "boosting" else GAPS)[:400]
    trees, chance = psf.Trees.load(fitted), fitted.predict_proba(x)[:, 1]
    score = np.asarray(trees(x), float)
    ours = score + 0.5 if "deep" in name else 1 / (1 + np.exp(-score))
    np.testing.assert_allclose(ours, chance, atol=1e-5)
    assert np.array_equal(score >= 0, fitted.predict(x))

    found = psf.best_response(trees, x, TIRELESS, psf.Mahalanobis(PRICES), rules=RULES)
    assert found.certified.all()
    assert np.array_equal(fitted.predict(np.asarray(found.features)), found.accepted)
    rows = np.flatnonzero(score < 0)[:5]
    best = [enumerated(fitted, trees, x[i], lambda step: np.sqrt(step**2 @ PRICES)) for i in rows]
    costs = np.where(found.moved, found.cost, np.inf)[rows]
    np.testing.assert_allclose(costs, best, rtol=2e-4, atol=1e-9)


def test_one_hot_levels_switch_for_a_fee():
    x = np.float32(np.c_[X[:, :3], np.eye(6)[X[:, 3].astype(int)]])
    fitted, group = xgboost.XGBClassifier(n_estimators=40, n_jobs=1).fit(x, Y), list(range(3, 9))
    rules = psf.Rules(
        integer=np.arange(9) < 3, lower=np.zeros(9), upper=np.full(9, 7), one_hot=[group]
    )
    cost = psf.Switching(psf.WeightedL1(np.ones(9)), one_hot=[group], prices=[2.5])
    found = psf.best_response(psf.Trees.load(fitted, 0.8), x[:30], TIRELESS, cost, rules=rules)
    grid = np.indices((8, 8, 8, 6)).reshape(4, -1).T
    points = np.float32(np.c_[grid[:, :3], np.eye(6)[grid[:, 3]]])
    steps = grid[fitted.predict_proba(points)[:, 1] >= 0.8][np.newaxis] - X[:30, np.newaxis, :4]
    best = (np.abs(steps[..., :3]).sum(axis=2) + 2.5 * (steps[..., 3] != 0)).min(axis=1)
    assert found.certified.all()
    np.testing.assert_allclose(found.cost, best, rtol=1e-5)


def test_when_work_runs_out_the_optimum_lies_between_the_bound_and_the_move():
    trees, cost = psf.Trees.load(MODELS["xgboost"](), 0.9), psf.Mahalanobis(PRICES)
    best, hasty = (
        psf.best_response(trees, X[:400], TIRELESS, cost, rules=RULES, solver=solver)
        for solver in (None, TreeSolver(effort=0.001))
    )
    least, paid = (np.where(answer.accepted, answer.cost, np.inf) for answer in (best, hasty))
    assert 0.05 < hasty.certified.mean() < 0.95
    assert (hasty.lower_bound <= least * 1.0001).all()
    assert (paid >= least * 0.9999).all()
    np.testing.assert_allclose(paid[hasty.certified], least[hasty.certified], rtol=2e-4)


def test_a_score_that_is_not_a_number_ends_the_search_and_certifies_nothing():
    trees = with_fields(psf.Trees.load(MODELS["boosting"]()), bias=np.float32(np.nan))
    agent = psf.Prospect(noise=0.05, cost_weight=0.5)
    found = jax.jit(psf.best_response)(trees, X[:4], agent, psf.Mahalanobis(PRICES))
    assert not found.certified.any()


def test_no_type_of_person_ends_rejected_for_having_moved_far_enough():
    fitted, cost = MODELS["xgboost"](), psf.Mahalanobis(PRICES)
    trees, agent = psf.Trees.load(fitted), psf.Population.regime("mixed").agents[-1]
    least = psf.best_response(trees, GAPS[:400], TIRELESS, cost, rules=RULES)
    found = psf.best_response(trees, GAPS[:400], agent, cost, rules=RULES)
    assert found.certified.all()
    assert found.moved.mean() > 0.2
    assert np.array_equal(found.accepted, least.accepted & (found.cost >= least.cost))
    assert np.array_equal(fitted.predict(np.asarray(found.features)), found.accepted)


def test_files_give_the_fitted_model_and_pickles_are_not_loaded(tmp_path):
    stopped, light = (
        MODELS["xgboost, categories, stopped early"](),
        MODELS["lightgbm, categories"](),
    )
    for name, saver, fitted in [
        ("m.json", stopped, stopped),
        ("m.ubj", stopped, stopped),
        ("m.txt", light.booster_, light),
    ]:
        saver.save_model(str(tmp_path / name))
        score = np.asarray(psf.Trees.load(tmp_path / name)(GAPS))
        np.testing.assert_allclose(
            1 / (1 + np.exp(-score)), fitted.predict_proba(GAPS)[:, 1], atol=1e-5
        )
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:3000])
        with pytest.raises(ValueError, match="cannot use the model in"):
            psf.Trees.load(tmp_path / name)
    (tmp_path / "m.bin").write_bytes(pickle.dumps(light))
    with pytest.raises(ValueError, match=r"is a pickle.*save_model"):
        psf.Trees.load(tmp_path / "m.bin")
    with pytest.raises(ValueError, match="multi:softprob"):
        psf.Trees.load(xgboost.XGBClassifier(n_estimators=1).fit(X, X[:, 3]))
