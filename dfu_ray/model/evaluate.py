"""Scoring a model on labelled samples from outside its training data."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dfu_ray.data.content import table_digests
from dfu_ray.data.dataset import Dataset
from dfu_ray.data.groups import copy_sets
from dfu_ray.data.images import THUMB
from dfu_ray.data.keypoints import recropped
from dfu_ray.data.labels import spelling_in
from dfu_ray.data.layouts.inaoe import as_spelt_here
from dfu_ray.data.read import read_labelled
from dfu_ray.encoders.encoding import Encoding
from dfu_ray.errors import InputError, listed
from dfu_ray.model.model import Model, unfamiliar_notes
from dfu_ray.report.evaluation import FILES, Estimates, draw_evaluation
from dfu_ray.report.held_out import HeldOut
from dfu_ray.report.tables import Table, write_csv
from dfu_ray.report.view import View
from dfu_ray.spec import Reading
from dfu_ray.stats.comparison import Scorer
from dfu_ray.store.files import file_digest, write_atomically
from dfu_ray.store.outputs import first_line_is, spare_inputs
from dfu_ray.store.privacy import is_public, writing
from dfu_ray.store.results import Results
from dfu_ray.store.run_folder import belongs_to_a_run, is_run, set_aside

_OUTPUTS = ("predictions.csv", "notes.txt", *FILES)


def with_known_classes(known: Model | Dataset, data: Dataset) -> Dataset:
    """The samples whose class the model or the training data knows, under its spelling and in its order."""
    classes, merged = known.classes, known.about.reading.merged if isinstance(known, Model) else known.merged
    names = {name: name for name in classes} | merged
    spelt = {
        name: names.get(spelling_in(list(names), name) or spelling_in(classes, as_spelt_here(name)) or "")
        for name in data.classes
    }
    labels = data.samples["label"].map(spelt)
    if labels.isna().all():
        raise InputError(f"The model knows {listed(classes)}, but the data has {listed(data.classes)}. Rename them.")
    if len(strangers := data.samples["label"][labels.isna()]):
        text = f"Left out {len(strangers)} samples of classes that the model does not know:"
        data = data.noting("classes", text, names=f"{listed(strangers.unique(), 30)}.")
    return replace(
        data.assign(label=labels).without(labels.isna(), "the model does not know its class"), order=tuple(classes)
    )


def labelled_predictions(model: Model, data: Dataset, encoding: Encoding | None = None) -> pd.DataFrame:
    return data.samples[["sample", "group", "label"]].join(model.score(data, encoding).drop(columns="sample"))


def _copies(model: Model, data: Dataset, training: pd.DataFrame) -> np.ndarray:
    """The model knows exact copies of its training samples; its run also knows pictures saved again or turned."""
    digests = data.samples["digest"]
    if data.kind == "table":
        table = data.table.reindex(
            columns=[name for name, one in model.about.reading.features.items() if not one.levels]
        )
        digests = pd.Series(table_digests(table, data.samples["sample"].tolist()))
    seen = digests.isin(model.about.training_digests).to_numpy()
    if "thumb" not in training:
        return seen
    thumbs = [np.frombuffer(thumb, np.uint8).reshape(THUMB, THUMB, 3) for thumb in training["thumb"]]
    sets = copy_sets(pd.concat([training[["digest"]].assign(thumb=thumbs), data.samples[["digest", "thumb"]]]))
    return seen | np.isin(sets[len(training) :], sets[: len(training)])


def _still_there(file: Path, content_digest: str) -> bool:
    try:
        return file_digest(file) == content_digest
    except OSError:
        return False


def _recrops(data: Dataset, training: pd.DataFrame) -> tuple[Dataset, np.ndarray]:
    """Which pictures show parts of a training picture."""
    files = dict(zip(training["digest"], map(Path, training["file"]), strict=True)) if "file" in training else {}
    readable = {digest: file for digest, file in files.items() if _still_there(file, digest)}
    if not files or len(readable) < len(files):
        which = f"{len(files) - len(readable)} of the training pictures" if readable else "the training pictures"
        text = (
            f"Re-crops of {which} were not looked for, since those cannot be read from here. They would raise "
            "the figures."
        )
        data = data.noting("overlap", text)
    every = readable | dict(zip(data.samples["digest"], data.samples["item"], strict=True))
    pairs = recropped(list(every), list(every.values())) if readable else np.empty((0, 2), int)
    across = pairs[(pairs[:, 0] < len(readable)) & (pairs[:, 1] >= len(readable)), 1]
    return data, data.samples["digest"].isin(np.array(list(every))[across]).to_numpy()


def _unseen(model: Model, data: Dataset, run: Path, with_recrops: bool) -> Dataset:
    training = (
        Results.load(run).tables["samples"] if (run / "store" / "results").is_dir() else pd.DataFrame({"group": []})
    )
    seen = _copies(model, data, training)
    if data.kind == "photographs" and with_recrops:
        data, recrops = _recrops(data, training)
        seen = seen | recrops
    related = data.samples["group"].isin(data.samples["group"][seen]).to_numpy()
    if related.all():
        raise InputError("Every sample was in the model's training data, or shares a group with one. Give other data.")
    rest = data.without(related, "it is a copy or a re-crop of a training sample, or shares a group with one")
    if seen.any():
        text = (
            f"Left out {seen.sum()} samples that were in the training data, and {related.sum() - seen.sum()} "
            "more from their groups:"
        )
        rest = rest.noting("overlap", text, names=f"{listed(data.samples['sample'][related], 100)}.")
    named = set(rest.samples["group"]) - set(
        rest.samples["path"] if data.kind == "photographs" or not data.grouping else ()
    )
    if shared := named & set(training["group"]):
        text = "The training data also has groups with these names. If they are the same patients, remove them:"
        rest = rest.noting("overlap", text, names=f"{listed(sorted(shared))}.")
    return rest


def _check_folder(out: Path) -> None:
    if is_run(out) or belongs_to_a_run(out):
        raise InputError(f"{out} is a study's run folder, whose tables would be overwritten. Give another --out.")
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give a folder as --out.")
    earlier = first_line_is(out / "predictions.csv", r"sample,group,label,predicted,\"?p_.*") and first_line_is(
        out / "tables" / "comparison.csv", "row,metric,mean,sd,ci_low,ci_high.*"
    )
    if not earlier and (taken := [name for name in _OUTPUTS if (out / name).exists()]):
        raise InputError(f"{out} holds {listed(taken)}, and that is no earlier evaluation. Give a new folder as --out.")


def _internal(model: Model, run: Path) -> Estimates:
    """A model of format 3 or before has its cross-validated figures in its run alone."""
    if model.about.internal or not (run / "store" / "results").is_dir():
        return model.about.internal
    return (view := View.of_run(run)).estimates(view.featured)


def evaluate(
    run: Path, path: Path, out: Path, prevalence: float | None = None, anonymous: bool = False, **settings: Any
) -> tuple[Table, list[str]]:
    """Write the model's figures on new data under `out`. Returns their table, and what was left out or is doubtful."""
    _check_folder(out)
    model, reading = Model.load(run), Reading(**settings)
    if prevalence is not None and (model.positive is None or not 0 < prevalence < 1):
        raise InputError("--prevalence needs a model of two classes, and a share between 0 and 1.")
    data = read_labelled([path], reading, model.about.reading)
    spare_inputs([out / name for name in _OUTPUTS], data.read)
    data = _unseen(model, with_known_classes(model, data), run, reading.group_by != "none")
    if absent := [name for name in model.classes if name not in data.classes]:
        data = data.noting("classes", f"No sample is of the class {listed(absent)}, so some metrics are undefined.")
    predictions, about = labelled_predictions(model, data), model.about
    notes = [*data.notes(), *unfamiliar_notes(predictions)]
    cautions = [*unfamiliar_notes(predictions), *(one.text if anonymous else str(one) for one in data.findings)]
    scorer = Scorer(model.classes, model.positive, prevalence, about.ordered)
    held_out = HeldOut(
        "model", "the model", predictions, scorer, about.balanced, data.covariates, data.samples.get("site")
    )
    with writing(is_public(data.read)):
        earlier = set_aside(out, _OUTPUTS)
        synthetic, internal = about.synthetic or data.synthetic, _internal(model, run)
        table = draw_evaluation(out, held_out, data, about.words, internal, cautions, anonymous, synthetic)
        write_csv(predictions, out / "predictions.csv")
        write_atomically(out / "notes.txt", "".join(f"{note}\n" for note in notes))
    return table, notes + [f"The earlier evaluation is now in {earlier}."] * bool(earlier)
