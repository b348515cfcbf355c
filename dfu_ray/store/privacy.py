"""Outputs are no more readable to other users than the data that they come from."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def is_public(paths: Iterable[Path]) -> bool:
    """Whether every user may read all of these. Data that lies in no file is not public."""
    paths = list(paths)
    linked = [path.resolve() if path.is_symlink() else path for path in paths]
    folders = {up for folder in {path.parent for path in linked} for up in (folder.resolve() / "_").parents}
    needs = [(path, stat.S_IROTH | stat.S_IRGRP) for path in paths] + [
        (up, stat.S_IXOTH | stat.S_IXGRP) for up in folders
    ]
    return bool(paths) and all(path.stat().st_mode & bits == bits for path, bits in needs)


@contextmanager
def writing(public: bool) -> Iterator[None]:
    """Unless `public`, what is made meanwhile is for its owner alone."""
    usual = os.umask(_OTHERS)
    os.umask(usual if public else usual | _OTHERS)
    try:
        yield
    finally:
        os.umask(usual)


def make_private(paths: Iterable[Path]) -> None:
    for path in (one for top in paths if top.exists() for one in (top, *top.rglob("*")) if not one.is_symlink()):
        if (mode := path.stat().st_mode) & _OTHERS:
            with suppress(PermissionError):  # Another user's file is theirs to share.
                path.chmod(stat.S_IMODE(mode) & ~_OTHERS)
