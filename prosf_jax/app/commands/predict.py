"""`prosf predict`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from prosf_jax.app.commands import common
from prosf_jax.app.commands.common import reading, refusals
from prosf_jax.app.compilation import use_compilation_cache, use_fast_compile
from prosf_jax.report import terminal
from prosf_jax.report.note import Note


def predict(
    model: Annotated[Path, Argument(metavar="DIR", help="Where prosf train --out saved a model.")],
    file: common.TableFile,
    keep: Annotated[
        list[str] | None, Option(metavar="COL", help="A column to copy, such as an id; may repeat.")
    ] = None,
    reasons: Annotated[
        bool, Option("--reasons", help="Add each rejected row's main reasons and cheapest way in.")
    ] = False,
    header: common.Header = None,
    decimal: common.Decimal = None,
    sheet: common.Sheet = None,
) -> None:
    """Print each row's score and decision (1 is accepted) as CSV."""
    with refusals():
        from prosf_jax._text import named
        from prosf_jax.data.reading.grid import read_grid
        from prosf_jax.data.reading.selection import scored_columns
        from prosf_jax.tabular.exporters.spreadsheets import as_csv
        from prosf_jax.tabular.saved import load_model

        saved = load_model(model)
        card = saved.card
        notes: list[Note] = []
        how = reading(header, decimal, sheet)
        grid, notation = read_grid(
            file, list(card.numeric), notes, how, keep_empty=True, verbatim=keep or ()
        )
        kept = [grid[named(list(grid), name, "keep")] for name in keep or ()]
        frame = scored_columns(file, grid, notation, card.numeric, card.known)
        for note in notes + card.surprises(frame):
            typer.echo(terminal.printable(note), err=True)
        explained = []
        if reasons:
            use_fast_compile()
            use_compilation_cache()
            from prosf_jax.stress.reasons import explain  # Only now, since it imports JAX.

            explained = [cells for _, cells in explain(saved, frame).items()]
        typer.echo(as_csv(kept, card.score(frame), explained), nl=False)
