"""PMML documents in the forms that SAS, R and Python write, against an independent evaluator."""

import numpy as np
import pytest

from tests.support.enumeration import RULES, VALUES, borrowers
from tests.support.moves import assert_certified_as_listed, game_of, listed_distances, read_file
from tests.support.pmml import evaluated

FRAME = borrowers(60).drop(columns="age")
FRAME.loc[:5, "bureau"] = [np.nan, 580, 579.99, 620, 620.01, -1]
DOCUMENT = """<?xml version="1.0"?>
<PMML xmlns="http://www.dmg.org/PMML-4_4" version="4.4"><Header/><DataDictionary>
<DataField name="cards" optype="continuous" dataType="integer"/>
<DataField name="late" optype="continuous" dataType="double"/>
<DataField name="bureau" optype="continuous" dataType="double">
<Value value="-1" property="missing"/></DataField>
<DataField name="housing" optype="categorical" dataType="string">
<Value value="own"/><Value value="rent"/><Value value="family"/></DataField>
<DataField name="y" optype="categorical" dataType="string"><Value value="no"/><Value value="yes"/>
</DataField>
</DataDictionary><{kind} {settings}><MiningSchema><MiningField name="cards"/>
<MiningField name="late" outliers="asExtremeValues" lowValue="0" highValue="4"/>
<MiningField name="bureau" {empty}/><MiningField name="housing"/>{target}</MiningSchema>
<Output><OutputField name="own" optype="continuous" dataType="double" {output}/></Output>
{body}</{kind}></PMML>"""
CLASSIFIER = {
    "target": '<MiningField name="y" usageType="target"/>',
    "output": 'feature="probability" value="yes"',
    "empty": 'missingValueReplacement="590"',
}
SCORECARD = """<Characteristics><Characteristic name="a">
<Attribute partialScore="11"><SimplePredicate field="bureau" operator="isMissing"/></Attribute>
<Attribute partialScore="0"><SimplePredicate field="bureau" operator="lessThan" value="580"/>
</Attribute>
<Attribute partialScore="25"><CompoundPredicate booleanOperator="and">
<SimplePredicate field="bureau" operator="greaterOrEqual" value="580"/>
<SimplePredicate field="bureau" operator="lessOrEqual" value="620"/></CompoundPredicate></Attribute>
<Attribute partialScore="50"><True/></Attribute></Characteristic><Characteristic name="b">
<Attribute partialScore="20"><SimpleSetPredicate field="housing" booleanOperator="isIn">
<Array type="string">own "no such"</Array></SimpleSetPredicate></Attribute>
<Attribute partialScore="3"><SimplePredicate field="housing" operator="notEqual" value="own"/>
</Attribute>
</Characteristic><Characteristic name="c">
<Attribute partialScore="0"><SimplePredicate field="cards" operator="lessOrEqual" value="3"/>
</Attribute>
<Attribute partialScore="22"><SimplePredicate field="cards" operator="greaterOrEqual" value="4"/>
</Attribute>
</Characteristic><Characteristic name="d"><Attribute><True/><ComplexPartialScore>
<Apply function="*"><Constant>-9.5</Constant><FieldRef field="late"/></Apply>
</ComplexPartialScore></Attribute></Characteristic></Characteristics>"""
REGRESSION = """<LocalTransformations>
<DerivedField name="band" optype="categorical" dataType="string">
<Discretize field="cards" defaultValue="many"><DiscretizeBin binValue="few">
<Interval closure="openClosed" rightMargin="3"/></DiscretizeBin></Discretize></DerivedField>
<DerivedField name="woe" optype="continuous" dataType="double">
<MapValues outputColumn="w" defaultValue="0">
<FieldColumnPair field="housing" column="h"/><InlineTable><row><h>own</h><w>1.2</w></row>
</InlineTable>
</MapValues></DerivedField><DerivedField name="z" optype="continuous" dataType="double">
<NormContinuous field="bureau"><LinearNorm orig="600" norm="0"/><LinearNorm orig="650" norm="1"/>
</NormContinuous></DerivedField></LocalTransformations>
<RegressionTable targetCategory="no" intercept="-1.9">
<NumericPredictor name="woe" coefficient="-1"/>
<NumericPredictor name="z" coefficient="-1.4"/>
<NumericPredictor name="late" exponent="2" coefficient="0.3"/>
<CategoricalPredictor name="band" value="few" coefficient="1.5"/></RegressionTable>
<RegressionTable targetCategory="yes" intercept="0"/>"""
GENERAL = """<ParameterList><Parameter name="p0"/><Parameter name="p1"/><Parameter name="p2"/>
<Parameter name="p3"/><Parameter name="p4"/></ParameterList><FactorList>
<Predictor name="housing"/></FactorList>
<CovariateList><Predictor name="cards"/><Predictor name="late"/><Predictor name="bureau"/>
</CovariateList>
<PPMatrix><PPCell value="1" predictorName="cards" parameterName="p1"/>
<PPCell value="1" predictorName="late" parameterName="p2"/>
<PPCell value="1" predictorName="bureau" parameterName="p3"/>
<PPCell value="own" predictorName="housing" parameterName="p4"/></PPMatrix>
<ParamMatrix>{}</ParamMatrix>""".format(
    "".join(
        f'<PCell targetCategory="yes" parameterName="p{place}" beta="{beta}"/>'
        for place, beta in enumerate([-10.7, 0.35, -0.6, 0.017, 0.7])
    )
)
MODELS = {
    "Scorecard": {
        "settings": 'functionName="regression" initialScore="500" useReasonCodes="false"',
        "body": SCORECARD,
        "target": "",
        "output": 'feature="predictedValue"',
        "empty": "",
    },
    "RegressionModel": CLASSIFIER
    | {"settings": 'functionName="classification" normalizationMethod="logit"', "body": REGRESSION},
    "GeneralRegressionModel": CLASSIFIER
    | {
        "settings": 'functionName="classification" modelType="generalizedLinear" '
        'distribution="binomial" linkFunction="probit"',
        "body": GENERAL,
    },
}


def saved(folder, kind, edit=str):
    (folder / "model.pmml").write_text(edit(DOCUMENT.format(kind=kind, **MODELS[kind])))
    FRAME.to_csv(folder / "rows.csv", index=False)
    return folder / "model.pmml", folder / "rows.csv"


@pytest.mark.parametrize("kind", MODELS)
def test_scores_and_moves_are_those_of_an_independent_evaluator(kind, tmp_path):
    path, rows = saved(tmp_path, kind)
    cutoff = 530.0 if kind == "Scorecard" else 0.5
    model, frame, _ = read_file(path, rows, cutoff=cutoff, favourable=["yes"])
    rules = {name: rule for name, rule in RULES.items() if name != "age"}
    game = game_of(model, frame, cutoff=cutoff, rules=rules)
    np.testing.assert_allclose(game.model.scores, evaluated(path, FRAME)["own"], atol=1e-6)
    expected = listed_distances(lambda r: evaluated(path, r)["own"] >= cutoff, FRAME, VALUES, RULES)
    assert_certified_as_listed(game, expected)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("<PMML", '<!DOCTYPE PMML [<!ENTITY a "b">]><PMML', "entities, which are not expanded"),
        ("RegressionModel", "NeuralNetwork", "holds 'NeuralNetwork'"),
        ("NormContinuous", "Lag", "its Lag is not read"),
        ('"yes"', '"fine"', "which of its classes"),
        ('missingValueReplacement="590"', "", "no score to 2 rows, the first being row 1"),
        ("</PMML>", "", "cannot use the PMML"),
    ],
)
def test_what_is_not_read_is_named(old, new, message, tmp_path):
    files = saved(tmp_path, "RegressionModel", lambda text: text.replace(old, new))
    with pytest.raises(ValueError, match=message):
        game_of(*read_file(*files, favourable=["yes"])[:2])
