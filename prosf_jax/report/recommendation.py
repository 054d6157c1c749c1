"""The options in words, and what a table of them says."""

from collections.abc import Collection, Sequence
from shlex import join
from typing import TYPE_CHECKING

from prosf_jax.report.cells import as_cost, in_a_series
from prosf_jax.report.model_notes import ModelRemark, ModelWarning
from prosf_jax.report.note import HeadlineKind, Kind, Note
from prosf_jax.report.records import Option, Portfolio

if TYPE_CHECKING:  # They import JAX or pandas, which `prosf --help` must not.
    from prosf_jax.tabular.aim import DecisionAim
    from prosf_jax.tabular.model import TabularModel

_SAME_VOLUME = 0.05
SECRET_WORDS = {
    None: "everything published",
    "cutoff": "its cutoff kept secret",
    "weights": "its weights kept secret",
    "model": "only its decisions known",
}


class Subject(Kind):
    INCUMBENT = "the incumbent"
    AUDITED = "the model"
    ORDINARY = "the ordinary model"


class OptionKind(Kind):
    INCUMBENT = "{subject} as it is"
    UNAIDED = "{subject} without its checks or secret"
    SHIFTED = "{subject} with its cutoff moved"
    FROZEN = "the model without movable columns"
    VERIFY = "{subject} with {column} verified"
    CHECKS = "{subject} with {percent:.3g}% of applications checked"
    SECRET = "{subject} with {secret}"
    DEFENDED = "the defended model"
    APPROVE_ALL = "approving everyone"
    REJECT_ALL = "rejecting everyone"
    AT_RANDOM = "approving {rate:.0%} at random"


CLASSIFIER_NAMES = {
    "majority": "one decision for all",
    "undefended": Subject.ORDINARY(),
    "incumbent": Subject.INCUMBENT(),
    "shifted": OptionKind.SHIFTED(subject=Subject.ORDINARY()),
    "frozen": OptionKind.FROZEN(),
    "rational": "the model for rational people",
    "prosf": OptionKind.DEFENDED(),
}
"""What each key of the JSON is called wherever a person reads it."""


class Verdict(HeadlineKind):
    RECOMMENDED = (
        "Recommended: {best}. {figures} for the next best, {rival}; the 95% interval of the saving "
        "is {low} to {high}.{more}"
    )
    UNCLEAR = (
        "The data cannot tell which option is best. Here it is {best}, which ties with {tied}. "
        "{figures} for the next best, and the 95% interval of the saving is {low} to {high}.{more}"
    )
    UNPROVED = (
        "Too much is unproved to say which option is best. On the moves found it is {best}. "
        "{figures} for {rival}, and the saving could be from {low} to {high}.{more}"
    )
    LEAKY = (
        "Nothing is recommended, since the figures rest on a likely leak. Train without it: "
        "{flags}. If a column is known when the decision is made, put known_in_advance = true in "
        "its rules."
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
    BREAK_EVEN = (
        "{checking} would do better only if a check costs under {price}. To count that, put a "
        "verify_cost in the rules."
    )
    BEFORE_CHECKS = "That is before the cost of verifying {names}, which has no verify_cost."
    PAYS = "That counts {price} for each check. It pays while a check costs under {most}."
    LOWER_BAD_RATE = (
        "{checking} would lower the bad rate to {rate:.1%}, but an approval rate cannot weigh what "
        "checks cost. Price the errors for that."
    )
    OTHER_REACH = "If the reach is {reach:.3g}, {option} does better: {theirs} against {ours}."


class NextStep(Kind):
    USE = (
        "The best option is saved as {path}, with a cutoff of {cutoff:.6g}.{more} To use it: "
        "{command}"
    )
    SAVE = "To save every option, run this again with --out DIR."


def best_of_options(options: list[Option]) -> Option | None:
    return next((option for option in options if option["best"]), None)


def next_step(options: list[Option], folder: str | None, exportable: Collection[str]) -> list[Note]:
    """How to use the best option, if that is a model. The options were saved in `folder`."""
    best = best_of_options(options)
    if best is None or best["path"] is None:
        return []
    if folder is None:
        return [NextStep.SAVE()]
    path = f"{folder}/{best['path']}"
    more = " prosf export writes it as SQL or PMML." if best["path"] in exportable else ""
    command = join(["prosf", "predict", path, "FILE"])
    return [NextStep.USE(path=path, cutoff=best["cutoff"], more=more, command=command)]


def conditions_of(model: "TabularModel") -> list[Note]:
    """What a saved option relies on, beside its cutoff."""
    notes = [ModelRemark.RELIES_ON_VERIFYING(names=list(model.verified))] if model.verified else []
    if rate := model.levers.get("check_rate"):
        notes.append(ModelRemark.RELIES_ON_CHECKS(percent=100 * rate))
    secrets = model.levers.get("secret", ())
    return notes + [ModelRemark.RELIES_ON_SECRET(secret=SECRET_WORDS[name]) for name in secrets]


def before_use(model: "TabularModel") -> list[Note]:
    """What whoever runs a saved model should know of it."""
    leaks = [ModelWarning.SCORES_LEAKS(names=list(model.leaks))] if model.leaks else []
    return leaks + conditions_of(model)


def on_leaks(leaks: Sequence[Note]) -> list[Note]:
    flags = join(word for leak in leaks for word in ("--ignore", str(leak.facts["name"])))
    return [*leaks, Verdict.LEAKY(flags=flags)] if leaks else []


def no_model_helps(options: list[Option], aim: "DecisionAim") -> list[Note]:
    """A sentence to put first, if the best option is a constant or is not clearly better."""
    if (best := best_of_options(options)) is None:
        return []
    constant = min(
        (option for option in options if option["cutoff"] is None),
        key=lambda option: (not option["best"], _loss(option["gamed"], aim)),
    )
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


def recommend(options: list[Option], aim: "DecisionAim") -> list[Note]:
    """The best option, or that the data cannot tell; and what could change that."""
    if (best := best_of_options(options)) is None:
        return []
    if best["cutoff"] is None:  # `no_model_helps` has said so.
        return _on_verifying(best, options, aim)
    notes = [_verdict(best, options, aim), *_on_verifying(best, options, aim)]
    contenders = [option for option in options if option["eligible"] or option["cutoff"] is None]
    for end in (0, -1) if len(best["by_reach"]) > 1 else ():
        there = min(contenders, key=lambda option: _loss(option["by_reach"][end], aim))
        ours, theirs = (
            _shown(_loss(option["by_reach"][end], aim), aim) for option in (best, there)
        )
        if ours != theirs:
            facts = {"reach": best["by_reach"][end]["reach"], "option": there["description"]}
            notes.append(Caveat.OTHER_REACH(**facts, theirs=theirs, ours=ours))
    return notes


def _shown(loss: float, aim: "DecisionAim", like: float = 0.0) -> str:
    return as_cost(loss, like=like) if aim.approval_rate is None else f"{loss:.1%}"


def _verdict(best: Option, options: list[Option], aim: "DecisionAim") -> Note:
    incumbent = options[0]
    rival = next(option for option in options if option["name"] == best["gamed"]["against"])
    measure = "cost per applicant" if aim.approval_rate is None else "bad rate among the approved"

    def loss(option: Option) -> str:
        return _shown(_loss(option["gamed"], aim), aim)

    more = ""
    is_other = incumbent is not best and incumbent is not rival
    if is_other and incumbent["eligible"] and _is_saving(best["against_incumbent"]):
        more = f" It is clearly better than {incumbent['description']}, at {loss(incumbent)}."
    high, low = (
        _shown(0.0 - end, aim, best["gamed"]["cost"])
        for end in best["gamed"]["interval"] or (0.0, 0.0)
    )
    verdict = Verdict.RECOMMENDED if best["recommended"] else Verdict.UNCLEAR
    if best["unproved"]:
        verdict = Verdict.UNPROVED
    tied = [option["description"] for option in options if option["tied"]]
    return verdict(
        best=best["description"],
        rival=rival["description"],
        tied=in_a_series(tied or [rival["description"]]),
        figures=f"After gaming its {measure} is {loss(best)}, against {loss(rival)}",
        low=low,
        high=high,
        more=more,
    )


def _on_verifying(best: Option, options: list[Option], aim: "DecisionAim") -> list[Note]:
    """What the best one's checks may cost; or the checks that would beat it, at some price."""
    if best["verify_cost"] is None:
        return [Caveat.BEFORE_CHECKS(names=best["verify"])]
    if best["verify"] and best["break_even"] is not None:
        return [Caveat.PAYS(price=f"{best['verify_cost']:,.6g}", most=as_cost(best["break_even"]))]
    unweighed = [o for o in options if o["verify"] and o["safe"] and not o["eligible"]]
    checked = min(unweighed, key=lambda option: _loss(option["gamed"], aim), default=best)
    if _loss(checked["gamed"], aim) >= _loss(best["gamed"], aim):
        return []
    is_spot_check = checked["description"].kind is OptionKind.CHECKS
    checking = "Spot checks" if is_spot_check else f"Verifying {in_a_series(checked['verify'])}"
    if checked["break_even"] is not None:
        return [Caveat.BREAK_EVEN(checking=checking, price=as_cost(checked["break_even"]))]
    if checked["gamed"]["approval_rate"] < best["gamed"]["approval_rate"] - _SAME_VOLUME:
        return []
    return [Caveat.LOWER_BAD_RATE(checking=checking, rate=checked["gamed"]["bad_rate"])]


def _is_saving(interval: list[float] | None) -> bool:
    return interval is not None and interval[1] < 0


def _loss(figures: Portfolio, aim: "DecisionAim") -> float:
    loss = figures["cost"] if aim.approval_rate is None else figures["bad_rate"]
    return float("inf") if loss is None else loss
