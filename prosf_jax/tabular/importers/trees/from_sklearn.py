"""scikit-learn's trees, forests and boosting."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import check_is_fitted

from prosf_jax.models.nodes import Nodes
from prosf_jax.tabular.importers.trees.model import (
    TreeModel,
    after_single_precision,
    by_code,
    routes,
)

_AVERAGED = DecisionTreeClassifier, ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier
SKLEARN_TREES = (
    *_AVERAGED,
    ensemble.GradientBoostingClassifier,
    ensemble.HistGradientBoostingClassifier,
)


def from_fitted_sklearn(fitted: Any) -> TreeModel:  # noqa: ANN401
    check_is_fitted(fitted)
    if getattr(fitted, "n_outputs_", 1) > 1 or len(fitted.classes_) != 2:
        raise ValueError("it does not predict one outcome of two classes")
    if isinstance(fitted, ensemble.HistGradientBoostingClassifier):
        return _histogram_boosting(fitted)
    averaged = isinstance(fitted, _AVERAGED)
    members = getattr(fitted, "estimators_", [fitted]) if averaged else fitted.estimators_[:, 0]
    trees = [member.tree_ for member in members]
    nodes = Nodes.join(map(_structure, trees), fitted.n_features_in_)
    values = np.concatenate([tree.value[:, 0] for tree in trees])
    if averaged:
        return TreeModel(nodes, values[:, 1] / values.sum(axis=1) / len(trees), 0.0, averaged=True)
    if fitted.init not in (None, "zero"):
        raise ValueError("it starts from another estimator")
    scale = fitted.learning_rate * (2 if fitted.loss == "exponential" else 1)
    prior = 0.5 if fitted.init == "zero" else fitted.init_.class_prior_[1]
    return TreeModel(nodes, scale * values[:, 0], float(logit(prior)))


def _structure(tree: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:  # noqa: ANN401
    children = routes(tree.children_left, tree.children_right, tree.missing_go_to_left)
    return tree.feature, after_single_precision(tree.threshold), children


def _histogram_boosting(fitted: Any) -> TreeModel:  # noqa: ANN401
    """Its trees have no public form. They number the categorical features first."""
    trees, width = [own[0] for own in fitted._predictors], fitted.n_features_in_
    coded, known = np.zeros(0, int), []
    if fitted.is_categorical_ is not None:
        coded = np.flatnonzero(fitted.is_categorical_)
        encoder = fitted._preprocessor.named_transformers_["encoder"]
        known = [pd.Series(own).dropna().tolist() for own in encoder.categories_]
    features = np.r_[coded, np.setdiff1d(np.arange(width), coded)]
    # Whole numbers are their own codes, as they are to `predict`.
    whole = [all(not isinstance(level, str) and level % 1 == 0 for level in own) for own in known]

    def structure(own: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        children = routes(own["left"], own["right"], own["missing_go_to_left"])
        inputs = np.where(own["is_leaf"], -1, features[own["feature_idx"]])
        return inputs, own["num_threshold"], children

    nodes, branchings = Nodes.join((structure(tree.nodes) for tree in trees), width), {}
    for tree, root in zip(trees, nodes.roots, strict=True):
        for node in np.flatnonzero(tree.nodes["is_categorical"] & ~tree.nodes["is_leaf"]):
            place, bits = tree.nodes[node][["feature_idx", "bitset_idx"]]
            left, right, unknown = nodes.children[root + node]
            listed = np.unpackbits(
                tree.raw_left_cat_bitsets[bits].view(np.uint8), bitorder="little"
            )
            targets = {
                int(level) if whole[place] else code: left if listed[code] else right
                for code, level in enumerate(known[place])
            }
            branchings[root + node] = by_code(features[place], targets, unknown)
    return TreeModel(
        replace(nodes.branched(branchings), coded=tuple(coded.tolist())),
        np.concatenate([tree.nodes["value"] for tree in trees]),
        float(fitted._baseline_prediction.item()),
        levels={j: known[place] for place, j in enumerate(coded) if not whole[place]},
    )
