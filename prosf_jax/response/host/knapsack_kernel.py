"""Branch and bound on a multiple-choice knapsack, depth first, compiled by numba for the host.

Columns are settled one at a time, coarsest first. The bound on what the others can add is their
convex relaxation, in which a column may take a fraction of a choice. As the multiplier m on the
gain rises, the relaxation takes up each side of a column's convex hull at that side's term per
gain. A sloped column with a squared cost instead gains in proportion to m, until its room runs
out. So one pass over a sorted list of those events solves it.

Leaving a column blank is one more choice in its list. A sloped column has no list, so its blank is
settled first, and if it is taken, the column is left out from there on.
"""

from typing import NamedTuple

import numpy as np

from prosf_jax._execution.kernels import inline, kernel
from prosf_jax.response.host.action_set import ActionSet
from prosf_jax.response.host.query import Query, term_of, total_cost

_MOST_LISTED = 8  # A count with more units than this in reach is relaxed as if it were continuous.
_MOST_TERM = 1e29  # In place of an infinite ceiling.
_MOST_UNITS = 1e12

_TERM, _FEE, _GAIN, _VALUE = range(4)  # The fields of a choice, and of the sums so far.
_MULTIPLIER, _RATE, _COLUMN = _FEE, _VALUE, 4  # Those of an event, beside its term and gain.
_WEIGHT, _PRICE, _ROOM, _WAY = range(4)  # Those of a sloped column.
_BOUND, _CENTRE, _DOWN, _UP, _LAST = range(5)  # Those of a level of the search.


class _Rows(NamedTuple):
    """The arrays of an `ActionSet`, of its `Cells` and of an `AdditiveScore`, under their names."""

    home: np.ndarray
    low: np.ndarray
    high: np.ndarray
    up: np.ndarray
    down: np.ndarray
    fees: np.ndarray
    switches: np.ndarray
    first_levels: np.ndarray
    whole: np.ndarray
    first_cells: np.ndarray
    cell_start: np.ndarray
    cell_low: np.ndarray
    cell_high: np.ndarray
    points: np.ndarray
    slopes: np.ndarray
    sign: np.ndarray
    empties: np.ndarray  # For a blank, the column that it empties; otherwise -1.


class Scratch(NamedTuple):
    """The memory of one row's search.

    Attributes:
        choices: Each column's list, by rising term and gain. The first is to stay.
        sizes: The length of each list, or 0 for a column that is relaxed as a slope.
        sloped: For such a column: its gain and price a unit, its room, and which way it moves.
        order: The column that each level of the search settles.
        levels: The inverse of that. A continuous column comes after them all.
        open_levels: The same, but -1 for a column that the current node has left blank.
        events: Of the relaxation, by rising multiplier.
        rates: From each level on, the gain per unit of multiplier before any room runs out.
        sums: Of the choices before each level, and the value that is chosen at that level.
        cursors: At each level, the node's bound, its relaxed choice, the next choices on each side
            of that, and the side that was taken last.
    """

    choices: np.ndarray
    sizes: np.ndarray
    sloped: np.ndarray
    order: np.ndarray
    levels: np.ndarray
    open_levels: np.ndarray
    events: np.ndarray
    rates: np.ndarray
    sums: np.ndarray
    cursors: np.ndarray


def search_knapsacks(
    query: Query, actions: ActionSet, cells: tuple[np.ndarray, ...], *by_row: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row and amount: the best point, its cost or minus its gain, and a bound on that.

    `by_row` are the points, the slopes, the sign, the (n, k) amounts and the horizon.
    """
    points, slopes, sign, amounts, horizon = (np.array(part, float, order="C") for part in by_row)
    width = len(actions.columns)
    blanks = actions.blanks
    empties = np.array([blanks.get(column, -1) for column in range(width)], np.int64)
    rows = _Rows._make([*actions.arrays, actions.whole, *cells[:4], points, slopes, sign, empties])
    longest = np.diff(rows.first_cells).max(initial=_MOST_LISTED) + 2
    scratch = Scratch(
        choices=np.empty((width, longest, 4)),
        sizes=np.empty(width, np.int64),
        sloped=np.empty((width, 4)),
        order=np.empty(width, np.int64),
        levels=np.empty(width, np.int64),
        open_levels=np.empty(width, np.int64),
        events=np.empty((width * longest, 5)),
        rates=np.empty(width + 1),
        sums=np.empty((width + 1, 4)),
        cursors=np.empty((width + 1, 5)),
    )
    best = np.repeat(actions.home[:, np.newaxis], amounts.shape[1], axis=1)
    values = np.full(amounts.shape, 0.0 if query.budgeted else np.inf)
    bounds = np.zeros(amounts.shape)
    _search_rows(query, rows, amounts, horizon, scratch, best, values, bounds)
    for blank, column in blanks.items():
        chosen = np.isnan(best[..., column])
        best[chosen, blank] = 1
        np.copyto(best[..., column], actions.home[:, [column]], where=best[..., blank] == 1)
    np.clip(best, actions.low[:, np.newaxis], actions.high[:, np.newaxis], out=best)  # Rounding.
    return best, values, bounds


@kernel
def _search_rows(
    query: Query,
    rows: _Rows,
    amounts: np.ndarray,
    horizon: np.ndarray,
    scratch: Scratch,
    best: np.ndarray,
    values: np.ndarray,
    bounds: np.ndarray,
) -> None:
    for row in range(len(amounts)):
        for index in range(amounts.shape[1]):
            amount = amounts[row, index]
            ceiling = amount if query.budgeted else horizon[row]
            if ceiling > 0 and np.isfinite(amount):
                depth = _list_choices(query, rows, row, amount, ceiling, scratch)
                events = scratch.events[: _list_events(query, depth, scratch)]
                values[row, index], bounds[row, index] = _branch(
                    query, events, rows.empties, depth, amount, ceiling, scratch, best[row, index]
                )


@inline
def _terms_within(query: Query, budget: float, fees: float) -> float:
    """The sum of terms that a budget leaves room for; negative if the fees alone pass it."""
    left = budget - fees
    return left * abs(left) if query.rooted else left


@inline
def _key(choices: np.ndarray, place: int) -> float:
    """A fee is added outside the square root, which costs at least as much as its square inside."""
    return choices[place, _TERM] + choices[place, _FEE] ** 2


@inline
def _write(fields: np.ndarray, term: float, fee: float, gain: float, value: float) -> None:
    fields[_TERM] = term
    fields[_FEE] = fee
    fields[_GAIN] = gain
    fields[_VALUE] = value


@inline
def _insert(
    choices: np.ndarray, size: int, term: float, fee: float, gain: float, value: float
) -> int:
    """Add a choice to a list in which each gains more than all cheaper ones. Returns its size."""
    place = 0
    while place < size and _key(choices, place) <= term + fee**2:
        place += 1
    if place and choices[place - 1, _GAIN] >= gain:
        return size
    rest = place
    while rest < size and choices[rest, _GAIN] <= gain:
        rest += 1
    for step in range(size - rest):  # Backwards if the list grows, so that nothing is overwritten.
        source = size - 1 - step if rest == place else rest + step
        for field in range(4):
            choices[source + place + 1 - rest, field] = choices[source, field]
    _write(choices[place], term, fee, gain, value)
    return size + place + 1 - rest


@inline
def _list_cells(
    query: Query, rows: _Rows, row: int, column: int, most: float, choices: np.ndarray
) -> int:
    """List the nearest value in each cell that scores more than the row's. Returns the size."""
    home = rows.home[row, column]
    points = rows.points[min(row, len(rows.points) - 1)]
    first = rows.first_cells[column]
    last = rows.first_cells[column + 1]
    first_level = rows.first_levels[column]
    standing = 0.0
    for cell in range(first, last):
        if rows.cell_start[cell] < home:
            standing = points[cell]
    size = 1
    for cell in range(first, last):
        gain = rows.sign[row] * (points[cell] - standing)
        low = max(rows.cell_low[cell], rows.low[row, column])
        high = min(rows.cell_high[cell], rows.high[row, column])
        if gain > 0 and low <= high:
            value = min(max(home, low), high)
            if first_level < rows.first_levels[column + 1]:
                term = rows.switches[row, first_level + cell - first]
            else:
                price = rows.up[row, column] if value > home else rows.down[row, column]
                term = term_of(query.squared, price, abs(value - home))
            fee = rows.fees[row, column]
            if term + fee**2 <= most:
                size = _insert(choices, size, term, fee, gain, value)
    return size


@inline
def _list_choices(
    query: Query, rows: _Rows, row: int, amount: float, ceiling: float, scratch: Scratch
) -> int:
    """Fill in the choices, the sloped columns and the order. Returns how many are to be settled."""
    most = min(_terms_within(query, ceiling, 0.0), _MOST_TERM)
    priorities = scratch.rates  # It is not needed yet.
    for column in range(len(scratch.sizes)):
        choices = scratch.choices[column]
        home = rows.home[row, column]
        slope = rows.sign[row] * rows.slopes[min(row, len(rows.slopes) - 1), column]
        _write(choices[0], 0.0, 0.0, 0.0, home)
        size = 1
        priority = 0.0
        if slope != 0:
            weight = abs(slope)
            price = rows.up[row, column] if slope > 0 else rows.down[row, column]
            room = rows.high[row, column] - home if slope > 0 else home - rows.low[row, column]
            units = min(np.sqrt(most / price) if query.squared else most / price, room)
            if rows.whole[column]:
                enough = _MOST_UNITS if query.budgeted else np.ceil(amount / weight)
                units = np.floor(min(units, enough, _MOST_UNITS))
            if not rows.whole[column] or units > _MOST_LISTED:
                _write(scratch.sloped[column], weight, price, units, np.sign(slope))
                size = 0
                priority = -1 / weight if rows.whole[column] else 0.0
            else:
                while size <= units:
                    term = term_of(query.squared, price, size)
                    _write(choices[size], term, 0.0, weight * size, home + np.sign(slope) * size)
                    size += 1
        elif rows.low[row, column] < rows.high[row, column]:
            size = _list_cells(query, rows, row, column, most, choices)
        emptied = rows.empties[column]
        if emptied >= 0 and size > 1 and scratch.sizes[emptied] > 0:
            term, gain = choices[1, _TERM], choices[1, _GAIN]
            listed = scratch.choices[emptied]
            scratch.sizes[emptied] = _insert(
                listed, scratch.sizes[emptied], term, 0.0, gain, np.nan
            )
            size = 1
        elif emptied >= 0 and size > 1:
            priority = np.inf
        scratch.sizes[column] = size
        scratch.levels[column] = len(scratch.sizes)
        priorities[column] = priority
    return _order_columns(priorities, scratch)


@inline
def _order_columns(priorities: np.ndarray, scratch: Scratch) -> int:
    """Blanks come first, then lists by their greatest gain, and then counts by their weight."""
    depth = 0
    for column, size in enumerate(scratch.sizes):
        priority = priorities[column]
        if size:
            priority += scratch.choices[column, size - 1, _GAIN]
        if priority != 0:
            place = depth
            depth += 1
            while place and priorities[place - 1] < priority:
                priorities[place] = priorities[place - 1]
                scratch.order[place] = scratch.order[place - 1]
                place -= 1
            priorities[place] = priority
            scratch.order[place] = column
    for level in range(depth):
        scratch.levels[scratch.order[level]] = level
    return depth


@inline
def _next_corner(choices: np.ndarray, size: int, corner: int) -> int:
    """The next corner of the convex hull: the choice that adds gain at the least term for each."""
    least = np.inf
    following = corner + 1
    for other in range(corner + 1, size):
        gain = choices[other, _GAIN] - choices[corner, _GAIN]
        ratio = (_key(choices, other) - _key(choices, corner)) / gain
        if ratio <= least:
            least = ratio
            following = other
    return following


@inline
def _list_events(query: Query, depth: int, scratch: Scratch) -> int:
    """Fill in the events and the rates. Returns the number of events."""
    events = scratch.events
    count = 0
    for level in range(depth + 1):
        scratch.rates[level] = 0.0
    for column in range(len(scratch.sizes)):
        choices = scratch.choices[column]
        sloped = scratch.sloped[column]
        size = scratch.sizes[column]
        corner = 0
        while corner < (size - 1 if size else int(sloped[_ROOM] > 0)):
            following = _next_corner(choices, size, corner)
            rate = 0.0
            if size:
                term = _key(choices, following) - _key(choices, corner)
                gain = choices[following, _GAIN] - choices[corner, _GAIN]
            else:
                term = term_of(query.squared, sloped[_PRICE], sloped[_ROOM])
                gain = sloped[_WEIGHT] * sloped[_ROOM]
                if query.squared:
                    rate = sloped[_WEIGHT] ** 2 / (2 * sloped[_PRICE])
                for level in range(min(scratch.levels[column], depth) + 1):
                    scratch.rates[level] += rate
            multiplier = gain / rate if rate else term / gain
            place = count
            while place and events[place - 1, _MULTIPLIER] > multiplier:
                for field in range(5):
                    events[place, field] = events[place - 1, field]
                place -= 1
            _write(events[place], term, multiplier, gain, rate)
            events[place, _COLUMN] = column
            count += 1
            corner = following
    return count


@inline
def _relax(
    budgeted: bool, events: np.ndarray, levels: np.ndarray, level: int, rate: float, left: float
) -> tuple[float, float, int, float]:
    """Use up `left`, a sum of terms or a gain, in the columns from this level on.

    Returns their most gain or least term, the multiplier, the event that it stops at, and the
    share of that event which it takes. The term is infinite if they cannot gain that much.
    """
    term = gain = multiplier = 0.0
    if left <= 0:
        return 0.0, 0.0, 0, 0.0
    for index in range(len(events)):
        event = events[index]
        if levels[int(event[_COLUMN])] < level:
            continue
        multiplier = event[_MULTIPLIER]
        short = left - (term + rate * multiplier**2 / 2 if budgeted else gain + rate * multiplier)
        step = event[_TERM] if budgeted else event[_GAIN]
        share = 0.0
        if short <= 0 and rate > 0:
            multiplier = np.sqrt(2 * (left - term) / rate) if budgeted else (left - gain) / rate
        elif event[_RATE] == 0 and short <= step:
            share = short / step
        else:
            term += event[_TERM]
            gain += event[_GAIN]
            rate = _rate_after(events, levels, level, index, rate)
            continue
        gain += share * event[_GAIN] + rate * multiplier
        term += share * event[_TERM] + rate * multiplier**2 / 2
        return gain if budgeted else term, multiplier, index, share
    return gain if budgeted else term if gain >= left else np.inf, multiplier, len(events), 0.0


@inline
def _rate_after(
    events: np.ndarray, levels: np.ndarray, level: int, index: int, rate: float
) -> float:
    """The rate once this event is past. It is summed if subtracting would leave only rounding."""
    rest = rate - events[index, _RATE]
    return rest if rest >= 1e-3 * rate else _rate_from(events, levels, level, index + 1)


@inline
def _rate_from(events: np.ndarray, levels: np.ndarray, level: int, first: int) -> float:
    rate = 0.0
    for index in range(first, len(events)):
        if levels[int(events[index, _COLUMN])] >= level:
            rate += events[index, _RATE]
    return rate


@inline
def _relaxed_gain(
    events: np.ndarray, column: int, multiplier: float, stop: int, share: float
) -> float:
    """One column's part in what `_relax` found."""
    gain = 0.0
    for index in range(len(events)):
        if events[index, _COLUMN] == column:
            whole = events[index, _GAIN]
            part = events[index, _RATE] * multiplier + (share * whole if index == stop else 0.0)
            gain += whole if index < stop else min(part, whole)
    return gain


@inline
def _relaxed_choice(scratch: Scratch, column: int, gain: float) -> float:
    """The units, or the fractional place in its list, at which a column gains this much."""
    choices = scratch.choices[column]
    if not scratch.sizes[column]:
        return gain / scratch.sloped[column, _WEIGHT]
    place = 0
    while place < scratch.sizes[column] - 2 and choices[place + 1, _GAIN] <= gain:
        place += 1
    below = choices[place, _GAIN]
    return place + (gain - below) / (choices[place + 1, _GAIN] - below)


@inline
def _value_after(scratch: Scratch, column: int, units: float) -> float:
    return scratch.choices[column, 0, _VALUE] + scratch.sloped[column, _WAY] * units


@inline
def _choose(query: Query, scratch: Scratch, level: int, choice: float) -> None:
    """Settle this level's column, and add it to the sums of the next level."""
    column = scratch.order[level]
    before = scratch.sums[level]
    if scratch.sizes[column]:
        chosen = scratch.choices[column, int(choice)]
        term, fee, gain = chosen[_TERM], chosen[_FEE], chosen[_GAIN]
        before[_VALUE] = chosen[_VALUE]
    else:
        term = term_of(query.squared, scratch.sloped[column, _PRICE], choice)
        fee = 0.0
        gain = scratch.sloped[column, _WEIGHT] * choice
        before[_VALUE] = _value_after(scratch, column, choice)
    after = scratch.sums[level + 1]
    _write(after, before[_TERM] + term, before[_FEE] + fee, before[_GAIN] + gain, 0.0)


@inline
def _open_rate(events: np.ndarray, empties: np.ndarray, level: int, scratch: Scratch) -> float:
    """Fill in the open levels at a node, and return the rate of the columns that are still open."""
    rate = scratch.rates[level]
    for column, settled_at in enumerate(scratch.levels):
        scratch.open_levels[column] = settled_at
        if empties[column] >= 0 and settled_at < level and scratch.sums[settled_at, _VALUE] == 1:
            scratch.open_levels[empties[column]] = -1
            rate = -1.0
    return rate if rate >= 0 else _rate_from(events, scratch.open_levels, level, 0)


@inline
def _branch(
    query: Query,
    events: np.ndarray,
    empties: np.ndarray,
    depth: int,
    amount: float,
    ceiling: float,
    scratch: Scratch,
    best: np.ndarray,
) -> tuple[float, float]:
    """Write the best point. Returns its value, or `inf` if there is none, and a bound on it."""
    sizes, levels, cursors = scratch.sizes, scratch.levels, scratch.cursors
    work = query.work + 3 * depth
    best_value = bound = np.inf
    to_beat = np.inf if query.budgeted else ceiling
    level = 0
    entering = True
    _write(scratch.sums[0], 0.0, 0.0, 0.0, 0.0)
    while level >= 0:
        cursor = cursors[level]
        if entering:
            work -= 1
            entering = False
            sums = scratch.sums[level]
            term, fee, gain = sums[_TERM], sums[_FEE], sums[_GAIN]
            left = _terms_within(query, amount, fee) - term if query.budgeted else amount - gain
            rate = _open_rate(events, empties, level, scratch)
            more, multiplier, stop, share = _relax(
                query.budgeted, events, scratch.open_levels, level, rate, left
            )
            if query.budgeted:
                value = -gain - more if left >= 0 else np.inf
            else:
                value = total_cost(query.rooted, term + more, fee)
            if value >= to_beat or level == depth:
                bound = min(bound, value)
                if value < to_beat:
                    best_value = value
                    to_beat = value - query.tolerance * abs(value)
                    for column in range(len(sizes)):
                        if levels[column] < depth:
                            best[column] = scratch.sums[levels[column], _VALUE]
                        elif not sizes[column]:
                            part = _relaxed_gain(events, column, multiplier, stop, share)
                            units = _relaxed_choice(scratch, column, part)
                            best[column] = _value_after(scratch, column, units)
                elif level and not sizes[scratch.order[level - 1]]:
                    # A count's bound is convex in its units, so all beyond these are worse still.
                    cursors[level - 1, int(cursors[level - 1, _LAST])] = -1.0
                level -= 1
                continue
            column = scratch.order[level]
            part = _relaxed_gain(events, column, multiplier, stop, share)
            if empties[column] >= 0:  # The relaxation takes both. Half a slope's gain pays for it.
                part *= 2 * part > _relaxed_gain(events, empties[column], multiplier, stop, share)
            centre = _relaxed_choice(scratch, column, part)
            _write(cursor, value, centre, np.floor(centre), np.floor(centre) + 1)
            if scratch.open_levels[column] < 0:
                _write(cursor, value, 0.0, 0.0, -1.0)

        column = scratch.order[level]
        last = sizes[column] - 1 if sizes[column] else scratch.sloped[column, _ROOM]
        can_rise = 0 <= cursor[_UP] <= last
        can_fall = cursor[_DOWN] >= 0
        must_stop = work <= 0 or query.interrupted[0]
        if must_stop or cursor[_BOUND] >= to_beat or not (can_rise or can_fall):
            if can_rise or can_fall:
                bound = min(bound, cursor[_BOUND])
            level -= 1
            continue
        rising = can_rise and (not can_fall or cursor[_UP] + cursor[_DOWN] < 2 * cursor[_CENTRE])
        side = _UP if rising else _DOWN
        _choose(query, scratch, level, cursor[side])
        cursor[side] += 1 if rising else -1
        cursor[_LAST] = side
        level += 1
        entering = True
    # Choices that pass the ceiling by themselves were never listed.
    return best_value, bound if query.budgeted else min(bound, ceiling)
