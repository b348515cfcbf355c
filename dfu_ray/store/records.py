"""Finished stages, each a checksummed safetensors file named by the hash of what determined it."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from dfu_ray.store.files import digest, write_atomically


@dataclass(frozen=True)
class Record:
    """What a stage gave: arrays, and facts that JSON can hold."""

    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)

    def section(self, name: str) -> dict[str, np.ndarray]:
        """The arrays called `name/...`, without that prefix."""
        return {key.removeprefix(f"{name}/"): item for key, item in self.arrays.items() if key.startswith(f"{name}/")}


def as_section(name: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    return {f"{name}/{key}": item for key, item in arrays.items()}


def write_record(path: Path, record: Record) -> None:
    arrays = {name: np.asarray(array, order="C") for name, array in record.arrays.items()}
    header = json.dumps({"facts": record.facts, "checksum": digest(path.name, arrays, record.facts)})
    write_atomically(path, save(arrays, {"record": header}))


def read_record(path: Path) -> Record | None:
    """The record at `path`; None if it is missing, cut short or altered."""
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()["record"])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["checksum"] == digest(path.name, arrays, header["facts"]):
            return Record(arrays, header["facts"])
    except FileNotFoundError, SafetensorError, ValueError, KeyError, TypeError:
        pass
    return None


class Records:
    """A folder of records. A key is `kind/hash`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, key: str) -> Record | None:
        return read_record(self.folder / f"{key}.safetensors")

    def put(self, key: str, record: Record) -> None:
        write_record(self.folder / f"{key}.safetensors", record)
