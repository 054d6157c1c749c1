"""`prosf train`, and `prosf demo`, which is the same job on a simulated table."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option, echo

from prosf_jax.app.commands import common, saving
from prosf_jax.app.commands.common import deliver, reading, refusals, refuse, working
from prosf_jax.app.compilation import use_fast_compile
from prosf_jax.report import screens, terminal
from prosf_jax.report.model_notes import ModelWarning
from prosf_jax.report.note import Note
from prosf_jax.report.summaries import TRAINED_OPTIONS
from prosf_jax.report.table_notes import UnusedOption

if TYPE_CHECKING:
    from prosf_jax.data.dataset import Dataset
    from prosf_jax.data.schema.rulebook import RuleBook
    from prosf_jax.stress.comparison import ComparisonSettings
    from prosf_jax.tabular.applicants import ApplicantPool
    from prosf_jax.tabular.lowering import LoweredModel

_CARD_FILE = "scorecard.csv"

Seed = Annotated[int, Option(min=0, max=2**31 - 1, help="Seeds the split and the training.")]


class Kind(StrEnum):
    LINEAR = "linear"
    SCORECARD = "scorecard"
    BOOSTED = "boosted"


def demo(
    context: Context,
    reach: common.Reaches = None,
    noise: common.OptionalNoise = None,
    seed: Seed = 0,
    verbose: common.Verbose = False,
    as_json: common.Json = False,
    out: common.Out = None,
) -> None:
    """Run the main job on a simulated table of loans."""

    def read() -> tuple["Dataset", "ComparisonSettings"]:
        from prosf_jax.data.named.loans import loans
        from prosf_jax.stress.comparison import ComparisonSettings

        return loans(seed), ComparisonSettings(_people(reach, noise, seed, None))

    _run(read, Kind.LINEAR, verbose, as_json, out, lambda: common.provenance(context))


def train(
    context: Context,
    file: Annotated[
        Path | None, Argument(metavar="[FILE]", help="A text table, a workbook or Parquet.")
    ] = None,
    target: Annotated[
        str | None, Option(metavar="COL", help="The column of FILE to predict.")
    ] = None,
    favourable: Annotated[
        list[str] | None,
        Option(metavar="VALUE", help="A value of it that people want; may repeat."),
    ] = None,
    undecided: common.Undecided = None,
    ignore: common.Ignore = None,
    rules: common.RulesFile = None,
    header: common.Header = None,
    decimal: common.Decimal = None,
    sheet: common.Sheet = None,
    dataset: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="Instead of FILE: adult, credit, german, spambase, diabetes, paysim or tuandromd.",
        ),
    ] = None,
    behaviour: common.SavedPeople = None,
    model: Annotated[Kind, Option(help="The kind of model to train.")] = Kind.LINEAR,
    pdo: Annotated[
        float | None, Option(metavar="POINTS", help="A scorecard's points to double the odds: 20.")
    ] = None,
    base_score: Annotated[
        float | None,
        Option(metavar="SCORE", help="Its score at --base-odds; else its cutoff is 0."),
    ] = None,
    base_odds: Annotated[
        float | None, Option(metavar="N", help="Good applicants to each bad one there: 50.")
    ] = None,
    false_acceptance_cost: common.FalseAcceptanceCost = None,
    false_rejection_cost: common.FalseRejectionCost = None,
    approval_rate: common.ApprovalRate = None,
    amount: common.Amount = None,
    check_rate: common.CheckRate = None,
    check_penalty: common.CheckPenalty = None,
    secret: common.Secret = None,
    incumbent: Annotated[
        Path | None, Option(metavar="MODEL", help="The model in use, as prosf audit takes it.")
    ] = None,
    cutoff: common.ModelCutoff = None,
    accept_below: common.AcceptBelow = False,
    scores: common.Scores = None,
    missing: common.Missing = None,
    group: common.Group = None,
    date: Annotated[
        str | None, Option(metavar="COL", help="Hold out the latest rows by this column of FILE.")
    ] = None,
    reach: common.Reaches = None,
    noise: common.OptionalNoise = None,
    seed: Seed = 0,
    effort: common.Effort = 1.0,
    verbose: common.Verbose = False,
    as_json: common.Json = False,
    out: common.Out = None,
) -> None:
    """Train on a table, compare the options on held-out rows, and save each."""
    how = partial(reading, header, decimal, sheet)

    def read_dataset() -> "Dataset":
        from prosf_jax.data.labels import Labelling
        from prosf_jax.data.named.catalogue import load
        from prosf_jax.data.table import read_table

        if file is None and dataset is not None:
            if target is not None or favourable or undecided or date or scores:
                refuse(
                    "--target, its values, --date and --scores go with a FILE, not with --dataset"
                )
            table = load(dataset)._with_others(group=group, amount=amount)
            return table._without(ignore or ())._ruled(rules)
        if file is None or dataset is not None:
            refuse("give either a FILE or --dataset NAME")
        if target is None or not favourable:
            refuse("a FILE needs --target, the column to predict, and --favourable, its good value")
        labelling = Labelling(target, favourable, undecided or ())
        unscored = [*(ignore or ()), *filter(None, [scores])]
        return read_table(
            file,
            labelling,
            ignore=unscored,
            reading=how(),
            rules=rules,
            date=date,
            group=group,
            amount=amount,
            missing=missing,
        )

    def read_incumbent(
        path: Path, table: "Dataset", rules: "RuleBook", notes: list[Note], refuted: Note | None
    ) -> "LoweredModel":
        from prosf_jax.data.labels import Labelling
        from prosf_jax.data.reading.numbers import notation_of
        from prosf_jax.tabular.importers.files import read_model_file, with_ruled_columns
        from prosf_jax.tabular.importers.reader import read_model
        from prosf_jax.tabular.importers.source import AboutModel, GridReader, grid_reader

        cells: GridReader
        if file is None or target is None:
            cells = lambda _: (table.features, notation_of(table.features, "", ".", []))  # noqa: E731
        else:
            cells = grid_reader(
                file, Labelling(target, favourable or (), undecided or ()), how(), []
            )
        name = file or Path(table.name)
        inputs = [column for formula in rules.following.values() for column in formula.inputs]
        others = list(filter(None, [date, amount, group]))
        about = AboutModel(
            cutoff,
            how().decimal,
            rules_file,
            target,
            favourable or (),
            scores,
            missing,
            inputs,
            others,
        )
        found = read_model_file(path, name, cells, about, notes)
        return read_model(
            found.model,
            with_ruled_columns(found, name, about),
            cutoff=cutoff,
            accept_below=accept_below,
            rules=rules,
            notes=notes,
            refuted=refuted,
        )

    def read() -> tuple["Dataset", "ComparisonSettings"]:
        from prosf_jax.stress.comparison import ComparisonSettings
        from prosf_jax.stress.levers import Levers
        from prosf_jax.tabular.aim import DecisionAim
        from prosf_jax.tabular.odds import CardScale

        if incumbent is None and ((cutoff, scores, missing) != (None,) * 3 or accept_below):
            refuse("--cutoff, --accept-below, --scores and --missing describe an --incumbent")
        people = _people(reach, noise, seed, behaviour)
        prices = false_acceptance_cost, false_rejection_cost
        aim = DecisionAim.of(*prices, approval_rate, amount=amount)
        scale = CardScale.of(model.value, pdo, base_score, base_odds)
        levers = Levers(check_rate, check_penalty, common.secrets(secret))
        table = read_dataset()
        if amount is not None:
            aim = replace(aim, amount=str(table._others["amount"].name))
        in_use = None if incumbent is None else partial(read_incumbent, incumbent, table)
        return table, ComparisonSettings(people, aim, model.value, levers, in_use, effort, scale)

    if file is None and dataset is not None:
        _warn_of_file_options(header, decimal, sheet)
    rules_file = rules
    saving.protect(incumbent, out, TRAINED_OPTIONS)
    if incumbent is not None and incumbent.is_dir():
        incumbent /= "model.json"
    origin = partial(common.provenance, context, data=file, rules=rules, incumbent=incumbent)
    _run(read, model, verbose, as_json, out, origin, incumbent)


def _warn_of_file_options(
    header: bool | None, decimal: common.Mark | None, sheet: str | None
) -> None:
    options = {
        "--header" if header else "--no-header": header,
        "--decimal": decimal,
        "--sheet": sheet,
    }
    given = [option for option, value in options.items() if value is not None]
    common.show_notes(UnusedOption.WITH_DATASET(option=option) for option in given)


def _people(
    reach: str | None, noise: float | None, seed: int, behaviour: Path | None
) -> "ApplicantPool":
    from prosf_jax.stress.behaviour import expected_people
    from prosf_jax.tabular.assumptions import Assumptions

    common.refuse_two_peoples(behaviour, reach, noise)
    noise = Assumptions.noise if noise is None else noise
    return expected_people(common.reaches(reach), noise, seed, behaviour)


def _run(
    read: Callable[[], tuple["Dataset", "ComparisonSettings"]],
    kind: Kind,
    verbose: bool,
    as_json: bool,
    out: Path | None,
    provenance: Callable[[], dict[str, str]],
    incumbent: Path | None = None,
) -> None:
    use_fast_compile()
    card = [_CARD_FILE] if kind == Kind.SCORECARD else []
    paths = common.result_paths(out, "report.html", "summary.json", *card, "model.json")
    with refusals():
        with working(paths.values()):
            from prosf_jax.stress.comparison import compare_on
            from prosf_jax.stress.provenance import sha256
            from prosf_jax.tabular.exporters.spreadsheets import points_as_csv
            from prosf_jax.tabular.saved import MODEL_FILE, model_text

            summary = saving.with_next_step(compare_on(*read()), out)
            files = saving.option_files(summary, out)
            paths = common.result_paths(out, "report.html", "summary.json", *card, *files)
            defended = files.get(MODEL_FILE) or model_text(summary._models[MODEL_FILE])
            origin = summary.provenance | provenance() | {"model": sha256(defended.encode())}
            summary = replace(summary, provenance=origin)
            files["report.html"] = summary.to_html()
            files[_CARD_FILE] = points_as_csv(summary.audits["prosf"].points)
        stale = saving.stale_options(paths.get("summary.json"), paths.values())
        if out is not None and not card:
            stale += filter(None, [_earlier_card(out, incumbent)])
        show = screens.show_comparison if verbose else screens.show_briefly
        deliver(summary, show, as_json, paths, files, stale)


def _earlier_card(out: Path, incumbent: Path | None) -> Path | None:
    """The scorecard that an earlier run wrote there, unless it has been edited or is in use."""
    from prosf_jax.tabular.exporters.spreadsheets import points_as_csv

    path = out / _CARD_FILE
    with suppress(OSError, ValueError, LookupError, TypeError):
        points = json.loads((out / "summary.json").read_bytes())["audits"]["prosf"]["points"]
        is_in_use = incumbent is not None and path.samefile(incumbent)
        if path.read_bytes() == points_as_csv(points).encode() and not is_in_use:
            return path
    if path.exists():
        echo(terminal.printable(ModelWarning.OTHER_CARD(path=path)), err=True)
    return None
