"""Scoring a model on labelled samples from outside its training data."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dfu_ray.data.content import row_digests
from dfu_ray.data.dataset import Dataset
from dfu_ray.data.groups import copy_sets
from dfu_ray.data.images import THUMB
from dfu_ray.data.labels import spelling_in
from dfu_ray.data.layouts.inaoe import as_spelt_here
from dfu_ray.data.read import read_labelled
from dfu_ray.data.sheets import key
from dfu_ray.encoders.features import Features
from dfu_ray.errors import InputError, listed
from dfu_ray.model import Model
from dfu_ray.report.comparison_tables import outside_table
from dfu_ray.report.tables import Table, write_csv
from dfu_ray.stats.comparison import Scorer
from dfu_ray.store.files import write_atomically
from dfu_ray.store.results import Results
from dfu_ray.store.run_folder import is_run


def with_known_classes(model: Model, data: Dataset) -> Dataset:
    """The samples whose class the model has, under the model's spelling."""
    spelt = {
        name: spelling_in(model.classes, name) or spelling_in(model.classes, as_spelt_here(name))
        for name in data.classes
    }
    labels = data.samples["label"].map(spelt)
    strangers = data.samples["label"][labels.isna()]
    if len(strangers) == len(data):
        raise InputError(
            f"The model knows {listed(model.classes)}, but the data has {listed(data.classes)}. Rename them."
        )
    data = data.assign(label=labels).take(labels.notna())
    if len(strangers):
        text = (
            f"Left out {len(strangers)} samples of classes that the model does not know: "
            f"{listed(strangers.unique(), 30)}."
        )
        return data.noting("classes", text)
    return data


def labelled_predictions(model: Model, data: Dataset, embedded: dict[str, Features] | None = None) -> pd.DataFrame:
    return data.samples[["sample", "group", "label"]].join(model.score(data, embedded).drop(columns="sample"))


def _seen(model: Model, data: Dataset, training: pd.DataFrame | None) -> np.ndarray:
    """Which samples were trained on.

    The model knows exact copies; its run also knows pictures saved again or turned.
    """
    digests = data.samples["digest"]
    if data.kind == "table":
        table = data.table.rename(columns=key).reindex(columns=[key(name) for name in model.about["table_columns"]])
        digests = pd.Series(row_digests(table.to_numpy(), data.samples["sample"].tolist()))
    seen = digests.isin(model.about["training_digests"]).to_numpy()
    if training is None or "thumb" not in training:
        return seen
    thumbs = [np.frombuffer(thumb, np.uint8).reshape(THUMB, THUMB, 3) for thumb in training["thumb"]]
    sets = copy_sets(pd.concat([training[["digest"]].assign(thumb=thumbs), data.samples[["digest", "thumb"]]]))
    return seen | np.isin(sets[len(training) :], sets[: len(training)])


def _unseen(model: Model, data: Dataset, run: Path) -> Dataset:
    training = Results.load(run).tables["samples"] if (run / "store" / "results").is_dir() else None
    seen = _seen(model, data, training)
    related = data.samples["group"].isin(data.samples["group"][seen]).to_numpy()
    if related.all():
        raise InputError("Every sample was in the model's training data, or shares a group with one. Give other data.")
    rest = data.take(~related)
    if seen.any():
        rest = rest.noting(
            "overlap",
            f"Left out {seen.sum()} samples that were in the training data, and {related.sum() - seen.sum()} more "
            f"from their groups: {listed(data.samples['sample'][related])}.",
        )
    if training is not None and data.grouping and (shared := set(rest.samples["group"]) & set(training["group"])):
        text = (
            f"The training data also has groups called {listed(sorted(shared))}. If they are the same patients, "
            f"remove them."
        )
        rest = rest.noting("overlap", text)
    return rest


def evaluate(
    run: Path, path: Path, out: Path, prevalence: float | None = None, **reading: Any
) -> tuple[Table, list[str]]:
    """Write the model's figures on outside data under `out`.

    Returns their table, and what was left out or is doubtful.
    """
    if is_run(out):
        raise InputError(f"{out} is a study's run folder, whose tables would be overwritten. Give another --out.")
    model = Model.load(run)
    if prevalence is not None and (model.positive is None or not 0 < prevalence < 1):
        raise InputError("--prevalence needs a model of two classes, and a share between 0 and 1.")
    data = read_labelled([path], model.reading(**reading))
    model.check_kind(data)
    data = _unseen(model, with_known_classes(model, data), run)
    if absent := [name for name in model.classes if name not in data.classes]:
        data = data.noting("classes", f"No sample is of the class {listed(absent)}, so some metrics are undefined.")
    predictions = labelled_predictions(model, data)
    scorer = Scorer(model.classes, model.positive, prevalence)
    table = replace(outside_table("model", scorer, predictions), name="comparison")
    table.write(out / "tables", model.about["synthetic"] or data.synthetic)
    write_csv(predictions, out / "predictions.csv")
    notes = [str(finding) for finding in data.findings]
    write_atomically(out / "notes.txt", "".join(f"{note}\n" for note in notes))
    return table, notes
