"""What a run's results record beside its scores: the data, the settings and the exported model."""

from collections.abc import Mapping
from dataclasses import replace
from platform import python_version
from typing import Any

import pandas as pd

from dfu_ray import __version__
from dfu_ray.account import Unused, by_reason
from dfu_ray.data.cohort import Cohort
from dfu_ray.data.schema import Schema
from dfu_ray.engine.attendance import in_words
from dfu_ray.engine.runner import Runner
from dfu_ray.fitting.cross_validation import Outcome
from dfu_ray.model.export import Export
from dfu_ray.model.model import Model
from dfu_ray.model.reliance import reliance
from dfu_ray.report.data_tables import participants_of
from dfu_ray.report.view import View
from dfu_ray.store.files import write_atomically
from dfu_ray.store.provenance import LIBRARIES, versions
from dfu_ray.store.results import DataSummary, EncoderSummary, LeftOut, ModelSummary, Results, Row, RunSummary, Settings
from dfu_ray.study.plan import Plan
from dfu_ray.study.run import Run


def _data_summary(cohort: Cohort) -> DataSummary:
    data = cohort.data
    return DataSummary(
        **{
            name: getattr(data, name)
            for name in DataSummary.model_fields.keys() - {"samples", "groups", "fingerprint"}
            if hasattr(data, name)
        },
        samples=len(data),
        ordered=bool(data.order),
        groups=data.samples["group"].nunique(),
        fingerprint=data.fingerprint(),
        left_out=[
            LeftOut(unit=unit, why=why, count=len(names)) for (unit, why), names in by_reason(data.unused).items()
        ],
        test_samples=len(cohort.test or ()),
    )


def add_samples(run: Run) -> None:
    data, known = run.data, run.data.samples
    pictures = {}
    if data.kind == "photographs":
        pictures = {
            "thumb": [thumb.tobytes() for thumb in known["thumb"]],
            "file": [str(file).encode(errors="replace").decode() for file in known["item"]],
        }
    run.add("samples", run.samples.assign(digest=known["digest"], **pictures))
    if not data.covariates.columns.empty:
        run.add("covariates", data.covariates)
    if run.spec.repeats > 1:
        for repeat, folds in enumerate(run.cohort.repeats, 1):
            run.add("folds", run.samples.assign(fold=folds, repeat=repeat))
    run.add("participants", participants_of(data))
    if data.unused:
        run.add("unused", pd.DataFrame(list(map(vars, data.unused)), columns=list(Unused.__annotations__)))
    if data.recrops:
        run.add("recrops", pd.DataFrame(data.recrops, columns=["first", "second"]))


def _workers(runner: Runner) -> str:
    """Those that last did a job for this run. A replay has none of its own."""
    file = runner.records.folder / "workers.txt"
    if words := in_words(runner.engine.attendance.most):
        write_atomically(file, words)
    return file.read_text() if file.is_file() else ""


def exported_model(run: Run, summary: RunSummary, export: Export, schema: Schema, row: str, final: Outcome) -> Model:
    model = export.model(final, run.data, schema, run.cohort.folds, run.rows[row].words)
    summary.model = ModelSummary(
        row=row,
        recipe=run.cv.catalogue.describe(*final.recipes),
        threshold=final.threshold,
        balanced=final.is_balanced,
        holds_samples=any(fit.facts["holds_samples"] for fit in final.fits),
    )
    if model.named_features:
        run.add("reliance", reliance(model, export.features))
    internal = View(Results(summary, run.tables())).estimates(row)
    return replace(model, about=model.about.model_copy(update={"internal": internal}))


def summary_of(run: Run, plan: Plan, fast: Mapping[str, Any]) -> RunSummary:
    """`fast` holds the encoders in the number formats that they ran in."""
    spec = run.spec
    rows = run.rows | {name: Row(role="unavailable", reason=why) for name, why in plan.unavailable.items()}
    settings = spec.model_dump(mode="json", include=set(spec.result_settings()), fallback=repr, warnings=False)
    return RunSummary(
        settings=Settings(**settings),
        anonymous=spec.anonymous,
        data=_data_summary(run.cohort),
        rows={name: rows[name] for name in dict.fromkeys([*plan.order, *rows])},
        baseline=plan.baseline,
        joint=run.joint,
        searched_settings=plan.searched_settings(),
        inner_folds=len(run.folds[0].inner),
        encoders={
            label: EncoderSummary(side=one.side, checksum=one.checksum, number_format=fast[label].number_format)
            for label, one in run.cv.networks.items()
            if not one.left_out
        },
        versions={"dfu-ray": __version__, "Python": python_version()} | versions(*LIBRARIES),
        precision=run.cv.precision,
        workers=_workers(run.runner),
    )
