"""`dfu-ray explain`: where in each picture, or in which features, the exported model finds its evidence."""

import io
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageOps
from threadpoolctl import threadpool_limits

from dfu_ray.data.content import picture_of
from dfu_ray.data.dataset import Dataset
from dfu_ray.data.images import decode
from dfu_ray.data.labels import spelling_in
from dfu_ray.encoders.embedding import embed
from dfu_ray.encoders.features import Features
from dfu_ray.errors import InputError, listed, unknown
from dfu_ray.memory import free_memory
from dfu_ray.model.heat import Patches, overlay
from dfu_ray.model.model import Model
from dfu_ray.model.reliance import contributions
from dfu_ray.report.tables import write_csv
from dfu_ray.store.files import write_atomically
from dfu_ray.store.outputs import first_line_is, spare_inputs
from dfu_ray.store.privacy import is_public, writing
from dfu_ray.store.run_folder import belongs_to_a_run, is_run

_INDEX, _CONTRIBUTIONS = "explained.csv", "contributions.csv"
_SIDE, _AT_ONCE = 448, 16


def _check_folder(out: Path, data: Path) -> None:
    if is_run(out) or belongs_to_a_run(out) or (data.is_dir() and out.resolve().is_relative_to(data.resolve())):
        raise InputError(f"--out {out} would mix the heat maps with a run or with the data. Give a new folder.")
    if out.exists() and not (
        out.is_dir() and (not any(out.iterdir()) or first_line_is(out / _INDEX, "sample,explained,.*"))
    ):
        raise InputError(f"{out} exists, and holds no earlier explanations. Give a new folder as --out.")


def _stems(samples: pd.Series) -> pd.Series:
    """Each sample's name as a path that stays inside the folder."""
    parts = (PurePosixPath(name.replace("\\", "/")).parts for name in samples)
    stems = pd.Series(
        ["/".join("_" if one == ".." else one.replace(":", "_") for one in own if one != "/") for own in parts]
    )
    if (twice := stems.duplicated()).any():
        raise InputError(f"These samples would share one file's name: {listed(samples[twice])}. Rename them.")
    return stems


def _by_batch(model: Model, data: Dataset) -> Iterator[tuple[Dataset, Features, list[Patches]]]:
    """One pass of each encoder gives both a picture's embedding and its patches'."""
    patchwise = {label: replace(one, by_patch=True) for label, one in model.encoders.items()}
    encoders = [*model.encoders.values(), *patchwise.values()]
    weights = {key: one.weights() for key, one in {one.network_key: one for one in encoders}.items()}
    for start in range(0, len(data), _AT_ONCE if encoders else len(data)):
        batch = data.take(slice(start, start + _AT_ONCE)) if encoders else data
        pictures = list(map(picture_of, batch.samples["item"])) if encoders else []
        found = embed(encoders, pictures, *(weights[one.network_key] for one in encoders), exact=False).arrays
        embedded = {label: Features.of_tokens(label, found[one.key]) for label, one in model.encoders.items()}
        each = [Patches({label: found[one.key][at] for label, one in patchwise.items()}) for at in range(len(pictures))]
        yield batch, model.features(batch, embedded), each
    free_memory()


def _write_map(picture: Image.Image, heat: np.ndarray, stem: Path) -> None:
    overlay(picture, heat).save(png := io.BytesIO(), "PNG", compress_level=1)
    np.save(array := io.BytesIO(), heat)
    write_atomically(Path(f"{stem}.png"), png.getvalue())
    write_atomically(Path(f"{stem}.npy"), array.getvalue())


def _shown(item: Any) -> Image.Image:
    return ImageOps.contain(decode(picture_of(item), _SIDE), (_SIDE, _SIDE))


def _write_maps(
    model: Model, items: pd.Series, features: Features, each: list[Patches], labels: np.ndarray, stems: list[Path]
) -> None:
    """Other threads read and write the pictures, which takes as long as a light encoder does."""

    def heat(at: int, size: tuple[int, int]) -> np.ndarray:
        names, x = features.names, features.values[at]
        return each[at].heat(lambda step: model.probabilities(names, each[at].moved(x, names, step)), labels[at], size)

    # Idle BLAS threads would spin on their cores.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor() as pool:
        pictures = enumerate(pool.map(_shown, items))
        for written in [pool.submit(_write_map, one, heat(at, one.size), stems[at]) for at, one in pictures]:
            written.result()


def _write_contributions(model: Model, table: pd.DataFrame, out: Path, kind: str) -> None:
    from dfu_ray.report.figures import canvas
    from dfu_ray.report.reliance import reliance_figures

    write_csv(table, out / _CONTRIBUTIONS)
    sizes = table["contribution"].abs().groupby(table["feature"]).mean().sort_values(ascending=False)
    with canvas.style():
        for figure in reliance_figures(sizes.reset_index(name="reliance"), kind):
            canvas.save(*figure, folder=out, synthetic=model.about.synthetic)


def explain(run: Path, path: Path, out: Path, label: str | None = None, **settings: Any) -> list[str]:
    """Returns what to tell the user."""
    _check_folder(out, path)
    model = Model.load(run)
    if label is not None and spelling_in(model.classes, label) is None:
        raise unknown("class", label, model.classes)
    data = model.read(path, **settings)
    stems = _stems(data.samples["sample"]) if model.encoders else pd.Series()
    spare_inputs([out / _INDEX, out / _CONTRIBUTIONS, *(out / f"{stem}.png" for stem in stems)], data.read)
    index, named, targets = list[pd.DataFrame](), [], iter(stems)
    with writing(is_public(data.read)):
        for batch, features, each in _by_batch(model, data):
            lines = model.decide(batch, features)
            lines.insert(1, "explained", spelling_in(model.classes, label) if label else lines["predicted"])
            labels = pd.Index(model.classes).get_indexer(lines["explained"])
            index.append(lines)
            write_csv(pd.concat(index), out / _INDEX)
            if each:
                _write_maps(model, batch.samples["item"], features, each, labels, [out / next(targets) for _ in each])
            if model.named_features:
                table = contributions(model, features, features.values, labels).set_axis(lines["sample"])
                named.append(table.stack().rename_axis(["sample", "feature"]).reset_index(name="contribution"))
        if named:
            _write_contributions(model, pd.concat(named), out, data.kind)
    wrote = [*["a heat map"] * bool(model.encoders), *[f"its features' parts in {_CONTRIBUTIONS}"] * bool(named)]
    return [*data.notes(), f"Wrote {' and '.join(wrote)} for each of {len(data)} samples to {out}."]
