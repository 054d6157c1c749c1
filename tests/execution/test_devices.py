"""Four devices, and two processes with two each, against one device."""

import ipaddress
import os
import socket
import subprocess
import sys

import jax
import numpy as np
import pytest

import prosf_jax as psf
from tests.support import ROOT, distributed


@pytest.fixture(scope="module")
def alone():
    return distributed.solve(slice(None), None)


def run_together(folder, devices, *argument_lists):
    settings = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    outs = [folder / f"{index}.npz" for index in range(len(argument_lists))]
    processes = [
        subprocess.Popen(
            [sys.executable, "-m", "tests.support.distributed", out, *map(str, arguments)],
            cwd=ROOT,
            env=settings,
        )
        for out, arguments in zip(outs, argument_lists, strict=True)
    ]
    try:
        codes = [process.wait(900) for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert not any(codes)
    return list(map(load, outs))


def load(path):
    with np.load(path) as saved:
        return dict(saved)


def check(parts, alone, sharded_rows):
    expected, (model, x, y, agent, cost) = alone
    assert 0.1 < np.mean(expected["rows searched moved"]) < 0.9
    for name, value in expected.items():
        results = [part[name] for part in parts]
        if name.startswith("rows"):  # Each process has these for its rows alone.
            results = [np.concatenate(results)]
        tolerance = 2e-3 if "searched" in name or "accuracies" in name else 2e-5
        for result in results:
            np.testing.assert_allclose(result, value, atol=tolerance, rtol=1e-4, err_msg=name)
    x, y = x[sharded_rows], y[sharded_rows]
    paid = psf.best_response(model, x, agent, cost).cost.mean()
    right = psf.evaluate(model, x, y, agent, cost).accuracy
    for part in parts:
        np.testing.assert_allclose(part["sharded"], [[paid, right]] * 2, rtol=1e-5)


@pytest.mark.slow
def test_four_devices_match_one(alone, tmp_path):
    check(run_together(tmp_path, 4, []), alone, np.arange(320))


@pytest.mark.slow
def test_two_processes_with_their_own_rows_match_one(alone, tmp_path):
    if not ipaddress.ip_address(socket.gethostbyname(socket.gethostname())).is_loopback:
        pytest.skip("gloo binds to the host's own name, which does not resolve to loopback here")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    parts = run_together(tmp_path, 2, [0, port], [1, port])
    check(parts, alone, np.r_[:320, distributed.CUT : distributed.CUT + 320])


PROBLEM = (
    psf.Linear([1.0], 0.0),
    [[-1.0], [1.0]],
    psf.Rational(cost_weight=1.0),
    psf.Mahalanobis([1]),
)


@pytest.mark.parametrize("devices", [[], 4, "cpu", [0, 1]])
def test_what_is_not_a_list_of_devices_is_refused(devices):
    with pytest.raises(TypeError, match=r"devices must be a list such as jax\.devices"):
        psf.best_response(*PROBLEM, devices=devices)


def test_devices_are_refused_under_a_transformation():
    with pytest.raises(ValueError, match="shard x and leave devices out"):
        jax.jit(lambda model: psf.best_response(model, *PROBLEM[1:], devices=jax.devices()))(
            PROBLEM[0]
        )
