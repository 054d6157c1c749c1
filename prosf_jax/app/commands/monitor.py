"""`prosf monitor`: read the samples and any model, and hand them to `monitor`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from prosf_jax._text import errors_prefixed, named
from prosf_jax.app.commands import common
from prosf_jax.app.commands.common import deliver, reading, refusals, refuse, working
from prosf_jax.app.compilation import use_fast_compile
from prosf_jax.report.merging import merged
from prosf_jax.report.monitoring import (
    BEHAVIOUR_FILE,
    MonitorFinding,
    MonitorWarning,
    show_monitoring,
)
from prosf_jax.report.note import Note

if TYPE_CHECKING:
    import pandas as pd

    from prosf_jax.data.reading.grid import Reading
    from prosf_jax.tabular.importers.source import AboutModel
    from prosf_jax.tabular.model import TabularModel

_COUNT = "people in this row"


def monitor(
    context: Context,
    file: Annotated[Path, Argument(metavar="FILE", help="Applications since the model is in use.")],
    before: Annotated[
        Path | None, Option(metavar="FILE", help="Earlier ones, from before people could react.")
    ] = None,
    model: Annotated[
        Path | None, Option("--model", metavar="MODEL", help="The model, as prosf audit takes it.")
    ] = None,
    score: Annotated[
        str | None, Option(metavar="COL", help="In place of the model, the column of its scores.")
    ] = None,
    cutoff: common.ModelCutoff = None,
    accept_below: common.AcceptBelow = False,
    count: Annotated[
        list[str] | None,
        Option(metavar="COL", help="How many people each row stands for; several are added up."),
    ] = None,
    rules: common.RulesFile = None,
    target: Annotated[
        str | None, Option(metavar="COL", help="The column of FILE with any known outcomes.")
    ] = None,
    favourable: Annotated[
        list[str] | None, Option(metavar="VALUE", help="A value that people want; may repeat.")
    ] = None,
    undecided: common.Undecided = None,
    false_acceptance_cost: common.FalseAcceptanceCost = None,
    false_rejection_cost: common.FalseRejectionCost = None,
    scores: common.Scores = None,
    missing: common.Missing = None,
    effort: common.Effort = 1.0,
    header: common.Header = None,
    decimal: common.Decimal = None,
    sheet: common.Sheet = None,
    verbose: common.Verbose = False,
    as_json: common.Json = False,
    out: common.Out = None,
) -> None:
    """Measure how many applicants game a model, and how far they go."""
    if (model is None) == (score is None):
        refuse("give either --model MODEL or --score COL")
    if model is None and (scores or missing is not None):
        refuse("--scores and --missing describe a --model")
    if (
        (target and not favourable)
        or (undecided and not target)
        or (favourable and not target and model is None)
    ):
        refuse("outcomes need --target, their column, and --favourable, the good value")
    use_fast_compile()
    paths = common.result_paths(out, "monitor.html", "monitor.json")
    with refusals():
        with working(paths.values()):
            from prosf_jax import stress
            from prosf_jax.data.labels import Labelling, known_labels
            from prosf_jax.tabular.importers.files import check_scored_class
            from prosf_jax.tabular.importers.source import AboutModel

            notes: list[Note] = []
            how = reading(header, decimal, sheet)
            about = AboutModel(cutoff, how.decimal, rules, None, favourable or (), None, missing)
            about = about._replace(kept=count or ())
            read = partial(
                _read_sample, model=model, score=score, counts=count or (), how=how, notes=notes
            )
            watched, frame, grid = read(file, about=about._replace(target=target, scores=scores))
            if target is None:
                check_scored_class(about.favourable, notes)
            earlier = None
            if before is not None:
                with errors_prefixed("in the earlier file, "):
                    watched, earlier, _ = read(before, about=about)
            if rules is not None and before is None:
                notes.append(MonitorWarning.ONLY_SCORES())
            labels = None
            if target is not None:
                cells = grid[named(list(grid), target, "take outcomes from")]
                labels = known_labels(cells, Labelling(target, favourable or (), undecided or ()))
            result = stress.monitor(
                watched,
                frame,
                earlier,
                rules if before is not None or model is None else None,
                cutoff,
                accept_below=accept_below,
                count=_COUNT if count else None,
                labels=labels,
                false_acceptance_cost=false_acceptance_cost,
                false_rejection_cost=false_rejection_cost,
                effort=effort,
            )
            files = {"data": file, "earlier data": before, "rules": rules, "model": model}
            origin = result.provenance | common.provenance(context, **files)
            result = replace(result, notes=merged(notes + result.notes), provenance=origin)
            contents = {}
            if out is not None and result.people is not None:
                paths[BEHAVIOUR_FILE] = out / BEHAVIOUR_FILE
                contents[BEHAVIOUR_FILE] = result._behaviour_text()
                saved = MonitorFinding.SAVED(path=paths[BEHAVIOUR_FILE])
                result = replace(result, finding=[*result.finding, saved])
            elif out is not None and (out / BEHAVIOUR_FILE).exists():
                older = MonitorWarning.OLDER_PEOPLE(path=out / BEHAVIOUR_FILE)
                result = replace(result, notes=[*result.notes, older])
            contents["monitor.html"] = result.to_html()
        deliver(result, partial(show_monitoring, verbose=verbose), as_json, paths, contents)


def _read_sample(
    file: Path,
    model: Path | None,
    score: str | None,
    counts: Sequence[str],
    about: "AboutModel",
    how: "Reading",
    notes: list[Note],
) -> tuple["TabularModel | str", "pd.DataFrame", "pd.DataFrame"]:
    """The model or the name of its scores, the rows as `monitor` takes them, and their cells."""
    from prosf_jax.data.reading.grid import read_grid
    from prosf_jax.data.reading.selection import read_column
    from prosf_jax.tabular.importers.files import read_sample

    def numbers(name: str, role: str) -> "pd.Series":
        cells = grid[named(list(grid), name, f"take the {role} from")]
        return read_column(cells, notation, numeric=True).reset_index(drop=True)

    watched: TabularModel | str = "score"
    if model is None:
        grid, notation = read_grid(file, [str(score), *counts], notes, how)
        frame = numbers(str(score), "score").to_frame("score")
        if (is_empty := frame["score"].isna().to_numpy()).any():
            raise ValueError(f"{file}, line {grid.index[is_empty.argmax()]} has no {score!r}")
    else:
        watched, frame, grid, notation = read_sample(model, file, how, about, notes, counts)
    if counts:
        frame[_COUNT] = sum(numbers(name, "count").fillna(0) for name in counts)
    return watched, frame, grid
