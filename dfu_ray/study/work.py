"""A study in progress: what its steps share, and the result tables that they add to."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from dfu_ray.data.dataset import Dataset
from dfu_ray.data.folds import Nest
from dfu_ray.fitting.lab import Lab, Outcome
from dfu_ray.report.board import Board
from dfu_ray.spec import StudySpec
from dfu_ray.stats.comparison import prediction_columns
from dfu_ray.study.progress import Progress
from dfu_ray.study.runner import Runner


@dataclass
class Work:
    spec: StudySpec
    data: Dataset
    folds: np.ndarray
    #: A nest for each outer fold, then the one for all the data.
    nests: list[Nest]
    lab: Lab
    runner: Runner
    progress: Progress
    board: Board
    #: For each row of the comparison: its role, its recipe in words, and its family.
    rows: dict[str, dict[str, Any]] = field(default_factory=dict)
    _parts: dict[str, list[pd.DataFrame]] = field(default_factory=lambda: defaultdict(list))

    @property
    def outer(self) -> list[Nest]:
        return self.nests[:-1]

    @cached_property
    def samples(self) -> pd.DataFrame:
        return self.data.samples[["sample", "group", "label"]].assign(fold=self.folds)

    def add(self, table: str, lines: pd.DataFrame) -> None:
        self._parts[table].append(lines)

    def table(self, name: str) -> pd.DataFrame:
        return pd.concat(self._parts[name], ignore_index=True)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: self.table(name) for name in self._parts}

    def add_row(
        self,
        name: str,
        role: str,
        recipe: str,
        samples: pd.DataFrame,
        nests: Sequence[Nest],
        outcomes: Sequence[Outcome],
    ) -> None:
        """Add a row's held-out predictions."""
        self.rows[name] = {"role": role, "recipe": recipe}
        for nest, outcome in zip(nests, outcomes, strict=True):
            held_out = samples.iloc[nest.outer.test][["fold", "sample", "group", "label"]]
            lines = held_out.assign(**prediction_columns(self.data.classes, outcome.predicted, outcome.p))
            lines.insert(0, "row", name)
            self.add("predictions", lines)
