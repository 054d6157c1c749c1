"""`prosf train`, and `prosf demo`, which is the same job on a simulated table."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from prosf_jax.app.commands import common
from prosf_jax.app.commands.common import deliver, reading, refusals, refuse, working
from prosf_jax.app.compilation import use_fast_compile
from prosf_jax.report import terminal

if TYPE_CHECKING:
    from prosf_jax.data.dataset import Dataset

Seed = Annotated[int, Option(min=0, max=2**31 - 1, help="Seeds the split and the training.")]


def demo(
    reach: common.Reach = 3.0,
    noise: common.Noise = 0.05,
    seed: Seed = 0,
    as_json: common.Json = False,
    out: common.Out = None,
) -> None:
    """Run the main job on a simulated table of loans."""

    def read() -> "Dataset":
        from prosf_jax.data.loans import loans

        return loans(seed)

    use_fast_compile()  # The table is small, so compiling is most of the work.
    _run(read, reach, noise, seed, as_json, out)


def train(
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
    false_acceptance_cost: Annotated[
        float, Option(metavar="C", help="What accepting an unfavourable row costs.")
    ] = 1.0,
    false_rejection_cost: Annotated[
        float, Option(metavar="C", help="What rejecting a favourable one costs.")
    ] = 1.0,
    reach: common.Reach = 3.0,
    noise: common.Noise = 0.05,
    seed: Seed = 0,
    as_json: common.Json = False,
    out: common.Out = None,
) -> None:
    """Train on a table, compare with the baselines on held-out rows, and save the model."""

    def read() -> "Dataset":
        from prosf_jax.data.catalogue import load
        from prosf_jax.data.labels import Labelling
        from prosf_jax.data.table import read_table

        if file is None and dataset is not None:
            if target is not None or favourable or undecided or ignore:
                refuse("--target, its values and --ignore go with a FILE, not with --dataset")
            return load(dataset)._ruled(rules)
        if file is None or dataset is not None:
            refuse("give either a FILE or --dataset NAME")
        if target is None or not favourable:
            refuse("a FILE needs --target, the column to predict, and --favourable, its good value")
        how = reading(header, decimal, sheet)
        labelling = Labelling(target, favourable, undecided or ())
        return read_table(file, labelling, ignore=ignore or (), reading=how, rules=rules)

    prices = false_acceptance_cost, false_rejection_cost
    _run(read, reach, noise, seed, as_json, out, behaviour, prices)


def _run(
    read: Callable[[], "Dataset"],
    reach: float,
    noise: float,
    seed: int,
    as_json: bool,
    out: Path | None,
    people: Path | None = None,
    prices: tuple[float, float] = (1.0, 1.0),
) -> None:
    paths = common.result_paths(out, "report.html", "summary.json", "model.json")
    with refusals():
        with working(paths.values()) as progress:
            from prosf_jax.app.behaviour import load_behaviour
            from prosf_jax.app.comparison import compare_classifiers
            from prosf_jax.app.saved import model_text
            from prosf_jax.data.tabular import Assumptions
            from prosf_jax.report.html import render

            fitted = None
            if people is not None:
                if (reach, noise) != (3.0, 0.05):
                    refuse("--behaviour brings its own reach and noise; leave those options out")
                reach, noise, fitted = load_behaviour(people)
            assumptions = Assumptions(reach, noise, seed)
            summary, model = compare_classifiers(read(), assumptions, progress, fitted, prices)
            files = {
                "report.html": render("training.html", summary),
                "model.json": model_text(model),
            }
        deliver(summary, terminal.show_training, as_json, paths, files)
