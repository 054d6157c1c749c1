"""The `prosf` command. Heavy imports wait until a command runs, so that `--help` is instant."""

from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from prosf_jax.app import analyst, terminal
from prosf_jax.app.command import (
    Decimal,
    Header,
    Ignore,
    Json,
    Out,
    RulesFile,
    Sheet,
    deliver,
    publish,
    reading,
    refusals,
    refuse,
    working,
)
from prosf_jax.app.compiled import hasten_compilation
from prosf_jax.app.simulate import simulate

if TYPE_CHECKING:
    from prosf_jax.data.dataset import Dataset

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Reach = Annotated[
    float, typer.Option(help="What acceptance is worth, by default in standard deviations.")
]
Noise = Annotated[
    float, typer.Option(help="How well people know their distance to acceptance, likewise.")
]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Seeds the split and the training.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(version("prosf-jax"))
        raise typer.Exit


@app.callback()
def main(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Train classifiers that hold up when people game them."""


@app.command()
def demo(
    reach: Reach = 3.0, noise: Noise = 0.05, seed: Seed = 0, as_json: Json = False, out: Out = None
) -> None:
    """Run the main job on a simulated table of loans."""

    def read() -> "Dataset":
        from prosf_jax.data.loans import loans

        return loans(seed)

    hasten_compilation()  # The table is small, so compiling is most of the work.
    _run(read, reach, noise, seed, as_json, out)


@app.command()
def train(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="A text table, a workbook or Parquet.")
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="COL", help="The column of FILE to predict.")
    ] = None,
    favourable: Annotated[
        str | None, typer.Option(metavar="VALUE", help="Its value that people want.")
    ] = None,
    ignore: Ignore = None,
    rules: RulesFile = None,
    header: Header = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    dataset: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Instead of FILE: adult, credit, german, spambase, diabetes, paysim or tuandromd.",
        ),
    ] = None,
    behaviour: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Anticipate the people that fit-behaviour saved there."),
    ] = None,
    reach: Reach = 3.0,
    noise: Noise = 0.05,
    seed: Seed = 0,
    as_json: Json = False,
    out: Out = None,
) -> None:
    """Train on a table, compare with the baselines on held-out rows, and save the model."""

    def read() -> "Dataset":
        from prosf_jax.data.catalogue import load
        from prosf_jax.data.table import read_table

        if file is None and dataset is not None:
            if target is not None or favourable is not None or ignore:
                refuse("--target, --favourable and --ignore go with a FILE, not with --dataset")
            return load(dataset)._ruled(rules)
        if file is None or dataset is not None:
            refuse("give either a FILE or --dataset NAME")
        if target is None or favourable is None:
            refuse("a FILE needs --target, the column to predict, and --favourable, its good value")
        how = reading(header, decimal, sheet)
        table = read_table(
            file, target=target, favourable=favourable, ignore=ignore or (), reading=how
        )
        return table._ruled(rules)

    _run(read, reach, noise, seed, as_json, out, behaviour)


@app.command()
def fit_behaviour(
    before: Annotated[
        Path, typer.Argument(metavar="BEFORE", help="A table of people as they first were.")
    ],
    after: Annotated[
        Path, typer.Argument(metavar="AFTER", help="The same people once they could react.")
    ],
    score: Annotated[
        str | None,
        typer.Option(metavar="COL", help="The column of BEFORE with your classifier's score."),
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(help="The least score that is accepted.")
    ] = None,
    accept_below: Annotated[
        bool, typer.Option("--accept-below", help="Scores up to the threshold are accepted.")
    ] = False,
    target: Annotated[
        str | None,
        typer.Option(metavar="COL", help="Without scores: the column of BEFORE with decisions."),
    ] = None,
    favourable: Annotated[
        str | None, typer.Option(metavar="VALUE", help="The decision that people want.")
    ] = None,
    identifier: Annotated[
        str | None,
        typer.Option("--id", metavar="COL", help="Pair rows by this column, not by their order."),
    ] = None,
    frozen: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="A column whose changes nobody chose; may repeat."),
    ] = None,
    ignore: Ignore = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    reach: Reach = 3.0,
    noise: Noise = 0.05,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Seeds the held-out rows.")] = 0,
    as_json: Json = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write DIR/behaviour.json.")
    ] = None,
) -> None:
    """Learn how people behave from their rows before and after they met your classifier."""
    by_score = score is not None and threshold is not None and target is favourable is None
    by_decision = target is not None and favourable is not None and score is threshold is None
    if not (by_score or (by_decision and not accept_below)):
        refuse(
            "say which classifier people faced: --score COL with --threshold, or else --target "
            "COL with --favourable"
        )
    with refusals():
        with working(out) as progress:
            from prosf_jax.app import behaviour, job
            from prosf_jax.app.verdicts import Threshold
            from prosf_jax.data.moves import read_moves

            verdict = str(score if by_score else target)
            how = reading(None, decimal, sheet)
            moves = read_moves(before, after, verdict, identifier, ignore or (), frozen or (), how)
            rule = Threshold(threshold, accept_below) if threshold is not None else None
            assumptions = job.Assumptions(reach, noise, seed)
            summary = behaviour.run(moves, rule or str(favourable), assumptions, progress)
        deliver(summary, terminal.show_behaviour, as_json, out, behaviour.FILE)


for command in analyst.predict, analyst.audit, analyst.rules, simulate:
    app.command()(command)


def _run(
    read: Callable[[], "Dataset"],
    reach: float,
    noise: float,
    seed: int,
    as_json: bool,
    out: Path | None,
    people: Path | None = None,
) -> None:
    with refusals():
        with working(out) as progress:
            from prosf_jax.app import job, report, saved

            fitted = None
            if people is not None:
                from prosf_jax.app import behaviour

                if (reach, noise) != (3.0, 0.05):
                    refuse("--behaviour brings its own reach and noise; leave those options out")
                reach, noise, fitted = behaviour.load(people)
            summary, model = job.run(read(), job.Assumptions(reach, noise, seed), progress, fitted)
            page = report.training_page(summary)
        deliver(summary, terminal.show, as_json, out, "summary.json")
        publish(page, out, "report.html")
        if out is not None:  # Last, so that a run that fails anywhere leaves the earlier model.
            saved.save(model, out)
