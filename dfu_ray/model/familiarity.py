"""Telling a sample that is unlike the training data, without keeping any of that data."""

from dataclasses import dataclass

import numpy as np

from dfu_ray.store.records import Record

_COMPONENTS = 32
# With as many components as groups, the components would give the samples away.
_GROUPS_PER_COMPONENT = 4
#: The share of ordinary new samples that are marked.
_MARKED = 0.05
_LEAST_VARIANCE = 1e-3

Shape = dict[str, np.ndarray]


def _shape(x: np.ndarray, components: int) -> Shape:
    """Probabilistic PCA of the scaled features."""
    from sklearn.utils.extmath import randomized_svd

    known = np.ma.masked_invalid(x.astype(float))
    mean, scale = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
    scale = np.where(scale > 1e-9, scale, 1)
    z = np.nan_to_num((x - mean) / scale)
    _, lengths, axes = randomized_svd(z, components, n_iter=3, random_state=0)
    variances = lengths**2 / len(z)
    rest = max((z.var(axis=0).sum() - variances.sum()) / max(z.shape[1] - len(axes), 1), _LEAST_VARIANCE)
    return {"mean": mean, "scale": scale, "axes": axes, "variances": variances.clip(rest), "rest": np.array([rest])}


def _distances(shape: Shape, x: np.ndarray) -> np.ndarray:
    """Mahalanobis's, squared. Among many features, nearly all of it is the distance from the principal components."""
    z = np.nan_to_num((x - shape["mean"]) / shape["scale"])
    along = np.square(z @ shape["axes"].T)
    return along @ (1 / shape["variances"]) + (np.square(z).sum(axis=1) - along.sum(axis=1)) / shape["rest"]


@dataclass(frozen=True)
class Familiarity:
    """A sample is unfamiliar if its `features` lie further from the training samples' than `limit`."""

    features: list[str]
    shape: Shape
    limit: float

    @classmethod
    def learnt(cls, features: list[str], x: np.ndarray, groups: np.ndarray, folds: np.ndarray) -> Familiarity:
        """The limit comes from each fold's samples, held out."""
        components = max(min(_COMPONENTS, x.shape[1], len(np.unique(groups)) // _GROUPS_PER_COMPONENT), 1)
        held_out = np.concatenate(
            [_distances(_shape(x[folds != one], components), x[folds == one]) for one in np.unique(folds)]
        )
        return cls(features, _shape(x, components), float(np.quantile(held_out, 1 - _MARKED)))

    def is_unfamiliar(self, x: np.ndarray) -> np.ndarray:
        return _distances(self.shape, x) > self.limit

    def record(self) -> Record:
        return Record(self.shape, {"features": self.features, "limit": self.limit})

    @classmethod
    def restore(cls, record: Record) -> Familiarity:
        return cls(record.facts["features"], record.arrays, record.facts["limit"])
