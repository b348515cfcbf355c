"""From held-out predictions to the comparison of rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from dfu_ray.stats.agreement import agreement, agreement_influences
from dfu_ray.stats.influence import Design, Influence, influences
from dfu_ray.stats.intervals import CROSS_VALIDATED, Interval, holm, interval, paired_test, predictive_interval
from dfu_ray.stats.metrics import measure, predictive_values
from dfu_ray.stats.risk import calibration_line


def prediction_columns(classes: Sequence[str], predicted: np.ndarray, p: np.ndarray) -> dict[str, np.ndarray]:
    """`predicted` and each `p_<class>`."""
    return {"predicted": np.array(classes)[predicted]} | {f"p_{name}": p[:, at] for at, name in enumerate(classes)}


@dataclass(frozen=True)
class Scores:
    """One row's metrics. `summary` has `mean`, `sd`, `ci_low` and `ci_high` for each."""

    by_fold: pd.DataFrame
    influences: dict[str, Influence]
    summary: pd.DataFrame
    repeats: int = 1


def fold_keys(predictions: pd.DataFrame) -> np.ndarray:
    """A number for each fold of each repeat. Without folds, the samples are one."""
    columns = [name for name in ("repeat", "fold") if name in predictions]
    return predictions.groupby(columns).ngroup().to_numpy() if columns else np.zeros(len(predictions), int)


@dataclass(frozen=True)
class Scorer:
    """Scores tables that have `group`, `label`, `predicted` and each `p_<class>`."""

    classes: Sequence[str]
    positive: int | None
    prevalence: float | None = None
    #: Whether the classes are grades, from the lowest to the highest.
    ordered: bool = False

    def arrays(self, predictions: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The true classes, the predicted ones and the probabilities."""
        y, predicted = (pd.Index(self.classes).get_indexer(predictions[name]) for name in ("label", "predicted"))
        return y, predicted, predictions[[f"p_{name}" for name in self.classes]].to_numpy()

    def _measure(self, y: np.ndarray, predicted: np.ndarray, p: np.ndarray) -> dict[str, float]:
        return measure(y, predicted, p, self.positive) | (agreement(y, predicted) if self.ordered else {})

    def score(self, predictions: pd.DataFrame, pooled: bool = False) -> Scores:
        """Means over any folds, unless they are `pooled`. Where there is one figure, `sd` is its standard error."""
        inflation, crossed = inflation_of(predictions), "fold" in predictions and not pooled
        folds, groups = fold_keys(predictions) * crossed, predictions["group"].to_numpy()
        y, predicted, p = arrays = self.arrays(predictions)
        by_fold = pd.DataFrame([self._measure(*_within(arrays, folds == fold)) for fold in np.unique(folds)])
        swayed = influences(design := Design(groups, folds), *arrays, self.positive)
        swayed |= agreement_influences(design, y, predicted) if self.ordered else {}
        means = by_fold.mean().to_dict()
        ends = {name: interval(name, means[name], swayed[name], inflation) for name in means}
        if self.prevalence and self.positive is not None:
            ends |= _predictive_intervals(means, ends, self.prevalence)
            # Bayes' rule is not linear, so the mean of the folds' values would not follow from the rates shown.
            means |= predictive_values(means["sensitivity"], means["specificity"], self.prevalence)
            by_fold = by_fold.assign(**predictive_values(by_fold.sensitivity, by_fold.specificity, self.prevalence))
        sd = by_fold.std() if crossed else {name: np.sqrt(one.variance) for name, one in swayed.items()}
        lines = {name: (mean, sd.get(name, np.nan), *ends[name]) for name, mean in means.items()}
        if self.positive is not None:
            lines |= calibration_line(
                y == self.positive, p[:, self.positive], groups, fold_keys(predictions), inflation
            )
        summary = pd.DataFrame.from_dict(lines, "index", float, ["mean", "sd", "ci_low", "ci_high"])
        return Scores(by_fold, swayed, summary.where(summary["mean"].notna(), axis=0), repeats_of(predictions))


def inflation_of(predictions: pd.DataFrame) -> float:
    return CROSS_VALIDATED if "fold" in predictions else 1


def repeats_of(predictions: pd.DataFrame) -> int:
    return predictions["repeat"].nunique() if "repeat" in predictions else 1


def _within(arrays: tuple[np.ndarray, ...], chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    y, predicted, p = (array[chosen] for array in arrays)
    return y, predicted, p


def _predictive_intervals(means: dict[str, float], ends: dict[str, Interval], prevalence: float) -> dict[str, Interval]:
    rates = [(means[name], ends[name]) for name in ("sensitivity", "specificity")]
    missed, alarmed = ((1 - mean, (1 - high, 1 - low)) for mean, (low, high) in rates)
    return {
        "ppv": predictive_interval(rates[0], alarmed, prevalence),
        "npv": predictive_interval(rates[1], missed, 1 - prevalence),
    }


def compare(rows: Mapping[str, Scores]) -> pd.DataFrame:
    """row, metric, mean, sd, ci_low, ci_high."""
    return pd.concat({row: scores.summary for row, scores in rows.items()}, names=["row", "metric"]).reset_index()


def paired_tests(rows: Mapping[str, Scores], tested: Sequence[str], against: str, metric: str) -> pd.DataFrame:
    """Each of `tested` against one row on the same folds, with Holm's adjustment over them all."""
    lines = []
    for row in (row for row in tested if row != against):
        differences = (rows[row].by_fold[metric] - rows[against].by_fold[metric]).to_numpy()
        influence = rows[row].influences[metric] - rows[against].influences[metric]
        lines.append(
            (row, against, metric, np.nanmean(differences), *paired_test(differences, influence, 1, rows[row].repeats))
        )
    tests = pd.DataFrame(lines, columns=["row", "against", "metric", "difference", "ci_low", "ci_high", "p"])
    return tests.assign(p_holm=holm(tests["p"].to_numpy(float)))
