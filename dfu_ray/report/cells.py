"""Numbers as people read them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

NAMES = {
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "precision": "Precision",
    "specificity": "Specificity",
    "f1": "F1",
    "auc": "AUC",
    "balanced_accuracy": "Balanced accuracy",
    "mcc": "MCC",
    "log_loss": "Log-loss",
    "brier": "Brier score",
    "calibration_slope": "Calibration slope",
    "calibration_intercept": "Calibration intercept",
    "kappa": "Weighted kappa",
    "mae": "Mean absolute error",
    "ppv": "PPV",
    "npv": "NPV",
}
ABSENT = "–"
#: A smaller difference in AUC does not matter.
NEGLIGIBLE = 0.02


def number(value: float, digits: int = 3) -> str:
    return ABSENT if pd.isna(value) else f"{value:z.{digits}f}"


def with_sd(mean: float, sd: float, digits: int = 3) -> str:
    return ABSENT if pd.isna(mean) else f"{mean:.{digits}f} ± {sd:.{digits}f}"


def span(line: Any) -> str:
    """An interval, rounded outwards so that it never shrinks to a point or past its own estimate."""
    low, high = np.floor(round(1000 * line["ci_low"], 6)), np.ceil(round(1000 * line["ci_high"], 6))
    return f"{number(low / 1000)} to {number(high / 1000)}"


def signed(line: Any) -> str:
    return f"{line['difference']:+z.3f} (95% interval {span(line)})"


def interval_columns(summary: pd.DataFrame, metrics: Sequence[str]) -> dict[str, float]:
    """For one line of a CSV file: each metric, and then the ends of their intervals."""
    ends = {f"{name}_{end}": summary.loc[name, end] for name in metrics for end in ("ci_low", "ci_high")}
    return summary.loc[list(metrics), "mean"].to_dict() | ends


@dataclass(frozen=True)
class Estimate:
    """A cell whose interval the page sets in smaller type."""

    value: str
    interval: str

    def __str__(self) -> str:
        return f"{self.value} ({self.interval})"


def with_interval(line: Any, centre: str = "mean") -> Estimate | str:
    return ABSENT if pd.isna(line[centre]) else Estimate(number(line[centre]), span(line))


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"
