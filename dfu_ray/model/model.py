"""A model that predicts without Ray."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dfu_ray.data.dataset import Dataset
from dfu_ray.data.read import read_given
from dfu_ray.encoders.encoder import side_by_side
from dfu_ray.encoders.encoding import Encoding, encode
from dfu_ray.encoders.weights import ImageEncoder
from dfu_ray.errors import InputError, listed
from dfu_ray.fitting.calibration import decide
from dfu_ray.model.files import About, Member, read_model, write_model
from dfu_ray.spec import Reading
from dfu_ray.stats.comparison import prediction_columns


@dataclass(frozen=True)
class Model:
    """The pipeline that a study chose, fitted on all its data. The probabilities of several members are averaged."""

    about: About
    members: list[Member]
    encoders: dict[str, ImageEncoder]

    @property
    def classes(self) -> list[str]:
        return self.about.classes

    @property
    def positive(self) -> int | None:
        return None if self.about.positive is None else self.classes.index(self.about.positive)

    def save(self, folder: Path) -> None:
        write_model(folder, self.about, self.members, self.encoders)

    @classmethod
    def load(cls, run: Path | str) -> "Model":
        """Open a model. No code from its files is run.

        Args:
            run: A study's run folder, or a copy of its `model` folder.
        """
        return cls(*read_model(Path(run).expanduser()))

    def read(self, data: Any, **reading: Any) -> Dataset:
        """New samples, read as the training data was."""
        return read_given(data, Reading(**reading), self.about.reading)

    def score(self, data: Dataset, encoding: Encoding | None = None) -> pd.DataFrame:
        """The predictions for a dataset that is already read."""
        schema, each = self.about.reading, []
        if lacking := [name for name in schema.covariates if name not in data.covariates]:
            where = "Give them in a manifest, or in a sheet beside the class folders."
            raise InputError(f"The model needs covariates: {listed(lacking)}. {where}")
        embedded = encode(data, self.encoders, encoding)
        for member in self.members:
            features = side_by_side(member.parts, data, schema, embedded)
            places = {name: at for at, name in enumerate(features.names)}
            x = features.values[:, [places[name] for name in member.features]]
            each.append(member.calibration(member.predictor.logits(x)))
        p = np.mean(each, axis=0)
        columns = prediction_columns(self.classes, decide(p, self.positive, self.about.threshold), p)
        return data.samples[["sample"]].assign(**columns)

    def predict(self, data: Any, **reading: Any) -> pd.DataFrame:
        """Score new samples, each by itself.

        Args:
            data: A folder, a manifest, a table or one photograph; a pandas DataFrame; or a list of paths or of
                pictures, which may be Pillow images or arrays of height x width x 3 bytes.
            reading: Settings such as `sample_column`, where they differ from the study's.

        Returns:
            `sample`, `predicted` and each `p_<class>`, in the data's order. Its `attrs["notes"]` lists what was
            doubtful or not used.
        """
        predictions = self.score(dataset := self.read(data, **reading))
        predictions.attrs["notes"] = dataset.notes()
        return predictions
