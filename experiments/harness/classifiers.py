"""The classifiers that experiments compare, each as a job that trains it on one fold."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import prosf_jax as psf
from experiments.harness.folds import fold
from experiments.harness.journal import Journal
from prosf_jax.agents.agent import Agent
from prosf_jax.data import Split
from prosf_jax.learning.logistic import logistic_regression
from prosf_jax.learning.threshold import best_shift
from prosf_jax.learning.training_set import prepare
from prosf_jax.learning.undefended import majority
from prosf_jax.models.model import Model, shift_threshold

NOISE = {"paper": None, "default": 0.05, "wide": 0.2}
"""The belief under each protocol."""

REACH = {"paper": 30.0, "default": 3.0, "wide": 3.0}
"""The paper gives no cost weight. Its protocol takes the least of the reaches 1, 3, 10 and 30 at
which prospect agents move against the undefended model in all six data sets."""

SCALE = 0.001  # Small enough to deter everyone, even against PaySim's steep scores.
SETTINGS = {
    "folds": "10, stratified, identical rows together; fewer are the first of these",
    "cost": "Mahalanobis, from the training rows; no rules",
    "noise": NOISE,
    "reach": REACH,
    "paper protocol": "Eq. 14, one anticipated type, plain descent from zero weights",
    "other protocols": "train's defaults, anticipating the mixed population",
    "scaled": f"the undefended model times {SCALE}",
    "seed": "the fold's number",
}

Changes = tuple[tuple[str, Any], ...]
"""Arguments of `Prospect` that differ from the usual, as pairs."""

NOBODY = psf.Rational(cost_weight=1e30)


@dataclass(frozen=True)
class Setting:
    """One fold, and the people who play on it."""

    data: str
    fold: int
    protocol: str
    steps: int
    balanced: bool = False
    reach: float = 0.0  # Left at 0, it becomes the protocol's.
    rational_share: float = 0.2

    def __post_init__(self) -> None:
        object.__setattr__(self, "reach", self.reach or REACH[self.protocol])

    @property
    def split(self) -> Split:
        return fold(self.data, self.balanced, self.fold)

    @property
    def key(self) -> jax.Array:
        return jax.random.key(self.fold)

    def population(self, regime: str) -> psf.Population:
        noise, share = NOISE[self.protocol], self.rational_share
        return psf.Population.regime(regime, reach=self.reach, noise=noise, rational_share=share)

    def prospect(self, changes: Changes = ()) -> psf.Prospect:
        """The paper's default type. Its cost weight stays put when `beta` is changed."""
        weight = self.reach**-psf.Prospect.beta
        return psf.Prospect(cost_weight=weight, noise=NOISE[self.protocol], **dict(changes))


@dataclass(frozen=True)
class Classifier:
    """`kind` is "majority", "undefended", "shifted", "scaled", "rational" or "prosf".

    The other fields say how the last two are trained, and `whole` that the whole mixed population
    is anticipated. `assumed` changes the prospect types that are anticipated, never the real ones.
    """

    setting: Setting
    kind: str
    objective: str = ""
    safeguard: bool = False
    whole: bool = False
    assumed: Changes = ()

    @property
    def anticipated(self) -> psf.Population | psf.Prospect | psf.Rational:
        if self.kind == "rational":
            return self.setting.population("rational")
        if self.kind == "prosf" and not self.whole:
            return self.setting.prospect(self.assumed)
        if self.kind not in ("prosf", "shifted"):
            return NOBODY
        mixed, changes = self.setting.population("mixed"), dict(self.assumed)
        types = [replace(a, **changes) if isinstance(a, psf.Prospect) else a for a in mixed.agents]
        return psf.Population(zip(mixed.shares, types, strict=True))

    @property
    def training(self) -> dict[str, Any]:
        steps = self.setting.steps
        return {"objective": self.objective, "safeguard": self.safeguard, "steps": steps}

    def model(self, journal: Journal) -> psf.Linear:
        return psf.Linear(*journal.result(self))

    def run(self, journal: Journal) -> tuple[list[float], float]:
        model = self._fit()
        return model.weights.tolist(), float(model.bias)

    def _fit(self) -> Any:  # noqa: ANN401
        split, key = self.setting.split, self.setting.key
        problem = split.x_train, split.y_train, self.anticipated, split.cost
        if self.kind == "majority":
            return majority(jnp.asarray(split.x_train), jnp.asarray(split.y_train))
        if self.objective:
            blank = psf.Linear(np.zeros(len(split.names)), 0.0)
            return psf.train(blank, *problem, key=key, **self.training).model
        plain = _undefended(split)
        if self.kind == "shifted":
            return shifted(plain, self.setting, self.anticipated)
        scale = SCALE if self.kind == "scaled" else 1.0
        return psf.Linear(scale * plain.weights, scale * plain.bias)


@lru_cache(maxsize=1)
def _undefended(split: Split) -> psf.Linear:
    return logistic_regression(jnp.asarray(split.x_train), jnp.asarray(split.y_train))


def shifted(model: psf.Linear, setting: Setting, people: Agent | psf.Population) -> Model:
    """`model` at the threshold that is most accurate on these people's training rows."""
    split = setting.split
    checked, data = prepare(model, split.x_train, split.y_train, people, split.cost, None)
    return shift_threshold(model, best_shift(data, checked, setting.key))


def trained(setting: Setting, kind: str = "prosf", **assumed: object) -> Classifier:
    """The rational or Pro-SF classifier, trained as the setting's protocol has it."""
    if setting.protocol != "paper":
        return Classifier(setting, kind, "decision", True, kind == "prosf", tuple(assumed.items()))
    changes = tuple(pair for pair in assumed.items() if pair[1] != getattr(psf.Prospect, pair[0]))
    return Classifier(setting, kind, "response", assumed=changes)


def baselines(setting: Setting) -> dict[str, Classifier]:
    """Everything that Pro-SF is shown beside, by label."""
    paper = setting.protocol == "paper"
    kinds = ["majority", "undefended", "shifted", *["scaled"] * paper]
    chosen = {kind: Classifier(setting, kind) for kind in kinds}
    chosen["rational"] = trained(setting, "rational")
    if paper:
        # Cross-entropy is flat for everyone who lands on the boundary, so it is a weak reading of
        # Eq. 2. This one trains for accuracy against rational agents.
        chosen["rational, tuned"] = Classifier(setting, "rational", "decision", True)
    return chosen


def lineup(setting: Setting) -> dict[str, Classifier]:
    return baselines(setting) | {"prosf": trained(setting)}
