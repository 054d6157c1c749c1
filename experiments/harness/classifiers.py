"""The classifiers that experiments compare, each as a job that trains it on one fold."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, TypedDict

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
from prosf_jax.models.model import shift_threshold

NOISE = {"paper": None, "default": 0.05, "wide": 0.2}
"""The noise in agents' beliefs under each protocol. With None they believe the score itself."""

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
"""Arguments of `Prospect` that differ from the usual, as (name, value) pairs, which hash."""

NEVER_MOVES = psf.Rational(cost_weight=1e30)


class TrainingArguments(TypedDict):
    """The arguments of `train` that differ between experiments."""

    objective: str
    safeguard: bool
    steps: int


@dataclass(frozen=True)
class Setting:
    """One fold of a data set, and the agents who respond on it."""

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
        return psf.Population.regime(
            regime, reach=self.reach, noise=NOISE[self.protocol], rational_share=self.rational_share
        )

    def prospect(self, changes: Changes = ()) -> psf.Prospect:
        """The paper's default type. Its cost weight stays the same when `beta` is changed."""
        weight = self.reach**-psf.Prospect.beta
        return psf.Prospect(cost_weight=weight, noise=NOISE[self.protocol], **dict(changes))


@dataclass(frozen=True)
class Classifier:
    """A linear classifier, as a job whose result is its weights and bias.

    `kind` is "majority", "undefended", "shifted", "scaled", "rational" or "prosf". The last two are
    trained with `objective` and `safeguard`. With `whole`, "prosf" anticipates the whole mixed
    population instead of one prospect type. `assumed` changes the prospect types that are
    anticipated, never the real ones.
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
            return NEVER_MOVES
        mixed = self.setting.population("mixed")
        agents = [
            replace(agent, **dict(self.assumed)) if isinstance(agent, psf.Prospect) else agent
            for agent in mixed.agents
        ]
        return psf.Population(zip(mixed.shares, agents, strict=True))

    @property
    def training(self) -> TrainingArguments:
        return TrainingArguments(
            objective=self.objective, safeguard=self.safeguard, steps=self.setting.steps
        )

    def model(self, journal: Journal) -> psf.Linear:
        weights, bias = journal.result(self)
        return psf.Linear(np.array(weights), bias)

    def run(self, journal: Journal) -> tuple[list[float], float]:
        model = self._fit()
        return model.weights.tolist(), float(model.bias)

    def _fit(self) -> psf.Linear:
        split = self.setting.split
        if self.kind == "majority":
            return majority(jnp.asarray(split.x_train), jnp.asarray(split.y_train))
        if self.objective:
            return self.train_against(self.anticipated)
        undefended = _undefended(split)
        if self.kind == "shifted":
            return shifted(undefended, self.setting, self.anticipated)
        scale = SCALE if self.kind == "scaled" else 1.0
        return psf.Linear(scale * undefended.weights, scale * undefended.bias)

    def train_against(self, people: Agent | psf.Population) -> psf.Linear:
        split = self.setting.split
        return psf.train(
            zero_model(len(split.names)),
            split.x_train,
            split.y_train,
            people,
            split.cost,
            key=self.setting.key,
            **self.training,
        ).model


def zero_model(features: int) -> psf.Linear:
    return psf.Linear(np.zeros(features), 0.0)


@lru_cache(maxsize=1)
def _undefended(split: Split) -> psf.Linear:
    return logistic_regression(jnp.asarray(split.x_train), jnp.asarray(split.y_train))


def shifted(model: psf.Linear, setting: Setting, people: Agent | psf.Population) -> psf.Linear:
    """`model` at the threshold that is most accurate on the training rows once `people` respond."""
    split = setting.split
    checked, data = prepare(model, split.x_train, split.y_train, people, split.cost, None)
    return shift_threshold(model, best_shift(data, checked, setting.key))


def trained(setting: Setting, kind: str = "prosf", **assumed: object) -> Classifier:
    """The rational or Pro-SF classifier, trained as the setting's protocol says."""
    if setting.protocol != "paper":
        changes = tuple(assumed.items())
        whole = kind == "prosf"
        return Classifier(setting, kind, "decision", safeguard=True, whole=whole, assumed=changes)
    # Default values are left out, so that equal classifiers share one entry of the journal.
    changes = tuple(
        (name, value) for name, value in assumed.items() if value != getattr(psf.Prospect, name)
    )
    return Classifier(setting, kind, "response", assumed=changes)


def tuned_rational(setting: Setting) -> Classifier:
    """The classifier that is trained for accuracy against rational agents, under any protocol."""
    return Classifier(setting, "rational", "decision", safeguard=True)


def baselines(setting: Setting) -> dict[str, Classifier]:
    """Everything that Pro-SF is shown beside, by label."""
    kinds = ["majority", "undefended", "shifted"]
    if setting.protocol == "paper":
        kinds.append("scaled")
    classifiers = {kind: Classifier(setting, kind) for kind in kinds}
    classifiers["rational"] = trained(setting, "rational")
    if setting.protocol == "paper":
        # Cross-entropy is flat for everyone who lands on the boundary, so the paper's protocol is
        # a weak reading of Eq. 2.
        classifiers["rational, tuned"] = tuned_rational(setting)
    return classifiers


def lineup(setting: Setting) -> dict[str, Classifier]:
    """The baselines and Pro-SF, by label."""
    return baselines(setting) | {"prosf": trained(setting)}
