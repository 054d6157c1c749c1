"""Any exportable model as a sum of branching terms, from which SQL and PMML are both written."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from prosf_jax._text import EMPTY
from prosf_jax.tabular.boosted import BoostedTrees, Branch
from prosf_jax.tabular.exporters.spellings import Spellings
from prosf_jax.tabular.importers.imported import ImportedTrees
from prosf_jax.tabular.model import TabularModel
from prosf_jax.tabular.scorecard import PerLevel, PerUnit, Scorecard, short_edge


class Inequality(NamedTuple):
    """A number's cell, then the `operator`, then the `value`."""

    operator: str
    value: float


class Condition(NamedTuple):
    """It holds if a cell passes all the comparisons of any of the `ranges`, or is among `levels`.

    For a number, it may also hold if the cell is `empty`.
    """

    column: str
    ranges: tuple[tuple[Inequality, ...], ...] = ()
    levels: tuple[str, ...] = ()
    empty: bool = False


class Slope(NamedTuple):
    """So many `points` for each unit of a column, or of its signed `log(1 + size)`."""

    column: str
    points: float
    log: bool


class Cases(NamedTuple):
    """The first of the `cases` whose condition holds, or else what comes `otherwise`."""

    cases: list[tuple[Condition, "Node"]]
    otherwise: "Node"


Node = float | Slope | Cases
"""NaN stands for a cell that has no score."""


class SumOfTerms(NamedTuple):
    """`spellings` has those of each category. With `is_logit`, the score is the sum's sigmoid."""

    intercept: float
    terms: list[Node]
    spellings: dict[str, Spellings]
    is_logit: bool = False


def as_sum(model: TabularModel) -> SumOfTerms:
    card = model.card
    is_imported_card = model.is_imported and isinstance(card, Scorecard)
    spellings = {}
    for name, levels in model.levels.items():
        covers_missing = is_imported_card and "" in levels
        spellings[name] = Spellings.of(levels, EMPTY | {"missing"} if covers_missing else EMPTY)
    if isinstance(card, Scorecard):
        terms: list[Node] = [_of_term(card, name, spellings) for name in card.terms]
        return SumOfTerms(card.intercept, terms, spellings)
    if isinstance(card, BoostedTrees):
        return SumOfTerms(card.intercept, [_of_branch(t, spellings) for t in card.trees], spellings)
    if isinstance(card, ImportedTrees):
        trees = [_of_node(card, int(root), spellings) for root in card.trees.nodes.roots]
        return SumOfTerms(card.trees.bias, trees, spellings, is_logit=True)
    raise ValueError(
        "this model came as PMML, which is not converted. Run that file in your engine, and accept "
        f"scores {'up to' if model.accept_below else 'from'} {model.cutoff:.15g}"
    )


def between(low: float, high: float) -> tuple[Inequality, ...]:
    """For `[low, high)`. No number fails to be at least the least one."""
    ends = [_at_edge(low, ">=", ">")] if low > -np.inf else []
    ends += [_at_edge(high, "<", "<=")] if high < np.inf else []
    return tuple(ends or [Inequality(">=", -float(np.finfo(float).max))])


def _at_edge(edge: float, at: str, just_past: str) -> Inequality:
    number, is_past = short_edge(edge)
    return Inequality(just_past if is_past else at, number)


def _of_term(card: Scorecard, name: str, spellings: dict[str, Spellings]) -> Cases:
    term = card.terms[name]
    cases: list[tuple[Condition, Node]]
    if isinstance(term, PerLevel):
        shown = spellings[name].shown
        cases = [(Condition(name, levels=(shown(k),)), worth) for k, worth in term.points.items()]
        return Cases(cases, card.unlisted_points(term))
    cases = [(Condition(name, empty=True), term.missing)]
    for code, worth in term.special.items():
        cases.append((Condition(name, ((Inequality("=", code),),)), worth))
    if isinstance(term, PerUnit):
        return Cases(cases, Slope(name, term.points, term.log))
    cases += [(Condition(name, (between(low, high),)), worth) for low, high, worth in term.ranges()]
    return Cases(cases, np.nan)


def _of_branch(branch: Branch, spellings: dict[str, Spellings]) -> Node:
    if not isinstance(branch, dict):
        return float(branch)
    name = branch["column"]
    if "level" in branch:
        condition = Condition(name, levels=(spellings[name].shown(branch["level"]),))
    else:
        condition = Condition(name, (between(branch["at_least"], np.inf),), empty=branch["missing"])
    yes, no = (_of_branch(branch[side], spellings) for side in ("yes", "no"))
    return Cases([(condition, yes)], no)


def _of_node(card: ImportedTrees, node: int, spellings: dict[str, Spellings]) -> Node:
    """Splits on one column that follow each other become one choice, so that no branch repeats."""
    nodes = card.trees.nodes
    column = nodes.input[node]
    if column < 0:
        return float(card.trees.values[node])
    name = card.trees.names[column]

    def target(value: float) -> int:
        at = node
        while nodes.input[at] == column:
            at = int(nodes.targets(at, np.array(value)))
        return at

    def stretches(at: int, low: float, high: float) -> Iterator[tuple[int, float, float]]:
        if low < high and nodes.input[at] != column:
            yield int(at), low, high
        elif low < high:
            with np.errstate(over="ignore"):
                edge = float(np.nextafter(nodes.threshold[at], np.inf))
            yield from stretches(nodes.children[at, 0], low, min(high, edge))
            yield from stretches(nodes.children[at, 1], max(low, edge), high)

    if_empty = target(np.nan)
    members = defaultdict(list)
    if (levels := card.levels_of(name)) is not None:
        for code, level in enumerate(levels):
            members[target(code)].append(spellings[name].shown(level))
        members[if_empty] += [spellings[name].empty, spellings[name].other]
        conditions = {at: Condition(name, levels=tuple(some)) for at, some in members.items()}
    else:
        ranges: dict[int, list[tuple[Inequality, ...]]] = {if_empty: []}
        for at, low, high in stretches(node, -np.inf, np.inf):
            ranges.setdefault(at, []).append(between(low, high))
        conditions = {
            at: Condition(name, tuple(r), empty=at == if_empty) for at, r in ranges.items()
        }
    # The largest branch comes last, where SQL need not nest it. Some parsers nest only 20 deep.
    cases = [(condition, _of_node(card, at, spellings)) for at, condition in conditions.items()]
    cases.sort(key=lambda case: _size(case[1]))
    return Cases(cases[:-1], cases[-1][1]) if len(cases) > 1 else cases[0][1]


def _size(node: Node) -> int:
    if not isinstance(node, Cases):
        return 1
    return _size(node.otherwise) + sum(_size(branch) for _, branch in node.cases)


def flattened(choice: Cases) -> Cases:
    """With the cases of what comes otherwise among its own."""
    if not isinstance(choice.otherwise, Cases):
        return choice
    rest = flattened(choice.otherwise)
    return Cases(choice.cases + rest.cases, rest.otherwise)
