"""`prosf predict`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from prosf_jax.app.commands import common
from prosf_jax.app.commands.common import reading, refusals
from prosf_jax.report import terminal


def predict(
    model: Annotated[Path, Argument(metavar="DIR", help="Where prosf train --out saved a model.")],
    file: common.TableFile,
    keep: Annotated[
        list[str] | None, Option(metavar="COL", help="A column to copy, such as an id; may repeat.")
    ] = None,
    header: common.Header = None,
    decimal: common.Decimal = None,
    sheet: common.Sheet = None,
) -> None:
    """Print each row's score and decision (1 is accepted) as CSV."""
    with refusals():
        from prosf_jax.app.predictions import as_csv
        from prosf_jax.app.saved import load_model
        from prosf_jax.data.reading.grid import read_grid
        from prosf_jax.data.scorecard_file import scored_columns
        from prosf_jax.data.text import named

        card, notes, how = load_model(model).card, list[str](), reading(header, decimal, sheet)
        grid, notation = read_grid(
            file, list(card.terms), notes, how, keep_empty=True, verbatim=keep or ()
        )
        kept = [grid[named(list(grid), name, "keep")] for name in keep or ()]
        frame = scored_columns(file, grid, notation, card.numeric)
        for note in notes + card.surprises(frame):
            typer.echo(terminal.printable(note), err=True)
        typer.echo(as_csv(kept, card.score(frame)), nl=False)
