"""Which reader a fitted model or a file needs. Nothing here runs code from a file."""

import json
from collections.abc import Callable
from pathlib import Path

import ubjson

from prosf_jax.tabular.importers.trees.from_lightgbm import from_fitted_lightgbm, read_lightgbm
from prosf_jax.tabular.importers.trees.from_xgboost import from_fitted_xgboost, read_xgboost
from prosf_jax.tabular.importers.trees.model import Foreign, TreeModel

_PICKLES = (".pkl", ".pickle", ".joblib", ".sav")
_PICKLE_STARTS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")  # Protocols 2 to 5.


def reader_for(fitted: object) -> Callable[[Foreign], TreeModel] | None:
    """None if it is not a tree model of a library that we know. None of them need be installed."""
    libraries = {kind.__module__.partition(".")[0] for kind in type(fitted).__mro__}
    if "xgboost" in libraries:
        return from_fitted_xgboost
    if "lightgbm" in libraries:
        return from_fitted_lightgbm
    if "sklearn" not in libraries:
        return None
    # Only now, since scikit-learn is slow to import.
    from prosf_jax.tabular.importers.trees import from_sklearn

    known = isinstance(fitted, from_sklearn.SKLEARN_TREES)
    return from_sklearn.from_fitted_sklearn if known else None


def read_tree_file(path: Path) -> TreeModel | None:
    """None if the file is neither XGBoost's nor LightGBM's."""
    content = path.read_bytes()
    if path.suffix.lower() in _PICKLES or content.startswith(_PICKLE_STARTS):
        raise ValueError(
            f"{path} is a pickle, which can run any code, so it is not loaded. Where you trust it, "
            "load it in Python and pass the model to prosf_jax.audit; or save it with XGBoost's "
            'save_model("model.json") or LightGBM\'s booster_.save_model("model.txt")'
        )
    try:
        if content.startswith(b"{L"):
            return read_xgboost(ubjson.loadb(content))
        start = content[:200].decode("utf-8-sig", "replace").split()[:2]
        if start[:1] == ["tree"] and start[-1].startswith("version="):
            return read_lightgbm(path.read_text(encoding="utf-8-sig"))
        if b'"gradient_booster"' in content or b'"learner"' in content[:200]:
            return read_xgboost(json.loads(content))
    except (ValueError, LookupError, TypeError, AttributeError, ubjson.DecoderException) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"cannot use the model in {path}: {reason}") from None
    return None
