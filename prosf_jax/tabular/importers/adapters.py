"""Models that are not in scikit-learn's style, as functions of named columns."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from prosf_jax.tabular.cutoff import LINKS, Link

Predictor = Any
"""Anything with scikit-learn's methods, a library's booster, or a function of a table."""

Predict = Callable[[Any], Any]


@dataclass(frozen=True)
class Scoring:
    """A model whose score is its `sums`, or with a `link`, the probability that they give.

    Attributes:
        sums: A function of a table of its columns.
        names: Of those columns. With none, it takes `width` of them in order.
        levels: Those that it knows of each category, if it says which columns those are.
    """

    sums: Predict
    link: Link | None = None
    names: Sequence[str] = ()
    width: int = 0
    levels: Mapping[str, Sequence[str]] = field(default_factory=dict)

    def score(self, table: pd.DataFrame | np.ndarray) -> np.ndarray:
        sums = np.asarray(self.sums(table), float)
        return self.link.to_probability(sums) if self.link else sums


def libraries_of(model: object) -> set[str]:
    """None of them need be installed, or imported."""
    return {kind.__module__.partition(".")[0] for kind in type(model).__mro__}


def adapted(model: Predictor) -> Predictor:
    """A `Scoring`, or else the model as it is."""
    libraries = libraries_of(model)
    if "statsmodels" in libraries:
        return _from_statsmodels(model)
    if "optbinning" in libraries and type(model).__name__ == "Scorecard":
        if not hasattr(model, "binning_process_") or model.binning_process_ is None:
            raise ValueError("this Scorecard is not fitted")
        names = model.binning_process_.get_support(names=True).tolist()
        return Scoring(model.score, names=names)
    return model


def _from_statsmodels(results: Predictor) -> Scoring:
    if not hasattr(results, "params") or not hasattr(results, "model"):
        raise ValueError("pass what this statsmodels model's fit() returns")
    model = results.model
    for extra in "offset", "exposure":
        if np.any(getattr(model, extra, None)):
            raise ValueError(
                f"this statsmodels fit has an {extra}, which is none of its columns; pass a "
                f"function that calls predict with that {extra}"
            )
    kind = model.family.link if hasattr(model, "family") else model
    link = LINKS.get(type(kind).__name__.lower())
    predict = partial(results.predict, which="linear") if link else results.predict
    if hasattr(model, "formula"):
        terms = str(model.formula).partition("~")[2]
        columns = map(str, model.data.frame)
        names = [name for name in columns if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", terms)]
        return Scoring(predict, link, names)
    constants = np.flatnonzero((model.exog == 1).all(axis=0))[:1]

    def sums(table: pd.DataFrame | np.ndarray) -> np.ndarray:
        return predict(np.insert(np.asarray(table, float), constants, 1.0, axis=1))

    names = np.delete(model.exog_names, constants).tolist()
    is_named = isinstance(model.data.orig_exog, pd.DataFrame | pd.Series)
    return Scoring(sums, link, list(map(str, names)) if is_named else (), len(names))
