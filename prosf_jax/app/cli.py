"""The `prosf` command. Heavy imports wait until a command runs, so that `--help` is instant."""

import json
import os
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from prosf_jax.app import terminal

if TYPE_CHECKING:
    from prosf_jax.data.dataset import Dataset

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Reach = Annotated[
    float, typer.Option(help="The move, in standard deviations, that acceptance is just worth.")
]
Noise = Annotated[
    float, typer.Option(help="How well people know their distance to acceptance, likewise.")
]
Seed = Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Seeds the split and the training.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of tables.")]
Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Also write the results to DIR/summary.json.")
]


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

    _run(read, reach, noise, seed, as_json, out)


@app.command()
def train(
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="A CSV or TSV table with column names.")
    ] = None,
    target: Annotated[
        str | None, typer.Option(metavar="COL", help="The column of FILE to predict.")
    ] = None,
    favourable: Annotated[
        str | None, typer.Option(metavar="VALUE", help="Its value that people want.")
    ] = None,
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COL", help="A column to leave out; may repeat.")
    ] = None,
    dataset: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Instead of FILE: adult, credit, german, spambase, diabetes, paysim or tuandromd.",
        ),
    ] = None,
    reach: Reach = 3.0,
    noise: Noise = 0.05,
    seed: Seed = 0,
    as_json: Json = False,
    out: Out = None,
) -> None:
    """Train on a table, and compare with the baselines on held-out rows."""

    def read() -> "Dataset":
        from prosf_jax.data.catalogue import load
        from prosf_jax.data.table import read_table

        if file is None and dataset is not None:
            if target is not None or favourable is not None or ignore:
                _refuse("--target, --favourable and --ignore go with a FILE, not with --dataset")
            return load(dataset)
        if file is None or dataset is not None:
            _refuse("give either a FILE or --dataset NAME")
        if target is None or favourable is None:
            _refuse(
                "a FILE needs --target, the column to predict, and --favourable, its good value"
            )
        return read_table(file, target=target, favourable=favourable, ignore=ignore or ())

    _run(read, reach, noise, seed, as_json, out)


def _run(
    read: Callable[[], "Dataset"],
    reach: float,
    noise: float,
    seed: int,
    as_json: bool,
    out: Path | None,
) -> None:
    try:
        with terminal.progress() as progress:
            progress("Reading the data", 0.0)
            from prosf_jax.app import job

            dataset = read()
            if out is not None:
                out.mkdir(parents=True, exist_ok=True)
            _remember_compilations()
            summary = job.run(dataset, job.Assumptions(reach, noise, seed), progress)
        text = json.dumps(summary.as_dict(), indent=2, allow_nan=False)
        if as_json:
            typer.echo(text)
        else:
            terminal.show(summary)
        if out is not None:
            # Renaming means that an earlier summary is never left half overwritten.
            draft = out / f".summary.{os.getpid()}.json"
            draft.write_text(text + "\n")
            draft.replace(out / "summary.json")
    except OSError as error:
        _refuse(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ValueError as error:
        _refuse(str(error))


def _refuse(cause: str) -> NoReturn:
    typer.echo(f"Error: {terminal.printable(cause)}", err=True)
    raise typer.Exit(2)


def _remember_compilations() -> None:
    """Keep compiled programs between runs, unless JAX has been given a cache of its own."""
    import jax

    from prosf_jax.data.files import cache_folder

    if jax.config.values["jax_compilation_cache_dir"] is not None:
        return
    folder = cache_folder() / "compiled"
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return  # A read-only home only makes the next run slower.
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)
