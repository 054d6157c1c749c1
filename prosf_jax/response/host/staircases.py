"""An additive score as a sum of trees, one for each column, so that their search can take it."""

import numpy as np

from prosf_jax.models.nodes import Branching, Nodes
from prosf_jax.response.host.action_set import ActionSet
from prosf_jax.response.host.additive import AdditiveScore
from prosf_jax.response.host.trees import TreeScore, with_blanks

_STAIRS = 64  # For a column that has a slope.


def as_trees(score: AdditiveScore, actions: ActionSet) -> TreeScore:
    """A slope becomes a staircase, so it is only near the score."""
    blank_of = {column: blank for blank, column in actions.blanks.items()}
    trees, branchings = [], {}
    values: list[float] = []
    for column in sorted(set(range(len(actions.columns))) - set(actions.blanks)):
        thresholds, points = _steps(score, actions, column)
        missing = 0.0
        if column in blank_of:
            row = actions.high[:, blank_of[column]].argmax()
            standing = points[np.searchsorted(thresholds, actions.home[row, column])]
            missing = standing + score.slopes[row % len(score.slopes), blank_of[column]]
        root = len(values)
        leaves = np.arange(1, len(points) + 2)
        children = np.r_[[[1, 1, leaves[-1]]], np.zeros((len(leaves), 3), int)]
        trees.append((np.r_[column, -np.ones_like(leaves)], np.zeros(len(children)), children))
        values += [0.0, *points, missing]
        branchings[root] = Branching(column, thresholds, root + leaves[:-1])
    nodes = Nodes.join(trees, len(actions.columns)).branched(branchings)
    nodes = with_blanks(nodes, actions.columns)
    bias = score.standing - nodes.total(np.array(values), actions.home)
    return TreeScore(nodes, np.array(values), bias, actions.home, score.rounding, np.dtype(float))


def _steps(score: AdditiveScore, actions: ActionSet, column: int) -> tuple[np.ndarray, np.ndarray]:
    """Its thresholds, and the points below, between and above them."""
    cells = slice(*score.cells.first[column : column + 2])
    if len(points := score.points[0, cells]):
        return score.cells.start[cells][1:], points
    home = actions.home[:, column]
    margin = np.ptp(home) / 2 + 1 / np.sqrt(actions.up[0, column])
    low = max(actions.low[:, column].min(), home.min() - margin)
    high = min(actions.high[:, column].max(), home.max() + margin)
    middles = np.linspace(low, high, _STAIRS)
    middles = np.unique(middles.round() if actions.whole[column] else middles)
    return (middles[1:] + middles[:-1]) / 2, score.slopes[0, column] * middles
