"""A run's folder. One study at a time works in it, and earlier outputs stay until the new ones exist."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from dfu_ray.errors import InputError, listed
from dfu_ray.store.files import write_json
from dfu_ray.store.results import RUN_FORMAT, check_format

MARKER = "store/run.json"
_LOGS = "tensorboard"
OUTPUTS = (
    *("report.html", "predictions.csv", "folds.csv", "trials.csv"),
    *("tables", "figures", _LOGS, "model", "store/results"),
)
#: What a run folder holds that is the run's, and so never data.
OWN_ENTRIES = {name.partition("/")[0] for name in OUTPUTS} | {"earlier"}


def is_run(folder: Path) -> bool:
    return (folder / MARKER).is_file()


def belongs_to_a_run(path: Path) -> bool:
    path = path.resolve()
    return any(one.name in OWN_ENTRIES and is_run(one.parent) for one in (path, *path.parents))


def output_files(folder: Path) -> list[Path]:
    paths = (path for name in OUTPUTS for path in (folder / name, *(folder / name).rglob("*")))
    return [path for path in paths if path.is_file()]


def check_free(folder: Path, data: Iterable[Path] = ()) -> None:
    """Refuse a folder in which a run would overwrite the user's own files, or mingle with the data."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder as --out.")
    here = folder.resolve()
    for path in (path.resolve() for path in data):
        others = folder.is_dir() and any(
            one.name not in OWN_ENTRIES and one.name[0] != "." and not is_run(one) for one in folder.iterdir()
        )
        inside_outputs = any(path.is_relative_to(here / name) for name in OWN_ENTRIES)
        if path == here or inside_outputs or (here.is_relative_to(path) and others and not is_run(folder)):
            raise InputError(f"--out {folder} would mix the run with the data in {path}. Give a new folder as --out.")
    if not is_run(folder) and (taken := [name for name in sorted(OWN_ENTRIES) if (folder / name).exists()]):
        raise InputError(f"{folder} is not a run folder, but holds {listed(taken)}. Give a new folder as --out.")


def set_aside(folder: Path, names: Iterable[str]) -> Path | None:
    """Move those of `names` that exist to a new `earlier/N`."""
    if not (present := [name for name in names if (folder / name).exists()]):
        return None
    shelf = next(path for number in count(1) if not (path := folder / "earlier" / str(number)).exists())
    for name in present:
        (shelf / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).rename(shelf / name)
    return shelf


class RunFolder:
    """A locked run folder. New outputs are written under `draft`, and then published."""

    def __init__(self, path: Path) -> None:
        self.path, self.draft = path, path / "store" / "draft"

    def _holder(self) -> str | None:
        try:
            marker = json.loads((self.path / MARKER).read_bytes())
        except FileNotFoundError, ValueError:
            return None
        check_format(marker.get("format"), RUN_FORMAT, self.path)
        return marker.get("study")

    def _has_outputs(self) -> bool:
        return any((self.path / name).exists() for name in OUTPUTS if name != _LOGS)

    def live_logs(self) -> Path:
        """An empty folder for TensorBoard's logs while the study runs. A finished study's logs stay where they are."""
        logs = self.path / _LOGS / "running" if self._has_outputs() else self.path / _LOGS
        _remove_logs(logs)
        return logs

    def publish(self, study: str) -> Path | None:
        """Put the draft in place. The outputs of another study than `study`, a hash, move to the folder returned."""
        _remove_logs(self.path / _LOGS / "running")
        earlier = set_aside(self.path, OUTPUTS) if self._has_outputs() and self._holder() != study else None
        write_json(self.path / MARKER, {"format": RUN_FORMAT, "study": study})
        for file in output_files(self.draft):
            (target := self.path / file.relative_to(self.draft)).parent.mkdir(parents=True, exist_ok=True)
            file.replace(target)
        shutil.rmtree(self.draft)
        return earlier


def _remove_logs(folder: Path) -> None:
    """Only our own, which a replay writes again."""
    for path in sorted([folder, *folder.rglob("*")], reverse=True):
        if path.name in (f"events.out.tfevents.{kind}" for kind in ("curves", "settings", "trial", "precision")):
            path.unlink()
        elif path.is_dir() and not any(path.iterdir()):
            path.rmdir()


@contextmanager
def locked(path: Path) -> Iterator[RunFolder]:
    check_free(path)
    folder = RunFolder(path)
    if folder._holder() is None:
        write_json(path / MARKER, {"format": RUN_FORMAT, "study": None})
    lock = FileLock(path / "store" / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another study is running in {path}. Wait for it, or give another --out.") from None
    try:
        shutil.rmtree(folder.draft, ignore_errors=True)
        yield folder
    finally:
        lock.release()
