"""`prosf rules`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from prosf_jax._files import write_together
from prosf_jax.app.commands import common
from prosf_jax.app.commands.common import reading, refusals, refuse


def rules(
    file: common.TableFile,
    target: common.Target,
    favourable: common.Favourable,
    undecided: common.Undecided = None,
    ignore: common.Ignore = None,
    header: common.Header = None,
    decimal: common.Decimal = None,
    sheet: common.Sheet = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A new file to write, instead of printing.")
    ] = None,
) -> None:
    """Print a commented starter file for --rules, from the table."""
    with refusals():
        if out is not None and out.exists():
            refuse(f"{out} exists, and may hold your edits; choose another name or remove it")
        from prosf_jax.data.labels import Labelling
        from prosf_jax.data.leaks import likely_leaks
        from prosf_jax.data.schema.describing import starter
        from prosf_jax.data.table import read_table

        how = reading(header, decimal, sheet)
        labelling = Labelling(target, favourable, undecided or ())
        table = read_table(file, labelling, ignore=ignore or (), reading=how)
        leaks = likely_leaks(table.features, table.labels, table._book)
        common.show_notes([*leaks, *table.notes])
        text = starter(table.features, table._book, leaks)
        if out is None:
            typer.echo(text.encode(), nl=False)  # TOML is UTF-8, whatever the console is.
        else:
            write_together({out: text})
