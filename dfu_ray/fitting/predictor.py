"""A fitted pipeline reduced to arrays. Held-out rows and new rows are scored by this same code."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dfu_ray.spec import estimator_class
from dfu_ray.store.records import Record, as_section


def make(name: str, settings: dict[str, Any], **where_taken: Any) -> Any:
    """The registered head or selector `name`, with `settings` and those of `where_taken` that it has."""
    estimator = estimator_class(name)()
    known = estimator.get_params()
    return estimator.set_params(**{key: value for key, value in where_taken.items() if key in known} | settings)


def prepare(x: np.ndarray, preparation: dict[str, np.ndarray]) -> np.ndarray:
    return (np.where(np.isnan(x), preparation["fill"], x) - preparation["mean"]) / preparation["scale"]


@dataclass(frozen=True)
class Predictor:
    """Takes the selected columns, in order."""

    name: str
    head: Any
    preparation: dict[str, np.ndarray]

    def logits(self, x: np.ndarray) -> np.ndarray:
        return self.head.logits(prepare(x, self.preparation))

    def record(self) -> Record:
        arrays = as_section("prepare", self.preparation) | as_section("head", self.head.state_)
        return Record(
            arrays, {"head": self.name, "settings": self.head.get_params(), "classes": len(self.head.classes_)}
        )

    @classmethod
    def restore(cls, record: Record) -> "Predictor":
        preparation, facts = record.section("prepare"), record.facts
        head = make(facts["head"], facts["settings"])
        return cls(
            facts["head"], head.restore(record.section("head"), len(preparation["fill"]), facts["classes"]), preparation
        )
