"""A table of text with its headings, which keeps track of the columns that have been taken from it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dfu_ray.account import Unused
from dfu_ray.data import limits
from dfu_ray.data.files import clean
from dfu_ray.data.numbers import MISSING, NUMBER
from dfu_ray.data.rows import HEAD, WORKBOOKS, Rows
from dfu_ray.errors import InputError, listed, unknown

SUFFIXES = {".csv", ".tsv", ".txt", *WORKBOOKS}


def key(name: str) -> str:
    """A heading without case or separators: `Patient ID` and `patient_id` are one column."""
    return re.sub(r"[\s_]", "", name.casefold())


@dataclass(eq=False)
class Sheet:
    """`cells` holds one column after another, with nulls for empty cells. `lines` are their line numbers."""

    path: Path | None
    columns: list[str]
    lines: pd.Index
    cells: pa.Array
    unused: list[Unused] = field(default_factory=list)
    #: Columns that are known to be categories, although they may hold numbers.
    categories: set[str] = field(default_factory=set)
    _taken: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        if repeated := [name for name, count in Counter(map(key, self.columns)).items() if count > 1]:
            raise InputError(f"{self} has more than one column called {listed(repeated)}. Rename them.")

    def __str__(self) -> str:
        return str(self.path or "The table")

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {key(name): at for at, name in enumerate(self.columns)}

    def text(self, columns: Sequence[str]) -> pa.Array:
        parts = [self.cells.slice(self._places[key(name)] * len(self), len(self)) for name in columns]
        return pa.concat_arrays(parts or [self.cells.slice(0, 0)])

    def __getitem__(self, column: str) -> pd.Series:
        return pd.Series(self.text([column]), self.lines, "str", column)

    def find(self, *names: str) -> Any:
        """The first of these columns that the sheet has, as it spells it; or None."""
        return next((self.columns[self._places[key(name)]] for name in names if key(name) in self._places), None)

    def need(self, name: str) -> str:
        if (column := self.find(name)) is None:
            raise unknown("column", name, self.columns)
        return column

    def take(self, *columns: str) -> None:
        self._taken.update(columns)

    def drop(self, columns: Iterable[str], why: str) -> None:
        for column in (column for column in columns if column not in self._taken):
            self.take(column)
            self.unused.append(Unused("column", column, why))

    def left(self) -> list[str]:
        return [column for column in self.columns if column not in self._taken]


def _cells(columns: Iterable[pa.Array]) -> pa.Array:
    cells = pc.utf8_trim_whitespace(pa.concat_arrays(list(columns)))
    return pc.if_else(pc.equal(cells, ""), None, cells)


def sheet_of_frame(frame: pd.DataFrame) -> Sheet:
    """A DataFrame is read by the same rules as a file. An index counts as a column if it has a name or holds text."""
    if any(frame.index.names) or pd.api.types.is_string_dtype(frame.index):
        names = [name or "sample" for name in frame.index.names]
        frame = frame if set(names) & set(frame.columns) else frame.reset_index(names=names)
    if frame.empty:
        raise InputError("The table is empty.")
    for count, limit, what in zip((*frame.shape, frame.size), limits.TABLE, ("lines", "columns", "cells"), strict=True):
        limits.within(count, limit, what, "The table")
    columns = [clean(str(name)) for name in frame.columns]
    texts = (
        pa.array(cells.astype(float) if cells.dtype.kind == "f" else cells.astype("str")).cast(pa.large_string())
        for _, cells in frame.items()
    )
    cells = _cells(one.combine_chunks() if isinstance(one, pa.ChunkedArray) else one for one in texts)
    categories = {name for name, kind in zip(columns, frame.dtypes, strict=True) if kind == "category"}
    return Sheet(None, columns, pd.RangeIndex(1, len(frame) + 1), cells, categories=categories)


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _numbers(row: list[str]) -> set[int]:
    return {at for at, cell in enumerate(row) if re.fullmatch(NUMBER, cell.strip().replace(",", "."))}


def _header(rows: Rows, where: str) -> tuple[int, list[str]]:
    """The last line of the headings, and the headings. Titles above them are narrower than the table."""
    head = list(islice(rows.items(), HEAD))
    usual = sorted(_filled(row) for _, row in head)[len(head) // 2]
    at = next(at for at, (_, row) in enumerate(head) if _filled(row) >= max(usual - 1, usual // 2 + 1))
    (line, header), below = head[at], [_numbers(row) for _, row in head[at + 1 :]]
    numeric = set.intersection(*below[1:]) if len(below) > 3 else set()
    counts_up = all(cell.strip().isdigit() for cell in map(header.__getitem__, _numbers(header)))
    if numeric and numeric <= _numbers(header) and (not counts_up or len(numeric) == 1 or at):
        # Numbers can be headings too, as wavelengths are; the other headings then differ from the cells below them.
        if len(header) == len(numeric) or any(
            cell in {row[place] for _, row in head[at + 1 :] if place < len(row)}
            for place, cell in enumerate(header)
            if place not in numeric and cell
        ):
            cause = "has its headings in two rows" if at > 1 else "has no headings, or too few"
            raise InputError(f"{where} {cause}: line {line} already holds data. Give each column one heading.")
    elif len(numeric) > 1 and not below[0] and _filled(head[at + 1][1]) > len(numeric) / 2:
        second = head[at + 1]
        if second[1] != header and not {cell.strip().casefold() for cell in second[1]} & set(MISSING[1:]):
            raise InputError(f"{where} has its headings in two rows, lines {line} and {second[0]}. Join them in one.")
    above = head[at - 1][1] if at and _filled(head[at - 1][1]) > 1 and len(head[at - 1][1]) == len(header) else []
    return line, [clean(name) or clean(over) for name, over in zip_longest(header, above, fillvalue="")]


def _is_no_sample(row: list[str]) -> bool:
    """Whether it is a line of totals, or holds nothing but marks."""
    cells = [cell.strip().casefold() for cell in row if cell.strip()]
    summary = len(cells) < len(row) and re.fullmatch(r"(grand )?(totals?|sum|mean|average|median|sd)\W*", cells[0])
    return bool(summary) or not any(map(str.isalnum, "".join(cells)))


def sheet_of_rows(path: Path, rows: Rows, where: str) -> Sheet:
    """`where` names the file, and any worksheet, in messages."""
    widths = Counter(len(row) for row in islice(rows.values(), HEAD))
    width = max(widths, key=lambda width: (widths[width], width), default=0)
    comments = [
        line for line, row in rows.items() if row[0].startswith("# ") and (len(row) != width or _filled(row) < 2)
    ]
    rows = {line: rows[line] for line in sorted(rows.keys() - comments)}
    if len(rows) < 2:
        raise InputError(f"{where} has no rows below a header.")
    start, header = _header(rows, where)
    skipped = dict.fromkeys(comments, "a comment")
    skipped |= {line: "above the headings" for line in rows if line < start}
    skipped |= {line: "the headings again" for line, row in rows.items() if line > start and row == rows[start]}
    edges = [line for line in rows if line > start]
    skipped |= {line: "a summary or a remark" for line in (*edges[:1], *edges[-5:]) if _is_no_sample(rows[line])}
    body = {line: row for line, row in rows.items() if line > start and line not in skipped}
    if not body:
        raise InputError(f"{where} has no rows below a header.")
    for line, row in body.items():
        if len(row) > len(header) and _filled(row[len(header) :]):
            raise InputError(f"{where}, line {line}: {len(row)} cells under {len(header)} headings. Quote any commas.")
    columns = list(zip_longest(*body.values(), header, fillvalue=""))[: len(header)]
    named = [cells[:-1] for name, cells in zip(header, columns, strict=True) if name]
    unused = [Unused("line", f"{path.name}, line {line}", why) for line, why in sorted(skipped.items())]
    unused += [
        Unused("column", f"{path.name}, column {at}", "no heading")
        for at, (name, cells) in enumerate(zip(header, columns, strict=True), 1)
        if not name and any(cells)
    ]
    cells = _cells([pa.array(list(chain.from_iterable(named)), pa.large_string())])
    return Sheet(path, [name for name in header if name], pd.Index(list(body)), cells, unused)


def stacked(sheets: Sequence[Sheet]) -> Sheet:
    """Worksheets with the same headings, one below the other."""
    first = sheets[0]
    if any(set(map(key, sheet.columns)) != set(map(key, first.columns)) for sheet in sheets):
        raise InputError(f"Worksheets of {first} can be read together only if they have the same headings.")
    lines = pd.RangeIndex(sum(map(len, sheets))) + first.lines[0]
    cells = pa.concat_arrays([sheet.text([name]) for name in first.columns for sheet in sheets])
    return Sheet(first.path, first.columns, lines, cells, [one for sheet in sheets for one in sheet.unused])
