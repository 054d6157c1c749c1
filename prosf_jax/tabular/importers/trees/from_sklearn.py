"""scikit-learn's trees, forests and boosting."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn import ensemble
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.validation import check_is_fitted

from prosf_jax._odds import logit
from prosf_jax.models.nodes import Nodes
from prosf_jax.tabular.importers.trees import model as common
from prosf_jax.tabular.importers.trees.model import Foreign, OneTree, TreeModel, by_code, routes

_AVERAGED = DecisionTreeClassifier, ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier
_BOOSTED = ensemble.GradientBoostingClassifier, ensemble.HistGradientBoostingClassifier
SKLEARN_TREES = *_AVERAGED, *_BOOSTED


def from_fitted_sklearn(fitted: Foreign) -> TreeModel:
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


def _structure(tree: Foreign) -> OneTree:
    children = routes(tree.children_left, tree.children_right, tree.missing_go_to_left)
    return tree.feature, common.after_single_precision(tree.threshold), children


def _histogram_boosting(fitted: Foreign) -> TreeModel:
    """Its trees have no public form. They number the categorical features first."""
    trees = [tree for (tree,) in fitted._predictors]
    coded = np.zeros(0, int)
    levels = []
    if fitted.is_categorical_ is not None:
        coded = np.flatnonzero(fitted.is_categorical_)
        encoder = fitted._preprocessor.named_transformers_["encoder"]
        levels = [pd.Series(column).dropna().tolist() for column in encoder.categories_]
    features = np.r_[coded, np.setdiff1d(np.arange(fitted.n_features_in_), coded)]
    # Whole numbers are their own codes, as they are to `predict`.
    whole = [all(not isinstance(x, str) and x % 1 == 0 for x in column) for column in levels]

    def structure(table: np.ndarray) -> OneTree:
        children = routes(table["left"], table["right"], table["missing_go_to_left"])
        inputs = np.where(table["is_leaf"], -1, features[table["feature_idx"]])
        return inputs, table["num_threshold"], children

    nodes = Nodes.join((structure(tree.nodes) for tree in trees), len(features))
    branchings = {}
    for tree, root in zip(trees, nodes.roots, strict=True):
        for node in np.flatnonzero(tree.nodes["is_categorical"] & ~tree.nodes["is_leaf"]):
            place = tree.nodes[node]["feature_idx"]
            bitset = tree.raw_left_cat_bitsets[tree.nodes[node]["bitset_idx"]]
            goes_left = np.unpackbits(bitset.view(np.uint8), bitorder="little")
            left, right, unknown = nodes.children[root + node]
            targets = {
                int(level) if whole[place] else code: left if goes_left[code] else right
                for code, level in enumerate(levels[place])
            }
            branchings[root + node] = by_code(features[place], targets, unknown)
    return TreeModel(
        replace(nodes.branched(branchings), coded=tuple(coded.tolist())),
        np.concatenate([tree.nodes["value"] for tree in trees]),
        float(fitted._baseline_prediction.item()),
        levels={j: levels[place] for place, j in enumerate(coded) if not whole[place]},
    )
