"""Rows whose held-out predictions were made elsewhere, on a run's own folds."""

from pathlib import Path

import numpy as np
import pandas as pd

from dfu_ray.data.labels import spelling_in, tidy_codes
from dfu_ray.data.roles import FILE, NAME, open_sheet
from dfu_ray.data.sheets import Sheet
from dfu_ray.data.source import Source
from dfu_ray.data.variables import read_columns
from dfu_ray.errors import InputError, listed
from dfu_ray.report.tables import inert
from dfu_ray.spec import Reading
from dfu_ray.stats.comparison import prediction_columns
from dfu_ray.store.files import digest, write_atomically
from dfu_ray.store.results import Results, Row

_FOLDS = ["fold", "sample", "group", "label"]
_ROUNDING = 0.02


def _folder(run: Path, results: Results) -> Path:
    """They hold for any later study in the folder that has the same samples in the same folds."""
    repeats = [results.tables["folds"].to_csv()] if "folds" in results.tables else []
    return run / "store" / "added" / digest(results.tables["samples"][[*_FOLDS, "digest"]].to_csv(), *repeats)


def with_added(results: Results, run: Path) -> Results:
    added = [pd.read_parquet(file) for file in sorted(_folder(run, results).glob("*.parquet"))]
    added = sorted((one for one in added if one["row"][0] not in results.summary.rows), key=lambda one: one["row"][0])
    if not added:
        return results
    new = {one["row"][0]: Row(role="model", recipe="predictions that were made elsewhere", added=True) for one in added}
    rows = dict(sorted((results.summary.rows | new).items(), key=lambda pair: pair[1].role == "floor"))
    predictions = pd.concat([results.tables["predictions"], *added], ignore_index=True)
    return Results(results.summary.model_copy(update={"rows": rows}), results.tables | {"predictions": predictions})


def _places(sheet: Sheet, held_out: pd.DataFrame) -> np.ndarray:
    """Each held-out sample's position in the sheet."""
    samples = held_out["sample"]
    if not (column := sheet.find("sample", *FILE, *NAME)):
        raise InputError(f"{sheet} needs a column `sample`, with the names that the run's folds.csv has.")
    spelling = {one: name for name in samples for one in (inert(name), name.replace("/", "\\"))} | dict(
        zip(samples, samples, strict=True)
    )
    names = sheet[column].fillna("(empty)").map(lambda name: spelling.get(name, name))
    if "repeat" in held_out:
        if not (repeat := sheet.find("repeat")):
            raise InputError(f"{sheet} needs a column `repeat`, since the run's folds.csv has one.")
        names = names + " in repeat " + tidy_codes(sheet[repeat].fillna("(empty)"))
        samples = samples + " in repeat " + held_out["repeat"].astype("str")
    faults = {
        "lacks": sorted(set(samples) - set(names)),
        "has samples that the run did not hold out:": sorted(set(names) - set(samples)),
        "has more than one line for": sorted(set(names[names.duplicated()])),
    }
    if found := [f"It {what} {listed(wrong, 5)}." for what, wrong in faults.items() if wrong]:
        raise InputError(
            f"{sheet} must cover exactly the {len(samples)} held-out samples in folds.csv. {' '.join(found)}"
        )
    return pd.Index(names).get_indexer(samples)


def _probabilities(sheet: Sheet, classes: list[str]) -> np.ndarray:
    columns = {name: column for name in classes if (column := sheet.find(f"p_{name}"))}
    if len(columns) < len(classes) - (len(classes) == 2):
        raise InputError(
            f"{sheet} needs a probability for each class, in the columns "
            f"{listed([f'p_{one}' for one in classes], 100)}."
        )
    frame, faults = read_columns(sheet, list(columns.values()), {}, dict.fromkeys(columns.values(), False))
    for fault in faults.values():
        raise InputError(f"{sheet}: {fault}")
    rest = 1 - frame.sum(axis=1, skipna=False)
    p = np.column_stack([frame[columns[name]] if name in columns else rest for name in classes])
    if (wrong := ~((p >= 0).all(axis=1) & (np.abs(p.sum(axis=1) - 1) <= _ROUNDING))).any():
        raise InputError(
            f"{sheet}, line {sheet.lines[wrong.argmax()]}: probabilities must lie from 0 to 1, and add up to 1."
        )
    return p


def _texts(sheet: Sheet, column: str, known: list[str]) -> pd.Series:
    cells = tidy_codes(sheet[column].fillna(""))
    return cells.map(
        {cell: spelling_in(known, cell) or spelling_in(known, cell.removeprefix("'")) for cell in cells.unique()}
    )


def add_row(run: Path, file: Path, name: str) -> None:
    """Store the predictions in `file` as the row `name`, in place of any that was added under that name."""
    results = Results.load(run)
    if not name.strip() or name in results.summary.rows:
        raise InputError(f"The run has a row {name!r} of its own, or that is no name. Give another --name.")
    samples, classes = (
        results.tables.get("folds", results.tables["samples"]).filter([*_FOLDS, "repeat"]),
        results.classes,
    )
    sheet = open_sheet(Source(file, [file], Reading()), file)
    places = _places(sheet, samples)
    for role in ("fold", "label"):
        own = samples[role].astype("str")
        if (column := sheet.find(role)) and (
            other := _texts(sheet, column, list(own.unique())).to_numpy()[places] != own
        ).any():
            raise InputError(f"{sheet} gives {listed(samples['sample'][other], 5)} another {role} than folds.csv does.")
    p = _probabilities(sheet, classes)[places]
    predicted = p.argmax(axis=1)
    if column := sheet.find("predicted"):
        predicted = pd.Index(classes).get_indexer(_texts(sheet, column, classes))[places]
        if (predicted < 0).any():
            raise InputError(
                f"{sheet}, line {sheet.lines[places[predicted.argmin()]]}: `predicted` must be one of "
                f"{listed(classes)}."
            )
    lines = samples.assign(**prediction_columns(classes, predicted, p)).sort_values("fold", kind="stable")
    lines.insert(0, "row", name)
    write_atomically(_folder(run, results) / f"{digest(name)}.parquet", lines.to_parquet(index=False))
