"""What fitting behaviour returns."""

from dataclasses import dataclass

from prosf_jax.agents import Population, Prospect


@dataclass(frozen=True)
class HeldOut:
    """How well one kind of agent predicts rows that it was not fitted on.

    Attributes:
        log_likelihood: The mean per row; higher is better.
        deviation: The mean Euclidean distance from the predicted row to the observed one
            (Appendix H); lower is better.
    """

    log_likelihood: float
    deviation: float


@dataclass(frozen=True, eq=False)
class Fit:
    """Behaviour estimated from every row.

    Attributes:
        agent: The fitted prospect agent.
        tau: The sharpness of its choices (Eq. 58).
        population: The fitted mixture, or `agent` alone, ready for `train`.
        rational_share: The share of rational agents; 0 without a mixture.
        estimates: Every fitted parameter by name.
        standard_errors: Likewise; infinite for one that has no effect on these data.
        unidentified: The parameters that the data say next to nothing about.
        at_limit: Those that ended at an end of their range, where intervals are not reliable.
        log_likelihood: The mean per row.
        comparison: For "baseline", "rational", "prospect" and "mixture", a `HeldOut`; empty if no
            rows were held out.
        unexplained: The share of the observed movement that no candidate accounts for.
        converged: Whether every fit reached a maximum, and any search its tolerance.
    """

    agent: Prospect
    tau: float
    population: Population
    rational_share: float
    estimates: dict[str, float]
    standard_errors: dict[str, float]
    unidentified: tuple[str, ...]
    at_limit: tuple[str, ...]
    log_likelihood: float
    comparison: dict[str, HeldOut]
    unexplained: float
    converged: bool
