"""A table's applicants under any rules and levers, by listing every move of each.

It shares no code with the library. The columns that can move are `cards`, `late` and `housing`.
"""

from functools import cache
from itertools import product

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tests.support.enumeration import GROUPS, SHARES
from tests.support.individuals import choose, good_after

MOVABLE = "cards", "late", "housing"


def every_move(frame, rules):
    """The rows at each point of a grid, and each column's (rows, points) cost of getting there."""
    lates = [*range(6), *([np.nan] if "cost_blank" in rules["late"] else [])]
    grid = product(range(8), lates, sorted(set(frame.housing)))
    points = pd.DataFrame(grid, columns=MOVABLE)
    before = frame.loc[frame.index.repeat(len(points))].reset_index(drop=True)
    after = before.assign(**{name: np.tile(points[name], len(frame)) for name in MOVABLE})
    is_held = (before.late == -9) | before.late.isna()  # Nobody leaves a code or an empty cell.
    after = _completed(after.assign(late=after.late.mask(is_held, before.late)))
    costs = {name: _cost(before[name], after[name], rules[name]) for name in MOVABLE}
    return after, {name: cost.reshape(len(frame), -1) for name, cost in costs.items()}


def _completed(rows):
    return rows.assign(surplus=rows.cards - rows.late) if "surplus" in rows else rows


def _cost(old, new, rule):
    if "order" in rule:
        old, new = (cells.map(rule["order"].index).astype(int) for cells in (old, new))
    changed = ((old != new) & old.notna()).to_numpy()
    if rule.get("frozen") or rule.get("verified"):
        return np.where(changed, np.inf, 0.0)
    if old.dtype.kind not in "if":
        return rule["cost"] * changed
    step = (new - old).to_numpy()
    barred = np.abs(step) > rule.get("max_change", np.inf)
    barred |= np.abs(step) > rule.get("max_relative_change", 1e9) * (np.abs(old) + 1e-6)
    barred |= (step < 0) & rule.get("increase_only", False)
    barred |= (new > rule.get("upper", np.inf)).to_numpy() & (step > 0)
    price = np.where(step > 0, rule["cost"], rule.get("cost_down", rule["cost"]))
    moving = np.where(barred, np.inf, price * np.abs(step))
    return np.where(new.isna(), rule.get("cost_blank", 0) * old.notna(), moving)


def _numbers(rows, frame):
    """With an indicator for each level of `housing` in `frame`."""
    levels = {level: rows.housing == level for level in sorted(set(frame.housing))}
    return rows.drop(columns="housing").assign(**levels).astype(float)


def _logistic(rows, labels):
    return make_pipeline(StandardScaler(), LogisticRegression(tol=1e-7)).fit(rows, labels)


def _guessed_margins(secret, margin, frame, moved, rules):
    """The (rows, points) margins that people expect, from the draws of seed 0."""
    (name, amount), random = *secret.items(), np.random.default_rng(0)
    standing = margin(frame)[:, np.newaxis]
    real = margin(moved).reshape(len(frame), -1)
    if name == "cutoff":
        errors = amount * standing.std() * random.normal(size=standing.shape)
        return real - np.where(standing < 0, np.maximum(errors, standing), 0)
    before = frame.loc[frame.index.repeat(real.shape[1])].reset_index(drop=True)
    movable = [column for column in MOVABLE if not rules[column].get("frozen")]
    if name == "weights":
        changes = [{column: moved[column].fillna(before[column])} for column in movable]
        if "cost_blank" in rules["late"]:
            changes.append({"late": before.late.mask(moved.late.isna())})
        factors = np.exp(amount * random.normal(size=(len(frame), len(changes))))
        alone = (margin(_completed(before.assign(**change))) for change in changes)
        gains = np.stack([after.reshape(real.shape) - standing for after in alone], axis=2)
        return standing + np.sum(gains * factors[:, np.newaxis], axis=2)
    mean_late = frame.late[frame.late >= 0].mean()
    seen, asked = (
        _numbers(rows, frame).replace({"late": {-9: mean_late, np.nan: mean_late}}).to_numpy()
        for rows in (frame, before.assign(**moved[movable]))
    )
    known = _numbers(frame, frame).replace({"late": {-9: np.nan}})
    scaler = StandardScaler().fit(known.to_numpy())
    seen, asked = scaler.transform(seen), scaler.transform(asked)
    samples = random.integers(len(frame), size=(128, amount))
    guesses = np.full(real.shape, -1.0)
    drawn = random.integers(128, size=len(frame))
    for index in set(drawn):
        if len(set(decisions := standing[samples[index], 0] >= 0)) == 2:
            line = LogisticRegression(tol=1e-7).fit(seen[samples[index]], decisions)
            points = asked.reshape(*real.shape, -1)[drawn == index]
            guesses[drawn == index] = points @ line.coef_[0] + line.intercept_
    return guesses


@cache
def _choice(reach, group, costs, honest, checks):
    """0 to stay, 1 for the cheapest honest move that passes, and 2 for the cheapest of all."""
    agent = reach
    if group is not None:
        agent = {"cost_weight": reach**-0.7, "noise": 0.05, "kappa": group[0], "gamma": group[1]}
    return choose(agent, np.array([0, *costs]), np.arange(3) > 0, [True, True, honest], checks)


def simulate(
    margin, frame, good, rules, reaches, checks=None, secret=None, known=None, measured=None
):
    """Each row's chances of approval and of both errors, with a reach drawn from `reaches`.

    `margin(rows)` is at least 0 for the approved. `known` are the rows and labels that tell how
    much a real improvement helps. `measured` people are rational, with these shares and multiples
    of the reach.
    """
    moved, terms = every_move(frame, rules)
    costs = np.sqrt(sum(term**2 for term in terms.values()))
    passes = margin(moved).reshape(costs.shape) >= 0
    believed = passes if not secret else _guessed_margins(secret, margin, frame, moved, rules) >= 0
    honest = np.all([terms[n] == 0 for n in MOVABLE if not rules[n].get("improving")], axis=0)
    late = moved.late.to_numpy().reshape(costs.shape)
    odds, effect = np.zeros(len(frame)), 0.0
    if rules["late"].get("improving"):
        outcome = _logistic(_numbers(known[0], frame), known[1])
        odds = outcome.decision_function(_numbers(frame, frame))
        effect = outcome[1].coef_[0, 1] / outcome[0].scale_[1]
    chances = np.zeros((len(frame), 3))
    types = [(share, group, 1) for share, group in zip(SHARES, [None, *GROUPS], strict=True)]
    if measured:
        types = [(share, None, multiple) for share, multiple in measured]
    for row, reach, (share, group, multiple) in product(range(len(frame)), reaches, types):
        stay = costs[row].argmin()
        any_way = np.where(believed[row], costs[row], np.inf)
        honest_way = np.where(honest[row], any_way, np.inf)
        moves = stay, honest_way.argmin(), any_way.argmin()
        choice, caught = 0, 0.0
        if not believed[row, stay]:
            least = honest_way.min(), any_way.min()
            choice, caught = _choice(multiple * reach, group, least, honest[row, moves[2]], checks)
        approved = passes[row, moves[choice]] * (1 - caught)
        rise = effect and effect * (late[row, moves[choice]] - late[row, stay])
        deserves = good_after(good[row], odds[row], odds[row] + rise) if rise else good[row] * 1.0
        events = approved, approved * (1 - deserves), (1 - approved) * deserves
        chances[row] += share * np.array(events) / len(reaches)
    return chances
