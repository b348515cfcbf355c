"""The files that `dfu-ray predict` and `dfu-ray features` write."""

from pathlib import Path
from typing import Any

import pandas as pd

from dfu_ray.data.dataset import Dataset
from dfu_ray.data.layouts import dfuc2021
from dfu_ray.data.read import read_samples, schema_of
from dfu_ray.encoders.encoder import Encoders
from dfu_ray.encoders.encoding import encode, made_fast, picture_encoders
from dfu_ray.encoders.plain import USUAL
from dfu_ray.report.tables import SYNTHETIC, write_csv
from dfu_ray.spec import Reading
from dfu_ray.store.outputs import check_replaceable, remember_output, spare_inputs
from dfu_ray.store.privacy import is_public, writing

_PREDICTIONS = r'sample,predicted(,(p_[^,]*|"p_([^"]|"")*"))+(,unfamiliar)?'


def _write(table: pd.DataFrame, out: Path, kind: str, data: Dataset) -> None:
    with writing(is_public(data.read)):
        write_csv(table, out)
    remember_output(out, kind)


def write_features(path: Path, choice: str | None, out: Path, **settings: Any) -> tuple[Dataset, int]:
    """Returns the data, and the number of features."""
    spare_inputs([out], [path] if path.is_file() else [])
    check_replaceable(out, "features")
    data = read_samples([path], reading := Reading(**settings))
    spare_inputs([out], data.read)
    encoder = Encoders()[choice or USUAL[data.kind]]
    for part in encoder.parts:
        part.check_suits(data)
    features = encoder.features(
        data, schema_of(data, reading), encode(data, made_fast(picture_encoders(encoder.parts)))
    )
    _write(
        pd.concat([data.samples[["sample"]], pd.DataFrame(features.values, columns=features.names)], axis=1),
        out,
        "features",
        data,
    )
    return data, len(features.names)


def write_predictions(run: Path, path: Path, out: Path, submission: bool, **settings: Any) -> list[str]:
    """Returns what to tell the user."""
    from dfu_ray.model.model import Model, unfamiliar_notes

    spare_inputs([out], [path] if path.is_file() else [])
    check_replaceable(out, "predictions", _PREDICTIONS)
    model = Model.load(run)
    spare_inputs([out], (data := model.read(path, **settings)).read)
    table = model.score(data)
    _write(dfuc2021.submission(table) if submission else table, out, "predictions", data)
    wrote = f"Wrote {len(data)} predictions to {out}. They are for research, not diagnosis."
    return [
        *data.notes(),
        *unfamiliar_notes(table),
        wrote,
        *[f"The model was fitted on {SYNTHETIC}."] * model.about.synthetic,
    ]
