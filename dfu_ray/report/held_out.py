"""One model's held-out predictions: a row of a study, or the exported model on new data."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from dfu_ray.report.cases import first_repeat
from dfu_ray.stats.comparison import Scorer, Scores, inflation_of
from dfu_ray.stats.risk import at_prevalence

# With more classes than this, a curve for each could not be read.
_MOST_CURVES = 6


@dataclass(frozen=True)
class HeldOut:
    #: Its exact name for CSV files, and its short one for people.
    row: str
    name: str
    predictions: pd.DataFrame
    scorer: Scorer
    #: Whether its probabilities are those for equally common classes.
    balanced: bool = False
    #: A line for each of the predictions.
    covariates: pd.DataFrame = field(default_factory=pd.DataFrame)
    sites: pd.Series | None = None

    @property
    def classes(self) -> list[str]:
        return list(self.scorer.classes)

    @cached_property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The true classes, the predicted ones and the probabilities."""
        return self.scorer.arrays(self.predictions)

    @cached_property
    def groups(self) -> np.ndarray:
        return pd.factorize(self.predictions["group"])[0]

    @property
    def inflation(self) -> float:
        return inflation_of(self.predictions)

    @property
    def once(self) -> pd.DataFrame:
        return first_repeat(self.predictions)

    @property
    def counted_in(self) -> str:
        """For the caption of anything that counts samples."""
        return " The counts are those of the first repeat." * ("repeat" in self.predictions)

    @property
    def risks(self) -> np.ndarray:
        """The probabilities at this data's own prevalence."""
        y, _, p = self.arrays
        return at_prevalence(p, y) if self.balanced else p

    @property
    def targets(self) -> list[int]:
        """The classes that get curves of their own: the positive one, or each against the rest."""
        present = np.unique(self.arrays[0]).tolist()
        chosen = present if self.scorer.positive is None else [self.scorer.positive]
        return chosen if len(present) > 1 and len(chosen) <= _MOST_CURVES else []

    @cached_property
    def scores(self) -> Scores:
        return self.scorer.score(self.predictions)

    def of_class(self, label: int) -> pd.DataFrame:
        """The metrics of one class against the rest."""
        return replace(self.scorer, positive=label, prevalence=None, ordered=False).score(self.predictions).summary
