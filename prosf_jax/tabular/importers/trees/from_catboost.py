"""CatBoost's models, from the JSON that `save_model` writes."""

import json
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from prosf_jax._text import listing
from prosf_jax.models.nodes import Nodes
from prosf_jax.tabular.importers.trees import model as common
from prosf_jax.tabular.importers.trees.model import Foreign, TreeModel, by_code, routes

_Json = dict[str, Any]
_HASHES = 2**32  # A split has a level's hash with a sign, and the list of levels without one.


def from_fitted_catboost(fitted: Foreign, sample: Foreign = None) -> TreeModel:
    """It knows only the hashes of levels, so it can name only those in the `sample` of rows."""
    from catboost import Pool

    categories = fitted.get_cat_feature_indices()
    pool = Pool(sample, cat_features=categories) if categories and sample is not None else None
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.json"
        fitted.save_model(str(path), format="json", pool=pool)
        return read_catboost(json.loads(path.read_bytes()), every_level=pool is None)


def read_catboost(document: _Json, *, every_level: bool = True) -> TreeModel:
    """With `every_level`, each one that a split asks about must have its name in the file."""
    features = document["features_info"]
    numbers = {entry["feature_index"]: entry for entry in features.get("float_features", [])}
    categories = {e["feature_index"]: e for e in features.get("categorical_features", [])}
    every = sorted([*numbers.values(), *categories.values()], key=lambda e: e["flat_feature_index"])
    names = [entry.get("feature_id") or str(place) for place, entry in enumerate(every)]
    _check_kind(document, [names[entry["flat_feature_index"]] for entry in categories.values()])
    named = {
        entry["hash"] % _HASHES: entry["value"] for entry in features.get("cat_features_hash", [])
    }
    codes = {hashed: code for code, hashed in enumerate(named)}

    def node(split: _Json) -> tuple[int, float, bool]:
        """Its input; its border, or the code of its level; and whether NaN goes left."""
        if split["split_type"] == "FloatFeature":
            entry = numbers[split["float_feature_index"]]
            goes_left = entry.get("nan_value_treatment") != "AsTrue"
            return entry["flat_feature_index"], split["border"], goes_left
        place = categories[split["cat_feature_index"]]["flat_feature_index"]
        if every_level and split["value"] % _HASHES not in codes:
            raise ValueError(
                f"it holds only hashes of the levels of {names[place]!r}; save it with "
                'save_model(path, format="json", pool=...) and the training rows'
            )
        return place, codes.get(split["value"] % _HASHES, len(codes)), True

    structures = list(map(_of_oblivious, document.get("oblivious_trees", [])))
    structures += [list(_of_nested(tree, 0)) for tree in document.get("trees", [])]
    if not structures:
        raise ValueError("it has no trees")
    trees = []
    values: list[float] = []
    for listed in structures:
        splits, left, right, leaves = zip(*listed, strict=True)
        asked = (node(split) if split else (-1, 0.0, True) for split in splits)
        inputs, borders, goes_left = map(np.array, zip(*asked, strict=True))
        trees.append((inputs, borders, routes(left, right, goes_left)))
        values += leaves

    nodes = Nodes.join(trees, len(every))
    coded = tuple(sorted(entry["flat_feature_index"] for entry in categories.values()))
    branchings = {}
    for index in np.flatnonzero(np.isin(nodes.input, coded)).tolist():
        other, same, _ = nodes.children[index]
        branchings[index] = by_code(nodes.input[index], {int(nodes.threshold[index]): same}, other)
    nodes = replace(nodes, threshold=common.after_single_precision(nodes.threshold), coded=coded)
    scale, bias = document.get("scale_and_bias", (1.0, 0.0))
    return TreeModel(
        nodes.branched(branchings),
        scale * np.array(values, float),
        float(np.sum(bias)),
        names=() if all(map(str.isdigit, names)) else names,
        levels=dict.fromkeys(coded, tuple(named.values())),
        numbers_are_levels=True,
    )


def _check_kind(document: _Json, categories: list[str]) -> None:
    features = document["features_info"]
    loss = document.get("model_info", {}).get("params", {}).get("loss_function", {})
    if loss.get("type", "Logloss") not in ("Logloss", "CrossEntropy"):
        raise ValueError(f"its loss is {loss['type']}, and not Logloss")
    if features.get("text_features") or features.get("embedding_features"):
        raise ValueError("it reads text or embeddings")
    elements = (element for ctr in features.get("ctrs", []) for element in ctr["elements"])
    counted = {
        e["cat_feature_index"] for e in elements if e["combination_element"] == "cat_feature_value"
    }
    if counted:
        raise ValueError(
            f"it splits the categories {listing([categories[i] for i in sorted(counted)])} by "
            "target statistics (CTRs), which only CatBoost itself can work out; with a "
            "one_hot_max_size above their numbers of levels, it would not"
        )


_Node = tuple[_Json | None, int, int, float]
"""Its split, its two children, and its value if it is a leaf."""


def _of_oblivious(tree: _Json) -> list[_Node]:
    """A level of the tree shares one split. The last split is a leaf's highest bit."""
    splits = (tree["splits"] or [])[::-1]
    if len(tree["leaf_values"]) != 2 ** len(splits):
        raise ValueError("it does not predict one outcome of two classes")
    inner = range(len(tree["leaf_values"]) - 1)
    nodes: list[_Node] = [
        (splits[(i + 1).bit_length() - 1], 2 * i + 1, 2 * i + 2, 0.0) for i in inner
    ]
    return nodes + [(None, 0, 0, value) for value in tree["leaf_values"]]


def _of_nested(branch: _Json, at: int) -> Iterator[_Node]:
    if "split" not in branch:
        yield None, 0, 0, branch["value"]
        return
    left = list(_of_nested(branch["left"], at + 1))
    yield branch["split"], at + 1, at + 1 + len(left), 0.0
    yield from left
    yield from _of_nested(branch["right"], at + 1 + len(left))
