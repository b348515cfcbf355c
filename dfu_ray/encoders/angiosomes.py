"""The thermogram paper's 187 features."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from dfu_ray.data.feet import ANGIOSOMES, SIDES, Feet

# Table 2's temperature classes, and Table 1's means of the database's controls.
EDGES = np.array([18, 22, 26, 27, 28, 29, 30, 31, 32, 33, 37])
CLASSMARKS = (EDGES[:-1] + EDGES[1:]) / 2
CONTROL_MEANS = {"MPA": 25.8, "LPA": 25.7, "MCA": 26.4, "LCA": 26.1}

STATISTICS = ["mean", "std", "min", "max", "skew", "kurtosis", *(f"NTR_C{n}" for n in range(1, 11)), "HSE", "ET"]


def _moments(t: np.ndarray) -> list[float]:
    if not t.size:
        return [np.nan] * 6
    mean, std = t.mean(), t.std()
    z = (t - mean) / std if std > 1e-9 else np.full(1, np.nan)
    squares = z * z
    return [mean, std, t.min(), t.max(), (squares * z).mean(), (squares * squares).mean() - 3]


def _classes(t: np.ndarray) -> list[float]:
    """NTR of each class, HSE and ET."""
    counts = np.bincount(np.searchsorted(EDGES, t, side="right"), minlength=len(EDGES) + 1)[1:-1]
    if not counts.any():
        return [np.nan] * 12
    mode = counts.argmax()
    around = slice(max(mode - 1, 0), mode + 2)
    estimate = counts[around] @ CLASSMARKS[around] / counts[around].sum()
    return [*counts / counts.sum(), abs(CLASSMARKS[mode] - estimate), estimate]


def subject_features(feet: Feet, lowest: float) -> dict[str, float]:
    """Only pixels above `lowest` °C count. A missing foot or an empty angiosome gives NaN."""
    features: dict[str, float] = {}
    for side in SIDES:
        foot = feet.get(side)
        for region in (*ANGIOSOMES, None):
            matrix = np.empty(0) if foot is None else foot.angiosomes[region] if region else foot.celsius
            t = matrix[matrix > lowest]
            prefix = f"{side}_{region}" if region else side
            features |= {f"{prefix}_{name}": v for name, v in zip(STATISTICS, _moments(t) + _classes(t), strict=True)}
    for region in ANGIOSOMES:
        features[f"{region}_ETD"] = abs(features[f"L_{region}_ET"] - features[f"R_{region}_ET"])
    features["Foot_ETD"] = abs(features["L_ET"] - features["R_ET"])
    for side in SIDES:
        changes = [abs(features[f"{side}_{region}_mean"] - control) for region, control in CONTROL_MEANS.items()]
        features[f"{side}_TCI"] = sum(changes) / len(changes)
    return features


def angiosome_table(subjects: Iterable[Feet], lowest: float) -> pd.DataFrame:
    return pd.DataFrame([subject_features(feet, lowest) for feet in subjects])


# The ten features of the paper's reference 18, whose classes C1 to C4 (28 to 32 °C) are C5 to C8 here.
REFERENCE_TEN = ["TCI", "NTR_C8", "NTR_C7", "MPA_mean", "LPA_mean", "LPA_ET", "LCA_mean", "max", "NTR_C6", "NTR_C5"]


def reference_table(subjects: Iterable[Feet], lowest: float) -> pd.DataFrame:
    """Each of `REFERENCE_TEN` as the mean of both feet."""
    table = angiosome_table(subjects, lowest)
    return pd.DataFrame({name: table[[f"{side}_{name}" for side in SIDES]].mean(axis=1) for name in REFERENCE_TEN})


def region_of(feature: str) -> str:
    return next((region for region in ANGIOSOMES if region in feature.split("_")), "Foot")
