"""What training returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """A model that training could have returned.

    Attributes:
        start: Where its descent began: "given", "undefended", "frozen" or "shifted"; or with
            scenarios, "scenario 0" for the model trained on the population alone, and so on.
            A scorecard also begins with its edges "advanced", and boosting from a "constant".
        step: How many steps it had taken, or how many trees it has.
        accuracy: On the exact responses of the validation rows.
        model: The model itself.
        accuracies: The same in every scenario, beginning with `accuracy`.
        penalty: On those rows.
        regret: In its worst scenario, how far its accuracy less its penalty is from the best
            checkpoint's.
    """

    start: str
    step: int
    accuracy: float
    model: Any = field(repr=False)
    accuracies: tuple[float, ...] = ()
    penalty: float = 0.0
    regret: float = 0.0

    @property
    def _values(self) -> np.ndarray:
        return np.array(self.accuracies) - self.penalty


@dataclass(frozen=True, eq=False)
class History:
    """How training went.

    Attributes:
        loss: For each start, the loss at every step. It is annealed, so it need not fall.
        checkpoints: Every model that was judged.
        chosen: The one that was returned.
    """

    loss: dict[str, np.ndarray] = field(repr=False)
    checkpoints: tuple[Checkpoint, ...] = field(repr=False)
    chosen: Checkpoint

    @staticmethod
    def _choosing(loss: dict[str, np.ndarray], checkpoints: list[Checkpoint]) -> "History":
        """With the checkpoint of least regret. A start is kept unless training improves on it."""
        values = np.array([point._values for point in checkpoints])
        with np.errstate(invalid="ignore"):  # Every penalty may be infinite.
            regrets = np.max(values.max(axis=0) - values, axis=1).tolist()
        judged = [replace(p, regret=r) for p, r in zip(checkpoints, regrets, strict=True)]
        return History(loss, tuple(judged), min(judged, key=lambda p: (p.regret, p.step)))

    def _with_models(self, convert: Callable[[Any], object]) -> "History":
        points = {point: replace(point, model=convert(point.model)) for point in self.checkpoints}
        return History(self.loss, tuple(points.values()), points[self.chosen])

    @property
    def kept_start(self) -> bool:
        """Whether no step improved on a starting model, which was returned untrained."""
        return self.chosen.step == 0

    def __str__(self) -> str:
        start, step = self.chosen.start, self.chosen.step
        if self.kept_start:
            return f"kept the {start} starting model, as no step improved on it"
        return f"chose step {step} from the {start} starting model"


@dataclass(frozen=True, eq=False)
class Trained:
    """The trained `model`, of the kind that was given, and its `history`."""

    model: Any
    history: History

    @staticmethod
    def _without_steps(start: str, model: object, accuracy: float) -> "Trained":
        point = Checkpoint(start, 0, accuracy, model, (accuracy,))
        return Trained(model, History({}, (point,), point))
