"""The finding of an audit or a comparison: its figures in a few sentences."""

from collections.abc import Sequence

from prosf_jax.data.schema.describing import rounded
from prosf_jax.report.cells import as_cost, capitalised, in_a_series, move_in_words, reach_in_words
from prosf_jax.report.model_notes import ModelRemark, ModelWarning
from prosf_jax.report.note import Kind, LeadKind, Note
from prosf_jax.report.recommendation import OptionKind, Subject, no_model_helps, on_leaks, recommend
from prosf_jax.report.records import CheckRates, Option, Portfolio, Secrecy
from prosf_jax.report.summaries import Audit
from prosf_jax.tabular.aim import DecisionAim

_MANY = 0.1  # Of the good applicants.


class Finding(LeadKind):
    NOTHING_MOVES = "No column is allowed to change, so nothing can be gamed. Check the rules."
    ALL_VERIFIED = "Every column that people could fake is verified, so nothing can be gamed."
    COSTS = (
        "{subject} costs {after} per applicant after gaming, against {before} when nobody games."
    )
    ERRORS = (
        "After gaming, the model accepts {after[false_acceptance_rate]:.1%} of the people who "
        "should be rejected, against {before[false_acceptance_rate]:.1%} when nobody games."
    )
    APPROVALS = (
        "{subject} approves {before}, when nobody games it. After gaming it approves {after}."
    )
    COLUMNS = "People get in mainly by changing {columns}."
    RATE_UNPROVED = "That is on the moves found; the first rate is proved to be at most {high:.1%}."
    APPROVALS_UNPROVED = "That is on the moves found; it is proved to approve at most {high:.1%}."
    CHECKS_FAIL = "No rate of spot checks keeps {goal}; the least it gets to is {least:.1%}."
    CHECKS_NEEDLESS = "No spot checks are needed to keep {goal}."
    CHECKS = (
        "Checking {rate:.1%} of applications keeps {goal}, if being caught costs {penalty:.0%} of "
        "what approval is worth."
    )
    CHECKS_UNPROVED = "That is on the moves found; with others, the rate could be up to {high:.1%}."
    CHECKS_MAY_HOLD = "That is on the moves found; with others, it could get down to {low:.1%}."


class Detail(Kind):
    ACCURACY = "Its accuracy is {after[accuracy]:.1%}, against {before[accuracy]:.1%}."
    ASSUMED = "That assumes that {assumption}"
    MOVERS = (
        "Of all applicants, {improvers:.1%} only improve and {fakers:.1%} fake something. If the "
        "improving columns cause the outcome, that changes the share who are good by {points:+.1f} "
        "points."
    )
    PUBLISHING = (
        "Should you publish the model? If you do, {fakers_in:.1%} of the bad fake their way in, "
        "and {deserving_rejected:.1%} of the good are rejected.{hidden}"
    )
    HIDING = (
        " With {description}, those are {fakers_in:.1%} and {deserving_rejected:.1%}, and "
        "{fall_short:.1%} of the good try and fall short."
    )
    LIMIT_HOLDS = "The false acceptance rate stays within {limit} up to a reach of {reach:g}."
    LIMIT_PASSED_ANYWAY = "The false acceptance rate is above {limit} even if nobody games."
    LIMIT_PASSED = (
        "The false acceptance rate passes {limit} at a reach of {breaking:.2g}, where {reach} is "
        "assumed."
    )
    LIMIT_UNPROVED = "With moves that were not found, it could pass {limit} from {earliest:.2g}."
    SECRECY_UNPROVED = "Those are on the moves found; the page has the limits that are proved."


def typical_change(change: float | str) -> str:
    return move_in_words(change, rounded)


def audit_finding(audit: Audit, aim: DecisionAim, leaks: Sequence[Note] = ()) -> list[Note]:
    subject = Subject.AUDITED()
    errors = {"before": audit.errors["static"], "after": audit.errors["mixed"]}
    is_verified = any(note.kind is ModelRemark.RELIES_ON_VERIFYING for note in audit.notes)
    sentences = [Finding.ALL_VERIFIED() if is_verified else Finding.NOTHING_MOVES()]
    if audit._movable:
        costs = _costs(subject, audit.costs["static"], audit.costs["mixed"], aim)
        sentences = [*costs, Finding.ERRORS(**errors)]
    if audit.bounds:
        high = audit.bounds["mixed"]["false_acceptance_rate"][1]
        sentences.append(Finding.RATE_UNPROVED(high=high))
    if audit._movable and not aim.is_priced:
        sentences.append(Detail.ACCURACY(**errors))
    return [
        *on_leaks(leaks),
        *_direction(subject, audit),
        *no_model_helps(audit.options, aim),
        *sentences,
        *_how(audit),
        *_limit(audit),
        *_dependence(subject, audit),
        *recommend(audit.options, aim),
    ]


def comparison_finding(
    audits: dict[str, Audit], options: list[Option], aim: DecisionAim, leaks: Sequence[Note]
) -> list[Note]:
    """Unless there is an incumbent, the ordinary model stands for it."""
    subject = Subject.INCUMBENT() if "incumbent" in audits else Subject.ORDINARY()
    before, after = options[0]["static"], options[0]["gamed"]
    bounds = after.get("bounds")
    in_use = audits.get("incumbent", audits["undefended"])
    approvals = {"before": _approvals(before), "after": _approvals(after)}
    return [
        *on_leaks(leaks),
        *_direction(subject, in_use),
        *no_model_helps(options, aim),
        *_costs(subject, before["cost"], after["cost"], aim),
        Finding.APPROVALS(subject="It" if aim.is_priced else capitalised(subject), **approvals),
        *([Finding.APPROVALS_UNPROVED(high=bounds["approval_rate"][1])] if bounds else []),
        *_how(in_use),
        *_dependence(OptionKind.DEFENDED(), audits["prosf"]),
        *recommend(options, aim),
    ]


def _costs(subject: str, before: float, after: float, aim: DecisionAim) -> list[Note]:
    if not aim.is_priced:
        return []
    return [
        Finding.COSTS(subject=capitalised(subject), before=as_cost(before), after=as_cost(after))
    ]


def _direction(subject: str, audit: Audit) -> list[Note]:
    return [ModelWarning.CHECK_DIRECTION(subject=subject)] if audit.auc["static"] < 0.5 else []


def _approvals(figures: Portfolio) -> str:
    bad = "" if figures["bad_rate"] is None else f", of whom {figures['bad_rate']:.1%} are bad"
    return f"{figures['approval_rate']:.1%} of applicants{bad}"


def _how(audit: Audit) -> list[Note]:
    """Through which columns people get in, and what the levers would do about it."""
    sentences = []
    main = [f for f in audit.features[:3] if f["effort"] >= audit.features[0]["effort"] / 4]
    if main:
        columns = [f"{feature['column']} (typically {feature['typical']})" for feature in main]
        sentences.append(Finding.COLUMNS(columns=in_a_series(columns)))
        if assumed := audit.reach_in_units.get(main[0]["column"]):
            sentences.append(Detail.ASSUMED(assumption=assumed[0].lower() + assumed[1:]))
    if audit.movers:
        sentences.append(Detail.MOVERS(**audit.movers, points=100 * audit.movers["became_good"]))
    if audit.checks:
        sentences.append(_checks(audit.checks, audit.limit))
        high = audit.checks["most_at_least_rate"]
        low = min(ends[0] for ends in audit.checks["false_acceptance_bounds"])
        if high is not None and high > audit.limit:
            sentences.append(Finding.CHECKS_UNPROVED(high=high))
        elif high is None and low <= audit.limit:
            sentences.append(Finding.CHECKS_MAY_HOLD(low=low))
    if audit.secrecy:
        sentences.append(_secrecy(*audit.secrecy))
        if any(low < high for line in audit.secrecy for low, high in line["bounds"].values()):
            sentences.append(Detail.SECRECY_UNPROVED())
    return sentences


def _checks(checks: CheckRates, limit: float) -> Note:
    goal = f"the false acceptance rate within {100 * limit:.3g}%"
    if checks["least_rate"] is None:
        return Finding.CHECKS_FAIL(goal=goal, least=min(checks["false_acceptance_rate"]))
    if checks["least_rate"] == 0:
        return Finding.CHECKS_NEEDLESS(goal=goal)
    return Finding.CHECKS(rate=checks["least_rate"], goal=goal, penalty=checks["penalty"])


def _secrecy(published: Secrecy, *hidden: Secrecy) -> Note:
    return Detail.PUBLISHING(**published, hidden="".join(Detail.HIDING(**line) for line in hidden))


def _limit(audit: Audit) -> list[Note]:
    limit = f"{100 * audit.limit:.3g}%"
    if audit.breaking_reach == 0:
        return [Detail.LIMIT_PASSED_ANYWAY(limit=limit)]
    if audit.breaking_reach is None:
        found = Detail.LIMIT_HOLDS(limit=limit, reach=audit.sweep["reach"][-1])
    else:
        reach = reach_in_words(audit.assumptions)
        found = Detail.LIMIT_PASSED(limit=limit, breaking=audit.breaking_reach, reach=reach)
    earliest = (audit.breaking_reach_bounds or [None])[0]
    if earliest is None or f"{earliest:.2g}" == f"{audit.breaking_reach or 0:.2g}":
        return [found]
    return [found, Detail.LIMIT_UNPROVED(limit=limit, earliest=earliest)]


def _dependence(subject: str, audit: Audit) -> list[Note]:
    """A warning, if many good applicants are approved only because they game."""
    before, after = (audit.errors[who]["false_rejection_rate"] for who in ("static", "mixed"))
    if before - after < _MANY:
        return []
    return [ModelWarning.RELIES_ON_GAMING(subject=subject, before=before, after=after)]
