"""Photographs in class folders, perhaps with train/ and test/ above them and patient folders below."""

from pathlib import Path

import pandas as pd

from dfu_ray.data.dataset import Dataset
from dfu_ray.data.files import clean, name_within
from dfu_ray.data.images import is_image
from dfu_ray.data.layouts.sidecar import with_covariates
from dfu_ray.spec import Reading

_PARTS = dict.fromkeys(("train", "training", "val", "valid", "validation"), "train") | {
    "test": "test",
    "testing": "test",
}


def _part(folder: str) -> str | None:
    return _PARTS.get(folder.casefold().removesuffix("set").strip(" _-"))


def read(root: Path, files: list[Path], reading: Reading) -> Dataset | None:
    everything, files = files, list(filter(is_image, files))
    if not files:
        return None
    names = [name_within(root if root.is_dir() else root.parent, file) for file in files]
    folders = [[clean(part) for part in name.split("/")[:-1]] for name in names]
    # An unpacked archive often wraps everything in one more folder.
    while _wrapped(folders):
        folders = [path[1:] for path in folders]
    samples = pd.DataFrame({"sample": names, "item": files})
    layout = "class folders"
    if any(path and _part(path[0]) for path in folders):
        parts = [_part(path[0]) if path else None for path in folders]
        folders = [path[1:] if part else [] for path, part in zip(folders, parts, strict=True)]
        if {"train", "test"} <= set(parts):
            samples["part"], layout = parts, "class folders in train and test parts"
    samples["label"] = [path[0] if path else None for path in folders]
    patients = [path[1] if len(path) > 1 else None for path in folders]
    # One subfolder name throughout, such as images/, is not a patient.
    if len(set(patients) - {None}) > 1:
        samples["group"] = patients
    data = Dataset("photographs", layout, samples, grouping="the folders below the class folders")
    return with_covariates(data, root, everything, reading)


def _wrapped(folders: list[list[str]]) -> bool:
    return all(len(path) > 1 and path[0] == folders[0][0] for path in folders) and not _part(folders[0][0])
