"""Listing the files of a dataset."""

import os
import unicodedata
from pathlib import Path

from dfu_ray.store.run_folder import is_run

_LITTER = {"__macosx", "@eadir", "$recycle.bin", "__pycache__"}


def _wanted(name: str) -> bool:
    return not name.startswith((".", "~$")) and name.casefold() not in _LITTER


def list_files(root: Path) -> list[Path]:
    """Every file below `root`, in order, without hidden files, system litter and run folders."""
    found, seen = [], set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        here = Path(folder)
        seen.add(here.resolve())
        subfolders[:] = sorted(
            name
            for name in subfolders
            if _wanted(name) and not is_run(here / name) and (here / name).resolve() not in seen
        )
        found += [here / name for name in sorted(names) if _wanted(name)]
    return found


def clean(text: str) -> str:
    """Text without stray spaces, and with accents composed: macOS stores them apart."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def name_within(root: Path, file: Path) -> str:
    """A file's path below `root`, as it is shown in results."""
    return unicodedata.normalize("NFC", os.fsencode(file.relative_to(root).as_posix()).decode(errors="replace"))
