"""Finding the groups that must never sit on both sides of a split."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from dfu_ray.data.dataset import Dataset
from dfu_ray.data.duplicates import copies
from dfu_ray.errors import InputError, listed

NO_IDENTITY = (
    "No patient identity was given, so each sample counts as a patient of its own. If a patient appears more than "
    "once, the figures are too high. Give a group column, patient folders or names like pat7_1.jpg."
)


def from_names(samples: list[str], labels: Iterable[object]) -> list[str | None]:
    """The start of each file name, up to its first word with a digit: `pat7` in `pat7_2.jpg`.

    A number that ends the name (`IMG_0001`) is only a counter, unless other names go on from it. Words that all the
    names share (`DFUC2021_`), and the class's own name, identify nobody.
    """
    names = [re.split(r"[_\s-]+", PurePosixPath(sample).stem.casefold()) for sample in samples]
    common = next((at for at, words in enumerate(zip(*names, strict=False)) if len(set(words)) > 1), 0)
    starts, continued = [], set()
    for words, label in zip(names, labels, strict=True):
        ids = (at for at in range(common, len(words)) if re.search(r"\d", words[at]))
        end = next((at + 1 for at in ids if words[at] != str(label).casefold() or words[at].isdigit()), len(words))
        starts.append("_".join(words[:end]))
        if end < len(words):
            continued.add(starts[-1])
    return [start if start in continued else None for start in starts]


def _from_pattern(samples: list[str], pattern: str) -> list[str | None]:
    try:
        matches = [re.search(pattern, sample) for sample in samples]
    except re.error as error:
        raise InputError(f"group_by {pattern!r} is not a regular expression: {error}.") from None
    if missed := [sample for sample, match in zip(samples, matches, strict=True) if not match]:
        raise InputError(f"group_by {pattern!r} does not match {listed(missed)}. Give none, folder:N or a pattern.")
    return [match[1 if match.re.groups else 0] for match in matches if match]


def assign_groups(data: Dataset, group_by: str | None) -> Dataset:
    """Fill in `group` from the user's rule, else from the layout, else from the names."""
    samples = data.samples["sample"].tolist()
    found: Iterable[str | None]
    if group_by == "none":
        found, how = [None] * len(data), ""
    elif group_by and (level := re.fullmatch(r"folder:([1-9]\d?)", group_by)):
        found, how = _from_pattern(samples, rf"^(?:[^/]+/){{{int(level[1]) - 1}}}([^/]+)/"), f"folder level {level[1]}"
    elif group_by:
        found, how = _from_pattern(samples, group_by), f"the pattern {group_by}"
    elif "group" in data.samples:
        found, how = data.samples["group"], data.grouping
    elif data.kind == "photographs":
        found = from_names(samples, data.samples["label"])
        shared = pd.Series(found).dropna().duplicated().any()
        how = "the start of the file name" if shared else ""
    else:
        found, how = [None] * len(data), ""
    groups = pd.Series(list(found), index=data.samples.index, dtype="str")
    data = replace(data.assign(group=groups.fillna(data.samples["sample"])), grouping=how)
    if not how:
        return data.noting("groups", NO_IDENTITY)
    if how == "the start of the file name":
        text = (
            "Groups come from the file names. If one patient appears under several of them, the figures are too high."
        )
        return data.noting("groups", text, serious=False)
    if unknown := int(groups.isna().sum()):
        return data.noting("groups", f"{unknown} samples have no group, so each counts as a patient of its own.")
    return data


def _alike(values: pd.Series) -> np.ndarray:
    """Pairs that tie each row to the first row with its value."""
    rows = pd.Series(np.arange(len(values)))
    return np.column_stack([rows, rows.groupby(values.to_numpy()).transform("first")])


def _components(size: int, *pairs: np.ndarray) -> np.ndarray:
    edges = np.vstack(pairs)
    return connected_components(coo_array((np.ones(len(edges)), tuple(edges.T)), (size, size)), directed=False)[1]


def copy_sets(samples: pd.DataFrame) -> np.ndarray:
    """A number for each sample, shared by those that hold the same content or picture."""
    exact = _alike(samples["digest"])
    if "thumb" not in samples:
        return _components(len(samples), exact)
    distinct = np.unique(exact[:, 1])
    return _components(len(samples), exact, distinct[copies(np.stack(samples["thumb"].iloc[distinct]))])


def join_duplicates(data: Dataset) -> Dataset:
    """Put all copies of a sample in one group, and report them."""
    samples = data.samples
    copy = pd.Series(copy_sets(samples), index=samples.index)
    sets = [members for _, members in samples[copy.duplicated(keep=False)].groupby(copy)]
    if not sets:
        return data
    joined = _components(len(data), _alike(copy), _alike(samples["group"]))
    data = replace(
        data.assign(group=samples["group"].groupby(joined).transform("min")),
        duplicates=[members["sample"].tolist() for members in sets],
    )
    extra = sum(len(members) - 1 for members in sets)
    example = " = ".join(data.duplicates[0][:3])
    text = f"Copies of other samples: {extra}. Each shares its original's group."
    data = data.noting("duplicates", text, serious=False, names=f"For example: {example}.")
    clashes = [
        " = ".join(f"{sample} ({label})" for sample, label in zip(members["sample"], members["label"], strict=True))
        for members in sets
        if members["label"].nunique() > 1
    ]
    text = f"The same content has different labels in {len(clashes)} case(s)."
    return data.noting("labels", text, names="; ".join(clashes)) if clashes else data
