"""Grouped, stratified folds, outer and inner."""

import warnings
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from dfu_ray.data.dataset import Dataset
from dfu_ray.errors import InputError, listed
from dfu_ray.store.files import digest

_ATTEMPTS = 20
# Up to here the groups are balanced one by one, which takes 0.1 ms for each.
_MANY_GROUPS = 2000
# With fewer outer folds, too little is left without two of them. With more, the pairs outnumber inner folds of their
# own.
_SHARED_FOLDS = range(4, 8)
_INNER_FOLDS = 3


@dataclass(frozen=True, eq=False)
class Split:
    """The samples to fit on, and those to score. Those `aside` are another split's to score, from the same fits."""

    train: np.ndarray
    test: np.ndarray
    aside: np.ndarray = field(default_factory=lambda: np.arange(0))

    @cached_property
    def held_out(self) -> np.ndarray:
        return np.union1d(self.test, self.aside) if len(self.aside) else self.test

    @cached_property
    def is_scored(self) -> np.ndarray:
        """For each of the samples that are `held_out`."""
        return np.isin(self.held_out, self.test)

    @cached_property
    def key(self) -> str:
        return digest(self.train, self.held_out)


@dataclass(frozen=True, eq=False)
class OuterFold:
    """A split, with the inner splits of its training samples. The one for the final model holds nothing out."""

    name: str
    split: Split
    inner: list[Split]
    repeat: int = 1
    number: int = 0


def _groups_per_class(y: np.ndarray, groups: np.ndarray) -> pd.Series:
    return pd.Series(groups).groupby(y).nunique()


def _complete(y: np.ndarray, folds: np.ndarray) -> bool:
    """Whether every fold holds every class."""
    return bool(pd.crosstab(y, folds).to_numpy().all())


def _in_turn(y: np.ndarray, groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Line the groups up by their rarest class and their size, and give each `count` neighbours different folds."""
    rng, rarity = np.random.default_rng(seed), np.bincount(y).argsort(kind="stable").argsort()
    kinds = pd.Series(rarity[y]).groupby(groups).agg(["min", "size"])
    line = kinds.sample(frac=1, random_state=rng).sort_values(["min", "size"], kind="stable").index
    turns = rng.permuted(np.tile(np.arange(1, count + 1), (len(line) // count + 1, 1)), axis=1)
    return turns.ravel()[line.get_indexer(groups)]


def assign_folds(y: np.ndarray, groups: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Each sample's fold, from 1. No group is divided, and every fold holds every class."""
    members = pd.DataFrame({"y": y, "group": groups}).groupby("group", sort=False)["y"]
    # Groups of one size and one class each need no balancing, which is slow for many groups.
    even = members.size().nunique() == 1 and members.nunique().max() == 1
    for attempt in range(_ATTEMPTS):
        folds = np.zeros(len(y), np.int64)
        settings = {"n_splits": count, "shuffle": True, "random_state": (seed + attempt * 7919) % 2**32}
        with warnings.catch_warnings(action="ignore"):
            if even:
                labels = members.first()
                for fold, (_, chosen) in enumerate(StratifiedKFold(**settings).split(labels, labels), 1):
                    folds[np.isin(groups, labels.index[chosen])] = fold
            elif members.ngroups > _MANY_GROUPS:
                folds = _in_turn(y, groups, count, seed + attempt * 7919)
            else:
                for fold, (_, samples) in enumerate(StratifiedGroupKFold(**settings).split(y, y, groups), 1):
                    folds[samples] = fold
        if len(np.unique(folds)) == count and _complete(y, folds):
            return folds
    raise InputError(f"The groups cannot be divided into {count} folds that each hold every class. Use fewer folds.")


def _check_enough(data: Dataset, count: int) -> None:
    if len(data.classes) < 2:
        raise InputError(
            f"Only one class was found: {listed(data.classes)}. A study needs two or more: give the folder that "
            "holds the class folders, or name more classes."
        )
    sizes = _groups_per_class(data.y, data.groups)
    fewest = int(sizes.min())
    # Each outer training set must keep two groups of the class, for the inner folds.
    if fewest < (4 if count == 2 else count):
        remedy = (
            f"Use --folds {fewest}"
            if fewest >= 3
            else "It needs 3 groups, with --folds 3; or leave it out with --classes"
        )
        raise InputError(
            f"The class {data.classes[sizes.idxmin()]!r} has {fewest} group(s), too few for {count} folds. {remedy}. "
            f"Groups came from {data.grouping or 'the samples'}; --group-by changes that."
        )


def _given_folds(data: Dataset) -> np.ndarray:
    given = data.samples["fold"]
    if given.isna().any() or given.nunique() < 2:
        raise InputError("The fold column needs a value in every line, and two different values or more.")
    spread = given.groupby(data.samples["group"]).nunique()
    if len(divided := spread.index[spread > 1]):
        raise InputError(
            f"The fold column divides the groups {listed(divided)}. Mend it, or remove it to get new folds."
        )
    order = sorted(given.unique(), key=lambda name: (len(name), name))
    folds = pd.Index(order).get_indexer(given).astype(np.int64) + 1
    if not _complete(data.y, folds):
        raise InputError("Each fold in the fold column needs every class. Mend it, or remove it to get new folds.")
    return folds


def site_folds(data: Dataset) -> np.ndarray:
    """A fold for each site, in the order of their names. A site need not have every class."""
    sites, labels = data.samples["site"], data.samples["label"]
    if len(lacking := data.samples["sample"][sites.isna()]):
        raise InputError(
            f"--leave-site-out needs every sample's site. It is empty, or a mark such as NA, for {listed(lacking)}."
        )
    if sites.nunique() < 2:
        raise InputError(f"--leave-site-out needs two sites or more, and every sample is from {sites.iloc[0]}.")
    spread = sites.groupby(data.samples["group"]).nunique()
    if len(divided := spread.index[spread > 1]):
        raise InputError(
            f"The groups {listed(divided)} have samples from several sites, so leaving a site out would divide them. "
            "If each site numbers its own patients, put the site's name before the ids."
        )
    _check_enough(data, 3)
    for label, own in sites.groupby(labels):
        if own.nunique() < 2:
            raise InputError(
                f"Only the site {own.iloc[0]} has the class {label!r}, so no model could learn it without that site."
            )
    if labels.groupby(sites).nunique().gt(1).sum() < 2:
        raise InputError("--leave-site-out needs two sites that each have more than one class.")
    return pd.factorize(sites, sort=True)[0] + 1


def fold_numbers(data: Dataset, count: int, seed: int) -> np.ndarray:
    """The user's own folds, checked, or else new ones."""
    if "fold" in data.samples:
        _check_enough(data, 3)
        return _given_folds(data)
    _check_enough(data, count)
    return assign_folds(data.y, data.groups, count, seed)


def splits_of(folds: np.ndarray, samples: np.ndarray | None = None) -> list[Split]:
    samples = np.arange(len(folds)) if samples is None else samples
    return [Split(samples[folds != fold], samples[folds == fold]) for fold in np.unique(folds)]


def _from_other_folds(outers: list[Split], own: int) -> list[Split]:
    """The fit without two folds serves the search of each. As in a tournament, most folds meet at the same step."""
    others = sorted(set(range(len(outers))) - {own}, key=lambda other: (own + other - 1) % len(outers))
    return [
        Split(np.intersect1d(outers[own].train, outers[other].train), outers[other].test, outers[own].test)
        for other in others
    ]


def _own_inner(name: str, samples: np.ndarray, y: np.ndarray, groups: np.ndarray, most: int, seed: int) -> list[Split]:
    count = min(most, int(_groups_per_class(y[samples], groups[samples]).min()))
    if count < 2:
        raise InputError(f"Outside {name}, a class has one group only, too few for inner folds. Add data.")
    return splits_of(assign_folds(y[samples], groups[samples], count, seed), samples)


def outer_folds(
    y: np.ndarray, groups: np.ndarray, folds: np.ndarray, inner_count: int | None, seed: int, repeat: int = 0
) -> list[OuterFold]:
    """Each fold in turn held out, and then all the data. Without `inner_count`, the other folds are the inner ones."""
    outers = splits_of(folds)
    names = [
        *(f"repeat {repeat}, " * bool(repeat) + f"fold {number}" for number in range(1, len(outers) + 1)),
        "all data",
    ]
    splits = [*outers, Split(np.arange(len(y)), np.arange(0))]
    if inner_count is None and len(outers) in _SHARED_FOLDS and _complete(y, folds):
        inner = [*(_from_other_folds(outers, own) for own in range(len(outers))), outers]
    else:
        most = inner_count or _INNER_FOLDS
        inner = [
            _own_inner(name, split.train, y, groups, most, seed) for name, split in zip(names, splits, strict=True)
        ]
    return [OuterFold(*own, repeat or 1, at) for at, own in enumerate(zip(names, splits, inner, strict=True), 1)]


def repeated_folds(
    y: np.ndarray, groups: np.ndarray, repeats: list[np.ndarray], inner_count: int | None, seed: int
) -> list[OuterFold]:
    """Every repeat's outer folds, and then all the data, with the first repeat's inner folds."""
    each = [
        outer_folds(y, groups, folds, inner_count, seed + at, (at + 1) * (len(repeats) > 1))
        for at, folds in enumerate(repeats)
    ]
    return [*(fold for own in each for fold in own[:-1]), each[0][-1]]
