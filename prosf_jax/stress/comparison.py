"""The main job: train on one table, and judge each classifier and option on held-out rows."""

from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from threading import Event
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from prosf_jax.agents import Population
from prosf_jax.data import Dataset
from prosf_jax.data.dates import latest_rows
from prosf_jax.data.remarks import independent_rows
from prosf_jax.learning import History
from prosf_jax.learning.comparison import first_rational
from prosf_jax.learning.threshold import nearest_safe_cut
from prosf_jax.learning.training import TrainingOptions
from prosf_jax.report.summaries import Audit, TrainingSummary
from prosf_jax.report.terminal import Reporter
from prosf_jax.stress.attribution import grouped
from prosf_jax.stress.encoded import EncodedModel
from prosf_jax.stress.findings import examine
from prosf_jax.stress.levers import Levers
from prosf_jax.stress.models import encode
from prosf_jax.stress.options import Judging, Option
from prosf_jax.stress.provenance import provenance_of
from prosf_jax.stress.recommendation import dependence_warning, no_model_helps, recommend
from prosf_jax.stress.responses import standing_still
from prosf_jax.stress.sweeps import furthest, interval, over_range, rates, sweep
from prosf_jax.tabular.aim import DecisionAim
from prosf_jax.tabular.model import Assumptions, TabularModel
from prosf_jax.tabular.outcome import TableOutcome
from prosf_jax.tabular.scorecard import Scorecard
from prosf_jax.tabular.trainer import TableTrainer

_HELD_OUT = 0.2
_MOST_TO_TUNE = 40_000
TRAINING = TrainingOptions(steps=300)
_NAMES = {"linear": "logistic regression", "scorecard": "scorecard", "boosted": "boosted model"}


class Incumbent(NamedTuple):
    """A model that is in use, the table's rows as it reads them, and where it accepts."""

    model: Any
    frame: pd.DataFrame
    cutoff: float | None
    side: int


@dataclass(frozen=True)
class Brief:
    """What is asked for. `fitted` has a population for each regime, in place of the paper's."""

    assumptions: Assumptions
    aim: DecisionAim = field(default_factory=DecisionAim)
    kind: str = "linear"
    incumbent: Incumbent | None = None
    fitted: dict[str, Population] | None = None
    levers: Levers = field(default_factory=Levers)


def compare_classifiers(
    dataset: Dataset, brief: Brief, progress: Reporter
) -> tuple[TrainingSummary, TabularModel]:
    """The summary, and the defended model exactly as it was judged."""
    job = _Comparison(dataset, brief)
    models, history = _train(job.trainer, job.judging.people, brief.kind == "linear", progress)
    progress("Judging on held-out rows", 0.65)
    return job.judge(
        models, history, lambda done: progress("Judging on held-out rows", 0.65 + 0.35 * done)
    )


def _train(
    trainer: TableTrainer, people: Population, with_rational: bool, progress: Reporter
) -> tuple[dict[str, TabularModel], History]:
    """The baselines and the defended model, side by side: one is traced while the other runs."""
    task, abandoned = "Training against the mixed population", Event()

    def report(done: float) -> None:
        if abandoned.is_set():
            raise CancelledError
        progress(task, 0.05 + 0.6 * done)

    report(0.0)
    with ThreadPoolExecutor(1) as helper:
        training = helper.submit(trainer.train, people, replace(TRAINING, progress=report))
        try:
            models = trainer.ordinary()
            if with_rational and (rational := first_rational(people)):
                models["rational"], _ = trainer.train(rational, TRAINING, safe=False)
            defended, history = training.result()
        finally:
            abandoned.set()
    return models | {"prosf": defended}, history


class _Comparison:
    """One table, divided into rows to train on, to choose cutoffs on, and to judge on."""

    def __init__(self, dataset: Dataset, brief: Brief) -> None:
        self._dataset, self._brief, assumptions = dataset, brief, brief.assumptions
        self._notes = [
            *dataset.notes,
            *["People behave as fitted from their moves."] * bool(brief.fitted),
        ]
        self._regimes, good = brief.fitted or assumptions.regimes(), dataset.labels == 1
        held, features = self._hold_out(), dataset.features
        setting = dataset._book, assumptions, brief.aim, brief.kind
        self.trainer = TableTrainer(features[~held], good[~held], *setting, clip=dataset._clipped)
        tuning = np.flatnonzero(~held)[self.trainer.rows_for_cutoffs()]
        parts = np.flatnonzero(held), tuning[:: 1 + len(tuning) // _MOST_TO_TUNE]
        # People can switch only to levels that the encoded rows have, so each level gets a row.
        levels = [np.flatnonzero(~features[name].duplicated()) for name in self.trainer.book.codes]
        self._rows = np.concatenate([*parts, *levels])
        judged, tuning, _ = np.split(np.arange(len(self._rows)), np.cumsum(list(map(len, parts))))
        self._counted = independent_rows(features.assign(**{"": good}), self._notes)[held]
        self._good, groups = good[held], dataset._others.get("group")
        self._groups = None if groups is None else grouped(groups[held])
        people, count = (
            over_range(self._regimes["mixed"], assumptions),
            max(int(self._counted.sum()), 1),
        )
        self.judging = Judging(
            brief.aim, people, assumptions.reaches, good[self._rows], tuning, judged, count
        )
        self._outcome = TableOutcome.fit(features[~held], good[~held], self.trainer.book)
        if self._outcome and brief.kind == "boosted":
            self._notes.append("The trees were trained as if every move were gaming.")
        self._incumbent = brief.incumbent and self._encode_incumbent(brief.incumbent)

    def judge(
        self, models: dict[str, TabularModel], history: History, progress: Callable[[float], None]
    ) -> tuple[TrainingSummary, TabularModel]:
        dataset, brief, judging = self._dataset, self._brief, self.judging
        defended = models["prosf"] = self._finished(models["prosf"])
        encoded = {name: self._encode(model) for name, model in models.items()}
        judged = {name: own.take(judging.judged) for name, own in encoded.items()}
        judged = {
            "undefended": judged["undefended"],
            "shifted": judging.tuned(encoded["undefended"]),
        } | judged
        if "frozen" in encoded:
            judged["frozen"] = judging.tuned(encoded["frozen"])
        if self._incumbent is not None:
            judged["incumbent"] = self._incumbent.take(judging.judged)
        current = "incumbent" if self._incumbent else "undefended"
        audits, sweeps, errors = {}, {}, {"majority": self._constant_errors()}
        for done, (name, own) in enumerate(judged.items()):
            progress(done / (len(judged) + 1))
            if name in ("undefended", "prosf", "incumbent"):
                audits[name] = self._examine(own, name == current)
                errors[name], sweeps[name] = audits[name].errors, audits[name].sweep
            else:
                own = judged[name] = own if name == "shifted" else own.against(judging.people)
                errors[name] = self._errors(own)
            if name == "shifted":
                sweeps[name] = sweep(
                    own, self._regimes["mixed"], self._good, brief.assumptions.reach
                )
        options = judging.table(self._options(encoded, judged, audits))
        accuracy = {n: {r: own["accuracy"] for r, own in row.items()} for n, row in errors.items()}
        summary = TrainingSummary(
            finding=self._finding(audits, options),
            data=dataset.name,
            favourable=dataset.favourable,
            rows=len(dataset.labels),
            test_rows=len(self._good),
            columns=dataset.columns,
            movable=list(self.trainer.book.movable),
            assumptions=brief.assumptions,
            accuracy=accuracy,
            intervals={
                name: {regime: interval(own, judging.independent) for regime, own in row.items()}
                for name, row in accuracy.items()
            },
            mixed={name: row["mixed"] for name, row in errors.items()},
            sweeps=sweeps,
            audits=audits,
            training=str(history),
            notes=self._notes + _doubts(errors, audits["prosf"]),
            guessed=dataset._book.guessed,
            prices=list(brief.aim.prices),
            approval_rate=brief.aim.approval_rate,
            model=brief.kind,
            options=options,
            provenance=provenance_of(
                dataset.features.assign(**{"": dataset.labels}), audits["prosf"].rules
            ),
        )
        return summary, defended

    def _hold_out(self) -> np.ndarray:
        dataset = self._dataset
        if "date" not in dataset._others:
            return dataset._hold_out(self._brief.assumptions.seed, _HELD_OUT)
        held = latest_rows(dataset._others["date"], _HELD_OUT, self._notes)
        for rows, which in (held, "latest"), (~held, "earlier"):
            if len(np.unique(dataset.labels[rows])) < 2:
                raise ValueError(
                    f"the {which} rows ({rows.sum():,}) all have the same outcome; if some are too "
                    "recent to tell, leave those out with --undecided"
                )
        return held

    def _encode(self, model: TabularModel) -> EncodedModel:
        """Of the rows that cutoffs are chosen on and those that are judged."""
        frame, seed = self._dataset.features.take(self._rows), self._brief.assumptions.seed
        found = encode(model, frame, None, None, 1, None, seed, [])
        return found.against(furthest(self._regimes)).with_outcome(self._outcome, frame)

    def _encode_incumbent(self, given: Incumbent) -> EncodedModel:
        """Under the rules that the other models face."""
        frame, seed, notes = given.frame.take(self._rows), self._brief.assumptions.seed, list[str]()
        book = self.trainer.book
        found = encode(given.model, frame, None, given.cutoff, given.side, book, seed, notes)
        self._notes += [note for note in notes if note.startswith("The model was searched")]
        self._notes.append("If the incumbent was fitted to the held-out rows, they flatter it.")
        frame = self._dataset.features.take(self._rows)
        return found.against(furthest(self._regimes)).with_outcome(self._outcome, frame)

    def _finished(self, model: TabularModel) -> TabularModel:
        """At the target approval rate, or else no worse than a constant if nobody games."""
        aim, features = self._brief.aim, self._dataset.features
        if isinstance(model.card, Scorecard) and model.card.binned:
            model = replace(model, card=model.card.knowing(features))
        if aim.approval_rate is not None:
            return model.shifted(self.judging.cut(self._encode(model)))
        scores = model.score(features.take(self._rows[self.judging.judged]))
        if cut := nearest_safe_cut(scores, self._good, aim.weights(self._good)):
            self._notes.append(
                "As trained, the defended model was worse than a constant decision on the held-out "
                "rows if nobody games. Its cutoff was moved by the least that mends that."
            )
        return model.shifted(cut)

    def _examine(self, judged: EncodedModel, with_levers: bool) -> Audit:
        setting = self._good, self._brief.assumptions, self._regimes
        levers = self._brief.levers if with_levers else None
        return examine(judged, *setting, groups=self._groups, counted=self._counted, levers=levers)

    def _errors(self, judged: EncodedModel) -> dict[str, dict[str, float]]:
        everyone = {
            name: over_range(own, self._brief.assumptions) for name, own in self._regimes.items()
        }
        found = {name: judged.respond(own) for name, own in ({"static": None} | everyone).items()}
        return {name: rates(own, self._good) for name, own in found.items()}

    def _constant_errors(self) -> dict[str, dict[str, float]]:
        judging = self.judging
        accepts = judging.aim.constant(judging.favourable[judging.tuning])
        found = rates(standing_still(np.full(len(self._good), accepts)), self._good)
        return dict.fromkeys(["static", *self._regimes], found)

    def _options(
        self,
        encoded: dict[str, EncodedModel],
        judged: dict[str, EncodedModel],
        audits: dict[str, Audit],
    ) -> list[Option]:
        """Unless there is an incumbent, the ordinary model stands for it."""
        judging, kind = self.judging, _NAMES[self._brief.kind]
        current, called = (
            ("incumbent", "the incumbent")
            if self._incumbent
            else ("undefended", f"the ordinary {kind}")
        )
        whole = (self._incumbent or encoded["undefended"]).against(judging.people)
        moved = judging.tuned(whole) if self._incumbent else judged["shifted"]
        frozen = ("frozen", f"a {kind} without the columns that can move")
        return [
            judging.option("incumbent", f"{called} as it is", judged[current]),
            judging.option("shifted", f"{called} with its cutoff moved", moved),
            *([judging.option(*frozen, judged["frozen"])] if "frozen" in judged else []),
            *judging.verified(whole, audits[current].features, called),
            *self._brief.levers.options(judging, judged[current], audits[current].checks, called),
            judging.option("defended", f"the defended {kind}", judged["prosf"]),
        ]

    def _finding(self, audits: dict[str, Audit], options: list[dict[str, Any]]) -> list[str]:
        aim, current = self._brief.aim, audits.get("incumbent", audits["undefended"])
        called = "The incumbent" if self._incumbent else f"An ordinary {_NAMES[self._brief.kind]}"

        def book(figures: dict[str, Any]) -> str:
            bad = (
                ""
                if figures["bad_rate"] is None
                else f", of whom {figures['bad_rate']:.1%} are bad"
            )
            return f"{figures['approval_rate']:.1%} of applicants{bad}"

        return [
            *no_model_helps(options, aim),
            f"{called} approves {book(options[0]['static'])}, when nobody games it. After gaming "
            f"it approves {book(options[0]['gamed'])}.",
            *current.finding[1:-1],
            *recommend(options, aim),
            *dependence_warning("the defended model", audits["prosf"].errors),
        ]


def _doubts(errors: dict[str, dict[str, dict[str, float]]], defended: Audit) -> list[str]:
    """The defended model's warnings, and any responses that did not converge."""
    return [note for note in defended.notes if note.startswith("Warning")] + [
        f"{own['unconverged']:.2%} of {regime} responses to {name} did not converge."
        for name, row in errors.items()
        for regime, own in row.items()
        if own["unconverged"] > 0
    ]
