"""One search, in rounds, so that one seed gives the same trials on any number of workers.

Optuna suggests a batch of trials, and is told their scores in order. Pruning compares with earlier rounds only.
"""

import warnings
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np
import optuna
from optuna.trial import TrialState

from dfu_ray.data.folds import OuterFold
from dfu_ray.errors import InputError
from dfu_ray.fitting.cross_validation import CrossValidation
from dfu_ray.search.space import SearchPlan, Settings, choices_of, draw, known_start
from dfu_ray.spec import SEARCHED, SEARCHED_CKB, Recipe, Space, StudySpec

_STATES = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED, "failed": TrialState.FAIL}
#: This many of CKB's trials run on every inner fold, whatever they score.
_COMPLETE_BANKS = 4
#: A trial goes on while it is among this best share of the complete ones.
_PRUNING_QUANTILE = 0.25
#: Up to this trial, a selector must lower the log-loss by `_EARNED` on one encoder before it ranks another's features.
_THRIFTY_TRIALS, _EARNED = 24, 0.02


@dataclass(eq=False)
class Trial:
    """`scores` holds the score over the first inner fold, the first two, and so on."""

    search: Search
    arm: Arm
    number: int
    proposal: optuna.Trial
    settings: Settings
    #: For each inner fold, the score above which it is pruned. Empty if it never is.
    limits: list[float]
    scores: list[float] = field(default_factory=list)
    state: Literal["running", "complete", "pruned", "failed"] = "running"
    reason: str = ""

    @cached_property
    def recipe(self) -> Recipe:
        return Recipe(**self.settings)

    def is_pruned_by(self, score: float, folds: int) -> bool:
        return bool(self.limits) and score > self.limits[folds - 1]

    def report(self, outcome: float | str) -> None:
        if isinstance(outcome, str):
            self.state, self.reason = "failed", outcome
            return
        self.scores.append(outcome)
        if len(self.scores) == len(self.search.fold.inner):
            self.state = "complete"
        elif self.is_pruned_by(outcome, len(self.scores)):
            self.state = "pruned"

    def line(self) -> dict[str, object]:
        """The trial's line in trials.csv. A score over fewer folds would not rank with the others, and is left out."""
        return {
            "row": self.search.row,
            "search": self.search.fold.name,
            "trial": self.number,
            "state": self.state,
            "score": self.scores[-1] if self.state == "complete" else None,
            "first_fold_score": self.scores[0] if self.scores else None,
            "folds": len(self.scores),
            "reason": self.reason,
        } | self.settings


class Arm:
    """Trials that one Optuna study suggests, and that are pruned against each other once `spared` are complete."""

    def __init__(self, space: Space, starts: list[Settings], sampler: str, spared: int, spec: StudySpec) -> None:
        self.space, self.starts, self.spared = space, starts, spared
        self.trials: list[Trial] = []
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        with warnings.catch_warnings(action="ignore"):
            self.study = optuna.create_study(
                direction="minimize",
                sampler=optuna.samplers.TPESampler(seed=spec.seed, n_startup_trials=spec.round_size, constant_liar=True)
                if sampler == "tpe"
                else optuna.samplers.RandomSampler(spec.seed),
            )
        for start in starts:
            self.study.enqueue_trial(start)

    def limits(self) -> list[float]:
        """For the next trial."""
        complete = [trial.scores for trial in self.trials if trial.state == "complete"]
        if not complete or sum(trial.state != "failed" for trial in self.trials) < self.spared:
            return []
        return np.quantile(complete, _PRUNING_QUANTILE, axis=0).tolist()

    def tell(self, trial: Trial) -> None:
        for step, score in enumerate(trial.scores):
            trial.proposal.report(score, step)
        self.study.tell(trial.proposal, trial.scores[-1] if trial.state == "complete" else None, _STATES[trial.state])


def _is_banks_turn(earlier: int) -> bool:
    """Every second trial until `_COMPLETE_BANKS` have begun, and then as many as keep their share at a third."""
    return earlier % 2 == 1 if earlier < 2 * _COMPLETE_BANKS else earlier >= 3 * _COMPLETE_BANKS and earlier % 3 == 0


class Search:
    """One row's search inside one outer fold's training samples. CKB's trials are an arm of their own."""

    def __init__(self, row: str, plan: SearchPlan, fold: OuterFold, spec: StudySpec) -> None:
        self.row, self.plan, self.fold, self.spec = row, plan, fold, spec
        self.told: list[Trial] = []
        self.round: list[Trial] = []

        def arm(heads: list[str], starts: list[Settings], spared: int) -> Arm | None:
            space = plan.space | {"head": heads} if "head" in plan.space else plan.space
            return Arm(space, starts, plan.sampler, spared, spec) if heads else None

        self._banks = arm(plan.banks, plan.bank_starts, _COMPLETE_BANKS)
        self._others = arm([one for one in choices_of(plan.space, "head") if one not in plan.banks], plan.starts, 0)

    @property
    def is_in_a_round(self) -> bool:
        return any(trial.state == "running" for trial in self.round)

    def _is_offered(self, chosen: Settings, selector: str) -> bool:
        """Rankings cost far more than fits, so a selector first has to show a gain where it has been tried."""
        complete = [trial for trial in self.told if trial.state == "complete"]
        starts = (*self.plan.starts, *self.plan.bank_starts)
        tried = {start["encoder"] for start in starts if start.get("selector") == selector}
        if selector == "none" or not tried or chosen["encoder"] in tried:
            return True

        def best(selector: str, encoder: Any) -> float:
            own = [one for one in complete if (one.recipe.selector, one.recipe.encoder) == (selector, encoder)]
            return min((one.scores[-1] for one in own), default=np.inf)

        return any(best(selector, one) + _EARNED < best("none", one) < np.inf for one in tried)

    def _suggest(self, earlier: int) -> Trial:
        arm = (self._banks if _is_banks_turn(earlier) else self._others) or self._banks or self._others
        assert arm
        thrifty = len(arm.starts) <= len(arm.trials) and earlier < _THRIFTY_TRIALS
        offered = self._is_offered if thrifty and "none" in choices_of(arm.space, "selector") else None
        proposal = arm.study.ask()
        arm.trials.append(Trial(self, arm, earlier + 1, proposal, draw(arm.space, proposal, offered), arm.limits()))
        return arm.trials[-1]

    def next_round(self, most: int) -> list[Trial]:
        """Once a round has ended: the next trials, up to `most` in all."""
        for trial in self.round:
            trial.arm.tell(trial)
        self.told += self.round
        self.round = list(map(self._suggest, range(len(self.told), min(len(self.told) + self.spec.round_size, most))))
        return self.round

    def _best(self, cv: CrossValidation, trials: list[Trial], most: int) -> list[Recipe]:
        """The best trial or the best mean of several; but the known start, unless they beat it beyond noise."""
        complete = [trial.recipe for trial in trials if trial.state == "complete"]
        if not complete:
            return []
        complete = [recipe for at, recipe in enumerate(complete) if recipe not in complete[:at]]
        best, start = (
            cv.ensemble(complete, self.fold.inner, most),
            known_start(trials[0].arm.space, trials[0].arm.starts),
        )
        return (
            best
            if start is None or start not in complete or cv.beats(best, start, self.fold.inner, len(complete))
            else [start]
        )

    def winners(self, cv: CrossValidation) -> dict[str, list[Recipe]]:
        """By row. Only `searched` averages trials. `searched CKB` is empty if none of CKB's trials is complete."""
        if not (best := self._best(cv, self.told, self.spec.ensemble if self.row == SEARCHED else 1)):
            raise InputError(
                f"Every trial of {self.row!r} failed in {self.fold.name}. The first: {self.told[0].reason}"
            )
        banks = self._banks.trials if self._banks else []
        return {self.row: best} | ({SEARCHED_CKB: self._best(cv, banks, 1)} if banks else {})
