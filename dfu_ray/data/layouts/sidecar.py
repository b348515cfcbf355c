"""What sheets among the folders say of the photographs: their patients, folds, covariates and perhaps labels."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from dfu_ray.data import sheets
from dfu_ray.data.columns import covariates_of, drop_ignored
from dfu_ray.data.dataset import Dataset
from dfu_ray.data.files import name_within
from dfu_ray.data.layouts.finder import Finder
from dfu_ray.data.roles import FILE, LABEL, NAME, described_samples, one_hot_labels, open_sheet, role_column
from dfu_ray.data.sheets import Sheet
from dfu_ray.data.source import Source
from dfu_ray.errors import InputError, listed


def _pictures_named(source: Source, sheet: Sheet, pictures: set[Path]) -> pd.Series:
    """Each line's picture, by the column that the user named, or else by the first that names any."""
    finder = Finder(source, sheet, pictures.__contains__)
    named = role_column(source, sheet, "sample_column", (), needed=False)
    usual = list(filter(None, map(sheet.find, (*FILE, *NAME))))
    by_ending = [one for one in sheet.columns[:50] if sheet[one].head(3).str.contains(r"\.[a-zA-Z]{3,4}$").any()]
    for column in [named] if named else dict.fromkeys([*usual, *by_ending]):
        cells = sheet[column].dropna()
        matches = [[file for file in finder.matches(text) if file in pictures] for text in cells]
        if any(matches):
            sheet.take(column)
            return (
                pd.Series(matches, cells.index)
                .reindex(sheet.lines)
                .map(lambda one: one if isinstance(one, list) else [])
            )
    raise InputError(f"Its columns name none of the pictures; it has {listed(sheet.columns)}.")


def _lines(source: Source, sheet: Sheet, matches: pd.Series, labels: dict[Path, str]) -> tuple[pd.DataFrame, ...]:
    """The roles and the covariates that the sheet gives, by picture."""
    source.use_sheet(sheet)
    drop_ignored(source, sheet, needed=False)
    label = role_column(source, sheet, "label_column", () if labels else LABEL, needed=False)
    described = described_samples(source, sheet, label, needed=False)
    if own := sheet.find(*LABEL):
        # The same file name in two classes is told apart by the line's label.
        told = zip(matches, sheet[own].fillna("").str.casefold(), strict=True)
        matches = pd.Series(
            [[one for one in files if labels.get(one, "").casefold() == label] or files for files, label in told],
            sheet.lines,
        )
    covariates = covariates_of(source, sheet, needed=False)
    if not labels and not label and (found := one_hot_labels(sheet, sheet.left())) is not None:
        described["label"] = found
    sheet.drop(filter(None, map(sheet.find, LABEL)), "the folders give the classes; --label-column prefers a column")
    if described.shape[1] + covariates.shape[1] and (several := matches[matches.map(len) > 1]).size:
        raise InputError(f"{sheet}, line {several.index[0]} could be {listed(several.iloc[0])}. Give its folder too.")
    lost = matches.index[matches.map(len) != 1]
    source.skip(
        "line", (f"{sheet.path and sheet.path.name}, line {line}" for line in lost), "it names none of the pictures"
    )
    files = matches.drop(lost).str[0]
    return described.loc[files.index].set_axis(files), covariates.loc[files.index].set_axis(files)


def _merged(parts: Sequence[pd.DataFrame], pictures: pd.Series) -> tuple[pd.DataFrame, dict[str, str]]:
    """A line for each picture; and what is wrong in any column."""
    lines = pd.concat(parts)
    if lines.columns.empty:
        return pd.DataFrame(index=pictures.index), {}
    by_picture = lines.groupby(lines.index.map(str))
    clashes = by_picture.nunique().drop(columns="patient_from", errors="ignore").stack()
    faults = {
        column: f"The sheets give different values of {column} for {file}."
        for file, column in clashes.index[clashes > 1]
    }
    return by_picture.first().reindex(pictures.map(str)).set_axis(pictures.index), faults


def with_sheets(source: Source, data: Dataset) -> Dataset:
    """Any sheet may be such a sheet, so one that cannot be read or names no picture is noted, and stops nothing."""
    samples, found = data.samples, []
    labels, pictures = samples.set_index("item")["label"].dropna().to_dict(), set(samples["item"])
    near = {source.root, *(up for folder in {file.parent for file in pictures} for up in (folder, *folder.parents))}
    for path in (one for one in source.files if one.suffix.lower() in sheets.SUFFIXES):
        if path.suffix.lower() == ".txt" and (
            path.parent not in near or any(path.with_suffix(end) in pictures for end in (".jpg", ".png"))
        ):
            continue
        try:
            sheet = open_sheet(source, path)
            if sheet.find("predicted"):
                raise InputError("It holds predictions.")
            matches = _pictures_named(source, sheet, pictures)
        except InputError as error:
            source.skip_files([path], "not a sheet that lists the pictures")
            if path.suffix.lower() != ".txt":
                source.note("sheets", "A sheet was not used.", False, f"{name_within(source.root, path)}: {error}")
        else:
            found.append(_lines(source, sheet, matches, labels))
    if not found:
        return data
    (described, faults), (covariates, doubts) = (_merged(parts, samples["item"]) for parts in zip(*found, strict=True))
    for fault in [*faults.values(), *(doubts.values() if source.reading.covariates or source.schema else ())]:
        raise InputError(f"{fault} Keep one.")
    for column, doubt in doubts.items():
        source.skip("column", [column], "its values contradict each other")
        source.note("sheets", "A covariate was left out.", names=doubt)
    return replace(data.assign(**described), covariates=covariates.drop(columns=list(doubts)))
