"""From paths to a dataset: recognise the layout, load the samples, and find their groups."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from dfu_ray.data import content, demo, limits, sheets
from dfu_ray.data.dataset import Dataset
from dfu_ray.data.files import list_files
from dfu_ray.data.labels import keep_labelled, spelling_in
from dfu_ray.data.layouts import LAYOUTS, inaoe
from dfu_ray.errors import InputError, listed
from dfu_ray.spec import Reading


def _recognise(path: Path, reading: Reading) -> Dataset:
    path = path.expanduser().absolute()
    if not path.exists():
        raise InputError(f"There is no folder or file {path}. Check the path; docs/data.md shows the layouts.")
    files = list_files(path) if path.is_dir() else [path]
    data = next((data for layout in LAYOUTS if (data := layout(path, files, reading)) is not None), None)
    if data is None or not len(data):
        tables = [file.name for file in files if file.parent == path and file.suffix.lower() in sheets.SUFFIXES]
        remedy = f"If one of {listed(tables)} lists the samples, give that file." if tables else "See docs/data.md."
        raise InputError(f"{path} holds no photographs, thermogram database, manifest or table. {remedy}")
    if "label" not in data.samples:
        data = data.assign(label=None)
    data = data.assign(label=data.samples["label"].astype("str"), source=path.name)
    if (path / demo.MARKER).is_file():
        return replace(data, synthetic=True).noting("synthetic", demo.WARNING)
    return data


def _pool(parts: list[Dataset]) -> Dataset:
    """Several sources as one. Groups with the same name in two sources stay one group: they may be one patient."""
    if len(parts) == 1:
        return parts[0]
    if len({part.kind for part in parts}) > 1:
        raise InputError(f"Cannot pool {' with '.join(part.kind for part in parts)}. Give data of one kind.")
    if len({frozenset(part.table.columns) for part in parts}) > 1:
        raise InputError("Pooled tables need the same feature columns.")
    parts = [part.take(slice(None)) for part in parts]
    with_database = any(part.layout == inaoe.LAYOUT for part in parts)
    for part in parts:
        if with_database:
            part.samples["label"] = part.samples["label"].map(inaoe.as_spelt_here, na_action="ignore")
        part.covariates.columns = [spelling_in(parts[0].covariates.columns, name) or name for name in part.covariates]
    names = pd.concat([part.samples["sample"] for part in parts])
    for number, part in enumerate(parts, 1):
        part.samples["source"] = f"{number}: " + part.samples["source"]
        if names.duplicated().any():
            part.samples["sample"] = f"{number}/" + part.samples["sample"]
    frames = {
        name: pd.concat([getattr(part, name) for part in parts], ignore_index=True)
        for name in ("samples", "table", "covariates")
    }
    return replace(
        parts[0],
        layout=" + ".join(part.layout for part in parts),
        grouping=" and ".join(dict.fromkeys(part.grouping for part in parts if "group" in part.samples)),
        findings=tuple(finding for part in parts for finding in part.findings),
        synthetic=any(part.synthetic for part in parts),
        **frames,
    )


def read_samples(paths: Sequence[Path], reading: Reading) -> Dataset:
    """Every sample, labelled or not, in the data's own order and without groups: enough to encode and predict."""
    data = _pool([_recognise(path, reading) for path in paths]).take(slice(None))
    return content.load(keep_labelled(data, reading) if reading.classes else data, reading)


def read_labelled(paths: Sequence[Path], reading: Reading, strict: bool = True) -> Dataset:
    """The labelled samples, in the order of their names, with copies joined into their groups."""
    # Imported here: scikit-learn is slow to load, and `read_samples` does without it.
    from dfu_ray.data.groups import assign_groups, join_duplicates

    data = _pool([_recognise(path, reading) for path in paths])
    if data.samples["label"].isna().all():
        raise InputError(
            f"{listed(paths)} has no labels. Put photographs in a folder for each class; in a sheet, call a column "
            "`label` or name it with label_column (--label-column)."
        )
    data = keep_labelled(data, reading)
    limits.within(len(data.classes), limits.CLASSES, "different labels", listed(paths))
    data = data.take(data.samples["sample"].argsort(kind="stable").to_numpy())
    return join_duplicates(assign_groups(content.load(data, reading, strict), reading.group_by))
