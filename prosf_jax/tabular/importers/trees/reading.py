"""Which reader a fitted model or a file needs. Nothing here runs code from a file."""

import codecs
import json
from pathlib import Path

import pandas as pd
import ubjson

from prosf_jax.data.reading.sources import unpacked
from prosf_jax.tabular.importers.adapters import libraries_of
from prosf_jax.tabular.importers.trees.from_catboost import from_fitted_catboost, read_catboost
from prosf_jax.tabular.importers.trees.from_lightgbm import from_fitted_lightgbm, read_lightgbm
from prosf_jax.tabular.importers.trees.from_xgboost import from_fitted_xgboost, read_xgboost_file
from prosf_jax.tabular.importers.trees.levels import with_levels
from prosf_jax.tabular.importers.trees.model import Foreign, TreeModel

_PICKLES = (".pkl", ".pickle", ".joblib", ".sav")
_PICKLE_STARTS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")  # Protocols 2 to 5.
_XGBOOST = 'XGBoost\'s save_model("model.json")'
_LIGHTGBM = 'LightGBM\'s booster_.save_model("model.txt")'
_CATBOOST = 'CatBoost\'s save_model("model.json", format="json", pool=...)'


def is_tree_model(fitted: object) -> bool:
    libraries = libraries_of(fitted)
    if libraries & {"xgboost", "lightgbm", "catboost"}:
        return True
    if "sklearn" not in libraries:
        return False
    # Only now, since scikit-learn is slow to import.
    from prosf_jax.tabular.importers.trees.from_sklearn import SKLEARN_TREES

    return isinstance(fitted, SKLEARN_TREES)


def read_fitted(fitted: Foreign, sample: Foreign = None) -> TreeModel:
    """`sample` is a table of its inputs, which tells what its categories are."""
    libraries = libraries_of(fitted)
    if "xgboost" in libraries:
        return from_fitted_xgboost(fitted)
    if "catboost" in libraries:
        return from_fitted_catboost(fitted, sample)
    if "lightgbm" in libraries:
        trees = from_fitted_lightgbm(fitted)
        return with_levels(trees, sample, {}) if isinstance(sample, pd.DataFrame) else trees
    from prosf_jax.tabular.importers.trees.from_sklearn import from_fitted_sklearn

    return from_fitted_sklearn(fitted)


def read_tree_file(path: Path) -> TreeModel | None:
    """None if the file is not from XGBoost, LightGBM or CatBoost."""
    content = unpacked(path)
    if path.suffix.lower() in _PICKLES or content.startswith(_PICKLE_STARTS):
        raise ValueError(
            f"{path} is a pickle, which can run any code, so it is not loaded. Where you trust it, "
            f"load it in Python and pass the model to prosf_jax.audit; or save it with {_XGBOOST} "
            f"or {_LIGHTGBM}"
        )
    if unread := _unread_format(content):
        raise ValueError(
            f"{path} is {unread[0]}, which is not read; save the model with {unread[1]}"
        )
    try:
        return _read(content)
    except (ValueError, LookupError, TypeError, AttributeError, ubjson.DecoderException) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"cannot use the model in {path}: {reason}") from None


def _read(content: bytes) -> TreeModel | None:
    if content.startswith((b"{L", b"{i")):
        return read_xgboost_file(ubjson.loadb(content))
    if (
        content.removeprefix(codecs.BOM_UTF8).split()[:1] == [b"tree"]
        and b"max_feature_idx" in content
    ):
        return read_lightgbm(content.decode("utf-8-sig"))
    if b'"gradient_booster"' in content or b'"learner"' in content[:200]:
        return read_xgboost_file(json.loads(content))
    if b'"features_info"' in content:
        return read_catboost(json.loads(content))
    return None


def _unread_format(content: bytes) -> tuple[str, str] | None:
    """What it is, and how to save the model instead."""
    start = content[:4096]
    if start.startswith(b"CBM1"):
        return "in CatBoost's binary format", _CATBOOST
    is_binary = b"\0" in start[:64] and not start.startswith(b"{")
    if start.startswith((b"binf", b"CONFIG-offset")) or (is_binary and b"\0gbtree" in start):
        return "in XGBoost's old binary format", _XGBOOST
    if b'"max_feature_idx"' in start:
        return "the JSON of LightGBM's dump_model", _LIGHTGBM
    if b'"nodeid"' in start or start.startswith(b"booster[0]"):
        return "from XGBoost's dump_model, and lacks the base score", _XGBOOST
    return None
