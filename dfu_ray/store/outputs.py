"""A command may replace only its own kind of output."""

import re
from collections.abc import Iterable
from pathlib import Path

from dfu_ray.errors import InputError
from dfu_ray.store.files import cache_folder, file_digest
from dfu_ray.store.run_folder import belongs_to_a_run


def first_line_is(path: Path, pattern: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(re.fullmatch(pattern, file.readline(1_000_000).decode(errors="replace").rstrip("\n")))


def _receipt(path: Path, kind: str) -> Path:
    return cache_folder("written") / f"{kind}-{file_digest(path)}"


def remember_output(path: Path, kind: str) -> None:
    """A file of features looks like any table, so it is known again by its checksum."""
    _receipt(path, kind).touch()


def spare_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    existing = {(status.st_dev, status.st_ino): out for out in outputs if out.exists() and (status := out.stat())}
    for status in (path.stat() for path in inputs if existing and path.exists()):
        if out := existing.get((status.st_dev, status.st_ino)):
            raise InputError(f"Writing {out} would overwrite the data. Give another --out.")


def check_replaceable(out: Path, kind: str, headings: str | None = None) -> None:
    """`headings` is a pattern for a first line that only this kind of file has."""
    if out.is_dir():
        raise InputError(f"--out {out} is a folder. Give a file, such as {out / f'{kind}.csv'}.")
    if belongs_to_a_run(out):
        raise InputError(f"--out {out} lies among a run's own files. Give another name.")
    if out.exists() and not out.is_file():
        raise InputError(f"--out {out} is not an ordinary file. Give another name.")
    if (
        out.exists()
        and out.stat().st_size
        and not (headings and first_line_is(out, headings))
        and not _receipt(out, kind).exists()
    ):
        raise InputError(
            f"{out} exists, and is not a file of {kind} as dfu-ray wrote it. Give another --out, or move it."
        )
