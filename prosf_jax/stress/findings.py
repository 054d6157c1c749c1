"""An audit's findings."""

from typing import Any

import numpy as np
import pandas as pd

from prosf_jax.agents import Population
from prosf_jax.data.schema.columns import Column
from prosf_jax.data.schema.describing import in_words
from prosf_jax.data.schema.encoding import Category, Number
from prosf_jax.data.schema.rulebook import RuleBook
from prosf_jax.report.summaries import Audit
from prosf_jax.stress import attribution, validation
from prosf_jax.stress.encoded import EncodedModel
from prosf_jax.stress.levers import Levers, lever_sentences, movers
from prosf_jax.stress.sweeps import (
    breaking_multiple,
    interval,
    over_range,
    rate_bounds,
    rates,
    sweep,
)
from prosf_jax.tabular.model import Assumptions


def examine(
    encoded: EncodedModel,
    favourable: np.ndarray,
    assumptions: Assumptions,
    regimes: dict[str, Population],
    *,
    groups: pd.Series | None = None,
    limit: float | None = None,
    notes: list[str] | None = None,
    counted: np.ndarray,
    levers: Levers | None = None,
) -> Audit:
    """`counted` are the rows that intervals count."""
    ranged = {name: over_range(people, assumptions) for name, people in regimes.items()}
    found = {"mixed": encoded.respond(ranged["mixed"], features=True)}
    everyone = {"static": None, **ranged}.items()
    found = {name: found.get(name) or encoded.respond(people) for name, people in everyone}
    errors = {name: rates(own, favourable) for name, own in found.items()}
    counts = {
        "accuracy": int(counted.sum()),
        "false_acceptance_rate": int((counted & ~favourable).sum()),
        "false_rejection_rate": int((counted & favourable).sum()),
    }
    if limit is None:
        limit = min(round(errors["static"]["false_acceptance_rate"] + 0.1, 2), 1.0)
    swept = sweep(encoded, regimes["mixed"], favourable, assumptions.reach)
    multiple = breaking_multiple(
        encoded, regimes["mixed"], favourable, swept["false_acceptance_rate"], limit
    )
    features, priced = attribution.gamed_features(encoded, found["mixed"]), encoded.encoder.priced
    breaking = None if multiple is None else multiple * assumptions.reach
    notes = list(notes or [])
    if failed := max(own["unconverged"] for own in errors.values()):
        notes.append(f"Up to {failed:.2%} of responses did not converge.")
    if len(np.unique(encoded.accepted)) == 1:
        ends = f"{encoded.score.min():.4g} to {encoded.score.max():.4g}"
        notes.append(f"Warning: scores run from {ends}, all on one side of the cutoff.")
    aucs = {name: validation.auc(encoded, own, favourable) for name, own in found.items()}
    if aucs["static"] < 0.5:
        notes.append(
            "Warning: the model ranks backwards. Those who should be accepted score further from "
            "acceptance than the others. "
            "Check the favourable label, and whether scores above or below the cutoff are accepted."
        )
    proved = np.all([own.response.certified.all(axis=1) for own in found.values()], axis=0)
    bounds = {
        name: rate_bounds(found[name], people, favourable)
        for name, people in ranged.items()
        if not proved.all()
    }
    importances, by_group = validation.importances(encoded), []
    if groups is not None:
        by_group = validation.by_group(encoded, found["mixed"], favourable, groups, counted)
    notes += validation.personal_warning(encoded, importances) + validation.ratio_warning(by_group)
    notes.append(_proof_sentence(proved, bounds))
    levers, moved = levers or Levers(), movers(found["mixed"], favourable)
    checks = levers.spot_checks(encoded, ranged["mixed"], favourable, limit)
    secrecy = levers.secrecy(encoded, ranged["mixed"], favourable)
    return Audit(
        finding=[
            _error_sentence(errors, bool(priced)),
            *_columns_sentence(features),
            *lever_sentences(moved, checks, secrecy, limit),
            _limit_sentence(limit, breaking, swept["reach"][-1], assumptions.reach),
        ],
        rows=len(favourable),
        majority=float(max(favourable.mean(), 1 - favourable.mean())),
        cutoff=float(encoded.cutoff.value),
        errors=errors,
        intervals={
            name: {rate: interval(own[rate], max(count, 1)) for rate, count in counts.items()}
            for name, own in errors.items()
        },
        features=features,
        examples=attribution.examples(encoded, found["mixed"], favourable),
        burden=attribution.burden(encoded, found["mixed"], favourable, groups),
        sweep=swept,
        limit=float(limit),
        breaking_reach=breaking,
        scores=attribution.histograms(encoded, found["mixed"], favourable),
        assumptions=assumptions,
        rules={
            part.name: _rule_in_words(part, priced.get(part.name), encoded.columns.book)
            for part in encoded.columns.parts
        },
        notes=notes,
        certified=float(proved.mean()),
        bounds=bounds,
        guessed=encoded.columns.book.guessed,
        auc=aucs,
        movers=moved,
        checks=checks,
        secrecy=secrecy,
        groups=by_group,
        importances=importances,
        points=[] if encoded.card is None else encoded.card.table().to_dict("records"),
    )


def _rule_in_words(part: Number | Category, rule: Column | None, book: RuleBook) -> str:
    if part.name in book.derived:
        return f"follows {book.derived[part.name].text.replace('`', '')}"
    words, codes = in_words(rule, numeric=isinstance(part, Number)), book.special.get(part.name)
    words += "; really improves" if rule and rule.improving else ""
    return (
        f"{words}; never to or from {', '.join(f'{c:g}' for c in codes)}"
        if codes and rule
        else words
    )


def _proof_sentence(proved: np.ndarray, bounds: dict[str, dict[str, list[float]]]) -> str:
    if proved.all():
        return "Every response is certified: nobody has a cheaper way in than the one found."
    low, high = bounds["mixed"]["false_acceptance_rate"]
    return (
        f"Responses are certified for {proved.sum():,} of {len(proved):,} people. The others may "
        f"have a cheaper way in, so the false acceptance rate after gaming is between {low:.1%} "
        f"and {high:.1%}."
    )


def _error_sentence(errors: dict[str, dict[str, float]], movable: bool) -> str:
    if not movable:
        return "No column is allowed to change, so nothing can be gamed. Check the rules."
    before, after = errors["static"], errors["mixed"]
    return (
        f"After gaming, the model accepts {after['false_acceptance_rate']:.1%} of the people who "
        f"should be rejected, against {before['false_acceptance_rate']:.1%} when nobody games. Its "
        f"accuracy is {after['accuracy']:.1%}, against {before['accuracy']:.1%}."
    )


def _columns_sentence(features: list[dict[str, Any]]) -> list[str]:
    main = [feature for feature in features[:3] if feature["effort"] >= features[0]["effort"] / 4]
    named = [f"{feature['column']} (typically {feature['typical']})" for feature in main]
    joined = " and ".join(filter(None, [", ".join(named[:-1]), *named[-1:]]))
    return [f"People get in mainly by changing {joined}."] if main else []


def _limit_sentence(limit: float, breaking: float | None, furthest: float, reach: float) -> str:
    shown = f"{100 * limit:.3g}%"
    if breaking is None:
        return f"The false acceptance rate stays within {shown} up to a reach of {furthest:g}."
    if breaking == 0:
        return f"The false acceptance rate is above {shown} even if nobody games."
    return (
        f"The false acceptance rate passes {shown} at a reach of {breaking:.2g}, where {reach:g} "
        "is assumed."
    )
