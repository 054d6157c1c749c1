"""The three kinds of PMML model that are read, each as the sum that it computes."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError

import numpy as np
import pandas as pd
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring

from prosf_jax._text import as_label, listing
from prosf_jax.report.model_notes import ReadingRemark
from prosf_jax.report.note import Note
from prosf_jax.tabular.cutoff import LINKS, Link
from prosf_jax.tabular.importers.adapters import Scoring
from prosf_jax.tabular.importers.pmml.expressions import (
    Field,
    expression,
    is_among,
    parts,
    predicate,
    unread,
)
from prosf_jax.tabular.importers.pmml.fields import Fields, Schema

_NOT_MODELS = {"Header", "MiningBuildTask", "DataDictionary", "TransformationDictionary"}


class _Sum(NamedTuple):
    """With a `link`, it gives a probability. That is of the first of any `classes`."""

    of: Callable[[Field], np.ndarray | float]
    link: str | None = None
    classes: tuple[str, ...] = ()


def is_pmml(content: bytes) -> bool:
    start = content[:4096].replace(b"\0", b"")
    return start.lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n").startswith(b"<") and b"PMML" in content[
        : 2**20
    ].replace(b"\0", b"")


def read_pmml(path: Path, content: bytes, favourable: Sequence[str], notes: list[Note]) -> Scoring:
    """A classifier's score is the probability of a `favourable` class, or else of class 1."""
    try:
        root = fromstring(content)
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
        return _scoring(root, favourable, notes)
    except DefusedXmlException:
        raise ValueError(f"{path} declares XML entities, which are not expanded") from None
    except (ValueError, LookupError, TypeError, ParseError, RecursionError) as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"cannot use the PMML in {path}: {reason}") from None


def stated_cutoff(content: bytes) -> tuple[float | None, bool]:
    """That of a document that `prosf export` wrote, and whether it accepts scores below it."""
    for extension in fromstring(content).findall("{*}Header/{*}Extension[@extender='prosf_jax']"):
        if extension.get("name") in ("accept from", "accept up to"):
            return float(extension.attrib["value"]), extension.get("name") == "accept up to"
    return None, False


def _scoring(root: Element, favourable: Sequence[str], notes: list[Note]) -> Scoring:
    models = [element for element in parts(root) if element.tag not in _NOT_MODELS]
    if len(models) != 1 or models[0].tag not in _READERS:
        kinds = listing([model.tag for model in models]) or "no model"
        raise ValueError(f"it holds {kinds}, and not one of {listing(list(_READERS))}")
    (model,) = models
    schema = Schema(root, model)
    total = _rescaled(_READERS[model.tag](model, schema), model)
    link = _link(total.link)
    sign = 1
    if total.classes:
        chosen = _scored_class(total.classes, favourable)
        notes.append(ReadingRemark.OF_CLASS(name=chosen))
        if chosen != total.classes[0]:
            sign, link = -1, link and _of_other_class(link)

    def sums(table: pd.DataFrame) -> np.ndarray:
        fields = Fields(schema, table)
        with np.errstate(all="ignore"):
            values = sign * total.of(fields)
        if sign < 0 and link is None:  # The sum is itself the other class's probability.
            values = 1 + values
        return np.where(fields.is_invalid, np.nan, values)

    blank = {name: pd.Series([np.nan]) for name in schema.inputs}
    sums(pd.DataFrame(blank))  # It meets anything that is not read.
    return Scoring(sums, link, list(schema.inputs), levels=schema.levels)


def _link(name: str | None) -> Link | None:
    if name not in (None, "none", "identity", *LINKS):
        raise unread(f"link {name}")
    return LINKS.get(name or "")


def _of_other_class(link: Link) -> Link:
    if link is not LINKS["cloglog"]:  # The others are symmetric.
        return link
    return Link(lambda p: -link.to_sum(1 - p), lambda z: 1 - link.to_probability(-z))


def _scored_class(classes: tuple[str, ...], favourable: Sequence[str]) -> str:
    if len(classes) != 2:
        raise ValueError(f"it has the classes {listing(classes)}, and not two")
    for wanted in set(map(as_label, favourable)), {"1", "true"}:
        if len(found := [name for name in classes if as_label(name) in wanted]) == 1:
            return found[0]
    raise ValueError(
        f"it is not clear which of its classes, {listing(classes)}, people want; name that one "
        "with --favourable"
    )


def _rescaled(total: _Sum, model: Element) -> _Sum:
    target = model.find("Targets/Target")
    settings = {} if target is None else target.attrib
    factor = float(settings.get("rescaleFactor", 1))
    constant = float(settings.get("rescaleConstant", 0))
    is_rescaled = (factor, constant) != (1, 0)
    if {"min", "max", "castInteger"} & set(settings) or (is_rescaled and total.link in LINKS):
        raise unread("Target's treatment of the score")
    return total._replace(of=lambda field: factor * total.of(field) + constant)


def _scorecard(model: Element, schema: Schema) -> _Sum:
    """The first attribute that holds gives a characteristic's points, and one must hold."""

    def points(attribute: Element, field: Field) -> np.ndarray | float:
        formula = attribute.find("ComplexPartialScore")
        if formula is None:
            return float(attribute.attrib["partialScore"])
        return expression(parts(formula)[0], field)

    def total(field: Field) -> np.ndarray | float:
        score: np.ndarray | float = float(model.get("initialScore", 0))
        for characteristic in model.findall("Characteristics/Characteristic"):
            attributes = characteristic.findall("Attribute")
            holds = [predicate(parts(attribute)[0], field) == 1 for attribute in attributes]
            score = score + np.select(holds, [points(each, field) for each in attributes], np.nan)
        return score

    return _Sum(total)


def _table_sum(table: Element, field: Field) -> np.ndarray | float:
    total: np.ndarray | float = float(table.get("intercept", 0))
    for term in parts(table):
        if term.tag == "NumericPredictor":
            value = field(term.attrib["name"]).astype(float) ** float(term.get("exponent", 1))
        elif term.tag == "CategoricalPredictor":
            value = is_among(field(term.attrib["name"]), [term.attrib["value"]]) == 1
        else:
            value = np.prod([expression(factor, field) for factor in parts(term)], axis=0)
        total = total + float(term.attrib["coefficient"]) * value
    return total


def _regression(model: Element, schema: Schema) -> _Sum:
    tables = model.findall("RegressionTable")
    method = model.get("normalizationMethod", "none")
    link = "logit" if method == "softmax" else method
    if model.get("functionName") != "classification":
        return _Sum(lambda field: _table_sum(tables[0], field), link)
    if method != "softmax" and not parts(tables[0]):  # Only one of the two has terms.
        tables.reverse()
    classes = tuple(table.attrib["targetCategory"] for table in tables)
    if method == "softmax":
        return _Sum(lambda f: _table_sum(tables[0], f) - _table_sum(tables[1], f), link, classes)
    return _Sum(lambda field: _table_sum(tables[0], field), link, classes)


def _general_regression(model: Element, schema: Schema) -> _Sum:
    links = {
        "generalizedLinear": model.get("linkFunction"),
        "multinomialLogistic": "logit",
        "regression": None,
        "generalLinear": None,
    }
    kind = model.attrib["modelType"]
    if kind not in links or model.find("FactorList/Predictor/Matrix") is not None:
        raise unread("contrast matrix" if kind in links else f"modelType {kind}")
    factors = {factor.get("name") for factor in model.findall("FactorList/Predictor")}
    cells = model.findall("ParamMatrix/PCell")
    links_of = model.findall("PPMatrix/PPCell")

    def design(cell: Element, field: Field) -> np.ndarray:
        name, value = cell.attrib["predictorName"], cell.attrib["value"]
        return is_among(field(name), [value]) if name in factors else field(name) ** float(value)

    def total(field: Field) -> np.ndarray | float:
        offset = model.get("offsetVariable")
        score = field(offset) if offset else float(model.get("offsetValue", 0))
        for cell in cells:
            term: np.ndarray | float = float(cell.attrib["beta"])
            for link in links_of:
                if link.get("parameterName") == cell.get("parameterName"):
                    term = term * design(link, field)
            score = score + term
        return score

    if model.get("functionName") != "classification":
        return _Sum(total, links[kind])
    modelled = {cell.get("targetCategory", "") for cell in cells} - {""}
    listed = [level for target in schema.targets for level in schema.values(target)]
    if reference := model.get("targetReferenceCategory"):
        modelled = modelled or set(listed) - {reference}
    if len(modelled) != 1:
        raise ValueError("it does not give the probability of one named class")
    classes = dict.fromkeys([*modelled, *listed, *filter(None, [reference])])
    return _Sum(total, links[kind], tuple(classes))


_READERS = {
    "Scorecard": _scorecard,
    "RegressionModel": _regression,
    "GeneralRegressionModel": _general_regression,
}
