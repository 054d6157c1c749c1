"""Where a sum of trees jumps as one column of a point changes alone, compiled by numba."""

from typing import NamedTuple

import numpy as np

from prosf_jax._execution.kernels import inline, subroutine
from prosf_jax.response.host.tree_rows import Forest, Row, child

_BELOW, _ABOVE, _FIRST = range(3)  # A column's splits on a path. The first two are also sides.


class Jumps(NamedTuple):
    """Column j's are at the nodes `splits[first[j] : last[j]]`, by rising threshold.

    Attributes:
        size: By node, the score above its threshold less that below.
        tree: By node.
        leaf: Each tree's value at the current point.
        steady: For each tree and column, the two thresholds between which its jumps hold.
        stale: For each tree, whether they have to be listed again.
        window: Each column's least and greatest value that is worth looking at.
        on_path: The columns that one tree's path splits on.
        path_nodes: For such a column, its nearest split below, that above, and its first one.
        choices: For one column, each stretch's two ends and what going there gains.
    """

    first: np.ndarray
    last: np.ndarray
    splits: np.ndarray
    size: np.ndarray
    tree: np.ndarray
    leaf: np.ndarray
    steady: np.ndarray
    stale: np.ndarray
    window: np.ndarray
    on_path: np.ndarray
    path_nodes: np.ndarray
    choices: np.ndarray


def no_jumps(forest: Forest, width: int) -> Jumps:
    trees, nodes = len(forest.roots), len(forest.input)
    first = np.cumsum(np.bincount(forest.column + 1, minlength=width + 1))[:-1]
    return Jumps(
        first=first,
        last=first.copy(),
        splits=np.empty(nodes, np.uint32),
        size=np.empty(nodes),
        tree=np.empty(nodes, np.uint32),
        leaf=np.empty(trees),
        steady=np.empty((trees, width, 2)),
        stale=np.empty(trees, bool),
        window=np.empty((width, 2)),
        on_path=np.empty(width, np.uint32),
        path_nodes=np.full((width, 3), -1, np.int32),
        choices=np.empty((nodes, 3)),
    )


@inline
def list_choices(forest: Forest, row: Row, column: int, current: float, jumps: Jumps) -> int:
    """The row's own value, and each stretch between two jumps that outscores all nearer ones.

    A category's levels are in no order, so it has them all. Returns how many there are.
    """
    splits = jumps.splits[jumps.first[column] : jumps.last[column]]
    home = row.home[column]
    at_home = 0.0
    middle = 0
    for node in splits:
        threshold = forest.threshold[node]
        middle += threshold < home
        at_home += jumps.size[node] * (int(threshold < home) - int(threshold < current))
    is_category = row.first_levels[column] < row.first_levels[column + 1]
    choices = jumps.choices
    choices[0, 0], choices[0, 1], choices[0, 2] = home, home, at_home
    count = 1
    for way in -1, 1:
        gain = highest = at_home
        for place in range(middle if way > 0 else middle - 1, len(splits) if way > 0 else -1, way):
            gain += way * jumps.size[splits[place]]
            if gain > highest or is_category:
                after = place + (way > 0)
                low, high = jumps.window[column, 0], jumps.window[column, 1]
                low = max(low, forest.above[splits[after - 1]]) if after else low
                high = min(high, forest.below[splits[after]]) if after < len(splits) else high
                if low <= high:
                    choices[count, 0], choices[count, 1], choices[count, 2] = low, high, gain
                    highest = gain
                    count += 1
    return count


@inline
def mean_jump(jumps: Jumps) -> float:
    total, count = 0.0, 0
    for j, last in enumerate(jumps.last):
        for node in jumps.splits[jumps.first[j] : last]:
            total += abs(jumps.size[node])
            count += 1
    return total / max(count, 1)


@subroutine
def set_window(row: Row, jumps: Jumps, cap: float) -> None:
    """To the values that each column alone can take for this cost."""
    for j, home in enumerate(row.home):
        low, high = row.low[j], row.high[j]
        if np.isnan(row.inputs[j]):
            low = high = home
        elif row.first_levels[j] == row.first_levels[j + 1]:
            term = cap**2 if row.rooted else cap
            up, down = term / row.up[j], term / row.down[j]
            low = max(low, home - (np.sqrt(down) if row.squared else down))
            high = min(high, home + (np.sqrt(up) if row.squared else up))
        jumps.window[j, 0], jumps.window[j, 1] = low, high


@subroutine
def list_jumps(forest: Forest, row: Row, inputs: np.ndarray, jumps: Jumps) -> None:
    """Replace those of the stale trees."""
    for j, last in enumerate(jumps.last):
        kept = jumps.first[j]
        for node in jumps.splits[kept:last]:
            jumps.splits[kept] = node
            kept += not jumps.stale[jumps.tree[node]]
        jumps.last[j] = kept
    for tree, is_stale in enumerate(jumps.stale):
        if is_stale:
            for j in jumps.on_path[: _follow_path(forest, row, inputs, tree, jumps)]:
                _sweep(forest, row, inputs, tree, j, False, jumps)
                _sweep(forest, row, inputs, tree, j, True, jumps)
                jumps.path_nodes[j, _FIRST] = -1


@inline
def _follow_path(forest: Forest, row: Row, inputs: np.ndarray, tree: int, jumps: Jumps) -> int:
    """To the tree's leaf at these inputs. Returns the number of movable columns on the way."""
    steady, path_nodes = jumps.steady[tree], jumps.path_nodes
    for j in range(len(steady)):
        steady[j, 0], steady[j, 1] = -np.inf, np.inf
    node = forest.roots[tree]
    count = 0
    while forest.input[node] >= 0:
        j, value, threshold = (
            forest.column[node],
            inputs[forest.input[node]],
            forest.threshold[node],
        )
        if j >= 0 and row.low[j] < row.high[j] and not np.isnan(value):
            if path_nodes[j, _FIRST] < 0:
                path_nodes[j, _BELOW], path_nodes[j, _ABOVE], path_nodes[j, _FIRST] = -1, -1, node
                jumps.on_path[count] = j
                count += 1
            if steady[j, 0] < threshold < steady[j, 1]:
                side = _ABOVE if value <= threshold else _BELOW
                steady[j, side], path_nodes[j, side] = threshold, node
        node = child(forest, node, value)
    jumps.leaf[tree] = row.sign * forest.value[node]
    return count


@inline
def _sweep(
    forest: Forest,
    row: Row,
    inputs: np.ndarray,
    tree: int,
    column: int,
    upwards: bool,
    jumps: Jumps,
) -> None:
    """Take the column past one split of the tree after another, and list the jump at each."""
    split = jumps.path_nodes[column, _ABOVE if upwards else _BELOW]
    before, steady = jumps.leaf[tree], jumps.steady[tree]
    while split >= 0:
        value = forest.above[split] if upwards else forest.below[split]
        if value > jumps.window[column, 1] if upwards else value < jumps.window[column, 0]:
            return
        node = jumps.path_nodes[column, _FIRST]
        next_split, nearest = -1, np.inf if upwards else -np.inf
        while forest.input[node] >= 0:
            j, threshold = forest.column[node], forest.threshold[node]
            read = value if j == column else inputs[forest.input[node]]
            if j == column:
                if read <= threshold < nearest if upwards else nearest < threshold < read:
                    next_split, nearest = node, threshold
            elif j >= 0 and steady[j, 0] < threshold < steady[j, 1]:
                steady[j, _ABOVE if read <= threshold else _BELOW] = threshold
            node = child(forest, node, read)
        after = row.sign * forest.value[node]
        if after != before:
            jumps.size[split] = after - before if upwards else before - after
            jumps.tree[split] = tree
            _insert(forest, column, split, jumps)
        before, split = after, next_split


@inline
def _insert(forest: Forest, column: int, node: int, jumps: Jumps) -> None:
    splits = jumps.splits[jumps.first[column] :]
    place = jumps.last[column] - jumps.first[column]
    while place > 0 and forest.threshold[splits[place - 1]] > forest.threshold[node]:
        splits[place] = splits[place - 1]
        place -= 1
    splits[place] = node
    jumps.last[column] += 1
