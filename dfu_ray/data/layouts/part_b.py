"""Manchester Metropolitan University's DFU Part B: two binary tasks of augmented patches."""

from pathlib import Path

import pandas as pd

from dfu_ray.data.dataset import Dataset
from dfu_ray.data.files import name_within
from dfu_ray.data.images import is_image
from dfu_ray.errors import InputError
from dfu_ray.spec import Reading

LAYOUT = "DFU Part B"
_CLASSES = ("aug-positive", "aug-negative")


def tasks_in(root: Path) -> dict[str, Path]:
    """The folders at or just below `root` that hold Aug-Positive and Aug-Negative, by task name."""
    folders = {path.parent for depth in range(3) for path in root.glob("*/" * depth + "[Aa]ug-[Pp]ositive")}
    return {folder.name.casefold(): folder for folder in sorted(folders) if "__MACOSX" not in folder.parts}


def read(root: Path, files: list[Path], reading: Reading) -> Dataset | None:
    files = [file for file in files if is_image(file) and file.parent.name.casefold() in _CLASSES]
    if not files or root.is_file():
        return None
    if len(folders := sorted({str(file.parent.parent) for file in files})) > 1:
        raise InputError(f"{root} holds several tasks. Give one of them: {' or '.join(folders)}.")
    samples = pd.DataFrame(
        {
            "sample": [name_within(root, file) for file in files],
            "item": files,
            "label": [file.parent.name for file in files],
            "group": [file.stem.partition("_")[0] for file in files],
        }
    )
    return Dataset(
        "photographs",
        f"{LAYOUT}: {files[0].parent.parent.name.casefold()}",
        samples,
        grouping="the photograph that each patch was cut from",
    )
