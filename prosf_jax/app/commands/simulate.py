"""`prosf simulate`."""

from io import BytesIO
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from prosf_jax.app.commands import common
from prosf_jax.app.commands.common import deliver, refusals, working
from prosf_jax.report import terminal
from prosf_jax.report.summaries import SimulationSummary
from prosf_jax.report.table_notes import UnusedOption

MaybeNumber = float | None


def simulate(
    context: typer.Context,
    k: Annotated[float, Option(help="The cost of faking, as a share of improving's.")] = 0.5,
    sigma: Annotated[float, Option(help="Noise in the feedback on the threshold.")] = 0.1,
    phi: Annotated[float, Option(help="How well faking is detected; 0 is never.")] = 0.7,
    imitators: Annotated[int, Option(help="How many individuals imitate.")] = 60,
    alpha: Annotated[float, Option(help="How strongly they do, from 0 to 1.")] = 0.5,
    epsilon: Annotated[float, Option(help="Noise between the real feature and success.")] = 0.0,
    individuals: Annotated[int, Option(help="How many apply in each run.")] = 100,
    benefit: Annotated[float, Option(help="What acceptance is worth.")] = 1.0,
    improving_cost: Annotated[float, Option(help="The cost of a unit of improvement.")] = 3.0,
    faking_cost: Annotated[MaybeNumber, Option(help="That of faking, in place of --k's.")] = None,
    detection_cost: Annotated[MaybeNumber, Option(help="The penalty if caught, likewise.")] = None,
    pool: Annotated[int | None, Option(help="How many an imitator observes; else all.")] = None,
    threshold: Annotated[MaybeNumber, Option(help="A fixed threshold; else it is trained.")] = None,
    reject_detected: Annotated[
        bool, Option("--reject-detected", help="Reject those who are caught.")
    ] = False,
    prospect: Annotated[
        bool, Option("--prospect", help="People fear losses and overweight small risks.")
    ] = False,
    dataset: Annotated[
        str | None, Option(metavar="NAME", help="Draw people from a model of this data set.")
    ] = None,
    sweep: Annotated[
        list[str] | None,
        Option(metavar="NAME=FIRST:LAST:COUNT", help="Vary a number; twice for a heat map."),
    ] = None,
    least: Annotated[
        str | None, Option(metavar="sigma|phi", help="Find the least that holds --limit.")
    ] = None,
    limit: Annotated[MaybeNumber, Option(help="The most that false positives may rise by.")] = None,
    runs: Annotated[int, Option(min=2, max=10**6, help="Runs of each setting.")] = 400,
    seed: Annotated[int, Option(min=0, max=2**31 - 1, help="Seeds the runs.")] = 0,
    as_json: common.Json = False,
    out: Annotated[
        Path, Option(metavar="DIR", help="Where simulation.png and simulation.json go.")
    ] = Path(),
) -> None:
    """Simulate what feedback, detection and imitation do to false positives, and draw it."""
    paths = common.result_paths(out, "simulation.png", "simulation.json")
    image = BytesIO()
    with refusals():
        with working(paths.values(), "Simulating"):
            from prosf_jax.app.simulation import run_simulation

            summary, figure = run_simulation(**context.params)
            figure.savefig(image, format="png", dpi=120)
        _warn_of_varied_options(context, summary)
        contents = {"simulation.png": image.getvalue()}
        deliver(summary, terminal.show_simulation, as_json, paths, contents)


def _warn_of_varied_options(context: typer.Context, summary: SimulationSummary) -> None:
    """If --least finds no value, the counts are at the one that was given."""
    varied = dict.fromkeys(summary.sweeps, "--sweep")
    if summary.policy is not None and summary.policy["value"] is not None:
        varied[summary.policy["lever"]] = "--least"
    for name, varied_by in varied.items():
        source = context.get_parameter_source(name)
        if source is not None and source.name == "COMMANDLINE":
            option = f"--{name.replace('_', '-')}"
            common.show_notes([UnusedOption.VARIED(option=option, varied_by=varied_by)])
