"""Steps of the tabu search that take derived columns with them, compiled by numba.

Such a step goes along a line: an input's axis, or the cheapest way to change one derived column.
Several columns then change at once. The jumps that each would give alone are added up, which
leaves out how they interact within a tree. So a point is scored again once it is reached.
"""

from typing import NamedTuple

import numpy as np

from prosf_jax._execution.kernels import inline, subroutine
from prosf_jax.response.host.tree_jumps import Jumps
from prosf_jax.response.host.tree_rows import Forest, Row

_CLEARANCE = 1e-9  # In units of cost, so that rounding leaves no derived column short of a split.


class LineSteps(NamedTuple):
    """The first two have an entry for each row, and the last five are workspace.

    Attributes:
        start: The wide point that the search begins at.
        slopes: There, the (m, k) change in each derived column for a unit of each other.
        is_related: For each wide column, whether it is derived or an input.
        whole: For each, whether it takes only whole values.
        rates: Each wide column's change for a unit along the current line.
        changing: The columns whose rates are not 0, the inputs first.
        cursors: For each of those, the place of the next split that the line meets.
        stops: How far along the line that is.
        choices: How far to go, what that gains, and the terms of the cost there.
    """

    start: np.ndarray
    slopes: np.ndarray
    is_related: np.ndarray
    whole: np.ndarray
    rates: np.ndarray
    changing: np.ndarray
    cursors: np.ndarray
    stops: np.ndarray
    choices: np.ndarray

    @staticmethod
    def of(
        forest: Forest,
        start: np.ndarray,
        slopes: np.ndarray,
        is_related: np.ndarray,
        whole: np.ndarray,
    ) -> "LineSteps":
        start, slopes = (np.array(part, float, order="C") for part in (start, slopes))
        rates, stops = np.empty((2, len(is_related)))
        changing, cursors = np.empty((2, len(is_related)), np.int64)
        choices = np.empty((len(forest.input) + 2, 3))
        return LineSteps(start, slopes, is_related, whole, rates, changing, cursors, stops, choices)


@subroutine
def set_line(row: Row, slopes: np.ndarray, line: int, lines: LineSteps) -> tuple[int, int]:
    """That of this wide column. Returns how many inputs change along it, and how many columns."""
    width = len(slopes)
    inputs = 0
    for j in range(width):
        rate = 1.0 * (j == line) if line < width else slopes[j, line - width] / row.up[j]
        lines.rates[j] = rate
        if rate != 0 and row.low[j] < row.high[j]:
            lines.changing[inputs] = j
            inputs += 1
    count = inputs
    for k in range(slopes.shape[1]):
        rate = 0.0
        for j in lines.changing[:inputs]:
            rate += lines.rates[j] * slopes[j, k]
        lines.rates[width + k] = rate
        if rate != 0:
            lines.changing[count] = width + k
            count += 1
    is_axis_again = line >= width and inputs == 1
    return (0, 0) if is_axis_again else (inputs, count)


@inline
def _stop(forest: Forest, split: int, value: float, rate: float, is_count: bool) -> float:
    """Where a column that has this value and rate meets a split. A count does so between steps."""
    threshold = forest.threshold[split]
    length = (threshold - value) / rate
    if not is_count:
        return length
    steps = np.rint(length)
    has_crossed = (value + steps * rate > threshold) == (rate > 0)
    return steps - 0.5 if has_crossed else steps + 0.5


@inline
def _next_stop(
    forest: Forest,
    place: int,
    way: int,
    point: np.ndarray,
    is_count: bool,
    jumps: Jumps,
    lines: LineSteps,
) -> None:
    """That of the split at this column's cursor."""
    j, cursor = lines.changing[place], lines.cursors[place]
    lines.stops[place] = np.inf
    if jumps.first[j] <= cursor < jumps.last[j]:
        rate = way * lines.rates[j]
        lines.stops[place] = _stop(forest, jumps.splits[cursor], point[j], rate, is_count)


@inline
def _terms_at(row: Row, point: np.ndarray, inputs: int, length: float, lines: LineSteps) -> float:
    terms = 0.0
    for j in lines.changing[:inputs]:
        step = point[j] + length * lines.rates[j] - row.home[j]
        terms += step**2 * (row.up[j] if step > 0 else row.down[j])
    return terms


@subroutine
def list_stretches(
    forest: Forest,
    row: Row,
    point: np.ndarray,
    inputs: int,
    count: int,
    jumps: Jumps,
    lines: LineSteps,
) -> int:
    """The cheapest place in each stretch of the line between two jumps. Returns how many."""
    pull = stiffness = unit = 0.0
    for j in lines.changing[:inputs]:
        pull += row.up[j] * lines.rates[j] * (row.home[j] - point[j])
        stiffness += row.up[j] * lines.rates[j] ** 2
        unit = max(unit, lines.whole[j] / abs(lines.rates[j]))
    is_count = inputs == 1 and unit > 0
    clearance = _CLEARANCE / np.sqrt(stiffness) + (0.0 if is_count else unit / 2)
    listed = 0
    for way in -1, 1:
        room = np.inf
        for j in lines.changing[:inputs]:
            rate = way * lines.rates[j]
            room = min(room, (jumps.window[j, int(rate > 0)] - point[j]) / rate)
        for place in range(count):
            j = lines.changing[place]
            cursor = jumps.first[j]
            while cursor < jumps.last[j] and forest.threshold[jumps.splits[cursor]] < point[j]:
                cursor += 1
            lines.cursors[place] = cursor - (way * lines.rates[j] < 0)
            _next_stop(forest, place, way, point, is_count, jumps, lines)
        cheapest = way * pull / stiffness
        begins = gain = 0.0
        highest = -np.inf
        while begins <= max(room, 0.0):
            nearest = 0
            for place in range(1, count):
                nearest = place if lines.stops[place] < lines.stops[nearest] else nearest
            ends = min(lines.stops[nearest] - clearance, room)
            first, last = (np.ceil(begins), np.floor(ends)) if is_count else (begins, ends)
            length = min(max(cheapest, first), last)
            # Past the cheapest place, only a gain can make up for the cost.
            if first <= last and length > 2 * _CLEARANCE / np.sqrt(stiffness) and gain > highest:
                choice = lines.choices[listed]
                choice[0], choice[1] = way * length, gain
                choice[2] = _terms_at(row, point, inputs, way * length, lines)
                listed += 1
                highest = gain if length >= cheapest else highest
            if lines.stops[nearest] == np.inf:
                break
            j = lines.changing[nearest]
            upwards = 1 if way * lines.rates[j] > 0 else -1
            gain += upwards * jumps.size[jumps.splits[lines.cursors[nearest]]]
            begins = lines.stops[nearest] + clearance
            lines.cursors[nearest] += upwards
            _next_stop(forest, nearest, way, point, is_count, jumps, lines)
    return listed
