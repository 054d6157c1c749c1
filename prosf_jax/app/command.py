"""What every command does: show progress, refuse bad input, and deliver its results."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from prosf_jax.app import terminal

if TYPE_CHECKING:
    from prosf_jax.app.job import Progress

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of tables.")]


@contextmanager
def working(out: Path | None, stage: str = "Reading the data") -> Iterator["Progress"]:
    with terminal.progress() as progress:
        progress(stage, 0.0)
        from prosf_jax.app.compiled import remember_compilations

        if out is not None:
            out.mkdir(parents=True, exist_ok=True)
        remember_compilations()
        yield progress


def deliver(
    summary: Any,  # noqa: ANN401
    show: Callable[[Any], None],
    as_json: bool,
    out: Path | None,
    name: str,
) -> None:
    text = json.dumps(asdict(summary), indent=2, allow_nan=False)
    if as_json:
        typer.echo(text)
    else:
        show(summary)
    if out is not None:
        with replacing(out / name) as draft:
            draft.write_text(text + "\n")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft that is renamed to `path`, so that an earlier file is never half overwritten."""
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def refusals() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        refuse(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    except ValueError as error:
        refuse(str(error))


def refuse(cause: str) -> NoReturn:
    typer.echo(f"Error: {terminal.printable(cause)}", err=True)
    raise typer.Exit(2)
