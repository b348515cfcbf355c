"""Reading CSV and xlsx files, as people save them, into tables of text."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import pandas as pd
from charset_normalizer import from_bytes

from dfu_ray.data import limits
from dfu_ray.data.files import clean
from dfu_ray.errors import InputError, listed, unknown

SUFFIXES = {".csv", ".tsv", ".txt", ".xlsx"}
_HEAD = 50
_HEAD_CHARACTERS = 2_000_000


def read_text(path: Path) -> str:
    limits.within(path.stat().st_size, limits.SHEET_BYTES, "bytes", path)
    match = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if match is None:
        raise InputError(f"{path} is not text. Save it as CSV in UTF-8.")
    return str(match)


def delimiter_of(lines: list[str]) -> str:
    """The delimiter that splits the most lines into one same number of cells.

    The comma loses ties: it may be decimal.
    """

    def agreement(delimiter: str) -> int:
        widths = Counter(len(row) for row in csv.reader(lines, delimiter=delimiter) if len(row) > 1)
        return max(widths.values(), default=0)

    present = [delimiter for delimiter in "\t;|," if any(delimiter in line for line in lines)] or [","]
    return max(present, key=agreement) if len(present) > 1 else present[0]


def _text_rows(path: Path) -> Iterator[list[str]]:
    text = read_text(path)
    limits.within(text.count("\n"), limits.ROWS + _HEAD, "lines", path)
    delimiter = delimiter_of(text[:_HEAD_CHARACTERS].splitlines()[:_HEAD])
    limits.within(text.count(delimiter), limits.CELLS, "cells", path)
    return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)


def _workbook_rows(path: Path) -> Iterator[list[str]]:
    from openpyxl import load_workbook

    with ZipFile(path) as archive:
        limits.within(sum(part.file_size for part in archive.infolist()), limits.SHEET_BYTES, "bytes unpacked", path)
    book = load_workbook(path, read_only=True, data_only=True)
    try:
        for row in book.worksheets[0].iter_rows(values_only=True):
            yield ["" if cell is None else str(cell) for cell in row]
    finally:
        book.close()


def _filled_rows(path: Path) -> dict[int, list[str]]:
    """The rows that hold anything, by line number."""
    rows, cells = {}, 0
    try:
        for line, row in enumerate((_workbook_rows if path.suffix.lower() == ".xlsx" else _text_rows)(path), 1):
            cells += len(row)
            limits.within(len(row), limits.COLUMNS, "columns", path)
            limits.within(cells, limits.CELLS, "cells or more", path)
            if any(map(str.strip, row)) and not row[0].startswith(("# ", "sep=")):
                rows[line] = row
    except (csv.Error, BadZipFile, KeyError) as error:
        raise InputError(f"{path} cannot be read as a table: {error}. Save it again as CSV or xlsx.") from None
    return rows


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def read_sheet(path: Path) -> pd.DataFrame:
    """The cells as text, missing where empty, indexed by line number. Title rows above the header are skipped."""
    rows = _filled_rows(path)
    if len(rows) < 2:
        raise InputError(f"{path} has no rows below a header.")
    head = list(islice(rows.items(), _HEAD))
    usual = sorted(_filled(row) for _, row in head)[len(head) // 2]
    start = next(line for line, row in head if _filled(row) >= max(usual - 1, usual // 2 + 1))
    header = rows[start]
    body = {line: row for line, row in rows.items() if line > start and row != header}
    for line, row in body.items():
        if _filled(row[len(header) :]):
            raise InputError(f"{path}, line {line}: {len(row)} cells under {len(header)} headings. Quote any commas.")
        row[len(header) :] = []
        row += [""] * (len(header) - len(row))
    sheet = pd.DataFrame(list(body.values()), index=list(body), columns=[clean(name) for name in header], dtype="str")
    names = [key(name) for name in sheet.columns if name]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{path} has more than one column called {listed(repeated)}. Rename them.")
    sheet = sheet.loc[:, sheet.columns != ""].apply(lambda column: column.str.strip())
    return sheet.mask(sheet == "")


def key(name: str) -> str:
    """A heading without case or separators: `Patient ID` and `patient_id` are one column."""
    return re.sub(r"[\s_]", "", name.casefold())


def find_column(sheet: pd.DataFrame, given: str | None, usual: Iterable[str]) -> Any:
    """The column that the user named, or else the first that has one of the `usual` names, or else None."""
    columns = {key(name): name for name in sheet.columns}
    if given and key(given) not in columns:
        raise unknown("column", given, sheet.columns)
    return next((columns[key(name)] for name in ([given] if given else usual) if key(name) in columns), None)
