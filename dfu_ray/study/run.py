"""A run in progress: what its steps share, and the rows and tables that they add to it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from dfu_ray.data.cohort import Cohort
from dfu_ray.data.dataset import Dataset
from dfu_ray.data.folds import OuterFold
from dfu_ray.engine.progress import Progress
from dfu_ray.engine.runner import Runner
from dfu_ray.fitting.cross_validation import CrossValidation, Outcome
from dfu_ray.report.tensorboard import Logs
from dfu_ray.spec import StudySpec
from dfu_ray.stats.comparison import prediction_columns
from dfu_ray.store.results import JointRows, Row


@dataclass
class Run:
    spec: StudySpec
    cohort: Cohort
    folds: list[OuterFold]
    #: All the data, for the final model.
    whole: OuterFold
    cv: CrossValidation
    runner: Runner
    progress: Progress
    logs: Logs
    rows: dict[str, Row] = field(default_factory=dict)
    #: By row, an outcome for each of `folds`.
    outcomes: dict[str, Sequence[Outcome]] = field(default_factory=dict)
    joint: JointRows | None = None
    #: What went otherwise than planned.
    notices: list[str] = field(default_factory=list)
    _parts: dict[str, list[pd.DataFrame]] = field(default_factory=lambda: defaultdict(list))

    @property
    def data(self) -> Dataset:
        return self.cohort.data

    @cached_property
    def samples(self) -> pd.DataFrame:
        """With the folds of the first repeat."""
        known = self.data.samples
        return known[["sample", "group", "label"]].assign(fold=self.cohort.folds).join(known.filter(["site"]))

    @property
    def first_folds(self) -> list[OuterFold]:
        return [fold for fold in self.folds if fold.repeat == 1]

    def held_out(self, row: str) -> pd.DataFrame:
        return self.table("predictions").query("row == @row")

    def add(self, table: str, lines: pd.DataFrame) -> None:
        self._parts[table].append(lines)

    def table(self, name: str) -> pd.DataFrame:
        return pd.concat(self._parts[name], ignore_index=True)

    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: self.table(name) for name in self._parts}

    def add_row(
        self, name: str, row: Row, samples: pd.DataFrame, folds: Sequence[OuterFold], outcomes: Sequence[Outcome]
    ) -> None:
        """Add a row with its held-out predictions."""
        self.rows[name], self.outcomes[name] = (
            row.model_copy(update={"balanced": any(one.is_balanced for one in outcomes)}),
            outcomes,
        )
        for fold, outcome in zip(folds, outcomes, strict=True):
            held_out = samples.iloc[fold.split.test][["sample", "group", "label"]]
            lines = held_out.assign(**prediction_columns(self.data.classes, outcome.predicted, outcome.p))
            lines.insert(0, "fold", fold.number)
            lines.insert(0, "row", name)
            self.add("predictions", lines.assign(repeat=fold.repeat) if self.spec.repeats > 1 else lines)
