"""Numbers as people read them."""

from typing import Any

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
    "ppv": "PPV",
    "npv": "NPV",
}
ABSENT = "–"


def number(value: float, digits: int = 3) -> str:
    return ABSENT if pd.isna(value) else f"{value:z.{digits}f}"


def with_sd(mean: float, sd: float, digits: int = 3) -> str:
    return ABSENT if pd.isna(mean) else f"{mean:.{digits}f} ± {sd:.{digits}f}"


def with_interval(line: Any, centre: str = "mean") -> str:
    if pd.isna(line[centre]):
        return ABSENT
    return f"{number(line[centre])} ({number(line['ci_low'], 2)} to {number(line['ci_high'], 2)})"


def p_value(p: float) -> str:
    return "< 0.001" if p < 0.001 else f"{p:.3f}"
