"""Branch and bound on a multiple-choice knapsack, depth first, compiled by numba for the host.

Columns are settled one at a time, coarsest first. The bound on what the others can add is their
convex relaxation, in which a column may take a fraction of a choice. As the multiplier m on the
gain rises, the relaxation takes up each side of a column's convex hull at that side's term per
gain. A feature with a squared cost instead gains in proportion to m, until its room runs out. So
one pass over a sorted list of those events solves it.
"""

from typing import NamedTuple

import numpy as np

from prosf_jax._execution.kernels import inline, kernel

_MOST_LISTED = 8  # A count with more units than this in reach is relaxed as if it were continuous.
_BARRED = 1e29  # No choice with a term from here up is on offer.

_TERM, _FEE, _GAIN, _PICK = range(4)  # The fields of a choice, and of the sums so far.
_MULTIPLIER, _RATE, _COLUMN = _FEE, _PICK, 4  # Those of an event, beside its term and gain.
_WEIGHT, _PRICE, _ROOM = range(3)  # Those of a sloped feature.
_BOUND, _CENTRE, _DOWN, _UP, _LAST = range(5)  # Those of a level of the search.


class Question(NamedTuple):
    """As `Separable` and `Aim`; how many of the sloped features are counts; and when to stop."""

    squared: bool
    rooted: bool
    budgeted: bool
    counts: int
    tolerance: float
    work: int


class Scratch(NamedTuple):
    """Tables are the first columns, and sloped features the rest.

    Attributes:
        choices: Each column's list, by rising term and gain.
        sizes: The length of each list, or 0 for a column that has none.
        room: The units that each sloped feature may move by.
        order: The column that each level of the search settles.
        levels: The inverse of that. A continuous feature comes after them all.
        events: Of the relaxation, by rising multiplier.
        rates: From each level on, the gain per unit of multiplier before any room runs out.
        sums: Of the choices before each level, and the pick at that level.
        cursors: At each level, the node's bound, its relaxed pick, the next picks on each side of
            that, and the side that was taken last.
    """

    choices: np.ndarray
    sizes: np.ndarray
    room: np.ndarray
    order: np.ndarray
    levels: np.ndarray
    events: np.ndarray
    rates: np.ndarray
    sums: np.ndarray
    cursors: np.ndarray


def search_knapsacks(
    asked: Question, tables: np.ndarray, slopes: np.ndarray, amount: np.ndarray, ceiling: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each row: every column's choice or units, their cost or minus their gain, and its bound.

    Args:
        asked: What is sought.
        tables: Of shape (rows, columns, choices, 3): terms, fees and gains.
        slopes: Of shape (rows, features, 3): weights, prices and rooms, with the counts first.
        amount: The gain that is needed, or the budget.
        ceiling: No dearer move need be found. A row whose ceiling is 0 is skipped.
    """
    width, longest = tables.shape[1] + slopes.shape[1], max(tables.shape[2], _MOST_LISTED) + 1
    scratch = Scratch(
        np.empty((width, longest, 4)),
        np.empty(width, np.int64),
        np.empty(width),
        np.empty(width, np.int64),
        np.empty(width, np.int64),
        np.empty((width * longest, 5)),
        np.empty(width + 1),
        np.empty((width + 1, 4)),
        np.empty((width + 1, 5)),
    )
    picks, ends = np.zeros((len(amount), width)), np.zeros((len(amount), 2))
    given = (np.ascontiguousarray(own, float) for own in (tables, slopes, amount, ceiling))
    _solve_rows(asked, *given, scratch, picks, ends)
    return picks, ends[:, 0], ends[:, 1]


@kernel
def _solve_rows(
    asked: Question,
    tables: np.ndarray,
    slopes: np.ndarray,
    amount: np.ndarray,
    ceiling: np.ndarray,
    scratch: Scratch,
    picks: np.ndarray,
    ends: np.ndarray,
) -> None:
    for i in range(len(amount)):
        ends[i, 0] = 0.0 if asked.budgeted else np.inf
        if ceiling[i] > 0 and np.isfinite(amount[i]):
            depth = _list_choices(asked, tables[i], slopes[i], amount[i], ceiling[i], scratch)
            events = scratch.events[: _list_events(asked, slopes[i], depth, scratch)]
            ends[i, 0], ends[i, 1] = _branch(
                asked, slopes[i], events, depth, amount[i], ceiling[i], scratch, picks[i]
            )


@inline
def _within(asked: Question, budget: float, fees: float) -> float:
    """As `Separable.terms_within`."""
    return (budget - fees) * (abs(budget - fees) if asked.rooted else 1.0)


@inline
def _term(asked: Question, price: float, units: float) -> float:
    return price * units * (units if asked.squared else 1.0)


@inline
def _key(choices: np.ndarray, place: int) -> float:
    """A fee is added outside the square root, which costs at least as much as its square inside."""
    return choices[place, _TERM] + choices[place, _FEE] ** 2


@kernel
def _insert(
    choices: np.ndarray, size: int, term: float, fee: float, gain: float, pick: float
) -> int:
    """Add a choice to a list in which each gains more than all cheaper ones. Returns its size."""
    key, place = term + fee**2, 0
    while place < size and _key(choices, place) <= key:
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
    choices[place, _TERM], choices[place, _FEE] = term, fee
    choices[place, _GAIN], choices[place, _PICK] = gain, pick
    return size + place + 1 - rest


@kernel
def _list_choices(
    asked: Question,
    tables: np.ndarray,
    slopes: np.ndarray,
    amount: float,
    ceiling: float,
    scratch: Scratch,
) -> int:
    """Fill in the choices, rooms and order. Returns the number of columns to settle."""
    choices, sizes, room, order, levels, _, grains, _, _ = scratch
    most, depth = min(_within(asked, ceiling, 0.0), _BARRED), 0
    for column in range(len(sizes)):
        own, feature = choices[column], column - len(tables)
        own[0, _TERM] = own[0, _FEE] = own[0, _GAIN] = own[0, _PICK] = room[column] = 0.0
        size, grain, levels[column] = 1, 0.0, len(sizes)
        if feature < 0:
            for pick in range(tables.shape[1]):
                term, fee = tables[column, pick, _TERM], tables[column, pick, _FEE]
                if term + fee**2 <= most and tables[column, pick, _GAIN] > 0:
                    size = _insert(own, size, term, fee, tables[column, pick, _GAIN], float(pick))
        elif slopes[feature, _WEIGHT] > 0:
            weight, price = slopes[feature, _WEIGHT], slopes[feature, _PRICE]
            units = np.sqrt(most / price) if asked.squared else most / price
            units = min(units, slopes[feature, _ROOM], 1e12)
            units = units if asked.budgeted else min(units, np.ceil(amount / weight))
            if feature >= asked.counts:
                size, room[column] = 0, units
            elif units >= _MOST_LISTED + 1:
                size, room[column], grain = 0, np.floor(units), -1 / weight
            else:
                for count in range(int(units)):
                    step = count + 1.0
                    size = _insert(own, size, _term(asked, price, step), 0.0, weight * step, step)
        sizes[column] = size
        if size:
            grain = own[size - 1, _GAIN]
        if grain != 0:  # Lists come first, by their greatest gain, and then counts by their weight.
            place = depth
            depth += 1
            while place and grains[place - 1] < grain:
                grains[place], order[place] = grains[place - 1], order[place - 1]
                place -= 1
            grains[place], order[place] = grain, column
    for level in range(depth):
        levels[order[level]] = level
    return depth


@kernel
def _list_events(asked: Question, slopes: np.ndarray, depth: int, scratch: Scratch) -> int:
    """Fill in the events and the rates. Returns the number of events."""
    choices, sizes, room, _, levels, events, rates, _, _ = scratch
    count = 0
    for level in range(depth + 1):
        rates[level] = 0.0
    for column in range(len(sizes)):
        own, at, feature = choices[column], 0, column - len(sizes) + len(slopes)
        while at < (sizes[column] - 1 if sizes[column] else int(room[column] > 0)):
            multiplier, term, gain, rate, corner = np.inf, 0.0, 0.0, 0.0, at + 1
            for other in range(at + 1, sizes[column]):
                dearer, more = _key(own, other) - _key(own, at), own[other, _GAIN] - own[at, _GAIN]
                if dearer / more <= multiplier:
                    multiplier, term, gain, corner = dearer / more, dearer, more, other
            if not sizes[column]:
                weight, price = slopes[feature, _WEIGHT], slopes[feature, _PRICE]
                term, gain = _term(asked, price, room[column]), weight * room[column]
                rate = weight**2 / (2 * price) if asked.squared else 0.0
                multiplier = gain / rate if asked.squared else term / gain
                for level in range(min(levels[column], depth) + 1):
                    rates[level] += rate
            place, count, at = count, count + 1, corner
            while place and events[place - 1, _MULTIPLIER] > multiplier:
                for field in range(5):
                    events[place, field] = events[place - 1, field]
                place -= 1
            events[place, _TERM], events[place, _GAIN], events[place, _RATE] = term, gain, rate
            events[place, _MULTIPLIER], events[place, _COLUMN] = multiplier, column
    return count


@kernel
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
        if levels[int(events[index, _COLUMN])] < level:
            continue
        multiplier, more_term, more_gain = (
            events[index, _MULTIPLIER],
            events[index, _TERM],
            events[index, _GAIN],
        )
        short = left - (term + rate * multiplier**2 / 2 if budgeted else gain + rate * multiplier)
        step, share = more_term if budgeted else more_gain, 0.0
        if short <= 0 and rate > 0:
            multiplier = np.sqrt(2 * (left - term) / rate) if budgeted else (left - gain) / rate
        elif events[index, _RATE] == 0 and short <= step:
            share = short / step
        else:
            term, gain = term + more_term, gain + more_gain
            rate = max(rate - events[index, _RATE], 0.0)
            continue
        gain += share * more_gain + rate * multiplier
        term += share * more_term + rate * multiplier**2 / 2
        return gain if budgeted else term, multiplier, index, share
    return gain if budgeted else term if gain >= left else np.inf, multiplier, len(events), 0.0


@inline
def _relaxed_gain(
    events: np.ndarray, column: int, multiplier: float, stop: int, share: float
) -> float:
    """One column's part in what `_relax` found."""
    gain = 0.0
    for index in range(len(events)):
        if events[index, _COLUMN] == column:
            whole = events[index, _GAIN]
            part = events[index, _RATE] * multiplier + share * whole * (index == stop)
            gain += whole if index < stop else min(part, whole)
    return gain


@kernel
def _branch(
    asked: Question,
    slopes: np.ndarray,
    events: np.ndarray,
    depth: int,
    amount: float,
    ceiling: float,
    scratch: Scratch,
    picks: np.ndarray,
) -> tuple[float, float]:
    """Write the best picks. Returns their value, or `inf` if there are none, and a bound on it."""
    choices, sizes, room, order, levels, _, rates, sums, cursors = scratch
    first_sloped, found, work = len(sizes) - len(slopes), np.inf, asked.work + 3 * depth
    to_beat, bound, level, entering = np.inf if asked.budgeted else ceiling, np.inf, 0, True
    sums[0, _TERM] = sums[0, _FEE] = sums[0, _GAIN] = 0.0
    while level >= 0:
        term, fee, gain = sums[level, _TERM], sums[level, _FEE], sums[level, _GAIN]
        if entering:
            work, entering = work - 1, False
            left = _within(asked, amount, fee) - term if asked.budgeted else amount - gain
            more, multiplier, stop, share = _relax(
                asked.budgeted, events, levels, level, rates[level], left
            )
            if asked.budgeted:
                value = -gain - more if left >= 0 else np.inf
            else:
                value = (np.sqrt(term + more) if asked.rooted else term + more) + fee
            if value >= to_beat or level == depth:
                bound = min(bound, value)
                if value < to_beat:
                    found, to_beat = value, value - asked.tolerance * abs(value)
                    for column in range(len(sizes)):
                        if levels[column] < depth:
                            picks[column] = sums[levels[column], _PICK]
                        elif room[column] > 0:
                            own = _relaxed_gain(events, column, multiplier, stop, share)
                            picks[column] = own / slopes[column - first_sloped, _WEIGHT]
                elif level and not sizes[order[level - 1]]:
                    # A count's bound is convex in its units, so all beyond these are worse still.
                    cursors[level - 1, int(cursors[level - 1, _LAST])] = -1.0
                level -= 1
                continue
            column = order[level]
            centre = _relaxed_gain(events, column, multiplier, stop, share)
            if sizes[column]:
                place = 0
                while place < sizes[column] - 2 and choices[column, place + 1, _GAIN] <= centre:
                    place += 1
                low, high = choices[column, place, _GAIN], choices[column, place + 1, _GAIN]
                centre = place + (centre - low) / (high - low)
            else:
                centre /= slopes[column - first_sloped, _WEIGHT]
            cursors[level, _BOUND], cursors[level, _CENTRE] = value, centre
            cursors[level, _DOWN], cursors[level, _UP] = np.floor(centre), np.floor(centre) + 1

        column, down, up = order[level], cursors[level, _DOWN], cursors[level, _UP]
        can_rise = 0 <= up <= (sizes[column] - 1 if sizes[column] else room[column])
        if work <= 0 or cursors[level, _BOUND] >= to_beat or not (can_rise or down >= 0):
            bound = min(bound, cursors[level, _BOUND]) if can_rise or down >= 0 else bound
            level -= 1
            continue
        rising = can_rise and (down < 0 or up + down < 2 * cursors[level, _CENTRE])
        side, pick = (_UP, up) if rising else (_DOWN, down)
        cursors[level, side], cursors[level, _LAST] = pick + (1 if rising else -1), side
        if sizes[column]:
            chosen = choices[column, int(pick)]
            term, fee, gain = term + chosen[_TERM], fee + chosen[_FEE], gain + chosen[_GAIN]
            pick = chosen[_PICK]
        else:
            sloped = slopes[column - first_sloped]
            term, gain = term + _term(asked, sloped[_PRICE], pick), gain + sloped[_WEIGHT] * pick
        sums[level, _PICK], level, entering = pick, level + 1, True
        sums[level, _TERM], sums[level, _FEE], sums[level, _GAIN] = term, fee, gain
    # Choices that pass the ceiling by themselves were never listed.
    return found, bound if asked.budgeted else min(bound, ceiling)
