"""From paths to a dataset: recognise the layout, load the samples, and find their groups."""

import io
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from dfu_ray.account import counted
from dfu_ray.data import content, demo, images, limits, sheets
from dfu_ray.data.classes import keep_labelled
from dfu_ray.data.dataset import Dataset
from dfu_ray.data.files import list_files
from dfu_ray.data.labels import tidy_codes
from dfu_ray.data.layouts import LAYOUTS, inaoe
from dfu_ray.data.numbers import ERRORS
from dfu_ray.data.schema import Schema
from dfu_ray.data.source import Source
from dfu_ray.data.variables import describe_variables, one_spelling
from dfu_ray.errors import InputError, listed, refuse_all, unknown
from dfu_ray.spec import Reading

type Data = Path | pd.DataFrame
# Whatever the layout, these are applied here or found to be wrong.
_ANY_LAYOUT = {"classes", "order", "positive", "group_by"}
_THERMOGRAMS = {"unit", "min_temperature", "regions"}


def _source(data: Data, reading: Reading, schema: Schema | None) -> Source:
    if isinstance(data, pd.DataFrame):
        return Source(Path.cwd(), [], reading, schema, sheets.sheet_of_frame(data))
    path = data.expanduser().absolute()
    if not path.exists():
        raise InputError(f"There is no folder or file {path}. Check the path; docs/data.md shows the layouts.")
    files, passed = list_files(path) if path.is_dir() else ([path], [])
    return Source(path, files, reading, schema, unused=passed)


def _recognise(source: Source) -> Dataset:
    root = source.root
    data = next((data for layout in LAYOUTS if (data := layout(source)) is not None), None)
    if data is None or not len(data):
        tables = [file.name for file in source.files if file.parent == root and file.suffix.lower() in sheets.SUFFIXES]
        remedy = f"If one of {listed(tables)} lists the samples, give that file." if tables else "See docs/data.md."
        raise InputError(f"{root} holds no photographs, thermogram database, manifest or table. {remedy}")
    labels = data.samples["label"] if "label" in data.samples else pd.Series(None, data.samples.index)
    labels = labels.astype("str")
    data = data.assign(
        label=tidy_codes(labels.mask(labels.str.casefold().isin(ERRORS))), source=root.name, path=data.samples["sample"]
    )
    if (marker := root / demo.MARKER) in source.files:
        source.use([marker])
        data = replace(data, synthetic=True).noting("synthetic", demo.WARNING)
    return source.close(data).take(slice(None))


def _check_settings(reading: Reading, sources: list[Source], data: Dataset) -> None:
    """A setting that no source had a use for is a mistake."""
    applied = _ANY_LAYOUT.union(
        *(source.applied for source in sources), _THERMOGRAMS if data.kind == "thermograms" else ()
    )
    for name, field in Reading.model_fields.items():
        if name not in applied and (value := getattr(reading, name)) != field.default:
            shown = value if isinstance(value, str | float) else ",".join(value)
            raise InputError(
                f"--{name.replace('_', '-')} {shown} has no use here: this data ({data.layout}) has no such column, "
                "or no need of the setting. Mend it, or leave it out."
            )
    for setting, known in (("covariates", [*data.covariates]), ("keep", [*data.table, *data.covariates])):
        for name in (
            name for name in getattr(reading, setting) or () if sheets.key(name) not in map(sheets.key, known)
        ):
            raise unknown(f"column in --{setting}:", name, known)


def _one_spelling_of_headings(parts: list[Dataset]) -> None:
    for frames in ([part.table for part in parts], [part.covariates for part in parts]):
        spelling = {sheets.key(name): name for frame in reversed(frames) for name in frame}
        for frame in frames:
            frame.columns = [spelling[sheets.key(name)] for name in frame]
        numeric = [set(frame.select_dtypes("number")) for frame in frames]
        if mixed := set().union(*numeric) & {
            name for frame, own in zip(frames, numeric, strict=True) for name in set(frame) - own
        }:
            raise InputError(f"The column {listed(sorted(mixed))} holds numbers in one source and text in another.")


def _pool(parts: list[Dataset]) -> Dataset:
    if len(parts) == 1:
        return parts[0]
    if len({part.kind for part in parts}) > 1:
        raise InputError(f"Cannot pool {' with '.join(part.kind for part in parts)}. Give data of one kind.")
    _one_spelling_of_headings(parts)
    columns = [set(part.table.columns) for part in parts]
    if odd := set.union(*columns) - set.intersection(*columns):
        raise InputError(
            f"Pooled tables need the same features, but not all have {listed(sorted(odd))}. Use --features."
        )
    with_database = any(part.layout == inaoe.LAYOUT for part in parts)
    repeated = pd.concat([part.samples["sample"] for part in parts]).duplicated().any()
    for number, part in enumerate(parts, 1):
        if with_database:
            part.samples["label"] = part.samples["label"].map(inaoe.as_spelt_here, na_action="ignore")
        part.samples["source"] = f"{number}: " + part.samples["source"]
        if repeated:
            part.samples["sample"] = f"{number}/" + part.samples["sample"]
    frames = {
        name: pd.concat([getattr(part, name) for part in parts], ignore_index=True)
        for name in ("samples", "table", "covariates")
    }
    accounts: dict[str, Any] = {
        name: sum((getattr(part, name) for part in parts), ()) for name in ("findings", "unused", "read", "problems")
    }
    return replace(
        parts[0],
        layout=" + ".join(part.layout for part in parts),
        files_used=sum(part.files_used for part in parts),
        synthetic=any(part.synthetic for part in parts),
        **frames | accounts,
    )


def _read(given: Sequence[Data], reading: Reading, schema: Schema | None) -> tuple[Dataset, list[Source]]:
    sources = [_source(one, reading, schema) for one in given]
    data = _pool(list(map(_recognise, sources)))
    _check_settings(reading, sources, data)
    if schema is None:
        data = replace(data, table=one_spelling(data.table), covariates=one_spelling(data.covariates))
    elif data.kind != schema.kind:
        raise InputError(f"This model takes {schema.kind}, but the data holds {data.kind}.")
    return data, sources


def is_readable(given: Sequence[Data], reading: Reading) -> bool:
    """Whether the layout and its columns are found. No picture or thermogram is opened."""
    try:
        return bool(_read(given, reading, None))
    except InputError:
        return False


def refuse_problems(data: Dataset) -> Dataset:
    refuse_all("The data cannot be used as it is:", list(data.problems))
    return data


def read_samples(given: Sequence[Data], reading: Reading, schema: Schema | None = None) -> Dataset:
    """Every sample, labelled or not, in the data's own order and without groups: enough to encode and predict."""
    data = _read(given, reading, schema)[0]
    return refuse_problems(content.load(keep_labelled(data, reading) if reading.classes else data, reading, schema))


def _in_memory(picture: Any) -> bytes:
    """A picture as a file that loses nothing of it."""
    if (
        isinstance(picture, np.ndarray)
        and picture.dtype == np.uint8
        and picture.shape[2:] in ((), (3,), (4,))
        and picture.ndim > 1
    ):
        picture = Image.fromarray(picture)
    if not isinstance(picture, Image.Image):
        raise InputError("Give a path, a DataFrame, Pillow images, or arrays of height x width x 3 bytes (uint8).")
    ImageOps.exif_transpose(picture).save(buffer := io.BytesIO(), "TIFF", icc_profile=picture.info.get("icc_profile"))
    return buffer.getvalue()


def read_given(given: Any, reading: Reading, schema: Schema) -> Dataset:
    """`read_samples` for whatever a caller has: a path or a table, several, or pictures in memory."""
    if isinstance(given, str | PurePath | pd.DataFrame):
        return read_samples([given if isinstance(given, pd.DataFrame) else Path(given)], reading, schema)
    several = isinstance(given, Iterable) and not (isinstance(given, np.ndarray) and given.ndim in (2, 3))
    items = [
        Path(one).expanduser() if isinstance(one, str | PurePath) else one for one in (given if several else [given])
    ]
    if not items:
        raise InputError("There is nothing to predict: the list is empty.")
    if all(isinstance(one, pd.DataFrame) or (isinstance(one, Path) and not images.is_image(one)) for one in items):
        return read_samples(items, reading, schema)
    if schema.kind != "photographs":
        raise InputError(f"This model takes {schema.kind}, but the data holds photographs.")
    samples = {
        "sample": [one.as_posix() if isinstance(one, Path) else f"picture {at}" for at, one in enumerate(items, 1)],
        "item": [one if isinstance(one, Path | bytes) else _in_memory(one) for one in items],
    }
    _check_settings(reading, [], data := Dataset("photographs", "a list of pictures", pd.DataFrame(samples)))
    return refuse_problems(content.load(data, reading, schema))


def schema_of(data: Dataset, reading: Reading) -> Schema:
    return Schema(
        kind=data.kind,
        roles=data.roles,
        merged=data.merged,
        features=describe_variables(data.table, reading.missing or (), reading.keep or ()),
        covariates=describe_variables(data.covariates, reading.missing or (), reading.keep or ()),
        subgroups=list(data.covariates),
        unit=reading.unit,
        min_temperature=reading.min_temperature,
        by_rule="regions" in data.samples and data.samples["regions"].iloc[0] == "rule",
    )


def read_labelled(
    given: Sequence[Data], reading: Reading, schema: Schema | None = None, strict: bool = True
) -> Dataset:
    """The labelled samples in the order of their names, with their groups.

    Unless `strict`, it goes on despite the dataset's `problems`, so that an audit can find the others.
    """
    # Imported here: scikit-learn is slow to load, and `read_samples` does without it.
    from dfu_ray.data.groups import assign_groups

    data, sources = _read(given, reading, schema)
    where = listed(source.sheet or source.root for source in sources)
    if data.samples["label"].isna().all():
        usual = (
            "Put photographs in a folder for each class; in a sheet, call a column `label` or name it with "
            "label_column (--label-column)."
        )
        raise InputError(f"{where} has no labels. {sources[0].no_labels or usual}")
    data = keep_labelled(data, reading)
    limits.within(len(data.classes), limits.CLASSES, "different labels", where)
    data = data.take(data.samples["sample"].argsort(kind="stable").to_numpy())
    data = content.load(data, reading, schema, with_keypoints=reading.group_by != "none")
    if not data.covariates.columns.empty and (lacking := int(data.covariates.isna().all(axis=1).sum())):
        text = (
            f"Covariates are known for {len(data) - lacking} of "
            f"{counted(len(data), 'picture' if data.kind == 'photographs' else 'sample')}."
        )
        data = data.noting("covariates", text, serious=False)
    return assign_groups(refuse_problems(data) if strict else data, reading.group_by)
