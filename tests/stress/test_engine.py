"""The table engine against the array core, and what held-out rows may not affect."""

import json
from functools import partial
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import prosf_jax as psf
from prosf_jax.data.dataset import hold_out
from prosf_jax.data.schema.constraints import cost_and_rules
from prosf_jax.data.schema.encoding import Encoder
from prosf_jax.data.schema.rulebook import amend, guess
from prosf_jax.stress import candidates
from prosf_jax.tabular.actions import TableActions
from tests.support.enumeration import RULES, borrowers

TABLE = borrowers(600).drop_duplicates(["cards", "late", "bureau", "age"], ignore_index=True)
FRAME, GOOD = TABLE.drop(columns="repaid"), (TABLE.repaid == "yes").to_numpy()
NUMBERS = FRAME[["cards", "late", "bureau"]]
PRICES = np.array([0.29, 0.53, 0.02])
LIMITS = [0, 0, 400], [10, 6, 750]
MODELS = {
    "linear": lambda: psf.Linear([0.6, -1.01, 0.03], -19.213),
    "scorecard": lambda: psf.Binned(
        [[2, 4, 6], [1, 3], [560, 610.5, 660]], [[0, 9, 17, 30], [25, 12, 0], [0, 11, 23, 41]], -62
    ),
}


@pytest.mark.optimised
@pytest.mark.parametrize(("kind", "improving"), [("linear", False), ("scorecard", True)])
def test_an_audit_gives_the_figures_of_evaluate(kind, improving, x64):
    model = MODELS[kind]()
    columns = zip(NUMBERS, PRICES, *LIMITS, strict=True)
    rules = {name: {"cost": cost, "lower": low, "upper": high} for name, cost, low, high in columns}
    rules["late"]["improving"] = improving
    audit = psf.audit(model, NUMBERS, GOOD, rules=rules, check_penalty=0.5)
    x = NUMBERS.to_numpy()
    real = [False, improving, False]
    outcome = psf.fit_outcome(x, GOOD, real) if improving else None
    allowed = psf.Rules(lower=LIMITS[0], upper=LIMITS[1], integer=[True, True, False])
    cost = psf.Mahalanobis(PRICES**2)
    evaluate = partial(psf.evaluate, cost=cost, rules=allowed, outcome=outcome)
    for regime in "rational", "mixed":
        people = psf.Population.regime(regime)
        metrics = evaluate(model, x, GOOD, people)
        for name in "accuracy", "false_acceptance_rate", "false_rejection_rate", "moved", "burden":
            assert audit.errors[regime][name] == pytest.approx(float(vars(metrics)[name]), abs=1e-5)
    checked = evaluate(model, x, GOOD, people, checks=psf.SpotChecks(0.1, 0.5, real))
    shown = audit.checks["false_acceptance_rate"][audit.checks["rates"].index(0.1)]
    assert shown == pytest.approx(float(checked.false_acceptance_rate), abs=1e-5)
    assert ("verify late" in [option["name"] for option in audit.options]) != improving


@pytest.mark.parametrize("rule", [{"cost": 0.7}, {"order": [*"cab"], "cost_down": 2.0}])
def test_the_core_and_the_engine_price_every_switch_of_level_alike(rule):
    frame = pd.DataFrame({"grade": [*"abc"]})
    encoder = Encoder.fit(frame, amend(guess(frame), {"grade": rule}, frame, ()))
    actions = TableActions.of(frame, encoder).allowed
    cost, _ = cost_and_rules(encoder, frame)
    x = encoder.encode(frame)
    for start, end in permutations(range(3), 2):
        prices = (cost[start] if "order" in rule else cost).metric
        engine = actions.cost(np.full((3, 1), end))[start]
        assert np.sqrt(prices @ (x[end] - x[start]) ** 2) == pytest.approx(engine)


@pytest.mark.parametrize("kind", ["linear", "scorecard", "boosted"])
def test_held_out_labels_choose_nothing_in_a_comparison(kind, tmp_path, monkeypatch):
    """Reversed labels make every model worse than a constant on the rows that judge it."""
    monkeypatch.setattr(candidates, "STEPS", 20)
    frame = FRAME.assign(day=np.arange(len(FRAME)) // 10)
    late = frame.day >= frame.day.quantile(0.82)
    rules = RULES | {"late": RULES["late"] | {"improving": True}}
    choices = []
    for labels in GOOD, GOOD ^ late:
        result = psf.compare(frame, labels, kind, rules, date="day", check_penalty=1.0)
        result.save(tmp_path)
        cutoffs = {option["name"]: option["cutoff"] for option in result.options}
        rate = result.audits["undefended"].checks["rate"]
        choices.append((cutoffs, rate, json.loads((tmp_path / "model.json").read_text())))
    assert result.test_rows >= late.sum()
    assert not result.options[-3]["safe"]
    assert choices[0] == choices[1]


def test_held_out_labels_choose_nothing_in_an_audit(monkeypatch):
    judged = hold_out("", np.arange(len(GOOD)), GOOD, 0, 0.5)
    monkeypatch.setattr("prosf_jax.stress.entry.hold_out", lambda *_: judged)
    rules = {"cards": RULES["cards"], "late": {"improving": True}, "bureau": {"frozen": True}}
    choices = []
    for labels in GOOD, GOOD ^ judged:
        audit = psf.audit(MODELS["linear"](), NUMBERS, labels, rules=rules, check_penalty=1.0)
        choices.append((audit.checks["rate"], [option["cutoff"] for option in audit.options]))
    assert choices[0] == choices[1]


def test_a_table_is_solved_in_double_precision():
    """Large offsets and mixed scales, against the closed form."""
    random = np.random.default_rng(0)
    scales = np.array([1e-3, 1.0, 1e4])
    frame = pd.DataFrame(np.array([5.0, 2e6, 3e8]) + random.normal(size=(400, 3)) * scales)
    weights = np.float32(1 / scales)
    model = psf.Linear(weights, np.float32(-frame.mean() @ weights))
    free = {"lower": -np.inf, "upper": np.inf, "whole": False}
    frame.columns = list("abc")
    rules = {name: free | {"cost": 1 / scale} for name, scale in zip(frame, scales, strict=True)}
    scores = frame.to_numpy() @ weights.astype(float) + float(model.bias)
    needed = (-scores).clip(0) / np.linalg.norm(weights * scales)
    good = np.arange(400) % 2 == 0
    burden = psf.audit(model, frame, good, rules=rules).errors["rational"]["burden"]
    assert burden == pytest.approx(np.where(needed < 3, needed, 0)[good].mean(), rel=1e-5)
