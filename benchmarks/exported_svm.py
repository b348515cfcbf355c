"""What an SVM loses when made-up points replace its support vectors: python -m benchmarks.exported_svm"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from benchmarks.inputs import CLASSES
from benchmarks.run import DATA
from dfu_ray.data.cohort import Cohort, load_cohort
from dfu_ray.data.folds import Split, splits_of
from dfu_ray.data.schema import Schema
from dfu_ray.encoders.encoder import Encoders
from dfu_ray.encoders.encoding import encode, made_fast, picture_encoders
from dfu_ray.fitting.pipeline import pipeline
from dfu_ray.heads.svm import SVMClassifier
from dfu_ray.search.defaults import STRONG_ON_CPU
from dfu_ray.spec import StudySpec
from dfu_ray.stats.metrics import measure

#: Pairs of C and relative_gamma, from a wide kernel to a narrow one.
SETTINGS = ((4, 0.5), (20, 2), (10, 5))


def change_in_auc(x: np.ndarray, y: np.ndarray, split: Split, c: float, gamma: float) -> float:
    head, train, test = SVMClassifier(C=c, relative_gamma=gamma), split.train, split.test
    steps = pipeline(head, y[train], scale=True, balance=False, seed=0).fit(x[train], y[train])

    def auc() -> float:
        return measure(y[test], steps.predict(x[test]), steps.predict_proba(x[test]), None)["auc"]

    fitted = auc()
    head.forget_samples(steps[:2].transform(x[train]))
    return auc() - fitted


def _features(cohort: Cohort, *names: str) -> Iterator[tuple[str, np.ndarray]]:
    for name in names:
        encoder, data = Encoders()[name], cohort.data
        embedded = encode(data, made_fast(picture_encoders(encoder.parts)))
        yield name, encoder.features(data, Schema(kind=data.kind), embedded).values


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=Path, default=DATA / "azh")
    parser.add_argument("--thermograms", type=Path, default=DATA / "inaoe")
    options, changes = parser.parse_args(), {}
    for spec, names in (
        (StudySpec(data=(options.photos,), classes=CLASSES), [STRONG_ON_CPU]),
        (StudySpec(data=(options.thermograms,)), ["patterns", "angiosomes", "reference-ten"]),
    ):
        cohort = load_cohort(spec)
        for name, x in _features(cohort, *names):
            for c, gamma in SETTINGS:
                folds = (delayed(change_in_auc)(x, cohort.data.y, one, c, gamma) for one in splits_of(cohort.folds))
                changes[name, f"C {c}, relative_gamma {gamma}"] = np.mean(Parallel(-1)(folds))
    print(pd.Series(changes).unstack(sort=False).round(3).to_string())


if __name__ == "__main__":
    main()
