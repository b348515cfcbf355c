"""What the CKB paper leaves open, on real photographs: python -m benchmarks.banks --data FOLDER

Does bank size matter, does CKB beat simpler heads with and without class imbalance, and what does add_class cost?
Every head gets the same scaled embeddings and grouped folds, and calls the class with its largest logit.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import t
from sklearn.preprocessing import StandardScaler

from dfu_ray.data.folds import Split, assign_folds, splits_of
from dfu_ray.data.read import read_labelled
from dfu_ray.encoders.encoder import Encoders
from dfu_ray.encoders.encoding import encode, picture_encoders
from dfu_ray.encoders.plain import USUAL
from dfu_ray.registry import estimator_class
from dfu_ray.spec import Reading
from dfu_ray.stats.metrics import measure

SEEDS, FOLDS, RARE_SHARE = 3, 5, 0.2
PAPER = "CKB, 64 units (the paper's)"
SOFT: dict[str, Any] = {"pooling": "logmeanexp"}
BARE = SOFT | {"projection": False, "start": "clusters"}
HEADS: dict[str, tuple[str, dict[str, Any]]] = {
    PAPER: ("ckb", {}),
    "CKB, 1 unit": ("ckb", {"bank_size": 1}),
    "64 units, log-mean-exp": ("ckb", SOFT),
    "that, from clusters": ("ckb", SOFT | {"start": "clusters"}),
    "that, contrast among units": ("ckb", SOFT | {"unit_contrast": 1.0}),
    "that, contrast among samples": ("ckb", SOFT | {"sample_contrast": 1.0}),
    **{f"no projection, {size} from clusters": ("ckb", BARE | {"bank_size": size}) for size in (1, 8, 64)},
    "MLP": ("mlp", {}),
    "logistic, C = 1": ("logistic", {}),
    "logistic, C = 0.01": ("logistic", {"C": 0.01}),
}
Line = dict[str, Any]


def make(head: str, settings: dict[str, Any], random_state: int) -> Any:
    return estimator_class(head)(**settings | ({} if head == "logistic" else {"random_state": random_state}))


def _figures(head: Any, x: np.ndarray, y: np.ndarray) -> dict[str, float]:
    return measure(y, head.predict(x), head.predict_proba(x), None)


def _imbalanced(rows: np.ndarray, y: np.ndarray, seed: int) -> np.ndarray:
    """The training rows, with a fifth of those of the rarer half of the classes."""
    counts = np.bincount(y[rows])
    rare = np.isin(y[rows], np.argsort(counts)[: len(counts) // 2])
    return rows[~rare | (np.random.default_rng(seed).random(len(rows)) < RARE_SHARE)]


def compare_heads(x: np.ndarray, y: np.ndarray, split: Split, seed: int) -> list[Line]:
    lines = []
    for case, rows in (("as it is", split.train), ("imbalanced", _imbalanced(split.train, y, seed))):
        scaled = StandardScaler().fit(x[rows]).transform(x)
        for name, (head, settings) in HEADS.items():
            fitted = make(head, settings, random_state=seed).fit(scaled[rows], y[rows])
            lines.append({"head": name, "case": case} | _figures(fitted, scaled[split.test], y[split.test]))
    return lines


def add_each_class(x: np.ndarray, y: np.ndarray, split: Split, seed: int) -> list[Line]:
    lines = []
    for name, settings in (("the paper's", {}), ("no projection", BARE | {"bank_size": 8})):
        for new in np.unique(y):
            known = split.train[y[split.train] != new]
            scaled = StandardScaler().fit(x[known]).transform(x)
            earlier = make("ckb", settings, random_state=seed).fit(scaled[known], y[known])
            for way, learn in (("added", earlier.add_class), ("afresh", make("ckb", settings, random_state=seed).fit)):
                start = time.perf_counter()
                head = learn(scaled[split.train], y[split.train])
                seconds, right = time.perf_counter() - start, head.predict(scaled[split.test]) == y[split.test]
                figures = {"accuracy": right.mean(), "recall": right[y[split.test] == new].mean(), "seconds": seconds}
                lines.append({"banks": name, "new": new, "way": way} | figures)
    return lines


def _over_folds(work: Any, x: np.ndarray, y: np.ndarray, groups: np.ndarray) -> pd.DataFrame:
    splits = {
        (seed, fold): split
        for seed in range(SEEDS)
        for fold, split in enumerate(splits_of(assign_folds(y, groups, FOLDS, seed)))
    }
    parts = Parallel(-1)(delayed(work)(x, y, split, seed) for (seed, _), split in splits.items())
    return pd.concat(dict(zip(splits, map(pd.DataFrame, parts), strict=True)), names=["seed", "fold"]).droplevel(2)


def _with_interval(by_fold: pd.Series) -> str:
    """The mean, and the mean over the seeds of the ends of Nadeau and Bengio's interval."""
    error = by_fold.groupby("seed").std().mean() * np.sqrt(1 / FOLDS + 1 / (FOLDS - 1))
    low, high = t.interval(0.95, FOLDS - 1, by_fold.mean(), error) if error else (0, 0)
    return f"{by_fold.mean():+.3f} ({low:+.2f} to {high:+.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="photographs of three classes or more")
    parser.add_argument("--classes")
    options = parser.parse_args()
    data = read_labelled([options.data], Reading(classes=options.classes))
    (features,) = encode(data, picture_encoders(Encoders()[USUAL["photographs"]].parts)).values()
    inputs = features.values, data.y, data.groups
    for case, lines in _over_folds(compare_heads, *inputs).groupby("case"):
        by_head = lines.groupby("head", sort=False)
        table, paper = by_head[["accuracy", "balanced_accuracy", "auc"]].mean(), by_head.get_group(PAPER)
        table["balanced accuracy, less the paper's"] = [
            _with_interval(one["balanced_accuracy"] - paper["balanced_accuracy"]) for _, one in by_head
        ]
        print(f"\nTraining data {case}\n{table.round(3).to_string()}")
    added = _over_folds(add_each_class, *inputs)
    added["new"] = np.array(data.classes)[added["new"]]
    print(f"\nadd_class\n{added.groupby(['banks', 'new', 'way']).mean().unstack().round(3).to_string()}")


if __name__ == "__main__":
    main()
