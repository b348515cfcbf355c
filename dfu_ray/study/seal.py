"""Knowing that a run is finished and whole, without loading torch or replaying it."""

import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import dfu_ray
from dfu_ray.data.stamp import stamp_of
from dfu_ray.spec import StudySpec
from dfu_ray.store.files import digest, file_digest, write_json
from dfu_ray.store.run_folder import output_files
from dfu_ray.study.prepare import Prepared


@cache
def _code() -> str:
    package = Path(dfu_ray.__file__).parent
    return digest(
        [file_digest(file) for file in sorted(package.rglob("*.*")) if file.suffix in (".py", ".html", ".csv")]
    )


def study_key(spec: StudySpec, fingerprints: list[str]) -> str:
    """A hash of the code, the settings and the data."""
    return digest(_code(), spec.result_settings(), fingerprints)


def _contents(out: Path, weights: Iterable[str]) -> str:
    files = [*output_files(out), *(out / "store").glob("*/*.safetensors")]
    own = {file.relative_to(out).as_posix(): file_digest(file) for file in files}
    return digest(own, [file_digest(Path(file)) for file in weights])


def seal(out: Path, spec: StudySpec, prepared: Prepared, weights: list[str]) -> None:
    study = [study_key(spec, prepared.fingerprints), spec.anonymous]
    data = {"fingerprints": prepared.fingerprints, "listed": prepared.listed, "stamp": prepared.stamp}
    write_json(
        out / "store" / "seal.json", {"study": study, **data, "weights": weights, "contents": _contents(out, weights)}
    )


def _same_data(found: dict[str, Any], spec: StudySpec, prepared: Prepared | None) -> bool:
    if prepared:
        return found["fingerprints"] == prepared.fingerprints
    return bool(found["stamp"]) and found["stamp"] == stamp_of(spec.data, found["listed"])


def is_sealed(out: Path, spec: StudySpec, prepared: Prepared | None = None) -> bool:
    """Whether this very study finished in `out`, and no stage, output or weights file has changed since.

    Without `prepared` the data is not read, so it must lie untouched where it was.
    """
    try:
        found = json.loads((out / "store" / "seal.json").read_bytes())
        same = found["study"] == [study_key(spec, found["fingerprints"]), spec.anonymous]
        return same and _same_data(found, spec, prepared) and found["contents"] == _contents(out, found["weights"])
    except (OSError, ValueError, KeyError):
        return False
