"""`prosf audit`: read a model and a table, and hand them to `audit`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from prosf_jax.app.commands import common
from prosf_jax.app.commands.common import deliver, reading, refusals, working
from prosf_jax.report import terminal


def audit(
    model: Annotated[
        Path,
        Argument(
            metavar="MODEL",
            help="A saved model's folder, a scorecard, or an XGBoost or LightGBM file.",
        ),
    ],
    file: common.TableFile,
    target: common.Target,
    favourable: common.Favourable,
    undecided: common.Undecided = None,
    cutoff: Annotated[
        float | None, Option(help="The least accepted score: 0 for a saved model, 0.5 for trees.")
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
    paths = common.result_paths(out, "audit.html", "audit.json")
    with refusals():
        with working(paths.values()) as progress:
            from prosf_jax import stress
            from prosf_jax.app.audited import read_audited
            from prosf_jax.data.labels import Labelling, read_labels
            from prosf_jax.data.scorecard_file import read_column
            from prosf_jax.data.text import named

            notes, how = list[str](), reading(header, decimal, sheet)
            labelling, has_cutoff = (
                Labelling(target, favourable, undecided or ()),
                cutoff is not None,
            )
            given = read_audited(
                model, file, labelling, how, notes, has_cutoff=has_cutoff, rules=rules
            )
            grid, assumed, groups = given.grid, given.assumptions, None
            labels = read_labels(grid[named(list(grid), target, "predict")], favourable, notes)
            if group is not None:
                text = grid[named(list(grid), group, "group by")]
                groups = read_column(text, given.notation, numeric=None)

            progress("Finding each person's cheapest way in", 0.2)
            found = stress.audit(
                given.model,
                given.frame,
                labels,
                cutoff=cutoff,
                accept_below=accept_below,
                rules=rules,
                group=groups,
                reach=assumed.reach if reach is None else reach,
                noise=assumed.noise if noise is None else noise,
                limit=limit,
                seed=assumed.seed,
            )
            found = replace(found, notes=notes + found.notes)
            page = found.to_html()
        deliver(found, terminal.show_audit, as_json, paths, {"audit.html": page})
