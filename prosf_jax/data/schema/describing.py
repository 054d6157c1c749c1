"""Rules written out: as a file to start from, and in words for a report."""

import json
from collections.abc import Sequence

import pandas as pd

from prosf_jax._text import listing, printable
from prosf_jax.data.schema.columns import is_number
from prosf_jax.data.schema.defaults import Profile, default_category_rule, default_rule
from prosf_jax.data.schema.rulebook import RuleBook

_PREFACE = """\
# What people can change, and what that costs them. Pass this file as --rules.
# As written, it states what is guessed without it. Under each column, each on its own line:
#
#   frozen = true                 nobody can change it
#   lower = 0, upper = 100        its limits; inf or -inf for none
#   increase_only = true          or decrease_only = true
#   whole = true                  it moves by whole numbers
#   cost = 0.5                    the cost of one unit, or of switching category
#   cost_up = 2, cost_down = 0.1  if those differ
#   max_change = 5000             or max_relative_change = 0.2, for a fifth
#   cost_blank = 0.1              the cost of leaving it empty; inf forbids that
#   special = [-9, -7]            codes that are not quantities; nobody moves to or from them
#   category = true               all its numbers are only codes
#   order = ["low", "high"]       a category's levels, so that it moves in steps
#   improving = true              a change in it is real, and changes the outcome
#   monotone = "increasing"       or "decreasing" or "none": how a scorecard's points run with it
#   derived = "debt / income"     it follows other columns; remove its other lines
#   verify_cost = 5               the price of checking it for one applicant; inf if nobody can
#   label = "Yearly income"       its wording in the reasons for a rejection
#   known_in_advance = true       it is no leak, however well it predicts
#
# A table named ["*"] applies to every column that does not say otherwise.
#
# Acceptance is worth a cost of --reach, which is 3 by default. At the costs below, a standard
# deviation or a switch costs 1. Changes to several columns add up as the sides of a right triangle.
"""


def starter(frame: pd.DataFrame, book: RuleBook, warnings: Sequence[str] = ()) -> str:
    """A commented file that states `book`, and the rule that a frozen column would have."""
    comments = "".join(f"# {printable(warning)}\n" for warning in warnings)
    parts = [f"{comments}#\n{_PREFACE}" if comments else _PREFACE]
    for name, cells in frame.items():
        heading = f"[{json.dumps(name, ensure_ascii=not str(name).isprintable())}]"
        lines = [f"frozen = {json.dumps(name not in book.movable)}"]
        if name in book.derived:
            lines = [f"derived = {json.dumps(book.derived[name].text, ensure_ascii=False)}"]
        elif is_number(cells):
            rule = book.movable.get(name) or default_rule(cells)
            for key in "lower", "upper", "whole", "cost":
                if (value := getattr(rule, key)) is not None:
                    lines.append(f"{key} = {json.dumps(value).removesuffix('.0')}")
            if codes := Profile.of(cells).codes:
                lines.append(f"# special = {codes}")
        else:
            heading += f"  # {listing(list(cells.dropna().unique()), 5)}"
            lines.append("cost = 1")
        if name not in book.derived and (rule := default_category_rule(cells)).blankable:
            lines.append(f"cost_blank = {rule.cost_blank}")
        parts.append("\n".join([heading, *lines]) + "\n")
    return "\n".join(parts)


def rounded(value: float, digits: int = 3) -> str:
    """A number for reading: whole if it is large, and otherwise to a few significant digits."""
    return f"{value:,.0f}" if abs(value) >= 10 ** (digits - 1) else f"{value:.{digits}g}"
