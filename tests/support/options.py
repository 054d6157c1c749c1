"""A table of options, worked out again from each row's chance of approval."""

import numpy as np
import pytest
from scipy import stats

from tests.support.enumeration import SHARES, distances, gets_in


def chances(score, frame, line, reaches=(3.0,)):
    """Of an option's rows: as they stand, and after gaming at each reach."""
    held = line["name"].split(" ", 1)[1:] if line["name"].startswith("verify") else ()
    distance = distances(lambda rows: score(rows) >= line["cutoff"], frame, held)
    return (distance == 0) * 1.0, np.column_stack([gets_in(distance, r) @ SHARES for r in reaches])


def check_options(options, models, good, prices, target=None):
    """`models` has the `chances` of each option but the constants. No check has a price."""
    width = next(iter(models.values()))[1].shape[1]
    constants = {"approve all": 1.0, "reject all": 0.0} if target is None else {"at random": target}
    every = models | {
        n: (np.full(len(good), c), np.full((len(good), width), c)) for n, c in constants.items()
    }
    assert [line["name"] for line in options] == list(every)

    def figures(chance):
        cost = np.where(good, prices[1] * (1 - chance), prices[0] * chance)
        bad = chance[~good].sum() / chance.sum() if chance.any() else None
        shown = {"approval_rate": chance.mean(), "bad_rate": bad, "cost": cost.mean()}
        return shown, cost if target is None else bad + chance * (~good - bad) / chance.mean()

    found = {
        "static": {name: figures(pair[0]) for name, pair in every.items()},
        "gamed": {name: figures(pair[1].mean(axis=1)) for name, pair in every.items()},
    }
    least = min(found["static"][name][1].mean() for name in constants)
    safe = {name: pair[1].mean() <= least + 1e-9 for name, pair in found["static"].items()}
    slack = np.inf if target is None else 0.02 + 1.96 * np.sqrt(target * (1 - target) / len(good))
    near = {
        n: abs(pair[0]["approval_rate"] - (target or 0)) <= slack
        for n, pair in found["gamed"].items()
    }
    eligible = {n: safe[n] and near[n] and not n.startswith("verify") for n in every}
    for line in options:
        name = line["name"]
        assert (line["safe"], line["eligible"]) == (safe[name], eligible[name])
        for when, table in found.items():
            rivals = [n for n in table if n != name and (when == "static" or eligible[n])]
            rival = min(rivals, key=lambda other, table=table: table[other][1].mean())
            paired = table[name][1] - table[line[when]["against"]][1]
            assert table[line[when]["against"]][1].mean() == pytest.approx(table[rival][1].mean())
            margin = stats.norm.ppf(0.975) * stats.sem(paired)
            assert {key: line[when][key] for key in table[name][0]} == pytest.approx(table[name][0])
            assert line[when]["difference"] == pytest.approx(paired.mean(), abs=1e-7)
            assert line[when]["interval"] == pytest.approx(
                paired.mean() + np.array([-margin, margin]), abs=1e-6
            )
        assert line["recommended"] == (line["eligible"] and paired.mean() + margin < -1e-9)
        for shown, chance in zip(line["by_reach"], every[name][1].T, strict=True):
            assert shown == pytest.approx(figures(chance)[0] | {"reach": shown["reach"]})
