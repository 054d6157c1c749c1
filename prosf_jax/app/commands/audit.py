"""`prosf audit`: read a model and a table, and hand them to `audit`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from prosf_jax.app.commands import common
from prosf_jax.app.commands.common import deliver, reading, refusals, working
from prosf_jax.app.compilation import use_fast_compile
from prosf_jax.report import terminal
from prosf_jax.report.note import Note


def audit(
    context: Context,
    model: Annotated[
        Path,
        Argument(
            metavar="MODEL",
            help="A saved model, a scorecard, PMML, or a file of XGBoost, LightGBM or CatBoost.",
        ),
    ],
    file: common.TableFile,
    target: common.Target,
    favourable: common.Favourable,
    undecided: common.Undecided = None,
    cutoff: common.ModelCutoff = None,
    accept_below: common.AcceptBelow = False,
    scores: common.Scores = None,
    missing: common.Missing = None,
    rules: common.RulesFile = None,
    group: common.Group = None,
    false_acceptance_cost: common.FalseAcceptanceCost = None,
    false_rejection_cost: common.FalseRejectionCost = None,
    approval_rate: common.ApprovalRate = None,
    check_rate: common.CheckRate = None,
    check_penalty: common.CheckPenalty = None,
    secret: common.Secret = None,
    limit: Annotated[
        float | None, Option(min=0, max=1, help="The false acceptance rate to stress-test for.")
    ] = None,
    reach: common.Reaches = None,
    noise: common.OptionalNoise = None,
    effort: common.Effort = 1.0,
    header: common.Header = None,
    decimal: common.Decimal = None,
    sheet: common.Sheet = None,
    as_json: common.Json = False,
    out: common.Out = None,
) -> None:
    """Report how a model can be gamed, at whose expense, and what to do."""
    use_fast_compile()
    paths = common.result_paths(out, "audit.html", "audit.json")
    with refusals():
        with working(paths.values()):
            from prosf_jax import stress
            from prosf_jax._text import named
            from prosf_jax.data.labels import Labelling, read_labels
            from prosf_jax.data.reading.selection import read_column
            from prosf_jax.tabular.assumptions import Assumptions
            from prosf_jax.tabular.importers.files import AboutModel, grid_reader, read_model_file
            from prosf_jax.tabular.saved import MODEL_FILE

            notes: list[Note] = []
            how = reading(header, decimal, sheet)
            read = grid_reader(file, Labelling(target, favourable, undecided or ()), how, notes)
            about = AboutModel(cutoff, how.decimal, rules, target, favourable, scores, missing)
            audited, frame, grid, notation = read_model_file(model, file, read, about, notes)
            assumed = getattr(audited, "assumptions", Assumptions())
            labels = read_labels(grid[named(list(grid), target, "predict")], favourable, notes)
            groups = None
            if group is not None:
                groups = read_column(
                    grid[named(list(grid), group, "group by")], notation, numeric=None
                )

            result = stress.audit(
                audited,
                frame,
                labels,
                cutoff=cutoff,
                accept_below=accept_below,
                rules=rules,
                group=groups,
                reach=common.reaches(reach, assumed.stated_reach),
                noise=assumed.noise if noise is None else noise,
                limit=limit,
                seed=assumed.seed,
                false_acceptance_cost=false_acceptance_cost,
                false_rejection_cost=false_rejection_cost,
                approval_rate=approval_rate,
                check_rate=check_rate,
                check_penalty=check_penalty,
                secret=common.secrets(secret),
                effort=effort,
            )
            saved = model / MODEL_FILE if model.is_dir() else model
            origin = result.provenance | common.provenance(
                context, data=file, rules=rules, model=saved
            )
            result = replace(result, notes=notes + result.notes, provenance=origin)
            page = result.to_html()
        deliver(result, terminal.show_audit, as_json, paths, {"audit.html": page})
