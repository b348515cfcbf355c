"""Loading what each sample holds, and naming all the files that cannot be read at once."""

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from dfu_ray.data import images
from dfu_ray.data.dataset import Dataset
from dfu_ray.data.feet import ANGIOSOMES, Feet, feet_digest, load_foot, render
from dfu_ray.errors import InputError, listed, refuse_all
from dfu_ray.spec import Reading


def picture_of(item: Path | Feet) -> bytes:
    """The image file that an image encoder sees for a loaded item."""
    return item.read_bytes() if isinstance(item, Path) else render(item)


def refuse_unreadable(faults: Sequence[str]) -> None:
    refuse_all("These files cannot be read. Mend or remove them:", list(faults))


def _without(data: Dataset, bad: list[bool], items: list[Any], faults: list[str]) -> tuple[list[Any], Dataset]:
    if all(bad):
        refuse_unreadable(faults)
    good = np.logical_not(bad)
    return list(compress(items, good)), replace(data.take(good), unreadable=tuple(faults))


def _photographs(data: Dataset) -> Dataset:
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        found: list[Any] = list(pool.map(images.inspect, data.samples["item"]))
    faults = [f"{name}: {one}" for name, one in zip(data.samples["sample"], found, strict=True) if isinstance(one, str)]
    found, data = _without(data, [isinstance(one, str) for one in found], found, faults)
    return data.assign(**{name: [getattr(one, name) for one in found] for name in vars(found[0])})


def _thermograms(data: Dataset, reading: Reading) -> Dataset:
    # Given regions and ours differ a little, so a mix of both would show a subject's source in the features.
    by_rule = reading.regions == "rule" or any(
        set(files.angiosomes) != set(ANGIOSOMES) for item in data.samples["item"] for files in item.values()
    )
    subjects: list[Feet] = []
    faults = []
    for item in data.samples["item"]:
        subjects.append({})
        for side, files in item.items():
            try:
                subjects[-1][side] = load_foot(files, side, reading.unit, by_rule)
            except InputError as error:
                faults.append(str(error))
    bad = [len(feet) < len(item) for feet, item in zip(subjects, data.samples["item"], strict=True)]
    subjects, data = _without(data, bad, subjects, faults)
    data = data.assign(item=subjects, digest=list(map(feet_digest, subjects)), regions="rule" if by_rule else "given")
    if single := [name for name, feet in zip(data.samples["sample"], subjects, strict=True) if len(feet) < 2]:
        text = f"Subjects with one foot: {len(single)}. The other's features are imputed inside each fold."
        return data.noting("feet", text, serious=False, names=listed(single))
    return data


def row_digests(values: np.ndarray, names: list[str]) -> list[str]:
    """A hash of each row. Equal rows of a few counts or codes can be different people, so their names count too."""
    values = np.nan_to_num(values.astype(np.float32), nan=np.inf)
    measured = (values != values.round()).sum(axis=1) >= 3
    return [
        hashlib.sha256(row.tobytes() + (b"" if distinctive else name.encode())).hexdigest()
        for row, distinctive, name in zip(values, measured, names, strict=True)
    ]


def load(data: Dataset, reading: Reading, strict: bool = True) -> Dataset:
    """Unless `strict`, it goes on without the files that cannot be read, so that an audit can find the other faults."""
    if data.kind == "table":
        return data.assign(digest=row_digests(data.table.to_numpy(), data.samples["sample"].tolist()))
    data = _photographs(data) if data.kind == "photographs" else _thermograms(data, reading)
    if strict:
        refuse_unreadable(data.unreadable)
    return data
