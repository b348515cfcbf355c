"""A sheet with a line for each sample: a manifest of photographs or of thermograms, or a table of features."""

from pathlib import Path

import pandas as pd

from dfu_ray.data import matrices, sheets
from dfu_ray.data.columns import covariates_of, drop_ignored, features_of_sheet
from dfu_ray.data.dataset import Dataset
from dfu_ray.data.feet import FootFiles
from dfu_ray.data.images import is_image
from dfu_ray.data.labels import tidy_codes
from dfu_ray.data.layouts.finder import Finder, photographs
from dfu_ray.data.numbers import MISSING, parse
from dfu_ray.data.roles import FILE, LABEL, NAME, described_samples, one_hot_labels, open_sheet, role_column
from dfu_ray.data.sheets import Sheet
from dfu_ray.data.source import Source
from dfu_ray.errors import InputError, listed

_FEET = {"L": ("left", "left foot", "l"), "R": ("right", "right foot", "r")}
#: With this many measurements beside the names of pictures, a sheet is a table of features.
_MANY_MEASUREMENTS = 10


def _names(cells: pd.Series | None, count: int) -> list[str]:
    """Unique sample names: the given ones, numbered where they repeat; line numbers if there are none."""
    numbers = [f"{number:0{len(str(count))}}" for number in range(1, count + 1)]
    if cells is None:
        return numbers
    cells = cells.fillna("(unnamed)")
    return cells.where(~cells.duplicated(keep=False), cells + " #" + numbers).tolist()


def _named(source: Source, samples: pd.DataFrame, ids: pd.Series | None, are_subjects: bool) -> pd.DataFrame:
    """Names that repeat are patients', unless a column says outright who the patients are."""
    if ids is not None and (are_subjects or ids.dropna().duplicated().any()):
        if "patient" not in samples:
            samples = samples.assign(patient=ids, patient_from=f"the column {ids.name}")
        elif source.roles["group_column"].casefold() == "group" and not source.reading.group_column:
            samples = samples.assign(**{"alias name": ids})
    return samples.assign(sample=_names(samples.get("patient") if ids is None and are_subjects else ids, len(samples)))


def _is_matrix(file: Path) -> bool:
    return file.suffix.lower() in matrices.SUFFIXES or is_image(file)


def _paths(sheet: Sheet, column: str | None) -> dict[int, str]:
    cells = sheet[column].dropna() if column else pd.Series(dtype="str")
    return cells[~cells.str.casefold().isin(MISSING)].to_dict()


def _feet_columns(source: Source, sheet: Sheet) -> dict[str, tuple[str, str | None]]:
    """For each side, the column with its matrices and any with their masks. Two masks may share one frame."""
    finder, columns = Finder(source, sheet, _is_matrix), {}
    for side, usual in _FEET.items():
        mask = sheet.find(f"{usual[0]} mask")
        column = sheet.find(*usual) or (mask and sheet.find("frame", "thermogram", "matrix", *FILE))
        texts = [text for text in _paths(sheet, column).values() if any(map(str.isalpha, text))][:20]
        if any(_is_matrix(Path(text)) or finder.matches(text) for text in texts):
            columns[side] = column, mask
    return columns


def _thermograms(
    source: Source, sheet: Sheet, columns: dict[str, tuple[str, str | None]]
) -> list[dict[str, FootFiles]]:
    finder = Finder(source, sheet, _is_matrix)
    subjects: dict[int, dict[str, FootFiles]] = {line: {} for line in sheet.lines}
    shared = len({column for column, _ in columns.values()}) < len(columns)
    for side, (column, mask_column) in columns.items():
        masks = _paths(sheet, mask_column)
        for line, text in _paths(sheet, column).items():
            if (not shared or line in masks) and (file := finder.find(line, text)):
                subjects[line][side] = FootFiles(file, mask=finder.find(line, masks[line]) if line in masks else None)
        sheet.take(column, *filter(None, [mask_column]))
    for line in (line for line, feet in subjects.items() if not feet):
        finder.faults.setdefault(line, f"line {line}: no foot is given")
    files = [file for feet in subjects.values() for foot in feet.values() for file in (foot.matrix, foot.mask) if file]
    finder.claim(files, f"{sheet} names thermograms")
    return list(subjects.values())


def _lists_pictures(source: Source, sheet: Sheet, column: str) -> bool:
    """Whether the sheet is a manifest of photographs, and not a table of features that were taken from them."""
    reading, kind = source.reading, source.schema and source.schema.kind
    texts, rest = sheet[column].dropna().head(20), sheet.left()
    measurements = int(parse(sheet.text(rest), len(rest)).numeric.sum()) if rest else 0
    named = any(is_image(Path(text)) for text in texts)
    if sheet.find("side", "foot") and any(
        Path(text).suffix.lower() in matrices.SUFFIXES - {".tif", ".tiff"} for text in texts
    ):
        raise InputError(
            f"{sheet} has a line for each foot. Give a line for each subject, with columns `left` and `right`."
        )
    if reading.features or kind == "table" or not (named or column == sheet.find(*FILE) or not measurements):
        return False
    finder = Finder(source, sheet, is_image)
    if not any(is_image(file) for text in texts for file in finder.matches(text)):
        return (named or column == sheet.find(*FILE)) and (kind == "photographs" or measurements < 3)
    if measurements < _MANY_MEASUREMENTS or reading.covariates is not None or kind:
        return True
    text = "The sheet was read as a table of features, and the pictures that it names were not. To study those, name "
    source.note("layout", text + "the columns that are covariates with --covariates.")
    return False


def _table(source: Source, sheet: Sheet, samples: pd.DataFrame) -> Dataset:
    covariates, others = covariates_of(source, sheet, usual=False), sheet.left()
    table = features_of_sheet(source, sheet, samples.get("patient"))
    if table.columns.empty and covariates.columns.empty:
        raise InputError(
            f"{sheet} has no column of features, of image paths (image) or of thermograms (left, right). "
            f"It has {listed(others or sheet.columns)}; name the one with the images in sample_column "
            "(--sample-column)."
        )
    return Dataset("table", "feature table", samples, table, covariates)


def read(source: Source) -> Dataset | None:
    if source.sheet is None and not (source.root.is_file() and source.root.suffix.lower() in sheets.SUFFIXES):
        return None
    source.use_sheet(sheet := source.sheet or open_sheet(source, source.root))
    drop_ignored(source, sheet)
    samples = described_samples(source, sheet, role_column(source, sheet, "label_column", LABEL))
    feet = _feet_columns(source, sheet)
    name = role_column(source, sheet, "sample_column", NAME if feet else (*FILE, *NAME))
    if name and not feet and _lists_pictures(source, sheet, name):
        covariates = covariates_of(source, sheet)
        if "label" not in samples and not source.schema and (labels := one_hot_labels(sheet, sheet.left())) is not None:
            samples["label"] = labels
        return Dataset("photographs", "manifest", samples.join(photographs(source, sheet, name)), covariates=covariates)
    samples = _named(source, samples, tidy_codes(sheet[name]) if name else None, bool(feet))
    if not feet:
        return _table(source, sheet, samples)
    samples["item"] = _thermograms(source, sheet, feet)
    return Dataset("thermograms", "manifest", samples, covariates=covariates_of(source, sheet))
