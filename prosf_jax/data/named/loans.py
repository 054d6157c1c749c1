"""A simulated table of loan applications, so that the demo needs no download."""

import numpy as np
import pandas as pd

from prosf_jax.data.dataset import Dataset
from prosf_jax.data.schema.columns import Column
from prosf_jax.data.schema.rulebook import RuleBook
from prosf_jax.report.table_notes import TableRemark


def loans(seed: int, size: int = 6000) -> Dataset:
    """Applicants whose hidden reliability shows in every column, some of which they can change."""
    random = np.random.default_rng(seed)
    reliability = random.normal(size=size)

    def signal(strength: float) -> np.ndarray:
        return strength * reliability + np.sqrt(1 - strength**2) * random.normal(size=size)

    features = pd.DataFrame(
        {
            "age": np.clip(42 + 11 * signal(0.3), 18, 80).round(),
            "years of credit history": np.clip(12 + 5 * signal(0.8), 0, None).round(1),
            "missed payments": random.poisson(np.exp(-0.3 - 0.9 * signal(0.85))),
            "stated income": np.exp(10.7 + 0.45 * signal(0.8)).round(-2),
            "savings": np.exp(8.5 + 1.1 * signal(0.75)).round(-1),
            "card utilisation": np.clip(0.45 - 0.2 * signal(0.7), 0, 1).round(2),
            "open cards": random.poisson(np.exp(1 - 0.3 * signal(0.5))),
            "housing": np.array(["other", "rent", "own"])[np.digitize(signal(0.45), [-1.2, 0.2])],
        }
    )
    movable = {
        "stated income": Column(0, log=True),
        "savings": Column(0, log=True),
        "card utilisation": Column(0, 1),
        "open cards": Column(0, 12, whole=True),
        "housing": Column(),
    }
    return Dataset(
        name="simulated loans",
        features=features,
        labels=(signal(0.96) > 0).astype(np.int32),
        favourable="repays the loan",
        notes=(TableRemark.SIMULATED(),),
        _book=RuleBook(movable),
    )
