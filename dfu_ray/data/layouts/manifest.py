"""A sheet with a row for each sample: a manifest of photographs or of thermograms, or a table of features."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from dfu_ray.data import images, matrices, sheets
from dfu_ray.data.dataset import Dataset
from dfu_ray.data.feet import FootFiles
from dfu_ray.data.files import clean, list_files, name_within
from dfu_ray.data.numbers import numeric_columns
from dfu_ray.data.sheets import find_column, read_sheet
from dfu_ray.errors import InputError, listed, refuse_all
from dfu_ray.spec import Reading

_LABEL = ("label", "labels", "class", "target", "diagnosis", "outcome")
_GROUP = ("group", "patient", "patient id", "subject", "subject id", "participant", "participant id", "case id", "mrn")
_FILE = ("image", "file", "path", "filename", "file path", "image path", "image name", "image id", "photo", "picture")
_NAME = ("sample", "sample id", "id", "name", "index")
_COVARIATES = ("age", "age (years)", "sex", "gender", "location", "locations")
_FEET = {"L": ("left", "left foot", "l"), "R": ("right", "right foot", "r")}
_ID = re.compile(r"(?i:(^|[\W_])(id|index|unnamed: \d+)$)|[a-z]I[dD]$")


class Finder:
    """Finds the files that a manifest names: Windows paths, any case, with or without their extension."""

    def __init__(self, manifest: Path, wanted: Callable[[Path], bool]) -> None:
        self.folder, self.wanted = manifest.parent, wanted
        self.faults: list[str] = []

    @cached_property
    def _endings(self) -> dict[str, list[Path]]:
        endings = defaultdict(list)
        for file in filter(self.wanted, list_files(self.folder)):
            parts = name_within(self.folder, file).casefold().split("/")
            for start in range(len(parts)):
                ending = "/".join(parts[start:])
                endings[ending].append(file)
                endings[ending.rpartition(".")[0]].append(file)
        return endings

    def find(self, line: int, text: str) -> Path | None:
        text = text.replace("\\", "/")
        if (path := self.folder / text).is_file():
            return path
        parts = clean(text).casefold().split("/")
        # A full path from another computer is known by its end.
        starts = range(len(parts)) if re.match(r"/|\.|\w:/", text) else [0]
        matches = next(filter(None, (self._endings.get("/".join(parts[start:])) for start in starts)), [])
        if len(matches) == 1:
            return matches[0]
        self.faults.append(f"line {line}: {text} " + (f"could be {listed(matches)}" if matches else "is not there"))
        return None


def photographs(manifest: Path, cells: pd.Series) -> pd.DataFrame:
    """`sample` and `item` for a column of image paths."""
    finder = Finder(manifest, images.is_image)
    files = [finder.find(line, text) for line, text in cells.fillna("(empty)").items()]
    refuse_all(f"{manifest} names images that cannot be found. Paths start at its folder:", finder.faults)
    root = manifest.parent
    names = [name_within(root, file) if file.is_relative_to(root) else file.as_posix() for file in files if file]
    return pd.DataFrame({"sample": names, "item": files}, index=cells.index)


def _thermograms(manifest: Path, sheet: pd.DataFrame, columns: dict[str, str]) -> list[dict[str, FootFiles]]:
    finder = Finder(manifest, lambda file: file.suffix.lower() in matrices.SUFFIXES)
    subjects = []
    for line, row in sheet.iterrows():
        cells = {side: row[column] for side, column in columns.items() if pd.notna(row[column])}
        paths = {
            side: finder.find(line, text) for side, text in cells.items() if text.casefold() not in ("-", "na", "n/a")
        }
        subjects.append({side: FootFiles(path) for side, path in paths.items() if path})
        if not paths:
            finder.faults.append(f"line {line}: no foot is given")
    refuse_all(f"{manifest} names thermograms that cannot be found. Paths start at its folder:", finder.faults)
    return subjects


def name_column(sheet: pd.DataFrame, reading: Reading) -> str | None:
    return find_column(sheet, reading.sample_column, (*_FILE, *_NAME))


def covariate_columns(sheet: pd.DataFrame, reading: Reading) -> list[str]:
    """Those that the user named, or else those with the usual names."""
    if reading.covariates is not None:
        return [find_column(sheet, covariate, ()) for covariate in reading.covariates]
    return [column for covariate in _COVARIATES if (column := find_column(sheet, None, [covariate]))]


def covariate_values(sheet: pd.DataFrame) -> pd.DataFrame:
    """Numbers where they are measurements, and text where they are categories, as location codes are."""
    numbers = numeric_columns(sheet.loc[:, ~sheet.columns.str.contains("location|site", case=False)])
    return pd.DataFrame({name: numbers.get(name, cells.str.casefold()) for name, cells in sheet.items()}, sheet.index)


def _features(sheet: pd.DataFrame) -> pd.DataFrame:
    numbers = numeric_columns(sheet[[name for name in sheet.columns if not _ID.search(name)]])
    # A column that counts the rows is an id, whatever it is called.
    counters = [name for name, values in numbers.items() if len(values) > 10 and (np.diff(np.sort(values)) == 1).all()]
    return numbers.drop(columns=counters)


def _table(path: Path, rest: pd.DataFrame, samples: pd.DataFrame) -> Dataset:
    table = _features(rest)
    if table.columns.empty:
        raise InputError(
            f"{path} has no column of numbers, of image paths (image) or of thermograms (left, right). "
            f"It has {listed(rest.columns)}; name the one with the images in sample_column (--sample-column)."
        )
    data = Dataset("table", "feature table", samples, table)
    if ignored := [name for name in rest.columns if name not in table]:
        return data.noting("columns", f"Not features, being ids or text: {listed(ignored, 30)}.", serious=False)
    return data


def _names(cells: pd.Series | None, rows: int) -> list[str]:
    """Unique sample names: the given ones, numbered where they repeat; row numbers if there are none."""
    numbers = [f"{number:0{len(str(rows))}}" for number in range(1, rows + 1)]
    if cells is None:
        return numbers
    cells = cells.fillna("(unnamed)")
    return cells.where(~cells.duplicated(keep=False), cells + " #" + numbers).tolist()


def read(path: Path, files: list[Path], reading: Reading) -> Dataset | None:
    if not path.is_file() or path.suffix.lower() not in sheets.SUFFIXES:
        return None
    sheet = read_sheet(path)
    roles = {
        "label": find_column(sheet, reading.label_column, _LABEL),
        "group": find_column(sheet, reading.group_column, _GROUP),
        "fold": find_column(sheet, reading.fold_column, ["fold"]),
    }
    if roles["group"] == roles["label"] and not reading.group_column:
        roles["group"] = find_column(sheet, None, _GROUP[1:])
    name = name_column(sheet, reading)
    samples = pd.DataFrame(
        {role: sheet[column].map(clean, na_action="ignore") for role, column in roles.items() if column}, sheet.index
    )
    rest = sheet.drop(columns=list({name, *roles.values()} - {None}))
    feet = {side: column for side, usual in _FEET.items() if (column := find_column(rest, None, usual))}
    named = covariate_columns(sheet, reading) if reading.covariates else []
    usual = covariate_columns(rest, Reading())
    measurements = len(_features(rest.drop(columns=list({*named, *usual}), errors="ignore").head(20)).columns)
    if feet and all(rest[column].dropna().str.contains(r"[a-zA-Z]").all() for column in feet.values()):
        subject = name or roles["group"]
        samples = samples.assign(sample=_names(sheet.get(subject), len(sheet)), item=_thermograms(path, sheet, feet))
        if subject and not roles["group"]:
            roles["group"], samples["group"] = subject, sheet[subject]
        data = Dataset("thermograms", "manifest", samples)
    elif name and (not measurements or (measurements < 10 and find_column(sheet, None, _FILE) == name)):
        data = Dataset("photographs", "manifest", samples.join(photographs(path, sheet[name])))
    else:
        samples["sample"] = _names(sheet.get(name), len(sheet))
        if name and not roles["group"] and sheet[name].dropna().duplicated().any():
            roles["group"], samples["group"] = name, sheet[name]
        data, usual = _table(path, rest.drop(columns=named, errors="ignore"), samples), []
    covariates = covariate_values(sheet[named if reading.covariates is not None else usual])
    return replace(data, covariates=covariates, grouping=f"the column {roles['group']}")
