"""Telling that data is untouched without reading it."""

import math
from collections.abc import Sequence
from pathlib import Path

from dfu_ray.data.files import list_files
from dfu_ray.store.files import digest

# The coarsest clock of a file system. A file that changes twice within it may show one time.
_TICK_SECONDS = 2


def stamp_of(paths: Sequence[Path], listed: Sequence[str], read_at: float = math.inf) -> str | None:
    """A hash of the names, sizes and times of the files at or below `paths`, and of those that manifests list.

    None if a file is so new that it may have changed after `read_at`.
    """
    roots = [path.expanduser().absolute() for path in paths]
    files = [*(file for root in roots for file in (list_files(root) if root.is_dir() else [root])), *map(Path, listed)]
    facts = [(one.st_size, one.st_ino, one.st_mtime, one.st_ctime) for one in map(Path.stat, files)]
    if not facts or max(max(times) for _, _, *times in facts) > read_at - _TICK_SECONDS:
        return None
    return digest([str(path) for path in (*roots, *files)], facts)
