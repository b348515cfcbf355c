"""The ways in which datasets are laid out. Each reader returns None for data that is not in its layout."""

from collections.abc import Callable
from pathlib import Path

from dfu_ray.data.dataset import Dataset
from dfu_ray.data.layouts import dfuc2021, folders, inaoe, manifest, part_b
from dfu_ray.spec import Reading

#: Called with the path, every file at or below it, and the settings. The first that answers is used.
LAYOUTS: list[Callable[[Path, list[Path], Reading], Dataset | None]] = [
    inaoe.read,
    part_b.read,
    dfuc2021.read,
    manifest.read,
    folders.read,
]
