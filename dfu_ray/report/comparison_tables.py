"""The tables that every study has."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from dfu_ray.report.cells import NAMES, p_value, with_interval
from dfu_ray.report.names import short_names
from dfu_ray.report.tables import Table
from dfu_ray.report.view import MAIN_METRIC, View
from dfu_ray.stats.comparison import Scorer, compare

#: For these, the nearest to this value is the best. For the others, the highest is.
_IDEAL = {"log_loss": 0, "brier": 0, "mae": 0, "calibration_slope": 1, "calibration_intercept": 0}


def best_cells(view: View, rows: Sequence[str], headings: dict[str, str]) -> set[tuple[int, str]]:
    """For each metric in `headings`, the best of the honest models among `rows`."""
    means = view.scores["mean"].unstack().loc[[row for row in rows if row in view.rows("model")]]
    means = means.apply(lambda own: -(own - _IDEAL[own.name]).abs() if own.name in _IDEAL else own)
    return {
        (list(rows).index(row), heading)
        for metric, heading in headings.items()
        for row in means.index[means[metric] == means[metric].max()]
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
    settings = view.summary.settings
    folds = f"{view.samples['fold'].nunique()} {'sites' if settings.leave_site_out else 'folds'}"
    folds += f" in each of {settings.repeats} repeats" * (settings.repeats > 1)
    caption = (
        f"Held-out results: the mean over {folds}, with its 95% interval. {_scope(view)} Bold marks the best "
        "model in each column."
    )
    notes = unavailable_notes(view)
    if "calibration_intercept" in headings and (
        balanced := [view.names[row] for row in view.rows() if view.summary.rows[row].balanced]
    ):
        notes.append(
            "These rows state their probabilities for equally common classes, so their calibration intercept, Brier "
            f"score and log-loss also show how far this data is from that: {', '.join(balanced)}."
        )
    if prevalence := view.summary.settings.prevalence:
        caption += f" PPV and NPV are for a prevalence of {prevalence:g}."
    bold = best_cells(view, view.rows(), headings)
    return Table(
        "comparison", caption, view.comparison, shown.rename(view.marked).reset_index(names="Row"), bold, notes
    )


def _shown_tests(tests: pd.DataFrame) -> pd.DataFrame:
    differences = [with_interval(line, "difference") for _, line in tests.iterrows()]
    p = {"p": tests["p"].map(p_value), "p (Holm)": tests["p_holm"].map(p_value)}
    return pd.DataFrame({"Row": tests["row"], f"{NAMES[MAIN_METRIC]} difference": differences} | p)


def tests_table(view: View) -> Table:
    """The CSV also has the joint row against the covariates alone."""
    tests, significant = view.tests, {(int(at), "p (Holm)") for at in np.flatnonzero(view.tests["p_holm"] < 0.05)}
    caption = (
        f"Each row against the baseline, {view.names[view.summary.baseline]}, on the same folds, by a paired test. "
        "Bold marks a p below 0.05 after Holm's adjustment."
    )
    data = pd.concat([tests, view.joint_tests.head(1)]).drop_duplicates(["row", "against"])
    return Table("tests", caption, data, _shown_tests(tests).assign(Row=tests["row"].map(view.names)), significant)


def joint_table(view: View) -> Table:
    tests = view.joint_tests
    shown = _shown_tests(tests).assign(Row=tests["against"].map(view.names)).rename(columns={"Row": "Against"})
    caption = (
        f"The row “{view.names[tests['row'][0]]}” weighs both sources inside each fold. Here it is tested against each "
        "of them alone, on the same folds, with 95% intervals."
    )
    return Table("added_value", caption, tests, shown.drop(columns="p (Holm)"))


def winners_table(view: View) -> Table:
    winners = view.results.tables["winners"]
    caption = "What each search chose. A fold's search never saw that fold; the search on all data gives the model."
    shown = winners.assign(recipe=winners["recipe"].map(short_names(winners["recipe"].tolist())))
    return Table("winners", caption, winners, shown.rename(columns=str.capitalize))


def test_set_table(
    row: str, scorer: Scorer, predictions: pd.DataFrame, internal: Mapping[str, tuple[float, float, float]]
) -> Table:
    """`internal` holds the model's cross-validated estimates."""
    comparison = compare({row: scorer.score(predictions)})
    shown = {
        "Metric": comparison["metric"].map(NAMES),
        "New data": [with_interval(line) for _, line in comparison.iterrows()],
    }
    if internal:
        own = pd.DataFrame.from_dict(dict(internal), "index", columns=["mean", "ci_low", "ci_high"]).reindex(
            comparison["metric"]
        )
        shown["Cross-validation"] = [with_interval(line) for _, line in own.iterrows()]
        comparison = comparison.join(own.add_prefix("internal_"), on="metric")
    caption = (
        f"The model on {len(predictions)} samples in {predictions['group'].nunique()} groups that it never saw, "
        "with 95% intervals that allow for the groups."
    )
    return Table("test", caption, comparison, pd.DataFrame(shown))


def recipes_table(view: View) -> Table:
    rows = [(name, row.recipe, view.names[name]) for name, row in view.summary.rows.items() if row.recipe]
    recipes = pd.DataFrame(rows, columns=["row", "recipe", "short_name"])
    caption = (
        "Each row's name in this report and in the CSV files, and its recipe. Settings that it does not name "
        "have their defaults."
    )
    return Table(
        "recipes",
        caption,
        recipes,
        recipes[["short_name", "row", "recipe"]].set_axis(["Name", "Exact name", "Recipe"], axis=1),
    )
