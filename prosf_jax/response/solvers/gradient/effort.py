"""How much work a search may do."""

from dataclasses import KW_ONLY, field

from prosf_jax import _checks
from prosf_jax._pytree import STATIC, assign, record


@record
class Effort:
    """The counts that `ProjectedGradient` documents."""

    _: KW_ONLY
    rays: int = field(default=32, metadata=STATIC)
    neighbours: int = field(default=4, metadata=STATIC)
    starts: int = field(default=4, metadata=STATIC)
    steps: int = field(default=200, metadata=STATIC)
    variations: int = field(default=512, metadata=STATIC)
    rounds: int = field(default=12, metadata=STATIC)
    chunk: int = field(default=64, metadata=STATIC)

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            least = 0 if name in ("rays", "neighbours") else 1
            assign(self, **{name: _checks.count(name, value, least=least)})
