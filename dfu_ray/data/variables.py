"""Reading a sheet's columns as measurements or categories, for features and covariates alike."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dfu_ray.data.labels import tidy_codes
from dfu_ray.data.numbers import MISSING, NUMBER, parse
from dfu_ray.data.schema import Variable
from dfu_ray.data.sheets import Sheet, key
from dfu_ray.data.source import Source
from dfu_ray.errors import InputError, listed

_SAME = dict.fromkeys(("female", "woman", "women"), "f") | dict.fromkeys(("male", "man", "men"), "m")
_SAME |= dict.fromkeys(("y", "true"), "yes") | dict.fromkeys(("n", "false"), "no")
_CODED = re.compile(r"(?i)(?<![a-z])(locations?|site|cent(re|er)|hospital|clinic)([\W_]*(code|id|no))?$")
_NINES = [10**digits - less for digits in range(1, 9) for less in (1, 2, 3)[: 1 + 2 * (digits > 1)]]
#: What registries write for "not known", "refused" and the like.
_CODES = np.outer([1, -1], [*_NINES, 88, 888, 8888, 77, 777, 7777, 9.9, 9.99, 99.9, 99.99, 999.9, 999.99]).ravel()
_CLOSED_LEVELS = 8


def _meaning(level: str) -> str:
    return _SAME.get(level, level)


def is_yes_no(levels: Sequence[str]) -> bool:
    return bool(len(levels)) and set(map(_meaning, levels)) <= {"yes", "no"}


def one_spelling(frame: pd.DataFrame) -> pd.DataFrame:
    """Each category under its commonest spelling: `female` beside `f`, `true` beside `yes`."""
    tidy = {}
    for name, cells in frame.select_dtypes(exclude="number").items():
        levels = cells.value_counts().sort_index().sort_values(kind="stable").index
        spelling = {_meaning(level): _meaning(level) if is_yes_no(levels) else level for level in levels}
        tidy[name] = cells.map({level: spelling[_meaning(level)] for level in levels}).astype("str")
    return frame.assign(**tidy) if tidy else frame


def missing_codes(given: Sequence[str], column: str) -> list[str]:
    """Those of the setting `missing` that hold for a column. Each is CODE or COLUMN=CODE."""
    parts = (entry.rpartition("=") for entry in given)
    return [code.strip().casefold() for name, _, code in parts if not name or key(name) == key(column)]


def _without_codes(cells: pa.Array, codes: list[str]) -> pa.Array:
    if not codes:
        return cells
    spelt = "|".join(re.escape(code) + r"(?:[.,]0+)?" * bool(re.fullmatch(NUMBER, code)) for code in codes)
    return pc.if_else(pc.match_substring_regex(cells, f"^(?:{spelt})$", ignore_case=True), None, cells)


def _is_graded(cells: pd.Series) -> bool:
    """Whether they are grades such as 1A and 2B, and not numbers with a unit."""
    levels = pd.Series(cells.dropna().unique(), dtype="str").str.casefold()
    return bool(levels.str.fullmatch(r"\d ?[a-d]?").all() and levels.str.contains("[a-d]").any())


def read_columns(
    sheet: Sheet, columns: Sequence[str], codes: Mapping[str, list[str]], as_category: Mapping[str, bool]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """The columns as floats or text, and what is wrong in any. Those not in `as_category` are told by their cells."""
    if not columns:
        return pd.DataFrame(index=sheet.lines), {}
    texts = [_without_codes(sheet.text([column]), codes.get(column, [])) for column in columns]
    numbers = parse(pa.concat_arrays(texts), len(columns))
    frame, faults, categories = pd.DataFrame(numbers.values.T, sheet.lines, columns), {}, {}
    for at, column in enumerate(columns):
        faulty = at in numbers.faults
        if as_category.get(column, not numbers.numeric[at] or (faulty and _is_graded(sheet[column]))):
            cells = pd.Series(texts[at], sheet.lines, "str").str.casefold()
            categories[column] = tidy_codes(cells.mask(cells.isin(MISSING)))
        elif faulty:
            place, why = numbers.faults[at]
            faults[column] = f"Line {sheet.lines[place]}, column {column!r}: {texts[at][place].as_py()!r} {why}"
    if categories:
        frame = pd.concat([frame.drop(columns=list(categories)), pd.DataFrame(categories)], axis=1)[list(columns)]
    return frame, faults


def read_variables(
    source: Source, sheet: Sheet, columns: Sequence[str], coded: bool
) -> tuple[pd.DataFrame, dict[str, str]]:
    """As `read_columns`, with the user's codes. If `coded`, the numbers of a site or a location are categories."""
    given = source.setting("missing") or ()
    for entry in (entry for entry in given if "=" in entry and sheet.path == source.root):
        sheet.need(entry.rpartition("=")[0])
    known = sheet.categories | {column for column in columns if coded and _CODED.search(column)}
    codes = {column: missing_codes(given, column) for column in columns} if given else {}
    return read_columns(sheet, columns, codes, dict.fromkeys(known, True))


def _code_message(column: str, codes: Sequence[float]) -> str:
    flag = ",".join(f"{column}={code:.10g}" for code in codes)
    return (
        f"The column {column!r} holds {listed(f'{code:.10g}' for code in codes)}, far from its other values. If that "
        f'means "missing", add --missing "{flag}". If it is a measurement, add --keep "{column}".'
    )


def _stray_codes(values: np.ndarray) -> list[float]:
    """Values such as -999 that lie further from all the others than those do from each other."""
    values = values[~np.isnan(values)]
    suspects, counts = np.unique(values[np.isin(values, _CODES) | (values == -1)], return_counts=True)
    others = values[~np.isin(values, suspects)]
    if not len(others) or not (spread := np.ptp(others)):
        return []
    gaps = np.maximum(others.min() - suspects, suspects - others.max())
    # Negative codes need no distance, among measurements that are never negative.
    negative = (suspects < 0) & (others.min() >= 0) & ((suspects < -1) | (others.min() > 1))
    far = (gaps > spread * np.where((counts > 1) & (np.abs(suspects) > 9), 1, 3)) & (len(others) >= 8)
    return suspects[(far & (suspects != -1)) | (negative & (len(others) >= 8))].tolist()


def accept(source: Source, frame: pd.DataFrame, faults: Mapping[str, str]) -> pd.DataFrame:
    """The columns that were chosen, unless they hold a cell that is no number, or a code for a missing one."""
    for column in (column for column in faults if column in frame):
        raise InputError(f"{faults[column]} --ignore leaves a column out.")
    kept, numbers = set(map(key, source.setting("keep") or ())), frame.select_dtypes("number")
    values = numbers.to_numpy().T
    for at in np.flatnonzero(np.isin(values, [*_CODES, -1]).any(axis=1)):
        if key(column := numbers.columns[at]) not in kept and (codes := _stray_codes(values[at])):
            source.problems.append(_code_message(column, codes))
    return frame


def describe_variables(frame: pd.DataFrame, missing: Sequence[str], keep: Sequence[str]) -> dict[str, Variable]:
    numbers, kept = frame.select_dtypes("number"), set(map(key, keep))
    mean, reach = numbers.mean(), np.maximum(6 * numbers.std(), (numbers - numbers.mean()).abs().max() * 1.5)
    # Rounded, so that the range gives away no sample's value.
    ends = {
        name: (_rough(mean[name] - far), _rough(mean[name] + far))
        for name, far in reach.items()
        if far > 0 and key(name) not in kept
    }
    levels = {name: sorted(cells.dropna().unique()) for name, cells in frame.select_dtypes(exclude="number").items()}
    return {
        name: Variable(
            levels=levels.get(name),
            open=len(levels.get(name, ())) > _CLOSED_LEVELS,
            missing=missing_codes(missing, name),
            plausible=ends.get(name),
        )
        for name in frame
    }


def _rough(value: float) -> float:
    return float(f"{value:.2g}")


def _as_known(source: Source, cells: pd.Series, variable: Variable) -> pd.Series:
    levels = variable.levels or []
    plain = dict(zip(tidy_codes(pd.Series(levels, dtype="str")), levels, strict=True))
    known = {_meaning(name): level for name, level in plain.items()}
    if is_yes_no(levels):
        known = {"yes": "yes", "no": "no"} | known
        known |= {"1": known["yes"], "0": known["no"]}
    spelt = {level: plain.get(level) or known.get(_meaning(level)) for level in cells.dropna().unique()}
    if new := [level for level, found in spelt.items() if found is None]:
        if not variable.open:
            raise InputError(
                f"Line {cells.isin(new).idxmax()}, column {cells.name!r}: the model knows {listed(levels)}, but not "
                f"{listed(new)}. Use one of those, or leave the cell empty."
            )
        text = f"The model never saw some values of {cells.name}, and scores them as none of those that it knows:"
        source.note("categories", text, names=listed(new))
    return cells.map({level: found or level for level, found in spelt.items()}).astype("str")


def read_known(source: Source, sheet: Sheet, variables: Mapping[str, Variable]) -> pd.DataFrame:
    """A model's columns, under its names and types. No line has a say in what another means."""
    if lacking := [name for name, one in variables.items() if one.needed and not sheet.find(name)]:
        raise InputError(f"The model needs columns that the data lacks: {listed(lacking)}.")
    variables = {name: one for name, one in variables.items() if one.needed or (sheet.find(name) and not one.levels)}
    own, given = {sheet.find(name): one for name, one in variables.items()}, source.setting("missing") or ()
    sheet.take(*own)
    codes = {column: one.missing + missing_codes(given, column) for column, one in own.items()}
    frame, faults = read_columns(sheet, list(own), codes, {name: one.levels is not None for name, one in own.items()})
    for fault in (fault for column, fault in faults.items() if own[column].needed):
        raise InputError(fault)
    kept, numbers = set(map(key, source.setting("keep") or ())), frame.select_dtypes("number")
    for column in numbers.columns[numbers.isin(_CODES).any()]:
        low, high = own[column].plausible or (-np.inf, np.inf)
        stray = numbers[column][numbers[column].isin(_CODES) & ~numbers[column].between(low, high)]
        if len(stray) and own[column].needed and key(column) not in kept:
            source.problems.append(_code_message(column, sorted(stray.unique())))
    categories = {name: _as_known(source, frame[name], one) for name, one in own.items() if one.levels is not None}
    return frame.assign(**categories).set_axis(list(variables), axis=1)
