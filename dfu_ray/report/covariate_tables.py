"""Results by subgroup, and among subjects of similar age."""

import re
from collections.abc import Iterator

import pandas as pd

from dfu_ray.report.cells import number, with_interval
from dfu_ray.report.tables import Table
from dfu_ray.report.view import View
from dfu_ray.stats.subgroups import FEWEST, YEARS, accuracy, auc_at_similar_age, auc_within_folds, subgroups

# Pairs grow with the square of the samples.
_MOST_PAIRED = 10_000


def _held_out(view: View, row: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The row's predictions, and their samples' covariates."""
    predictions = view.held_out(row).reset_index(drop=True)
    covariates = view.results.tables["covariates"].set_axis(view.folds["sample"])
    return predictions, covariates[~covariates.index.duplicated()].loc[predictions["sample"]].reset_index(drop=True)


def _figures(view: View, predictions: pd.DataFrame) -> dict[str, float]:
    y, predicted, p = view.scorer.arrays(predictions)
    area = auc_within_folds(y, p, predictions["fold"].to_numpy())
    counts = {f"n_{name}": (y == at).sum() for at, name in enumerate(view.results.classes)}
    return {"samples": len(y), **accuracy(y == predicted, predictions["group"].to_numpy()), "auc": area, **counts}


def _by_subgroup(view: View, rows: list[str]) -> Iterator[Table]:
    lines = []
    for row in rows:
        predictions, covariates = _held_out(view, row)
        lines += [
            {"row": row, "covariate": name, "subgroup": subgroup} | _figures(view, part)
            for name, values in covariates.items()
            for subgroup, part in predictions.groupby(subgroups(values))
            if len(part) >= FEWEST
        ]
    if lines:
        table = pd.DataFrame(lines)
        shown = table[["row", "covariate", "subgroup"]].rename(columns=str.capitalize)
        shown["Samples by class"] = [", ".join(map(str, line)) for line in table.filter(regex="^n_").to_numpy()]
        shown["Accuracy"] = [with_interval(line, "accuracy") for line in lines]
        caption = (
            f"Held-out results in each subgroup of {FEWEST} samples or more, with a 95% interval. The "
            f"classes are {', '.join(view.results.classes)}. AUC compares samples of one fold."
        )
        yield Table("by_subgroup", caption, table, shown.assign(AUC=table["auc"].map(number)))


def _at_similar_age(view: View, rows: list[str]) -> Iterator[Table]:
    numeric = view.results.tables["covariates"].select_dtypes("number")
    age = next((name for name in numeric if re.match(r"age(?![a-z])", name.casefold())), None)
    if age is None or (positive := view.results.positive) is None:
        return
    lines, paired = [], min(len(view.folds), _MOST_PAIRED)
    for row in rows:
        predictions, covariates = (one.sample(paired, random_state=0) for one in _held_out(view, row))
        (y, _, p), groups = view.scorer.arrays(predictions), pd.factorize(predictions["group"])[0]
        ages, folds = covariates[age].to_numpy(float), predictions["fold"].to_numpy()
        lines.append({"row": row} | auc_at_similar_age(y == positive, p[:, positive], ages, folds, groups))
    table = pd.DataFrame(lines)
    shown = table[["row", "pairs", "positives", "negatives"]].rename(columns=str.capitalize)
    caption = (
        f"AUC among pairs of a positive and a negative that share a fold and are at most {YEARS} years apart, with a "
        "95% interval. Age differs a little even within these pairs: compare with the covariates' row."
    )
    if paired < len(view.folds):
        caption += f" The pairs come from a random {paired:,} of the samples."
    yield Table("similar_age", caption, table, shown.assign(AUC=[with_interval(line, "auc") for line in lines]))


def covariate_tables(view: View) -> list[Table]:
    """For the best row and the exported one; at similar ages, also for the rows that use covariates."""
    if "covariates" not in view.results.tables:
        return []
    rows = [view.best, *([view.summary.model.row] if view.summary.model else [])]
    with_covariates = list(dict.fromkeys([*rows, *view.rows("covariates")]))
    return [*_by_subgroup(view, list(dict.fromkeys(rows))), *_at_similar_age(view, with_covariates)]
