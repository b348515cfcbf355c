"""Covariates for class folders of photographs, from a sheet that lies beside them."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from dfu_ray.data import sheets
from dfu_ray.data.dataset import Dataset
from dfu_ray.data.layouts.manifest import Finder, covariate_columns, covariate_values, name_column
from dfu_ray.errors import InputError, listed
from dfu_ray.spec import Reading


def _by_picture(path: Path, pictures: pd.Series, reading: Reading) -> pd.DataFrame:
    """The sheet's covariates for each of the pictures that it names."""
    sheet = sheets.read_sheet(path)
    name, columns = name_column(sheet, reading), covariate_columns(sheet, reading)
    if not name or not columns:
        raise InputError(f"That takes a column `image` and one such as `age`; it has {listed(sheet.columns)}.")
    finder = Finder(path, set(pictures).__contains__)
    files = pd.Series({line: finder.find(line, text) for line, text in sheet[name].dropna().items()}, dtype=object)
    lines = covariate_values(sheet[columns]).assign(_file=files)[lambda lines: lines["_file"].isin(pictures)]
    lines = lines.drop_duplicates()
    if len(twice := lines["_file"][lines["_file"].duplicated()]):
        raise InputError(f"{path.name} gives different values for {listed([file.name for file in twice])}.")
    if lines.empty:
        raise InputError(f"Its column {name} names none of the pictures.")
    return lines.set_index("_file")


def with_covariates(data: Dataset, root: Path, files: list[Path], reading: Reading) -> Dataset:
    """Any sheet in `root` may be such a sheet, so one that cannot be used is noted, and stops nothing."""
    found = {}
    for path in (file for file in files if file.parent == root and file.suffix.lower() in sheets.SUFFIXES):
        try:
            found[path.name] = _by_picture(path, data.samples["item"], reading)
        except InputError as error:
            data = data.noting("covariates", f"No covariates were taken from {path.name}.", False, str(error))
    if not found:
        return data
    table = pd.concat(found.values())
    if table.index.has_duplicates:
        text = f"No covariates were taken: {listed(found)} name the same pictures. Keep one, or join them."
        return data.noting("covariates", text, serious=False)
    covariates = table.reindex(data.samples["item"]).set_axis(data.samples.index)
    text = f"Covariates for {len(table)} of {len(data)} pictures come from {listed(found)}."
    return replace(data, covariates=covariates).noting("covariates", text, serious=False)
