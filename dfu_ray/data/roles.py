"""Opening a sheet, and finding the columns that say what each sample is: its name, label, patient, fold and part."""

import re
from contextlib import suppress
from pathlib import Path

import pandas as pd

from dfu_ray.account import Unused
from dfu_ray.data.labels import bare_name, commonest_spelling, tidy_codes
from dfu_ray.data.names import part_of
from dfu_ray.data.numbers import MISSING, parse
from dfu_ray.data.rows import WORKBOOKS, text_rows, workbook_rows
from dfu_ray.data.sheets import Sheet, key, sheet_of_rows, stacked
from dfu_ray.data.source import Source
from dfu_ray.errors import InputError, listed, refuse_all, unknown

LABEL = ("label", "labels", "class", "target", "diagnosis", "outcome")
FILE = ("image", "file", "path", "filename", "file path", "image path", "image name", "image id", "photo", "picture")
NAME = ("sample", "sample id", "id", "record id", "name", "index")
_NUMBERED = r"[-.]?(?:id|no\.?|nr\.?|num|number|code|name|#)"
_PATIENT = re.compile(
    rf"(?:patient|subject|participant)(?:{_NUMBERED})?|(?:pat|pt|subj|person|case|hospital|nhs){_NUMBERED}|mrn|pid"
)


def _holds_samples(source: Source, sheet: Sheet) -> bool:
    named = [source.reading.label_column, source.reading.sample_column, *(source.schema or source).roles.values()]
    return bool(
        sheet.find(*LABEL, *FILE, *filter(None, named)) or any(map(_PATIENT.fullmatch, map(key, sheet.columns)))
    )


def open_sheet(source: Source, path: Path) -> Sheet:
    """A text file; or, of a workbook, the worksheets that the user named, or else the only one that lists samples."""
    if path.suffix.lower() not in WORKBOOKS:
        return sheet_of_rows(path, text_rows(path), str(path))
    book = workbook_rows(path)

    def read(name: str) -> Sheet:
        return sheet_of_rows(path, book[name], f"{path}, worksheet {name!r},")

    remembered = source.schema.roles.get("sheet", "").split("/") if source.schema else []
    chosen = list(source.setting("sheet") or [name for name in remembered if name in book])
    for name in (name for name in chosen if name not in book):
        raise unknown("worksheet", name, book)
    if chosen:
        source.roles["sheet"] = "/".join(chosen)
    elif len(book) > 1:
        for name in book:
            with suppress(InputError):
                chosen += [name] * _holds_samples(source, read(name))
        if len(chosen) != 1:
            raise InputError(
                f"{path} has data on several worksheets: {listed(chosen or book)}. Name one with --sheet, or "
                "several with the same headings as --sheet A,B."
            )
    elif not (chosen := list(book)):
        raise InputError(f"{path} has no rows below a header.")
    sheet = stacked(list(map(read, chosen))) if len(chosen) > 1 else read(chosen[0])
    sheet.unused += [
        Unused("worksheet", name, "not the one read; --sheet chooses") for name in book if name not in chosen
    ]
    return sheet


def role_column(source: Source, sheet: Sheet, setting: str, usual: tuple[str, ...], needed: bool = True) -> str | None:
    """The column that the user named, or else a model's own, or else the first free one with a `usual` name."""
    reading, schema = source.reading, source.schema
    if given := getattr(reading, setting):
        column = sheet.need(given) if needed else sheet.find(given)
    else:
        named = [reading.label_column, reading.group_column, reading.sample_column, reading.fold_column]
        named += [reading.site_column]
        named += [*(reading.features or ()), *(reading.covariates or ()), *(reading.ignore or ())]
        named += [*schema.features, *schema.covariates] if schema else []
        busy = {key(name) for name in named if name}
        names = [*([schema.roles[setting]] if schema and setting in schema.roles else []), *usual]
        column = sheet.find(*(name for name in names if key(name) not in busy))
    if column:
        source.applied.add(setting)
        source.roles[setting] = column
        sheet.take(column)
    return column


def _ids(cells: pd.Series) -> pd.Series:
    return tidy_codes(cells.mask(cells.str.casefold().isin(MISSING)))


def _patients(source: Source, sheet: Sheet, needed: bool) -> dict[str, object]:
    """`Group` is often a clinical term, so a column that names patients comes first."""
    usual = [column for column in sheet.left() if _PATIENT.fullmatch(key(column))]
    if source.reading.group_by:
        sheet.drop([*usual, *filter(None, [sheet.find("group")])], "--group-by decides the groups")
        return {}
    if not (column := role_column(source, sheet, "group_column", (*usual, "group"), needed)):
        return {}
    found: dict[str, object] = {"patient": _ids(sheet[column]), "patient_from": f"the column {column}"}
    if not source.reading.group_column and (others := [one for one in usual if one in sheet.left()]):
        # Namesakes are common, so a name says nothing beside an id.
        others = [one for one in others if not key(one).endswith("name")]
        sheet.take(*others)
        found |= {f"alias {key(one)}": _ids(sheet[one]) for one in others}
    return found


def _parts(sheet: Sheet) -> dict[str, pd.Series]:
    """A column of any name that says `train` or `test`."""
    first = sheet.cells.take(list(range(0, len(sheet.cells), len(sheet)))).to_pylist()
    likely = {column for column, cell in zip(sheet.columns, first, strict=True) if cell and part_of(cell)}
    for column in (one for one in sheet.left() if one in likely or key(one) in ("split", "subset", "partition")):
        parts = sheet[column].map({cell: part_of(cell) for cell in sheet[column].dropna().unique()})
        if parts.notna().all() and parts.nunique() == 2:
            sheet.take(column)
            return {"part": parts}
        sheet.drop([column], "a split needs train or test in every line, and both")
    return {}


def one_hot_labels(sheet: Sheet, columns: list[str]) -> pd.Series | None:
    """Each line's class, if `columns` hold only 0 and 1. A line without a 1 has none."""
    numbers = parse(sheet.text(columns), len(columns)) if len(columns) > 1 else None
    if numbers is None or numbers.faults or not pd.Series(numbers.values.ravel()).dropna().isin([0, 1]).all():
        return None
    marked = pd.DataFrame(numbers.values.T == 1, sheet.lines, columns)
    lines = [f"line {line}" for line in sheet.lines[marked.sum(axis=1) > 1]]
    refuse_all(f"{sheet} gives these more than one class. Name one of its columns with --label-column:", lines[:20])
    sheet.take(*columns)
    return marked.idxmax(axis=1).where(marked.any(axis=1)).replace("Unlabeled", None)


def described_samples(source: Source, sheet: Sheet, label: str | None, needed: bool = True) -> pd.DataFrame:
    """Each line's label, patient, fold, site and part, as far as the sheet has them."""
    found: dict[str, object] = {"label": sheet[label]} if label else {}
    if fold := role_column(source, sheet, "fold_column", ("fold",), needed):
        found["fold"] = _ids(sheet[fold])
    if site := role_column(source, sheet, "site_column", (), needed):
        found["site"] = sites = commonest_spelling(_ids(sheet[site]), bare_name)
        if needed and sites.isna().all():
            raise InputError(f"The column {site!r} of {sheet} names no site. Fill it in, or leave out --site-column.")
    return pd.DataFrame(found | _patients(source, sheet, needed) | _parts(sheet), sheet.lines)
