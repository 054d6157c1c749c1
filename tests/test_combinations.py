"""Every pair of a kind of model, a rule, an aim, a lever, an effort and an entry point.

Each is held to an independent simulation.

A new option joins one of the factors below.
"""

import json
import pickle
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

import prosf_jax as psf
from prosf_jax.data.dataset import hold_out
from prosf_jax.data.frames import ruled_features
from prosf_jax.stress import candidates
from prosf_jax.tabular.aim import DecisionAim
from prosf_jax.tabular.assumptions import Assumptions
from prosf_jax.tabular.saved import load_model, save_model
from prosf_jax.tabular.trainer import TableTrainer
from tests.support import ROOT
from tests.support.commands import prosf
from tests.support.databases import in_sqlite
from tests.support.enumeration import borrowers, write_rules
from tests.support.pairs import covering
from tests.support.simulation import every_move, simulate

pytestmark = pytest.mark.long_running

TABLE = borrowers(360).query("cards < 8 and late < 6")
TABLE = TABLE.drop_duplicates(["cards", "late", "bureau", "age"], ignore_index=True)
GOOD = (TABLE.repaid == "yes").to_numpy()
LATEST = np.arange(len(TABLE)) < round(0.2 * len(TABLE))
DATES = pd.date_range("2020-01-01", periods=len(TABLE))[::-1].strftime("%Y-%m-%d")
OURS = "linear", "scorecard", "boosted"
PLAIN = {
    "cards": {"cost": 0.53, "lower": 0, "upper": 7, "whole": True},
    "late": {"cost": 0.71, "lower": 0, "upper": 5, "whole": True},
    "housing": {"frozen": True},
    "bureau": {"frozen": True},
    "age": {"frozen": True},
}
RULES = {
    "limits": {"cards": {"upper": 5, "increase_only": True, "max_change": 2}},
    "relative": {"cards": {"max_relative_change": 0.5}},
    "two prices": {"late": {"cost_down": 0.29, "verify_cost": 0.02}},
    "special": {"late": {"special": [-9]}},
    "switch": {"housing": {"frozen": False, "cost": 0.61}},
    "order": {"housing": {"frozen": False, "order": ["rent", "family", "own"], "cost": 0.37}},
    "derived": {"surplus": {"derived": "cards - late"}},
    "blank": {"late": {"cost_blank": 0.31}},
    "improving": {"late": {"improving": True}},
    "monotone": {"cards": {"monotone": "decreasing"}},
}
RULES["order"]["housing"]["cost_down"] = 0.43  # No two moves then cost the same.
AIMS = {
    "accuracy": {},
    "prices": {"false_acceptance_cost": 2.0},
    "amounts": {"amount": "age"},
    "approval rate": {"approval_rate": 0.5},
    "reaches": {"reach": (1.0, 4.0)},
    "measured people": {"behaviour": ROOT / "tests/support/measured.json"},
}
MEASURED = (0.3, 0.4), (0.5, 1.1), (0.2, 1e-9)  # That file's shares, and travels over its reach.
LEVERS = {
    "none": {},
    "checks": {"check_rate": 0.2, "check_penalty": 0.5},
    "secret cutoff": {"secret": {"cutoff": 0.5}},
    "secret weights": {"secret": {"weights": 0.5}},
    "secret model": {"secret": {"model": 30}},
}
FACTORS = {
    "model": [*OURS, "trees", "pipeline", "black box"],
    "rule": RULES,
    "aim": AIMS,
    "lever": LEVERS,
    "effort": [1, 2],
    "entry": ["command", "function", "estimator", "saved"],
}


def refusal(model, rule, aim, lever, effort, entry):
    if model in ("pipeline", "black box") and entry in ("command", "saved"):
        return "model.pkl"
    has_weights = model in ("linear", "scorecard", "pipeline")
    if rule == "derived":  # Only an audit of a linear model finds it to be additive again.
        has_weights = model == "pipeline" or (model == "linear" and entry != "function")
    if lever == "secret weights" and not has_weights:
        return "only a linear model or a scorecard has weights"
    return None


def as_flags(options):
    for name, value in options.items():
        yield f"--{name.replace('_', '-')}"
        if name == "secret":
            yield from (f"{what}={amount}" for what, amount in value.items())
        else:
            yield "{}:{}".format(*value) if name == "reach" else value


def black_box(rows):
    spare = rows.surplus if "surplus" in rows else rows.cards - rows.late.fillna(1)
    merit = 0.5 * spare + 0.02 * (rows.bureau - 603.3) + 0.7 * (rows.housing == "own") - 1
    return np.tanh(merit.to_numpy(float))


@dataclass
class Case:
    """Each entry point returns its result, and each option's scores of any rows."""

    model: str
    rule: str
    aim: str
    lever: str
    effort: int
    entry: str
    folder: Path

    @cached_property
    def frame(self):
        frame = TABLE.drop(columns="repaid")
        changes = {
            "special": {"late": frame.late.mask(frame.index % 7 == 3, -9)},
            "switch": {"housing": frame.housing.replace("family", "rent")},
            "blank": {"late": frame.late.mask(frame.index % 7 == 3)},
            "derived": {"surplus": frame.cards - frame.late},
        }
        return frame.assign(**changes.get(self.rule, {}))

    @cached_property
    def rules(self):
        changed = {name: PLAIN.get(name, {}) | rule for name, rule in RULES[self.rule].items()}
        return PLAIN | changed

    @property
    def options(self):
        return AIMS[self.aim] | LEVERS[self.lever] | {"effort": self.effort}

    @property
    def kind(self):
        return self.model if self.model in OURS else "linear"

    def ordinary(self, frozen=False):
        prices = self.options.get("false_acceptance_cost"), None
        aim = DecisionAim.of(*prices, self.options.get("approval_rate"))
        amounts = self.frame.age[~LATEST].to_numpy() if self.aim == "amounts" else 1.0
        _, book = ruled_features(self.frame, self.rules, [])
        trainer = TableTrainer(
            self.frame[~LATEST], GOOD[~LATEST], book, Assumptions(), aim, self.kind, amounts
        )
        return trainer.ordinary(frozen)

    @cached_property
    def foreign(self):
        """The model, the options that describe it, its scores, and its file."""
        if self.model == "black box":
            (self.folder / "model.pkl").write_bytes(pickle.dumps(black_box))
            return black_box, {"cutoff": 0.0}, black_box, self.folder / "model.pkl"
        if self.model == "pipeline":
            numbers = make_pipeline(SimpleImputer(), StandardScaler())
            steps = make_column_transformer((OneHotEncoder(), ["housing"]), remainder=numbers)
            fitted = make_pipeline(steps, LogisticRegression()).fit(self.frame, GOOD)
            (self.folder / "model.pkl").write_bytes(pickle.dumps(fitted))
            return (
                fitted,
                {},
                lambda rows: fitted.predict_proba(rows)[:, 1],
                self.folder / "model.pkl",
            )
        trees = XGBClassifier(n_estimators=15, max_depth=3, enable_categorical=True, n_jobs=1)
        trees.fit(self.typed(self.frame), GOOD).save_model(self.folder / "trees.json")

        def chances(rows):
            return trees.predict_proba(self.typed(rows))[:, 1].astype(float)

        return trees, {}, chances, self.folder / "trees.json"

    def typed(self, rows):
        return rows.astype({"housing": pd.CategoricalDtype(sorted(set(self.frame.housing)))})

    def run_command(self, *arguments, **columns):
        table = self.frame.assign(repaid=TABLE.repaid, **columns)
        table.to_csv(self.folder / "loans.csv", index=False)
        labels = "--target", "repaid", "--favourable", "yes"
        output = "--json", "--out", self.folder / "out"
        result = prosf(*arguments, self.folder / "loans.csv", *labels, *output)
        if result.exit_code == 2:
            raise ValueError(result.stderr)
        assert result.exit_code == 0, result.exception
        return json.loads(result.stdout)

    def trained(self):
        defended = load_model(self.folder / "out")
        return {"frozen": self.ordinary(frozen=True).score, "defended": defended.score}

    def command(self):
        if self.model in OURS:
            save_model(self.ordinary(), self.folder)
            scores, path = self.ordinary().score, self.folder
        else:
            _, _, scores, path = self.foreign
        rules = write_rules(self.folder / "rules.toml", self.rules)
        options = self.options | {"model": self.kind, "incumbent": path, "date": "when"}
        result = self.run_command("train", "--rules", rules, *as_flags(options), when=DATES)
        return result, {"incumbent": scores} | self.trained()

    def function(self):
        model, reading, scores = (None, {}, None) if self.model in OURS else self.foreign[:3]
        frame = self.typed(self.frame).assign(when=DATES)
        options = self.options | reading
        result = psf.compare(frame, GOOD, self.kind, self.rules, model, date="when", **options)
        result.save(self.folder / "out")
        scores = scores or self.ordinary().score
        return json.loads(result.to_json()), {"incumbent": scores} | self.trained()

    def fitted(self):
        aim = {
            name: value
            for name, value in AIMS[self.aim].items()
            if name not in ("approval_rate", "amount", "behaviour")
        }
        model = psf.StrategicClassifier(model=self.model, rules=self.rules, steps=20, **aim)
        return model.fit(self.frame, GOOD), aim

    def estimator(self):
        if self.model in OURS:
            model, _ = self.fitted()
            reading, scores = {}, model.decision_function
        else:
            model, reading, scores, _ = self.foreign
            reading = reading | {"rules": self.rules}
        result = psf.audit(model, self.typed(self.frame), GOOD, **self.options, **reading)
        return json.loads(result.to_json()), {"incumbent": scores}

    def saved(self):
        """A model of ours brings its own rules, prices and reach."""
        if self.model in OURS:
            model, kept = self.fitted()
            model.save(self.folder)
            scores, path = psf.StrategicClassifier.load(self.folder).decision_function, self.folder
            options = {name: value for name, value in self.options.items() if name not in kept}
        else:
            _, _, scores, path = self.foreign
            options = self.options | {"rules": write_rules(self.folder / "rules.toml", self.rules)}
        return self.run_command("audit", path, *as_flags(options)), {"incumbent": scores}


def expected_chances(case, line, scores):
    """Of the rows that the table of options is judged on."""
    name = line["name"]
    score = scores.get(name, scores["incumbent"])
    warp = (
        logit
        if case.model in ("trees", "pipeline") and score is scores["incumbent"]
        else np.asarray
    )
    rules = dict(case.rules)
    if name.startswith("verify"):
        column = name.removeprefix("verify ")
        rules[column] = rules[column] | {"verified": True}
    is_trained = "defended" in scores
    examined = LATEST if is_trained else np.ones(len(GOOD), bool)
    known = ~LATEST if is_trained else examined
    chances = simulate(
        lambda rows: warp(score(rows)) - warp(line["cutoff"]),
        case.frame[examined].reset_index(drop=True),
        GOOD[examined],
        rules,
        (1.0, 2.5, 4.0) if case.aim in ("reaches", "measured people") else (3.0,),
        checks=(0.2, 0.5) if name == "checks" else None,
        secret=case.options["secret"] if name.startswith("secret") else None,
        known=(case.frame[known], GOOD[known]),
        measured=MEASURED if case.aim == "measured people" else None,
    )
    if case.aim == "amounts":
        chances[:, 1:] *= case.frame.age[examined].to_numpy()[:, np.newaxis]
    return chances if is_trained else chances[hold_out("", np.arange(len(GOOD)), GOOD, 0, 0.5)]


def check_export(case, line, scores):
    """The option's file, as SQL, decides as the model that it was made from."""
    query = case.folder / "model.sql"
    assert prosf("export", case.folder / "out" / line["path"], "--to", query).exit_code == 0
    found = in_sqlite(query.read_text(), case.frame)
    score = scores.get(line["name"], scores["incumbent"])
    assert found.decision.tolist() == (score(case.frame) >= line["cutoff"]).tolist()


@pytest.mark.parametrize(
    "factors", covering(FACTORS, refusal), ids=lambda f: ", ".join(map(str, f.values()))
)
def test_a_combination_matches_simulation_or_is_refused_first(factors, tmp_path, monkeypatch):
    monkeypatch.setattr(candidates, "STEPS", 20)
    case = Case(**factors, folder=tmp_path)
    run = getattr(case, case.entry)
    if message := refusal(**factors):
        monkeypatch.delattr("prosf_jax.stress.entry.examine")
        if case.entry in ("command", "function"):
            monkeypatch.delattr(candidates.Candidates, "defended")
        with pytest.raises(ValueError, match=message):
            run()
        return

    result, scores = run()
    lines = {line["name"]: line for line in result["options"] if line["cutoff"] is not None}
    assert {"incumbent", "shifted", case.lever} - {"none"} <= set(lines)
    is_proved = case.model != "black box" and case.rule != "derived"
    tolerance = 1e-3 if is_proved else 0.03
    price = case.options.get("false_acceptance_cost", 1)
    for name, line in lines.items():
        approved, wrongly_approved, wrongly_rejected = expected_chances(case, line, scores).mean(0)
        cost = price * wrongly_approved + wrongly_rejected
        cost += case.rules["late"].get("verify_cost", 0) * (name == "verify late")
        unit = case.frame.age.mean() if case.aim == "amounts" else price
        shown = line["gamed"]["approval_rate"], line["gamed"]["cost"] / unit
        assert shown == pytest.approx((approved, cost / unit), abs=tolerance), name
    if case.entry in ("command", "saved"):
        check_export(case, lines["shifted"], scores)
    if case.aim == "approval rate":
        assert lines["shifted"]["gamed"]["approval_rate"] == pytest.approx(0.5, abs=0.15)
    if case.rule == "monotone" and (case.model in OURS or "defended" in scores):
        moved, _ = every_move(case.frame[:50], case.rules)
        by_cards = scores.get("defended", scores["incumbent"])(moved).reshape(50, 8, -1)
        assert np.diff(by_cards, axis=1).max() <= 0
