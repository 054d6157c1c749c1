"""Other libraries' files as models of a table's columns, which can be saved with an option."""

import base64
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from prosf_jax.models.nodes import Nodes
from prosf_jax.report.model_notes import ModelRemark
from prosf_jax.report.note import Note
from prosf_jax.tabular.cutoff import LOGIT, Cutoff, check_probability
from prosf_jax.tabular.importers.adapters import Scoring
from prosf_jax.tabular.importers.pmml.models import read_pmml
from prosf_jax.tabular.importers.trees.model import TreeModel
from prosf_jax.tabular.scorecard import ColumnModel, on_unknown_levels


@dataclass(frozen=True)
class ImportedTrees(ColumnModel):
    """Its score is the probability of class 1. The trees have the table's own names."""

    trees: TreeModel

    @property
    def numeric(self) -> dict[str, bool]:
        return {name: index not in self.trees.levels for index, name in enumerate(self.trees.names)}

    def levels_of(self, name: str) -> tuple[str, ...] | None:
        levels = self.trees.levels.get(self.trees.names.index(name))
        return None if levels is None else tuple(map(str, levels))

    def inputs(self, frame: pd.DataFrame) -> np.ndarray:
        return self.trees.inputs(self.columns_of(frame))

    def score(self, frame: pd.DataFrame) -> np.ndarray:
        return self.trees.probabilities(self.inputs(frame))

    def decider(self, cutoff: float, side: int) -> Cutoff:
        check_probability(cutoff)
        return Cutoff(cutoff, side, LOGIT)

    def surprises(self, frame: pd.DataFrame) -> list[Note]:
        notes = []
        for name in self.categories:
            levels = self.levels_of(name) or ()
            notes += on_unknown_levels(ModelRemark.UNKNOWN_AS_MISSING, frame[name].dropna(), levels)
        return notes

    def as_json(self) -> dict[str, Any]:
        nodes = self.trees.nodes
        largest = np.finfo(float).max  # JSON has no infinity.
        return {
            "input": nodes.input.tolist(),
            "threshold": nodes.threshold.clip(-largest, largest).tolist(),
            "children": nodes.children.tolist(),
            "roots": nodes.roots.tolist(),
            "coded": nodes.coded,
            "values": np.asarray(self.trees.values, float).tolist(),
            "bias": self.trees.bias,
        }

    @staticmethod
    def from_json(
        saved: dict[str, Any], levels: Mapping[str, Sequence[str] | None]
    ) -> "ImportedTrees":
        """`levels` has each column in order."""
        inputs, children, roots = (
            np.array(saved[k], np.int32) for k in ("input", "children", "roots")
        )
        threshold = np.array(saved["threshold"], float)
        nodes = Nodes(inputs, threshold, children, roots, len(levels), tuple(saved["coded"]))
        known = {index: listed for index, listed in enumerate(levels.values()) if listed}
        values = np.array(saved["values"], float)
        return ImportedTrees(
            TreeModel(nodes, values, saved["bias"], names=list(levels), levels=known)
        )


@dataclass(frozen=True)
class ImportedPmml(ColumnModel):
    """A document, and the class whose probability it is to give, if it has classes."""

    is_exportable: ClassVar[bool] = False
    document: bytes
    favourable: Sequence[str]

    @cached_property
    def scoring(self) -> Scoring:
        return read_pmml(Path("the saved model"), self.document, self.favourable, [])

    @property
    def numeric(self) -> dict[str, bool]:
        return {name: name not in self.scoring.levels for name in self.scoring.names}

    def levels_of(self, name: str) -> tuple[str, ...] | None:
        return tuple(self.scoring.levels[name]) if name in self.scoring.levels else None

    def score(self, frame: pd.DataFrame) -> np.ndarray:
        return self.scoring.score(self.columns_of(frame))

    def decider(self, cutoff: float, side: int) -> Cutoff:
        if self.scoring.link:
            check_probability(cutoff)
        return Cutoff(cutoff, side, self.scoring.link)

    def surprises(self, frame: pd.DataFrame) -> list[Note]:
        if (unscored := np.isnan(self.score(frame))).any():
            raise ValueError(
                f"the PMML gives no score to {unscored.sum():,} rows, the first being row "
                f"{unscored.argmax() + 1}; it has no rule for one of the cells "
                f"{self.columns_of(frame)[unscored].iloc[0].to_dict()}"
            )
        return []

    def as_json(self) -> dict[str, Any]:
        return {"document": base64.b64encode(self.document).decode(), "favourable": self.favourable}

    @staticmethod
    def from_json(saved: dict[str, Any]) -> "ImportedPmml":
        return ImportedPmml(base64.b64decode(saved["document"]), saved["favourable"])
