"""`Trees`: a library's model as a JAX function."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Self

import jax.numpy as jnp

from prosf_jax._odds import logit
from prosf_jax._pytree import record
from prosf_jax.models.ensemble import Ensemble
from prosf_jax.tabular.cutoff import check_probability
from prosf_jax.tabular.importers.trees.reading import is_tree_model, read_fitted, read_tree_file


@record
class Trees(Ensemble):
    """A tree ensemble whose score is at least 0 where it accepts. Build one with `load`.

    The score is the log-odds of class 1 less those of the cutoff; for a single tree or a random
    forest, it is the probability less the cutoff. A row holds NaN for a missing value, and the
    library's code for a category.
    """

    @classmethod
    def load(cls, fitted_or_path: object, cutoff: float = 0.5) -> Self:
        """From a fitted model of XGBoost, LightGBM, CatBoost or scikit-learn, or a library's file.

        It accepts where the probability of class 1 is at least `cutoff`. A forest whose vote is
        tied at 0.5 rejects, as its own `predict` does.

        Examples:
            >>> from sklearn.tree import DecisionTreeClassifier
            >>> trees = Trees.load(DecisionTreeClassifier().fit([[0.0], [1.0]], [0, 1]))
            >>> (trees([[0.5], [0.6]]) >= 0).tolist()
            [False, True]
        """
        check_probability(cutoff)
        if isinstance(fitted_or_path, str | PathLike):
            model = read_tree_file(Path(fitted_or_path))
            if model is None:
                raise ValueError(
                    f"{fitted_or_path} is not a file of XGBoost's, LightGBM's or CatBoost's "
                    "save_model"
                )
        else:
            name = type(fitted_or_path).__name__
            if not is_tree_model(fitted_or_path):
                advice = ", which only audit takes" if name == "Pipeline" else ""
                raise TypeError(
                    "Trees.load takes a tree classifier of XGBoost, LightGBM, CatBoost or "
                    f"scikit-learn; got {name}{advice}"
                )
            try:
                model = read_fitted(fitted_or_path)
            except ValueError as error:
                raise ValueError(f"cannot use this {name}: {error}") from None
        bias = model.bias - (cutoff if model.averaged else logit(cutoff))
        trees = cls(jnp.asarray(model.values), jnp.asarray(bias, float), model.nodes)
        if not model.averaged:
            return trees
        # Votes often tie with the cutoff, and rounding must not decide those.
        slack = 2 * trees._rounding(trees.values.dtype)
        return replace(
            trees, bias=trees.bias + (-slack if model.gives_ties_to_class_0(cutoff) else slack)
        )
