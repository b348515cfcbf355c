"""Results by subgroup, by site, and among subjects of similar age."""

import re
from collections.abc import Sequence

import pandas as pd

from dfu_ray.report.cases import first_repeat
from dfu_ray.report.cells import NAMES, with_interval
from dfu_ray.report.held_out import HeldOut
from dfu_ray.report.tables import Table
from dfu_ray.stats.comparison import fold_keys, repeats_of
from dfu_ray.stats.subgroups import FEWEST, YEARS, auc_at_similar_age, subgroup_figures, subgroups

# Pairs grow with the square of the samples.
_MOST_PAIRED = 10_000


def _by_class(model: HeldOut, predictions: pd.DataFrame) -> pd.Series:
    return first_repeat(predictions)["label"].value_counts().reindex(model.classes, fill_value=0)


def subgroup_tables(model: HeldOut) -> list[Table]:
    lines, shown, is_first = [], [], model.predictions.index.isin(model.once.index)
    for name, values in model.covariates.items():
        of_sample = subgroups(values[is_first]).set_axis(model.once["sample"])
        of_sample = of_sample[~of_sample.index.duplicated()].reindex(model.predictions["sample"]).set_axis(values.index)
        for subgroup, part in model.predictions.groupby(of_sample):
            if (counts := _by_class(model, part)).sum() < FEWEST:
                continue
            arrays, groups = model.scorer.arrays(part), part["group"].to_numpy()
            figures = subgroup_figures(*arrays, fold_keys(part), groups, model.scorer.positive, model.inflation)
            line = {"row": model.row, "covariate": name, "subgroup": subgroup, "samples": counts.sum()}
            for metric, ends in figures.items():
                prefix = "" if metric == "accuracy" else f"{metric}_"
                line |= dict(zip((metric, f"{prefix}ci_low", f"{prefix}ci_high"), ends, strict=True))
            lines.append(line | counts.add_prefix("n_").to_dict())
            cells = {
                NAMES[one]: with_interval(dict(zip(("mean", "ci_low", "ci_high"), ends, strict=True)))
                for one, ends in figures.items()
            }
            shown.append({"Subgroup": f"{name}: {subgroup}", "Samples by class": ", ".join(map(str, counts))} | cells)
    caption = (
        f"Results of {model.name} in each subgroup of {FEWEST} samples or more, with 95% intervals. The classes are "
        f"{', '.join(model.classes)}."
    ) + " AUC compares samples of one fold." * ("fold" in model.predictions)
    return [Table("by_subgroup", caption, pd.DataFrame(lines), pd.DataFrame(shown))] if lines else []


def site_tables(models: Sequence[HeldOut]) -> list[Table]:
    """The CSV has all the `models`, and the page the first."""
    if models[0].sites is None:
        return []
    parts, shown = [], []
    metrics = ["auc", "accuracy", "balanced_accuracy", *["kappa"] * models[0].scorer.ordered, "brier"]
    for model in models:
        for site, own in model.predictions.groupby(pd.Series(model.sites).fillna("(missing)")):
            summary, counts = model.scorer.score(own, pooled=True).summary, _by_class(model, own)
            where = {"row": model.row, "site": site, "samples": counts.sum(), "groups": own["group"].nunique()}
            parts.append(summary.reset_index(names="metric").assign(**where)[[*where, "metric", *summary]])
            if model is models[0]:
                cells = {NAMES[name]: with_interval(summary.loc[name]) for name in metrics}
                shown.append({"Site": site, "Samples by class": ", ".join(map(str, counts))} | cells)
    caption = (
        f"Results of {models[0].name} at each site, with 95% intervals. The classes are {', '.join(models[0].classes)}."
    )
    return [Table("by_site", caption, pd.concat(parts), pd.DataFrame(shown))]


def at_similar_age(models: Sequence[HeldOut]) -> pd.DataFrame | None:
    """None without an age, or without a positive class."""
    numeric = models[0].covariates.select_dtypes("number")
    age = next((name for name in numeric if re.match(r"age(?![a-z])", name.casefold())), None)
    if age is None or (positive := models[0].scorer.positive) is None:
        return None
    lines = []
    for model in models:
        own = model.predictions.sample(min(len(model.predictions), _MOST_PAIRED), random_state=0)
        (y, _, p), ages = model.scorer.arrays(own), model.covariates[age][own.index].to_numpy(float)
        groups, repeats = pd.factorize(own["group"])[0], repeats_of(own)
        found = auc_at_similar_age(y == positive, p[:, positive], ages, fold_keys(own), groups, model.inflation)
        counts = {name: round(found[name] / repeats) for name in ("pairs", "positives", "negatives")}
        lines.append({"row": model.row} | found | counts)
    return pd.DataFrame(lines)


def similar_age_tables(models: Sequence[HeldOut]) -> list[Table]:
    if (table := at_similar_age(models)) is None:
        return []
    shown = table[["row", "pairs", "positives", "negatives"]].assign(row=[one.name for one in models])
    shown = shown.rename(columns=str.capitalize).assign(
        AUC=[with_interval(line, "auc") for _, line in table.iterrows()]
    )
    caption = (
        f"AUC at similar ages: among pairs of a positive and a negative that are at most {YEARS} years apart, with a "
        "95% interval. Age differs a little even within these pairs."
    ) + " Both of a pair share a fold." * ("fold" in models[0].predictions)
    if len(models[0].predictions) > _MOST_PAIRED:
        caption += f" The pairs come from a random {_MOST_PAIRED:,} of the predictions."
    return [Table("similar_age", caption, table, shown)]
