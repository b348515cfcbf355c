"""Features computed in this process, for `dfu-ray features` and for prediction."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dfu_ray.data.content import picture_of
from dfu_ray.data.dataset import Dataset
from dfu_ray.data.read import read_samples
from dfu_ray.encoders.features import PLAIN, Features, parts_of
from dfu_ray.errors import InputError
from dfu_ray.spec import Reading

if TYPE_CHECKING:
    from dfu_ray.encoders.weights import ImageEncoder

#: The encoder for each kind of data when none is named.
USUAL = {"photographs": "vit_small_patch14_dinov2.lvd142m", "thermograms": "angiosomes", "table": "columns"}
_SHARD = 64


def check_suits(name: str, data: Dataset) -> None:
    if name not in PLAIN:
        if data.kind == "table":
            raise InputError(f"A feature table has no pictures for the encoder {name!r}. Leave the encoder out.")
    elif PLAIN[name][0] not in (None, data.kind):
        raise InputError(f"The encoder {name!r} needs {PLAIN[name][0]}, but the data holds {data.kind}.")
    elif name == "covariates" and data.covariates.columns.empty:
        raise InputError("The data has no covariates. Name their columns with --covariates.")


def image_encoders(names: Iterable[str]) -> dict[str, "ImageEncoder"]:
    """The timm models among `names`, with their weights at hand."""
    names = [name for name in names if name not in PLAIN]
    if not names:
        return {}
    from dfu_ray.encoders.weights import check_name, resolve

    for name in names:  # Every spelling first: a download can take minutes.
        check_name(name)
    return {name: resolve(name) for name in names}


def embed_all(data: Dataset, encoders: dict[str, "ImageEncoder"]) -> dict[str, Features]:
    if not encoders:
        return {}
    from dfu_ray.encoders.network import embed
    from dfu_ray.hardware import free_memory

    weights, items = [encoder.weights() for encoder in encoders.values()], data.samples["item"].tolist()
    pictures = ([picture_of(item) for item in items[at : at + _SHARD]] for at in range(0, len(items), _SHARD))
    shards = [embed(list(encoders.values()), shard, *weights, exact=False).arrays for shard in pictures]
    free_memory()
    return {
        name: Features.of_tokens(name, np.concatenate([shard[encoder.key] for shard in shards]))
        for name, encoder in encoders.items()
    }


def features_of(encoder: str, data: Dataset, lowest: float, embedded: dict[str, Features]) -> Features:
    """Any encoder's features, `a+b` included, given those of its image encoders."""
    parts = [
        embedded[name] if name in embedded else Features.of(PLAIN[name][1](data, lowest)) for name in parts_of(encoder)
    ]
    return Features.side_by_side(parts)


def feature_table(path: Path, encoder: str | None, reading: Reading) -> pd.DataFrame:
    data = read_samples([path], reading)
    encoder = encoder or USUAL[data.kind]
    for name in parts_of(encoder):
        check_suits(name, data)
    features = features_of(encoder, data, reading.min_temperature, embed_all(data, image_encoders(parts_of(encoder))))
    return pd.concat([data.samples[["sample"]], pd.DataFrame(features.values, columns=features.names)], axis=1)
