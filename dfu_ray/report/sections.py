"""The report's sections, in the order of its reader's questions. One with nothing to show leaves no trace."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pkgutil import resolve_name

import pandas as pd

from dfu_ray.registry import PRESETS
from dfu_ray.report import comparison_tables as common
from dfu_ray.report import learning, prose
from dfu_ray.report.covariate_tables import similar_age_tables, site_tables, subgroup_tables
from dfu_ray.report.data_tables import data_tables
from dfu_ray.report.effects import effect_figures, effect_tables
from dfu_ray.report.figures import performance
from dfu_ray.report.figures.feet import colour_bar, feet_figures
from dfu_ray.report.figures.search import search_figures
from dfu_ray.report.held_out import HeldOut
from dfu_ray.report.methods import methods, provenance
from dfu_ray.report.model_tables import class_table, confusion_table, doubtful_tables, patient_tables, threshold_tables
from dfu_ray.report.page import Section
from dfu_ray.report.reliance import reliance_figures, reliance_table
from dfu_ray.report.view import View

#: The lines of the table of pictures that belong to a section.
Pictures = Callable[[str], pd.DataFrame]


def pictures_from(table: pd.DataFrame | None, anonymous: bool) -> Pictures:
    shown = pd.DataFrame(columns=["section", "title"]) if table is None or anonymous else table
    return lambda section: shown[shown["section"] == section]


def model_sections(
    models: Sequence[HeldOut], colours: Mapping[str, str], pictures: Pictures, anonymous: bool, kind: str
) -> Iterator[Section]:
    """Those that describe the first of the `models`. The others are drawn beside it in the curves."""
    model = models[0]
    yield Section(
        "Which classes does it get wrong?",
        figures=[performance.confusion_figure(model)],
        tables=[class_table(model), confusion_table(model), *patient_tables(model, anonymous)],
    )
    yield Section(
        "What do its mistakes look like?",
        [
            f"The held-out cases of which {model.name} was surest, taken in turn from each kind of mistake. The file "
            "predictions.csv lists all the others."
        ],
        [colour_bar()] if kind == "thermograms" and not anonymous else [],
        pictures=pictures("cases"),
    )
    yield Section(
        "Can its probabilities be trusted, and from which should one act?",
        figures=[
            performance.calibration_figure(model),
            *performance.decision_figures(model),
            *performance.ranking_figures(models, colours),
        ],
        tables=list(threshold_tables(model)),
    )
    yield Section(
        "Are any labels doubtful?",
        [
            "A model that is sure of another class may have found a wrong label. Have these checked, but "
            "never drop a sample because a model disagrees with it: that raises the figures."
        ]
        * (not anonymous),
        tables=doubtful_tables(model, anonymous),
        pictures=pictures("doubtful") if len(pictures("doubtful")) else None,
    )


def _covariates(view: View) -> Section:
    rows = dict.fromkeys([view.featured, *view.rows("covariates")])
    joint = [common.joint_table(view)] if view.summary.joint else []
    return Section(
        f"Do {prose.SOURCES[view.data.kind]} add anything to the covariates?",
        prose.findings_about(view, "confounder") * bool(view.rows("covariates")),
        tables=[*joint, *similar_age_tables(list(map(view.model, rows)))],
    )


def _evidence(view: View, pictures: Pictures) -> Iterator[Section]:
    yield Section(
        "Where does it look?",
        [
            "Held-out cases, each explained by the model of the fold that held it out. Cyan marks the evidence for the "
            "class that was called. Evidence on a ruler, a dressing or the background points to a shortcut."
        ],
        pictures=pictures("heat"),
    )
    if (reliance := view.results.tables.get("reliance")) is not None:
        kind = view.data.kind
        yield Section(
            "Which features does it rely on?",
            [],
            list(reliance_figures(reliance, kind)),
            [reliance_table(reliance, kind)],
        )


def _learning(view: View) -> Iterator[Section]:
    if (curve := view.results.tables.get("learning_curve")) is not None:
        figure = learning.learning_figure(curve, view.names[view.featured])
        yield Section("Is there enough data?", [], [figure], [learning.learning_table(curve)])


def _data(view: View, pictures: Pictures, drawn: set[str]) -> Iterator[Section]:
    yield Section("Who was studied, and what was left out?", tables=list(data_tables(view)))
    yield Section(
        "Could one wound sit on both sides of a split?",
        [
            "The closest pictures from different groups, by their embeddings. If a pair shows one wound, give both "
            "pictures one group, and run again."
        ],
        pictures=pictures("pairs"),
    )
    if len(feet := pictures("feet")):
        text = ["Every subject's feet, with the borders of their angiosomes. Look for wrong splits."]
        yield Section(
            "Were the feet divided rightly?",
            text,
            [*(one for one in feet_figures(view) if one[0] not in drawn), colour_bar("temperature_scale_of_feet")],
            pictures=feet,
        )


def study_sections(view: View) -> Iterator[Section]:
    tables, summary, colours = view.results.tables, view.summary, performance.row_colours(view)
    pictures, model, own = (
        pictures_from(tables.get("pictures"), view.anonymous),
        view.model(view.featured),
        PRESETS[summary.settings.preset].report,
    )
    yield Section("How do the models compare?", figures=[performance.comparison_figure(view)], folded=False)
    tests = [common.tests_table(view)] if len(view.tests) else []
    yield Section("What are all the figures and tests?", tables=[common.comparison_table(view), *tests])
    if summary.model and "test_predictions" in tables:
        table = common.test_set_table(
            summary.model.row, view.scorer, tables["test_predictions"], view.estimates(summary.model.row)
        )
        yield Section("How does it do on the test part?", tables=[table])
    yield _covariates(view)
    yield Section("Which settings matter?", [], list(effect_figures(view)), effect_tables(view))
    yield from model_sections(list(map(view.model, colours)), colours, pictures, view.anonymous, view.data.kind)
    yield from _evidence(view, pictures)
    others = [
        view.model(row) for row in view.rows("model", "covariates") if row != view.featured and model.sites is not None
    ]
    yield Section("Does it work for everyone?", tables=[*site_tables([model, *others]), *subgroup_tables(model)])
    yield from _learning(view)
    yield from (papers := resolve_name(own)(view) if own else [])
    yield from _data(view, pictures, {name for section in papers for name, _, _ in section.figures})
    yield Section(
        "What do the banks hold?",
        ["The training pictures that lie nearest to each bank's units, in the exported or the best CKB model."],
        pictures=pictures("banks"),
    )
    yield Section(
        "What did the search choose?",
        [],
        list(search_figures(view)),
        [common.winners_table(view)] if "winners" in tables else [],
    )
    yield Section("Methods, for a paper", [methods(view)])
    yield Section("Exact names and versions", [provenance(view)], tables=[common.recipes_table(view)])
