"""The model of transparency, detection and imitation, against grids and reference figures."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import prosf_jax as psf
from prosf_jax.app.simulation import held_out_applicants
from prosf_jax.society import Applicants, Setting, least, one_run, simulate
from prosf_jax.society.choice import best_fake
from prosf_jax.society.start import logistic_line
from tests.support import oracle

KEY = jax.random.key(0)
NEUTRAL = {"alpha": 1.0, "beta": 1.0, "kappa": 1.0, "gamma": 1.0}
solve = jax.jit(lambda gaps, setting: best_fake(setting, gaps.dtype)(gaps))


def prospect(**options):
    return psf.Prospect(**{"cost_weight": 1.0, "noise": None} | options)


def utility(setting, options, improvement, fake, reaches):
    """Eq. 8, or its prospect version, of a move in the plane."""
    caught = fake ** (1 / setting.phi) if setting.phi else 0 * fake
    effort = improvement * setting.improving_cost + fake * setting.faking_cost
    if options is None:
        return (1 - caught) * reaches * setting.benefit - effort - caught * setting.detection_cost
    o = oracle.DEFAULTS | options
    odds = -logit(np.clip(caught, 1e-300, 1 - 1e-16))
    hope = oracle.weight(odds, o["gamma"], o) * reaches * setting.benefit ** o["alpha"]
    fear = oracle.weight(-odds, o["gamma"], o) * setting.detection_cost ** o["beta"]
    return hope - o["kappa"] * (fear + o["cost_weight"] * effort ** o["beta"])


@pytest.mark.parametrize("kind", ["paper", "prospect"])
@pytest.mark.parametrize("phi", [0.0, 0.1, 1 / 3, 0.7, 0.95, 1.0, 2.5])
def test_no_point_of_a_dense_grid_beats_the_response(phi, kind):
    random, choices = np.random.default_rng(round(100 * phi)), set()
    for _ in range(12):
        improving = random.uniform(0.5, 5)
        prices = {
            "improving_cost": improving,
            "faking_cost": improving * random.uniform(0, 1.1),
            "detection_cost": random.choice([0.01, random.uniform(0, 5)]),
            "benefit": random.uniform(0.2, 1.5),
        }
        options = oracle.random_options(random) if kind == "prospect" else None
        setting = Setting(phi=phi, agent=options and prospect(**options), **prices)
        gaps = np.float32(random.uniform(0, 1, 6) ** 2 * 0.99)
        for gap, fake, moves in zip(gaps, *map(np.asarray, solve(gaps, setting)), strict=True):
            gap, fake = float(gap), float(fake)
            assert 0 <= fake <= gap
            rises = np.r_[np.linspace(0, 1, 100), gap][:, np.newaxis]
            fakes = rises * np.r_[np.linspace(0, 1, 400), np.geomspace(1e-9, 1e-2, 100)]
            best = utility(setting, options, rises - fakes, fakes, rises >= gap).max()
            ours = utility(setting, options, gap - fake, fake, True) if moves else 0
            assert ours >= best - (1e-6 if options is None else 1e-4)
            choices.add(bool(moves))
    assert choices == {False, True}


def test_the_threshold_is_scikit_learns():
    random = np.random.default_rng(0)
    for epsilon in 1e-9, 0.1, 1.0:
        x = random.uniform(size=100)
        y = random.uniform(size=100) < expit((x - 0.5) / epsilon)
        fitted = oracle.logistic(x[:, np.newaxis], y, 1.0)
        expected = [fitted.coef_[0, 0], fitted.intercept_[0]]
        np.testing.assert_allclose(logistic_line(jnp.asarray(x), y, 1.0), expected, atol=1e-4)


def reference(real_data, name, runs):
    table = pd.read_csv(real_data.parent / "reference" / f"society_{name}.csv")
    columns = {name: table[name].to_numpy() for name in ("k", "sigma", "phi", "imitators", "alpha")}
    return table, simulate(KEY, Setting(**columns), runs=runs).summary()


@pytest.mark.research
@pytest.mark.parametrize("double", [False, True], ids=["float32", "float64"])
def test_means_agree_with_the_reference_and_the_paper(real_data, double):
    with jax.enable_x64(double):
        table, ours = reference(real_data, "simulated", 10_000)
        errors = [
            (np.asarray(ours[name].mean) - table[name])
            / np.hypot(np.asarray(ours[name].standard_error), table[f"{name}_se"])
            for name in ("delta_fp", "delta_tp")
        ]
        table, ours = reference(real_data, "published", 10_000)
    misses = pd.concat([table[n] - np.asarray(ours[n].mean) for n in ("delta_fp", "delta_tp")])
    worst, spread = np.abs(errors).max(), np.sqrt((misses.dropna() ** 2).mean())
    print(f"at most {worst:.2f} standard errors; root mean square {spread:.2f}")
    assert worst < 4
    assert spread < 0.6


def test_the_edge_of_the_threshold_survives_float32():
    sharp = Setting(sigma=[0, 1e-9], phi=1 / 3, imitators=0)
    np.testing.assert_allclose(simulate(KEY, sharp).delta_fp.mean(axis=-1), [42, 21], atol=1)
    # At the true threshold, the least faking makes a false positive, and none makes none.
    honest = Setting(sigma=0, phi=[0.9, 0.999, 1.0], imitators=0, threshold=0.5)
    rise = simulate(KEY, honest).delta_fp.mean(axis=-1)
    np.testing.assert_allclose(rise, [100 / 3, 100 / 3, 0], atol=1)


@pytest.mark.slow
def test_a_grid_is_its_cells_and_counts_add_up():
    sigma, epsilon = np.array([[0.0], [0.2]]), np.array([0.0, 0.1, 50.0])
    grid = simulate(KEY, Setting(sigma=sigma, epsilon=epsilon), runs=701)
    assert grid.delta_fp.shape == (2, 3, 701)
    mapped = jax.vmap(lambda s: simulate(KEY, Setting(sigma=s, epsilon=0.1), runs=50))(sigma[:, 0])
    for whole, part in zip(jax.tree.leaves(grid), jax.tree.leaves(mapped), strict=True):
        np.testing.assert_array_equal(whole[:, 1, :50], part)
        assert whole.min() >= 0
    assert (sum(grid.before) == 100).all()
    assert (sum(grid.after) == 100).all()
    run = one_run(KEY, Setting(sigma=0.2, epsilon=0.1))
    assert (run.accepted & ~run.success).sum() == grid.after.fp[1, 1, 0]
    assert (run.improvement + run.fake == 0).sum() == grid.stayed[1, 1, 0]
    mean, error = grid.summary()["delta_fp"]
    np.testing.assert_allclose(error, np.std(grid.delta_fp, axis=-1, ddof=1) / 701**0.5, rtol=1e-4)
    np.testing.assert_allclose(mean, np.mean(grid.delta_fp, axis=-1), rtol=1e-5)


def test_a_large_population_and_a_large_grid_fit_in_bounded_memory():
    crowd = simulate(KEY, Setting(individuals=100_000, imitators=0, sigma=0, threshold=0.5), runs=2)
    np.testing.assert_allclose(crowd.before.tp, 50_000, rtol=0.02)
    grid = Setting(sigma=np.linspace(0, 1, 100)[:, np.newaxis], phi=np.linspace(0, 1, 100))
    memory = jax.jit(simulate).lower(KEY, grid).compile().memory_analysis()
    assert memory.temp_size_in_bytes < 2 * memory.output_size_in_bytes + 50e6


@pytest.mark.slow
def test_a_pool_is_a_random_sample_of_the_rejected_first_movers():
    setting = Setting(sigma=0.0, phi=0.0, k=0.9, imitators=60, alpha=1.0, threshold=0.5)
    rises = simulate(KEY, replace(setting, pool=[0, 1, 4, 100]), runs=4000).summary()["delta_fp"]
    # With no detection, those within 1 / 2.7 of the threshold fake all the way.
    random, expected = np.random.default_rng(0), []
    for pool in 1, 4, 100:
        counts = []
        for _ in range(1500):
            gaps = 0.5 - random.uniform(size=100)
            seen = np.where(gaps < 1 / 2.7, gaps, 0)[60:][gaps[60:] > 0]
            copied = random.permuted(np.tile(seen, (60, 1)), axis=1)[:, :pool].mean(axis=1)
            counts.append((seen > 0).sum() + ((gaps[:60] > 0) & (copied >= gaps[:60])).sum())
        expected.append(np.mean(counts))
    np.testing.assert_allclose(rises.mean, [100 / 2.7, *expected], atol=0.5)
    whole = float(simulate(KEY, setting, runs=4000).delta_fp.mean())
    assert float(rises.mean[-1]) == pytest.approx(whole, abs=0.01)


GRID = {"sigma": [[0.0], [0.02], [0.3]], "phi": [0.0, 1 / 3, 0.7, 0.9, 1.0, 2.0]}


@pytest.mark.slow
def test_neutral_prospect_agents_are_the_papers_and_others_fake_less():
    paper = simulate(KEY, Setting(**GRID))
    neutral, anxious = (
        simulate(KEY, Setting(**GRID, agent=prospect(**NEUTRAL | change)))
        for change in ({}, {"gamma": 0.6})
    )
    for ours, theirs in zip(jax.tree.leaves(neutral), jax.tree.leaves(paper), strict=True):
        assert np.mean(ours == theirs) > 0.995
    assert (anxious.faked[:, 1].mean(axis=-1) < 0.9 * paper.faked[:, 1].mean(axis=-1)).all()


@pytest.mark.slow
def test_rejecting_those_who_are_caught_never_adds_false_positives():
    for extra in {}, {"epsilon": 0.1, "detection_cost": 0.0}:
        lenient = Setting(**GRID, **extra)
        before, after = (
            simulate(KEY, s) for s in (lenient, replace(lenient, reject_detected=True))
        )
        assert (after.delta_fp <= before.delta_fp).all()
        assert (after.delta_fp[:, 1].mean(axis=-1) < before.delta_fp[:, 1].mean(axis=-1)).all()
        np.testing.assert_array_equal(after.delta_fp[:, 0], before.delta_fp[:, 0])


def test_a_german_credit_model_is_the_population(real_data):
    people = held_out_applicants("german", 0)
    scores, labels = np.asarray(people.scores), np.asarray(people.labels)
    setting = Setting(sigma=0.0, imitators=0, phi=[0.0, 2.0, 2.0], benefit=[1.0, 1.0, 0.0])
    summary = jax.device_get(simulate(KEY, setting, runs=4000, applicants=people).summary())
    assert summary["before_fp"].mean[0] == pytest.approx(
        100 * np.mean(~labels & (scores >= 0.5)), abs=0.3
    )
    # Unwatched, all the rejected fake their way in. Watched, the nearer ones improve, and some of
    # those succeed. With nothing to gain, nothing changes.
    assert summary["delta_fp"].mean[0] == pytest.approx(
        100 * np.mean(~labels & (scores < 0.5)), abs=0.3
    )
    fitted = oracle.logistic(scores[:, np.newaxis], labels, 0.01)
    near = scores[~labels & (scores < 0.5) & (scores > 0.5 - 1 / 3)]
    failing = fitted.predict_proba(np.r_[0.5, near][:, np.newaxis])[:, 0]
    expected = 100 * (failing[0] / failing[1:]).sum() / len(scores)
    assert summary["delta_fp"].mean[1] == pytest.approx(expected, abs=0.2)
    assert summary["delta_fp"].mean[2] == summary["delta_tp"].mean[2] == 0


@pytest.mark.slow
@pytest.mark.parametrize(("lever", "limit"), [("sigma", 10.0), ("phi", 5.0)])
def test_the_policy_holds_its_limit_on_fresh_seeds(lever, limit):
    setting = Setting(phi=1 / 3, imitators=0)
    policy = least(KEY, setting, lever=lever, limit=limit)
    assert 0 < policy.lowest <= policy.value < policy.lowest + 0.03
    assert f"{lever} = {policy.value:g} keeps" in str(policy)
    check = replace(setting, **{lever: [policy.value, policy.lowest - 0.01]})
    for seed in range(1, 6):
        held, broken = simulate(jax.random.key(seed), check, runs=2000).delta_fp.mean(axis=-1)
        assert held <= limit < broken


def test_the_policy_says_when_no_setting_can():
    policy = least(KEY, Setting(sigma=0.0, imitators=0), lever="phi", limit=5.0)
    assert policy.value is policy.lowest is None
    assert str(policy).startswith("No phi from 0 to 2 keeps the rise in false positives within 5")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Setting(k=1.5), r"k must be in \[0, 1\]; got 1.5"),
        (lambda: Setting(sigma=[[0.1, -1]]), r"sigma must be .* got -1 at sigma\[0, 1\]"),
        (lambda: Setting(phi=np.nan), "phi must be finite"),
        (lambda: Setting(alpha=None), "alpha must hold real numbers"),
        (lambda: Setting(imitators=101), r"imitators must be in \[0, 100\]"),
        (lambda: Setting(pool=2.5), "pool must be a whole number"),
        (lambda: Setting(individuals=1), "individuals must be a whole number"),
        (lambda: Setting(k=[0, 1], phi=[0, 1, 2]), r"broadcast .* k \(2,\), phi \(3,\)"),
        (lambda: Setting(agent=prospect(noise=0.1)), "noise must be None"),
        (lambda: Setting(agent=psf.Rational(cost_weight=1)), "agent must be a Prospect"),
        (lambda: simulate(0, Setting()), "key must be one PRNG key"),
        (lambda: simulate(KEY, Setting(), runs=0), "runs must be a whole number"),
        (lambda: simulate(KEY, Setting(k=[])), "grid of settings is empty"),
        (lambda: one_run(KEY, Setting(k=[0, 1])), "single setting"),
        (lambda: Applicants([0.5, 2.0], [0, 1]), r"scores must be in \[0, 1\]"),
        (lambda: Applicants([0.5, 0.6], [0, 2]), "labels must be 1"),
        (lambda: least(KEY, Setting(), lever="k", limit=1), "lever must be one of"),
    ],
)
def test_bad_settings_are_named(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()
