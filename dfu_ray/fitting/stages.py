"""The two stages that workers run. Each is a pure function of its arguments, and never sees a held-out label."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np

from dfu_ray.data.folds import Split
from dfu_ray.encoders.features import Features
from dfu_ray.fitting.pipeline import pipeline, preparation
from dfu_ray.fitting.predictor import Predictor, make, prepare
from dfu_ray.jobs import Cargo, Job
from dfu_ray.store.files import digest
from dfu_ray.store.records import Record, as_section


@dataclass(frozen=True, eq=False)
class Stage:
    """An estimator on some columns and a split. `y` holds the training rows' classes."""

    estimator: str
    settings: dict[str, Any]
    columns: np.ndarray
    split: Split
    y: np.ndarray
    seed: int

    kind: ClassVar[str]
    #: Raise it when a change alters the stage's results, an estimator's defaults included, so that none is reused.
    version: ClassVar[int]

    def __call__(self, x: np.ndarray) -> Record:
        raise NotImplementedError

    def job(self, features: Features) -> Job:
        inputs = {field.name: getattr(self, field.name) for field in fields(self)} | {"split": self.split.key}
        key = f"{self.kind}/{digest(self.version, features.key, inputs)}"
        return Job(key, self, (Cargo(lambda: features.values, features.key),))

    def _rows(self, x: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return x[rows].take(self.columns, axis=1)


def _checked(arrays: dict[str, np.ndarray], estimator: Any) -> dict[str, np.ndarray]:
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise FloatingPointError("the result is not a number")
    return arrays | as_section("history", getattr(estimator, "history_", {}))


@dataclass(frozen=True, eq=False)
class Rank(Stage):
    """Gives a selector's `scores` and, if it is a sparse model, its `kept` mask and `predicted` held-out classes."""

    kind = "ranking"
    version = 2

    def __call__(self, x: np.ndarray) -> Record:
        selector = make(self.estimator, self.settings, random_state=self.seed)
        steps = pipeline(selector, self.y, scale=True, balance=selector.ranks_balanced, seed=self.seed)
        steps.fit(self._rows(x, self.split.train), self.y)
        arrays = {"scores": selector.scores_}
        if hasattr(selector, "sparse_predict") and len(self.split.test):
            held_out = prepare(self._rows(x, self.split.test), preparation(steps))
            arrays |= {"kept": selector.get_support(), "predicted": selector.sparse_predict(held_out)}
        return Record(_checked(arrays, selector))


@dataclass(frozen=True, eq=False)
class Fit(Stage):
    """Gives a head's held-out `logits`. Where nothing is held out, it gives the `Predictor` instead."""

    tokens: np.ndarray
    scale: bool
    smote: bool

    kind = "fit"
    version = 2

    def __call__(self, x: np.ndarray) -> Record:
        tokens = self.tokens.tolist() if self.tokens.any() else None
        head = make(self.estimator, self.settings, random_state=self.seed, tokens=tokens)
        steps = pipeline(head, self.y, scale=self.scale, balance=self.smote, seed=self.seed)
        steps.fit(self._rows(x, self.split.train), self.y)
        predictor = Predictor(self.estimator, head, preparation(steps))
        if not len(self.split.test):
            whole = predictor.record()
            return Record(_checked(whole.arrays, head), whole.facts)
        return Record(_checked({"logits": predictor.logits(self._rows(x, self.split.test))}, head))
