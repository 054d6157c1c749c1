"""A column's rule in words."""

import numpy as np

from prosf_jax.data.schema.columns import Column
from prosf_jax.data.schema.describing import rounded
from prosf_jax.data.schema.encoding import Encoder
from prosf_jax.report.model_notes import RuleKind
from prosf_jax.report.note import Note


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
