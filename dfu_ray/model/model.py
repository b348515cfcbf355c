"""A model that predicts without Ray."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dfu_ray.data.dataset import Dataset
from dfu_ray.data.read import read_given
from dfu_ray.encoders.encoder import side_by_side
from dfu_ray.encoders.encoding import Encoding, encode
from dfu_ray.encoders.features import Features
from dfu_ray.encoders.weights import ImageEncoder
from dfu_ray.errors import InputError, listed
from dfu_ray.fitting.calibration import decide
from dfu_ray.model.familiarity import Familiarity
from dfu_ray.model.files import About, Member, read_model, write_model
from dfu_ray.spec import Reading
from dfu_ray.stats.comparison import prediction_columns


def unfamiliar_notes(predictions: pd.DataFrame) -> list[str]:
    if not (count := predictions.get("unfamiliar", pd.Series()).sum()):
        return []
    return [
        f"Warning: {count} of {len(predictions)} samples are unlike the training data, and are marked as unfamiliar. "
        "Do not rely on their predictions. About one ordinary sample in twenty is marked too."
    ]


@dataclass(frozen=True)
class Model:
    """The pipeline that a study chose, fitted on all its data. The probabilities of several members are averaged."""

    about: About
    members: list[Member]
    encoders: dict[str, ImageEncoder]
    #: None in models of formats 1 to 3.
    familiarity: Familiarity | None

    @property
    def classes(self) -> list[str]:
        return self.about.classes

    @property
    def positive(self) -> int | None:
        return None if self.about.positive is None else self.classes.index(self.about.positive)

    def save(self, folder: Path) -> None:
        write_model(folder, (self.about, self.members, self.encoders, self.familiarity))

    @classmethod
    def load(cls, run: Path | str) -> Model:
        """Open a model. No code from its files is run.

        Args:
            run: A study's run folder, or a copy of its `model` folder.
        """
        return cls(*read_model(Path(run).expanduser()))

    def read(self, data: Any, **reading: Any) -> Dataset:
        """New samples, read as the training data was."""
        return read_given(data, Reading(**reading), self.about.reading.model_copy(update={"subgroups": []}))

    @cached_property
    def _sources(self) -> list[Member]:
        return [source for member in self.members for source in member.sources]

    @cached_property
    def named_features(self) -> set[str]:
        """Those of its features that are measurements, and not columns of an embedding."""
        embedded = tuple(f"{label}_" for label in self.encoders)
        return {name for source in self._sources for name in source.features if not name.startswith(embedded)}

    def features(self, data: Dataset, embedded: Mapping[str, Features]) -> Features:
        schema = self.about.reading
        if lacking := [name for name in schema.covariates if name not in data.covariates]:
            where = "Give them in a manifest, or in a sheet beside the class folders."
            raise InputError(f"The model needs covariates: {listed(lacking)}. {where}")
        return side_by_side(dict.fromkeys(part for one in self._sources for part in one.parts), data, schema, embedded)

    def probabilities(self, names: Sequence[str], x: np.ndarray) -> np.ndarray:
        """For samples whose columns have these `names`."""
        columns, each = pd.Index(names), []
        for member in self.members:
            logits = [one.predictor.logits(x[:, columns.get_indexer(one.features)]) for one in member.sources]
            each += [member.calibration(np.hstack(logits))] if member.calibration else []
        return np.mean(each, axis=0)

    def decide(self, data: Dataset, features: Features) -> pd.DataFrame:
        if lacking := {name for one in self._sources for name in one.features} - {*features.names}:
            raise InputError(f"The data lacks the model's features {listed(sorted(lacking))}.")
        p = self.probabilities(features.names, features.values)
        columns = prediction_columns(self.classes, decide(p, self.positive, self.about.threshold), p)
        if known := self.familiarity:
            columns["unfamiliar"] = known.is_unfamiliar(
                features.values[:, pd.Index(features.names).get_indexer(known.features)]
            )
        return data.samples[["sample"]].assign(**columns)

    def score(self, data: Dataset, encoding: Encoding | None = None) -> pd.DataFrame:
        """The predictions for a dataset that is already read."""
        return self.decide(data, self.features(data, encode(data, self.encoders, encoding)))

    def predict(self, data: Any, **reading: Any) -> pd.DataFrame:
        """Score new samples, each by itself.

        Args:
            data: A folder, a manifest, a table or one photograph; a pandas DataFrame; or a list of paths or of
                pictures, which may be Pillow images or arrays of height x width x 3 bytes.
            reading: Settings such as `sample_column`, where they differ from the study's.

        Returns:
            `sample`, `predicted`, each `p_<class>` and `unfamiliar`, in the data's order. Its `attrs["notes"]` lists
            what was doubtful or not used.
        """
        predictions = self.score(dataset := self.read(data, **reading))
        predictions.attrs["notes"] = [*dataset.notes(), *unfamiliar_notes(predictions)]
        return predictions
