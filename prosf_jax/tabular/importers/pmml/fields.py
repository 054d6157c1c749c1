"""A PMML model's fields: the table's columns as its schema treats them, and those it derives."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import numpy as np
import pandas as pd

from prosf_jax.data.schema.columns import numbers_of, places_among
from prosf_jax.tabular.importers.pmml.expressions import (
    array_items,
    as_value,
    expression,
    filled,
    is_among,
    is_inside,
    map_columns_of,
    parts,
)

_TARGETS = "target", "predicted"


class Schema:
    """`levels` has those that the document mentions of each input that is a category."""

    def __init__(self, root: Element, model: Element) -> None:
        self.data = {
            field.attrib["name"]: field for field in root.findall("DataDictionary/DataField")
        }
        mining = model.findall("MiningSchema/MiningField")
        self.inputs = {
            f.attrib["name"]: f for f in mining if f.get("usageType", "active") == "active"
        }
        self.targets = [f.attrib["name"] for f in mining if f.get("usageType") in _TARGETS]
        derived = root.findall("TransformationDictionary/DerivedField")
        derived += model.findall("LocalTransformations/DerivedField")
        self.derived = {field.attrib["name"]: field for field in derived}
        self.levels = {
            name: tuple(self.values(name) or dict.fromkeys(self._mentions(root, name)))
            for name, field in self.inputs.items()
            if field.get("optype", self.data[name].get("optype")) != "continuous"
            or self.data[name].get("dataType") == "string"
        }

    def values(self, name: str, status: str = "valid") -> list[str]:
        listed = self.data[name].findall("Value")
        return [v.attrib["value"] for v in listed if v.get("property", "valid") == status]

    def _mentions(self, root: Element, name: str) -> Iterator[str]:
        for element in root.iter():
            if element.tag == "MapValues":
                yield from map_columns_of(element).get(name, ())
            elif name in (element.get(key) for key in ("field", "name", "predictorName")):
                yield from [element.attrib["value"]] if "value" in element.attrib else []
                yield from (
                    item for array in element.findall("Array") for item in array_items(array)
                )


class Fields:
    """Called with a field's name. `is_invalid` marks the rows that the model refuses to score."""

    def __init__(self, schema: Schema, table: pd.DataFrame) -> None:
        self._schema = schema
        self._table = table
        self._known: dict[str, np.ndarray] = {}
        self.is_invalid = np.zeros(len(table), bool)

    def __call__(self, name: str) -> np.ndarray:
        if name not in self._known:
            if name not in self._schema.derived and name not in self._schema.inputs:
                raise ValueError(f"it reads {name!r}, which it does not define")
            values = self._derived(name) if name in self._schema.derived else self._input(name)
            self._known[name] = values
        return self._known[name]

    def _derived(self, name: str) -> np.ndarray:
        field = self._schema.derived[name]
        formula = parts(field)[0]
        if formula.tag in ("Discretize", "MapValues"):
            formula.attrib.setdefault("dataType", field.get("dataType", ""))
        values = np.broadcast_to(expression(formula, self), len(self._table))
        return _as_type(values, field.get("dataType"))

    def _input(self, name: str) -> np.ndarray:
        schema = self._schema
        data, mining = schema.data[name], schema.inputs[name]
        values = self._cells(name)
        codes = [code for code in schema.values(name, "missing") if _fits(code, values)]
        values[is_among(values, codes) == 1] = np.nan

        invalid = is_among(values, schema.values(name, "invalid")) == 1
        valid = [is_inside(interval, values) for interval in data.findall("Interval")]
        if schema.values(name):
            valid.append(is_among(values, schema.values(name)) == 1)
        if valid:
            invalid |= ~np.any(valid, axis=0) & ~pd.isna(values)
        treatment = mining.get("invalidValueTreatment", "returnInvalid")
        if treatment == "returnInvalid":
            self.is_invalid |= invalid
        elif treatment == "asMissing":
            values[invalid] = np.nan
        values = filled(values, invalid, mining.get("invalidValueReplacement"))

        if (outliers := mining.get("outliers", "asIs")) != "asIs":
            low, high = float(mining.get("lowValue", "-inf")), float(mining.get("highValue", "inf"))
            inside = values.clip(low, high)
            is_kept = (inside == values) | (outliers == "asExtremeValues")
            values = np.where(is_kept, inside, np.nan)
        if mining.get("missingValueTreatment") == "returnInvalid":
            self.is_invalid |= pd.isna(values)
        return filled(values, pd.isna(values), mining.get("missingValueReplacement"))

    def _cells(self, name: str) -> np.ndarray:
        cells = self._table[name]
        data_type = self._schema.data[name].get("dataType")
        if name not in self._schema.levels:
            return _as_type(numbers_of(cells).copy(), data_type)
        levels = self._schema.levels[name]
        places = places_among(cells, levels)
        spelt = np.array([*levels, ""], object)[np.nan_to_num(places, nan=-1).astype(int)]
        values = np.where(np.isnan(places), cells.to_numpy(object, na_value=np.nan), spelt)
        return _as_type(values, data_type)


def _fits(text: str, values: np.ndarray) -> bool:
    """A field of numbers may list words such as NA, which a table's reader has emptied already."""
    return values.dtype == object or not np.isnan(pd.to_numeric(text, errors="coerce"))


def _as_type(values: np.ndarray, data_type: str | None) -> np.ndarray:
    if data_type in ("string", None):
        return values
    if values.dtype == object:
        places, distinct = pd.factorize(values)
        numbers = [as_value(str(value), np.zeros(0)) for value in distinct]
        values = np.array([*numbers, np.nan], float)[places]
    return values
