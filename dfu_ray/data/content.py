"""Loading what each sample holds. All the files that cannot be read are named at once."""

import hashlib
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from dfu_ray.data import images
from dfu_ray.data.dataset import Dataset
from dfu_ray.data.feet import ANGIOSOMES, Feet, exact_digest, feet_digest, load_foot, render
from dfu_ray.data.schema import Schema
from dfu_ray.data.soles import misplacement
from dfu_ray.errors import InputError, listed, refuse_all
from dfu_ray.spec import Reading


def picture_of(item: images.Photograph | Feet) -> bytes:
    """The image file that an image encoder sees for a loaded item."""
    return render(item) if isinstance(item, dict) else images.content_of(item)


def _without(data: Dataset, bad: list[bool], items: list[Any], faults: list[str]) -> tuple[list[Any], Dataset]:
    if all(bad):
        refuse_all("These files cannot be read. Mend or remove them:", faults)
    data = replace(data.without(bad, "it cannot be read"), problems=(*data.problems, *faults))
    return list(compress(items, np.logical_not(bad))), data


def _photographs(data: Dataset, with_keypoints: bool) -> Dataset:
    visit = None
    if with_keypoints:
        from dfu_ray.data import keypoints

        visit = keypoints.remember
    with images.threads() as pool:
        found: list[Any] = list(pool.map(lambda item: images.inspect(item, visit), data.samples["item"]))
    faults = [f"{name}: {one}" for name, one in zip(data.samples["sample"], found, strict=True) if isinstance(one, str)]
    found, data = _without(data, [isinstance(one, str) for one in found], found, faults)
    return data.assign(**{name: [getattr(one, name) for one in found] for name in vars(found[0])})


def _note_feet(data: Dataset) -> Dataset:
    subjects = list(zip(data.samples["sample"], data.samples["item"], strict=True))
    if single := [name for name, feet in subjects if len(feet) < 2]:
        text = f"Subjects with one foot: {len(single)}. The other's features are imputed inside each fold."
        data = data.noting("feet", text, serious=False, names=listed(single))
    doubts: dict[str, list[str]] = {}
    for name, feet in subjects:
        for side, foot in feet.items():
            if doubt := misplacement(~np.isnan(foot.celsius), side):
                doubts.setdefault(doubt, []).append(f"{name} ({side})")
    for doubt, names in doubts.items():
        text = f"Feet that seem to be {doubt}: {len(names)}. If they are, their angiosomes are wrong."
        data = data.noting("feet", text, names=listed(names, 400))
    return data


def _thermograms(data: Dataset, reading: Reading, schema: Schema | None) -> Dataset:
    # Given regions and ours differ a little, so in a study a mix of both would show a subject's source in the features.
    # A model has made its choice, and one subject's files have no say in another's score.
    lacking = any(set(files.angiosomes) != set(ANGIOSOMES) for item in data.samples["item"] for files in item.values())
    by_rule = reading.regions == "rule" or (schema.by_rule if schema else lacking)
    units = {reading.unit} | ({schema.unit} if schema else set())
    subjects: list[Feet] = []
    faults = []
    for item in data.samples["item"]:
        subjects.append({})
        for side, files in item.items():
            try:
                subjects[-1][side] = load_foot(files, side, units, by_rule)
            except InputError as error:
                faults.append(str(error))
    bad = [len(feet) < len(item) for feet, item in zip(subjects, data.samples["item"], strict=True)]
    subjects, data = _without(data, bad, subjects, faults)
    digests = {"digest": list(map(feet_digest, subjects)), "exact_digest": list(map(exact_digest, subjects))}
    return _note_feet(data.assign(item=subjects, regions="rule" if by_rule else "given", **digests))


def table_digests(table: pd.DataFrame, names: list[str]) -> list[str]:
    """A hash of each line. Equal lines of a few counts or codes can be different people, so their names count too."""
    values = np.nan_to_num(table.select_dtypes("number").to_numpy(np.float32), nan=np.inf)
    measured = (values != values.round()).sum(axis=1) >= 3
    return [
        hashlib.sha256(line.tobytes() + (b"" if distinctive else name.encode())).hexdigest()
        for line, distinctive, name in zip(values, measured, names, strict=True)
    ]


def load(data: Dataset, reading: Reading, schema: Schema | None, with_keypoints: bool = False) -> Dataset:
    """It goes on without the files that cannot be read, and adds them to the dataset's `problems`."""
    if data.kind == "table":
        exact = pd.util.hash_pandas_object(data.table.select_dtypes(exclude="number").assign(_=0), index=False)
        return data.assign(digest=table_digests(data.table, data.samples["sample"].tolist()), exact_digest=exact)
    return _photographs(data, with_keypoints) if data.kind == "photographs" else _thermograms(data, reading, schema)
