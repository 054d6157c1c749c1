"""`prosf audit`: read a model and a table, and hand them to `audit`."""

from dataclasses import replace
from typing import Annotated

from typer import Context, Option

from prosf_jax.app.commands import common, saving
from prosf_jax.app.commands.common import deliver, reading, refusals, working
from prosf_jax.app.compilation import use_fast_compile
from prosf_jax.report import screens
from prosf_jax.report.note import Note
from prosf_jax.report.summaries import AUDIT_OPTIONS


def audit(
    context: Context,
    model: common.AnyModel,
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
    amount: common.Amount = None,
    check_rate: common.CheckRate = None,
    check_penalty: common.CheckPenalty = None,
    secret: common.Secret = None,
    limit: Annotated[
        float | None, Option(min=0, max=1, help="The false acceptance rate to stress-test for.")
    ] = None,
    reach: common.Reaches = None,
    noise: common.OptionalNoise = None,
    behaviour: common.SavedPeople = None,
    effort: common.Effort = 1.0,
    header: common.Header = None,
    decimal: common.Decimal = None,
    sheet: common.Sheet = None,
    verbose: common.Verbose = False,
    as_json: common.Json = False,
    out: common.Out = None,
) -> None:
    """Report how a model can be gamed, at whose expense, and what to do."""
    common.refuse_two_peoples(behaviour, reach, noise)
    use_fast_compile()
    paths = common.result_paths(out, "audit.html", "audit.json")
    saving.protect(model, out, AUDIT_OPTIONS)
    with refusals():
        with working(paths.values()):
            from prosf_jax import stress
            from prosf_jax._text import column_called, named
            from prosf_jax.data.labels import Labelling, read_labels
            from prosf_jax.data.reading.selection import read_column
            from prosf_jax.report.merging import merged
            from prosf_jax.tabular.assumptions import Assumptions
            from prosf_jax.tabular.importers.files import read_model_file, with_ruled_columns
            from prosf_jax.tabular.importers.source import AboutModel, grid_reader
            from prosf_jax.tabular.saved import MODEL_FILE

            notes: list[Note] = []
            how = reading(header, decimal, sheet)
            read = grid_reader(file, Labelling(target, favourable, undecided or ()), how, notes)
            others = list(filter(None, [amount, group]))
            about = AboutModel(
                cutoff, how.decimal, rules, target, favourable, scores, missing, kept=others
            )
            found = read_model_file(model, file, read, about, notes)
            audited, _, grid, notation = found
            assumed = (
                Assumptions(seed=audited.assumptions.seed) if behaviour else audited.assumptions
            )
            labels = read_labels(grid[named(list(grid), target, "predict")], favourable, notes)
            groups = None
            if group is not None:
                groups = read_column(
                    grid[named(list(grid), group, "take the group from")], notation, numeric=None
                )
            if amount is None and approval_rate is None and audited.amount is not None:
                amount = column_called(grid, audited.amount)
            frame = with_ruled_columns(found, file, about)
            if amount is not None:
                amount = named(list(grid), amount, "take the amount from")
                if column_called(found.frame, amount) is None:
                    frame[amount] = read_column(grid[amount], notation, numeric=True).to_numpy()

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
                behaviour=behaviour,
                amount=amount and column_called(frame, amount),
            )
            saved = model / MODEL_FILE if model.is_dir() else model
            origin = result.provenance | common.provenance(
                context, data=file, rules=rules, model=saved
            )
            result = replace(result, notes=merged(notes + result.notes), provenance=origin)
            result = saving.with_next_step(result, out)
            files = saving.option_files(result, out)
            paths = common.result_paths(out, "audit.html", *files, "audit.json")
            files["audit.html"] = result.to_html()
        stale = saving.stale_options(paths.get("audit.json"), paths.values())
        show = screens.show_audit if verbose else screens.show_briefly
        deliver(result, show, as_json, paths, files, stale)
