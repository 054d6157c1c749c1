"""The commands that work with an existing model, or prepare for one: predict, audit and rules."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from prosf_jax.app import terminal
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
from prosf_jax.app.files import write

File = Annotated[Path, Argument(metavar="FILE", help="A text table, a workbook or Parquet.")]
Target = Annotated[str, Option(metavar="COL", help="The column of FILE with the true outcomes.")]
Favourable = Annotated[str, Option(metavar="VALUE", help="Its value that people want.")]


def predict(
    model: Annotated[Path, Argument(metavar="DIR", help="Where prosf train --out saved a model.")],
    file: File,
    keep: Annotated[
        list[str] | None, Option(metavar="COL", help="A column to copy, such as an id; may repeat.")
    ] = None,
    header: Header = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
) -> None:
    """Print each row's score and decision (1 is accepted) as CSV."""
    with refusals():
        from prosf_jax.app import applying

        how = reading(header, decimal, sheet)
        for note in applying.predict(model, file, keep or (), how, sys.stdout):
            typer.echo(terminal.printable(note), err=True)


def audit(
    model: Annotated[
        Path, Argument(metavar="MODEL", help="A saved model's folder, or a scorecard as a table.")
    ],
    file: File,
    target: Target,
    favourable: Favourable,
    cutoff: Annotated[
        float | None, Option(help="The least score that is accepted; 0 for a saved model.")
    ] = None,
    accept_below: Annotated[
        bool, Option("--accept-below", help="Scores up to the cutoff are accepted.")
    ] = False,
    rules: RulesFile = None,
    group: Annotated[str | None, Option(metavar="COL", help="Show the burden by this.")] = None,
    limit: Annotated[
        float | None, Option(min=0, max=1, help="The false acceptance rate to stress-test for.")
    ] = None,
    reach: Annotated[
        float | None, Option(help="The cost that acceptance is just worth: the model's, or 3.")
    ] = None,
    noise: Annotated[
        float | None, Option(help="How well people know that cost: the model's, or 0.05.")
    ] = None,
    header: Header = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    as_json: Json = False,
    out: Out = None,
) -> None:
    """Report how badly a model can be gamed, through which columns, and at whose expense."""
    with refusals():
        with working(out) as progress:
            from prosf_jax.app import applying

            stress = cutoff, accept_below, rules, group, limit, reach, noise
            how = reading(header, decimal, sheet)
            request = applying.Request(model, file, target, favourable, *stress, how)
            found = applying.audit(request, progress)
            page = found.to_html()
        deliver(found, terminal.show_audit, as_json, out, "audit.json")
        publish(page, out, "audit.html")


def rules(
    file: File,
    target: Target,
    favourable: Favourable,
    ignore: Ignore = None,
    header: Header = None,
    decimal: Decimal = None,
    sheet: Sheet = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A new file to write, instead of printing.")
    ] = None,
) -> None:
    """Print a commented starter file for --rules, from the table."""
    with refusals():
        if out is not None and out.exists():
            refuse(f"{out} exists, and may hold your edits; choose another name or remove it")
        from prosf_jax.data.rulebook import RuleBook, starter
        from prosf_jax.data.table import read_table

        how = reading(header, decimal, sheet)
        table = read_table(
            file, target=target, favourable=favourable, ignore=ignore or (), reading=how
        )
        for note in table.notes:
            typer.echo(terminal.printable(note), err=True)
        text = starter(table.features, RuleBook(dict(table._movable)))
        if out is None:
            typer.echo(text, nl=False)
        else:
            write(out, text)
