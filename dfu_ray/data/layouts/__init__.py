"""The ways in which datasets are laid out. Each reader returns None for data that is not in its layout."""

from collections.abc import Callable

from dfu_ray.data.dataset import Dataset
from dfu_ray.data.layouts import dfuc2021, folders, inaoe, manifest, part_b
from dfu_ray.data.source import Source

#: The first that answers is used.
LAYOUTS: list[Callable[[Source], Dataset | None]] = [
    inaoe.read,
    part_b.read,
    dfuc2021.read,
    manifest.read,
    folders.read,
]
