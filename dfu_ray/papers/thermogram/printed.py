"""The thermogram paper's printed figures, and the names of the rows that answer to them."""

from pathlib import Path

import pandas as pd

from dfu_ray.spec import Value

IN_FOLD, LEAKY = "in-fold", "leaky"
METHODS = {
    "lasso": "LASSO",
    "forest": "random forest",
    "concrete": "concrete dropout",
    "variational": "variational dropout",
    "consensus": "consensus",
}
ALL_FEATURES = "all features + SVM"
TUNED_ALL = "all features + tuned SVM"
REFERENCE_TEN = "reference 18's ten + SVM"


def top_ten_row(method: str) -> str:
    return f"{METHODS[method]} top 10 + SVM"


def tuned_row(method: str, count: int) -> str:
    return f"{METHODS[method]} top {count} + tuned SVM"


def leaky_row(row: str) -> str:
    return f"{row} ({LEAKY})"


#: Mean and SD in °C, of the database's controls and of the authors' private ones.
TABLE_1 = {
    "MPA": (25.8, 1.4, 25.0, 3.0),
    "LPA": (25.7, 1.3, 24.5, 3.1),
    "MCA": (26.4, 1.3, 24.5, 2.5),
    "LCA": (26.1, 1.4, 24.5, 2.6),
}


def table_3() -> pd.DataFrame:
    return pd.read_csv(Path(__file__).with_name("table3.csv"), index_col="rank")


#: Each feature, and the rank that all four methods put it under.
TABLE_4 = {
    "R_LPA_min": 10,
    "R_MCA_std": 20,
    **dict.fromkeys(("Foot_ETD", "LPA_ETD", "L_MCA_std", "L_kurtosis"), 30),
    **dict.fromkeys(("L_LPA_std", "R_kurtosis", "R_LCA_std", "R_LCA_kurtosis"), 50),
}
TABLE_A1 = {
    "MPA": ["R_MPA_HSE", "L_MPA_skew"],
    "LPA": ["R_LPA_min", "LPA_ETD", "L_LPA_std", "R_LPA_std"],
    "MCA": ["R_MCA_std", "L_MCA_std"],
    "LCA": ["R_LCA_std", "R_LCA_kurtosis", "LCA_ETD"],
    "Foot": ["Foot_ETD", "L_kurtosis", "R_kurtosis"],
}

Printed = dict[str, tuple[float, float | None]]


def _scores(*figures: float) -> Printed:
    metrics = ("accuracy", "precision", "sensitivity", "f1")
    return {metric: (figures[2 * at], figures[2 * at + 1]) for at, metric in enumerate(metrics)}


TUNED_ALL_SETTINGS: dict[str, Value] = {"svm.gamma": 0.0035, "svm.C": 7.743}
TABLE_5 = {TUNED_ALL: _scores(0.9099, 0.0613, 0.9473, 0.0705, 0.8535, 0.1016, 0.8965, 0.0837)}
TABLE_6 = {
    top_ten_row("lasso"): _scores(0.8975, 0.073, 0.9533, 0.079, 0.8361, 0.130, 0.8908, 0.107),
    top_ten_row("forest"): _scores(0.8893, 0.070, 0.9703, 0.080, 0.8033, 0.118, 0.8789, 0.103),
    top_ten_row("concrete"): _scores(0.9098, 0.069, 0.9808, 0.057, 0.8361, 0.131, 0.9027, 0.104),
    top_ten_row("variational"): _scores(0.8934, 0.054, 0.9615, 0.049, 0.8197, 0.104, 0.8850, 0.081),
    top_ten_row("consensus"): _scores(0.9057, 0.066, 0.9626, 0.052, 0.8442, 0.135, 0.8995, 0.102),
    REFERENCE_TEN: _scores(0.7951, 0.075, 0.8750, 0.136, 0.6885, 0.089, 0.7706, 0.103),
}
#: From the discussion: for a method and a number of features, the SVM's settings and its F1.
TUNED_KERNELS: dict[tuple[str, int], tuple[dict[str, Value], float]] = {
    ("lasso", 10): ({"svm.kernel": "poly", "svm.degree": 3, "svm.gamma": 0.1, "svm.C": 2.2}, 0.89),
    ("concrete", 10): ({"svm.gamma": 0.3, "svm.C": 3.8}, 0.90),
    ("lasso", 50): ({"svm.gamma": 0.06, "svm.C": 1.2}, 0.91),
    ("concrete", 50): ({"svm.gamma": 0.04, "svm.C": 1.5}, 0.87),
}
#: Each sparse model's share of dropped features and its own accuracy. Some are given only roughly.
SPARSE_MODELS = {"lasso": (0.44, 0.90), "concrete": (0.50, 0.891), "variational": (0.60, 0.857)}
