"""Each kind of model, exported, in other programs, against `prosf predict` on the same rows."""

import io
import json
import shutil
import subprocess
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import sqlglot
from lightgbm import LGBMClassifier
from xgboost import XGBClassifier

from prosf_jax.app.commands.export import Dialect
from prosf_jax.data.schema.rulebook import Annotation, RuleBook
from prosf_jax.tabular.assumptions import Assumptions
from prosf_jax.tabular.boosted import BoostedTrees
from prosf_jax.tabular.exporters.branches import between
from prosf_jax.tabular.model import TabularModel
from prosf_jax.tabular.odds import Odds
from prosf_jax.tabular.reasons import main_reasons
from prosf_jax.tabular.saved import save_model
from prosf_jax.tabular.scorecard import PerLevel, PerRange, PerUnit, Scorecard
from tests.support.commands import prosf
from tests.support.databases import in_duckdb, in_sqlite
from tests.support.pmml import evaluated

PAY, LATE, HOME, CODE = 'pay "gross"; -- é\'s', "score", "=home <&> `x`", "select"
LEVELS = ["it's", 'a"b', "=1+1", "Été", "a", "A", "50% *", "back\\slash", "NA", "own home"]
EDGES = [0.0, 0.1, 30.5, 1234.5678]
AROUND = [e + step for e in EDGES for step in (0.0, -1e-9, 1e-9)]
RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        PAY: np.r_[
            np.tile([*AROUND, np.nan, -5.0, 1e12], 10), RANDOM.uniform(-9, 1500, 150).round(2)
        ],
        LATE: RANDOM.choice([0, 1, 2, 3, 7, -9, np.nan], 300),
        HOME: RANDOM.choice([*LEVELS, "OWN Home", "IT'S", "boat", "?", None], 300),
        CODE: RANDOM.choice([1, 2, 10, 77, np.nan], 300),
    }
)
BY_LEVEL = dict(zip([*LEVELS, ""], [5.0, -3, 8, 1, -7, 7, 2, -1, 4, 6, -2], strict=True))
BY_CODE = PerLevel({"1": -2.0, "2": 1.0, "10": 3.0})
CARDS = {
    "linear": Scorecard(
        -0.3,
        {
            PAY: PerUnit(0.7, 1.1, log=True),
            LATE: PerUnit(-0.9, -1.3, special={-9.0: 0.4}),
            HOME: PerLevel({level: points / 7 for level, points in BY_LEVEL.items()}),
            CODE: BY_CODE,
        },
    ),
    "scorecard": Scorecard(
        600.0,
        {
            PAY: PerRange(tuple(EDGES), (-6.0, -2.0, 0.0, 3.0, 5.0), -1.0),
            LATE: PerRange((1.0, 3.0), (4.0, 0.0, -4.0), 1.0, {-9.0: 2.0}),
            HOME: PerLevel(BY_LEVEL),
            CODE: BY_CODE,
        },
        binned=True,
    ),
    "boosted": BoostedTrees(
        -0.3,
        {PAY: None, LATE: None, HOME: (*LEVELS, ""), CODE: ("1", "2", "10")},
        (
            *(
                {"column": PAY, "at_least": edge, "missing": edge > 1, "yes": 0.1, "no": -0.1}
                for edge in EDGES
            ),
            *({"column": HOME, "level": k, "yes": v / 10, "no": 0.0} for k, v in BY_LEVEL.items()),
            {
                "column": CODE,
                "level": "10",
                "yes": {"column": LATE, "at_least": 2.0, "missing": False, "yes": 0.2, "no": 0.7},
                "no": 0.1,
            },
            *[0.001, -0.001] * 550,
        ),
    ),
}
TYPICAL = {PAY: 40.0, LATE: 0.0, HOME: "=1+1", CODE: "10"}
IN_DECIMALS = pd.DataFrame(
    [
        ("intercept", "", 0.1),
        (PAY, "<= 0", 0.1),
        (PAY, "(0, 30.5]", 0.2),
        (PAY, "> 30.5", 0.7),
        (PAY, "missing", 0.3),
        (LATE, "< 2", 0.3),
        (LATE, "else", 0.1),
        (HOME, "own home", 0.2),
        (HOME, "other", 0.1),
    ],
    columns=["feature", "value", "points"],
)
ADDITIVE = "linear", "scorecard", "a card's file"


def library_file(kind, folder):
    """These libraries allow fewer characters in names. The trees split on every edge."""
    rows = ROWS.set_axis(["pay gross", LATE, "home", CODE], axis=1)
    typed = rows.assign(
        home=pd.Categorical(rows.home.where(rows.home.isin(LEVELS[:3] + LEVELS[4:])))
    )
    labels = np.random.default_rng(1).random(len(rows)) < 0.5
    if kind == "xgboost":
        model = XGBClassifier(n_estimators=8, enable_categorical=True, missing=-9, n_jobs=1)
        model.fit(typed.fillna({"pay gross": -9, LATE: -9, CODE: -9}), labels)
        model.save_model(folder / "trees.json")
        splits = json.loads((folder / "trees.json").read_text())["learner"]["gradient_booster"]
        edges = [e for tree in splits["model"]["trees"] for e in tree["split_conditions"]]
        rows.loc[150:, "pay gross"] = np.resize(edges, 150)
        return folder / "trees.json", rows, ["--missing", -9, "--accept-below", "--cutoff", 0.45]
    loose = {"min_child_samples": 1, "min_data_per_group": 1, "min_data_in_bin": 1, "verbose": -1}
    model = LGBMClassifier(n_estimators=3, num_leaves=150, n_jobs=1, **loose).fit(typed, labels)
    model.booster_.save_model(folder / "trees.txt")
    edges = model.booster_.trees_to_dataframe().query("split_feature == 'pay_gross'").threshold
    rows.loc[150:, "pay gross"] = np.resize(edges.astype(float), 150)
    return folder / "trees.txt", rows, []


class Exported:
    def __init__(self, kind, folder):
        self.kind, self.folder, self.rows = kind, folder, ROWS
        if kind in CARDS:
            book = RuleBook({}, CARDS[kind].categories, annotations={PAY: Annotation("Your pay")})
            use = {"cutoff": 602.0 * (kind == "scorecard"), "odds": Odds(0.5, 0.002)}
            save_model(
                TabularModel(CARDS[kind], book, Assumptions(), typical=TYPICAL, **use), folder
            )
            self.model, self.flags = folder, ["--chance"]
        elif kind in ADDITIVE:
            IN_DECIMALS.to_csv(folder / "card.csv", index=False)
            self.model, self.flags = folder / "card.csv", ["--cutoff", 0.8]
        else:
            self.model, self.rows, self.flags = library_file(kind, folder)
        self.table = folder / "rows.parquet"
        self.rows.to_parquet(self.table)
        self.predicted = predicted(self.model, self.table, *self.flags)
        assert 0.1 < self.predicted.decision.mean() < 0.9

    def to(self, name, *flags):
        data = ["--data", self.table] if self.kind == "lightgbm" else []
        result = prosf("export", self.model, "--to", self.folder / name, *self.flags, *data, *flags)
        assert result.exit_code == 0, (result.output, result.exception)
        return self.folder / name

    def check(self, found):
        for name in set(self.predicted) & set(found) | {"score", "decision"}:
            np.testing.assert_allclose(
                found[name], self.predicted[name], 1e-11, 1e-11, err_msg=name
            )


def predicted(*arguments):
    result = prosf("predict", *arguments)
    assert result.exit_code == 0, (result.output, result.exception)
    return pd.read_csv(io.StringIO(result.stdout))


@pytest.fixture(scope="module", params=[*ADDITIVE, "boosted", "xgboost", "lightgbm"])
def exported(request, tmp_path_factory):
    return Exported(request.param, tmp_path_factory.mktemp("exported"))


def test_sqlite_and_duckdb_run_the_same_sql(exported):
    query = exported.to("model.sql").read_text(encoding="utf-8")
    for run in in_sqlite, in_duckdb:
        found = run(query, exported.rows)
        assert list(found) == list(exported.predicted)
        exported.check(found)
    as_imported = exported.rows.astype(object).fillna("").astype(str)
    exported.check(in_sqlite(query, as_imported))


@pytest.mark.parametrize("exported", ["scorecard"], indirect=True)
def test_each_dialect_keeps_names_and_levels_whole(exported):
    for dialect in Dialect:
        query = exported.to("other.sql", "--dialect", dialect.value).read_text(encoding="utf-8")
        tree = sqlglot.parse_one(query, dialect.value)
        texts = {node.name for node in tree.find_all(sqlglot.exp.Literal, sqlglot.exp.National)}
        assert set(LEVELS) <= texts, dialect
        assert set(ROWS) <= {node.name for node in tree.find_all(sqlglot.exp.Column)}, dialect
    query = exported.to("kept.sql", "--table", "new loans", "--keep", HOME).read_text("utf-8")
    found = in_sqlite(query, ROWS, "new loans")
    assert found[HOME].fillna("").tolist() == ROWS[HOME].fillna("").tolist()


@pytest.mark.slow
def test_an_independent_evaluator_runs_the_pmml(exported):
    found = evaluated(exported.to("model.pmml"), exported.rows)
    exported.check(found.rename(columns={"score_": "score"}))
    if exported.kind == "scorecard":
        ours = predicted(exported.model, exported.table, "--reasons")
        known = ours.reason_text_1.notna() & ours.reason_1.isin([PAY, LATE])
        assert found.reason_1[known].tolist() == ours.reason_text_1[known].tolist()
        assert "Your pay is too low" in set(found.reason_1)


@pytest.mark.parametrize("exported", ADDITIVE, indirect=True)
def test_an_additive_model_reads_back_from_its_pmml_and_its_csv(exported):
    document = exported.to("back.pmml")
    assert ElementTree.parse(document).find("{*}Scorecard") is not None
    exported.check(predicted(document, exported.table))
    exported.flags, flags = [flag for flag in exported.flags if flag != "--chance"], exported.flags
    card = exported.to("back.csv")
    exported.flags = flags
    found = predicted(card, exported.table, "--cutoff", 0)
    np.testing.assert_allclose(found.score, exported.predicted.score, 1e-11, 1e-11)


@pytest.mark.parametrize("exported", ADDITIVE, indirect=True)
def test_a_workbook_holds_formulas_which_libreoffice_works_out(exported):
    book = exported.to("model.xlsx", "--data", exported.table, "--keep", CODE)
    levels = pd.read_excel(book, "Applicants", engine="openpyxl", keep_default_na=False)[HOME]
    assert "=1+1" in set(levels)  # A formula has no value until it is worked out.
    if not shutil.which("soffice"):
        return
    profile = f"-env:UserInstallation={exported.folder.as_uri()}/profile"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "worked", book]
    subprocess.run(command, cwd=exported.folder, check=True, capture_output=True)
    found = pd.read_excel(exported.folder / "worked/model.xlsx", engine="openpyxl")
    found = found.drop(columns="score").rename(columns={"score.1": "score"})
    if exported.kind == "a card's file":  # A spreadsheet compares 15 digits, so 0.7999... ties.
        is_tie = np.isclose(found.score, 0.8)
        found.loc[is_tie, "decision"] = exported.predicted.decision[is_tie]
    exported.check(found)


@pytest.mark.parametrize(
    ("exported", "flags", "message"),
    [
        ("boosted", ["--to", "m.xlsx"], "only a scorecard or a linear model"),
        ("boosted", ["--to", "m.txt"], "must end in .sql"),
        ("boosted", ["--to", "m.pmml", "--table", "t"], "are for SQL"),
        ("lightgbm", ["--to", "m.sql"], "pass a table with --data"),
        (
            "lightgbm",
            ["--to", "m.sql", "--data", "rows.parquet", "--chance"],
            "not been calibrated",
        ),
    ],
    indirect=["exported"],
)
def test_what_cannot_be_exported_is_refused(exported, flags, message, monkeypatch):
    monkeypatch.chdir(exported.folder)
    result = prosf("export", exported.model, *flags)
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert not list(exported.folder.glob("m.*"))


def test_rules_reach_an_export_with_no_table_and_padded_codes_are_known(tmp_path):
    terms = {"x": PerRange((0.0,), (1.0, 2.0), 0.0, unlisted=50.0), "g": PerLevel({"2": 5.0})}
    save_model(TabularModel(Scorecard(0.0, terms), RuleBook({}), Assumptions()), tmp_path)
    (tmp_path / "rules.toml").write_text("[x]\nspecial = [-9]\n[y]\nlabel = 'Why'")
    result = prosf(
        "export", tmp_path, "--to", tmp_path / "m.sql", "--rules", tmp_path / "rules.toml"
    )
    assert "does not read 'y'" in result.stderr
    rows = pd.DataFrame({"x": [-9, -1], "g": ["2.00", "002"]})
    assert in_sqlite((tmp_path / "m.sql").read_text(), rows).score.tolist() == [55, 6]


@pytest.mark.parametrize(
    ("edge", "label"),
    [
        (1 / 3, ">= 0.3333333333333333"),
        (2 / 3, ">= 0.6666666666666666"),
        (40.0, ">= 40"),
        (np.nextafter(30.5, np.inf), "> 30.5"),
        (np.nextafter(0, 1), "> 0"),
    ],
)
def test_a_card_and_its_exports_write_an_edge_alike(edge, label):
    operator, number = label.split()
    assert list(PerRange((edge,), (0.0, 1.0)).lines())[1] == (label, 1.0)
    assert between(edge, np.inf) == ((operator, float(number)),)


@pytest.mark.parametrize(("accept_below", "worst"), [(False, "rent"), (True, "own")])
def test_with_no_typical_applicant_the_best_level_is_on_the_accepted_side(accept_below, worst):
    card = Scorecard(0.0, {"home": PerLevel({"own": 1.0, "rent": -1.0})})
    model = TabularModel(card, RuleBook({}), Assumptions(), accept_below=accept_below)
    assert main_reasons(model, pd.DataFrame({"home": [worst]}))[0, 0] == "home"
