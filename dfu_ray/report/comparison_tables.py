"""The tables that every study has."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from dfu_ray.report.cells import NAMES, number, p_value, with_interval
from dfu_ray.report.tables import Table
from dfu_ray.report.view import MAIN_METRIC, View
from dfu_ray.stats.comparison import Scorer, compare
from dfu_ray.stats.metrics import by_class

_HARDEST = 15


def best_cells(view: View, rows: Sequence[str], headings: dict[str, str]) -> set[tuple[int, str]]:
    """For each metric in `headings`, the best of the honest models among `rows`."""
    means = view.scores["mean"].unstack().loc[[row for row in rows if row in view.rows("model")]]
    best = {metric: means[metric].min() if metric == "log_loss" else means[metric].max() for metric in headings}
    return {
        (list(rows).index(row), heading)
        for metric, heading in headings.items()
        for row in means.index[means[metric] == best[metric]]
    }


def unavailable_notes(view: View) -> list[str]:
    return [f"{row} was not run. {view.summary.rows[row].reason}" for row in view.rows("unavailable")]


def _scope(view: View) -> str:
    positive = view.data.positive
    return f"The positive class is {positive}." if positive else "Per-class metrics are averaged over the classes."


def comparison_table(view: View, metrics: Sequence[str] | None = None) -> Table:
    headings = {metric: NAMES[metric] for metric in metrics or view.metrics}
    scores = view.scores.reindex(pd.MultiIndex.from_product([view.rows(), list(headings)]))
    shown = scores.apply(with_interval, axis=1).unstack().loc[view.rows(), list(headings)].rename(columns=headings)
    caption = (
        f"Held-out results: the mean over {view.folds['fold'].nunique()} folds, with its 95% interval. {_scope(view)}"
    )
    if prevalence := view.summary.settings.prevalence:
        caption += f" PPV and NPV are for a prevalence of {prevalence:g}."
    bold = best_cells(view, view.rows(), headings)
    return Table("comparison", caption, view.comparison, shown.reset_index(names="Row"), bold, unavailable_notes(view))


def tests_table(view: View) -> Table:
    tests = view.tests
    shown = pd.DataFrame(
        {
            "Row": tests["row"],
            f"{NAMES[MAIN_METRIC]} difference": [with_interval(line, "difference") for _, line in tests.iterrows()],
            "p": tests["p"].map(p_value),
            "p (Holm)": tests["p_holm"].map(p_value),
        }
    )
    caption = f"Each row against the baseline, {view.summary.baseline}, on the same folds, by a paired test."
    return Table(
        "tests", caption, tests, shown, {(int(at), "p (Holm)") for at in np.flatnonzero(tests["p_holm"] < 0.05)}
    )


def class_table(view: View) -> Table:
    held_out, classes = view.held_out(view.best), view.results.classes
    folds = [pd.DataFrame(by_class(*view.scorer.arrays(part)), classes) for _, part in held_out.groupby("fold")]
    figures = pd.concat(folds).groupby(level=0).mean().loc[classes]
    counts = pd.DataFrame({"class": classes, "samples": [view.data.counts[name] for name in classes]}, classes)
    shown = counts.rename(columns=str.title).join(figures.map(number).rename(columns=NAMES))
    return Table(
        "by_class", f"{view.best}: each class against the rest, as means over the folds.", counts.join(figures), shown
    )


def patient_tables(view: View) -> Iterator[Table]:
    held_out = view.held_out(view.best)
    by_group = held_out.assign(right=held_out["label"] == held_out["predicted"]).groupby("group")
    patients = by_group.agg(label=("label", "first"), samples=("right", "size"), right=("right", "sum"))
    patients = patients.assign(
        label=patients["label"].where(by_group["label"].nunique() == 1, "(several classes)")
    ).reset_index()
    share = patients["right"] / patients["samples"]
    verdicts = pd.DataFrame({"groups": 1, "all right": share == 1, "most right": share > 0.5, "none right": share == 0})
    summary = verdicts.groupby(patients["label"]).sum().reset_index(names="class")
    caption = f"{view.best}: how many groups of each class had all, more than half or none of their samples right."
    yield Table("by_patient_summary", caption, summary, summary.rename(columns=str.capitalize))
    if not view.anonymous:
        hardest = patients.assign(wrong=patients["samples"] - patients["right"]).nlargest(_HARDEST, "wrong")
        caption = f"{view.best}: the groups with the most wrong samples. The CSV lists all."
        yield Table("by_patient", caption, patients, hardest[hardest["wrong"] > 0].rename(columns=str.capitalize))


def winners_table(view: View) -> Table:
    winners = view.results.tables["winners"]
    caption = "What each search chose. A fold's search never saw that fold; the search on all data gives the model."
    return Table("winners", caption, winners, winners.rename(columns=str.capitalize))


def test_set_table(row: str, scorer: Scorer, predictions: pd.DataFrame) -> Table:
    comparison = compare({row: scorer.score(predictions)})
    values = [with_interval(line) for _, line in comparison.iterrows()]
    caption = (
        f"The model on {len(predictions)} samples in {predictions['group'].nunique()} groups that it never saw, "
        "with 95% intervals that allow for the groups."
    )
    return Table(
        "test", caption, comparison, pd.DataFrame({"Metric": comparison["metric"].map(NAMES), "Value": values})
    )


def recipes_table(view: View) -> Table:
    rows = [(name, row.recipe) for name, row in view.summary.rows.items() if row.recipe]
    recipes = pd.DataFrame(rows, columns=["row", "recipe"])
    caption = "Each row's recipe. Settings that it does not name have their defaults."
    return Table("recipes", caption, recipes, recipes.rename(columns=str.capitalize))
