"""The cache of the search for re-crops: each picture's keypoints, and each set's pairs, by the pictures' content."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from dfu_ray.data.images import SEEN, Photograph, content_of, decode, threads
from dfu_ray.data.recrops import Keypoints, keypoints_of, recrops
from dfu_ray.store.files import cache_folder, digest
from dfu_ray.store.provenance import code_digest, versions
from dfu_ray.store.records import Record, read_record, write_record


@cache
def _version() -> str:
    return digest(code_digest("data/recrops.py", "data/images.py"), versions("opencv-python-headless", "pillow"))


def _file(name: str) -> Path:
    return cache_folder("keypoints") / _version() / f"{name}.safetensors"


def remember(content_digest: str, image: Image.Image) -> None:
    """Called while a picture is decoded anyway."""
    if not (file := _file(content_digest)).exists():
        write_record(file, Record(vars(keypoints_of(image))))


def _keypoints(content_digest: str, item: Photograph) -> Keypoints:
    if record := read_record(_file(content_digest)):
        return Keypoints(**record.arrays)
    found = keypoints_of(decode(content_of(item), SEEN))
    write_record(_file(content_digest), Record(vars(found)))
    return found


def recropped(digests: Sequence[str], items: Sequence[Photograph]) -> np.ndarray:
    """The pairs of positions that show parts of one photograph. The pictures' names and order have no say."""
    order = np.argsort(digests)
    file = _file(f"pairs-{digest(sorted(digests))}")
    if (record := read_record(file)) is None:
        with threads() as pool:
            pictures = list(pool.map(lambda at: _keypoints(digests[at], items[at]), order))
        write_record(file, record := Record({"pairs": recrops(pictures)}))
    return np.unique(np.sort(order[record.arrays["pairs"]], axis=1), axis=0)
