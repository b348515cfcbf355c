"""Turning the final fits into a model."""

from typing import TYPE_CHECKING

import numpy as np

from dfu_ray.encoders.features import parts_of, short_name
from dfu_ray.fitting.lab import Outcome
from dfu_ray.fitting.predictor import Predictor
from dfu_ray.model import Member, Model
from dfu_ray.study.work import Work

if TYPE_CHECKING:
    from dfu_ray.encoders.weights import ImageEncoder


def build_model(work: Work, final: Outcome, encoders: dict[str, "ImageEncoder"]) -> Model:
    data, members = work.data, []
    for recipe, fit, calibration in zip(final.recipes, final.fits, final.calibrations, strict=True):
        names = np.array(work.lab.features(recipe.encoder).names)[work.lab.columns(recipe, work.nests[-1].outer)]
        members.append(Member(short_name(str(recipe.encoder)), names.tolist(), Predictor.restore(fit), calibration))
    used = dict.fromkeys(part for recipe in final.recipes for part in parts_of(str(recipe.encoder)))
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
    return Model(about, members, {short_name(name): encoders[name] for name in used if name in encoders})
