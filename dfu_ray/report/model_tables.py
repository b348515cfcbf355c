"""The tables that describe one model: by class, by group, over thresholds, and its doubtful labels."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dfu_ray.report.cases import doubtful_labels
from dfu_ray.report.cells import NAMES, interval_columns, number, with_interval
from dfu_ray.report.held_out import HeldOut
from dfu_ray.report.tables import Table
from dfu_ray.stats.metrics import confusion
from dfu_ray.stats.risk import THRESHOLDS, net_benefit, over_thresholds

_SHOWN = 20
_OF_A_CLASS = ("sensitivity", "precision", "f1", "auc", "specificity")
_AT_A_THRESHOLD = ("sensitivity", "specificity", "ppv", "npv")


def class_table(model: HeldOut) -> Table:
    counts = model.once["label"].value_counts().reindex(model.classes, fill_value=0)
    summaries = [model.of_class(label) for label in range(len(model.classes))]
    data = pd.DataFrame({"class": model.classes, "samples": counts.to_numpy()})
    shown = data.rename(columns=str.title)
    shown = shown.assign(**{NAMES[name]: [with_interval(one.loc[name]) for one in summaries] for name in _OF_A_CLASS})
    data = data.join(pd.DataFrame([interval_columns(one, _OF_A_CLASS) for one in summaries]))
    return Table("by_class", f"Each class against the rest, for {model.name}, with 95% intervals.", data, shown)


def confusion_table(model: HeldOut) -> Table:
    counts = confusion(*model.scorer.arrays(model.once)[:2], len(model.classes))
    data = pd.DataFrame(counts, model.classes, [f"called {name}" for name in model.classes]).reset_index(names="class")
    return Table("confusion", f"Held-out samples by their class, for {model.name}.{model.counted_in}", data, data)


def patient_tables(model: HeldOut, anonymous: bool) -> Iterator[Table]:
    by_group = model.once.assign(right=model.once["label"] == model.once["predicted"]).groupby("group")
    patients = by_group.agg(label=("label", "first"), samples=("right", "size"), right=("right", "sum"))
    patients = patients.assign(label=patients["label"].where(by_group["label"].nunique() == 1, "(several classes)"))
    share = patients["right"] / patients["samples"]
    verdicts = pd.DataFrame({"groups": 1, "all right": share == 1, "most right": share > 0.5, "none right": share == 0})
    summary = verdicts.groupby(patients["label"]).sum()
    summary = summary.reindex([one for one in (*model.classes, "(several classes)") if one in summary.index])
    summary = summary.reset_index(names="class")
    caption = (
        f"How many of the {len(patients)} groups had all, more than half or none of their samples right, for "
        f"{model.name}.{model.counted_in}"
    )
    yield Table("by_patient_summary", caption, summary, summary.rename(columns=str.capitalize))
    if not anonymous:
        patients = patients.reset_index()
        hardest = patients.assign(wrong=patients["samples"] - patients["right"]).nlargest(_SHOWN, "wrong")
        caption = "The groups with the most wrong samples. The CSV lists all."
        yield Table("by_patient", caption, patients, hardest[hardest["wrong"] > 0].rename(columns=str.capitalize))


def doubtful_tables(model: HeldOut, anonymous: bool) -> list[Table]:
    if anonymous:
        return []
    data = doubtful_labels(model.predictions)
    shown = data.head(_SHOWN)[["sample", "label", "predicted"]].rename(columns=str.capitalize)
    shown["Probability of its label"] = data["label_probability"].head(_SHOWN).map(number)
    caption = f"The {len(shown)} samples whose labels {model.name} finds least probable. The CSV ranks all {len(data)}."
    return [Table("doubtful_labels", caption, data, shown)]


def decision_curves(model: HeldOut) -> pd.DataFrame:
    y, risks = model.arrays[0], model.risks
    return pd.concat(
        pd.DataFrame({"class": model.classes[label], "threshold": THRESHOLDS}).assign(
            net_benefit=net_benefit(y == label, risks[:, label]), treat_all=net_benefit(y == label, np.ones(len(y)))
        )
        for label in model.targets
    )


def threshold_tables(model: HeldOut) -> Iterator[Table]:
    if not model.targets:
        return
    y, _, p = model.arrays
    parts = {
        (model.row, model.classes[label]): over_thresholds(y == label, p[:, label], model.groups, model.inflation)
        for label in model.targets
    }
    data = pd.concat(parts, names=["row", "class"]).reset_index(["row", "class"]).reset_index(drop=True)
    tenths = data[(20 * data["threshold"]).round() % 2 == 0]
    shown = pd.DataFrame({"Call": tenths["class"] + " from " + tenths["threshold"].map("{:.1f}".format)})
    for name in _AT_A_THRESHOLD:
        ends = tenths[[name, f"{name}_ci_low", f"{name}_ci_high"]].set_axis(["mean", "ci_low", "ci_high"], axis=1)
        shown[NAMES[name]] = [with_interval(line) for _, line in ends.iterrows()]
    caption = (
        f"What {model.name} does if a class is called from a given probability, as the model states it, with 95% "
        "intervals. The predictive values (PPV and NPV) are for this data's prevalence. Choosing a threshold from "
        "this table makes its figures too hopeful."
    )
    yield Table("thresholds", caption, data, shown)
    curves = decision_curves(model)
    shown = curves[(20 * curves["threshold"]).round() % 2 == 0]
    shown = shown.assign(**{name: shown[name].map(number) for name in ("net_benefit", "treat_all")}).round(2)
    shown = shown.set_axis(["Class", "Threshold", "Net benefit", "Treating all"], axis=1)
    yield Table("decision_curve", "The decision curve's figures.", curves, shown)
