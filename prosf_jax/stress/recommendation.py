"""What a table of options says, in words."""

from typing import Any

from prosf_jax.tabular.aim import DecisionAim

Line = dict[str, Any]

_VERIFYING = "verify ", "checks"
_MANY = 0.1  # Of the good applicants.


def no_model_helps(options: list[Line], aim: DecisionAim) -> list[str]:
    """A sentence to put first, if the best option is a constant or is not clearly better."""
    ranked = _ranked(options, aim)
    best, constant = ranked[0], next(own for own in ranked if own["cutoff"] is None)
    if best is not constant and best["against_constant"][1] < 0:
        return []
    start = f"No model {'' if best is constant else 'clearly '}beats {constant['description']}"
    if aim.approval_rate is not None:
        return [f"{start}. More rows, or more columns that people cannot change, would help."]
    more = "" if best is constant else " More rows would also help."
    error = "acceptance" if constant["gamed"]["approval_rate"] else "rejection"
    terms = "equal prices for the two errors" if aim.prices[0] == aim.prices[1] else "these prices"
    return [
        f"{start}, at {terms}. If a false {error} costs more than that, say how much with "
        f"--false-{error}-cost, or set a target with --approval-rate.{more}"
    ]


def recommend(options: list[Line], aim: DecisionAim) -> list[str]:
    """The best option, or that the data cannot tell; and what changes if that is deployed."""
    best, incumbent = _ranked(options, aim)[0], options[0]
    rival = next(own for own in options if own["name"] == best["gamed"]["against"])
    measure = "cost per applicant" if aim.approval_rate is None else "bad rate among the approved"

    def shown(value: float) -> str:
        return f"{value:.3f}" if aim.approval_rate is None else f"{value:.1%}"

    def loss(line: Line) -> str:
        return shown(_loss(line["gamed"], aim))

    if best["cutoff"] is None:
        return []  # `no_model_helps` has said so.
    low, high = (shown(-end) for end in reversed(best["gamed"]["interval"]))
    figures = f"After gaming its {measure} is {loss(best)}, against {loss(rival)}"
    margin = f"the 95% interval of the saving is {low} to {high}"
    if best["recommended"]:
        sentences = [
            f"Recommended: {best['description']}. {figures} for the next best, "
            f"{rival['description']}; {margin}."
        ]
    else:
        sentences = [
            f"The data cannot tell which option is best. Here it is {best['description']}. "
            f"{figures} for {rival['description']}, and {margin}."
        ]
    if (
        incumbent not in (best, rival)
        and incumbent["eligible"]
        and best["against_incumbent"][1] < 0
    ):
        sentences[0] += (
            f" It is clearly better than {incumbent['description']}, at {loss(incumbent)}."
        )
    if best["name"].startswith(_VERIFYING):
        free = next(own for own in _ranked(options, aim) if not own["name"].startswith(_VERIFYING))
        sentences.append(
            "That is before the cost of verifying. With no verification, the best is "
            f"{free['description']}, at {loss(free)}."
        )
    for end in (0, -1)[: 2 * (len(best["by_reach"]) > 1)]:
        there = min(_ranked(options, aim), key=lambda own: _loss(own["by_reach"][end], aim))
        ours, theirs = (shown(_loss(own["by_reach"][end], aim)) for own in (best, there))
        if ours != theirs:
            sentences.append(
                f"If the reach is {best['by_reach'][end]['reach']:g}, {there['description']} does "
                f"better: {theirs} against {ours}."
            )
    return sentences


def dependence_warning(subject: str, errors: dict[str, dict[str, float]]) -> list[str]:
    """If many good applicants are approved only because they game."""
    before, after = (errors[own]["false_rejection_rate"] for own in ("static", "mixed"))
    if before - after < _MANY:
        return []
    return [
        f"Warning: {subject} relies on good applicants gaming it. It rejects {before:.1%} of them "
        f"as they stand, and {after:.1%} once they have changed what they can."
    ]


def _ranked(options: list[Line], aim: DecisionAim) -> list[Line]:
    """The eligible ones and the constants, best first. A constant wins a tie."""
    fit = (own for own in options if own["eligible"] or own["cutoff"] is None)
    return sorted(
        fit, key=lambda own: (round(_loss(own["gamed"], aim), 9), own["cutoff"] is not None)
    )


def _loss(figures: Line, aim: DecisionAim) -> float:
    loss = figures["cost" if aim.approval_rate is None else "bad_rate"]
    return float("inf") if loss is None else loss
