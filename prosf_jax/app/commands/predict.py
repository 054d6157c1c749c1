"""`prosf predict`."""

import csv
import sys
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
        from prosf_jax.app.saved import load_model
        from prosf_jax.data.grid import named, read_grid
        from prosf_jax.data.scorecard_file import scored_columns

        card, notes = load_model(model).card, list[str]()
        grid, notation = read_grid(file, list(card.terms), notes, reading(header, decimal, sheet))
        kept = [named(list(grid), name, "keep") for name in keep or ()]
        frame = scored_columns(file, grid, notation, card.numeric)
        scores = card.score(frame)
        copies, decisions = (grid[name].map(_inert) for name in kept), (scores >= 0).astype(int)
        writer = csv.writer(sys.stdout, lineterminator="\n")
        writer.writerow([*map(_inert, kept), "score", "decision"])
        writer.writerows(zip(*copies, scores.tolist(), decisions.tolist(), strict=True))
        for note in notes + card.surprises(frame):
            typer.echo(terminal.printable(note), err=True)


def _inert(text: str) -> str:
    """`text` in a form that no spreadsheet runs as a formula, and no terminal as a command."""
    text = terminal.printable(text)
    number = text[1:].replace(".", "", 1).isdecimal() and text[0] in "+-"
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@")) and not number else text
