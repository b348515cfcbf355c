"""Turning the fits on all the data into a model."""

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import save

from dfu_ray.data.dataset import Dataset
from dfu_ray.data.folds import Split
from dfu_ray.data.schema import Schema
from dfu_ray.encoders.features import column_names
from dfu_ray.encoders.weights import ImageEncoder
from dfu_ray.fitting.cross_validation import CrossValidation, Outcome
from dfu_ray.fitting.predictor import Predictor
from dfu_ray.model.files import About, Member
from dfu_ray.model.model import Model
from dfu_ray.spec import Recipe
from dfu_ray.store.files import write_atomically


def _tuned_encoder(cv: CrossValidation, recipe: Recipe, whole: Split, store: Path) -> ImageEncoder:
    weights = save(cv.tuned(recipe, whole).section("weights"))
    checksum = hashlib.sha256(weights).hexdigest()
    write_atomically(file := store / "weights" / f"{checksum}.safetensors", weights)
    return replace(cv.networks[str(recipe.encoder)], checksum=checksum, file=file)


def _needed(schema: Schema, members: list[Member], names: set[str]) -> Schema:
    """New data need not have the columns that no member takes."""
    with_covariates = any("covariates" in member.parts for member in members)
    features = {name: one.model_copy(update={"needed": name in names}) for name, one in schema.features.items()}
    covariates = {name: one for name, one in schema.covariates.items() if with_covariates and name in names}
    return schema.model_copy(update={"features": features, "covariates": covariates})


def build_model(
    cv: CrossValidation, final: Outcome, data: Dataset, schema: Schema, used: Mapping[str, Any], store: Path
) -> Model:
    """`used` holds the encoders in the number formats that the features came from."""
    members, encoders, whole = [], {}, Split(np.arange(len(data)), np.arange(0))
    taken: set[str] = set()
    for recipe, fit, calibration in zip(final.recipes, final.fits, final.calibrations, strict=True):
        columns, parts = cv.columns(recipe, whole), [part.label for part in cv.catalogue.encoders[recipe.encoder].parts]
        if recipe.finetune:
            tuned = _tuned_encoder(cv, recipe, whole, store)
            parts = [f"{recipe.encoder} tuned {tuned.checksum[:8]}"]
            encoders[parts[0]], names = tuned, column_names(parts[0], columns)
        else:
            encoders |= {part: used[part] for part in parts if part in cv.networks}
            names = np.array(cv.features(recipe.encoder).names)[columns].tolist()
            taken |= {cv.features(recipe.encoder).categories.get(name, name) for name in names}
        members.append(Member(parts, names, Predictor.restore(fit), calibration))
    about = About(
        classes=data.classes,
        positive=data.positive,
        threshold=final.threshold,
        synthetic=data.synthetic,
        reading=_needed(schema, members, taken),
        training_digests=sorted(set(data.samples["digest"])),
    )
    return Model(about, members, encoders)
