"""A model as PMML 4.4: points as a `Scorecard` with reason codes, and trees as a `MiningModel`."""

from collections.abc import Iterable
from importlib.metadata import version
from xml.etree.ElementTree import Element, indent, tostring

import numpy as np
import pandas as pd

from prosf_jax.report.model_notes import Reason
from prosf_jax.tabular.exporters.branches import Cases, Condition, Node, Slope, as_sum, flattened
from prosf_jax.tabular.exporters.spellings import Spellings, unused_name
from prosf_jax.tabular.model import TabularModel
from prosf_jax.tabular.reasons import REASONS, reason_texts, typical_cells, with_best_as_typical
from prosf_jax.tabular.scorecard import Scorecard

_OPERATORS = {
    "<": "lessThan",
    "<=": "lessOrEqual",
    "=": "equal",
    ">=": "greaterOrEqual",
    ">": "greaterThan",
}
_NUMBER = {"optype": "continuous", "dataType": "double"}
_TEXT = {"optype": "categorical", "dataType": "string"}


def as_pmml(model: TabularModel, chance: bool, notes: Iterable[str]) -> bytes:
    return _Writer(with_best_as_typical(model), chance).document(notes)


def _tag(tag: str, /, *children: Element | str, **attributes: object) -> Element:
    element = Element(tag, {key: str(value) for key, value in attributes.items()})
    for child in children:
        if isinstance(child, str):
            element.text = child
        else:
            element.append(child)
    return element


def _apply(function: str, *arguments: Element | float) -> Element:
    given = (a if isinstance(a, Element) else _constant(float(a)) for a in arguments)
    return _tag("Apply", *given, function=function)


def _constant(value: float | str) -> Element:
    return _tag("Constant", str(value), dataType="string" if isinstance(value, str) else "double")


def _field(name: str) -> Element:
    return _tag("FieldRef", field=name)


def _simple(field: str, operator: str, value: object) -> Element:
    return _tag("SimplePredicate", field=field, operator=operator, value=value)


def _joined(operator: str, predicates: Iterable[Element]) -> Element:
    first, *others = predicates
    return _tag("CompoundPredicate", first, *others, booleanOperator=operator) if others else first


def _sigmoid(value: Element) -> Element:
    return _apply("/", 1, _apply("+", 1, _apply("exp", _apply("*", -1, value))))


class _Writer:
    def __init__(self, model: TabularModel, chance: bool) -> None:
        self._model = model
        self._chance = chance
        self._sum = as_sum(model)
        self._columns = list(model.card.numeric)
        self._level_fields = {name: self._name(f"level of {name}") for name in self._sum.spellings}

    def _name(self, wanted: str) -> str:
        """For a field of the document's own."""
        return unused_name(wanted, self._columns)

    def document(self, notes: Iterable[str]) -> bytes:
        model = self._model
        side = "accept up to" if model.accept_below else "accept from"
        cutoff = _tag("Extension", extender="prosf_jax", name=side, value=float(model.cutoff))
        maker = _tag("Application", name="prosf_jax", version=version("prosf-jax"))
        fields = [*map(self._data_field, self._columns)]
        fields.append(_tag("DataField", name=self._name("points"), **_NUMBER))
        derived = [
            f for name, known in self._sum.spellings.items() for f in self._levels(name, known)
        ]
        root = _tag(
            "PMML",
            _tag("Header", cutoff, maker, *(_tag("Annotation", note) for note in notes)),
            _tag("DataDictionary", *fields, numberOfFields=len(fields)),
            _tag("TransformationDictionary", *derived),
            self._scorecard(model.card) if isinstance(model.card, Scorecard) else self._trees(),
            xmlns="http://www.dmg.org/PMML-4_4",
            version="4.4",
        )
        indent(root)
        return tostring(root, "utf-8", xml_declaration=True) + b"\n"

    def _data_field(self, name: str) -> Element:
        if name in self._sum.spellings:
            levels = (_tag("Value", value=level) for level in self._model.levels[name] if level)
            return _tag("DataField", *levels, name=name, **_TEXT)
        code = self._model.missing
        codes = [] if code is None else [_tag("Value", value=float(code), property="missing")]
        return _tag("DataField", *codes, name=name, **_NUMBER)

    def _levels(self, name: str, spellings: Spellings) -> list[Element]:
        """The fields that give the model's own spelling of a cell."""
        folded = self._name(f"folded {name}")
        trimmed = _apply("trimBlanks", _field(name))
        rows = (_tag("row", _tag("cell", k), _tag("level", v)) for k, v in spellings.folded.items())
        level = _tag(
            "MapValues",
            _tag("FieldColumnPair", field=folded, column="cell"),
            _tag("InlineTable", *rows),
            outputColumn="level",
            dataType="string",
            mapMissingTo=spellings.empty,
            defaultValue=spellings.other,
        )
        for exact in spellings.exact:
            is_exact = _apply("equal", _apply("trimBlanks", _field(name)), _constant(exact))
            level = _apply("if", is_exact, _constant(exact), level)
        if spellings.exact:
            level = _apply(
                "if", _apply("isMissing", _field(name)), _constant(spellings.empty), level
            )
        return [
            _tag("DerivedField", _apply("lowercase", trimmed), name=folded, **_TEXT),
            _tag("DerivedField", level, name=self._level_fields[name], **_TEXT),
        ]

    def _schema(self, *, has_target: bool = True) -> Element:
        fields = [_tag("MiningField", name=n, invalidValueTreatment="asIs") for n in self._columns]
        target = _tag("MiningField", name=self._name("points"), usageType="target")
        return _tag("MiningSchema", *fields, *([target] if has_target else []))

    def _output(self, reasons: int) -> Element:
        model, score = self._model, self._name("score")
        total = self._name("log_odds") if self._sum.is_logit else score
        fields = [_tag("OutputField", name=total, feature="predictedValue", **_NUMBER)]
        formulas = {score: _sigmoid(_field(total))} if self._sum.is_logit else {}
        accepts = "lessOrEqual" if model.accept_below else "greaterOrEqual"
        is_accepted = _apply(accepts, _field(score), model.cutoff)
        formulas[self._name("decision")] = _apply("if", is_accepted, 1, 0)
        if self._chance:
            intercept, slope = model.known_odds
            log_odds = _apply("+", -intercept, _apply("*", -slope, _field(total)))
            formulas[self._name("chance_of_default")] = _sigmoid(log_odds)
        for name, formula in formulas.items():
            fields.append(
                _tag("OutputField", formula, name=name, feature="transformedValue", **_NUMBER)
            )
        for rank in range(1, reasons + 1):
            name = self._name(f"reason_{rank}")
            fields.append(_tag("OutputField", name=name, feature="reasonCode", rank=rank, **_TEXT))
        return _tag("Output", *fields)

    def _predicate(self, condition: Condition) -> Element:
        name = condition.column
        ways = [_simple(self._level_fields[name], "equal", level) for level in condition.levels]
        for ends in condition.ranges:
            ways.append(_joined("and", (_simple(name, _OPERATORS[o], float(v)) for o, v in ends)))
        if condition.empty:
            ways.append(_tag("SimplePredicate", field=name, operator="isMissing"))
        return _joined("or", ways)

    def _trees(self) -> Element:
        """The intercept is a last tree, so that the sum is rounded as in `predict`."""
        segments = []
        for tree in *self._sum.terms, self._sum.intercept:
            root = self._tree_node(_tag("True"), tree)
            model = _tag(
                "TreeModel", self._schema(has_target=False), root, functionName="regression"
            )
            segments.append(_tag("Segment", _tag("True"), model))
        summed = _tag("Segmentation", *segments, multipleModelMethod="sum")
        return _tag(
            "MiningModel", self._schema(), self._output(0), summed, functionName="regression"
        )

    def _tree_node(self, predicate: Element, node: Node) -> Element:
        if not isinstance(node, Cases):
            return _tag("Node", predicate, score=node)
        cases, otherwise = flattened(node)
        children = [self._tree_node(self._predicate(when), then) for when, then in cases]
        return _tag("Node", predicate, *children, self._tree_node(_tag("True"), otherwise))

    def _scorecard(self, card: Scorecard) -> Element:
        typical = typical_cells(self._model)
        characteristics = []
        for (name, term), choice in zip(card.terms.items(), self._sum.terms, strict=True):
            assert isinstance(choice, Cases)
            cases = [*choice.cases, (None, choice.otherwise)]
            scored = (case for case in cases if not pd.isna(case[1]))
            attributes = [self._attribute(name, *case) for case in scored]
            baseline = float(term.score(pd.Series([typical[name]], name=name))[0])
            characteristics.append(
                _tag("Characteristic", *attributes, name=name, baselineScore=baseline)
            )
        initial = float(card.intercept)
        if not card.has_whole_points:  # An engine may add it last, which could round a tie away.
            always = _tag("Attribute", _tag("True"), partialScore=initial, reasonCode="intercept")
            first = _tag(
                "Characteristic", always, name=self._name("intercept"), baselineScore=initial
            )
            characteristics, initial = [first, *characteristics], 0.0
        return _tag(
            "Scorecard",
            self._schema(),
            self._output(min(REASONS, len(card.terms))),
            _tag("Characteristics", *characteristics),
            functionName="regression",
            initialScore=initial,
            useReasonCodes="true",
            reasonCodeAlgorithm="pointsAbove" if self._model.accept_below else "pointsBelow",
        )

    def _attribute(self, name: str, condition: Condition | None, points: Node) -> Element:
        predicate = _tag("True") if condition is None else self._predicate(condition)
        reason = self._reason(name, condition)
        if not isinstance(points, Slope):
            return _tag("Attribute", predicate, partialScore=points, reasonCode=reason)
        value = _field(name)
        if points.log:
            size = _apply("ln", _apply("+", 1, _apply("abs", _field(name))))
            value = _apply("*", _apply("if", _apply("lessThan", value, 0), -1, 1), size)
        formula = _tag("ComplexPartialScore", _apply("*", points.points, value))
        return _tag("Attribute", predicate, formula, reasonCode=reason)

    def _reason(self, name: str, condition: Condition | None) -> str:
        """That of a cell which meets the condition."""
        spellings = self._sum.spellings.get(name)
        if spellings is not None and condition is None:
            return Reason.UNKNOWN(label=self._model.book.about(name).label or name)
        if spellings is not None and condition is not None:
            (level,) = condition.levels
            cells = pd.Series([None if level == spellings.empty else level], dtype="string")
        else:
            cells = pd.Series([np.pi if condition is None else _inside(condition)])
        return reason_texts(self._model, cells.rename(name))[0]


def _inside(condition: Condition) -> float:
    """A number that meets it, and is no special code unless it must be."""
    if condition.empty:
        return np.nan
    operator, value = condition.ranges[0][0]
    return value if operator == "=" else np.nextafter(value, np.inf if ">" in operator else -np.inf)
