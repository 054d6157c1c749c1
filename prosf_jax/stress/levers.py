"""Barsotti et al.'s levers in an audit: real improvement, spot checks, and what is kept secret."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import jax
import numpy as np

from prosf_jax import _checks
from prosf_jax.agents import Population
from prosf_jax.response import LearntFromOthers, MisjudgedWeights, NoisyCutoff
from prosf_jax.stress.encoded import EncodedModel
from prosf_jax.stress.options import Judging, Option
from prosf_jax.stress.responses import Fates, TypedResponse

_SECRETS: dict[str, tuple[Any, str]] = {
    "cutoff": (NoisyCutoff, "its cutoff kept secret"),
    "weights": (MisjudgedWeights, "its weights kept secret"),
    "model": (LearntFromOthers, "only its decisions known"),
}
_RATES = (0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.75, 1.0)
_PRECISION = 0.001


@dataclass(frozen=True)
class Levers:
    """The settings that `audit` documents. Without any, nothing more is computed."""

    check_rate: float | None = None
    check_penalty: float | None = None
    secret: Mapping[str, float] = field(default_factory=dict)
    seed: int = 0

    def __post_init__(self) -> None:
        _checks.number("check_rate", self.check_rate or 0.0, high=1.0)
        _checks.number("check_penalty", self.check_penalty or 0.0)
        for name, amount in self.secret.items():
            _checks.choice("what is secret", name, _SECRETS)
            if name != "model":
                _checks.number(f"the error in a secret {name}", amount)
            elif amount != int(np.nan_to_num(amount)) or not 2 <= amount <= 10_000:
                raise ValueError(
                    f"a secret model is learnt from 2 to 10,000 people; got {amount:g}"
                )

    def hiding(self, encoded: EncodedModel, name: str) -> EncodedModel:
        amount = int(self.secret[name]) if name == "model" else self.secret[name]
        return encoded.perceived_by(
            partial(_SECRETS[name][0], amount, key=jax.random.key(self.seed))
        )

    def options(
        self, judging: Judging, judged: EncodedModel, checks: dict[str, Any] | None, called: str
    ) -> list[Option]:
        """At the model's own cutoff. `checks` is what `spot_checks` found."""
        found = [
            judging.option(
                f"secret {name}", f"{called} with {_SECRETS[name][1]}", self.hiding(judged, name)
            )
            for name in self.secret
        ]
        if checks and (rate := checks["rate"]):
            words = f"{called} with {100 * rate:.3g}% of applications checked"
            found.insert(0, judging.option("checks", words, judged, (rate, checks["penalty"])))
        return found

    def spot_checks(
        self, encoded: EncodedModel, people: Population, favourable: np.ndarray, limit: float
    ) -> dict[str, Any] | None:
        """The false acceptance rate over rates of checks, and the least that holds the limit."""
        if self.check_rate is None and self.check_penalty is None:
            return None
        penalty = float(self.check_penalty or 0.0)

        def left(rate: float) -> float:
            fates = encoded.fates(people, favourable, (rate, penalty))
            return fates.averaged(people.shares).false_acceptance_rate

        curve, least = list(map(left, _RATES)), None
        if enough := [index for index, own in enumerate(curve) if own <= limit]:
            low, least = _RATES[max(enough[0] - 1, 0)], _RATES[enough[0]]
            while least - low > 1.5 * _PRECISION:
                middle = round((low + least) / 2, 3)
                low, least = (low, middle) if left(middle) <= limit else (middle, least)
        return {
            "penalty": penalty,
            "least_rate": least,
            "rate": least if self.check_rate is None else float(self.check_rate),
            "rates": list(_RATES),
            "false_acceptance_rate": curve,
        }

    def secrecy(
        self, encoded: EncodedModel, people: Population, favourable: np.ndarray
    ) -> list[dict[str, Any]]:
        """Both sides of publishing the model, and of keeping each thing secret."""

        def sides(own: EncodedModel) -> dict[str, float]:
            found = own.respond(people)
            fates = Fates.of(found.accepted, found.labels(favourable)).averaged(found.shares)
            entered = found.faked & found.response.accepted & ~own.accepted[:, np.newaxis]
            short = found.response.moved & ~found.response.accepted
            return {
                "fakers_in": float((entered @ found.shares)[~favourable].mean()),
                "fall_short": float((short @ found.shares)[favourable].mean()),
                "deserving_rejected": float(1 - fates.accepted[favourable].mean()),
                "false_acceptance_rate": fates.false_acceptance_rate,
            }

        if not self.secret:
            return []
        return [
            {"secret": None, "amount": None, "description": "everything published"} | sides(encoded)
        ] + [
            {"secret": name, "amount": float(amount), "description": _SECRETS[name][1]}
            | sides(self.hiding(encoded, name))
            for name, amount in self.secret.items()
        ]


def movers(found: TypedResponse, favourable: np.ndarray) -> dict[str, float] | None:
    """Shares of everyone, if some columns really improve."""
    if found.changes is None:
        return None
    events = {
        "improvers": found.response.moved & ~found.faked,
        "fakers": found.faked,
        "became_good": found.labels(favourable) - favourable[:, np.newaxis],
    }
    return {name: float((own @ found.shares).mean()) for name, own in events.items()}


def lever_sentences(
    moved: dict[str, float] | None,
    checks: dict[str, Any] | None,
    secrecy: list[dict[str, Any]],
    limit: float,
) -> list[str]:
    sentences = []
    if moved:
        sentences.append(
            f"Of all applicants, {moved['improvers']:.1%} only improve and {moved['fakers']:.1%} "
            f"fake something. If the improving columns cause the outcome, that changes the share "
            f"who are good by {100 * moved['became_good']:+.1f} points."
        )
    if checks:
        goal = f"the false acceptance rate within {100 * limit:.3g}%"
        if (least := checks["least_rate"]) is None:
            best = min(checks["false_acceptance_rate"])
            sentences.append(
                f"No rate of spot checks keeps {goal}; the least it gets to is {best:.1%}."
            )
        elif least == 0:
            sentences.append(f"No spot checks are needed to keep {goal}.")
        else:
            sentences.append(
                f"Checking {least:.1%} of applications keeps {goal}, if being caught costs "
                f"{checks['penalty']:.0%} of what approval is worth."
            )
    if secrecy:
        published, *hidden = secrecy
        sentences.append(
            f"Should you publish the model? If you do, {published['fakers_in']:.1%} of the bad "
            f"fake their way in, and {published['deserving_rejected']:.1%} of the good are "
            "rejected."
            + "".join(
                f" With {own['description']}, those are {own['fakers_in']:.1%} and "
                f"{own['deserving_rejected']:.1%}, and {own['fall_short']:.1%} of the good try and "
                "fall short."
                for own in hidden
            )
        )
    return sentences
