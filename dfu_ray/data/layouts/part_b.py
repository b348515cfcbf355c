"""Manchester Metropolitan University's DFU Part B: two binary tasks of augmented patches."""

from pathlib import Path

import pandas as pd

from dfu_ray.data.dataset import Dataset
from dfu_ray.data.files import name_within
from dfu_ray.data.images import is_image
from dfu_ray.data.layouts.sidecar import with_sheets
from dfu_ray.data.source import Source
from dfu_ray.errors import InputError

LAYOUT = "DFU Part B"
_CLASSES = ("aug-positive", "aug-negative")
_TASKS = ("infection", "ischaemia")


def tasks_in(root: Path) -> dict[str, Path]:
    """The folders at or just below `root` that hold Aug-Positive and Aug-Negative, by task name."""
    folders = {path.parent for depth in range(3) for path in root.glob("*/" * depth + "[Aa]ug-[Pp]ositive")}
    return {folder.name.casefold(): folder for folder in sorted(folders) if "__MACOSX" not in folder.parts}


def read(source: Source) -> Dataset | None:
    files = [file for file in source.files if is_image(file) and file.parent.name.casefold() in _CLASSES]
    if not files or source.root.is_file():
        return None
    if len(folders := sorted({str(file.parent.parent) for file in files})) > 1:
        raise InputError(f"{source.root} holds several tasks. Give one of them: {' or '.join(folders)}.")
    source.use(files)
    samples = pd.DataFrame(
        {
            "sample": [name_within(source.root, file) for file in files],
            "item": files,
            "label": [file.parent.name for file in files],
            "alias photograph": [file.stem.partition("_")[0] for file in files],
        }
    )
    task = files[0].parent.parent.name.casefold()
    data = with_sheets(source, Dataset("photographs", LAYOUT, samples, task=task if task in _TASKS else ""))
    if "patient" in data.samples:
        return data
    return data.assign(patient=samples["alias photograph"], patient_from="the photograph that each patch was cut from")
