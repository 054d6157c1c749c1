"""`prosf audit`: read a model and a table, and hand them to `audit`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from prosf_jax.app.commands import common
from prosf_jax.app.commands.common import deliver, publish, reading, refusals, refuse, working
from prosf_jax.report import terminal


def audit(
    model: Annotated[
        Path, Argument(metavar="MODEL", help="A saved model's folder, or a scorecard as a table.")
    ],
    file: common.TableFile,
    target: common.Target,
    favourable: common.Favourable,
    cutoff: Annotated[
        float | None, Option(help="The least score that is accepted; 0 for a saved model.")
    ] = None,
    accept_below: Annotated[
        bool, Option("--accept-below", help="Scores up to the cutoff are accepted.")
    ] = False,
    rules: common.RulesFile = None,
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
    header: common.Header = None,
    decimal: common.Decimal = None,
    sheet: common.Sheet = None,
    as_json: common.Json = False,
    out: common.Out = None,
) -> None:
    """Report how badly a model can be gamed, through which columns, and at whose expense."""
    with refusals():
        with working(out) as progress:
            from prosf_jax import stress
            from prosf_jax.app.saved import load_model
            from prosf_jax.data import scorecard_file as files
            from prosf_jax.data.grid import named, read_grid
            from prosf_jax.data.rulebook import guess
            from prosf_jax.data.table import read_labels
            from prosf_jax.data.tabular import Assumptions, TabularModel
            from prosf_jax.data.text import fold

            notes, how = list[str](), reading(header, decimal, sheet)
            saved = load_model(model) if model.is_dir() or model.suffix.lower() == ".json" else None
            card = saved.card if saved else files.read_scorecard(model, how.decimal, notes)
            if saved is None and cutoff is None:
                refuse("a scorecard needs --cutoff, the least total that is accepted")
            grid, notation = read_grid(file, [target, *card.terms], notes, how)
            labels = read_labels(grid[named(list(grid), target, "predict")], favourable, notes)
            frame, groups = files.scored_columns(file, grid, notation, card), None
            if group is not None:
                text = grid[named(list(grid), group, "group by")]
                groups = files.read_column(text, notation, numeric=None)
            card = files.fill_missing_points(card, frame, notes)
            saved = saved or TabularModel(card, guess(frame), Assumptions())
            # The rules may name columns that the model does not score.
            unscored = {name: "" for name in grid if fold(name) not in set(map(fold, frame))}

            progress("Finding each person's cheapest way in", 0.2)
            found = stress.audit(
                replace(saved, card=card),
                frame.assign(**unscored),
                labels,
                cutoff=cutoff,
                accept_below=accept_below,
                rules=rules,
                group=groups,
                reach=saved.assumptions.reach if reach is None else reach,
                noise=saved.assumptions.noise if noise is None else noise,
                limit=limit,
                seed=saved.assumptions.seed,
            )
            found = replace(found, notes=notes + found.notes)
            page = found.to_html()
        deliver(found, terminal.show_audit, as_json, out, "audit.json")
        publish(page, out, "audit.html")
