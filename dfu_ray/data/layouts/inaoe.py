"""INAOE's Plantar Thermogram Database, as published."""

import re
from collections import defaultdict
from pathlib import Path

import pandas as pd

from dfu_ray.data.dataset import Dataset
from dfu_ray.data.feet import ANGIOSOMES, FootFiles
from dfu_ray.spec import Reading

LAYOUT = "Plantar Thermogram Database"
_FILE = re.compile(rf"((?:CG|DM)\d+_[MF])_([LR])(?:_({'|'.join(ANGIOSOMES)}))?\.csv")
_LABELS = {"CG": "Control Group", "DM": "DM Group"}


def as_spelt_here(label: str) -> str:
    """The database's name for a lab's class, if that is one of the usual names for it."""
    word = label.casefold().removesuffix(" group").removesuffix("s")
    if word in ("control", "healthy", "cg", "normal", "non-diabetic", "nondiabetic"):
        return _LABELS["CG"]
    return _LABELS["DM"] if word in ("dm", "diabetic", "diabete") else label


def _covariates(workbook: Path, subjects: list[str]) -> pd.DataFrame:
    sheets = pd.read_excel(workbook, sheet_name=None, header=None, skiprows=2, usecols="A:C")
    people = pd.concat(sheets.values()).dropna(subset=0).drop_duplicates(0).set_index(0)
    people = people.reindex([subject.partition("_")[0] for subject in subjects]).reset_index()
    return pd.DataFrame(
        {"age": pd.to_numeric(people[2], errors="coerce"), "sex": people[1].astype("str").str.strip().str.casefold()}
    )


def read(root: Path, files: list[Path], reading: Reading) -> Dataset | None:
    found: dict[tuple[str, str], dict[str, Path]] = defaultdict(dict)
    for file in files:
        if match := _FILE.fullmatch(file.name):
            found[match[1], match[2]][match[3] or "foot"] = file
    subjects: dict[str, dict[str, FootFiles]] = defaultdict(dict)
    for (subject, side), paths in found.items():
        if "foot" in paths:
            subjects[subject][side] = FootFiles(paths.pop("foot"), paths)
    if not subjects:
        return None
    names = list(subjects)
    samples = pd.DataFrame(
        {"sample": names, "item": subjects.values(), "label": [_LABELS[name[:2]] for name in names], "group": names}
    )
    workbook = next((file for file in files if file.name == f"{LAYOUT}.xlsx"), None)
    covariates = _covariates(workbook, names) if workbook else pd.DataFrame()
    return Dataset("thermograms", LAYOUT, samples, covariates=covariates, grouping="one subject each")
