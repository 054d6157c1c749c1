"""`prosf fit-behaviour`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from prosf_jax.app.commands import common
from prosf_jax.app.commands.common import deliver, reading, refusals, refuse, working
from prosf_jax.report import terminal
from prosf_jax.report.monitoring import BEHAVIOUR_FILE


def fit_behaviour(
    before: Annotated[
        Path, Argument(metavar="BEFORE", help="A table of people as they first were.")
    ],
    after: Annotated[
        Path, Argument(metavar="AFTER", help="The same people once they could react.")
    ],
    model: Annotated[
        Path | None, Option("--model", metavar="MODEL", help="The model, as prosf audit takes it.")
    ] = None,
    cutoff: common.ModelCutoff = None,
    rules: common.RulesFile = None,
    scores: common.Scores = None,
    missing: common.Missing = None,
    score: Annotated[
        str | None,
        Option(metavar="COL", help="The column of BEFORE with your classifier's score."),
    ] = None,
    threshold: Annotated[float | None, Option(help="The least score that is accepted.")] = None,
    accept_below: Annotated[
        bool, Option("--accept-below", help="Scores up to the threshold are accepted.")
    ] = False,
    target: Annotated[
        str | None,
        Option(metavar="COL", help="Without scores: the column of BEFORE with decisions."),
    ] = None,
    favourable: Annotated[
        str | None, Option(metavar="VALUE", help="The decision that people want.")
    ] = None,
    identifier: Annotated[
        str | None,
        Option("--id", metavar="COL", help="Pair rows by this column, not by their order."),
    ] = None,
    frozen: Annotated[
        list[str] | None,
        Option(metavar="COL", help="A column whose changes nobody chose; may repeat."),
    ] = None,
    ignore: common.Ignore = None,
    decimal: common.Decimal = None,
    sheet: common.Sheet = None,
    reach: common.Reach = 3.0,
    noise: common.Noise = 0.05,
    seed: Annotated[int, Option(min=0, max=2**31 - 1, help="Seeds the held-out rows.")] = 0,
    as_json: common.Json = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Also write DIR/behaviour.json.")
    ] = None,
) -> None:
    """Learn how people behave from their rows before and after they met your classifier."""
    by_score = None not in (score, threshold) and target is None and favourable is None
    by_decision = None not in (target, favourable) and score is None and threshold is None
    if model is not None:
        if (score, threshold, target) != (None, None, None) or frozen or ignore:
            refuse(
                "--model takes --cutoff and --rules, in place of --score, --threshold, --target, "
                "--frozen and --ignore"
            )
    elif not (by_score or (by_decision and not accept_below)):
        refuse(
            "say which classifier people faced: --model MODEL, --score COL with --threshold, or "
            "else --target COL with --favourable"
        )
    elif (cutoff, rules, scores, missing) != (None, None, None, None):
        refuse("--cutoff, --rules, --scores and --missing describe a --model")
    with refusals():
        from prosf_jax.app.behaviour import Threshold, fit_against_model, fit_moves

        paths = {} if out is None else {BEHAVIOUR_FILE: out / BEHAVIOUR_FILE}
        with working(paths.values()):
            from prosf_jax.data.moves import read_moves
            from prosf_jax.tabular.assumptions import Assumptions
            from prosf_jax.tabular.importers.source import AboutModel

            how = reading(None, decimal, sheet)
            assumptions = Assumptions(reach, noise, seed)
            if model is not None:
                wanted = [favourable] if favourable else []
                about = AboutModel(cutoff, how.decimal, rules, None, wanted, scores, missing)
                about = about._replace(kept=[identifier] if identifier else [])
                summary = fit_against_model(
                    before, after, model, identifier, about, accept_below, how, assumptions
                )
            else:
                verdict = str(score if by_score else target)
                unused, fixed = ignore or (), frozen or ()
                moves = read_moves(before, after, verdict, identifier, unused, fixed, how)
                side = str(favourable) if threshold is None else Threshold(threshold, accept_below)
                summary = fit_moves(moves, side, assumptions)
        deliver(summary, terminal.show_behaviour, as_json, paths, {})
