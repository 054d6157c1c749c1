"""Transparency, detection and imitation (Barsotti, Koçer and Santos, 2022)."""

from prosf_jax.society.policy import Policy, least
from prosf_jax.society.run import Run
from prosf_jax.society.setting import Setting
from prosf_jax.society.simulation import Confusion, Estimate, Outcome, one_run, simulate
from prosf_jax.society.start import Applicants

__all__ = [
    "Applicants",
    "Confusion",
    "Estimate",
    "Outcome",
    "Policy",
    "Run",
    "Setting",
    "least",
    "one_run",
    "simulate",
]
