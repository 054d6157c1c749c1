"""What every command does: show progress, refuse bad input, and deliver its results."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from prosf_jax.app.compilation import use_compilation_cache
from prosf_jax.app.files import write_text
from prosf_jax.report import terminal
from prosf_jax.report.summaries import to_json

if TYPE_CHECKING:
    from prosf_jax.data.grid import Reading


class Mark(StrEnum):
    POINT = "point"
    COMMA = "comma"


Reach = Annotated[
    float, typer.Option(help="What acceptance is worth, by default in standard deviations.")
]
Noise = Annotated[
    float, typer.Option(help="How well people know their distance to acceptance, likewise.")
]
TableFile = Annotated[
    Path, typer.Argument(metavar="FILE", help="A text table, a workbook or Parquet.")
]
Target = Annotated[
    str, typer.Option(metavar="COL", help="The column of FILE with the true outcomes.")
]
Favourable = Annotated[str, typer.Option(metavar="VALUE", help="Its value that people want.")]
Header = Annotated[
    bool | None,
    typer.Option("--header/--no-header", help="Whether columns have names; else it is guessed."),
]
Decimal = Annotated[Mark | None, typer.Option(help="The decimal mark; else it is guessed.")]
Sheet = Annotated[str | None, typer.Option(metavar="NAME", help="Which sheet of a workbook.")]
RulesFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="What may change, in TOML; see prosf rules.")
]
Ignore = Annotated[
    list[str] | None, typer.Option(metavar="COL", help="A column to leave out; may repeat.")
]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="A folder for the results.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of tables.")]


@contextmanager
def working(out: Path | None, stage: str = "Reading the data") -> Iterator[terminal.Reporter]:
    with terminal.progress() as progress:
        progress(stage, 0.0)
        if out is not None:
            out.mkdir(parents=True, exist_ok=True)
        use_compilation_cache()
        yield progress


def deliver(
    summary: object,
    show: Callable[[Any], None],
    as_json: bool,
    out: Path | None,
    name: str,
) -> None:
    text = to_json(summary)
    if as_json:
        typer.echo(text)
    else:
        show(summary)
    if out is not None:
        write_text(out / name, text + "\n")


def publish(page: str, out: Path | None, name: str) -> None:
    path = Path(f"prosf-{name}") if out is None else out / name
    write_text(path, page)
    typer.echo(f"The report is {terminal.printable(str(path))}", err=True)


def reading(header: bool | None, decimal: Mark | None, sheet: str | None) -> "Reading":
    from prosf_jax.data.grid import Reading

    return Reading(header, decimal and {Mark.POINT: ".", Mark.COMMA: ","}[decimal], sheet)


@contextmanager
def refusals() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise  # Typer ends quietly when a reader such as head has had enough.
    except OSError as error:
        refuse(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ValueError as error:
        refuse(str(error))


def refuse(cause: str) -> NoReturn:
    typer.echo(f"Error: {terminal.printable(cause)}", err=True)
    raise typer.Exit(2)
