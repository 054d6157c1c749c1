"""`prosf export`."""

from collections.abc import Iterable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from prosf_jax._files import check_writable, write_together
from prosf_jax._text import named, printable
from prosf_jax.app.commands import common
from prosf_jax.app.commands.common import reading, refusals, refuse
from prosf_jax.report.model_notes import ModelRemark
from prosf_jax.report.note import Note

if TYPE_CHECKING:
    import pandas as pd

    from prosf_jax.tabular.model import TabularModel

_FORMATS = ".sql", ".pmml", ".xlsx", ".csv"


class Dialect(StrEnum):
    POSTGRES = "postgres"
    SQLITE = "sqlite"
    DUCKDB = "duckdb"
    MYSQL = "mysql"
    TSQL = "tsql"
    BIGQUERY = "bigquery"
    SNOWFLAKE = "snowflake"
    REDSHIFT = "redshift"
    SPARK = "spark"
    TRINO = "trino"


def export(
    model: common.AnyModel,
    to: Annotated[Path, Option(metavar="FILE", help="Ends in .sql, .pmml, .xlsx or .csv.")],
    table: Annotated[
        str | None, Option(metavar="NAME", help="The table that the SQL reads: applicants.")
    ] = None,
    dialect: Annotated[
        Dialect | None, Option(help="By default, SQL that PostgreSQL, SQLite and DuckDB all run.")
    ] = None,
    keep: common.Keep = None,
    chance: common.Chance = False,
    data: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Applicants, to fill a workbook or to settle what a file means."
        ),
    ] = None,
    cutoff: common.ModelCutoff = None,
    accept_below: common.AcceptBelow = False,
    scores: common.Scores = None,
    missing: common.Missing = None,
    rules: common.RulesFile = None,
    header: common.Header = None,
    decimal: common.Decimal = None,
    sheet: common.Sheet = None,
) -> None:
    """Write a model as SQL or PMML, or a scorecard as a workbook or CSV."""
    kind = to.suffix.lower()
    if kind not in _FORMATS:
        refuse(f"--to must end in {', '.join(_FORMATS)}; got {to.name!r}")
    if kind != ".sql" and (table or dialect):
        refuse("--table and --dialect are for SQL")
    if keep and kind != ".sql" and (kind != ".xlsx" or data is None):
        refuse("--keep is for SQL, or for a workbook that --data fills")
    if kind == ".csv" and chance:
        refuse("a scorecard's CSV holds only its points, so it takes no --chance")
    if data is None and (header is not None or sheet or scores):
        refuse("--header, --sheet and --scores describe a table, which --data names")
    with refusals():
        if to.exists() and any(
            to.samefile(path) for path in (model, data) if path and path.exists()
        ):
            refuse(f"{to} is one of the files that are read; choose another name")
        check_writable([to])
        from prosf_jax.data.reading.grid import read_grid
        from prosf_jax.data.reading.numbers import Notation
        from prosf_jax.report.recommendation import before_use
        from prosf_jax.tabular.importers.files import no_table, read_model_file, with_ruled_columns
        from prosf_jax.tabular.importers.source import AboutModel
        from prosf_jax.tabular.scoring import notes_on_rows, ruled, ruled_without_table

        notes: list[Note] = []
        how = reading(header, decimal, sheet)

        def read(names: Iterable[str]) -> tuple["pd.DataFrame", Notation]:
            if data is None:
                return no_table(names)
            return read_grid(data, list(names), notes, how, verbatim=keep or ())

        about = AboutModel(
            cutoff, how.decimal, rules, scores=scores, missing=missing, kept=keep or ()
        )
        found = read_model_file(model, data, read, about, notes)
        exported = found.model.deciding(cutoff, accept_below)
        if data is None:
            exported = ruled_without_table(exported, rules, notes)
        else:
            exported = ruled(exported, with_ruled_columns(found, data, about), rules)
            notes += notes_on_rows(exported, found.frame)
            exported = exported if exported.typical else exported.with_typical(found.frame)
        _require_printable(exported, keep or ())
        if kind == ".sql":
            from prosf_jax.tabular.exporters.sql import as_sql

            source, language = table or "applicants", dialect and dialect.value
            comments = "".join(f"-- {printable(note)}\n" for note in before_use(exported))
            content: str | bytes = as_sql(exported, source, language, keep or (), chance) + comments
        else:
            kept = [found.grid[named(list(found.grid), name, "keep")] for name in keep or ()]
            content = _as_document(exported, kind, found.frame, kept, chance, notes)
        write_together({to: content})
        common.show_notes([*notes, *before_use(exported), ModelRemark.EXPORTED(path=to)])


def _require_printable(model: "TabularModel", kept: Sequence[str]) -> None:
    levels = [level for known in model.levels.values() for level in known]
    labels = [model.book.about(name).label or "" for name in model.card.numeric]
    for text in *model.card.numeric, *levels, *labels, *kept:
        if any(character < " " and character not in "\t\n\r" for character in text):
            refuse(f"{text!r} holds a control character, which these formats cannot")


def _as_document(
    model: "TabularModel",
    kind: str,
    rows: "pd.DataFrame",
    kept: list["pd.Series"],
    chance: bool,
    notes: list[Note],
) -> str | bytes:
    import pandas as pd

    from prosf_jax.report.recommendation import before_use
    from prosf_jax.tabular.exporters.pmml import as_pmml
    from prosf_jax.tabular.exporters.spreadsheets import card_as_csv
    from prosf_jax.tabular.exporters.workbook import as_workbook
    from prosf_jax.tabular.reasons import protected_reasons, typical_cells, with_best_as_typical
    from prosf_jax.tabular.scorecard import Scorecard

    card = model.card
    if kind == ".pmml":
        notes += protected_reasons(model, card.terms) if isinstance(card, Scorecard) else []
        return as_pmml(model, chance, before_use(model))
    if not isinstance(card, Scorecard):
        refuse(f"only a scorecard or a linear model can be written as {kind}; use .sql or .pmml")
    if kind == ".xlsx":
        example = pd.DataFrame([typical_cells(with_best_as_typical(model))])
        return as_workbook(model, card, rows if len(rows) else example, kept, chance)
    flags = [
        "--cutoff",
        f"{model.cutoff:.15g}",
        *(["--accept-below"] if model.accept_below else []),
    ]
    flags += [] if model.missing is None else ["--missing", f"{model.missing:.15g}"]
    notes.append(ModelRemark.ONLY_POINTS(flags=" ".join(flags)))
    return card_as_csv(card)
