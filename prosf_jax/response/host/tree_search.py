"""How the work on a sum of trees is spent: a local search finds moves, and proofs follow."""

import math
from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from prosf_jax._execution.threads import map_blocks
from prosf_jax._pytree import select
from prosf_jax.models.nodes import Nodes
from prosf_jax.response.host.action_set import (
    ActionSet,
    Best,
    Cheapest,
    MovableColumn,
    SearchSettings,
    Wanted,
    beside_thresholds,
)
from prosf_jax.response.host.line_kernel import search_lines
from prosf_jax.response.host.query import Query
from prosf_jax.response.host.tabu_kernel import search_locally
from prosf_jax.response.host.tree_kernel import prove
from prosf_jax.response.host.tree_lines import LineSteps
from prosf_jax.response.host.tree_rows import ENDLESS, Forest, next_cap
from prosf_jax.response.solver import OPTIMALITY_GAP

Kernel = Callable[..., tuple[np.ndarray, ...]]

# A proof's work is the number of leaves that it looks at.
_ROW_LEAVES = 2_000_000  # For a row that is searched by itself.
_DISTANCE_LEAVES, _DECISION_LEAVES = 12_000, 40_000  # On average over a table's rows.
_QUICK_LEAVES = 5_000  # A proof within these takes less time than a local search.
_SAMPLE = 48  # Rows that show whether a proof is worth trying on the rest.
_LEAST_POOLED = 500  # A table of fewer rows gets the work of this many.
_MOST_SHARES = 200  # Of that average, for one row.
_MOST_TARGETS = 4096  # Accepted rows, among which each row finds its nearest.
_FEW_TREES = 30  # Among so few, a proof is quick, and it may be that no single change helps.
_PATIENCE = 4.0  # Times the fourth root of the number of nodes: the steps that may find nothing.
_HASTE = 0.25  # The share of those for a search whose move is not reported.
_LEAST_BLOCK, _MOST_BLOCK = 64, 512  # Rows for one thread.


class TreeSearch:
    """Runs the kernels on `sign` times each row's sum of trees. `effort` multiplies the work."""

    def __init__(
        self,
        forest: Forest,
        inputs: np.ndarray,
        actions: ActionSet,
        sign: np.ndarray,
        effort: float,
    ) -> None:
        self.actions = actions
        self.patience = _PATIENCE * len(forest.input) ** 0.25
        self._forest = forest
        self._inputs = inputs
        self.sign = sign
        self._effort = effort
        self._following: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None

    def follow(self, start: np.ndarray, slopes: np.ndarray, is_related: np.ndarray) -> None:
        """Have the local search take derived columns with it, as `LineSteps` describes."""
        self._following = start, slopes, is_related

    def run(
        self,
        kernel: Kernel,
        query: Query,
        work: float,
        rows: np.ndarray,
        goal: np.ndarray,
        caps: np.ndarray,
    ) -> tuple[np.ndarray, ...]:
        """What the kernel gives for these rows, from all the cores."""
        query = query._replace(work=math.ceil(min(self._effort * work, 1e18)))
        by_row = self._inputs, self.sign, goal, np.minimum(caps, ENDLESS, dtype=float)

        def search(block: slice) -> tuple[np.ndarray, ...]:
            chosen = rows[block]
            inputs, sign, goal, caps = (np.array(part[chosen], float, order="C") for part in by_row)
            arrays = *self.actions.take(chosen).arrays, inputs, sign
            if self._following is None:
                return kernel(query, self._forest, arrays, goal, caps)
            start, slopes, is_related = self._following
            lines = LineSteps.of(
                self._forest, start[chosen], slopes[chosen], is_related, self.actions.whole
            )
            return kernel(query, self._forest, arrays, goal, caps, lines)

        # A few rows may be left because they are hard, so even those are shared among the cores.
        least = min(len(rows) // 16 + 1, _LEAST_BLOCK)
        return map_blocks(search, len(rows), (least, _MOST_BLOCK), query.interrupted)

    def cheapest_found(self, goal: np.ndarray, caps: np.ndarray) -> np.ndarray:
        """The points of a local search alone. A row that finds none stays."""
        query = Query.of(self.actions, budgeted=False, tolerance=OPTIMALITY_GAP / 2)
        return self.run(search_locally, query, self.patience, np.arange(len(goal)), goal, caps)[0]

    def best_within(self, budgets: np.ndarray, tolerance: float, *, proved: bool | None) -> Best:
        """The sums of the trees."""
        query = Query.of(self.actions, budgeted=True, tolerance=tolerance)
        rows = np.arange(len(budgets))
        order = np.argsort(budgets, axis=1)
        rising = np.take_along_axis(budgets, order, axis=1)
        patience = self.patience * (1 if proved else _HASTE / 2)
        no_goal = np.zeros(len(rows))
        found = self.run(search_locally, query, patience, rows, no_goal, rising)
        places = rows[:, np.newaxis], order.argsort(axis=1)
        points, sums, _, finished = (part[places] for part in found)
        if proved or (proved is None and len(self._forest.roots) <= _FEW_TREES):
            leaves = _ROW_LEAVES if proved else _DISTANCE_LEAVES
            for index, budget in enumerate(budgets.T):
                goal = sums[:, index] + query.tolerance
                better, higher, _, ended = self.run(prove, query, leaves, rows, goal, budget)
                points[:, index] = select(higher >= goal, better, points[:, index], np)
                sums[:, index] = np.maximum(higher, sums[:, index])
                finished[:, index] = ended
        return Best(points, sums, finished)


class CheapestSearch:
    """Narrows down each row's cheapest move within `horizon` whose trees sum to `goal`.

    `accepted()` gives the rows that are accepted as they stand, for others to head towards.
    """

    def __init__(
        self,
        trees: TreeSearch,
        goal: np.ndarray,
        horizon: np.ndarray,
        settings: SearchSettings,
        accepted: Callable[[], np.ndarray],
    ) -> None:
        self._trees = trees
        self._goal = goal
        self._horizon = horizon
        self._settings = settings
        self._accepted = accepted
        self._known = Cheapest(*map(np.array, settings.known or Cheapest.unknown(trees.actions)))

    def result(self) -> Cheapest:
        exact = Query.of(self._trees.actions, budgeted=False, tolerance=OPTIMALITY_GAP / 2)
        if self._settings.wanted is Wanted.BOUNDS:
            at_once = exact._replace(travels=np.array([0.0, ENDLESS]))
            self._attempt(prove, at_once, _DECISION_LEAVES)
        elif self._settings.travels:
            travels = np.unique([0, *self._settings.travels]) * (1 - exact.tolerance)
            deciding = exact._replace(travels=travels)
            self._find_moves(exact, deciding)
            self._settle(deciding)
        else:
            self._attempt(search_locally, exact, self._trees.patience)
            self._prove_distances(exact, _ROW_LEAVES)
        return self._known

    def _find_moves(self, exact: Query, deciding: Query) -> None:
        patience = self._trees.patience
        if self._settings.wanted is Wanted.DECISIONS:
            self._prove_if_likely(deciding, _QUICK_LEAVES, 0.5)
            self._attempt(search_locally, deciding, _HASTE * patience)
            self._attempt(search_locally, deciding, patience, np.isinf(self._known.cost))
            return
        self._prove_if_likely(exact, _QUICK_LEAVES, 0.5)
        self._attempt(search_locally, exact, patience)
        if self._settings.wanted is not Wanted.MOVES:
            self._prove_distances(exact, self._share(exact, _DISTANCE_LEAVES))
        if self._settings.wanted is Wanted.EVERY_DISTANCE:
            self._settle(exact)

    def _prove_distances(self, exact: Query, leaves: float) -> None:
        self._attempt(prove, exact, leaves)
        self._follow_lines(exact)
        self._lower_the_caps(exact, leaves)

    def _settle(self, query: Query) -> None:
        """Whenever the rows in doubt have halved, those that are left share all the work again."""
        leaves = 0.0
        while (share := self._share(query, _DECISION_LEAVES)) > 2 * leaves:
            leaves = share
            self._prove_if_likely(query, leaves, 0.1)
        self._lower_the_caps(query, _DECISION_LEAVES)

    def _caps(self, query: Query, factor: float = 1.0) -> np.ndarray:
        """The dearest moves that are worth finding; or those below `factor` times their cost."""
        caps = np.minimum(next_cap(query, self._known.cost), self._horizon)
        return caps if factor == 1 else next_cap(query, factor * caps)

    def _in_doubt(self, query: Query) -> np.ndarray:
        """The rows that may still have a move that is worth finding."""
        return self._caps(query) > self._known.bound

    def _share(self, query: Query, leaves: int) -> float:
        """Of the work for all the rows, for each one that is in doubt."""
        in_doubt = int(self._in_doubt(query).sum())
        rows = max(int(np.count_nonzero(self._horizon)), _LEAST_POOLED)
        return leaves * min(rows / in_doubt, _MOST_SHARES) if in_doubt else 0.0

    def _prove_if_likely(self, query: Query, leaves: float, least_share: float) -> None:
        """Try a sample of the rows in doubt, and the rest if this share of it is proved."""
        in_doubt = np.flatnonzero(self._in_doubt(query))
        sample = np.zeros(len(self._goal), bool)
        sample[in_doubt[:: 1 + len(in_doubt) // _SAMPLE]] = True
        if self._attempt(prove, query, leaves, sample) >= least_share * sample.sum():
            self._attempt(prove, query, leaves, ~sample)

    def _follow_lines(self, query: Query) -> None:
        """Towards the nearest accepted rows."""
        rejected = self._trees.sign > 0
        is_needed = np.any(rejected & self._in_doubt(query))
        actions = self._trees.actions
        targets = actions.home[self._accepted() if is_needed else slice(0)][:_MOST_TARGETS]
        kernel = partial(search_lines, targets.astype(float, order="C"), actions.whole)
        self._attempt(kernel, query, 0, rejected)

    def _lower_the_caps(self, query: Query, leaves: float) -> None:
        """A lower cap is easier to prove, and narrows the interval."""
        for factor in 0.75, 0.4:
            self._attempt(prove, query, leaves / 4, factor=factor)

    def _attempt(
        self,
        kernel: Kernel,
        query: Query,
        work: float,
        among: np.ndarray | bool = True,
        factor: float = 1.0,
    ) -> int:
        """Add to what is known of the rows that are in doubt. Returns how many were proved."""
        known = self._known
        caps = self._caps(query, factor)
        rows = np.flatnonzero(among & (caps > known.bound) & ~np.isnan(self._goal))
        # It runs even on no rows, so that a first job compiles every kernel that later ones use.
        points, _, cost, finished = self._trees.run(kernel, query, work, rows, self._goal, caps)
        cheaper = cost < known.cost[rows]
        known.points[rows[cheaper]] = points[cheaper]
        known.cost[rows[cheaper]] = cost[cheaper]
        proved = rows[finished]
        known.bound[proved] = np.maximum(known.bound, np.minimum(caps, self._caps(query)))[proved]
        return len(proved)


def forest_of(
    nodes: Nodes, values: np.ndarray, columns: tuple[MovableColumn, ...], dtype: np.dtype
) -> Forest:
    """For points of this precision. Nodes that were added to the trees have no `values`."""
    padded = np.pad(values, (0, len(nodes.input) - len(values)))
    return _forest(nodes, columns, dtype)._replace(value=padded)


@lru_cache(maxsize=4)
def _forest(nodes: Nodes, columns: tuple[MovableColumn, ...], dtype: np.dtype) -> Forest:
    """Without its values."""
    column = np.where(nodes.input < len(columns), nodes.input, -1).astype(np.int32)
    whole = np.array([*(movable.whole for movable in columns), False])[column]
    ends = nodes.threshold, *beside_thresholds(nodes.threshold, whole, dtype)
    return Forest(nodes.input, column, *ends, nodes.children, np.zeros(0), nodes.roots, nodes.depth)
