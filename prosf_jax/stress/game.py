"""A model, a table's rows, and what people do about it. A table job's figures all come from here.

Each row has a distance, and a move that gives it. Each type of agent has two functions of that
distance: whether it ends accepted, and what it spends.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import numpy as np

from prosf_jax._pytree import select
from prosf_jax.agents import Agent, Population, Rational
from prosf_jax.agents.at_risk import at_risk
from prosf_jax.evaluation.outcomes import Outcomes, average_types, without_moves
from prosf_jax.report.model_notes import BlackBoxReason
from prosf_jax.response import ProjectedGradient, Response, Solver, SpotChecks
from prosf_jax.response.best import better_of
from prosf_jax.response.effort.spending import ends_accepted, is_gapless, moves_within, spending
from prosf_jax.response.effort.travels import travels_of
from prosf_jax.response.host.action_set import ActionSet, Cheapest, SearchSettings, Wanted
from prosf_jax.response.host.additive import AdditiveScore
from prosf_jax.response.host.black_box import search_black_box
from prosf_jax.response.host.derived import DerivedScore
from prosf_jax.response.host.trees import TreeScore
from prosf_jax.response.levers.outcome import label_after
from prosf_jax.response.segment import ends_astray
from prosf_jax.response.solver import is_proved
from prosf_jax.stress.perceived import SECRETS, PerceivedModel, as_published
from prosf_jax.stress.solving import solve_boundary
from prosf_jax.stress.truth import Truth
from prosf_jax.tabular.applicants import ApplicantPool
from prosf_jax.tabular.lowering import LoweredModel, NotAdditiveError

_ByType = dict[tuple[object, ...], Response]


def _type_key(agent: Agent) -> tuple[object, ...]:
    return type(agent), *map(float, jax.tree.leaves(agent))


@dataclass(frozen=True, eq=False)
class Game:
    """A response's `features` are points of the action set, and its `score` is the model's own.

    Attributes:
        model: On the rows.
        truth: Of those rows.
        furthest: People who reach at least as far as any who will respond. Searches stop there.
        search: What a search of trees settles first, and the effort of any search.
        seed: For a black box's search, and for guesses at a secret.
        solver: In place of the search that suits the model.
        verified: Columns that the rules let move, but that are checked, and so cannot.
        blanking: Whether a cell may be left blank, where the rules allow that.
        secret: What people are not told, and how wrong they are about it.
    """

    model: LoweredModel
    truth: Truth
    furthest: Population
    search: SearchSettings = SearchSettings()  # noqa: RUF009
    seed: int = 0
    solver: Solver | None = None
    verified: tuple[str, ...] = ()
    blanking: bool = True
    secret: tuple[str, float] | None = None

    @staticmethod
    def of(model: LoweredModel, truth: Truth, people: ApplicantPool, effort: float = 1.0) -> "Game":
        """Searched as far as a sweep goes, with proof first for the assumed reaches."""
        travels = np.concatenate([travels_of(people.population(name)) for name in people.regimes])
        wanted = Wanted.DISTANCES if truth.outcome is None else Wanted.EVERY_DISTANCE
        search = SearchSettings(effort, tuple(travels), wanted)
        return Game(model, truth, people.furthest(), search, people.assumptions.seed)

    def take(self, rows: np.ndarray) -> "Game":
        known = self._known
        search = self.search._replace(known=None if known is None else known.take(rows))
        return replace(
            self, model=self.model.take(rows), truth=self.truth.take(rows), search=search
        )

    def searched_for(self, furthest: Population, wanted: Wanted = Wanted.MOVES) -> "Game":
        search = self.search._replace(known=self._known, wanted=wanted)
        return replace(self, furthest=furthest, search=search)

    def for_levers(self) -> "Game":
        """Under a lever, a decision may turn on any distance, and not only on the usual travels."""
        if self._known is None or self.search.wanted is Wanted.EVERY_DISTANCE:
            return self
        return self.searched_for(self.furthest, Wanted.EVERY_DISTANCE)

    def least_wanted(self, people: Population) -> Wanted:
        """For counting errors. Moves matter if they are real, or if a nearer row may fall short."""
        if self.truth.outcome is not None:
            return Wanted.EVERY_DISTANCE
        return Wanted.DECISIONS if all(map(is_gapless, people.agents)) else Wanted.MOVES

    @property
    def quick_count(self) -> int:
        """As many rows as can be searched in about a second, for a cutoff or a sweep."""
        most = 2500 if self.model.network else 1000
        structure = self.model.structure
        if self.is_exact and isinstance(structure, TreeScore):
            most = int(np.clip(4e6 / len(structure.nodes.input), 500, 2500))
        elif self.is_exact and isinstance(structure, DerivedScore):
            most = 1500
        elif self.is_exact:
            most = 20_000
        return math.ceil(max(self.search.effort, 1) * most)

    def at_threshold(self, threshold: float) -> "Game":
        model = replace(self.model, cutoff=self.model.cutoff.at_threshold(threshold))
        return self._passing_on(replace(self, model=model))

    def verifying(self, columns: Collection[str]) -> "Game":
        return self._passing_on(replace(self, verified=(*self.verified, *columns)))

    def keeping_secret(self, name: str, amount: float) -> "Game":
        search = self.search._replace(known=None, wanted=Wanted.EVERY_DISTANCE)
        return replace(self, secret=(name, amount), search=search)

    @property
    def _known(self) -> Cheapest | None:
        """The result of a search of trees, if one has run. Any other is cheap or proves nothing."""
        is_reusable = not self.secret and self.searches_trees
        return vars(self).get("ways_in", self.search.known) if is_reusable else None

    def _passing_on(self, other: "Game") -> "Game":
        """Bounds hold unless the cutoff falls. A move does if it is still allowed and accepted."""
        if (known := self._known) is None:
            return other
        holds = np.isfinite(known.cost) & ~other.accepted
        holds &= ((known.points >= other.actions.low) & (known.points <= other.actions.high)).all(1)
        holds &= np.isfinite(other.actions.cost(known.points))
        holds[holds] = other.perceived.margins(np.flatnonzero(holds), known.points[holds]) >= 0
        is_harder = other.model.cutoff.threshold >= self.model.cutoff.threshold
        known = select(holds, known, Cheapest.unknown(other.actions), np)._replace(
            bound=np.where(is_harder & ~other.accepted, known.bound, 0.0)
        )
        return replace(other, search=other.search._replace(known=known))

    @property
    def favourable(self) -> np.ndarray:
        return self.truth.favourable

    @cached_property
    def accepted(self) -> np.ndarray:
        """If nobody games."""
        return self.model.margins >= 0

    @cached_property
    def actions(self) -> ActionSet:
        table = self.model.actions
        allowed = table.allowed if self.blanking else table.without_blanks
        return allowed.holding(table.mask(self.verified))

    @cached_property
    def perceived(self) -> PerceivedModel:
        if self.secret is None:
            return as_published(self.model)
        name, amount = self.secret
        return SECRETS[name](self.model, amount, np.random.default_rng(self.seed))

    @property
    def is_exact(self) -> bool:
        return self.solver is None and self.perceived.structure is not None

    @property
    def searches_trees(self) -> bool:
        return self.solver is None and isinstance(self.perceived.structure, TreeScore)

    @cached_property
    def _horizons(self) -> np.ndarray:
        """For rejected rows and for accepted ones."""
        return np.max(list(map(moves_within, self.furthest.agents)), axis=0)

    @cached_property
    def ways_in(self) -> Cheapest:
        """Of the rows that take themselves to be rejected."""
        perceived, effort = self.perceived, self.search.effort
        if self.is_exact:
            strict = self.model.cutoff.strict
            return perceived.ways_in(self.actions, self._horizons[0], self.search, strict=strict)
        if self.solver is None and self.model.network is None:
            found = search_black_box(
                self.actions, perceived.margins, perceived.standing, self.seed, effort
            )
            return found if self.model.envelope is None or self.secret else self._bounded(found)
        solver = self.solver
        if effort != 1:
            usual = ProjectedGradient()
            rays, starts = (math.ceil(effort * count) for count in (usual.rays, usual.starts))
            solver = ProjectedGradient(rays=rays, starts=starts)
        return solve_boundary(solver, self.model, perceived, self.verified, self.furthest)

    def _bounded(self, found: Cheapest) -> Cheapest:
        """No move is cheaper than the cheapest against the model's envelope."""
        assert self.model.envelope is not None
        horizon = np.where(self.accepted, 0.0, np.minimum(found.cost, self._horizons[0]))
        threshold = self.perceived.thresholds - self.model.envelope.rounding
        is_short = self.model.envelope.at(self.actions, found.points) < threshold
        if (is_short & np.isfinite(found.cost) & ~self.accepted).any():
            raise NotAdditiveError(BlackBoxReason.INTERACTS())
        ones = np.ones(len(horizon))
        least = self.model.envelope.cheapest(self.actions, ones, threshold, horizon, self.search)
        return found._replace(bound=np.maximum(found.bound, np.minimum(least.bound, horizon)))

    @cached_property
    def _boundary(self) -> Cheapest:
        """With the accepted rows' ways out, which only an exact search leaves until now."""
        if not self.is_exact:
            return self.ways_in
        actions = self.model.actions.unlimited.holding(self.model.actions.mask(self.verified))
        ways_out = self.perceived.ways_out(actions, self._horizons[1], self.search.effort)
        return select(self.perceived.standing < 0, self.ways_in, ways_out, np)

    def _signed(self, boundary: Cheapest) -> np.ndarray:
        """The distance, which is above 0 exactly for the rows that take themselves as rejected."""
        return np.where(self.perceived.standing < 0, boundary.cost.clip(1e-30), -boundary.cost)

    @property
    def distances(self) -> np.ndarray:
        """To the other decision; below 0 for the accepted, and infinite beyond anyone's reach."""
        return self._signed(self._boundary)

    def standing_still(self) -> Outcomes:
        return without_moves(self.accepted)

    def decisions(self, people: Population, checks: SpotChecks | None = None) -> Outcomes:
        """Outcomes for counting errors by. With no lever they need no moves, and so show none."""
        if checks or self.secret or self.truth.outcome:
            return self.outcomes(people, checks)
        distance = self._signed(self.ways_in)
        accepted = np.column_stack([ends_accepted(agent, distance) for agent in people.agents])
        return without_moves(accepted @ np.array(people.shares, float))

    def outcomes(self, people: Population, checks: SpotChecks | None = None) -> Outcomes:
        response = self.respond(people, checks)
        labels = None if self.truth.outcome is None else self.labels_after(response)
        return average_types(response, people.shares, labels)

    def labels_after(self, response: Response) -> np.ndarray:
        """For each row and type, the chance of the favourable label once it has moved."""
        favourable, outcome, odds, _ = self.truth
        labels = np.repeat(favourable[:, np.newaxis] * 1.0, response.moved.shape[1], axis=1)
        if outcome is not None and odds is not None:
            rows, types = np.nonzero(response.moved)
            rise = outcome.rise(
                self.model.actions, rows, np.asarray(response.features)[rows, types]
            )
            labels[rows, types] = label_after(
                labels[rows, types], odds[rows], odds[rows] + rise, np
            )
        return labels

    def faked(self, points: np.ndarray | jax.Array) -> np.ndarray:
        """Whether each of the (n, types) points makes any change that is not a real one."""
        table = self.model.actions
        real = table.mask(table.encoder.book.improving) & ~table.left_blank(np.asarray(points))
        return np.any((points != self.actions.home[:, np.newaxis]) & ~real, axis=2)

    def respond(self, people: Population, checks: SpotChecks | None = None) -> Response:
        """Of every row as every type. The types are on axis 1 of each array."""
        known = self._responses if checks is None else self._responses_under(checks)
        responses = []
        for agent in people.agents:
            key = _type_key(agent)
            if key not in known:
                known[key] = self._under_checks(agent, checks) if checks else self._respond(agent)
            responses.append(known[key])
        return jax.tree.map(lambda *by_type: np.stack(by_type, axis=1), *responses)

    @cached_property
    def _responses(self) -> _ByType:
        """By type, since populations share their types."""
        return {}

    @cached_property
    def _honest_responses(self) -> _ByType:
        """These risk nothing, so they are the same under any checks."""
        return {}

    @cached_property
    def _checked_responses(self) -> dict[tuple[float, float], _ByType]:
        return {}

    def _responses_under(self, checks: SpotChecks) -> _ByType:
        """Only the latest checks are kept, since each response is as large as the table."""
        key = float(checks.rate), float(checks.penalty)
        if key not in self._checked_responses:
            self._checked_responses.clear()
        return self._checked_responses.setdefault(key, {})

    @cached_property
    def honest(self) -> "Game":
        """With only the columns that really improve."""
        improving = self.model.actions.encoder.book.improving
        faked = tuple(part.name for part in self.model.actions.parts if part.name not in improving)
        return self._passing_on(replace(self, verified=(*self.verified, *faked), blanking=False))

    def _under_checks(self, agent: Agent, checks: SpotChecks) -> Response:
        """The better of the best honest move and the best of any kind."""
        response = self._respond(at_risk(agent, checks.rate, checks.penalty))
        if self.model.actions.encoder.book.improving:
            response = better_of(response, self._honest_response(agent), np)
        caught: Any = checks.rate * self.faked(response.features[:, np.newaxis])[:, 0]
        return replace(response, caught=caught)

    def _honest_response(self, agent: Agent) -> Response:
        key = _type_key(agent)
        if key not in self._honest_responses:
            self._honest_responses[key] = self.honest._respond(agent, judged_from=self.distances)
        return self._honest_responses[key]

    def _respond(self, agent: Agent, judged_from: np.ndarray | None = None) -> Response:
        is_rational = isinstance(agent, Rational)
        boundary = self.ways_in if is_rational else self._boundary
        distance = self._signed(boundary)
        spend, utility, solved = spending(agent, distance, judged_from)
        rows = np.flatnonzero((spend > 0) & np.isfinite(distance))
        points = self.actions.home.copy()
        scores = self.model.scores.copy()
        if is_rational:
            points[rows] = boundary.points[rows]
            scores[rows] = self.model.scores_at(rows, points[rows])
        else:
            points[rows], scores[rows] = self._follow(rows, spend[rows])
        moved = (points != self.actions.home).any(axis=1)
        accepted = self.model.cutoff.margin(scores) >= 0
        if self.secret is None:  # A solver's own precision decides its moves to the boundary.
            accepted |= moved & (spend >= distance) & (distance > 0)
        limit = np.where(distance > 0, *self._horizons)
        proved = is_proved(boundary.bound, boundary.cost, limit)
        unasked = is_rational & (distance <= 0)
        arrays: dict[str, Any] = {
            "features": points,
            "score": scores,
            "accepted": accepted,
            "moved": moved,
            "cost": self.actions.cost(points),
            "utility": utility,
            "converged": (boundary.converged & solved) | unasked,
            "certified": (proved & solved) | unasked,
            "lower_bound": np.where(distance > 0, boundary.bound, 0.0),
        }
        return Response(**arrays)

    def _follow(self, rows: np.ndarray, spend: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The points and scores straight through the way in, or away from the way out.

        That line may leave the accepted region again. Someone who would end there stops at the way
        in instead, or if accepted already, stays, as in the core's exact solvers.
        """
        actions = self.actions.take(rows)
        boundary = self._boundary.points[rows]
        rejected = self.perceived.standing[rows, np.newaxis] < 0
        away = actions.home - boundary
        score = self.perceived.structure
        if isinstance(score, AdditiveScore) and score.is_linear(actions):
            slopes = score.take(rows).slopes
            away = slopes / np.where(slopes > 0, actions.up, actions.down)
        target = np.where(rejected, boundary, actions.home + away * ~actions.whole)
        points = actions.spend_towards(target, spend)
        scores = self.model.scores_at(rows, points)
        believed = self.model.cutoff.margin(scores)
        if self.secret:
            believed = self.perceived.margins(rows, points)
        strays = ends_astray(rejected[:, 0], spend, self._boundary.cost[rows], believed)
        points[strays] = np.where(rejected, boundary, actions.home)[strays]
        scores[strays] = self.model.scores_at(rows[strays], points[strays])
        return points, scores
