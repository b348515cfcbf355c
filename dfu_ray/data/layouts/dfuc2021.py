"""The Diabetic Foot Ulcer Challenge 2021: a one-hot train.csv beside images/."""

from pathlib import Path

import pandas as pd

from dfu_ray.data.dataset import Dataset
from dfu_ray.data.layouts.manifest import photographs
from dfu_ray.data.numbers import numeric_columns
from dfu_ray.data.sheets import key, read_sheet
from dfu_ray.errors import InputError, refuse_all
from dfu_ray.spec import Reading

LAYOUT = "DFUC2021"
CLASSES = ["none", "infection", "ischaemia", "both"]


def submission(predictions: pd.DataFrame) -> pd.DataFrame:
    """Predictions in the challenge's form: each image's file name, and a probability for each class."""
    columns = {f"p_{name}": name for name in CLASSES}
    if not columns.keys() <= set(predictions.columns):
        raise InputError(f"A {LAYOUT} submission needs a model of the classes {', '.join(CLASSES)}.")
    images = predictions["sample"].str.rpartition("/")[2].rename("image")
    return pd.concat([images, predictions[list(columns)].rename(columns=columns)], axis=1)


def read(root: Path, files: list[Path], reading: Reading) -> Dataset | None:
    path = root / "train.csv" if root.is_dir() else root
    if path.name != "train.csv" or not path.is_file():
        return None
    sheet = read_sheet(path).rename(columns=key)
    if not {"image", *CLASSES} <= set(sheet.columns):
        return None
    marked = numeric_columns(sheet[CLASSES]).reindex(columns=CLASSES) == 1
    refuse_all(f"{path} gives these more than one class:", sheet["image"][marked.sum(axis=1) > 1].tolist())
    samples = pd.DataFrame({"label": marked.idxmax(axis=1).where(marked.any(axis=1))})
    return Dataset("photographs", LAYOUT, samples.join(photographs(path, sheet["image"])))
