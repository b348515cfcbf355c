"""Knowing that a run is finished, whole and what a fresh folder would get, without loading torch or replaying it."""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from dfu_ray.data.cohort import Cohort
from dfu_ray.data.files import list_files
from dfu_ray.encoders.encoder import Encoders
from dfu_ray.spec import StudySpec, is_class_path
from dfu_ray.store.files import digest, file_digest, write_json
from dfu_ray.store.fingerprint import fingerprint
from dfu_ray.store.privacy import is_public
from dfu_ray.store.provenance import LIBRARIES, code_digest, versions
from dfu_ray.store.run_folder import is_run, output_files

_FILE = Path("store") / "seal.json"
# The coarsest clock of a file system. A file that changes twice within it may show one time.
_TICK_SECONDS = 2


def settings_key(spec: StudySpec) -> str:
    """A hash of the code, the libraries and the settings, with the code of any class that they name."""
    classes = [one for role in ("head", "selector") for one in spec.choices(role) if is_class_path(one)]
    if classes:
        from dfu_ray.fitting.catalogue import estimator_of

        classes = list(map(estimator_of, classes))
    # A relative path to a checkpoint means another file in another folder.
    encoders = [Encoders()[one] for one in spec.choices("encoder")], spec.moco and spec.moco.absolute()
    given = [spec.result_settings(), list(spec.rows or ()), list(spec.space or ()), classes, encoders, spec.anonymous]
    return digest(code_digest(""), versions(*LIBRARIES, "skops", "opencv-python-headless"), fingerprint(given))


def data_state(spec: StudySpec, read: Sequence[Path], read_at: float = math.inf) -> str | None:
    """A hash of the names, sizes and times of the data's files, and of what the folders that had a say hold.

    None if the data does not lie in files, or if one is so new that it may have changed after `read_at`.
    """
    listings = [list_files(root) for root in spec.paths if root.is_dir()]
    files = sorted({*(file for found, _ in listings for file in found), *(path for path in read if not path.is_dir())})
    passed = [(one.what, one.why) for _, skipped in listings for one in skipped if one.unit != "hidden file"]
    folders = [
        sorted(one.name for one in path.iterdir() if one.name[0] != "." and not is_run(one))
        for path in read
        if path.is_dir()
    ]
    facts = [(one.st_size, one.st_ino, one.st_mtime, one.st_ctime) for one in map(Path.stat, files)]
    if (
        len(spec.paths) < len(spec.data)
        or not facts
        or max(max(times) for _, _, *times in facts) > read_at - _TICK_SECONDS
    ):
        return None
    return digest(list(map(str, (*spec.paths, *files))), facts, passed, folders, is_public(files))


def _contents(out: Path, weights: Iterable[str]) -> str:
    files = [*output_files(out), *(out / "store").glob("*/*.safetensors")]
    own = {file.relative_to(out).as_posix(): file_digest(file) for file in files}
    return digest(own, [file_digest(Path(file)) for file in weights])


def mark_finished(out: Path, settings: str, cohort: Cohort, state: str | None, weights: list[str]) -> None:
    data = {"data": cohort.key(), "read": list(map(str, cohort.data.read)), "state": state}
    write_json(out / _FILE, {"settings": settings, **data, "weights": weights, "contents": _contents(out, weights)})


def mark_unfinished(out: Path) -> None:
    (out / _FILE).unlink(missing_ok=True)


def _finished(out: Path, settings: str, same_data: Callable[[dict[str, Any]], bool]) -> dict[str, Any] | None:
    try:
        found = json.loads((out / _FILE).read_bytes())
        same = found["settings"] == settings and same_data(found)
        return found if same and found["contents"] == _contents(out, found["weights"]) else None
    except OSError, ValueError, KeyError:
        return None


def is_untouched(out: Path, spec: StudySpec, settings: str) -> bool:
    """Whether this very study finished in `out`, and no file of its own, of its weights or of its data has changed."""
    return bool(
        _finished(
            out,
            settings,
            lambda found: bool(found["state"]) and found["state"] == data_state(spec, list(map(Path, found["read"]))),
        )
    )


def is_up_to_date(out: Path, settings: str, cohort: Cohort, state: str | None) -> bool:
    """The same for data that has been read again, and holds what it held."""
    if found := _finished(out, settings, lambda found: found["data"] == cohort.key()):
        write_json(out / _FILE, found | {"read": list(map(str, cohort.data.read)), "state": state})
    return bool(found)
