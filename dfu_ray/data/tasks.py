"""Data with several labels for one sample is studied as several tasks."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from dfu_ray.data.layouts.part_b import tasks_in
from dfu_ray.data.read import is_readable
from dfu_ray.errors import InputError
from dfu_ray.spec import StudySpec
from dfu_ray.store.run_folder import OWN_ENTRIES


def _folder_name(column: str) -> str:
    name = re.sub(r"[^\w +.()-]", "_", column).strip(" .")[:100] or "_"
    return f"{name}_" if name.casefold() in OWN_ENTRIES else name


def label_tasks(spec: StudySpec) -> dict[str, StudySpec]:
    """A task for each label column, by the name of its folder. With one column, the study is the task "".

    No task sees another's labels among its features.
    """
    columns = [one.strip() for one in (spec.label_column or "").split(",") if one.strip()]
    # A heading may hold a comma.
    if len(columns) < 2 or not spec.data or is_readable(spec.data, spec):
        return {"": spec}
    if len({_folder_name(one).casefold() for one in columns}) < len(columns):
        raise InputError(
            f"--label-column {spec.label_column} names one column twice, or two whose names are too alike."
        )
    if both := {*columns} & {*(spec.features or ()), *(spec.covariates or ()), *(spec.keep or ())}:
        raise InputError(f"The column {min(both)!r} is a label, so it cannot be a feature or a covariate too.")
    return {
        _folder_name(one): spec.but(
            label_column=one, ignore=(*(spec.ignore or ()), *(other for other in columns if other != one))
        )
        for one in columns
    }


def tasks_of(spec: StudySpec) -> dict[str, StudySpec]:
    """DFU Part B keeps its two labels in folders, where other data has columns."""
    folders = tasks_in(spec.paths[0]) if len(spec.paths) == len(spec.data) == 1 else {}
    return {task: spec.but(data=folder) for task, folder in folders.items()} if len(folders) > 1 else label_tasks(spec)


@contextmanager
def naming(task: str) -> Iterator[None]:
    """Where a study has several tasks, an error says which one it is about."""
    try:
        yield
    except InputError as error:
        if not task:
            raise
        raise InputError(f"In the task {task}: {error}") from error
