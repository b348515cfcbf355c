"""Choosing a sheet's features and covariates among the columns that have no other role."""

import re

import numpy as np
import pandas as pd

from dfu_ray.data.sheets import Sheet
from dfu_ray.data.source import Source
from dfu_ray.data.variables import accept, read_known, read_variables

_COVARIATES = ("age", "age (years)", "sex", "gender", "location", "locations", "site", "centre", "center", "hospital")
_ID = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|mrn|identifier)$|^id[\W_]"
    r"|^(index|idx|level_0|unnamed: \d+|#|no\.?|nr\.?|row|rownames?|\.\.\.\d+)$"
    r"|^(record|row|serial|chart|file|study|accession|admission|episode|sample|specimen)[\W_]*(no\.?|nr\.?|num|number|code)$)"
    r"|[a-z]I[dD]$"
)
_BOOKKEEPING = re.compile(
    r"(?i)^(redcap_|filter_\$|(created|updated|modified|entered|exported)(_|\s|$))|_complete$|(^|[\W_])(timestamp|date|dob)$"
    r"|^date[\W_]"
)
_DATE = r"\d{1,4}[-./]\d{1,2}[-./]\d{1,4}(?:[ t].*)?|\d{1,2}:\d\d(?::\d\d)?|\d{1,2}[- ][a-z]{3,9}[- ]\d{2,4}"
_MOST_LEVELS, _FEW = 50, 10


def drop_ignored(source: Source, sheet: Sheet, needed: bool = True) -> None:
    names = source.reading.ignore or ()
    if columns := [column for name in names if (column := sheet.need(name) if needed else sheet.find(name))]:
        source.applied.add("ignore")
        sheet.drop(columns, "named in --ignore, or another task's label")


def covariates_of(source: Source, sheet: Sheet, usual: bool = True, needed: bool = True) -> pd.DataFrame:
    """Those that a model needs, or that the user named, or else those with the `usual` names."""
    if source.schema and source.schema.covariates:
        found = needed or any(map(sheet.find, source.schema.covariates))
        known = read_known(source, sheet, source.schema.covariates if found else {})
        return known.join(_covariates(source, sheet, usual, needed, set(map(sheet.find, known))))
    return _covariates(source, sheet, usual, needed, set())


def _covariates(source: Source, sheet: Sheet, usual: bool, needed: bool, known: set[str | None]) -> pd.DataFrame:
    if (named := source.reading.covariates) is not None:
        columns = [column for name in named if (column := sheet.need(name) if needed else sheet.find(name))]
        source.applied.update(["covariates"] * (bool(columns) or not named))
    else:
        free, schema = set(sheet.left()), source.schema
        names = schema.subgroups if schema else _COVARIATES if usual else ()
        columns = [column for column in map(sheet.find, names) if column in free]
    sheet.take(*(columns := [column for column in columns if column not in known]))
    return accept(source, *read_variables(source, sheet, list(dict.fromkeys(columns)), coded=True))


def _is_numbering(values: np.ndarray, patients: np.ndarray) -> bool:
    """Whether whole numbers count the lines or the patients, or are long codes, one for each."""
    distinct = np.unique(values)
    if len(distinct) <= _FEW or len(distinct) not in (len(values), len(set(zip(values, patients, strict=True)))):
        return False
    if len(distinct) not in (len(values), patients.max() + 1):
        return False
    dense = np.ptp(distinct) < len(distinct) * (1.25 if len(distinct) >= 2 * _FEW else 1)
    long = distinct[0] >= 1e5 and distinct[-1] < 10 * distinct[0] and bool((distinct % 10).any())
    return bool(dense or long)


def _why_no_category(cells: pd.Series, patients: np.ndarray) -> str | None:
    filled, levels = cells.notna().to_numpy(), cells.nunique()
    if levels < 2:
        return "the same text throughout"
    if cells.dropna().drop_duplicates().str.fullmatch(_DATE).mean() > 0.5:
        return "dates or times"
    if levels > _MOST_LEVELS or (levels > 2 and 2 * levels > len(np.unique(patients[filled]))):
        return "ids or free text"
    return None


def features_of_sheet(source: Source, sheet: Sheet, patients: pd.Series | None) -> pd.DataFrame:
    """Those that a model needs, or that the user named, or else every measurement and category."""
    if source.schema and source.schema.kind == "table":
        table = read_known(source, sheet, source.schema.features)
        sheet.drop(sheet.left(), "the model does not use it")
        return table
    if named := source.setting("features"):
        sheet.take(*(columns := list(dict.fromkeys(map(sheet.need, named)))))
        sheet.drop(sheet.left(), "not among --features")
        return accept(source, *read_variables(source, sheet, columns, coded=False))
    kept = set(map(sheet.need, source.setting("keep") or ()))
    for pattern, why in ((_ID, "an id"), (_BOOKKEEPING, "a date, or an export's bookkeeping")):
        sheet.drop([column for column in sheet.left() if pattern.search(column) and column not in kept], why)
    table, faults = read_variables(source, sheet, sheet.left(), coded=False)
    alone = pd.Series(sheet.lines.astype(str), sheet.lines)
    owners = pd.factorize(alone if patients is None else patients.fillna(alone))[0]
    numbers = table.select_dtypes("number")
    values = numbers.to_numpy().T
    reasons = dict.fromkeys(numbers.columns[np.isnan(values).all(axis=1)].difference(list(faults)), "empty")
    whole = np.flatnonzero((values == values.round()).all(axis=1))
    reasons |= {numbers.columns[at]: "an id" for at in whole if _is_numbering(values[at], owners)}
    for column, cells in table.select_dtypes(exclude="number").items():
        reasons |= {column: reason} if (reason := _why_no_category(cells, owners)) else {}
    for column in (column for column in table if column in reasons and column not in kept):
        sheet.drop([column], reasons[column])
    table = table[sheet.left()]
    sheet.take(*table)
    return accept(source, table, faults)
