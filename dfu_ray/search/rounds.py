"""Searches in rounds, so that one seed gives the same trials on any number of workers.

Optuna suggests a batch of trials, and is told their scores in order. Pruning compares with earlier rounds only.
"""

import warnings
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from statistics import median
from typing import Any, Literal

import optuna
from optuna.trial import TrialState

from dfu_ray.data.folds import OuterFold
from dfu_ray.engine.runner import Runner
from dfu_ray.errors import InputError
from dfu_ray.fitting.cross_validation import CrossValidation
from dfu_ray.jobs import JobFailed, Pending
from dfu_ray.search.space import SearchPlan, draw
from dfu_ray.spec import SEARCHED, Recipe, StudySpec

_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}


@dataclass(eq=False)
class Trial:
    """`scores` holds the score over the first inner fold, the first two, and so on."""

    search: "Search"
    proposal: optuna.Trial
    settings: dict[str, Any]
    scores: list[float] = field(default_factory=list)
    state: Literal["running", "complete", "pruned", "failed"] = "running"
    reason: str = ""

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe(**self.settings)

    def line(self) -> dict[str, object]:
        """The trial's line in trials.csv."""
        return {
            "row": self.search.row,
            "search": self.search.fold.name,
            "trial": self.proposal.number + 1,
            "state": self.state,
            "score": self.scores[-1] if self.scores and self.state != "failed" else None,
            "first_fold_score": self.scores[0] if self.scores else None,
            "folds": len(self.scores),
            "reason": self.reason,
        } | self.settings


class Search:
    """One row's search inside one outer fold's training samples."""

    def __init__(self, row: str, plan: SearchPlan, fold: OuterFold, spec: StudySpec) -> None:
        self.row, self.plan, self.fold, self.spec = row, plan, fold, spec
        self.told: list[Trial] = []
        self._round: list[Trial] = []
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        with warnings.catch_warnings(action="ignore"):
            sampler = (
                optuna.samplers.TPESampler(seed=spec.seed, n_startup_trials=spec.round_size, constant_liar=True)
                if plan.sampler == "tpe"
                else optuna.samplers.RandomSampler(spec.seed)
            )
        self._study = optuna.create_study(direction="minimize", sampler=sampler)
        for start in plan.starts:
            self._study.enqueue_trial(start)

    def next_round(self) -> list[Trial]:
        """The next trials; none while the last round is going on, or once the search is over."""
        if any(trial.state == "running" for trial in self._round):
            return []
        for trial in self._round:
            for step, score in enumerate(trial.scores):
                trial.proposal.report(score, step)
            self._study.tell(
                trial.proposal, trial.scores[-1] if trial.state == "complete" else None, _STATES[trial.state]
            )
        self.told += self._round
        self._round = []
        for _ in range(min(self.spec.round_size, self.spec.trials - len(self.told))):
            proposal = self._study.ask()
            self._round.append(Trial(self, proposal, draw(self.plan.space, proposal)))
        return self._round

    def report(self, trial: Trial, outcome: float | str) -> None:
        if isinstance(outcome, str):
            trial.state, trial.reason = "failed", outcome
            return
        step = len(trial.scores)
        trial.scores.append(outcome)
        earlier = [other.scores[step] for other in self.told if other.state == "complete"]
        if len(trial.scores) == len(self.fold.inner):
            trial.state = "complete"
        elif earlier and outcome > median(earlier):
            trial.state = "pruned"

    def best(self, cv: CrossValidation) -> list[Recipe]:
        """An ensemble of the complete trials; for any other row than `searched`, the single best."""
        complete = [trial.recipe for trial in self.told if trial.state == "complete"]
        if not complete:
            raise InputError(
                f"Every trial of {self.row!r} failed in {self.fold.name}. The first: {self.told[0].reason}"
            )
        return cv.ensemble(complete, self.fold.inner, self.spec.ensemble if self.row == SEARCHED else 1)


class Searches:
    """All of a study's searches, in the form that the engine's Tuner drives."""

    def __init__(
        self, searches: list[Search], cv: CrossValidation, runner: Runner, ended: Callable[[Trial], None]
    ) -> None:
        self.searches, self._cv, self._runner, self._ended = searches, cv, runner, ended
        self._trials: list[Trial] = []
        self._open: deque[int] = deque()
        for search in searches:
            self._advance(search)

    def _advance(self, search: Search) -> None:
        for trial in search.next_round():
            self._open.append(len(self._trials))
            self._trials.append(trial)

    def _outcome(self, trial: Trial) -> float | str:
        try:
            return self._cv.score(trial.recipe, trial.search.fold.inner[: len(trial.scores) + 1])
        except JobFailed as failure:
            return str(failure)

    def next_open(self) -> int | None:
        """Replays trials from the store until one needs a fit."""
        while self._open:
            number = self._open.popleft()
            try:
                while self.report(number, self._outcome(self._trials[number])):
                    pass
            except Pending:
                return number
        return None

    async def evaluate(self, trial: int) -> float | str:
        return await self._runner.settle(lambda: self._outcome(self._trials[trial]))

    def report(self, trial: int, outcome: float | str) -> bool:
        one = self._trials[trial]
        one.search.report(one, outcome)
        if one.state == "running":
            return True
        self._ended(one)
        self._advance(one.search)
        return False

    def reopen(self, trial: int) -> None:
        if self._trials[trial].state == "running":
            self._open.appendleft(trial)

    def run(self) -> None:
        if (first := self.next_open()) is not None:
            self.reopen(first)
            self._runner.engine.tune(self)
