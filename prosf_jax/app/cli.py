"""The `prosf` command."""

import sys
from importlib.metadata import version
from io import TextIOWrapper
from typing import Annotated

import typer

from prosf_jax.app.commands.audit import audit
from prosf_jax.app.commands.export import export
from prosf_jax.app.commands.fit_behaviour import fit_behaviour
from prosf_jax.app.commands.monitor import monitor
from prosf_jax.app.commands.predict import predict
from prosf_jax.app.commands.rules import rules
from prosf_jax.app.commands.simulate import simulate
from prosf_jax.app.commands.train import demo, train

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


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
    if isinstance(sys.stdout, TextIOWrapper):  # A name that the console lacks is no reason to fail.
        sys.stdout.reconfigure(errors="backslashreplace")


for command in demo, train, fit_behaviour, predict, export, audit, monitor, rules, simulate:
    app.command()(command)
