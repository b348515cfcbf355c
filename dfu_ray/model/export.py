"""Turning the fits on all the data into a model."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save

from dfu_ray.data.dataset import Dataset
from dfu_ray.data.folds import Split
from dfu_ray.data.schema import Schema
from dfu_ray.encoders.features import Features
from dfu_ray.encoders.weights import ImageEncoder
from dfu_ray.fitting.calibration import Calibration
from dfu_ray.fitting.cross_validation import COVARIATES_ALONE, CrossValidation, Outcome
from dfu_ray.fitting.predictor import Predictor
from dfu_ray.model.familiarity import Familiarity
from dfu_ray.model.files import About, Member
from dfu_ray.model.model import Model
from dfu_ray.spec import Recipe
from dfu_ray.store.files import write_atomically


@dataclass
class Export:
    """`used` holds the encoders in the number formats that the features came from."""

    cv: CrossValidation
    used: Mapping[str, Any]
    store: Path
    _encoders: dict[str, ImageEncoder] = field(default_factory=dict)
    #: The features of each part that a member takes.
    _parts: dict[str, Features] = field(default_factory=dict)

    @property
    def _whole(self) -> Split:
        return Split(np.arange(len(self.cv.y)), np.arange(0))

    @property
    def features(self) -> Features:
        """The training samples', for the model that was built."""
        return Features.side_by_side(list(self._parts.values()))

    def _tuned(self, recipe: Recipe) -> str:
        tuned = self.cv.tuned(recipe, self._whole)
        checksum = hashlib.sha256(weights := save(tuned.section("weights"))).hexdigest()
        write_atomically(file := self.store / "weights" / f"{checksum}.safetensors", weights)
        label = f"{recipe.encoder} tuned {checksum[:8]}"
        self._encoders[label] = replace(self.cv.networks[str(recipe.encoder)], checksum=checksum, file=file)
        self._parts[label] = Features.of_tokens(label, tuned.arrays["embeddings"])
        return label

    def _member(self, recipe: Recipe, calibration: Calibration | None) -> Member:
        if recipe.finetune:
            parts = [self._tuned(recipe)]
        else:
            parts = [part.label for part in self.cv.catalogue.encoders[recipe.encoder].parts]
            self._parts |= {part: self.cv.features(part) for part in parts}
            self._encoders |= {part: self.used[part] for part in parts if part in self.cv.networks}
        names = np.array([name for part in parts for name in self._parts[part].names])
        return Member(
            parts,
            names[self.cv.columns(recipe, self._whole)].tolist(),
            Predictor.restore(self.cv.fit(recipe, self._whole)),
            calibration,
            self._member(COVARIATES_ALONE, None) if recipe.covariates else None,
        )

    def _familiarity(self, taken: set[str], folds: np.ndarray) -> Familiarity:
        """By the embeddings, or else the measurements. Of a sheet's columns, new data need have only those `taken`."""
        own = [part for part in self._parts if part != "covariates"]
        parts = list(self._encoders) or own or ["covariates"]
        features = Features.side_by_side([self._parts[part] for part in parts])
        from_sheet = bool({"columns", "covariates"} & set(parts))
        columns = [at for at, name in enumerate(features.names) if not from_sheet or name in taken]
        return Familiarity.learnt(
            [features.names[at] for at in columns], features.values[:, columns], self.cv.groups, folds
        )

    def model(self, final: Outcome, data: Dataset, schema: Schema, folds: np.ndarray, words: str) -> Model:
        members = list(map(self._member, final.recipes, final.calibrations, strict=True))
        taken = {name for member in members for source in member.sources for name in source.features}
        variables = {self.features.categories.get(name, name) for name in taken}
        # New data need not have the columns that no member takes.
        features = {name: one.model_copy(update={"needed": name in variables}) for name, one in schema.features.items()}
        covariates = {
            name: one for name, one in schema.covariates.items() if "covariates" in self._parts and name in variables
        }
        about = About(
            classes=data.classes,
            positive=data.positive,
            threshold=final.threshold,
            synthetic=data.synthetic,
            reading=schema.model_copy(update={"features": features, "covariates": covariates}),
            training_digests=sorted(set(data.samples["digest"])),
            ordered=bool(data.order),
            balanced=final.is_balanced,
            words=words,
        )
        return Model(about, members, self._encoders, self._familiarity(taken, folds))
