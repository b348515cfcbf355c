"""The exported model: JSON and safetensors, which predict without Ray."""

import hashlib
import json
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from safetensors.numpy import save

from dfu_ray.data.dataset import Dataset
from dfu_ray.data.read import read_samples
from dfu_ray.data.sheets import key
from dfu_ray.encoders.features import Features
from dfu_ray.encoders.table import embed_all, features_of
from dfu_ray.errors import InputError, listed
from dfu_ray.fitting.calibration import Calibration, decide
from dfu_ray.fitting.predictor import Predictor
from dfu_ray.spec import Reading
from dfu_ray.stats.comparison import prediction_columns
from dfu_ray.store.files import file_digest, write_atomically, write_json
from dfu_ray.store.records import read_record, write_record
from dfu_ray.store.results import check_format

if TYPE_CHECKING:
    from dfu_ray.encoders.weights import ImageEncoder

MODEL_FORMAT = 2


@dataclass(frozen=True)
class Member:
    """One fitted recipe. `features` names the columns of `encoder` that its predictor takes."""

    encoder: str
    features: list[str]
    predictor: Predictor
    calibration: Calibration


@dataclass(frozen=True)
class Model:
    """The pipeline that a study chose, fitted on all its data. The probabilities of several members are averaged.

    `about` holds the kind of data, the classes, the decision threshold and how the training data was read.
    """

    about: dict[str, Any]
    members: list[Member]
    encoders: dict[str, "ImageEncoder"]

    @property
    def classes(self) -> list[str]:
        return self.about["classes"]

    @property
    def positive(self) -> int | None:
        return None if self.about["positive"] is None else self.classes.index(self.about["positive"])

    def save(self, folder: Path) -> None:
        encoders, members = {}, []
        files: dict[str, dict[str, str]] = {}
        for name, encoder in self.encoders.items():
            if encoder.checksum not in files:
                weights, file = save(encoder.weights()), f"encoder-{len(files) + 1}.safetensors"
                write_atomically(folder / file, weights)
                files[encoder.checksum] = {"file": file, "checksum": hashlib.sha256(weights).hexdigest()}
            encoders[name] = vars(encoder) | files[encoder.checksum]
        for number, member in enumerate(self.members, 1):
            write_record(folder / (file := f"head-{number}.safetensors"), member.predictor.record())
            calibration = vars(member.calibration)
            members.append(
                {"encoder": member.encoder, "file": file, "calibration": calibration, "features": member.features}
            )
        index = {"format": MODEL_FORMAT, "about": self.about, "encoders": encoders, "members": members}
        write_json(folder / "model.json", index)

    @classmethod
    def load(cls, run: Path | str) -> "Model":
        """The model of a run folder, or the one in a copy of its model/ folder."""
        folder = Path(run).expanduser()
        folder = folder if (folder / "model.json").is_file() else folder / "model"
        if not (folder / "model.json").is_file():
            raise InputError(f"{run} holds no model. Give the --out folder of a study that has finished.")
        try:
            index = json.loads((folder / "model.json").read_bytes())
            check_format(index["format"], MODEL_FORMAT, folder)
            # The weights are checked while torch and timm load.
            with ThreadPoolExecutor(1) as pool:
                files = {entry["file"] for entry in index["encoders"].values()}
                checksums = {file: pool.submit(file_digest, folder / file) for file in files}
                members = [_load_member(folder, entry) for entry in index["members"]]
                encoders = {name: _load_encoder(folder, entry, checksums) for name, entry in index["encoders"].items()}
            return cls(index["about"], members, encoders)
        except InputError:
            raise
        except (OSError, ValueError, KeyError) as error:
            raise InputError(f"The model in {folder} is damaged ({error}). Run its study again to mend it.") from None

    def reading(self, **settings: Any) -> Reading:
        """Settings under which new data gives the features that the model was fitted on."""
        return Reading(**self.about["reading"] | settings)

    def check_kind(self, data: Dataset) -> None:
        if data.kind != self.about["kind"]:
            raise InputError(f"This model takes {self.about['kind']}, but the data holds {data.kind}.")

    def score(self, data: Dataset, embedded: dict[str, Features] | None = None) -> pd.DataFrame:
        """The predictions for a dataset that is already read, and perhaps already `embedded`."""
        self.check_kind(data)
        embedded, each = embedded or embed_all(data, self.encoders), []
        for member in self.members:
            x = _named(features_of(member.encoder, data, self.reading().min_temperature, embedded), member.features)
            each.append(member.calibration(member.predictor.logits(x)))
        p = np.mean(each, axis=0)
        columns = prediction_columns(self.classes, decide(p, self.positive, self.about["threshold"]), p)
        return data.samples[["sample"]].assign(**columns)

    def predict(self, data: Path | str, **reading: Any) -> pd.DataFrame:
        """`sample`, `predicted` and each `p_<class>`, for a folder, a manifest, a table or one photograph."""
        return self.score(read_samples([Path(data)], self.reading(**reading)))


def _named(features: Features, names: Sequence[str]) -> np.ndarray:
    """The columns with these names. A category (`sex=f`) that the data lacks is all zeros."""
    table = pd.DataFrame(features.values, columns=[key(name) for name in features.names])
    categorical = {name.partition("=")[0] for name in table.columns if "=" in name}
    if missing := [name for name in names if key(name) not in table and key(name).partition("=")[0] not in categorical]:
        raise InputError(f"The model needs numeric columns that the data lacks: {listed(missing)}.")
    return table.reindex(columns=[key(name) for name in names], fill_value=0).to_numpy()


def _load_member(folder: Path, entry: dict[str, Any]) -> Member:
    if (record := read_record(folder / entry["file"])) is None:
        raise ValueError(f"{entry['file']} is missing or altered")
    return Member(entry["encoder"], entry["features"], Predictor.restore(record), Calibration(**entry["calibration"]))


def _load_encoder(folder: Path, entry: dict[str, Any], checksums: dict[str, Future[str]]) -> "ImageEncoder":
    from dfu_ray.encoders.weights import ImageEncoder

    if checksums[entry["file"]].result() != entry["checksum"]:
        raise ValueError(f"{entry['file']} is altered")
    return replace(ImageEncoder(**entry), file=folder / entry["file"], options=tuple(entry.get("options", ())))
