"""A model as one SELECT statement."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
from sqlglot import exp

from prosf_jax._text import EMPTY
from prosf_jax.tabular.exporters.branches import Cases, Condition, Node, Slope, as_sum, flattened
from prosf_jax.tabular.exporters.spellings import Spellings, unused_name
from prosf_jax.tabular.model import TabularModel
from prosf_jax.tabular.scorecard import Scorecard

Expression = exp.Expr

_OPERATORS: dict[str, Callable[..., Expression]] = {
    "<": exp.LT,
    "<=": exp.LTE,
    "=": exp.EQ,
    ">=": exp.GTE,
    ">": exp.GT,
}
_MOST_IN_SUM = 500  # SQLite and DuckDB refuse an expression that is 1,000 deep.


def as_sql(
    model: TabularModel, table: str, dialect: str | None, kept: Sequence[str], chance: bool
) -> str:
    """It cleans the cells, adds up their points, and decides. A row with no score gets NULL."""
    total = as_sum(model)
    copies = [unused_name(f"kept {place + 1}", model.card.numeric) for place in range(len(kept))]
    cleaned: dict[str, Expression] = {
        copy: _column("applicant", name) for copy, name in zip(copies, kept, strict=True)
    }
    for name in model.card.numeric:
        cell = _column("applicant", name)
        if name in total.spellings:
            cleaned[name] = _as_level(cell, total.spellings[name])
        else:
            # PostgreSQL casts a truth only to text. SQLite's text of a number loses digits.
            is_binary = name in model.usual and set(model.usual[name][1:]) <= {0, 1}
            by_text = dialect == "postgres" or (dialect is None and is_binary)
            cleaned[name] = _as_number(cell, model.missing, by_text)
    cells = _select(cleaned, _table(table).as_("applicant"))

    terms = list(map(_node, total.terms))
    intercept = _number(total.intercept)
    if isinstance(model.card, Scorecard):  # In the order in which `predict` adds, for ties.
        points = _sum([intercept, *terms])
    else:
        points = exp.Add(this=intercept, expression=exp.Paren(this=_sum(terms)))
    sums = {copy: _column("cells", copy) for copy in copies} | {"total": points}
    summed = _select(sums, cells.subquery("cells"))

    added = _column("summed", "total")
    score = _sigmoid(added) if total.is_logit else added
    accepts, rejects = ("<=", ">") if model.accept_below else (">=", "<")
    decision = exp.Case()
    for operator, answer in (accepts, 1), (rejects, 0):
        decision = decision.when(_compared(score, operator, model.cutoff), _number(answer))
    results = [
        exp.alias_(_column("summed", c), _quoted(n)) for c, n in zip(copies, kept, strict=True)
    ]
    results += [exp.alias_(score, "score"), exp.alias_(decision, "decision")]
    if chance:
        intercept_of_odds, slope = model.known_odds
        log_odds = _number(-intercept_of_odds) + _number(-slope) * added
        results.append(exp.alias_(_sigmoid(log_odds), "chance_of_default"))
    query = exp.Select(expressions=results).from_(summed.subquery("summed", copy=False), copy=False)
    if dialect == "tsql":  # Its plain strings are not Unicode.
        for text in [literal for literal in query.find_all(exp.Literal) if literal.is_string]:
            text.replace(exp.National(this=text.this))
    return query.sql(dialect or "postgres", pretty=True, copy=False) + "\n"


def _quoted(name: str) -> exp.Identifier:
    return exp.Identifier(this=name, quoted=True)


def _table(name: str) -> exp.Table:
    """Points divide its name from those of its schema and its catalogue."""
    parts = map(_quoted, reversed(name.rsplit(".", 2)))
    return exp.Table(**dict(zip(("this", "db", "catalog"), parts, strict=False)))


def _column(table: str, name: str) -> exp.Column:
    """With its table, since SQLite takes a bare name that it lacks for a string."""
    return exp.Column(this=_quoted(name), table=exp.to_identifier(table))


def _select(columns: dict[str, Expression], source: Expression) -> exp.Select:
    named = [exp.Alias(this=value, alias=_quoted(name)) for name, value in columns.items()]
    return exp.Select(expressions=named).from_(source, copy=False)


def _number(value: float) -> Expression:
    """With an exponent, a fraction is read in double precision, and not as a decimal."""
    if np.isnan(value):
        return exp.Null()
    text = repr(float(value))
    is_small_whole = value % 1 == 0 and abs(value) < 1e9
    return exp.Literal.number(
        int(value) if is_small_whole else text if "e" in text else f"{text}e0"
    )


def _among(cell: Expression, texts: Sequence[str]) -> Expression:
    return exp.In(this=cell.copy(), expressions=list(map(exp.Literal.string, texts)))


def _trimmed(cell: Expression) -> Expression:
    return exp.Trim(this=exp.cast(cell, "text"))


def _as_number(cell: Expression, missing: float | None, by_text: bool) -> Expression:
    word = exp.Lower(this=_trimmed(cell))
    number = exp.Case().when(_among(word, sorted(EMPTY)), exp.Null())
    number = number.when(_among(word, ["true"]), _number(1)).when(
        _among(word, ["false"]), _number(0)
    )
    number = number.else_(exp.cast(word if by_text else cell, "double"))
    return number if missing is None else exp.Nullif(this=number, expression=_number(missing))


def _as_level(cell: Expression, spellings: Spellings) -> Expression:
    text = exp.Literal.string
    cases = [exp.If(this=cell.is_(exp.Null()), true=text(spellings.empty))]
    cases += [exp.If(this=_among(_trimmed(cell), [k]), true=text(k)) for k in spellings.exact]
    by_level = defaultdict(list)
    for spelling, level in spellings.folded.items():
        by_level[level].append(spelling)
    word = exp.Lower(this=_trimmed(cell))
    cases += [exp.If(this=_among(word, words), true=text(k)) for k, words in by_level.items()]
    return exp.Case(ifs=cases, default=text(spellings.other))


def _compared(cell: Expression, operator: str, value: float) -> Expression:
    return _OPERATORS[operator](this=cell.copy(), expression=_number(value))


def _condition(condition: Condition) -> Expression:
    cell = _column("cells", condition.column)
    if condition.levels:
        return _among(cell, condition.levels)
    ranges = ([_compared(cell, *end) for end in ends] for ends in condition.ranges)
    ways: list[Expression] = [exp.and_(*ends, copy=False) for ends in ranges]
    return exp.or_(*ways, *([cell.is_(exp.Null())] if condition.empty else []), copy=False)


def _node(node: Node) -> Expression:
    if isinstance(node, Cases):
        cases, otherwise = flattened(node)
        ifs = [exp.If(this=_condition(when), true=_node(then)) for when, then in cases]
        return exp.Case(ifs=ifs, default=_node(otherwise))
    if not isinstance(node, Slope):
        return _number(node)
    value: Expression = _column("cells", node.column)
    if node.log:
        value = exp.Sign(this=value.copy()) * exp.Ln(this=_number(1) + exp.Abs(this=value))
    return _number(node.points) * value


def _sum(terms: list[Expression]) -> Expression:
    if len(terms) > _MOST_IN_SUM:
        starts = range(0, len(terms), _MOST_IN_SUM)
        return _sum([exp.Paren(this=_sum(terms[at : at + _MOST_IN_SUM])) for at in starts])
    first, *others = terms  # PostgreSQL would otherwise add them as exact decimals.
    start: Expression = exp.cast(first, "double", copy=False)
    return reduce(lambda left, right: exp.Add(this=left, expression=right), others, start)


def _sigmoid(value: Expression) -> Expression:
    """Some databases fail on an exponential that overflows."""
    least, most = _number(-700), _number(700)
    is_low, is_high = _compared(value, "<", -700), _compared(value, ">", 700)
    limited = exp.Case().when(is_low, least).when(is_high, most).else_(value)
    return _number(1) / (_number(1) + exp.Exp(this=exp.Neg(this=limited)))
