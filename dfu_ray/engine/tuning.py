"""One Ray Tune `Tuner` for all of a study's searches."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ray
from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from dfu_ray.engine.capacity import TRIAL_CPUS
from dfu_ray.errors import InputError
from dfu_ray.jobs import Trials

_MOST_LOSSES = 10
_ACTOR_START_SECONDS = 20


class FoldByFold(tune.Trainable):
    """A trial: a light, reused actor that has one more inner fold fitted in each step, and reports the score."""

    def step(self) -> dict[str, Any]:
        question = (self.config["trial"], ray.get_runtime_context().get_actor_id())
        return {"outcome": ray.get(self.config["broker"].ask.remote(question))}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        return True


class _Unsaved:
    """Tune snapshots its searcher and scheduler. These two keep their state in the study's store."""

    def save(self, checkpoint_path: str) -> None:
        pass

    def save_to_dir(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __getstate__(self) -> dict[str, Any]:
        return {}


class Proposals(_Unsaved, Searcher):
    """Offers Tune the trials that need fits, a few at once, and answers them.

    `check` raises if the study cannot go on.
    """

    def __init__(self, trials: Trials, broker: Any, at_once: int, check: Callable[[], None]) -> None:
        super().__init__()
        self.trials, self.broker, self.at_once, self.check = trials, broker, at_once, check
        self.live: dict[str, int] = {}
        self.most_live = 0
        self.actors: set[str] = set()
        self.patient_until = 0.0
        self.losses: Counter[int] = Counter()

    def suggest(self, trial_id: str) -> Any:
        self.check()
        if len(self.live) >= self.at_once:
            return None
        if (trial := self.trials.next_open()) is None:
            return None if self.live else Searcher.FINISHED
        self.live[trial_id] = trial
        if len(self.live) > self.most_live:
            self.most_live, self.patient_until = len(self.live), time.monotonic() + _ACTOR_START_SECONDS
        return {"trial": trial, "broker": self.broker}

    async def answer(self, trial: int, actor: str) -> float | str:
        self.actors.add(actor)
        outcome = await self.trials.evaluate(trial)
        # Tune kills an actor that is still starting when another falls free. With quick trials, none would ever start.
        while len(self.actors) < self.most_live and time.monotonic() < self.patient_until:
            await asyncio.sleep(0.02)
        return outcome

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        trial = self.live.pop(trial_id)
        if error:
            # The trial's actor was lost, perhaps with its node. Its fits are in the store, so it goes on in another.
            self.losses[trial] += 1
            if self.losses[trial] > _MOST_LOSSES:
                raise InputError("Ray Tune keeps losing its trials' actors. Run again with --verbose to see why.")
            self.trials.reopen(trial)


class _Pruning(_Unsaved, FIFOScheduler):
    def __init__(self, trials: Trials, at_once: int) -> None:
        super().__init__()
        self.trials, self.actors_to_keep = trials, at_once

    def on_trial_add(self, tune_controller: Any, trial: Any) -> None:
        # Tune ends an idle actor unless a trial is already waiting for it, and a new one costs a second of CPU.
        tune_controller._actor_cache.increase_max(trial.placement_group_factory, by=self.actors_to_keep)
        self.actors_to_keep = 0

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        return self.CONTINUE if self.trials.report(trial.config["trial"], result["outcome"]) else self.STOP


def run_trials(proposals: Proposals, scratch: Path) -> None:
    config = tune.TuneConfig(
        search_alg=proposals,
        scheduler=_Pruning(proposals.trials, proposals.at_once),
        num_samples=-1,
        reuse_actors=True,
        trial_dirname_creator=lambda trial: trial.trial_id,
    )
    trainable = tune.with_resources(FoldByFold, {"cpu": TRIAL_CPUS})
    unsaved = tune.CheckpointConfig(checkpoint_at_end=False)
    run = tune.RunConfig("search", str(scratch), checkpoint_config=unsaved, verbose=0)
    tune.Tuner(trainable, tune_config=config, run_config=run).fit()
