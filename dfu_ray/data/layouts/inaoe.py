"""INAOE's Plantar Thermogram Database, as published."""

import re
from collections import defaultdict
from pathlib import Path

import pandas as pd

from dfu_ray.data.columns import covariates_of
from dfu_ray.data.dataset import Dataset
from dfu_ray.data.feet import ANGIOSOMES, FootFiles
from dfu_ray.data.images import is_image
from dfu_ray.data.rows import workbook_rows
from dfu_ray.data.sheets import sheet_of_rows
from dfu_ray.data.source import Source

LAYOUT = "Plantar Thermogram Database"
_FILE = re.compile(rf"((?:CG|DM)\d+_[MF])_([LR])(?:_({'|'.join(ANGIOSOMES)}))?\.csv")
_LABELS = {"CG": "Control Group", "DM": "DM Group"}
_HEADINGS = ["subject", "sex", "age", "weight", "height", "bmi"]


def as_spelt_here(label: str) -> str:
    """The database's name for a lab's class, if that is one of the usual names for it."""
    word = label.casefold().removesuffix(" group").removesuffix("s")
    if word in ("control", "healthy", "cg", "normal", "non-diabetic", "nondiabetic"):
        return _LABELS["CG"]
    return _LABELS["DM"] if word in ("dm", "diabetic", "diabete") else label


def _covariates(source: Source, workbook: Path, subjects: list[str]) -> pd.DataFrame:
    """The workbook has a worksheet for each group, with two rows of headings and a row of averages."""
    known = {
        row[0].strip(): row[: len(_HEADINGS)] for rows in workbook_rows(workbook).values() for row in rows.values()
    }
    ids = [subject.partition("_")[0] for subject in subjects]
    rows = [_HEADINGS, *((known.get(one, [one]) + [""] * len(_HEADINGS))[: len(_HEADINGS)] for one in ids)]
    source.use_sheet(sheet := sheet_of_rows(workbook, dict(enumerate(rows)), str(workbook)))
    sheet.take("subject")
    source.skip("column", ["the mean temperatures and TCI"], "worked out from the matrices instead")
    return covariates_of(source, sheet).reset_index(drop=True)


def read(source: Source) -> Dataset | None:
    found: dict[tuple[str, str], dict[str, Path]] = defaultdict(dict)
    for file in source.files:
        if match := _FILE.fullmatch(file.name):
            found[match[1], match[2]][match[3] or "foot"] = file
    subjects: dict[str, dict[str, FootFiles]] = defaultdict(dict)
    for (subject, side), paths in found.items():
        if "foot" in paths:
            source.use(paths.values())
            subjects[subject][side] = FootFiles(paths.pop("foot"), paths)
    if not subjects:
        return None
    source.skip_files(filter(is_image, source.files), "a picture, whose colours are not temperatures")
    names = list(subjects)
    samples = pd.DataFrame({"sample": names, "item": subjects.values(), "label": [_LABELS[name[:2]] for name in names]})
    workbook = next((file for file in source.files if file.name == f"{LAYOUT}.xlsx"), None)
    covariates = _covariates(source, workbook, names) if workbook else pd.DataFrame()
    return Dataset(
        "thermograms", LAYOUT, samples.assign(patient=names, patient_from="one subject each"), covariates=covariates
    )
