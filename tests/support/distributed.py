"""A program that solves the same problems on whatever devices it has, and saves the results.

python -m tests.support.distributed OUT [PROCESS PORT]
"""

import sys

import jax
import numpy as np

ROWS, CUT = 1003, 640  # Neither the whole nor a process's part divides among the devices.


def solve(own, devices):
    import prosf_jax as psf

    random = np.random.default_rng(0)
    y = random.random(ROWS) < 0.45
    x = (random.normal(size=(ROWS, 3)) + np.outer(y - 0.5, [2, 1.6, 1.6])).astype(np.float32)
    prices = random.uniform(0.5, 2, ROWS)[own]
    x, y, key = x[own], y[own], jax.random.key(0)
    types = [
        (0.3, psf.Rational(cost_weight=prices)),
        (0.7, psf.Prospect(cost_weight=0.4, noise=0.05)),
    ]
    people, noisy = psf.Population(types), psf.Population(types, move_noise=0.1)
    model, cost = psf.Linear([1.0, 0.5, 0.5], -0.5), psf.Mahalanobis([0.3, 4.0, 4.0])
    curved = jax.tree_util.Partial(bent, np.float32([1.0, 0.5, 0.3]))
    light = psf.ProjectedGradient(rays=0, neighbours=1, starts=1)
    rational, options = psf.Rational(cost_weight=1.0), {"key": key, "devices": devices}

    found = {}
    for name, problem, solver in [
        ("exact", (model, x, noisy, cost), None),
        ("searched", (curved, x, rational, cost), light),
    ]:
        response = psf.best_response(*problem, solver=solver, **options)
        found[f"own {name} features"], found[f"own {name} moved"] = (
            response.features,
            response.moved,
        )
    metrics = psf.evaluate(model, x, y, noisy, cost, anticipated=rational, **options)
    found["metrics"] = jax.tree.leaves(metrics)
    plain = {"safeguard": False, "rounds": 1, "steps": 20}
    for name, start, agents, settings in [
        ("default", model, people, {"batch_size": 250, "steps": 60}),
        ("whole", model, rational, {"batch_size": None} | plain),
        ("searched", curved, rational, {"batch_size": 50, "solver": light} | plain),
    ]:
        trained = psf.train(start, x, y, agents, cost, **settings, **options)
        found[f"{name} model"] = np.concatenate(list(map(np.ravel, jax.tree.leaves(trained.model))))
        found[f"{name} loss"] = trained.history.loss["given"]
        found[f"{name} accuracies"] = [point.accuracy for point in trained.history.checkpoints]
    return found, (model, x, y, rational, cost)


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
    own = slice(None)
    if process is not None:
        own, address = (slice(CUT), slice(CUT, None))[int(process)], f"127.0.0.1:{port}"
        jax.distributed.initialize(
            address,
            num_processes=2,
            process_id=int(process),
            coordinator_bind_address=address,
            cluster_detection_method="deactivate",
        )
    assert jax.device_count() == 4
    found, problem = solve(own, jax.devices())
    kinds = jax.sharding.AxisType.Auto, jax.sharding.AxisType.Explicit
    np.savez(out, **found, sharded=[from_sharded(kind, *problem) for kind in kinds])


if __name__ == "__main__":
    main(*sys.argv[1:])
