"""A model's folder: JSON, safetensors and ONNX, in today's format and in every earlier one."""

import hashlib
import json
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from safetensors.numpy import save

from dfu_ray.data.schema import Schema, Variable
from dfu_ray.encoders.names import FIRST_TOKEN
from dfu_ray.encoders.plain import PLAIN
from dfu_ray.encoders.weights import ImageEncoder
from dfu_ray.errors import InputError
from dfu_ray.fitting.calibration import Calibration
from dfu_ray.fitting.predictor import Predictor
from dfu_ray.model.familiarity import Familiarity
from dfu_ray.store.files import digest, file_digest, write_atomically, write_json
from dfu_ray.store.records import Record, read_record, write_record
from dfu_ray.store.results import check_format
from dfu_ray.store.run_folder import is_run

MODEL_FORMAT = 4


class About(BaseModel, frozen=True):
    classes: list[str]
    positive: str | None
    #: The probability from which a sample is called positive, if not the most probable class is called.
    threshold: float | None
    synthetic: bool
    reading: Schema
    training_digests: list[str]
    #: Whether the classes are grades; whether the probabilities are those for equally common classes.
    ordered: bool = False
    balanced: bool = False
    words: str = "the model"
    #: Each metric's cross-validated mean, and the ends of its interval.
    internal: dict[str, tuple[float, float, float]] = {}


@dataclass(frozen=True)
class Member:
    """One fitted recipe. `features` names the columns that its predictor takes, of the encoders in `parts`.

    `covariates` is their own model, which has no calibration: this member's weighs both.
    """

    parts: list[str]
    features: list[str]
    predictor: Predictor
    calibration: Calibration | None
    covariates: Member | None = None

    @property
    def sources(self) -> list[Member]:
        return [self, self.covariates] if self.covariates else [self]


Contents = tuple[About, list[Member], dict[str, ImageEncoder], Familiarity | None]


def _stored(record: Record, file: Path) -> dict[str, str]:
    write_record(file, record)
    return {"file": file.name, "checksum": file_digest(file)}


def _entry(member: Member, file: Path) -> dict[str, Any]:
    return {
        "parts": member.parts,
        **_stored(member.predictor.record(), file),
        "calibration": member.calibration and vars(member.calibration),
        "features": member.features,
        "covariates": member.covariates and _entry(member.covariates, file.with_stem(f"{file.stem}-covariates")),
    }


def write_model(folder: Path, contents: Contents) -> None:
    about, members, encoders, familiarity = contents
    index: dict[str, Any] = {
        "format": MODEL_FORMAT,
        "about": about.model_dump(mode="json"),
        "encoders": {},
        "members": [_entry(one, folder / f"head-{number}.safetensors") for number, one in enumerate(members, 1)],
        "familiarity": familiarity and _stored(familiarity.record(), folder / "familiarity.safetensors"),
    }
    files: dict[str, dict[str, str]] = {}
    for label, encoder in encoders.items():
        if encoder.checksum not in files:
            is_graph = encoder.number_format == "int8"
            weights = encoder.file.read_bytes() if is_graph else save(encoder.weights())
            file = f"encoder-{len(files) + 1}.{'onnx' if is_graph else 'safetensors'}"
            write_atomically(folder / file, weights)
            files[encoder.checksum] = {"file": file, "checksum": hashlib.sha256(weights).hexdigest()}
        index["encoders"][label] = vars(encoder) | files[encoder.checksum]
    write_json(folder / "model.json", index | {"checksum": digest(index)})


def _old_variables(index: dict[str, Any]) -> tuple[dict[str, Variable], dict[str, Variable]]:
    """Formats 1 and 2 know a sheet's columns only by the names of their features, such as `sex=f`."""
    from dfu_ray.encoders.angiosomes import REFERENCE_TEN, subject_features

    columns, levels = index["about"]["table_columns"], dict[str, list[str]]()
    computed, prefixes = (
        {*subject_features({}, 0), *REFERENCE_TEN},
        ("sole_", *(f"{one}_" for one in index["encoders"])),
    )
    used = {name for member in index["members"] for name in member["features"]}
    for name in (name for member in index["members"] if "covariates" in member["parts"] for name in member["features"]):
        if name not in columns and name not in computed and not name.startswith(prefixes):
            column, _, level = name.partition("=")
            levels.setdefault(column, []).extend([level] if level else [])
    # The empty level keeps yes and no as two columns. A selector may have dropped levels, so the list is open.
    covariates = {name: Variable(levels=[*own, ""] if own else None, open=True) for name, own in levels.items()}
    return {name: Variable(needed=name in used) for name in columns}, covariates


def _from_format_2(index: dict[str, Any]) -> dict[str, Any]:
    """Format 1 is format 2 without the encoders' options."""
    about = index["about"]
    for member in index["members"]:
        member["parts"] = member["encoder"].split("+")
    for encoder in index["encoders"].values():
        encoder["options"] = [*encoder.get("options", ()), *[FIRST_TOKEN] * ("deep" in encoder.get("options", ()))]
    features, covariates = _old_variables(index)
    old = about["reading"]
    thermal = {"min_temperature": old["min_temperature"], "by_rule": old["regions"] == "rule"}
    reading = Schema(kind=about["kind"], features=features, covariates=covariates, **thermal)
    return index | {"about": about | {"reading": reading}}


def _record(folder: Path, entry: dict[str, Any], version: int) -> Record:
    file = folder / Path(entry["file"]).name
    if (record := read_record(file)) is None or (version > 2 and file_digest(file) != entry["checksum"]):
        raise ValueError(f"{file.name} is missing or altered")
    return record


def _member(folder: Path, entry: dict[str, Any], about: About, version: int) -> Member:
    predictor = Predictor.restore(_record(folder, entry, version))
    if version <= 2:
        # There, a missing category was none of its levels.
        levels = {f"{name}={level}" for name, one in about.reading.covariates.items() for level in one.levels or ()}
        predictor.preparation["fill"] = predictor.preparation["fill"] * [
            name not in levels for name in entry["features"]
        ]
    calibration = Calibration(**entry["calibration"]) if entry["calibration"] else None
    covariates = _member(folder, entry["covariates"], about, version) if entry.get("covariates") else None
    return Member(entry["parts"], entry["features"], predictor, calibration, covariates)


def _encoder(folder: Path, entry: dict[str, Any], checksums: dict[str, Future[str]]) -> ImageEncoder:
    if checksums[entry["file"]].result() != entry["checksum"]:
        raise ValueError(f"{entry['file']} is altered")
    return replace(ImageEncoder(**entry), file=folder / Path(entry["file"]).name, options=tuple(entry["options"]))


def read_model(run: Path) -> Contents:
    folder = run if (run / "model.json").is_file() else run / "model"
    if not (folder / "model.json").is_file():
        if is_run(run) and (tasks := sorted(str(one.parents[1]) for one in run.glob("*/model/model.json"))):
            raise InputError(f"{run} holds several tasks. Give one of them: {' or '.join(tasks)}.")
        raise InputError(f"{run} holds no model. Give the --out folder of a study that has finished and exported one.")
    try:
        index = json.loads((folder / "model.json").read_bytes())
        check_format(version := index["format"], MODEL_FORMAT, folder)
        if (version > 2 or "checksum" in index) and index.pop("checksum") != digest(index):
            raise ValueError("model.json is altered")
        index = index if version > 2 else _from_format_2(index)
        about = About(**index["about"])
        # The weights are checked while torch and timm load.
        with ThreadPoolExecutor(1) as pool:
            files = {entry["file"] for entry in index["encoders"].values()}
            checksums = {file: pool.submit(file_digest, folder / Path(file).name) for file in files}
            members = [_member(folder, entry, about, version) for entry in index["members"]]
            if any(entry.get("number_format") != "int8" for entry in index["encoders"].values()):
                import dfu_ray.encoders.network  # noqa: F401
            encoders = {label: _encoder(folder, entry, checksums) for label, entry in index["encoders"].items()}
        if unknown := {part for member in members for part in member.parts} - {*PLAIN, *encoders}:
            raise ValueError(f"it lacks the encoder {min(unknown)}")
        stored = index.get("familiarity")
        return about, members, encoders, Familiarity.restore(_record(folder, stored, version)) if stored else None
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"The model in {folder} is damaged ({error}). Run its study again to mend it.") from None
