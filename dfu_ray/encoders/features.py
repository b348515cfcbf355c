"""A feature matrix."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from dfu_ray.data.variables import is_yes_no
from dfu_ray.store.files import digest


@dataclass(frozen=True, eq=False)
class Features:
    """A line for each sample. `tokens` says for each column which of an encoder's tokens it belongs to."""

    values: np.ndarray
    names: list[str]
    tokens: np.ndarray
    #: For each column that stands for one level of a category, that category.
    categories: dict[str, str] = field(default_factory=dict)

    @cached_property
    def key(self) -> str:
        return digest(self.values, self.tokens)

    @classmethod
    def of(cls, table: pd.DataFrame, known: Mapping[str, Sequence[str]] | None = None) -> Features:
        """Yes and no become 1 and 0, and any other category a column for each level: its own, or the `known` ones."""
        numbers, blocks, owners = table.select_dtypes("number"), dict[str, pd.Series](), dict[str, str]()
        for name, cells in table.select_dtypes(exclude="number").items():
            own = (known or {}).get(name) or sorted(cells.dropna().unique())
            wanted = {name: "yes"} if is_yes_no(own) else {f"{name}={level}": level for level in own}
            blocks |= {column: (cells == level).astype(float).where(cells.notna()) for column, level in wanted.items()}
            owners |= {column: name for column in wanted if column != name}
        table = pd.concat([numbers, pd.DataFrame(blocks, table.index)], axis=1) if blocks else numbers
        return cls(table.to_numpy(np.float64), list(table.columns), np.zeros(table.shape[1], np.int64), owners)

    @classmethod
    def of_tokens(cls, label: str, embeddings: np.ndarray) -> Features:
        """From n x tokens x width embeddings."""
        samples, tokens, width = embeddings.shape
        names = column_names(label, range(tokens * width))
        return cls(embeddings.reshape(samples, -1), names, np.repeat(np.arange(tokens), width))

    @classmethod
    def side_by_side(cls, parts: Sequence[Features]) -> Features:
        if len(parts) == 1:
            return parts[0]
        return cls(
            np.hstack([part.values for part in parts]),
            [name for part in parts for name in part.names],
            np.concatenate([part.tokens for part in parts]),
            {column: owner for part in parts for column, owner in part.categories.items()},
        )


def column_names(label: str, columns: Iterable[int]) -> list[str]:
    return [f"{label}_{column}" for column in columns]
