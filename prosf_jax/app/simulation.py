"""`prosf simulate`: one setting, a sweep or a policy, as a summary and a picture."""

from dataclasses import fields, replace
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from matplotlib.figure import Figure

from prosf_jax import society
from prosf_jax.agents import Prospect
from prosf_jax.report.figures import draw_curve, draw_map, draw_moves, label
from prosf_jax.report.summaries import SimulationSummary
from prosf_jax.society import Applicants, Estimate, Setting, one_run, simulate
from prosf_jax.society.setting import NUMBERS

OptionValue: TypeAlias = Any  # A number or a switch, as the field of `Setting` takes it.
_MOST_RESULTS = 20_000_000  # Settings times runs; their counts then take about 1 GB.
_RISES = ("delta_fp", "delta_tp")


def held_out_applicants(name: str, seed: int) -> Applicants:
    """A logistic regression's probabilities on the half of a data set that it was not fitted to."""
    from prosf_jax.data.named.catalogue import load
    from prosf_jax.learning.logistic import logistic_regression

    split = load(name).split(seed=seed, test_share=0.5)
    model = logistic_regression(jnp.asarray(split.x_train), jnp.asarray(split.y_train))
    return Applicants(jax.nn.sigmoid(model(split.x_test)), split.y_test)


def parse_sweep(text: str) -> tuple[str, np.ndarray]:
    name, _, span = text.partition("=")
    name = name.strip().replace("-", "_")
    if name not in NUMBERS:
        raise ValueError(f"--sweep cannot vary {name!r}; it can vary {', '.join(NUMBERS)}")
    try:
        if ":" not in span:
            values = np.array(span.split(","), float)
        else:
            first, last, count = span.split(":")
            if not 2 <= int(count) <= 10_000:
                raise ValueError
            values = np.linspace(float(first), float(last), int(count))
            values = values.round(0 if name in ("imitators", "pool") else 12)
    except ValueError:
        raise ValueError(
            f"--sweep {text} must be {name}=FIRST:LAST:COUNT, with a COUNT from 2 to 10,000, "
            f"or a list such as {name}=0,0.5,1"
        ) from None
    return name, np.unique(values)


def run_simulation(
    sweep: list[str] | None,
    prospect: bool,
    dataset: str | None,
    least: str | None,
    limit: float | None,
    runs: int,
    seed: int,
    **options: OptionValue,
) -> tuple[SimulationSummary, Figure]:
    """The arguments are the command's options, among which are the fields of `Setting`."""
    used = {field.name: options[field.name] for field in fields(Setting) if field.name in options}
    sweeps = dict(map(parse_sweep, sweep or ()))
    if len(sweeps) != len(sweep or ()) or len(sweeps) > 2:
        raise ValueError("--sweep takes one parameter, or two different ones")
    if (least is None) != (limit is None) or (sweeps and least):
        raise ValueError("--least and --limit go together, and not with --sweep")
    grid: dict[str, Any] = dict(zip(sweeps, np.ix_(*sweeps.values()), strict=True))
    agent = Prospect(cost_weight=1.0, noise=None) if prospect else None
    setting = Setting(**used | grid, agent=agent)
    if np.prod(setting.shape) * runs > _MOST_RESULTS:
        raise ValueError(f"settings times --runs must be at most {_MOST_RESULTS:,}; use fewer")
    people = None if dataset is None else held_out_applicants(dataset, seed)
    key = jax.random.key(seed)
    figure = Figure((11 if len(sweeps) == 2 else 6.4, 5), layout="constrained")

    policy = None
    if least is not None and limit is not None:
        answer = society.least(key, setting, lever=least, limit=limit, runs=runs, applicants=people)
        policy = {"lever": least, "limit": limit, "value": answer.value, "lowest": answer.lowest}
        policy |= {"confidence": answer.confidence, "answer": str(answer)}
        axes = figure.subplots()
        draw_curve(axes, answer.values, answer.delta_fp, "mean")
        axes.axhline(limit, color="black", ls="--", lw=1, label="limit")
        if answer.value is not None:
            axes.axvline(answer.value, color="#d55e00", label=f"{least} = {answer.value:g}")
            used[least] = answer.value
            setting = replace(setting, **{least: used[least]})
            # The counts that are reported come from draws that had no part in the choice.
            _, key = jax.random.split(key)
        axes.set(xlabel=label(least), ylabel=label("delta_fp"))
        axes.legend(frameon=False)

    results = simulate(key, setting, runs=runs, applicants=people).summary()
    title = f"Mean of {runs:,} runs of {setting.individuals:,} individuals"
    if sweeps:
        _draw_sweeps(figure, sweeps, results)
    elif policy is None:
        draw_moves(figure.subplots(), one_run(key, setting, applicants=people))
        title = "How the individuals of one run move"
    figure.suptitle(title)
    used = {name: value for name, value in used.items() if name not in sweeps}
    summary = SimulationSummary(
        setting=used | {"prospect": prospect, "dataset": dataset},
        sweeps={name: values.tolist() for name, values in sweeps.items()},
        runs=runs,
        seed=seed,
        results={name: _as_lists(estimate) for name, estimate in results.items()},
        policy=policy,
    )
    return summary, figure


def _as_lists(estimate: Estimate) -> dict[str, object]:
    parts = estimate._asdict()
    return {name: np.asarray(part, float).round(4).tolist() for name, part in parts.items()}


def _draw_sweeps(
    figure: Figure, sweeps: dict[str, np.ndarray], results: dict[str, Estimate]
) -> None:
    names, values = zip(*sweeps.items(), strict=True)
    if len(sweeps) == 2:
        for axes, rise in zip(figure.subplots(1, 2), _RISES, strict=True):
            draw_map(axes, names, values, results[rise].mean, label(rise))
        return
    axes = figure.subplots()
    for rise in _RISES:
        draw_curve(axes, values[0], results[rise], label(rise))
    axes.set(xlabel=label(names[0]), ylabel="individuals")
    axes.legend(frameon=False)
