"""The two stages that workers run. Each is a pure function of its arguments, and never sees a held-out label."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np

from dfu_ray.data.folds import Split
from dfu_ray.encoders.features import Features
from dfu_ray.fitting import foreign
from dfu_ray.fitting.catalogue import Configured
from dfu_ray.fitting.pipeline import pipeline, preparation
from dfu_ray.fitting.predictor import Predictor, prepare
from dfu_ray.heads.base import Head
from dfu_ray.heads.borrowed import BorrowedHead
from dfu_ray.jobs import Device, Job, JobInput, unpack
from dfu_ray.selectors.base import RankingSelector
from dfu_ray.store.files import digest
from dfu_ray.store.provenance import fitting_context
from dfu_ray.store.records import Record, as_section


@dataclass(frozen=True)
class Packed:
    """An estimator on its way to a worker, which may lack the module of its class."""

    key: str
    content: bytes
    device: Device

    @classmethod
    def of(cls, configured: Configured) -> Packed:
        return cls(configured.key, configured.packed, configured.device)


@dataclass(frozen=True, eq=False)
class Stage:
    """An estimator on some columns and a split. `y` holds the training samples' classes."""

    estimator: Packed
    columns: np.ndarray
    split: Split
    y: np.ndarray
    seed: int

    kind: ClassVar[str]

    def __call__(self, x: np.ndarray) -> Record:
        raise NotImplementedError

    def job(self, features: Features) -> Job:
        given = {field.name: getattr(self, field.name) for field in fields(self)}
        inputs = {name: getattr(value, "key", value) for name, value in given.items()}
        key = f"{self.kind}/{digest(fitting_context(), features.key, inputs)}"
        return Job(key, self, (JobInput(lambda: features.values, features.key),), device=self.estimator.device)

    def _part(self, x: np.ndarray, samples: np.ndarray) -> np.ndarray:
        return x[samples].take(self.columns, axis=1)


def _checked(arrays: dict[str, np.ndarray], estimator: Any) -> dict[str, np.ndarray]:
    if not all(np.isfinite(array).all() for array in arrays.values()):
        raise FloatingPointError("the result is not a number")
    return arrays | as_section(
        "history", getattr(estimator, "history_", {}) if isinstance(estimator, Head | RankingSelector) else {}
    )


@dataclass(frozen=True, eq=False)
class Rank(Stage):
    """Gives our selectors' ranking, and a sparse model's `kept` mask and `predicted` held-out classes.

    For a selector that is not ours, it gives `kept` alone.
    """

    kind = "ranking"

    def __call__(self, x: np.ndarray) -> Record:
        selector = unpack(self.estimator.content)
        ours = isinstance(selector, RankingSelector)
        steps = pipeline(selector, self.y, scale=True, balance=ours and selector.ranks_balanced, seed=self.seed)
        steps.fit(self._part(x, self.split.train), self.y)
        if not ours:
            if not (kept := np.asarray(selector.get_support(), bool)).any():
                raise ValueError("the selector kept no feature")
            return Record({"kept": kept})
        arrays = selector.ranking()
        if hasattr(selector, "sparse_predict") and len(self.split.held_out):
            held_out = prepare(self._part(x, self.split.held_out), preparation(steps))
            arrays |= {"kept": selector.get_support(), "predicted": selector.sparse_predict(held_out)}
        return Record(_checked(arrays, selector))


@dataclass(frozen=True, eq=False)
class Fit(Stage):
    """Gives a head's held-out `logits`. Where nothing is held out, it gives the `Predictor` to hand on."""

    tokens: np.ndarray
    scale: bool
    smote: bool
    transformer: Packed | None = None
    #: The device and number format, for a head whose results depend on them.
    precision: str = ""

    kind = "fit"

    def __call__(self, x: np.ndarray) -> Record:
        head, transformer = unpack(self.estimator.content), self.transformer and unpack(self.transformer.content)
        if not isinstance(head, Head):
            head = BorrowedHead(head)
        elif self.tokens.any() and not self.transformer and "tokens" in head.get_params():
            head.set_params(tokens=self.tokens.tolist())
        steps = pipeline(head, self.y, scale=self.scale, balance=self.smote, seed=self.seed, transformer=transformer)
        steps.fit(training := self._part(x, self.split.train), self.y)
        predictor = Predictor(head, preparation(steps), steps["transform"].transformer_ if self.transformer else None)
        if len(self.split.held_out):
            return Record(_checked({"logits": predictor.logits(self._part(x, self.split.held_out))}, head))
        head.forget_samples(predictor.inputs(training))
        try:
            whole = predictor.record()
        except ValueError as error:
            return Record(facts={"unstorable": str(error)})
        holds = any(foreign.holds_samples(stored, len(training)) for stored in whole.section("skops").values())
        return Record(_checked(whole.arrays, head), whole.facts | {"holds_samples": holds or head.holds_samples})
