"""What a table's people did, as each type, and what became of them."""

from typing import Any, NamedTuple

import numpy as np

from prosf_jax.evaluation.outcomes import Outcomes, average_types
from prosf_jax.response import Response
from prosf_jax.response.levers.outcome import label_after


class MoveEffects(NamedTuple):
    """For each row and type: its log-odds of being good, before and after; and whether it faked."""

    before: np.ndarray
    after: np.ndarray
    faked: np.ndarray


class Fates(NamedTuple):
    """Each row's chances, perhaps with a further axis."""

    accepted: np.ndarray
    wrongly_accepted: np.ndarray
    wrongly_rejected: np.ndarray

    @staticmethod
    def of(accepted: np.ndarray, good: np.ndarray) -> "Fates":
        """From the chances of acceptance and of being good, which must be independent."""
        chance = accepted.astype(float)
        return Fates(chance, chance * (1 - good), (1 - chance) * good)

    def averaged(self, shares: Any) -> "Fates":  # noqa: ANN401
        """Over the last axis."""
        return Fates(*((own @ np.asarray(shares, float)).clip(0, 1) for own in self))

    @property
    def accuracy(self) -> float:
        return float(1 - np.mean(self.wrongly_accepted + self.wrongly_rejected))

    @property
    def false_acceptance_rate(self) -> float:
        bad = 1 - self.accepted + self.wrongly_accepted - self.wrongly_rejected
        return float(self.wrongly_accepted.sum() / bad.sum())


class TypedResponse(NamedTuple):
    """A response on the host, with the types on axis 1. It has `changes` if some are real."""

    response: Any
    shares: np.ndarray
    changes: MoveEffects | None = None

    @property
    def accepted(self) -> np.ndarray:
        """The chance, allowing for any checks."""
        caught = self.response.caught
        return self.response.accepted * (1.0 if caught is None else 1.0 - caught)

    @property
    def faked(self) -> np.ndarray:
        return self.response.moved if self.changes is None else self.changes.faked

    def labels(self, favourable: np.ndarray) -> np.ndarray:
        """The chance of the favourable label after the move."""
        labels = np.broadcast_to(favourable[:, np.newaxis] * 1.0, self.response.moved.shape)
        return labels if self.changes is None else label_after(labels, *self.changes[:2], np)

    def outcomes(self, favourable: np.ndarray) -> Outcomes:
        labels = None if self.changes is None else self.labels(favourable)
        return average_types(self.response, self.shares, labels)


def standing_still(accepted: np.ndarray, score: np.ndarray | None = None) -> TypedResponse:
    """The response of people who do not move."""
    zero: Any = np.zeros((len(accepted), 1), np.float32)
    parts: Any = None, zero if score is None else score[:, np.newaxis], accepted[:, np.newaxis]
    parts += zero > 0, zero, zero, zero == 0, zero == 0, zero
    return TypedResponse(Response(*parts), np.ones(1))
