"""Claiming a run folder for one study, without losing what an earlier one left."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from dfu_ray.errors import InputError, listed
from dfu_ray.store.files import write_json
from dfu_ray.store.results import RUN_FORMAT, check_format

MARKER = "store/run.json"
OUTPUTS = (
    "report.html",
    "predictions.csv",
    "folds.csv",
    "trials.csv",
    "tables",
    "figures",
    "tensorboard",
    "model",
    "store/results",
)


def is_run(folder: Path) -> bool:
    return (folder / MARKER).is_file()


def output_files(folder: Path) -> list[Path]:
    paths = (path for name in OUTPUTS for path in (folder / name, *(folder / name).rglob("*")))
    return [path for path in paths if path.is_file()]


def check_free(folder: Path) -> None:
    """Refuse a folder in which a run would overwrite the user's own files."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder as --out.")
    if not is_run(folder) and (taken := [name for name in OUTPUTS if (folder / name).exists()]):
        raise InputError(f"{folder} is not a run folder, but holds {listed(taken)}. Give a new folder as --out.")


@contextmanager
def claim(folder: Path, study: str) -> Iterator[Path | None]:
    """Lock `folder` for the study whose hash is `study`.

    Another study's outputs move to `earlier/N`, which is yielded. Its stored stages stay, to be reused where they
    apply.
    """
    check_free(folder)
    (folder / "store").mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / "store" / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another study is running in {folder}. Wait for it, or give another --out.") from None
    try:
        moved = _set_aside(folder) if _holder(folder) != study else None
        write_json(folder / MARKER, {"format": RUN_FORMAT, "study": study})
        yield moved
    finally:
        lock.release()


def _holder(folder: Path) -> str | None:
    try:
        marker = json.loads((folder / MARKER).read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    check_format(marker.get("format"), RUN_FORMAT, folder)
    return marker.get("study")


def _set_aside(folder: Path) -> Path | None:
    present = [name for name in OUTPUTS if (folder / name).exists()]
    if not present:
        return None
    shelf = next(path for number in count(1) if not (path := folder / "earlier" / str(number)).exists())
    (shelf / "store").mkdir(parents=True)
    for name in present:
        (folder / name).rename(shelf / name)
    return shelf
