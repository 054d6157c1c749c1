"""`prosf train`, and `prosf demo`, which is the same job on a simulated table."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from prosf_jax.app.commands import common
from prosf_jax.app.commands.common import deliver, reading, refusals, refuse, working
from prosf_jax.app.compilation import use_fast_compile
from prosf_jax.report import terminal

if TYPE_CHECKING:
    from prosf_jax.data.dataset import Dataset
    from prosf_jax.stress.comparison import Brief, Incumbent

Seed = Annotated[int, Option(min=0, max=2**31 - 1, help="Seeds the split and the training.")]


class Kind(StrEnum):
    LINEAR = "linear"
    SCORECARD = "scorecard"
    BOOSTED = "boosted"


def demo(
    context: Context,
    reach: common.Reaches = None,
    noise: common.Noise = 0.05,
    seed: Seed = 0,
    as_json: common.Json = False,
    out: common.Out = None,
) -> None:
    """Run the main job on a simulated table of loans."""

    def read() -> tuple["Dataset", "Brief"]:
        from prosf_jax.data.named.loans import loans
        from prosf_jax.stress.comparison import Brief
        from prosf_jax.tabular.model import Assumptions

        return loans(seed), Brief(Assumptions.of(common.reaches(reach), noise, seed))

    _run(read, Kind.LINEAR, as_json, out, lambda: common.provenance(context))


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
    behaviour: Annotated[
        Path | None,
        Option(metavar="PATH", help="Anticipate the people that fit-behaviour saved there."),
    ] = None,
    model: Annotated[Kind, Option(help="The kind of model to train.")] = Kind.LINEAR,
    false_acceptance_cost: common.FalseAcceptanceCost = 1.0,
    false_rejection_cost: common.FalseRejectionCost = 1.0,
    approval_rate: common.ApprovalRate = None,
    check_rate: common.CheckRate = None,
    check_penalty: common.CheckPenalty = None,
    secret: common.Secret = None,
    incumbent: Annotated[
        Path | None, Option(metavar="MODEL", help="The model in use, as prosf audit takes it.")
    ] = None,
    cutoff: common.ModelCutoff = None,
    accept_below: common.AcceptBelow = False,
    group: common.Group = None,
    date: Annotated[
        str | None, Option(metavar="COL", help="Hold out the latest rows by this column of FILE.")
    ] = None,
    reach: common.Reaches = None,
    noise: common.Noise = 0.05,
    seed: Seed = 0,
    as_json: common.Json = False,
    out: common.Out = None,
) -> None:
    """Train on a table, compare the options on held-out rows, and save the defended model."""
    how = partial(reading, header, decimal, sheet)

    def read_dataset() -> "Dataset":
        from prosf_jax.data.labels import Labelling
        from prosf_jax.data.named.catalogue import load
        from prosf_jax.data.table import read_table

        if file is None and dataset is not None:
            if target is not None or favourable or undecided or date:
                refuse("--target, its values and --date go with a FILE, not with --dataset")
            return load(dataset)._grouped(group)._without(ignore or ())._ruled(rules)
        if file is None or dataset is not None:
            refuse("give either a FILE or --dataset NAME")
        if target is None or not favourable:
            refuse("a FILE needs --target, the column to predict, and --favourable, its good value")
        labelling = Labelling(target, favourable, undecided or ())
        return read_table(
            file, labelling, ignore=ignore or (), reading=how(), rules=rules, date=date, group=group
        )

    def read_incumbent(path: Path, table: "Dataset") -> "Incumbent":
        from prosf_jax.app.audited import grid_reader, read_audited
        from prosf_jax.data.labels import Labelling
        from prosf_jax.data.reading.numbers import notation_of
        from prosf_jax.stress.comparison import Incumbent

        def cells(names: Iterable[str]) -> Any:  # noqa: ANN401
            if file is None or target is None:
                return table.features, notation_of(table.features, "", ".", [])
            labelling = Labelling(target, favourable or (), undecided or ())
            return grid_reader(file, labelling, how(), [])(names)

        name, given = file or Path(table.name), cutoff is not None
        found = read_audited(
            path, name, cells, target, [], has_cutoff=given, decimal=how().decimal, rules=rules
        )
        return Incumbent(found.model, found.frame, cutoff, -1 if accept_below else 1)

    def read() -> tuple["Dataset", "Brief"]:
        from prosf_jax.app.behaviour import load_behaviour
        from prosf_jax.stress.comparison import Brief
        from prosf_jax.stress.levers import Levers
        from prosf_jax.tabular.aim import DecisionAim
        from prosf_jax.tabular.model import Assumptions

        assumptions, fitted = Assumptions.of(common.reaches(reach), noise, seed), None
        if behaviour is not None:
            if assumptions != Assumptions(seed=seed):
                refuse("--behaviour brings its own reach and noise; leave those options out")
            *learnt, fitted = load_behaviour(behaviour)
            assumptions = Assumptions(learnt[0], learnt[1], seed)
        if incumbent is None and (cutoff is not None or accept_below):
            refuse("--cutoff and --accept-below describe an --incumbent")
        aim = DecisionAim.of(false_acceptance_cost, false_rejection_cost, approval_rate)
        levers = Levers(check_rate, check_penalty, common.secrets(secret), seed)
        if "weights" in levers.secret and model == Kind.BOOSTED and incumbent is None:
            refuse("only a linear model or a scorecard has weights to keep secret")
        table = read_dataset()
        current = None if incumbent is None else read_incumbent(incumbent, table)
        return table, Brief(assumptions, aim, model.value, current, fitted, levers)

    if incumbent is not None and incumbent.is_dir():
        incumbent /= "model.json"
    origin = partial(common.provenance, context, data=file, rules=rules, incumbent=incumbent)
    _run(read, model, as_json, out, origin)


def _run(
    read: Callable[[], tuple["Dataset", "Brief"]],
    kind: Kind,
    as_json: bool,
    out: Path | None,
    provenance: Callable[[], dict[str, str]],
) -> None:
    use_fast_compile()
    card = ["scorecard.csv"] if kind == Kind.SCORECARD else []
    paths = common.result_paths(out, "report.html", "summary.json", *card, "model.json")
    with refusals():
        with working(paths.values()) as progress:
            from prosf_jax.report.html import render
            from prosf_jax.stress.comparison import compare_classifiers
            from prosf_jax.stress.provenance import sha256
            from prosf_jax.tabular.exporters.spreadsheets import points_as_csv
            from prosf_jax.tabular.saved import model_text

            summary, model = compare_classifiers(*read(), progress)
            saved = model_text(model)
            origin = summary.provenance | provenance() | {"model": sha256(saved.encode())}
            summary = replace(summary, provenance=origin)
            files = {
                "report.html": render("training.html", summary),
                "scorecard.csv": points_as_csv(summary.audits["prosf"].points),
                "model.json": saved,
            }
        deliver(summary, terminal.show_training, as_json, paths, files)
