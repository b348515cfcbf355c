"""All of a study's searches, round by round, in the form that the engine's Tuner drives."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from dfu_ray.engine.runner import Runner
from dfu_ray.fitting.cross_validation import CrossValidation
from dfu_ray.jobs import JobFailed, Pending
from dfu_ray.search.trials import Search, Trial


@dataclass(frozen=True)
class Budget:
    """The trials in each search. With `minutes`, no round but the first begins once they have passed."""

    trials: int
    minutes: float | None = None


class Searches:
    def __init__(
        self,
        searches: list[Search],
        budget: Budget,
        cv: CrossValidation,
        runner: Runner,
        ended: Callable[[Trial], None],
    ) -> None:
        self.searches, self._cv, self._runner, self._ended = searches, cv, runner, ended
        self._most = budget.trials
        self._deadline = budget.minutes and time.monotonic() + 60 * budget.minutes
        self._trials: list[Trial] = []
        self._open: deque[int] = deque()
        self._outcomes: dict[tuple[Trial, int], float | str] = {}
        self._is_live = False
        self._begin_rounds(searches)

    def _begin_rounds(self, searches: list[Search]) -> None:
        for trial in (trial for search in searches for trial in search.next_round(self._most)):
            self._open.append(len(self._trials))
            self._trials.append(trial)
            if self._is_live:
                self._runner.engine.spawn(self._fit_ahead(trial))

    def _advance(self, search: Search) -> None:
        # Against the clock the searches keep in step, so that all end with the same number of trials.
        together = self.searches if self._deadline else [search]
        if not any(one.is_in_a_round for one in together):
            if self._deadline and time.monotonic() > self._deadline:
                self._most = 0
            self._begin_rounds(together)

    def _outcome(self, trial: Trial, folds: int) -> float | str:
        if (trial, folds) not in self._outcomes:
            try:
                self._outcomes[trial, folds] = self._cv.score(trial.recipe, trial.search.fold.inner[:folds])
            except JobFailed as failure:
                self._outcomes[trial, folds] = str(failure)
        return self._outcomes[trial, folds]

    def _next_outcome(self, trial: Trial) -> float | str:
        return self._outcome(trial, len(trial.scores) + 1)

    async def _fit_ahead(self, trial: Trial) -> None:
        """Have the trial's fits made as they fall due, without waiting for its turn in Tune."""
        every = len(trial.search.fold.inner)
        for folds in range(1, every + 1) if trial.limits else [every]:
            outcome = await self._runner.settle(partial(self._outcome, trial, folds))
            if isinstance(outcome, str) or trial.is_pruned_by(outcome, folds):
                return

    def next_open(self) -> int | None:
        """Replays trials from the store until one needs a fit."""
        while self._open:
            number = self._open.popleft()
            try:
                while self.report(number, self._next_outcome(self._trials[number])):
                    pass
            except Pending:
                return number
        return None

    async def evaluate(self, trial: int) -> float | str:
        return await self._runner.settle(lambda: self._next_outcome(self._trials[trial]))

    def report(self, trial: int, outcome: float | str) -> bool:
        one = self._trials[trial]
        one.report(outcome)
        if one.state == "running":
            return True
        self._ended(one)
        self._advance(one.search)
        return False

    def run_ahead(self) -> None:
        running = [trial for search in self.searches for trial in search.round if trial.state == "running"]
        self._runner.speculate(partial(self._outcome, trial, len(trial.search.fold.inner)) for trial in running)

    def reopen(self, trial: int) -> None:
        if self._trials[trial].state == "running":
            self._open.appendleft(trial)

    def run(self) -> None:
        if (first := self.next_open()) is not None:
            self.reopen(first)
            self._is_live = True
            for number in list(self._open):
                self._runner.engine.spawn(self._fit_ahead(self._trials[number]))
            self._runner.engine.tune(self)
