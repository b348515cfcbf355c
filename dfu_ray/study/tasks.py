"""Running a study's tasks on one engine. Most data is one task; DFU Part B is two, each with its own run folder."""

from collections import Counter
from pathlib import Path

from dfu_ray.data.layouts.part_b import tasks_in
from dfu_ray.engine.engine import Engine
from dfu_ray.report.view import View
from dfu_ray.spec import StudySpec
from dfu_ray.store.results import Results
from dfu_ray.store.run_folder import check_free, claim
from dfu_ray.study.prepare import prepare
from dfu_ray.study.progress import Progress
from dfu_ray.study.seal import is_sealed, study_key


def run_tasks(study: StudySpec, out: Path) -> tuple[dict[str, View], Counter[str], int]:
    """Each task's results, how many jobs of each kind were run, and on how many machines."""
    check_free(out)
    folders = tasks_in(study.data[0]) if len(study.data) == 1 else {}
    specs = {task: study.but(data=folder) for task, folder in folders.items()} if len(folders) > 1 else {"": study}
    prepared = {task: prepare(spec) for task, spec in specs.items() if not is_sealed(out / task, spec)}
    unfinished = [task for task in prepared if not is_sealed(out / task, specs[task], prepared[task])]
    ran, machines = Counter[str](), 0
    if unfinished:
        from dfu_ray.study.steps import carry_out, get_ready

        with (
            Engine(study.address, study.workers, study.workers_per_gpu, study.verbose) as engine,
            Progress() as progress,
        ):
            ready = [get_ready(specs[task], prepared[task], out / task, engine) for task in unfinished]
            for one in ready:
                ran += carry_out(one, engine, progress, last=one is ready[-1])
        machines = len(engine.machines)
    views = {task: View(Results.load(out / task)) for task in specs}
    if "" not in views:
        from dfu_ray.report.draw import draw_tasks

        with claim(out, study_key(study, [view.data["fingerprint"] for view in views.values()])):
            draw_tasks(out, views)
    return views, ran, machines
