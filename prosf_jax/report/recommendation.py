"""The options in words, and what a table of them says."""

from prosf_jax.report.note import HeadlineKind, Kind, Note
from prosf_jax.report.records import Option, Portfolio
from prosf_jax.tabular.aim import DecisionAim

MODEL_WORDS = {
    "linear": "logistic regression",
    "scorecard": "scorecard",
    "boosted": "boosted model",
}
SECRET_WORDS = {
    None: "everything published",
    "cutoff": "its cutoff kept secret",
    "weights": "its weights kept secret",
    "model": "only its decisions known",
}


class Subject(Kind):
    INCUMBENT = "the incumbent"
    ORDINARY = "the ordinary {model}"


class OptionKind(Kind):
    INCUMBENT = "{subject} as it is"
    SHIFTED = "{subject} with its cutoff moved"
    FROZEN = "a {model} without the columns that can move"
    VERIFY = "{subject} with {column} verified"
    CHECKS = "{subject} with {percent:.3g}% of applications checked"
    SECRET = "{subject} with {secret}"
    DEFENDED = "the defended {model}"
    APPROVE_ALL = "approving everyone"
    REJECT_ALL = "rejecting everyone"
    AT_RANDOM = "approving {rate:.0%} at random"


class Verdict(HeadlineKind):
    RECOMMENDED = (
        "Recommended: {best}. {figures} for the next best, {rival}; the 95% interval of the saving "
        "is {low} to {high}.{more}"
    )
    UNCLEAR = (
        "The data cannot tell which option is best. Here it is {best}. {figures} for {rival}, and "
        "the 95% interval of the saving is {low} to {high}.{more}"
    )
    UNPROVED = (
        "Too much is unproved to say which option is best. On the moves found it is {best}. "
        "{figures} for {rival}, and the saving could be from {low} to {high}.{more}"
    )
    NO_BETTER_AT_RATE = (
        "No model {beats} {constant}. More rows, or more columns that people cannot change, would "
        "help."
    )
    NO_BETTER_AT_PRICES = (
        "No model {beats} {constant}, at {prices}. If a false {error} costs more than that, say "
        "how much with --false-{error}-cost, or set a target with --approval-rate.{more}"
    )


class Caveat(Kind):
    BEFORE_VERIFYING = (
        "That is before the cost of verifying. With no verification, the best is {best}, at {loss}."
    )
    OTHER_REACH = "If the reach is {reach:g}, {option} does better: {theirs} against {ours}."


def no_model_helps(options: list[Option], aim: DecisionAim) -> list[Note]:
    """A sentence to put first, if the best option is a constant or is not clearly better."""
    ranked = _ranked(options, aim)
    best = ranked[0]
    constant = next(option for option in ranked if option["cutoff"] is None)
    if best is not constant and (best["unproved"] or _is_saving(best["against_constant"])):
        return []
    facts = {
        "beats": "beats" if best is constant and not best["unproved"] else "clearly beats",
        "constant": constant["description"],
    }
    if aim.approval_rate is not None:
        return [Verdict.NO_BETTER_AT_RATE(**facts)]
    more = "" if best is constant else " More rows would also help."
    error = "acceptance" if constant["gamed"]["approval_rate"] else "rejection"
    prices = "equal prices for the two errors" if len(set(aim.prices)) == 1 else "these prices"
    return [Verdict.NO_BETTER_AT_PRICES(**facts, prices=prices, error=error, more=more)]


def recommend(options: list[Option], aim: DecisionAim) -> list[Note]:
    """The best option, or that the data cannot tell; and what changes if that is deployed."""
    ranked = _ranked(options, aim)
    best, incumbent = ranked[0], options[0]
    if best["cutoff"] is None:
        return []  # `no_model_helps` has said so.
    rival = next(option for option in options if option["name"] == best["gamed"]["against"])
    measure = "cost per applicant" if aim.approval_rate is None else "bad rate among the approved"

    def shown(value: float) -> str:
        return f"{value:.3f}" if aim.approval_rate is None else f"{value:.1%}"

    def loss(option: Option) -> str:
        return shown(_loss(option["gamed"], aim))

    more = ""
    is_other = incumbent is not best and incumbent is not rival
    if is_other and incumbent["eligible"] and _is_saving(best["against_incumbent"]):
        more = f" It is clearly better than {incumbent['description']}, at {loss(incumbent)}."
    high, low = (shown(-end) for end in best["gamed"]["interval"] or ())
    figures = f"After gaming its {measure} is {loss(best)}, against {loss(rival)}"
    verdict = Verdict.RECOMMENDED if best["recommended"] else Verdict.UNCLEAR
    if best["unproved"]:
        verdict = Verdict.UNPROVED
    names = {"best": best["description"], "rival": rival["description"]}
    sentences = [verdict(**names, figures=figures, low=low, high=high, more=more)]
    verifying = OptionKind.VERIFY, OptionKind.CHECKS
    free = next(option for option in ranked if option["description"].kind not in verifying)
    if free is not best:
        sentences.append(Caveat.BEFORE_VERIFYING(best=free["description"], loss=loss(free)))
    for end in (0, -1) if len(best["by_reach"]) > 1 else ():
        there = min(ranked, key=lambda option: _loss(option["by_reach"][end], aim))
        ours, theirs = (shown(_loss(option["by_reach"][end], aim)) for option in (best, there))
        if ours != theirs:
            reach = best["by_reach"][end]["reach"]
            sentences.append(
                Caveat.OTHER_REACH(
                    reach=reach, option=there["description"], theirs=theirs, ours=ours
                )
            )
    return sentences


def _is_saving(interval: list[float] | None) -> bool:
    return interval is not None and interval[1] < 0


def _ranked(options: list[Option], aim: DecisionAim) -> list[Option]:
    """The eligible ones and the constants, best first. A constant wins a tie."""

    def rank(option: Option) -> tuple[float, bool]:
        return round(_loss(option["gamed"], aim), 9), option["cutoff"] is not None

    return sorted((o for o in options if o["eligible"] or o["cutoff"] is None), key=rank)


def _loss(figures: Portfolio, aim: DecisionAim) -> float:
    loss = figures["cost"] if aim.approval_rate is None else figures["bad_rate"]
    return float("inf") if loss is None else loss
