"""Turning the final fits into a model."""

import hashlib
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from safetensors.numpy import save

from dfu_ray.encoders.features import PLAIN, column_names, parts_of, short_name
from dfu_ray.fitting.lab import Outcome
from dfu_ray.fitting.predictor import Predictor
from dfu_ray.model import Member, Model
from dfu_ray.spec import Recipe
from dfu_ray.store.files import write_atomically
from dfu_ray.study.work import Work

if TYPE_CHECKING:
    from dfu_ray.encoders.weights import ImageEncoder


def _tuned_encoder(work: Work, recipe: Recipe) -> "ImageEncoder":
    weights = save(work.lab.tuned(recipe, work.nests[-1].outer).section("weights"))
    checksum = hashlib.sha256(weights).hexdigest()
    write_atomically(file := work.runner.records.folder / "weights" / f"{checksum}.safetensors", weights)
    return replace(work.lab.encoders[str(recipe.encoder)], checksum=checksum, file=file)


def build_model(work: Work, final: Outcome) -> Model:
    data, members, encoders = work.data, [], {}
    for recipe, fit, calibration in zip(final.recipes, final.fits, final.calibrations, strict=True):
        name, columns = str(recipe.encoder), work.lab.columns(recipe, work.nests[-1].outer)
        if recipe.finetune:
            tuned = _tuned_encoder(work, recipe)
            name = f"{short_name(name)} tuned {tuned.checksum[:8]}"
            encoders[name], names = tuned, column_names(name, columns)
        else:
            encoders |= {short_name(one): work.lab.encoders[one] for one in parts_of(name) if one not in PLAIN}
            names = np.array(work.lab.features(name).names)[columns].tolist()
        members.append(Member(short_name(name), names, Predictor.restore(fit), calibration))
    used = [part for member in members for part in parts_of(member.encoder)]
    by_rule = "regions" in data.samples and data.samples["regions"].iloc[0] == "rule"
    reading = {"min_temperature": work.spec.min_temperature, "regions": "rule" if by_rule else "auto"}
    about = {
        "kind": data.kind,
        "classes": data.classes,
        "positive": data.positive,
        "threshold": final.threshold,
        "synthetic": data.synthetic,
        "layout": data.layout,
        "reading": reading | ({"covariates": work.spec.covariates} if "covariates" in used else {}),
        "table_columns": list(data.table.columns),
        "training_digests": sorted(set(data.samples["digest"])),
    }
    return Model(about, members, encoders)
