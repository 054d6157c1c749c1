"""Tree models of real size: the moves that are found, and the limits on what is not proved."""

import os
import signal
import threading
from functools import cache

import numpy as np
import pytest
import xgboost

import prosf_jax as psf
from benchmarks.tree_models import along_a_line, tree_table
from prosf_jax._execution.progress import WATCHER
from prosf_jax._execution.threads import in_background
from prosf_jax.report.recommendation import Verdict
from prosf_jax.response.host import tree_search
from prosf_jax.response.host.action_set import Wanted
from prosf_jax.response.solvers.hosted import TreeSolver
from prosf_jax.stress.game import Game
from prosf_jax.stress.truth import Truth
from prosf_jax.tabular.applicants import ApplicantPool
from prosf_jax.tabular.assumptions import Assumptions
from prosf_jax.tabular.importers.reader import read_model

PEOPLE = ApplicantPool.of(Assumptions())


@cache
def fitted(columns, trees, depth):
    model = xgboost.XGBClassifier(n_estimators=trees, max_depth=depth, learning_rate=0.1, n_jobs=1)
    return model.fit(*tree_table(5000, columns, 0))


def game_of(model, rows, effort=1.0):
    frame, good = tree_table(rows, model.n_features_in_, 1)
    return Game.of(read_model(model, frame), Truth(good), PEOPLE, effort)


def test_a_model_too_hard_to_prove_still_gets_good_moves_that_its_library_accepts():
    model = fitted(30, 200, 6)
    game = game_of(model, 100)
    rows = np.flatnonzero(~game.accepted)
    ways, best = game.ways_in.take(rows), game_of(model, 100, effort=10).ways_in.take(rows)
    assert (ways.bound < 0.9 * ways.cost).mean() > 0.3
    assert model.predict(game.model.actions.moved(rows, ways.points)).all()
    assert (ways.cost <= along_a_line(game, rows, 3)).all()
    assert (ways.cost <= 1.05 * best.cost).mean() >= 0.9
    assert (ways.bound <= best.cost).all()


def within(value, ends):
    return ends[0] - 1e-6 <= value <= ends[1] + 1e-6


@pytest.mark.parametrize("levers", [{}, {"check_rate": 0.1, "secret": {"cutoff": 0.3}}])
def test_every_interval_holds_the_figure_that_more_effort_settles(levers):
    frame, good = tree_table(300, 10, 1)
    settings = {"group": frame["v1"] > 3, **levers}
    hasty, full = (
        psf.audit(fitted(10, 60, 4), frame, good, effort=e, **settings) for e in (0.002, 30)
    )
    assert hasty.certified < 0.95
    assert full.certified == full.certified_distances == 1
    for regime, bounds in hasty.bounds.items():
        assert all(within(full.errors[regime][rate], ends) for rate, ends in bounds.items())
    for rate, ends in (
        ("accuracy", "accuracy_bounds"),
        ("false_acceptance_rate", "false_acceptance_bounds"),
    ):
        assert all(map(within, full.sweep[rate], hasty.sweep[ends]))
    assert within(full.breaking_reach, hasty.breaking_reach_bounds)
    assert within(full.options[0]["gamed"]["cost"], hasty.options[0]["gamed"]["bounds"]["cost"])
    for line, limits in zip(full.burden, hasty.burden, strict=True):
        assert within(line["cost"], limits["cost_bounds"])
        assert within(line["rejected_after"], limits["rejected_after_bounds"])
    for line, limits in zip(full.groups, hasty.groups, strict=True):
        assert within(line["gamed"]["interval"][1], limits["gamed"]["interval"])
    for line, limits in zip(full.secrecy, hasty.secrecy, strict=True):
        assert all(within(line[name], ends) for name, ends in limits["bounds"].items())
    if levers:
        assert all(
            map(
                within,
                full.checks["false_acceptance_rate"],
                hasty.checks["false_acceptance_bounds"],
            )
        )
    assert Verdict.UNPROVED in [note.kind for note in hasty.finding]
    assert not any(option["recommended"] for option in hasty.options)
    assert "What is proved" in hasty.to_html()


def test_the_limits_allow_for_labels_that_an_unproved_move_may_change():
    frame, good = tree_table(200, 10, 1)
    rules = {name: {"improving": True} for name in frame}
    hasty, full = (
        psf.audit(fitted(10, 60, 4), frame, good, rules=rules, effort=e) for e in (0.02, 10)
    )
    assert hasty.errors["mixed"]["accuracy"] != full.errors["mixed"]["accuracy"]
    for regime, bounds in hasty.bounds.items():
        assert all(within(full.errors[regime][rate], ends) for rate, ends in bounds.items())
    assert within(full.options[0]["gamed"]["cost"], hasty.options[0]["gamed"]["bounds"]["cost"])


def test_decisions_alone_agree_with_distances_and_reuse_what_is_proved(monkeypatch):
    game = game_of(fitted(10, 60, 4), 300, effort=30)
    people, threshold = PEOPLE.population(), game.model.cutoff.threshold
    searched = []
    prove = tree_search.prove
    monkeypatch.setattr(tree_search, "prove", lambda *a: searched.append(len(a[-1])) or prove(*a))

    def variants(game):
        yield from (game.at_threshold(threshold + step) for step in (-0.5, 0.5))
        yield game.verifying(["v2"])

    fresh = [variant.decisions(people).accepted for variant in variants(game)]
    game.decisions(people)
    deciding = game.searched_for(people, Wanted.DECISIONS)
    searched.clear()
    deciding.decisions(people)
    assert sum(searched) == 0
    for variant, accepted in zip(variants(deciding), fresh, strict=True):
        np.testing.assert_array_equal(variant.decisions(people).accepted, accepted)


def test_the_result_does_not_depend_on_the_number_of_cores(monkeypatch):
    frame, good = tree_table(200, 10, 1)
    results = []
    for cores in 1, 5:
        monkeypatch.setattr("prosf_jax._execution.threads.usable_cores", lambda count=cores: count)
        results.append(psf.audit(fitted(10, 60, 4), frame, good, effort=0.05).to_json())
    assert results[0] == results[1]


def test_a_search_reports_its_progress():
    steps = []
    watching = WATCHER.set(lambda stage, done: steps.append(done))
    game_of(fitted(10, 60, 4), 600).decisions(PEOPLE.population())
    WATCHER.reset(watching)
    assert any(0 < done < 1 for done in steps)


@pytest.mark.parametrize("job", ["audit", "best_response", "in the background"])
def test_ctrl_c_ends_a_search_that_would_take_days(job):
    game = game_of(fitted(30, 200, 6), 100, effort=1e9)
    arguments = psf.Trees.load(fitted(30, 200, 6)), game.actions.home, psf.Rational(cost_weight=0.1)
    cost, solver = psf.Mahalanobis(game.actions.up[0]), TreeSolver(effort=1e9)

    def wait_for_audit():
        with in_background(endless["audit"]):
            pass

    endless = {
        "in the background": wait_for_audit,
        "audit": lambda: game.decisions(PEOPLE.population()),
        "best_response": lambda: psf.best_response(*arguments, cost, solver=solver),
    }
    threads = threading.active_count()
    timer = threading.Timer(3.0, os.kill, (os.getpid(), signal.SIGINT))
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        endless[job]()
    timer.join()
    signal.signal(signal.SIGINT, usual)
    assert threading.active_count() == threads


def test_effort_is_checked_and_never_ignored():
    frame, good = tree_table(60, 3, 1)
    with pytest.raises(ValueError, match=r"effort must be in \(0, 1e\+06\]"):
        psf.compare(frame, good, effort=0)
    with pytest.raises(ValueError, match="a solver has its own settings"):
        psf.audit(fitted(3, 5, 2), frame, good, effort=2, solver=psf.ProjectedGradient())
    asked = []
    for effort in 0.3, 1:
        asked.append(0)

        def black_box(rows):
            asked[-1] += 1
            return (rows["v2"] * (9 + rows["v1"] ** 2)).to_numpy()

        psf.audit(black_box, frame[:15], good[:15], cutoff=0, effort=effort)
    assert asked[1] > 1.5 * asked[0]
