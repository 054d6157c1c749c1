"""The solvers that a caller can ask for."""

from dataclasses import KW_ONLY, field, fields

from prosf_jax import _checks
from prosf_jax._checks import Parameter
from prosf_jax._pytree import STATIC, assign, record


@record
class ProjectedGradient:
    """Seed many candidates for each agent, refine the most promising, and take the best.

    Raising any count makes the search stronger and slower. None of them has units.

    Attributes:
        rays: Directions probed for a crossing of the boundary, besides the gradient's.
        neighbours: How many of the nearest accepted rows are probed towards.
        starts: How many candidates are refined.
        steps: The most steps that a refinement takes; most stop far sooner.
        variations: How many changes of integer and one-hot features a round tries, at least
            every change of one feature. If there are no more than this in all, it tries them all.
        rounds: The most such rounds; they end as soon as one gains nothing.
        chunk: How many agents are solved at once, which bounds the memory.
    """

    _: KW_ONLY
    rays: int = field(default=32, metadata=STATIC)
    neighbours: int = field(default=4, metadata=STATIC)
    starts: int = field(default=4, metadata=STATIC)
    steps: int = field(default=200, metadata=STATIC)
    variations: int = field(default=512, metadata=STATIC)
    rounds: int = field(default=12, metadata=STATIC)
    chunk: int = field(default=64, metadata=STATIC)

    def __post_init__(self) -> None:
        for item in fields(self):
            least = 0 if item.name in ("rays", "neighbours") else 1
            value = _checks.count(item.name, getattr(self, item.name), least=least)
            assign(self, **{item.name: value})


@record
class FiniteChoice:
    """Choose between staying and the given `candidates`, unrefined.

    Attributes:
        tau: None takes the best option. A number draws one with probability proportional to
            `exp(tau * utility)` (Eq. 58), and needs a key.
    """

    _: KW_ONLY
    tau: Parameter | None = None

    def __post_init__(self) -> None:
        if self.tau is not None:
            assign(self, tau=_checks.number("tau", self.tau))


Solver = ProjectedGradient | FiniteChoice
