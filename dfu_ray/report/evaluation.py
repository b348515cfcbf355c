"""The report on a model's figures on data from elsewhere."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from dfu_ray.data.dataset import Dataset
from dfu_ray.report.cases import case_galleries
from dfu_ray.report.cells import NAMES, number, span
from dfu_ray.report.comparison_tables import test_set_table
from dfu_ray.report.covariate_tables import similar_age_tables, site_tables, subgroup_tables
from dfu_ray.report.data_tables import participants_of, participants_table
from dfu_ray.report.figures import canvas
from dfu_ray.report.held_out import HeldOut
from dfu_ray.report.page import Page, Section
from dfu_ray.report.sections import model_sections, pictures_from
from dfu_ray.report.tables import Table

_TABLES = (
    "comparison by_class confusion by_patient by_patient_summary thresholds decision_curve doubtful_labels "
    "by_site by_subgroup similar_age participants"
)
_FIGURES = "confusion calibration decision_curve roc precision_recall temperature_scale"
#: All that it may write.
FILES = (
    "report.html",
    *(f"tables/{name}.{form}" for name in _TABLES.split() for form in ("csv", "md", "tex")),
    *(f"figures/{name}.{form}" for name in _FIGURES.split() for form in ("png", "pdf")),
)
Estimates = Mapping[str, tuple[float, float, float]]


def _answer(model: HeldOut, words: str, internal: Estimates) -> list[str]:
    sentences = [f"The model is {words}." * (words != model.name)]
    for metric in ("auc", "accuracy", *["kappa"] * model.scorer.ordered):
        if pd.notna((line := model.scores.summary.loc[metric])["mean"]):
            sentence = f"{NAMES[metric]} on this data: {number(line['mean'])} (95% interval {span(line)})."
            if metric in internal:
                mean, low, high = internal[metric]
                sentence += (
                    f" In its own study's cross-validation: {number(mean)} ({span({'ci_low': low, 'ci_high': high})})."
                )
            sentences.append(sentence)
    return list(filter(None, sentences))


def draw_evaluation(
    out: Path,
    model: HeldOut,
    data: Dataset,
    words: str,
    internal: Estimates,
    cautions: list[str],
    anonymous: bool,
    synthetic: bool,
) -> Table:
    """Returns the table of metrics."""
    table = replace(test_set_table(model.row, model.scorer, model.predictions, internal), name="comparison")
    galleries = [] if anonymous else case_galleries(data, model.predictions)
    pictures = pictures_from(pd.concat(galleries) if galleries else None, anonymous)
    with canvas.style():
        sections = [
            Section("What are all the figures?", tables=[table], folded=False),
            *model_sections([model], {model.row: canvas.EXPORTED}, pictures, anonymous, data.kind),
            Section(
                "Does it work for everyone?",
                tables=[*site_tables([model]), *subgroup_tables(model), *similar_age_tables([model])],
            ),
            Section("Who was studied?", tables=[participants_table(participants_of(data))]),
        ]
        subtitle = f"{len(data)} samples in {data.samples['group'].nunique()} groups that the model never saw."
        page = Page(
            "How does the model do on new data?",
            subtitle,
            _answer(model, words, internal),
            sections,
            cautions,
            synthetic,
        )
        page.write(out)
    return table
