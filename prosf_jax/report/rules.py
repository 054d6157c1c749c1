"""A column's rule in words, and what the reach comes to in its own units."""

import numpy as np

from prosf_jax.data.schema.columns import Column
from prosf_jax.data.schema.describing import rounded
from prosf_jax.data.schema.encoding import Category, Encoder, Number
from prosf_jax.report.model_notes import RuleKind
from prosf_jax.report.note import Kind, Note
from prosf_jax.report.records import GamedColumn


class InUnits(Kind):
    MOST = "Most people would {verb} {name} by up to {usual}, and some by {furthest}."
    ALL = "Most people would {verb} {name} by up to {usual}."
    FEW = "Most people would not {verb} {name}, but some would, by up to {furthest}."
    NONE = "Nobody would {verb} {name}."
    SWITCH = "About {share:.0%} of people would {verb} {name}."


def rules_in_words(encoder: Encoder) -> dict[str, Note]:
    book, priced = encoder.book, encoder.priced
    words = {}
    for name in (part.name for part in encoder.parts):
        if name in book.derived:
            words[name] = RuleKind.FOLLOWS(formula=book.derived[name].text.replace("`", ""))
        elif name not in priced:
            words[name] = RuleKind.FROZEN()
        else:
            terms = _terms(priced[name], numeric=name not in encoder.categories)
            if priced[name].blankable:
                terms.append(f"leaving it blank costs {priced[name].cost_blank:.3g}")
            if priced[name].improving:
                terms.append("really improves")
            if codes := book.special.get(name):
                terms.append(f"never to or from {', '.join(f'{code:g}' for code in codes)}")
            if (price := book.about(name).verify_cost) is not None:
                terms.append(
                    "cannot be verified" if np.isinf(price) else f"a check costs {price:g}"
                )
            words[name] = RuleKind.MOVES(terms="; ".join(terms))
    return words


def _terms(rule: Column, *, numeric: bool) -> list[str]:
    cost = rule.cost or 1.0
    if not numeric and not rule.order:
        switches = f"switches, at a cost of {cost:.3g}"
        return [switches, "may be filled in"] if rule.fillable else [switches]
    way = "rises only" if rule.increase_only else "falls only" if rule.decrease_only else "moves"
    share = 100 * rule.max_relative_change
    limits = {
        f"along {' < '.join(rule.order)}": rule.order,
        f"at least {rule.lower:,.10g}": np.isfinite(rule.lower),
        f"at most {rule.upper:,.10g}": np.isfinite(rule.upper),
        f"by no more than {rule.max_change:,.10g}": np.isfinite(rule.max_change),
        f"by no more than {share:.3g}%": np.isfinite(share),
        "whole numbers": rule.whole,
    }

    def priced(change: str, step: str, price: float) -> str:
        if rule.order:
            return f"a {step} costs {price:.3g}"
        if rule.log:
            return f"a {change} by a factor of about {np.exp(1 / price):.3g} costs 1"
        return f"a {change} of {rounded(1 / price)} costs 1"

    prices = priced("change", "step", cost)
    if rule.cost_down is not None:
        prices = (
            f"{priced('rise', 'step up', cost)}, and {priced('fall', 'step down', rule.cost_down)}"
        )
    return [", ".join([way, *(text for text, holds in limits.items() if holds)]), prices]


def reach_in_units(
    encoder: Encoder, travels: np.ndarray, shares: np.ndarray, gamed: list[GamedColumn]
) -> dict[str, Note]:
    """For each movable column, how far people would change it alone to be accepted."""
    usual = np.quantile(travels, 0.5, weights=shares, method="inverted_cdf")
    is_lowered = {line["column"]: (line["median"] or 0) < 0 for line in gamed}
    sentences = {}
    for part in encoder.parts:
        if part.rule is None or not part.can_move:
            continue
        if isinstance(part, Category) and not part.rule.order:
            verb = "change" if part.rule.improving else "misstate"
            share = shares @ (travels >= part.price)
            sentences[part.name] = InUnits.SWITCH(share=share, verb=verb, name=part.name)
        else:
            falls = is_lowered.get(part.name, part.rule.decrease_only)
            sentences[part.name] = _in_units(part, falls, usual, travels.max())
    return sentences


def _in_units(part: Number | Category, falls: bool, usual: float, furthest: float) -> Note:
    rule = part.rule
    assert rule is not None
    verbs = ("raise", "lower") if rule.improving else ("overstate", "understate")
    span = len(rule.order) - 1 if rule.order else rule.upper - rule.lower

    def change(travel: float) -> str | None:
        size = travel / (part.price_down if falls else part.price)
        if rule.log:
            return f"a factor of {np.exp(min(size, 50)):.3g}"
        size = min(size, rule.max_change, span)
        size = np.floor(size + 1e-9) if rule.whole or rule.order else float(f"{size:.3g}")
        unit = (" step" if size == 1 else " steps") if rule.order else ""
        return f"{rounded(size)}{unit}" if size else None

    facts = {
        "verb": verbs[falls],
        "name": part.name,
        "usual": change(usual),
        "furthest": change(furthest),
    }
    if facts["usual"] is None:
        return (InUnits.NONE if facts["furthest"] is None else InUnits.FEW)(**facts)
    note = (InUnits.ALL if facts["usual"] == facts["furthest"] else InUnits.MOST)(**facts)
    if np.isfinite(rule.max_relative_change):
        return note.continued(f"Nobody goes beyond {rule.max_relative_change:.0%} of it.")
    return note
