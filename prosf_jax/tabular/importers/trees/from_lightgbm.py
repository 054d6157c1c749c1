"""LightGBM's models, from the text that `save_model` writes."""

import json
import re
from dataclasses import replace

import numpy as np

from prosf_jax.models.nodes import Nodes
from prosf_jax.tabular.importers.trees import model as common
from prosf_jax.tabular.importers.trees.model import Foreign, OneTree, TreeModel, by_code, routes

_ZERO = float(np.float32(1e-35))  # LightGBM takes anything this small as zero.
_CATEGORICAL = 1  # This and the next three are the bits of `decision_type`.
_DEFAULT_LEFT = 2
_ZERO_IS_MISSING = 4
_NAN_IS_MISSING = 8


def from_fitted_lightgbm(fitted: Foreign) -> TreeModel:
    """Its text ends at the best round, as its `predict` does."""
    return read_lightgbm((fitted.booster_ if hasattr(fitted, "fit") else fitted).model_to_string())


def read_lightgbm(text: str) -> TreeModel:
    text = "\n".join(line.rstrip(" ") for line in text.splitlines())
    # Up to 2.1, nothing marks the end of the trees.
    body, *rest = re.split(r"\n(?=end of trees|feature importances:)", text, maxsplit=1)
    header, *trees = map(_fields, re.split(r"\n(?=Tree=)", body))
    if not rest or not trees:
        raise ValueError("it is cut short, or has no trees")
    objective, *options = header.get("objective", "custom").split()
    if objective not in ("binary", "cross_entropy"):
        raise ValueError(f"its objective is {objective}, and not binary")
    if any(tree.get("is_linear") == "1" for tree in trees):
        raise ValueError("its leaves hold linear models")
    scale = float(dict(option.split(":") for option in options).get("sigmoid", 1))
    scale /= len(trees) if "average_output" in header else 1

    nodes = Nodes.join(map(_structure, trees), int(header["max_feature_idx"]) + 1)
    kinds = np.concatenate([_by_node(tree, "decision_type") for tree in trees]).astype(int)
    branchings = {}
    for node in np.flatnonzero(kinds & _CATEGORICAL).tolist():
        tree = trees[np.sum(nodes.roots <= node) - 1]
        left, right, _ = nodes.children[node]
        listed = dict.fromkeys(_categories(tree, int(nodes.threshold[node])), left)
        branchings[node] = by_code(nodes.input[node], listed, right)
    zeros = kinds & (_ZERO_IS_MISSING | _CATEGORICAL) == _ZERO_IS_MISSING
    nodes = common.with_missing_between(nodes, zeros, np.nextafter(-_ZERO, -1), _ZERO)

    stated = re.search(r"^\[categorical_feature: ([\d,]+)\]", rest[0], re.MULTILINE)
    coded = {int(split.input) for split in branchings.values()}
    coded |= set(map(int, stated[1].split(","))) if stated else set()
    ranges = header["feature_infos"].split(" ")
    coded |= {j for j, seen in enumerate(ranges) if seen != "none" and not seen.startswith("[")}
    level_lists = re.search(r"^pandas_categorical:(.*)", rest[0], re.MULTILINE)
    leaves = [[0] * (int(tree["num_leaves"]) - 1) + tree["leaf_value"].split() for tree in trees]
    names = header["feature_names"].split(" ")
    return TreeModel(
        replace(nodes.branched(branchings), coded=tuple(sorted(coded))),
        scale * np.array([value for tree in leaves for value in tree], float),
        0.0,
        names=() if names[0] == "Column_0" else names,
        knows_its_categories=level_lists is not None,
        level_lists=(json.loads(level_lists[1]) if level_lists else None) or (),
        greatest_codes=list(map(_greatest_code, ranges)),
    )


def _greatest_code(seen: str) -> float:
    """From a feature's range or list of codes. It is infinite if those cannot be codes."""
    values = np.array(re.findall(r"[^\[\]:]+", seen.replace("none", "0")), float)
    return values.max() if (values == values.round()).all() and values.min() >= -1 else np.inf


def _fields(block: str) -> dict[str, str]:
    return {name: text for name, _, text in (line.partition("=") for line in block.splitlines())}


def _by_node(tree: dict[str, str], field: str, for_leaves: int = 0) -> np.ndarray:
    """A field of the splits. The leaves are numbered after them."""
    return np.array(tree[field].split() + [for_leaves] * int(tree["num_leaves"]), float)


def _structure(tree: dict[str, str]) -> OneTree:
    splits = int(tree["num_leaves"]) - 1
    threshold = _by_node(tree, "threshold")
    sides = _by_node(tree, "left_child"), _by_node(tree, "right_child")
    left, right = (np.where(side < 0, splits - 1 - side, side) for side in sides)
    kind = _by_node(tree, "decision_type").astype(int)
    # A split that has met no missing value takes one as zero.
    has_default = kind & (_ZERO_IS_MISSING | _NAN_IS_MISSING)
    goes_left = np.where(has_default, kind & _DEFAULT_LEFT > 0, threshold >= 0)
    children = routes(left, right, goes_left & (kind & _CATEGORICAL == 0))
    return _by_node(tree, "split_feature", -1), threshold, children


def _categories(tree: dict[str, str], index: int) -> list[int]:
    """The codes in one of a tree's bit sets."""
    first, end = map(int, tree["cat_boundaries"].split()[index : index + 2])
    words = np.array(tree["cat_threshold"].split()[first:end], "<u4")
    return np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little")).tolist()
