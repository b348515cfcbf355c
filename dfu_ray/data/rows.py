"""The rows of text in a CSV file or a workbook."""

import csv
import io
import re
from collections import Counter
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile, is_zipfile

from charset_normalizer import from_bytes
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from dfu_ray.data import limits
from dfu_ray.errors import InputError

WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
HEAD = 50
_HEAD_CHARACTERS = 2_000_000

#: The rows that hold anything, by line number.
Rows = dict[int, list[str]]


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
        widths = Counter(re.sub('"[^"]*"', "", line).count(delimiter) for line in lines)
        return max((count for width, count in widths.items() if width), default=0)

    present = [delimiter for delimiter in "\t;|," if any(delimiter in line for line in lines)] or [","]
    return max(present, key=agreement) if len(present) > 1 else present[0]


def _swallows_lines(row: list[str], delimiter: str, width: int) -> bool:
    """Whether a cell holds what looks like a whole line of the table."""
    return any(line.count(delimiter) >= width - 1 > 0 for cell in row for line in cell.splitlines()[1:])


def text_rows(path: Path) -> Rows:
    text = read_text(path)
    limits.within(max(text.count("\n"), text.count("\r")) - 1, limits.ROWS, "lines below its first", path)
    head = text[:_HEAD_CHARACTERS].splitlines()[:HEAD]
    delimiter = delimiter_of(head)
    limits.within(text.count(delimiter), limits.CELLS, "cells", path)
    # A quote that is still open at the end swallows the added line.
    reader = csv.reader(io.StringIO(f"{text}\n\0", newline=""), delimiter=delimiter, skipinitialspace=True)
    rows, line, width = {}, 1, 0
    unclosed = "a quotation mark opens here and is not closed. Remove it, or close it."
    try:
        for row in reader:
            limits.within(len(row), limits.COLUMNS, "columns", path)
            width = max(width, len(row))
            if reader.line_num > line and (row[-1].endswith("\0") or _swallows_lines(row, delimiter, width)):
                raise InputError(f"{path}, line {line}: {unclosed}")
            if any(map(str.strip, row)) and row != ["\0"] and not row[0].startswith("sep="):
                rows[line] = row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}. Perhaps {unclosed}") from None
    return rows


def _as_text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e18 else cell)


def _worksheet_rows(book: CalamineWorkbook, name: str, path: Path) -> Rows:
    sheet = book.get_sheet_by_name(name, load_merged_cells=path.suffix.lower() != ".ods")
    limits.within(sheet.width, limits.COLUMNS, "columns", path)
    limits.within(sheet.height - 1, limits.ROWS, "lines below its first", path)
    limits.within(sheet.height * sheet.width, limits.CELLS, "cells", path)
    top, left = sheet.start or (0, 0)
    rows = {line: list(map(_as_text, row)) for line, row in enumerate(sheet.to_python(), top + 1)}
    # A cell that is merged over several lines holds for each of them.
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        if first + 1 in rows and 0 <= column - left < sheet.width:
            for line in range(first + 2, min(last + 1, top + sheet.height) + 1):
                rows[line][column - left] = rows[first + 1][column - left]
    return {line: row for line, row in rows.items() if any(map(str.strip, row))}


def workbook_rows(path: Path) -> dict[str, Rows]:
    """For each worksheet that holds anything."""
    try:
        if is_zipfile(path):
            with ZipFile(path) as archive:
                unpacked = sum(part.file_size for part in archive.infolist())
            limits.within(unpacked, limits.SHEET_BYTES, "bytes unpacked", path)
        with CalamineWorkbook.from_path(path) as book:
            names = [one.name for one in book.sheets_metadata if one.typ == SheetTypeEnum.WorkSheet]
            return {name: rows for name in names if (rows := _worksheet_rows(book, name, path))}
    except (CalamineError, BadZipFile, OSError) as error:
        raise InputError(f"{path} cannot be read as a workbook ({error}). Save it again, as xlsx or CSV.") from None
