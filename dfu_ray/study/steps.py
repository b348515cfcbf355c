"""The steps of one task, in order."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from dfu_ray.data.cohort import Cohort
from dfu_ray.data.folds import OuterFold, repeated_folds
from dfu_ray.data.read import schema_of
from dfu_ray.encoders.encoding import Encoding, PictureEncoder, encode, made_fast, picture_encoders
from dfu_ray.encoders.features import Features
from dfu_ray.encoders.function import FunctionEncoder
from dfu_ray.encoders.weights import ImageEncoder
from dfu_ray.engine.engine import Engine
from dfu_ray.engine.progress import Progress
from dfu_ray.engine.runner import Runner
from dfu_ray.errors import listed
from dfu_ray.fitting.catalogue import Catalogue
from dfu_ray.fitting.cross_validation import CrossValidation
from dfu_ray.jobs import GpuWork
from dfu_ray.model.evaluate import labelled_predictions, with_known_classes
from dfu_ray.model.export import Export
from dfu_ray.model.model import Model
from dfu_ray.report.draw import draw
from dfu_ray.report.tensorboard import Logs
from dfu_ray.report.view import View
from dfu_ray.spec import StudySpec
from dfu_ray.store.files import digest
from dfu_ray.store.records import Records
from dfu_ray.store.results import Results
from dfu_ray.store.run_folder import RunFolder
from dfu_ray.study import galleries
from dfu_ray.study.heat_maps import begin_heat_maps
from dfu_ray.study.learning import add_learning_curve, begin_learning_curve
from dfu_ray.study.plan import Plan, Request, make_plan
from dfu_ray.study.recording import add_samples, exported_model, summary_of
from dfu_ray.study.run import Run
from dfu_ray.study.scoring import score_rows

# On fewer samples, a neural head takes a core a few seconds.
_WORTH_A_GPU = 5000


@dataclass(frozen=True)
class Task:
    """One cohort and the plan for it, once both have passed every check."""

    spec: StudySpec
    cohort: Cohort
    folds: list[OuterFold]
    catalogue: Catalogue
    plan: Plan
    encoders: dict[str, PictureEncoder]

    @classmethod
    def checked(cls, spec: StudySpec, cohort: Cohort, engine: Engine) -> Task:
        data, catalogue = cohort.data, Catalogue(spec)
        folds = repeated_folds(data.y, data.groups, cohort.repeats, spec.inner_folds, spec.seed)
        plan = make_plan(Request(spec, data, catalogue, engine.has_gpu))
        if cohort.test:
            with_known_classes(data, cohort.test)
        encoders = picture_encoders([*plan.parts(catalogue), *plan.trunks(catalogue)])
        for encoder in (one for one in encoders.values() if isinstance(one, FunctionEncoder)):
            encoder.job_input()
        return cls(spec, cohort, folds, catalogue, plan, encoders)

    @property
    def networks(self) -> dict[str, ImageEncoder]:
        return {label: one for label, one in self.encoders.items() if isinstance(one, ImageEncoder)}

    @property
    def weights(self) -> list[str]:
        return sorted({str(network.file) for network in self.networks.values()})

    @property
    def gpu_work(self) -> GpuWork:
        estimators = (
            self.catalogue.configured(label, recipe.settings_of(label))
            for recipe in self.plan.recipes()
            for label in {recipe.head, recipe.selector} - {"none"}
        )
        neural = any(one.device == "gpu" for one in estimators)
        if self.encoders or (neural and len(self.cohort.data) >= _WORTH_A_GPU):
            return "heavy"
        return "light" if neural else "none"

    def _announce(self, progress: Progress) -> None:
        data = self.cohort.data
        progress.say(
            f"{len(data)} samples in {data.samples['group'].nunique()} groups; classes: {', '.join(data.classes)}."
        )
        for note in data.notes():
            progress.say(note)
        if len(data.classes) > 2 and not data.order and any(one.head == "ordinal" for one in self.plan.recipes()):
            progress.say("Warning: Without --order, the ordinal head takes the classes in the order of their names.")
        for reason in dict.fromkeys(filter(None, map(self.catalogue.why_not_exportable, self.plan.recipes()))):
            progress.say(f"Note: Some recipes will be compared but not exported, since {reason}.")

    def _encoding(self, runner: Runner, progress: Progress) -> Encoding:
        def bar(pictures: int, encoders: int) -> Any:
            runner.ran["picture"] += pictures
            return progress.bar(f"Encoding with {encoders} encoder(s)", pictures)

        engine = runner.engine
        group = engine.pool.groups[engine.pool.place("gpu")]
        return Encoding(engine.precision, runner.run_all, 256 if group.gpu else 16, group.workers, runner.records, bar)

    def _fit_all(self, runner: Runner, progress: Progress, logs: Logs) -> tuple[Results, Model | None]:
        spec, data, plan, catalogue = self.spec, self.cohort.data, self.plan, self.catalogue
        encoding, schema = self._encoding(runner, progress), schema_of(data, spec)
        embedded = encode(data, fast := made_fast(self.encoders, encoding.precision), encoding)

        @cache
        def features(label: str) -> Features:
            return embedded.get(label) or catalogue.encoders[label].features(data, schema, embedded)

        positive = data.classes.index(data.positive) if data.positive else None
        cv = CrossValidation(
            runner.fetch,
            features,
            data.y,
            data.groups,
            catalogue,
            spec.seed,
            positive,
            spec.sensitivity,
            self.networks,
            runner.engine.precision,
        )
        run = Run(spec, self.cohort, self.folds[:-1], self.folds[-1], cv, runner, progress, logs)
        add_samples(run)
        exported = score_rows(run, plan)
        featured = exported[0] if exported else View(Results(summary_of(run, plan, fast), run.tables())).best
        curve, add_heat_maps = begin_learning_curve(run, featured), begin_heat_maps(run, featured, fast)
        if plan.extend:
            plan.extend(run)
        summary, model = summary_of(run, plan, fast), None
        if exported:
            model = exported_model(run, summary, Export(cv, fast, runner.records.folder), schema, *exported)
        if model and self.cohort.test:
            test = with_known_classes(data, self.cohort.test)
            run.add("test_predictions", labelled_predictions(model, test, encoding))
        summary.cases_of = featured
        summary.space_of = galleries.add_all(run, plan, featured, exported[1] if exported else None, embedded)
        add_learning_curve(run, featured, curve)
        add_heat_maps()
        if runner.lost:
            run.notices.append(
                f"{len(runner.lost)} of the fits failed through a fault of the machine, not of their recipes "
                f"({listed(sorted(set(runner.lost.values())), 2)}). The results lack them: run the same command again."
            )
        summary.notices = run.notices
        return Results(summary, run.tables()), model

    def carry_out(self, folder: RunFolder, settings: str, engine: Engine, progress: Progress, last: bool) -> Runner:
        """Fit what the store lacks and publish the outputs. After the `last` task, Ray stops before the drawing."""
        self._announce(progress)
        runner = Runner(engine, Records(folder.path / "store"))
        try:
            results, model = self._fit_all(runner, progress, Logs(folder.live_logs(), self.cohort.data.synthetic))
        except BaseException:
            engine.stop()  # Nothing may write to the folder once its lock is gone.
            raise
        runner.close()
        if last:
            engine.stop()
        if model:
            model.save(folder.draft / "model")
        results.save(folder.draft)
        draw(View.of_run(folder.draft, added_in=folder.path), folder.draft)
        encoders = {label: one.key for label, one in self.encoders.items()}
        study = digest(settings, self.cohort.key(), encoders, results.summary.precision, sorted(runner.lost))
        if earlier := folder.publish(study):
            progress.say(f"{folder.path} held another study's results. They are now in {earlier}.")
        return runner
