"""The least feedback noise, or detection, that keeps the rise in false positives under a limit."""

from dataclasses import dataclass, field, replace
from statistics import NormalDist

import numpy as np
from jax import Array
from jax.typing import ArrayLike

from prosf_jax import _checks
from prosf_jax.society.setting import Setting
from prosf_jax.society.simulation import Estimate, mean_and_error, simulate
from prosf_jax.society.start import Applicants

_VALUES = {
    "sigma": np.r_[0, 0.001, 0.002, np.arange(1, 41) / 200, np.arange(21, 101) / 100],
    "phi": np.r_[np.arange(101) / 100, np.arange(11, 21) / 10],
}


@dataclass(frozen=True, eq=False)
class Policy:
    """An answer, with the sweep that it was read from.

    Attributes:
        lever: "sigma" or "phi".
        limit: The most that false positives may rise by, on average over runs.
        value: The least value that is shown to hold the limit; None if there is none.
        lowest: The least that may hold it, so that the true answer is between the two; None if
            every value is shown to break it.
        confidence: That of both statements together.
        values: All that were tried.
        delta_fp: The rise at each.
    """

    lever: str
    limit: float
    value: float | None
    lowest: float | None
    confidence: float
    values: np.ndarray = field(repr=False)
    delta_fp: Estimate = field(repr=False)

    def __str__(self) -> str:
        goal = f"the rise in false positives within {self.limit:g}"
        means, errors = map(np.asarray, self.delta_fp)
        at = means.argmin() if self.value is None else np.argmax(self.values == self.value)
        rise = f"{means[at]:.2f} (standard error {errors[at]:.2f})"
        if self.value is not None:
            below = f"Nothing tried below {self.lowest:g} does"
            return (
                f"{self.lever} = {self.value:g} keeps {goal}: it is {rise}. "
                f"{below}, at {self.confidence:.0%} confidence."
            )
        tried = f"No {self.lever} from {self.values[0]:g} to {self.values[-1]:g}"
        best = f"the least is {rise}, at {self.values[at]:g}"
        if self.lowest is None:
            return f"{tried} keeps {goal}; {best}."
        return f"{tried} is shown to keep {goal}; {best}. More runs may settle it."


def least(
    key: Array,
    setting: Setting,
    *,
    lever: str,
    limit: float,
    runs: int = 2000,
    confidence: float = 0.95,
    values: ArrayLike | None = None,
    applicants: Applicants | None = None,
) -> Policy:
    """The least `lever`, "sigma" or "phi", at which the mean of `delta_fp` is at most `limit`.

    `values` are those to try: by default `sigma` up to 1 and `phi` up to 2, in steps of about 0.01.
    The rise need not fall steadily, so all are tried, with intervals that hold for all at once.
    """
    _checks.choice("lever", lever, _VALUES)
    _checks.number("limit", limit)
    _checks.require("confidence", confidence, "in [0.5, 1)", lambda v: (v >= 0.5) & (v < 1))
    if isinstance(setting, Setting) and setting.shape:
        raise ValueError(f"least takes a single setting; got a grid of shape {setting.shape}")
    tried = np.unique(np.asarray(_VALUES[lever] if values is None else values, float))
    sweep = replace(setting, sigma=tried) if lever == "sigma" else replace(setting, phi=tried)
    runs = _checks.count("runs", runs, least=100)
    rise = mean_and_error(simulate(key, sweep, runs=runs, applicants=applicants).delta_fp)
    means, errors = map(np.asarray, rise)
    width = errors * NormalDist().inv_cdf(1 - (1 - confidence) / (2 * len(tried)))
    value = min(tried[means + width <= limit].tolist(), default=None)
    lowest = min(tried[means - width <= limit].tolist(), default=None)
    return Policy(lever, float(limit), value, lowest, confidence, tried, rise)
