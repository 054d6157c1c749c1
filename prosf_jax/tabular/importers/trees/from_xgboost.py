"""XGBoost's models. Their JSON and UBJSON files hold the same document."""

import json
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from prosf_jax._odds import logit
from prosf_jax.models.nodes import Nodes
from prosf_jax.tabular.importers.trees import model as common
from prosf_jax.tabular.importers.trees.model import Foreign, OneTree, TreeModel, by_code, routes


def from_fitted_xgboost(fitted: Foreign) -> TreeModel:
    """As its own `predict`: an `XGBClassifier` stops at its best round, and a `Booster` doesn't."""
    wrapped = hasattr(fitted, "get_booster")
    booster = fitted.get_booster() if wrapped else fitted
    model = read_xgboost(json.loads(booster.save_raw("json")), stop_early=wrapped)
    return model.with_missing(fitted.missing) if wrapped and fitted.missing is not None else model


def read_xgboost_file(document: dict[str, Any]) -> TreeModel:
    """As an `XGBClassifier` would load it. Up to 1.7, its settings are among the attributes."""
    model = read_xgboost(document, stop_early=True)
    settings = json.loads(document["learner"]["attributes"].get("scikit_learn", "{}"))
    if settings.get("missing") is not None:
        return model.with_missing(float(settings["missing"]))
    return replace(model, may_have_missing_code=True)


def read_xgboost(document: dict[str, Any], *, stop_early: bool) -> TreeModel:
    learner = document["learner"]
    booster = learner["gradient_booster"]
    settings = learner["learner_model_param"]
    objective = learner["objective"]["name"]
    outcomes = int(settings.get("num_target", 1))
    if objective not in ("binary:logistic", "reg:logistic") or outcomes > 1:
        raise ValueError(f"its objective is {objective}, and not one binary:logistic outcome")
    if booster["name"] not in ("gbtree", "dart"):
        raise ValueError(f"its booster is {booster['name']}, which has no trees")
    model = booster.get("gbtree", booster)["model"]
    trees = model["trees"][: _best_trees(learner, model) if stop_early else None]
    if not trees:
        raise ValueError("it has no trees")

    nodes = Nodes.join(map(_structure, trees), int(settings["num_feature"]))
    branchings = {}
    for tree, root in zip(trees, nodes.roots, strict=True):
        parts = (tree.get(f"categories_{part}", []) for part in ("nodes", "segments", "sizes"))
        for node, first, size in zip(*parts, strict=True):
            left, right, _ = nodes.children[root + node]
            listed = dict.fromkeys(tree["categories"][first : first + size], right)
            branchings[root + node] = by_code(nodes.input[root + node], listed, left)
    coded = tuple(j for j, kind in enumerate(learner.get("feature_types", [])) if kind == "c")
    # DART's weights stand beside the model up to XGBoost 3.2, and inside it by 3.4.
    weights = (booster | model).get("weight_drop", np.ones(len(trees)))
    values = [np.multiply(tree["split_conditions"], weights[t]) for t, tree in enumerate(trees)]
    spellings = model.get("cats", {}).get("enc", [])
    return TreeModel(
        replace(nodes.branched(branchings), coded=coded),
        np.concatenate(values),
        float(logit(float(settings["base_score"].strip("[]")))),
        names=learner.get("feature_names", ()),
        levels={j: levels for j in coded if spellings and (levels := _levels(spellings[j]))},
        knows_its_categories=False,
        sparse_is_missing=True,
        unused_trees=len(model["trees"]) - len(trees),
    )


def _best_trees(learner: dict[str, Any], model: dict[str, Any]) -> int | None:
    """How many there are up to the best round. A round of a forest grows several."""
    attributes = learner["attributes"]
    if "best_iteration" not in attributes:
        return None
    rounds = int(attributes["best_iteration"]) + 1
    if per_round := model["gbtree_model_param"].get("num_parallel_tree"):
        return rounds * int(per_round)
    return int(attributes.get("best_ntree_limit", rounds))  # Up to 1.5.


def _structure(tree: dict[str, Any]) -> OneTree:
    """XGBoost goes left where a value is below the condition, both in single precision."""
    left = np.array(tree["left_children"])
    conditions = np.float32(tree["split_conditions"])
    return (
        np.where(left < 0, -1, tree["split_indices"]),
        common.after_single_precision(np.nextafter(conditions, np.float32(-np.inf))),
        routes(left, tree["right_children"], list(tree["default_left"])),
    )


def _levels(spelling: dict[str, Any]) -> list[object]:
    """Numbers are listed, and words are run together. XGBoost garbles any that are not ASCII."""
    if "offsets" not in spelling:
        return list(spelling["values"])
    text = bytes(byte % 256 for byte in spelling["values"])
    if not text.isascii():
        return []
    return [text[start:end].decode() for start, end in pairwise(spelling["offsets"])]
