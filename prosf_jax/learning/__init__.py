"""Training classifiers that hold up, their baselines, and learning how people behave."""

from prosf_jax.learning.boosting import train_boosted
from prosf_jax.learning.comparison import baselines
from prosf_jax.learning.fitting.behaviour import fit_behaviour
from prosf_jax.learning.fitting.result import Fit
from prosf_jax.learning.history import History, Trained
from prosf_jax.learning.improvement import fit_outcome
from prosf_jax.learning.losses import loss, recourse_penalty
from prosf_jax.learning.repeated import Play, repeated_play
from prosf_jax.learning.scorecard import train_scorecard
from prosf_jax.learning.training import train

__all__ = [
    "Fit",
    "History",
    "Play",
    "Trained",
    "baselines",
    "fit_behaviour",
    "fit_outcome",
    "loss",
    "recourse_penalty",
    "repeated_play",
    "train",
    "train_boosted",
    "train_scorecard",
]
