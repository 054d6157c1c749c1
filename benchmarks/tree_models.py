"""Tree models of generated tables, and the plain way in that a search must beat."""

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier

from prosf_jax.stress.game import Game


def tree_table(rows: int, columns: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Amounts, counts and scores in turn, and an outcome in which two of them interact."""
    weights = np.random.default_rng(columns).normal(size=columns) * 2.2 / np.sqrt(columns)
    random = np.random.default_rng(seed)
    merit = random.normal(size=(rows, columns))
    table = merit.round(3)
    table[:, 0::3] = np.exp(10 + merit[:, 0::3] / 2).round()
    table[:, 1::3] = (4 + 2 * merit[:, 1::3]).round().clip(0)
    odds = np.exp(merit @ weights + merit[:, 0] * merit[:, 1] / 2)
    return pd.DataFrame(table).add_prefix("v"), random.random(rows) < odds / (1 + odds)


def tree_model(trees: int, depth: int | None, columns: int, rows: int = 20_000) -> ClassifierMixin:
    """XGBoost's, of a `tree_table`; or with no `depth`, scikit-learn's default random forest."""
    if depth is None:
        model = RandomForestClassifier(trees, random_state=0)
    else:
        rate = 0.1 if trees <= 100 else 0.05
        model = XGBClassifier(n_estimators=trees, max_depth=depth, learning_rate=rate)
    return model.fit(*tree_table(rows, columns, 0))


def tree_model_name(trees: int, depth: int | None, columns: int) -> str:
    return f"{trees} x {depth or 'forest'}, {columns} columns"


def along_a_line(game: Game, rows: np.ndarray, neighbours: int) -> np.ndarray:
    """The least cost of an accepted point on the way to each row's nearest accepted rows."""
    actions = game.actions.take(rows)
    targets = game.actions.home[game.accepted]
    costs = np.column_stack([actions.cost(np.tile(target, (len(rows), 1))) for target in targets])
    least = np.full(len(rows), np.inf)
    for nearest in np.argsort(costs, axis=1).T[:neighbours]:
        for share in np.linspace(0, 1, 41)[1:]:
            step = share * (targets[nearest] - actions.home)
            points = actions.nearest_allowed(actions.home + step)
            accepted = game.perceived.margins(rows, points) >= 0
            least = np.where(accepted, np.minimum(actions.cost(points), least), least)
    return least
