"""Writing every output of a run from its stored results."""

from pathlib import Path
from pkgutil import resolve_name

import pandas as pd

from dfu_ray.errors import InputError
from dfu_ray.registry import PRESETS, TASK_TABLE
from dfu_ray.report import comparison_tables as common
from dfu_ray.report import prose
from dfu_ray.report.added import add_row
from dfu_ray.report.card import model_card
from dfu_ray.report.covariate_tables import covariate_tables
from dfu_ray.report.data_tables import data_tables
from dfu_ray.report.effects import effect_figures, effect_tables
from dfu_ray.report.figures import canvas
from dfu_ray.report.figures.feet import feet_figures
from dfu_ray.report.figures.gallery import gallery_figure
from dfu_ray.report.figures.performance import comparison_figure, performance_figures
from dfu_ray.report.figures.search import search_figures
from dfu_ray.report.page import Section, write_page
from dfu_ray.report.tables import Table, write_csv
from dfu_ray.report.tensorboard import Logs
from dfu_ray.report.view import View
from dfu_ray.store.files import write_atomically
from dfu_ray.store.privacy import is_public, writing
from dfu_ray.store.results import Results
from dfu_ray.store.run_folder import is_run, locked


def _pictures(view: View, section: str) -> pd.DataFrame:
    pictures = view.results.tables.get("pictures")
    if pictures is None or view.anonymous:
        return pd.DataFrame(columns=["title"])
    return pictures[pictures["section"] == section]


def _test_tables(view: View) -> list[Table]:
    predictions, model = view.results.tables.get("test_predictions"), view.summary.model
    return [common.test_set_table(model.row, view.scorer, predictions)] if model and predictions is not None else []


def _sections(view: View) -> list[Section]:
    summary = view.summary
    own = PRESETS[summary.settings.preset].report
    winners = [common.winners_table(view)] if "winners" in view.results.tables else []
    tests = [common.tests_table(view)] if len(view.tests) else []
    return [
        Section("Comparison", [], [comparison_figure(view)], [common.comparison_table(view), *tests]),
        Section("What to use", [], list(effect_figures(view)), effect_tables(view)),
        Section("The test part", tables=_test_tables(view)),
        *(resolve_name(own)(view) if own else []),
        Section(
            "Curves and errors",
            [],
            list(performance_figures(view)),
            [common.class_table(view), *common.patient_tables(view)],
        ),
        Section("Subgroups", tables=covariate_tables(view)),
        Section(
            "Right and wrong cases",
            [f"The held-out cases of which {summary.cases_of or view.best} was surest."],
            pictures=_pictures(view, "cases"),
        ),
        Section(
            "What the banks hold",
            [f"The training pictures nearest to each bank's units, in {summary.space_of}."],
            pictures=_pictures(view, "banks"),
        ),
        Section("The data", tables=list(data_tables(view))),
        Section(
            "Pictures that look alike",
            [
                "The closest pictures from different groups, by their embeddings. If a pair shows one wound, it can "
                "sit on both sides of a split: give both pictures one group, and run again."
            ],
            pictures=_pictures(view, "pairs"),
        ),
        Section("The search", [], list(search_figures(view)), winners),
        Section("Thermograms", figures=list(feet_figures(view))),
        Section(
            "Every foot",
            ["Angiosome borders over each subject, on one scale from 18 to 37 °C. Look for wrong splits."],
            pictures=_pictures(view, "feet"),
        ),
        Section(
            "Methods",
            [prose.methods(view), *([f"The exported model is {summary.model.recipe}."] if summary.model else [])],
            tables=[common.recipes_table(view)],
        ),
    ]


def _subtitle(view: View) -> str:
    data = view.data
    return (
        f"{data.samples} samples in {data.groups} groups ({data.kind}, {data.layout}); classes: "
        f"{', '.join(data.classes)}."
    )


def draw(view: View, out: Path) -> None:
    """Tables, figures, the report, the model card and TensorBoard's logs."""
    write_csv(view.predictions, out / "predictions.csv")
    write_csv(view.folds, out / "folds.csv")
    write_csv(view.trials, out / "trials.csv", view.synthetic)
    if "test_predictions" in view.results.tables:
        write_csv(view.results.tables["test_predictions"], out / "tables" / "test_predictions.csv")
    with canvas.style():
        for name in ("cases", "banks"):
            if len(pictures := _pictures(view, name)):
                canvas.save(name, "", gallery_figure(pictures), folder=out / "figures", synthetic=view.synthetic)
        sections = _sections(view)
        write_page(
            out / "report.html", _subtitle(view), prose.answer(view), prose.cautions(view), sections, view.synthetic
        )
    for table in (table for section in sections for table in section.tables):
        table.write(out / "tables", view.synthetic)
    if view.summary.model:
        write_atomically(out / "model" / "README.md", model_card(view, view.summary.model))
    Logs(out / "tensorboard", view.synthetic).write_all(view)


def draw_tasks(out: Path, views: dict[str, View]) -> None:
    """For a study of several tasks, each in its own run folder: their tables and answers in one place."""
    sections = []
    for task, view in views.items():
        table = resolve_name(TASK_TABLE)(view)
        table.write(out / "tables", view.synthetic)
        links = [(f"The full report on {task}", f"{task}/report.html")]
        sections.append(Section(task.title(), [_subtitle(view), *prose.answer(view)[1:]], tables=[table], links=links))
    answer = [f"{task.title()}: {prose.answer(view)[0]}" for task, view in views.items()]
    cautions = [f"{task.title()}: {line}" for task, view in views.items() for line in prose.cautions(view)]
    write_page(out / "report.html", f"{len(views)} tasks, each studied by itself.", answer, cautions, sections, False)


def _tasks(out: Path) -> list[Path]:
    """The run folders of a study of several tasks; none for any other folder."""
    has_own = (out / "store" / "results").is_dir()
    return [
        one for one in sorted(out.glob("*")) if is_run(out) and not has_own and (one / "store" / "results").is_dir()
    ]


def redraw(out: Path, anonymous: bool = False) -> dict[str, View]:
    """Draw a run again; or, for a study of several tasks, each of their runs and their common page."""
    runs = {task.name: task for task in _tasks(out)} or {"": out}
    views = {name: View.of_run(run, anonymous) for name, run in runs.items()}
    with writing(is_public(run / "store" / "results" / "results.json" for run in runs.values())):
        for name, view in views.items():
            draw(view, runs[name])
        if "" not in views:
            draw_tasks(out, views)
    return views


def redraw_with(run: Path, file: Path, name: str) -> View:
    """Add the predictions in `file` as a row, and draw the run again."""
    if tasks := _tasks(run):
        raise InputError(f"{run} holds several tasks. Give one of them: {' or '.join(map(str, tasks))}.")
    Results.load(run)
    with writing(is_public([file, run / "store" / "results" / "results.json"])), locked(run):
        add_row(run, file, name)
        for logs in (run / "tensorboard").glob("**/events.out.tfevents.precision"):
            logs.unlink()
        view = redraw(run)[""]
    if run.absolute() in _tasks(run.absolute().parent):
        redraw(run.absolute().parent)
    return view
