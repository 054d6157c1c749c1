"""`prosf predict`."""

from collections.abc import Iterable
from typing import Annotated

import typer
from typer import Option

from prosf_jax.app.commands import common
from prosf_jax.app.commands.common import reading, refusals
from prosf_jax.app.compilation import use_compilation_cache, use_fast_compile
from prosf_jax.report.note import Note


def predict(
    model: common.AnyModel,
    file: common.TableFile,
    keep: common.Keep = None,
    reasons: Annotated[
        bool, Option("--reasons", help="Add each rejected row's main reasons and cheapest way in.")
    ] = False,
    chance: common.Chance = False,
    cutoff: common.ModelCutoff = None,
    accept_below: common.AcceptBelow = False,
    scores: common.Scores = None,
    missing: common.Missing = None,
    favourable: common.ScoredClass = None,
    rules: common.RulesFile = None,
    header: common.Header = None,
    decimal: common.Decimal = None,
    sheet: common.Sheet = None,
) -> None:
    """Print each row's score and decision (1 is accepted) as CSV."""
    with refusals():
        import pandas as pd

        from prosf_jax._text import named
        from prosf_jax.data.reading.grid import read_grid
        from prosf_jax.data.reading.numbers import Notation
        from prosf_jax.report.recommendation import before_use
        from prosf_jax.tabular.exporters.spreadsheets import as_csv
        from prosf_jax.tabular.importers.files import (
            check_scored_class,
            read_model_file,
            with_ruled_columns,
        )
        from prosf_jax.tabular.importers.source import AboutModel
        from prosf_jax.tabular.scoring import notes_on_rows, ruled

        notes: list[Note] = []
        how = reading(header, decimal, sheet)
        copied = keep or ()

        def read(names: Iterable[str]) -> tuple[pd.DataFrame, Notation]:
            return read_grid(file, list(names), notes, how, keep_empty=True, verbatim=copied)

        about = AboutModel(
            cutoff, how.decimal, rules, None, favourable or (), scores, missing, kept=copied
        )
        found = read_model_file(model, file, read, about, notes)
        check_scored_class(about.favourable, notes)
        frame = with_ruled_columns(found, file, about) if reasons or rules else found.frame
        scorer = ruled(found.model, frame, rules).deciding(cutoff, accept_below)
        kept = [found.grid[named(list(found.grid), name, "keep")] for name in copied]
        notes += [*notes_on_rows(scorer, found.frame), *before_use(scorer)]
        points = scorer.score(frame)
        added = (
            [pd.Series(scorer.chances_of_default(points), name="chance_of_default")]
            if chance
            else []
        )
        if reasons:
            use_fast_compile()
            use_compilation_cache()
            from prosf_jax.stress.reasons import explain  # Only now, since it imports JAX.

            added += [cells for _, cells in explain(scorer, frame, rules, notes).items()]
        common.show_notes(notes)
        typer.echo(as_csv(kept, points, scorer.decider.margin(points) >= 0, added), nl=False)
