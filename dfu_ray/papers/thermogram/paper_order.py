"""The thermogram paper's own order of steps, which leaks: prune, oversample, scale and rank on all subjects.

It is shown beside the in-fold figures, with both orders' scores on shuffled labels. It never becomes a model.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from imblearn.pipeline import Pipeline
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import scale

from dfu_ray.data.folds import Split, assign_folds, outer_folds, splits_of
from dfu_ray.encoders.features import Features
from dfu_ray.fitting.cross_validation import CrossValidation
from dfu_ray.fitting.pipeline import oversampler
from dfu_ray.jobs import each
from dfu_ray.papers.thermogram import printed as paper
from dfu_ray.papers.thermogram.rankings import (
    PREPARED,
    TOP_TEN_ROWS,
    TOP_TEN_SVM,
    fold_scores,
    ranks_from,
    record_rankings,
)
from dfu_ray.spec import Recipe
from dfu_ray.stats.metrics import auc
from dfu_ray.store.results import Row
from dfu_ray.study.run import Run

SHUFFLES = 5
# What is left for each fold to do, once everything else has been done on all subjects.
_LEFT = {"prune": None, "smote": False, "scale": False}


@dataclass(frozen=True)
class _Leaked:
    """The subjects and SMOTE's synthetic samples, pruned and scaled together. Real subjects keep their folds."""

    cv: CrossValidation
    folds: np.ndarray

    def top(self, ranks: np.ndarray, count: int, recipe: Recipe) -> Recipe:
        return recipe.but(columns=tuple(np.array(self.cv.features("angiosomes").names)[ranks <= count]), **_LEFT)


def _leak(cv: CrossValidation, folds: np.ndarray) -> _Leaked:
    kept = cv.candidates(PREPARED, Split(np.arange(len(cv.y)), np.arange(0)))
    steps = Pipeline([("impute", SimpleImputer(keep_empty_features=True)), ("balance", oversampler(cv.y, cv.seed))])
    tables = {}
    for encoder, columns in (("angiosomes", kept), ("reference-ten", slice(None))):
        features = cv.features(encoder)
        x, y = steps.fit_resample(features.values[:, columns], cv.y)
        tables[encoder] = Features.of(pd.DataFrame(scale(x), columns=np.array(features.names)[columns]))
    synthetic = np.resize(np.unique(folds), len(y) - len(folds))
    return _Leaked(
        cv.but(features=tables.__getitem__, y=y, groups=np.append(cv.groups, len(cv.y) + np.arange(len(synthetic)))),
        np.concatenate([folds, synthetic]),
    )


def _rows(leaked: _Leaked, ranks: dict[str, np.ndarray]) -> dict[str, Recipe]:
    """The paper's rows, with the SVM settings that it prints."""
    rows = {paper.TUNED_ALL: PREPARED.but(settings=paper.TUNED_ALL_SETTINGS, **_LEFT)}
    rows |= {paper.top_ten_row(method): leaked.top(ranks[method], 10, TOP_TEN_SVM) for method in paper.METHODS}
    rows[paper.REFERENCE_TEN] = TOP_TEN_SVM.but(encoder="reference-ten", **_LEFT)
    for (method, count), (settings, _) in paper.TUNED_KERNELS.items():
        rows[paper.tuned_row(method, count)] = leaked.top(ranks[method], count, PREPARED.but(settings=settings))
    return rows


def _mean_auc(cv: CrossValidation, recipe: Recipe, folds: np.ndarray) -> float:
    splits = splits_of(folds)
    logits = [fit.arrays["logits"] for fit in each(partial(cv.fit, recipe), splits)]
    return float(np.mean([auc(cv.y[one.test] == 1, z[:, 1]) for one, z in zip(splits, logits, strict=True)]))


def _in_fold_aucs(cv: CrossValidation, folds: np.ndarray) -> list[float]:
    return each(lambda recipe: _mean_auc(cv, recipe, folds), TOP_TEN_ROWS.values())


def _leaky_aucs(cv: CrossValidation, folds: np.ndarray) -> list[float]:
    leaked = _leak(cv, folds)
    scores = each(lambda split: fold_scores(PREPARED.but(**_LEFT), (leaked.cv, split)), splits_of(leaked.folds))
    ranks = ranks_from(np.mean(scores, axis=0))
    return each(lambda m: _mean_auc(leaked.cv, leaked.top(ranks[m], 10, TOP_TEN_SVM), leaked.folds), paper.METHODS)


def _add_shuffled(run: Run) -> None:
    groups, y = run.data.groups, run.cv.y
    label_of_group = y[np.unique(groups, return_index=True)[1]]
    cases = []
    for shuffle in range(1, SHUFFLES + 1):
        shuffled = np.random.default_rng([run.spec.seed, shuffle]).permutation(label_of_group)[groups]
        inputs = (run.cv.but(y=shuffled), assign_folds(shuffled, groups, len(run.first_folds), run.spec.seed))
        cases += [
            (shuffle, paper.IN_FOLD, partial(_in_fold_aucs, *inputs)),
            (shuffle, paper.LEAKY, partial(_leaky_aucs, *inputs)),
        ]
    aucs = run.runner.map(lambda case: case[2](), cases, run.progress.bar("Shuffled labels", len(cases)))
    for (shuffle, order, _), values in zip(cases, aucs, strict=True):
        run.add(
            "shuffled", pd.DataFrame({"row": list(TOP_TEN_ROWS), "order": order, "shuffle": shuffle, "auc": values})
        )


def add_paper_order(run: Run) -> None:
    (leaked,) = run.runner.map(lambda cv: _leak(cv, run.cohort.folds), [run.cv])
    cv, count = leaked.cv, len(leaked.folds)
    ranks = record_rankings(run, paper.LEAKY, PREPARED.but(**_LEFT), [(cv, one) for one in splits_of(leaked.folds)])
    names = [f"SMOTE row {number}" for number in range(1, count - len(run.data) + 1)]
    synthetic = pd.DataFrame({"sample": names, "group": names})
    samples = pd.concat([run.samples, synthetic], ignore_index=True)
    samples = samples.assign(label=np.array(run.data.classes)[cv.y], fold=leaked.folds)
    outer = outer_folds(cv.y, pd.factorize(samples["group"])[0], leaked.folds, run.spec.inner_folds, run.spec.seed)[:-1]
    rows = _rows(leaked, ranks)
    outcomes = run.runner.map(lambda recipe: each(partial(cv.outcome, [recipe]), outer), list(rows.values()))
    for (name, recipe), by_fold in zip(rows.items(), outcomes, strict=True):
        run.add_row(
            paper.leaky_row(name), Row(role="leaky", recipe=cv.catalogue.describe(recipe)), samples, outer, by_fold
        )
    _add_shuffled(run)
