"""Writing every output of a run from its stored results."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from dfu_ray.data.layouts.part_b import LAYOUT as PART_B
from dfu_ray.report import comparison_tables as common
from dfu_ray.report import prose
from dfu_ray.report.board import Board
from dfu_ray.report.card import model_card
from dfu_ray.report.ckb_paper import paper_table
from dfu_ray.report.covariate_tables import covariate_tables
from dfu_ray.report.figures.canvas import Picture, save, style
from dfu_ray.report.figures.gallery import gallery_figure
from dfu_ray.report.figures.performance import comparison_figure, performance_figures
from dfu_ray.report.figures.search import search_figures
from dfu_ray.report.figures.thermograms import thermogram_figures
from dfu_ray.report.page import Section, write_page
from dfu_ray.report.tables import Table, write_csv
from dfu_ray.report.thermogram_tables import thermogram_tables
from dfu_ray.report.view import View
from dfu_ray.store.files import write_atomically
from dfu_ray.store.results import Results
from dfu_ray.store.run_folder import is_run

_PAPER_TABLES = {"ckb_tables": lambda view: [paper_table(view)], "thermogram_ranking": thermogram_tables}


def _pictures(view: View, section: str) -> pd.DataFrame:
    pictures = view.results.tables.get("pictures")
    if pictures is None or view.anonymous:
        return pd.DataFrame(columns=["title"])
    return pictures[pictures["section"] == section]


def _test_tables(view: View) -> list[Table]:
    predictions = view.results.tables.get("test_predictions")
    if predictions is None:
        return []
    return [common.outside_table(view.facts["model"]["row"], view.scorer, predictions)]


def _sections(view: View, run: Path) -> list[Section]:
    def saved(figures: Iterable[tuple[str, str, Figure]]) -> list[Picture]:
        return [save(*figure, run / "figures", view.synthetic) for figure in figures]

    cases, banks, feet = (_pictures(view, section) for section in ("cases", "banks", "feet"))
    saved(
        (name, "", gallery_figure(pictures)) for name, pictures in (("cases", cases), ("banks", banks)) if len(pictures)
    )
    model = view.facts["model"]
    paper_tables = _PAPER_TABLES.get(view.facts["settings"]["preset"], lambda view: [])
    winners = [common.winners_table(view)] if "winners" in view.results.tables else []
    tests = [common.tests_table(view)] if len(view.tests) else []
    return [
        Section("Comparison", [], saved([comparison_figure(view)]), [common.comparison_table(view), *tests]),
        Section("The test part", tables=_test_tables(view)),
        Section("The paper's tables", tables=list(paper_tables(view))),
        Section(
            "Curves and errors",
            [],
            saved(performance_figures(view)),
            [common.class_table(view), *common.patient_tables(view)],
        ),
        Section("Subgroups", tables=covariate_tables(view)),
        Section("Right and wrong cases", [f"The held-out cases of which {view.best} was surest."], pictures=cases),
        Section(
            "What the banks hold",
            [f"The training pictures nearest to each bank's units, in {model['space']}."],
            pictures=banks,
        ),
        Section(
            "Pictures that look alike",
            [
                "The closest pictures from different groups, by their embeddings. If a pair shows one wound, it can "
                "sit on both sides of a split: give both pictures one group, and run again."
            ],
            pictures=_pictures(view, "pairs"),
        ),
        Section("The search", [], saved(search_figures(view)), winners),
        Section("Thermograms", figures=saved(thermogram_figures(view))),
        Section(
            "Every foot",
            ["Angiosome borders over each subject, on one scale from 18 to 37 °C. Look for wrong splits."],
            pictures=feet,
        ),
        Section(
            "Methods",
            [prose.methods(view), f"The exported model is {model['recipe']}."],
            tables=[common.recipes_table(view)],
        ),
    ]


def _subtitle(view: View) -> str:
    data = view.data
    return (
        f"{data['samples']} samples in {data['groups']} groups ({data['kind']}, {data['layout']}); classes: "
        f"{', '.join(data['classes'])}."
    )


def draw(run: Path, anonymous: bool = False) -> View:
    """Tables, figures, the report, the model card and TensorBoard's logs."""
    results = Results.load(run)
    view = View(results, anonymous)
    write_csv(view.predictions, run / "predictions.csv")
    write_csv(view.folds, run / "folds.csv")
    write_csv(view.trials, run / "trials.csv", view.synthetic)
    if "test_predictions" in results.tables:
        write_csv(results.tables["test_predictions"], run / "tables" / "test_predictions.csv")
    with style():
        sections = _sections(view, run)
    for section in sections:
        for table in section.tables:
            table.write(run / "tables", view.synthetic)
    write_page(run / "report.html", _subtitle(view), prose.answer(view), prose.cautions(view), sections, view.synthetic)
    write_atomically(run / "model" / "README.md", model_card(view))
    Board(run, view.synthetic).write_all(view)
    return view


def draw_tasks(out: Path, views: dict[str, View]) -> None:
    """For a study of several tasks, each in its own run folder below `out`: their tables and answers in one place."""
    sections = []
    for task, view in views.items():
        table = paper_table(view)
        table.write(out / "tables", view.synthetic)
        links = [(f"The full report on {task}", f"{task}/report.html")]
        sections.append(Section(task.title(), [_subtitle(view), *prose.answer(view)[1:]], tables=[table], links=links))
    answer = [f"{task.title()}: {prose.answer(view)[0]}" for task, view in views.items()]
    cautions = [f"{task.title()}: {line}" for task, view in views.items() for line in prose.cautions(view)]
    write_page(out / "report.html", f"{len(views)} tasks, each studied by itself.", answer, cautions, sections, False)


def redraw(out: Path, anonymous: bool) -> None:
    """Draw a run again; or, for a study of several tasks, each of their runs and their common page."""
    tasks = [] if (out / "store" / "results").is_dir() else [one for one in sorted(out.glob("*")) if is_run(one)]
    if tasks and all(Results.load(task).facts["data"]["layout"].startswith(PART_B) for task in tasks):
        draw_tasks(out, {task.name: draw(task, anonymous) for task in tasks})
    else:
        draw(out, anonymous)
