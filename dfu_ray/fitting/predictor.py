"""A fitted pipeline reduced to arrays. Held-out samples and new ones are scored by this same code."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dfu_ray.fitting import foreign
from dfu_ray.heads.borrowed import BorrowedHead
from dfu_ray.registry import estimator_class, registered_name
from dfu_ray.store.records import Record, as_section


def prepare(x: np.ndarray, preparation: dict[str, np.ndarray]) -> np.ndarray:
    return (np.where(np.isnan(x), preparation["fill"], x) - preparation["mean"]) / preparation["scale"]


def dense(transformed: Any) -> np.ndarray:
    return np.asarray(transformed.toarray() if hasattr(transformed, "toarray") else transformed, float)


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return None if isinstance(value, np.random.RandomState) else value


@dataclass(frozen=True)
class Predictor:
    """Takes the selected columns, in order. A `transformer` is the user's own, such as PCA."""

    head: Any
    preparation: dict[str, np.ndarray]
    transformer: Any = None

    def inputs(self, x: np.ndarray) -> np.ndarray:
        """What the head sees."""
        x = prepare(x, self.preparation)
        return x if self.transformer is None else dense(self.transformer.transform(x))

    def logits(self, x: np.ndarray) -> np.ndarray:
        return self.head.logits(self.inputs(x))

    def record(self) -> Record:
        """Raises ValueError if that would take code which is not ours or scikit-learn's."""
        head, name = self.head, registered_name(self.head)
        borrowed = {"head": getattr(head, "estimator_", head)} if name is None else {}
        borrowed |= {} if self.transformer is None else {"transformer": self.transformer}
        arrays = as_section("prepare", self.preparation) | as_section("head", head.state_)
        arrays |= as_section("skops", {part: foreign.dump(estimator) for part, estimator in borrowed.items()})
        settings = {setting: _plain(value) for setting, value in head.get_params().items()} if name else {}
        return Record(
            arrays, {"head": name, "settings": settings, "classes": len(head.classes_), "width": head.n_features_in_}
        )

    @classmethod
    def restore(cls, record: Record) -> Predictor:
        preparation, facts = record.section("prepare"), record.facts
        borrowed = {part: foreign.load(stored) for part, stored in record.section("skops").items()}
        if facts["head"]:
            head = estimator_class(facts["head"])(**facts["settings"])
        else:
            head = BorrowedHead(borrowed["head"])
            head.estimator_ = borrowed["head"]
        head.restore(record.section("head"), facts.get("width", len(preparation["fill"])), facts["classes"])
        return cls(head, preparation, borrowed.get("transformer"))
