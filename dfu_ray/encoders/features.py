"""A feature matrix, and the encoders that need no neural network."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from dfu_ray.data.dataset import Dataset
from dfu_ray.encoders.angiosomes import angiosome_table, reference_table
from dfu_ray.encoders.patterns import pattern_table
from dfu_ray.errors import InputError
from dfu_ray.store.files import digest


@dataclass(frozen=True, eq=False)
class Features:
    """A row for each sample. `tokens` says for each column which of an encoder's tokens it belongs to."""

    values: np.ndarray
    names: list[str]
    tokens: np.ndarray

    @cached_property
    def key(self) -> str:
        return digest(self.values, self.tokens)

    @classmethod
    def of(cls, table: pd.DataFrame) -> "Features":
        return cls(table.to_numpy(np.float64), list(table.columns), np.zeros(table.shape[1], np.int64))

    @classmethod
    def of_tokens(cls, encoder: str, embeddings: np.ndarray) -> "Features":
        """From n x tokens x width embeddings."""
        rows, tokens, width = embeddings.shape
        names = column_names(encoder, range(tokens * width))
        return cls(embeddings.reshape(rows, -1), names, np.repeat(np.arange(tokens), width))

    @classmethod
    def side_by_side(cls, parts: Sequence["Features"]) -> "Features":
        if len(parts) == 1:
            return parts[0]
        names = [name for part in parts for name in part.names]
        return cls(np.hstack([part.values for part in parts]), names, np.concatenate([part.tokens for part in parts]))


def parts_of(encoder: str) -> list[str]:
    """The encoders in `a+b`, whose features stand side by side."""
    return [part.strip() for part in encoder.split("+")]


def short_name(encoder: str) -> str:
    """An encoder's name without the folders of its checkpoint."""
    return "+".join(re.sub(r"=.*[/\\]", "=", part) for part in parts_of(encoder))


def column_names(encoder: str, columns: Iterable[int]) -> list[str]:
    name = short_name(encoder)
    return [f"{name}_{column}" for column in columns]


def _covariate_table(data: Dataset, _: float) -> pd.DataFrame:
    if data.covariates.columns.empty:
        raise InputError("The model needs covariates. Give them in a manifest, or in a sheet beside the class folders.")
    return pd.get_dummies(data.covariates, prefix_sep="=", dtype=float)


#: By name: the kind of data that it needs, and the table it gives from a dataset and the lowest temperature that
#: counts.
PLAIN: dict[str, tuple[str | None, Callable[[Dataset, float], pd.DataFrame]]] = {
    "columns": ("table", lambda data, _: data.table),
    "angiosomes": ("thermograms", lambda data, lowest: angiosome_table(data.samples["item"], lowest)),
    "patterns": ("thermograms", lambda data, lowest: pattern_table(data.samples["item"], lowest)),
    "reference-ten": ("thermograms", lambda data, lowest: reference_table(data.samples["item"], lowest)),
    "covariates": (None, _covariate_table),
}
