"""The steps of one run, in order."""

from collections import Counter
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import TYPE_CHECKING, Any

from dfu_ray import __version__
from dfu_ray.data.folds import Nest, nests_of
from dfu_ray.encoders.features import short_name
from dfu_ray.encoders.names import blocks_left_out
from dfu_ray.encoders.table import features_of
from dfu_ray.engine.engine import Engine
from dfu_ray.fitting.lab import Lab
from dfu_ray.model import Model
from dfu_ray.report.board import Board
from dfu_ray.report.draw import draw
from dfu_ray.report.view import View
from dfu_ray.spec import MAJORITY, StudySpec
from dfu_ray.store.files import digest
from dfu_ray.store.records import Records
from dfu_ray.store.results import Results
from dfu_ray.store.run_folder import check_free, claim
from dfu_ray.study import exhibits
from dfu_ray.study.encoding import image_features
from dfu_ray.study.export import build_model
from dfu_ray.study.outside import labelled_predictions, with_known_classes
from dfu_ray.study.plan import Plan, check, with_user_choices
from dfu_ray.study.prepare import Prepared
from dfu_ray.study.presets import PRESETS
from dfu_ray.study.progress import Progress
from dfu_ray.study.runner import Runner
from dfu_ray.study.scoring import describe, score_rows, searched_settings
from dfu_ray.study.seal import seal, study_key
from dfu_ray.study.work import Work

if TYPE_CHECKING:
    from dfu_ray.encoders.weights import ImageEncoder

_LIBRARIES = ("torch", "timm", "scikit-learn", "imbalanced-learn", "optuna", "ray")


@dataclass(frozen=True)
class Ready:
    """A study whose data and settings have passed every check."""

    spec: StudySpec
    out: Path
    prepared: Prepared
    nests: list[Nest]
    plan: Plan
    encoders: dict[str, "ImageEncoder"]

    @property
    def key(self) -> str:
        return digest(
            study_key(self.spec, self.prepared.fingerprints),
            {name: encoder.key for name, encoder in self.encoders.items()},
        )


def get_ready(spec: StudySpec, prepared: Prepared, out: Path, engine: Engine) -> Ready:
    check_free(out)
    data = prepared.data
    nests = nests_of(data.y, data.groups, prepared.folds, spec.inner_folds, spec.seed)
    plan = with_user_choices(PRESETS[spec.preset](spec, data, bool(engine.team.gpu)), spec)
    return Ready(spec, out, prepared, nests, plan, check(plan, spec, data))


def _facts(ready: Ready, work: Work) -> dict[str, Any]:
    spec, plan, data = ready.spec, ready.plan, work.data
    rows = work.rows | {name: {"role": "unavailable", "reason": why} for name, why in plan.unavailable.items()}
    summary = data.summary()
    return {
        "settings": spec.result_settings(),
        "anonymous": spec.anonymous,
        "data": summary | {"counts": summary["classes"], "classes": data.classes, "fingerprint": data.fingerprint()},
        "rows": {name: rows[name] for name in dict.fromkeys([*plan.order, *rows])},
        "baseline": spec.baseline or next(iter(plan.rows), MAJORITY),
        "searched_settings": searched_settings(plan),
        "inner_folds": len(ready.nests[0].inner),
        "encoders": {
            short_name(name): {"side": one.side, "checksum": one.checksum}
            for name, one in ready.encoders.items()
            if not blocks_left_out(one.options)
        },
        "versions": {"dfu-ray": __version__, "Python": python_version()} | {name: version(name) for name in _LIBRARIES},
    }


def _add_samples(work: Work) -> None:
    known = work.data.samples
    thumbs = {"thumb": [thumb.tobytes() for thumb in known["thumb"]]} if "thumb" in known else {}
    work.add("samples", work.samples.assign(digest=known["digest"], **thumbs))
    if not work.data.covariates.columns.empty:
        work.add("covariates", work.data.covariates)


def _fit_all(ready: Ready, runner: Runner, progress: Progress) -> tuple[Results, Model]:
    spec, plan, data, test = ready.spec, ready.plan, ready.prepared.data, ready.prepared.test
    embedded = image_features(data, ready.encoders, runner, progress)
    features = cache(lambda encoder: features_of(encoder, data, spec.min_temperature, embedded))
    positive = data.classes.index(data.positive) if data.positive else None
    lab = Lab(runner.fetch, features, data.y, spec.seed, positive, spec.sensitivity, ready.encoders)
    work = Work(spec, data, ready.prepared.folds, ready.nests, lab, runner, progress, Board(ready.out, data.synthetic))
    _add_samples(work)
    exported, final = score_rows(work, plan)
    if plan.extend:
        plan.extend(work)
    model = build_model(work, final)
    if test is not None:
        test = with_known_classes(model, test)
        work.add(
            "test_predictions",
            labelled_predictions(model, test, image_features(test, model.encoders, runner, progress)),
        )
    facts = _facts(ready, work)
    exhibits.add_galleries(work, View(Results(facts, work.tables())).best)
    exhibits.add_feet(work)
    if data.kind == "photographs" and embedded:
        exhibits.add_likenesses(work, next(iter(embedded.values())).values)
    facts["model"] = {
        "row": exported,
        "recipe": describe(final.recipes),
        "threshold": final.threshold,
        "balanced": any(recipe.is_balanced for recipe in final.recipes),
        "holds_rows": any(getattr(member.predictor.head, "holds_rows", False) for member in model.members),
        "space": exhibits.add_space(work, plan, final),
    }
    return Results(facts, work.tables()), model


def carry_out(ready: Ready, engine: Engine, progress: Progress, last: bool) -> Counter[str]:
    """Fit what the store lacks and write the outputs.

    If this is the engine's `last` run, Ray stops before the drawing.
    """
    out, data = ready.out, ready.prepared.data
    with claim(out, ready.key) as earlier:
        if earlier:
            progress.say(f"{out} held another study's results. They are now in {earlier}.")
        progress.say(
            f"{len(data)} samples in {data.samples['group'].nunique()} groups; classes: {', '.join(data.classes)}."
        )
        for finding in data.findings:
            progress.say(f"Note: {finding}")
        runner = Runner(engine, Records(out / "store"))
        try:
            results, model = _fit_all(ready, runner, progress)
        except BaseException:
            engine.stop()  # Nothing may write to the folder once its lock is gone.
            raise
        if last:
            engine.stop()
        model.save(out / "model")
        results.save(out)
        draw(out)
        # Weights that could not be had may be there next time.
        if not ready.plan.unavailable:
            seal(out, ready.spec, ready.prepared, [str(encoder.file) for encoder in ready.encoders.values()])
    return runner.ran
