"""The Diabetic Foot Ulcer Challenge 2021: a one-hot train.csv beside images/."""

import pandas as pd

from dfu_ray.data.columns import covariates_of, drop_ignored
from dfu_ray.data.dataset import Dataset
from dfu_ray.data.layouts.finder import photographs
from dfu_ray.data.roles import described_samples, one_hot_labels, open_sheet, role_column
from dfu_ray.data.source import Source
from dfu_ray.errors import InputError

LAYOUT = "DFUC2021"
CLASSES = ["none", "infection", "ischaemia", "both"]


def submission(predictions: pd.DataFrame) -> pd.DataFrame:
    """Predictions in the challenge's form: each image's file name, and a probability for each class."""
    columns = {f"p_{name}": name for name in CLASSES}
    if not columns.keys() <= set(predictions.columns):
        raise InputError(f"A {LAYOUT} submission needs a model of the classes {', '.join(CLASSES)}.")
    images = predictions["sample"].str.rpartition("/")[2].rename("image")
    return pd.concat([images, predictions[list(columns)].rename(columns=columns)], axis=1)


def read(source: Source) -> Dataset | None:
    path = source.root / "train.csv" if source.root.is_dir() else source.root
    if path.name != "train.csv" or path not in source.files:
        return None
    sheet = open_sheet(source, path)
    if not all(map(sheet.find, ["image", *CLASSES])):
        return None
    source.use_sheet(sheet)
    drop_ignored(source, sheet)
    samples = described_samples(source, sheet, role_column(source, sheet, "label_column", ()))
    if "label" not in samples:
        if (labels := one_hot_labels(sheet, list(map(sheet.need, CLASSES)))) is None:
            raise InputError(f"In {path}, the columns {', '.join(CLASSES)} may hold only 0 and 1.")
        samples["label"] = labels.str.casefold()
    samples = samples.join(photographs(source, sheet, sheet.need("image")))
    return Dataset("photographs", LAYOUT, samples, covariates=covariates_of(source, sheet))
