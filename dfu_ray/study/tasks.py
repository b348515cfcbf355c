"""Running a study's tasks on one engine. Where there are several, each has its own run folder."""

import time
from collections import Counter
from pathlib import Path

from dfu_ray.data.cohort import Cohort, load_cohort
from dfu_ray.data.tasks import naming, tasks_of
from dfu_ray.engine.engine import Engine
from dfu_ray.engine.progress import Progress
from dfu_ray.errors import InputError
from dfu_ray.report.view import View
from dfu_ray.spec import StudySpec
from dfu_ray.store.files import digest
from dfu_ray.store.privacy import is_public, make_private, writing
from dfu_ray.store.run_folder import OWN_ENTRIES, belongs_to_a_run, check_free, locked
from dfu_ray.study.up_to_date import (
    data_state,
    is_untouched,
    is_up_to_date,
    mark_finished,
    mark_unfinished,
    settings_key,
)


def _read(task: str, spec: StudySpec, out: Path) -> tuple[Cohort, str | None]:
    with naming(task):
        started, cohort = time.time(), load_cohort(spec)
    own = tuple(f"{out.resolve() / name}" for name in OWN_ENTRIES)
    if any(str(path).startswith(own) and belongs_to_a_run(path) for path in cohort.data.read):
        raise InputError(f"The data lies among the outputs in {out}, which a study replaces. Give another --out.")
    return cohort, data_state(spec, cohort.data.read, started)


def _carry_out(
    study: StudySpec, specs: dict[Path, StudySpec], read: dict[Path, tuple[Cohort, str | None]], settings: str
) -> tuple[Counter[str], int]:
    from dfu_ray.study.steps import Task

    ran = Counter[str]()
    with (
        Progress() as progress,
        Engine(study.address, study.workers, study.workers_per_gpu, study.verbose, progress.say) as engine,
    ):
        tasks = {out: Task.checked(specs[out], cohort, engine) for out, (cohort, _) in read.items()}
        engine.expect(task.gpu_work for task in tasks.values())
        for number, (out, task) in enumerate(tasks.items(), 1):
            with locked(out) as folder:
                runner = task.carry_out(folder, settings, engine, progress, last=number == len(tasks))
                ran += runner.ran
                # Weights that could not be had may be there next time, and so may a worker that was lost.
                if task.plan.unavailable or runner.lost:
                    mark_unfinished(out)
                else:
                    mark_finished(out, settings, *read[out], task.weights)
    return ran, len(engine.machines)


def run_tasks(study: StudySpec, out: Path) -> tuple[dict[str, View], Counter[str], int]:
    """Each task's results, how many jobs of each kind were run, and on how many machines."""
    check_free(out, study.paths)
    tasks = tasks_of(study)
    specs, settings = {out / task: spec for task, spec in tasks.items()}, settings_key(study)
    read = {
        run: _read(task, spec, run)
        for task, (run, spec) in zip(tasks, specs.items(), strict=True)
        if not is_untouched(run, spec, settings)
    }
    sources = [path for cohort, _ in read.values() for path in cohort.data.read] or [
        out / task / "report.html" for task in tasks
    ]
    public, ran, machines = len(study.paths) == len(study.data) and is_public(sources), Counter[str](), 0
    with writing(public):
        if read and not public:
            make_private(
                folder / name for folder in {out, *specs} for name in OWN_ENTRIES if (folder / "store").is_dir()
            )
        if unfinished := {run: one for run, one in read.items() if not is_up_to_date(run, settings, *one)}:
            for run in unfinished:
                check_free(run)
            ran, machines = _carry_out(study, specs, unfinished, settings)
        views = {task: View.of_run(out / task) for task in tasks}
        if "" not in views:
            from dfu_ray.report.draw import draw_tasks

            with locked(out) as folder:
                draw_tasks(folder.draft, views)
                folder.publish(digest(settings, [view.data.fingerprint for view in views.values()]))
    return views, ran, machines
