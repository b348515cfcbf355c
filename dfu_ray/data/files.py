"""Listing the files of a dataset."""

import os
import unicodedata
from pathlib import Path

from dfu_ray.account import Unit, Unused
from dfu_ray.store.run_folder import OWN_ENTRIES, is_run

_LITTER = {"__macosx", "@eadir", "$recycle.bin", "__pycache__", "thumbs.db", "desktop.ini"}


def list_files(root: Path) -> tuple[list[Path], list[Unused]]:
    """Every file below `root` that may be data, in order; and whatever else is there."""
    found: list[Path] = []
    passed: list[Unused] = []
    seen = {root.resolve()}

    def skip(unit: Unit, path: Path, why: str) -> None:
        passed.append(Unused(unit, name_within(root, path), why))

    def walk(folder: Path) -> None:
        try:
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except PermissionError:
            return skip("folder", folder, "you may not read it")
        own = OWN_ENTRIES if is_run(folder) else ()
        if not entries:
            skip("folder", folder, "empty")
        # Real folders come before links, so that a link to one of them does not take its place.
        for entry in sorted((one for one in entries if one.name not in own), key=lambda one: one.is_symlink()):
            path = folder / entry.name
            if entry.name.startswith((".", "~$")) or entry.name.casefold() in _LITTER:
                skip("hidden file", path, "the system's own")
            elif not os.path.exists(path):  # noqa: PTH110 - unlike Path.exists, it never raises
                skip("file", path, "a link to something that is not there")
            elif entry.is_file():
                found.append(path)
            elif not entry.is_dir():
                skip("file", path, "not an ordinary file")
            elif path.resolve() in seen:
                skip("folder", path, "a link to a folder that is already read")
            else:
                seen.add(path.resolve())
                walk(path)
        return None

    walk(root)
    return sorted(found), passed


def clean(text: str) -> str:
    """Text without stray spaces, and with accents composed: macOS stores them apart."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def name_within(root: Path, file: Path) -> str:
    """A file's path below `root`, as it is shown in results."""
    text = file.as_posix().removeprefix(root.as_posix().rstrip("/") + "/")
    return unicodedata.normalize("NFC", os.fsencode(text).decode(errors="replace"))
