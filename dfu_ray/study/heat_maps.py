"""Heat maps for some held-out cases, each from the model of the fold that held it out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from PIL import ImageOps

from dfu_ray.data.content import picture_of
from dfu_ray.data.images import as_jpeg, decode
from dfu_ray.encoders.embedding import embed
from dfu_ray.encoders.weights import ImageEncoder, Weights
from dfu_ray.errors import InputError
from dfu_ray.fitting.cross_validation import Outcome
from dfu_ray.jobs import Job, JobFailed, JobInput, each
from dfu_ray.model.heat import Patches, overlay
from dfu_ray.report.cases import SIDE, caption_of, chosen_cases
from dfu_ray.store.files import digest
from dfu_ray.store.provenance import encoding_context
from dfu_ray.store.records import Record
from dfu_ray.study.run import Run

_EACH = 4


def _by_patch(encoders: Sequence[ImageEncoder], picture: bytes, *weights: Weights) -> Record:
    """In half precision, since a picture's patches are hundreds of embeddings."""
    found = embed(encoders, [picture], *weights, exact=False).arrays
    return Record({key: values[0].clip(-6e4, 6e4).astype(np.float16) for key, values in found.items()})


def _patches(run: Run, encoders: Mapping[str, ImageEncoder], picture: bytes) -> Patches:
    own = [replace(one, by_patch=True) for one in encoders.values()]
    key = digest([one.key for one in own], np.frombuffer(picture, np.uint8), run.cv.precision, encoding_context())
    inputs = JobInput(lambda: picture), *(one.job_input() for one in own)
    found = run.runner.fetch(Job(f"patches/{key}", partial(_by_patch, own), inputs, own[0].key, "gpu")).arrays
    return Patches({label: found[one.key] for label, one in zip(encoders, own, strict=True)})


def _networks(run: Run, outcome: Outcome, used: Mapping[str, Any]) -> dict[str, ImageEncoder]:
    """None of them unless every recipe sees the picture through frozen timm models alone."""
    parts = [part for recipe in outcome.recipes for part in run.cv.catalogue.encoders[recipe.encoder].parts]
    found = {part.label: used[part.label] for part in parts if part.sees_pictures}
    frozen = not any(recipe.finetune for recipe in outcome.recipes)
    return found if frozen and all(isinstance(one, ImageEncoder) for one in found.values()) else {}


def _heat_map(run: Run, row: str, used: Mapping[str, Any], case: Any) -> bytes | None:
    fold, outcome = run.folds[case.fold - 1], run.outcomes[row][case.fold - 1]
    if not (encoders := _networks(run, outcome, used)):
        return None
    place = list(run.samples["sample"][fold.split.test]).index(case.sample)
    content = picture_of(run.data.samples["item"][at := fold.split.test[place]])

    def logits(patches: Patches, step: float, member: int) -> np.ndarray:
        features = run.cv.features((recipe := outcome.recipes[member]).encoder)
        own = run.cv.logits_of(recipe, fold.split, patches.moved(features.values[at], features.names, step))
        return np.hstack([own, np.tile(outcome.logits[member][place, own.shape[1] :], (len(own), 1))])

    def probabilities(patches: Patches, step: float) -> np.ndarray:
        return outcome.mean_of(each(partial(logits, patches, step), range(len(outcome.recipes))))

    try:
        patches, picture = _patches(run, encoders, content), ImageOps.contain(decode(content, SIDE), (SIDE, SIDE))
        heat = patches.heat(partial(probabilities, patches), run.data.classes.index(case.predicted), picture.size)
    except JobFailed, InputError:  # Some architectures cannot be read patch by patch.
        return None
    return as_jpeg(overlay(picture, heat))


def begin_heat_maps(run: Run, row: str, used: Mapping[str, Any]) -> Callable[[], None]:
    """Returns the function that waits for them, and adds them to the run."""
    cases = [
        (title, case, run.runner.begin(partial(_heat_map, run, row, used, case)))
        for title, own in zip(("Wrong", "Right"), chosen_cases(run.held_out(row), _EACH, _EACH), strict=True)
        for case in own.itertuples()
    ]

    def add() -> None:
        for title, case, future in cases:
            if jpeg := run.runner.engine.wait(future):
                line = {"section": "heat", "title": title, "sample": case.sample, "caption": caption_of(case)}
                run.add("pictures", pd.DataFrame([line | {"jpeg": jpeg}]))

    return add
