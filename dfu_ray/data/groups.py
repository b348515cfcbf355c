"""Who is the same patient: the one place that decides which samples may never sit on both sides of a split.

A layout gives what it knows in the samples' columns `patient` (with `patient_from`, in words), `alias ...` (further
ids) and `folders` (those below the class). File names, copies and re-crops are weighed here.
"""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from dfu_ray.account import counted
from dfu_ray.data import names
from dfu_ray.data.dataset import Dataset
from dfu_ray.data.duplicates import copies
from dfu_ray.data.keypoints import recropped
from dfu_ray.errors import InputError, listed

NO_IDENTITY = (
    "No patient identity was given. If a patient appears in more than one group, the figures are too high. Give a "
    "patient column, patient folders or names like pat7_1.jpg."
)
_FOLDERS, _NAMES = "the folders below the class folders", "the file names"


@dataclass(frozen=True)
class _Evidence:
    """An identity for each sample that has one, and where it comes from."""

    ids: pd.Series
    origin: str
    explicit: bool = False

    @classmethod
    def of(cls, clues: list[names.Clue], index: pd.Index, origin: str) -> _Evidence:
        ids = pd.Series([clue.identity for clue in clues], index, "str")
        return cls(ids, origin, 2 * sum(clue.explicit for clue in clues) > len(clues))


def _by_rule(paths: pd.Series, rule: str) -> _Evidence:
    level = re.fullmatch(r"folder:([1-9]\d?)", rule)
    pattern = rf"^(?:[^/]+/){{{int(level[1]) - 1}}}([^/]+)/" if level else rule
    try:
        matches = [re.search(pattern, path) for path in paths]
    except re.error as error:
        raise InputError(f"group_by {rule!r} is not a regular expression: {error}.") from None
    if missed := [path for path, match in zip(paths, matches, strict=True) if not match]:
        raise InputError(f"group_by {rule!r} does not match {listed(missed)}. Give none, folder:N or a pattern.")
    ids = pd.Series([match[1 if match.re.groups else 0] for match in matches if match], paths.index, "str")
    return _Evidence(ids, f"folder level {level[1]}" if level else "the pattern in --group-by")


def _by_folders(folders: pd.Series) -> _Evidence | None:
    """The level that names patients outright, or else the first that is not a date, a visit or one name throughout."""
    levels = [
        _Evidence.of(
            names.folder_clues([path[at] if at < len(path) else "" for path in folders]), folders.index, _FOLDERS
        )
        for at in range(max(map(len, folders)))
    ]
    return max((one for one in levels if one.ids.nunique() > 1), key=lambda one: one.explicit, default=None)


def _folders_or_names(samples: pd.DataFrame, stems: list[str]) -> list[_Evidence]:
    """Both, unless they cut across each other: then one of them stands for visits, views or counters."""
    by_name = _Evidence.of(names.name_clues(samples["path"].tolist(), stems), samples.index, _NAMES)
    if "folders" not in samples or not (by_folder := _by_folders(samples["folders"])):
        return [by_name]
    spread = by_folder.ids.groupby(by_name.ids).nunique()
    if by_name.explicit and not by_folder.explicit and (spread > 1).mean() > 0.5:
        return [by_name]
    if by_name.explicit or ((spread > 1).mean() < 0.2 and not by_folder.explicit):
        return [by_folder, by_name]
    if by_folder.explicit or by_folder.ids.nunique() >= len(spread) or not len(spread):
        return [by_folder, replace(by_name, ids=by_name.ids.where(by_folder.ids.isna()))]
    example = samples["path"][by_name.ids == spread.idxmax()].head(2).tolist()
    raise InputError(
        f"Either the folders or the file names may stand for patients: see {' and '.join(example)}. Say which, with "
        f'--group-by folder:{example[0].count("/")} for the folders or --group-by "([^/_]+)_[^/]*$" for the names.'
    )


def _ties(keys: pd.Series) -> np.ndarray:
    """Pairs that tie each sample to the first with its key. The keys' index holds the samples' positions."""
    keys = keys.dropna()
    places = pd.Series(keys.index)
    return np.column_stack([places, places.groupby(keys.to_numpy()).transform("first")]).astype(int)


def _components(size: int, *pairs: np.ndarray) -> np.ndarray:
    edges = np.vstack([np.empty((0, 2), int), *pairs])
    return connected_components(coo_array((np.ones(len(edges)), tuple(edges.T)), (size, size)), directed=False)[1]


def copy_sets(samples: pd.DataFrame) -> np.ndarray:
    """A number for each sample, shared by those that hold the same content or picture."""
    exact = _ties(samples["digest"].reset_index(drop=True))
    if "thumb" not in samples:
        return _components(len(samples), exact)
    distinct = np.unique(exact[:, 1])
    return _components(len(samples), exact, distinct[copies(np.stack(samples["thumb"].iloc[distinct]))])


def _augmented(samples: pd.DataFrame, originals: list[tuple[str, bool]]) -> np.ndarray:
    """Files of one class folder that were made from one name, in any part. Each class may number its own from 1."""
    keys = []
    for path, (stem, _) in zip(samples["path"], originals, strict=True):
        folders = [one for one in path.split("/")[:-1] if not names.part_of(one) and not names.is_visit(one)]
        keys.append("/".join([*folders, *names.words_of(stem)]))
    same = pd.Series(keys, samples.index)
    marked = pd.Series([mark for _, mark in originals], samples.index) | samples["path"].map(
        lambda path: names.is_visit(path.rpartition("/")[0])
    )
    return _ties(same[same.isin(same[marked])])


def _from_source(samples: pd.DataFrame, data: Dataset, rule: str | None) -> tuple[list[_Evidence], np.ndarray]:
    """One source's identities, the most trusted first; and the ties between its augmented copies."""
    found = []
    if rule:
        found = [] if rule == "none" else [_by_rule(samples["path"], rule)]
    elif "patient" in samples:
        found = [_Evidence(part["patient"], origin) for origin, part in samples.groupby("patient_from")]
    if data.kind != "photographs" or rule:
        return found, np.empty((0, 2), int)
    originals = names.originals(samples["path"].tolist())
    unknown = samples["patient"].isna() if "patient" in samples else pd.Series(True, samples.index)
    if unknown.any():
        for guess in _folders_or_names(samples, [stem for stem, _ in originals]):
            # A name counts where it ties a sample without an id to others.
            found.append(replace(guess, ids=guess.ids[guess.ids.isin(guess.ids[unknown].dropna())]))
    return found, _augmented(samples, originals)


def _comparable(ids: pd.Series) -> pd.Series:
    return ids.str.casefold().str.replace(r"([a-z])[-_ ](\d)", r"\1\2", regex=True)


def _group_names(samples: pd.DataFrame, ids: pd.Series, joined: np.ndarray) -> pd.Series:
    given = ids.groupby(joined).transform("min")
    own = samples["sample"].groupby(joined).transform("min")
    return given.fillna(own.where(~own.isin(given), own + " (no id)"))


def _note_identities(data: Dataset, evidence: list[_Evidence], ids: pd.Series) -> Dataset:
    """Names are identities only if they repeat, and cover most samples; a few `82 (2).jpg` prove nothing."""
    samples, sure = data.samples, pd.Series(False, data.samples.index)
    for one in evidence:
        named = one.ids.dropna()
        of_source = samples["source"].isin(samples["source"][named.index])
        if one.origin != _NAMES or (named.duplicated().any() and 2 * len(named) >= of_source.sum()):
            sure[named.index] = True
    if not sure.any():
        return data.noting("groups", NO_IDENTITY)
    guessed = any(one.origin == _NAMES and sure[one.ids.dropna().index].any() for one in evidence)
    data = replace(data, identified=not guessed or all(one.explicit for one in evidence if one.origin == _NAMES))
    if guessed:
        text = "Groups come from the file names. If one patient appears under several, the figures are too high."
        data = data.noting("groups", text, serious=False)
    if (unknown := int((~sure).sum())) and not (
        guessed and 2 * unknown < len(data) and samples["source"].nunique() < 2
    ):
        data = data.noting("groups", f"No patient is known for {counted(unknown, 'sample')}.")
    sources = samples["source"].groupby(_comparable(ids)).nunique()
    if len(shared := sources.index[sources > 1]):
        text = (
            f"{counted(len(shared), 'id')} occur in several sources. Each is kept together, as it may be one patient."
        )
        data = data.noting("groups", text, serious=False, names=listed(shared))
    return data


def _note_copies(data: Dataset, copy: pd.Series) -> Dataset:
    sets = [members for _, members in data.samples[copy.duplicated(keep=False)].groupby(copy)]
    if not sets:
        return data
    data = replace(data, duplicates=[members["sample"].tolist() for members in sets])
    text = f"Copies of other samples: {sum(len(members) - 1 for members in sets)}. Each shares its original's group."
    data = data.noting("duplicates", text, serious=False, names=f"For example: {' = '.join(data.duplicates[0][:3])}.")
    clashes = [
        " = ".join(f"{one.sample} ({one.label})" for one in members.head(8).itertuples())
        for members in sets
        if members["label"].nunique() > 1
    ]
    text = f"The same content has different labels in {counted(len(clashes), 'case')}."
    return data.noting("labels", text, names=listed(clashes, 5)) if clashes else data


def _join_recrops(data: Dataset, copy: np.ndarray) -> tuple[Dataset, np.ndarray]:
    """The pairs to join. One across the user's own folds cannot be, and is reported."""
    samples = data.samples
    distinct = np.unique(copy, return_index=True)[1]
    pairs = distinct[recropped(samples["digest"].iloc[distinct].tolist(), samples["item"].iloc[distinct].tolist())]
    data = replace(data, recrops=[(first, second) for first, second in samples["sample"].to_numpy()[pairs]])
    folds = pd.factorize(samples["fold"])[0] if "fold" in samples else np.zeros(len(samples), int)
    across = (folds[pairs[:, 0]] != folds[pairs[:, 1]]) & (folds[pairs] >= 0).all(axis=1)
    for chosen, text, serious in (
        (~across, "Each pair shares a group.", False),
        (across, "Your own folds divide them, so the figures are too high.", True),
    ):
        if chosen.any():
            text = f"Pairs of pictures that show parts of one photograph: {chosen.sum()}. {text}"
            examples = listed((" ~ ".join(data.recrops[at]) for at in np.flatnonzero(chosen)), 8 if serious else 1)
            data = data.noting("recrops", text, serious, f"{examples}.")
    return data, pairs[~across]


def assign_groups(data: Dataset, group_by: str | None) -> Dataset:
    """Fill in `group`. The same id in two sources is one group: it may be one patient."""
    samples, evidence, augmented = data.samples, [], []
    for _, of_source in samples.groupby("source"):
        found, ties = _from_source(of_source.dropna(axis=1, how="all"), data, group_by)
        evidence += [one for one in found if one.ids.notna().any()]
        augmented.append(ties)
    given = pd.concat([pd.Series(dtype="str"), *(one.ids.dropna() for one in evidence)])
    ids = given[~given.index.duplicated()].reindex(samples.index)
    aliases = [] if group_by else [_ties(_comparable(cells)) for _, cells in samples.filter(like="alias ").items()]
    copy = copy_sets(samples)
    data = _note_copies(_note_identities(data, evidence, ids), pd.Series(copy))
    further = {
        "further id columns": aliases,
        "augmented copies' names": augmented,
        "copies": [_ties(pd.Series(copy))],
    }
    if data.kind == "photographs" and group_by != "none":
        data, pairs = _join_recrops(data, copy)
        further["re-crops"] = [pairs]
    relied = [one.origin for one in evidence if one.origin != _NAMES or one.ids.dropna().duplicated().any()]
    so_far = [_ties(_comparable(given))]
    joined = _components(len(data), *so_far)
    for origin, more in further.items():
        so_far += more
        before, joined = joined, _components(len(data), *so_far)
        relied += [origin] * bool(joined.max() < before.max())
    grouping = ", ".join(dict.fromkeys(relied))
    return replace(data.assign(group=_group_names(samples, ids, joined)), grouping=grouping)
