"""From held-out predictions to the comparison of rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dfu_ray.stats.intervals import LEVEL, bootstrap, corrected_interval, corrected_p, holm
from dfu_ray.stats.metrics import measure, predictive_values

_BOUNDS = {"mcc": (-1, 1), "log_loss": (0, np.inf)}


def prediction_columns(classes: Sequence[str], predicted: np.ndarray, p: np.ndarray) -> dict[str, np.ndarray]:
    """`predicted` and each `p_<class>`."""
    return {"predicted": np.array(classes)[predicted]} | {f"p_{name}": p[:, at] for at, name in enumerate(classes)}


@dataclass(frozen=True)
class Scorer:
    """Scores tables that have `label`, `predicted` and each `p_<class>`."""

    classes: Sequence[str]
    positive: int | None
    prevalence: float | None = None

    def arrays(self, predictions: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The true classes, the predicted ones and the probabilities."""
        y, predicted = (pd.Index(self.classes).get_indexer(predictions[name]) for name in ("label", "predicted"))
        return y, predicted, predictions[[f"p_{name}" for name in self.classes]].to_numpy()

    def _measure(self, y: np.ndarray, predicted: np.ndarray, p: np.ndarray) -> dict[str, float]:
        figures = measure(y, predicted, p, self.positive)
        if self.prevalence and self.positive is not None:
            rates = (np.array(figures[name]) for name in ("sensitivity", "specificity"))
            values = predictive_values(next(rates), next(rates), self.prevalence)
            figures |= {name: float(value) for name, value in values.items()}
        return figures

    def by_fold(self, predictions: pd.DataFrame) -> pd.DataFrame:
        """A line for each row and fold, a column for each metric. Scores of different folds are never pooled."""
        parts = predictions.groupby(["row", "fold"], sort=False)
        figures = {key: self._measure(*self.arrays(part)) for key, part in parts}
        return pd.DataFrame.from_dict(figures, orient="index").rename_axis(["row", "fold"])

    def outside(self, row: str, predictions: pd.DataFrame) -> pd.DataFrame:
        """The comparison table for one model on one test set, with a percentile bootstrap over groups."""
        y, predicted, p = self.arrays(predictions)
        groups = pd.factorize(predictions["group"])[0]
        draws = pd.DataFrame(bootstrap(lambda rows: self._measure(y[rows], predicted[rows], p[rows]), groups))
        low, high = (draws.quantile((1 + side * LEVEL) / 2) for side in (-1, 1))
        table = pd.DataFrame(
            {"mean": self._measure(y, predicted, p), "sd": draws.std(), "ci_low": low, "ci_high": high}
        )
        return table.reset_index(names="metric").assign(row=row)[["row", "metric", *table.columns]]


def compare(by_fold: pd.DataFrame) -> pd.DataFrame:
    """row, metric, mean, sd, ci_low, ci_high."""
    lines = [
        (
            row,
            metric,
            scores.mean(),
            scores.std(),
            *np.clip(corrected_interval(scores.to_numpy()), *_BOUNDS.get(metric, (0, 1))),
        )
        for row, folds in by_fold.groupby("row", sort=False)
        for metric, scores in folds.items()
    ]
    return pd.DataFrame(lines, columns=["row", "metric", "mean", "sd", "ci_low", "ci_high"])


def paired_tests(by_fold: pd.DataFrame, rows: Sequence[str], against: str, metric: str) -> pd.DataFrame:
    """Each of `rows` against one row on the same folds, with Holm's adjustment over them all."""
    scores = by_fold[metric].unstack("row")
    differences = {row: (scores[row] - scores[against]).to_numpy() for row in rows if row != against}
    lines = [(row, against, metric, d.mean(), *corrected_interval(d), corrected_p(d)) for row, d in differences.items()]
    tests = pd.DataFrame(lines, columns=["row", "against", "metric", "difference", "ci_low", "ci_high", "p"])
    return tests.assign(p_holm=holm(tests["p"].to_numpy(float)))
