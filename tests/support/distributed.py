"""A program that solves the same problems on whatever devices it has, and saves the results.

python -m tests.support.distributed OUT [PROCESS PORT]
"""

import sys

import jax
import numpy as np

ROWS, CUT = 1003, 640  # Neither the whole nor a process's part divides among the devices.


def solve(local_rows, devices):
    import prosf_jax as psf

    random = np.random.default_rng(0)
    y = random.random(ROWS) < 0.45
    x = (random.normal(size=(ROWS, 3)) + np.outer(y - 0.5, [2, 1.6, 1.6])).astype(np.float32)
    prices = random.uniform(0.5, 2, ROWS)[local_rows]
    x, y = x[local_rows], y[local_rows]
    types = [
        (0.3, psf.Rational(cost_weight=prices)),
        (0.7, psf.Prospect(cost_weight=0.4, noise=0.05)),
    ]
    people, noisy = psf.Population(types), psf.Population(types, move_noise=0.1)
    model = psf.Linear([1.0, 0.5, 0.5], -0.5)
    cost = psf.Mahalanobis([0.3, 4.0, 4.0])
    curved = jax.tree_util.Partial(bent, np.float32([1.0, 0.5, 0.3]))
    # Checkpoints are judged by the default solver, so the whole search runs on the devices too.
    light = psf.ProjectedGradient(rays=0, neighbours=1, starts=1, rounds=1)
    rational = psf.Rational(cost_weight=1.0)
    options = {"key": jax.random.key(0), "devices": devices}

    results = {}
    for name, problem, solver in [
        ("exact", (model, x, noisy, cost), None),
        ("searched", (curved, x, rational, cost), light),
    ]:
        response = psf.best_response(*problem, solver=solver, **options)
        results[f"rows {name} features"] = response.features
        results[f"rows {name} moved"] = response.moved
    metrics = psf.evaluate(model, x, y, noisy, cost, anticipated=rational, **options)
    results["metrics"] = jax.tree.leaves(metrics)
    plain = {"safeguard": False, "rounds": 1, "steps": 20}
    for name, start, agents, settings in [
        ("default", model, people, {"batch_size": 250, "steps": 60}),
        ("whole", model, rational, {"batch_size": None} | plain),
        ("searched", curved, rational, {"batch_size": 50, "solver": light} | plain),
    ]:
        trained = psf.train(start, x, y, agents, cost, **settings, **options)
        results[f"{name} model"] = np.concatenate(
            list(map(np.ravel, jax.tree.leaves(trained.model)))
        )
        results[f"{name} loss"] = trained.history.loss["given"]
        results[f"{name} accuracies"] = [point.accuracy for point in trained.history.checkpoints]
    return results, (model, x, y, rational, cost)


def bent(theta, row):
    return theta[0] * row[0] + theta[1] * jax.numpy.tanh(row[1]) + theta[2] * row[2] - 0.5


def from_sharded(kind, model, x, y, agent, cost):
    """With 320 rows from each process, as arrays that are sharded already."""
    import prosf_jax as psf

    mesh = jax.make_mesh((jax.device_count(),), ("people",), (kind,))
    sharding = jax.NamedSharding(mesh, jax.P("people"))
    x, y = (jax.make_array_from_process_local_data(sharding, part[:320]) for part in (x, y))
    response = psf.best_response(model, x, agent, cost)
    assert len(response.features.sharding.device_set) == jax.device_count()
    assert not response.features.is_fully_replicated
    with jax.set_mesh(mesh):
        paid = response.cost.mean()
    return [paid, psf.evaluate(model, x, y, agent, cost).accuracy]


def main(out, process=None, port=None):
    local_rows = slice(None)
    if process is not None:
        local_rows = slice(CUT) if process == "0" else slice(CUT, None)
        address = f"127.0.0.1:{port}"
        jax.distributed.initialize(
            address,
            num_processes=2,
            process_id=int(process),
            coordinator_bind_address=address,
            cluster_detection_method="deactivate",
        )
    assert jax.device_count() == 4
    results, problem = solve(local_rows, jax.devices())
    kinds = jax.sharding.AxisType.Auto, jax.sharding.AxisType.Explicit
    np.savez(out, **results, sharded=[from_sharded(kind, *problem) for kind in kinds])


if __name__ == "__main__":
    main(*sys.argv[1:])
