"""Writing every output of a run from its stored results."""

from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from dfu_ray.errors import InputError
from dfu_ray.registry import TASK_TABLE
from dfu_ray.report import prose
from dfu_ray.report.added import add_row
from dfu_ray.report.card import model_card
from dfu_ray.report.comparison_tables import comparison_table
from dfu_ray.report.figures import canvas
from dfu_ray.report.figures.gallery import gallery_figure
from dfu_ray.report.page import Page, Section
from dfu_ray.report.sections import pictures_from, study_sections
from dfu_ray.report.tables import write_csv
from dfu_ray.report.tensorboard import Logs
from dfu_ray.report.view import View
from dfu_ray.store.files import write_atomically
from dfu_ray.store.privacy import is_public, writing
from dfu_ray.store.results import Results
from dfu_ray.store.run_folder import is_run, locked

_TITLE = "Which model works on this data?"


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
    pictures = pictures_from(view.results.tables.get("pictures"), view.anonymous)
    with canvas.style():
        for name in (name for name in ("cases", "banks") if len(pictures(name))):
            canvas.save(name, "", gallery_figure(pictures(name)), folder=out / "figures", synthetic=view.synthetic)
        top = _subtitle(view), prose.answer(view)
        sections, cautions = list(study_sections(view)), prose.cautions(view)
        Page(_TITLE, *top, sections, cautions, view.synthetic, prose.advice(view), prose.terms(view)).write(out)
    if view.summary.model:
        write_atomically(out / "model" / "README.md", model_card(view, view.summary.model))
    Logs(out / "tensorboard", view.synthetic).write_all(view)


def draw_tasks(out: Path, views: dict[str, View]) -> None:
    """For a study of several tasks, each in its own run folder: their tables and answers in one place."""
    sections = []
    for task, view in views.items():
        table = (
            resolve_name(TASK_TABLE)(view)
            if view.data.task
            else replace(comparison_table(view), name=f"comparison {task}")
        )
        links = [(f"The full report on {task}", f"{task}/report.html")]
        sections.append(
            Section(task, [_subtitle(view), *prose.summary(view)[1:]], tables=[table], links=links, folded=False)
        )
    answer = [f"{task}: {prose.answer(view)[0]}" for task, view in views.items()]
    cautions = [f"{task}: {line}" for task, view in views.items() for line in prose.cautions(view)]
    Page(_TITLE, f"{len(views)} tasks, each studied by itself.", answer, sections, cautions, False).write(out)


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
