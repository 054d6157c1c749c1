"""What every command does: show progress, refuse bad input, and deliver its results."""

import hashlib
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from prosf_jax._execution.progress import report_stage
from prosf_jax._files import check_writable, write_together
from prosf_jax.app.compilation import use_compilation_cache
from prosf_jax.report import terminal
from prosf_jax.report.merging import merged
from prosf_jax.report.note import Note
from prosf_jax.report.summaries import to_json

if TYPE_CHECKING:
    from prosf_jax.data.reading.grid import Reading
    from prosf_jax.tabular import assumptions


class Mark(StrEnum):
    POINT = "point"
    COMMA = "comma"


Reach = Annotated[
    float, typer.Option(help="What acceptance is worth, by default in standard deviations.")
]
Noise = Annotated[
    float, typer.Option(help="How well people know their distance to acceptance, likewise.")
]
OptionalNoise = Annotated[
    float | None,
    typer.Option("--noise", help="How well people know that cost: 0.05, or a saved model's."),
]
Reaches = Annotated[
    str | None,
    typer.Option(
        "--reach",
        metavar="R|LOW:HIGH",
        help="What acceptance is worth, by default in standard deviations: 3, or a saved model's.",
    ),
]
FalseAcceptanceCost = Annotated[
    float | None,
    typer.Option(
        metavar="C", help="What accepting an unfavourable row costs: 1, or a saved model's."
    ),
]
FalseRejectionCost = Annotated[
    float | None, typer.Option(metavar="C", help="What rejecting a favourable one costs, likewise.")
]
ApprovalRate = Annotated[
    float | None,
    typer.Option(metavar="SHARE", help="In place of those costs, the share to approve."),
]
ModelCutoff = Annotated[
    float | None,
    typer.Option(help="The least accepted score: a saved model's own, or 0.5 for trees."),
]
AcceptBelow = Annotated[
    bool, typer.Option("--accept-below", help="Scores up to the cutoff are accepted.")
]
Scores = Annotated[
    str | None,
    typer.Option(metavar="COL", help="The model's own scores, to check its reading against."),
]
Missing = Annotated[
    float | None,
    typer.Option(metavar="VALUE", help="The number that the model was told means missing, or nan."),
]
Group = Annotated[str | None, typer.Option(metavar="COL", help="Show approval and burden by this.")]
CheckRate = Annotated[
    float | None, typer.Option(metavar="SHARE", help="Spot checks: the share who are checked.")
]
CheckPenalty = Annotated[
    float | None,
    typer.Option(metavar="P", help="What being caught costs, as a multiple of acceptance's worth."),
]
Secret = Annotated[
    list[str] | None,
    typer.Option(
        metavar="WHAT=N", help="Try hiding cutoff=0.5, weights=0.5 or model=30; may repeat."
    ),
]
Effort = Annotated[
    float,
    typer.Option(
        metavar="N", help="Multiplies the work of the searches that tune and judge models."
    ),
]
TableFile = Annotated[
    Path, typer.Argument(metavar="FILE", help="A text table, a workbook or Parquet.")
]
Target = Annotated[
    str, typer.Option(metavar="COL", help="The column of FILE with the true outcomes.")
]
Favourable = Annotated[
    list[str], typer.Option(metavar="VALUE", help="A value of it that people want; may repeat.")
]
Undecided = Annotated[
    list[str] | None,
    typer.Option(metavar="VALUE", help="A value of it whose rows are left out; may repeat."),
]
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
SavedPeople = Annotated[
    Path | None,
    typer.Option(
        metavar="PATH", help="Expect the people that monitor or fit-behaviour saved there."
    ),
]
Amount = Annotated[
    str | None, typer.Option(metavar="COL", help="Multiplies each row's costs of errors.")
]
AnyModel = Annotated[
    Path,
    typer.Argument(
        metavar="MODEL",
        help="A model that prosf train --out saved, a scorecard, PMML, or a file of XGBoost, "
        "LightGBM or CatBoost.",
    ),
]
Keep = Annotated[
    list[str] | None,
    typer.Option(metavar="COL", help="A column to copy, such as an id; may repeat."),
]
Chance = Annotated[bool, typer.Option("--chance", help="Add each row's chance of default.")]
ScoredClass = Annotated[
    list[str] | None,
    typer.Option(
        "--favourable", metavar="VALUE", help="The class of a PMML model that people want."
    ),
]
Verbose = Annotated[bool, typer.Option("--verbose", help="Print every figure, not one screen.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of tables.")]


@contextmanager
def working(paths: Iterable[Path], stage: str = "Reading the data") -> Iterator[None]:
    """`paths` are the files that the results will go to."""
    with terminal.progress():
        report_stage(stage, 0.0)
        check_writable(paths)
        use_compilation_cache()
        yield


def result_paths(out: Path | None, page: str, *others: str) -> dict[str, Path]:
    """By name. With no folder, only the page is written, and here."""
    if out is None:
        return {page: Path(f"prosf-{page}")}
    return {name: out / name for name in (page, *others)}


def deliver(
    summary: object,
    show: Callable[[Any], None],
    as_json: bool,
    paths: Mapping[str, Path],
    contents: Mapping[str, str | bytes],
    stale: Iterable[Path] = (),
) -> None:
    """Save, and only then print. A file that `contents` lacks gets the summary as JSON."""
    text = to_json(summary)
    write_together({path: contents.get(name, text + "\n") for name, path in paths.items()})
    for path in stale:
        path.unlink(missing_ok=True)
    if as_json:
        typer.echo(text)
    else:
        show(summary)
    for path in paths.values():
        if kind := {".html": "report", ".png": "figure"}.get(path.suffix):
            typer.echo(f"The {kind} is {terminal.printable(str(path))}", err=True)


def show_notes(notes: Iterable[Note]) -> None:
    """On standard error, for a command whose result is a file or a table."""
    for note in merged(notes):
        typer.echo(terminal.printable(note), err=True)


def reaches(text: str | None, default: "assumptions.Reach" = 3.0) -> "assumptions.Reach":
    """One number, or the two ends of a range."""
    if text is None:
        return default
    try:
        ends = tuple(map(float, text.split(":")))
    except ValueError:
        refuse(f"--reach takes a number, as 3, or a range, as 1:6; got {text!r}")
    return ends[0] if len(ends) == 1 else ends  # type: ignore[return-value]


def refuse_two_peoples(behaviour: Path | None, reach: str | None, noise: float | None) -> None:
    if behaviour is not None and (reach is not None or noise is not None):
        refuse("--behaviour brings its own reach and noise; leave those options out")


def secrets(given: list[str] | None) -> dict[str, float]:
    pairs = [text.partition("=")[::2] for text in given or ()]
    try:
        amounts = {name.strip(): float(amount) for name, amount in pairs}
    except ValueError:
        refuse(f"--secret takes cutoff=0.5, weights=0.5 or model=30; got {', '.join(given or ())}")
    if len(amounts) < len(pairs):
        refuse("--secret names the same thing twice")
    return amounts


def provenance(context: typer.Context, **files: Path | None) -> dict[str, str]:
    """The command that gives this result again, and the SHA-256 of each of these files."""
    words = ["prosf", str(context.info_name)]
    for option in context.command.params:
        value = context.params[str(option.name)]
        if value in (option.default, None, ()) or option.name in ("out", "as_json", "verbose"):
            continue
        if isinstance(value, bool):
            words.append((option.opts if value else option.secondary_opts)[0])
            continue
        flag = option.opts[:1] if option.param_type_name == "option" else []
        for word in value if isinstance(value, list | tuple) else [value]:
            words += [*flag, str(word)]
    hashes = {}
    for name, path in files.items():
        if path is not None and path.is_file():
            with path.open("rb") as file:
                hashes[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return {"command": shlex.join(words)} | hashes


def reading(header: bool | None, decimal: Mark | None, sheet: str | None) -> "Reading":
    from prosf_jax.data.reading.grid import Reading

    return Reading(header, {None: None, Mark.POINT: ".", Mark.COMMA: ","}[decimal], sheet)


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
    except MemoryError:
        refuse("there is not enough memory for this table; use fewer rows or columns")


def refuse(cause: str) -> NoReturn:
    typer.echo(f"Error: {terminal.printable(cause)}", err=True)
    raise typer.Exit(2)
