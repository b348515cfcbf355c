"""The thermogram paper's rankings. Those averaged over folds are for reading, and choose no scored row's features."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from dfu_ray.data.feet import ANGIOSOMES, SIDES
from dfu_ray.data.folds import Split, assign_folds, splits_of
from dfu_ray.encoders.angiosomes import region_of
from dfu_ray.fitting.cross_validation import CrossValidation
from dfu_ray.jobs import each
from dfu_ray.papers.thermogram import printed as paper
from dfu_ray.registry import CONSENSUS_OF
from dfu_ray.selectors.base import ranks_of
from dfu_ray.selectors.consensus import consensus_scores
from dfu_ray.spec import Recipe
from dfu_ray.study.run import Run

PREPARED = Recipe(encoder="angiosomes", prune=0.95, smote=True, head="svm", calibration="temperature")
TOP_TEN_SVM = PREPARED.but(settings={"svm.gamma": 0.1, "svm.C": 1.0})
TOP_TEN_ROWS = {paper.top_ten_row(method): TOP_TEN_SVM.but(selector=method, top_k=10) for method in paper.METHODS}
# Each assigns the subjects to other folds, and starts the selectors from other random numbers.
SEEDS = 2

Fold = tuple[CrossValidation, Split]


def fold_scores(recipe: Recipe, fold: Fold) -> np.ndarray:
    """Methods x features: each of the four selectors' scores on one fold. A pruned feature scores 0."""
    cv, split = fold
    scores = np.zeros((len(CONSENSUS_OF), len(cv.features(recipe.encoder).names)))
    rankings = each(lambda method: cv.ranking(recipe.but(selector=method), split), CONSENSUS_OF)
    scores[:, cv.candidates(recipe, split)] = [ranking.arrays["scores"] for ranking in rankings]
    return scores


def ranks_from(scores: np.ndarray) -> dict[str, np.ndarray]:
    """Each method's ranks, and the consensus's, from methods x features scores."""
    with_consensus = dict(zip(CONSENSUS_OF, scores, strict=True)) | {"consensus": consensus_scores(list(scores))}
    return {method: ranks_of(one) for method, one in with_consensus.items()}


def record_rankings(run: Run, order: str, recipe: Recipe, folds: Sequence[Fold]) -> dict[str, np.ndarray]:
    """Rank on each fold, and add the tables `ranks`, `sparse_models` and `sparsity`. Returns the overall ranks."""
    by_fold = run.runner.map(partial(fold_scores, recipe), folds, run.progress.bar(f"Rankings, {order}", len(folds)))
    overall, each_fold = ranks_from(np.mean(by_fold, axis=0)), [ranks_from(scores) for scores in by_fold]
    names = folds[0][0].features(recipe.encoder).names
    for method, ranks in overall.items():
        spread = np.array([one[method] for one in each_fold])
        low, high = np.quantile(spread, (0.25, 0.75), axis=0)
        table = {
            "feature": names,
            "region": list(map(region_of, names)),
            "rank": ranks,
            "rank_q1": low,
            "rank_q3": high,
        }
        table |= {"top_ten_share": (spread <= 10).mean(axis=0), "rankings": len(folds)}
        run.add("ranks", pd.DataFrame({"order": order, "method": method} | table))
    for number, (cv, split) in enumerate(folds[: len(run.first_folds)], 1):
        for method in CONSENSUS_OF:
            arrays = cv.ranking(recipe.but(selector=method), split).arrays
            where = {"order": order, "method": method, "fold": number}
            if "kept" in arrays:
                figures = {
                    "sparse_rate": 1 - arrays["kept"].mean(),
                    "accuracy": (arrays["predicted"] == cv.y[split.test]).mean(),
                }
                run.add("sparse_models", pd.DataFrame([where | figures | {"features": len(arrays["kept"])}]))
            if (sparsity := arrays.get("history/sparsity")) is not None:
                run.add(
                    "sparsity", pd.DataFrame(where | {"epoch": np.arange(1, len(sparsity) + 1), "sparsity": sparsity})
                )
    return overall


def add_rankings(run: Run) -> None:
    folds: list[Fold] = [(run.cv, one.split) for one in run.folds]
    for seed in range(run.spec.seed + run.spec.repeats, run.spec.seed + SEEDS) if not run.spec.leave_site_out else ():
        numbers = assign_folds(run.cv.y, run.data.groups, len(run.first_folds), seed)
        folds += [(run.cv.but(seed=seed), split) for split in splits_of(numbers)]
    record_rankings(run, paper.IN_FOLD, PREPARED, folds)


def add_control_means(run: Run) -> None:
    """Table 1: each angiosome's mean temperature over the feet of the negative class, by source."""
    features, samples = run.cv.features("angiosomes"), run.data.samples
    table = pd.DataFrame(features.values, columns=features.names)[samples["label"] != run.data.positive]
    for source, subjects in table.groupby(samples["source"]):
        for region in ANGIOSOMES:
            means = pd.concat([subjects[f"{side}_{region}_mean"] for side in SIDES])
            line = {
                "source": source,
                "angiosome": region,
                "feet": means.count(),
                "mean": means.mean(),
                "sd": means.std(),
            }
            run.add("control_means", pd.DataFrame([line]))
