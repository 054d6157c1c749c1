"""A table's rules as the core's cost and `Rules`, by row where they depend on where it stands."""

from dataclasses import field
from typing import Any

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from prosf_jax._pytree import STATIC, cast, record
from prosf_jax.actions import Mahalanobis, PerRow, Rules
from prosf_jax.actions.mahalanobis import Asymmetric
from prosf_jax.data.schema.columns import Column
from prosf_jax.data.schema.encoding import Category, Encoder, Number
from prosf_jax.data.schema.formulas import Formula
from prosf_jax.models import Model


def cost_and_rules(encoder: Encoder, frame: pd.DataFrame, more: int = 0) -> tuple[Any, Any]:
    """For the rows of `frame`, encoded and followed by `more` frozen features."""
    features, blank = encoder.features, [Column()] * more
    ranges = pd.DataFrame([feature.rule or Column() for feature in features] + blank)
    arrays = {
        "up": np.array([feature.up for feature in features] + [1.0] * more, np.float32),
        "down": np.array([feature.down for feature in features] + [1.0] * more, np.float32),
        "frozen": np.array([feature.rule is None for feature in features] + [True] * more),
        "integer": ranges["whole"].to_numpy(),
        **{end: ranges[end].to_numpy(np.float32) for end in ("lower", "upper")},
        **{way: ranges[way].to_numpy() for way in ("increase_only", "decrease_only")},
    }
    for part, span in encoder.spans:
        for name, values in part.by_row(frame[part.name]).items():
            if arrays[name].ndim == 1:
                arrays[name] = np.tile(arrays[name], (len(frame), 1))
            arrays[name][:, span[: values.shape[1]]] = values
    up, down = arrays.pop("up"), arrays.pop("down")
    prices = [up] if np.array_equal(up, down) else [up, down]
    kind: Any = Mahalanobis if len(prices) == 1 else Asymmetric
    # Leaving out bounds that bind nothing keeps the response on its fastest path.
    limits: dict[str, Any] = {name: own for name, own in arrays.items() if np.isfinite(own).any()}
    limits["one_hot"] = [s for part, s in encoder.spans if isinstance(part, Category) and part.rule]
    limits["_locks"] = tuple(
        (span[0], span[1])
        for part, span in encoder.spans
        if isinstance(part, Number) and part.flagged and part.features[0].rule
    )
    own_rules = any(own.ndim == 2 for own in arrays.values())
    return (
        PerRow(kind, *prices) if up.ndim == 2 else kind(*prices),
        PerRow(Rules, **limits) if own_rules else Rules(**limits),
    )


@record
class Following:
    """A model of encoded rows, which first works out each derived column from the others.

    Attributes:
        model: Of the rows as they are then.
        scales: Each column's centre and unit.
        columns: Each column's name, whether it is a logarithm, and its features: a value and flags.
        formulas: Each derived column's name and formula, in the order to work them out in.
    """

    model: Model
    scales: Array
    columns: tuple[tuple[str, bool, range], ...] = field(metadata=STATIC)
    formulas: tuple[tuple[str, Formula], ...] = field(metadata=STATIC)

    @staticmethod
    def of(model: Model, encoder: Encoder) -> "Following":
        formulas = encoder.book.following
        names = {name for derived, own in formulas.items() for name in (derived, *own.inputs)}
        spans = [
            (p, span) for p, span in encoder.spans if p.name in names and isinstance(p, Number)
        ]
        scales = cast(np.array([(p.centre, p.unit or 1.0) for p, _ in spans]), np.float32)
        columns = tuple((p.name, bool(p.rule and p.rule.log), span) for p, span in spans)
        return Following(model, jnp.asarray(scales), columns, tuple(formulas.items()))

    def __call__(self, row: Array) -> Array:
        values, flagged, places = {}, {}, {}
        for (name, log, span), (centre, unit) in zip(self.columns, self.scales, strict=True):
            value = row[span[0]] * unit + centre
            values[name] = jnp.sign(value) * jnp.expm1(jnp.abs(value)) if log else value
            flagged[name], places[name] = (
                row[span[0] + 1 : span.stop].any(),
                (span[0], centre, unit),
            )
        for name, formula in self.formulas:
            found, (place, centre, unit) = formula(values, jnp), places[name]
            # An empty cell or a special code is no quantity, so what is derived from it stays.
            unknown = jnp.stack(
                [~jnp.isfinite(found), *(flagged[n] for n in (name, *formula.inputs))]
            )
            values[name] = jnp.where(unknown.any(), values[name], found)
            row = row.at[place].set((values[name] - centre) / unit)
        return self.model(row)
