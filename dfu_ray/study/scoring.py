"""Scoring the fixed rows and the nested searches on the outer folds, and choosing the final model."""

from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dfu_ray.data.folds import OuterFold
from dfu_ray.errors import InputError
from dfu_ray.fitting.calibration import Calibration
from dfu_ray.fitting.cross_validation import COVARIATES_ALONE, Outcome
from dfu_ray.jobs import JobFailed
from dfu_ray.report.names import in_words
from dfu_ray.search.effects import effects_table, measured
from dfu_ray.search.space import choices_of
from dfu_ray.spec import MAJORITY, SEARCHED, SEARCHED_CKB, Recipe, Space, values_of
from dfu_ray.store.results import JointRows, Row
from dfu_ray.study.plan import Plan, with_covariates_named
from dfu_ray.study.run import Run
from dfu_ray.study.searching import Winner, search_all

# A temperature is one number, which this many held-out samples settle.
_FOR_A_TEMPERATURE = 30

Scored = tuple[Outcome, pd.DataFrame]


def _curves(run: Run, row: str, fold: OuterFold, outcome: Outcome) -> pd.DataFrame:
    """Loss, accuracy and sparsity by epoch, of the first recipe whose head has them, or else the first."""
    recipe, fit = min(zip(outcome.recipes, outcome.fits, strict=True), key=lambda one: not one[1].section("history"))
    records = {"head": fit}
    if run.cv.catalogue.ranks(recipe.selector):
        records["selector"] = run.cv.ranking(recipe, fold.split)
    curves = [
        pd.DataFrame({"tag": f"{part}/{name}", "epoch": np.arange(1, len(values) + 1), "value": values})
        for part, record in records.items()
        for name, values in sorted(record.section("history").items())
    ]
    return pd.concat(curves).assign(row=row, nest=fold.name) if curves else pd.DataFrame()


def _score(run: Run, row: str, recipes: Sequence[Recipe], fold: OuterFold) -> Scored:
    try:
        outcome = run.cv.outcome(recipes, fold)
    except JobFailed as failure:
        remedy = "Change its settings." if failure.lasting else "Run the same command again to try once more."
        raise InputError(f"The row {row!r} failed in {fold.name}: {failure}. {remedy}") from None
    curves = _curves(run, row, fold, outcome)
    run.logs.curves(curves)
    return outcome, curves


def _begin(
    run: Run, title: str, cases: Sequence[tuple[str, Sequence[Recipe], OuterFold]]
) -> dict[str, list[Future[Scored]]]:
    begin = run.runner.counting(run.progress.bar(title, len(cases))) if cases else run.runner.begin
    futures: dict[str, list[Future[Scored]]] = {}
    for case in cases:
        futures.setdefault(case[0], []).append(begin(partial(_score, run, *case)))
    return futures


def _calibrated_on(run: Run, recipe: Recipe, fold: OuterFold) -> OuterFold:
    """With no more inner folds than a fixed row's calibration needs."""
    if recipe.calibration != "temperature" or run.spec.sensitivity:
        return fold
    enough = np.searchsorted(np.cumsum([len(split.test) for split in fold.inner]), _FOR_A_TEMPERATURE) + 1
    return replace(fold, inner=fold.inner[:enough])


def _add_majority(run: Run) -> None:
    """The floor: every held-out sample gets the training samples' class shares."""
    outcomes = []
    for fold in run.folds:
        shares = np.bincount(run.cv.y[fold.split.train]) / len(fold.split.train)
        outcomes.append(
            Outcome(
                [],
                [],
                [np.zeros((len(fold.split.test), len(shares)))],
                [Calibration(0, np.log(shares).tolist())],
                None,
                None,
            )
        )
    run.add_row(MAJORITY, Row(role="floor", recipe="always the commonest class"), run.samples, run.folds, outcomes)


def by_inner_score(run: Run, rows: dict[str, Recipe]) -> list[str]:
    """The rows from best to worst by their log-loss on the inner folds of all the data."""

    def score(row: str) -> float:
        try:
            return run.cv.score(rows[row], run.whole.inner)
        except JobFailed:
            return np.inf

    return [list(rows)[at] for at in np.argsort(run.runner.map(score, list(rows)), kind="stable")]


def _space_of(plan: Plan, name: str) -> Space:
    return (
        plan.rows[name].flat() if name in plan.rows else plan.searches[SEARCHED if name == SEARCHED_CKB else name].space
    )


def _uses_covariates(run: Run, plan: Plan, name: str) -> bool:
    if run.joint and name == run.joint.both:
        return True
    space, encoders = _space_of(plan, name), run.cv.catalogue.encoders
    return any(choices_of(space, "covariates")) or any(
        encoders[one].uses_covariates for one in values_of(space["encoder"])
    )


def _shown(run: Run, plan: Plan, name: str) -> str:
    return with_covariates_named(name, _uses_covariates(run, plan, name))


def _row(run: Run, plan: Plan, name: str, winners: Sequence[Winner]) -> Row:
    if run.joint and name == run.joint.both:
        own = _row(run, plan, run.joint.without, winners)
        beside = {
            "recipe": f"{own.recipe}, weighed with the covariates",
            "words": f"{own.words}, together with the covariates",
        }
        return own.model_copy(update=beside | {"role": "covariates"})
    final = next((recipes for row, recipes, fold in winners if (row, fold) == (name, run.whole)), None)
    recipe = plan.rows.get(name)
    return Row(
        role="covariates" if _uses_covariates(run, plan, name) else "model",
        recipe=run.cv.catalogue.describe(recipe) if recipe else "a nested search",
        words=in_words([recipe]) if recipe else f"{in_words(final)}, chosen by a nested search" if final else "",
        head=recipe.head if recipe else "",
        finetuned=any(choices_of(_space_of(plan, name), "finetune")),
    )


def _joint_cases(run: Run, plan: Plan, won: Sequence[Winner]) -> list[Winner]:
    """A preset's row of covariates alone is joined to each fold's winner; without a search, to logistic regression."""
    alone = next((name for name, recipe in plan.rows.items() if recipe is COVARIATES_ALONE), None)
    logistic = [name for name, recipe in plan.rows.items() if recipe.head == "logistic"]
    without = next(
        (name for name in (*{SEARCHED} & plan.searches.keys(), *logistic) if not _uses_covariates(run, plan, name)),
        None,
    )
    if not alone or not without:
        return []
    run.joint = JointRows(covariates=alone, without=without, both=with_covariates_named(without, True))
    cases = [case for case in won if case[0] == without] or [
        (without, [plan.rows[without]], fold) for fold in run.folds
    ]
    return [(run.joint.both, [one.but(covariates=True) for one in recipes], fold) for _, recipes, fold in cases]


def _final(run: Run, plan: Plan, winners: Sequence[Recipe]) -> tuple[str, Outcome] | None:
    """The winners of the search on all the data, or else the best fixed row, of those that can be exported."""
    catalogue = run.cv.catalogue

    def fitted(name: str, recipes: Sequence[Recipe]) -> tuple[str, Outcome] | None:
        reason = next(filter(None, map(catalogue.why_not_exportable, recipes)), None)
        if reason is None:
            outcome, curves = run.runner.map(lambda fold: _score(run, name, recipes, fold), [run.whole])[0]
            if (
                reason := next((fit.facts["unstorable"] for fit in outcome.fits if "unstorable" in fit.facts), None)
            ) is None:
                run.add("curves", curves)
                return _shown(run, plan, name), outcome
        run.notices.append(f"The row {name} was not exported: {reason}.")
        return None

    if winners and (found := fitted(SEARCHED, winners)):
        return found
    models = {name: recipe for name, recipe in plan.rows.items() if run.rows[name].role == "model"} or plan.rows
    return next(filter(None, (fitted(name, [models[name]]) for name in by_inner_score(run, models))), None)


def _begin_effects(run: Run, plan: Plan) -> list[list[Future[Any]]]:
    total = sum(len(one.recipes) for one in plan.contrasts)
    begin = run.runner.counting(run.progress.bar("Effects of the settings", total)) if total else run.runner.begin
    return [
        [begin(partial(measured, run.cv, run.folds, recipe)) for _, recipe in one.recipes] for one in plan.contrasts
    ]


def _likely_model(run: Run, plan: Plan) -> None:
    """Most searches end at their start. Its fit on all the data is slow, and would be the last job, on one worker."""
    if (
        (search := plan.searches.get(SEARCHED))
        and (start := search.start)
        and not run.cv.catalogue.why_not_exportable(start)
    ):
        with suppress(JobFailed):
            run.cv.fit(start, run.whole.split)


def score_rows(run: Run, plan: Plan) -> tuple[str, Outcome] | None:
    """Add every row's predictions. Returns the row that is exported, if any is, and its fit on all the data."""
    fixed = [(row, [one], _calibrated_on(run, one, fold)) for row, one in plan.rows.items() for fold in run.folds]
    futures, effects, wait = _begin(run, "Fixed rows", fixed), _begin_effects(run, plan), run.runner.engine.wait
    likely = run.runner.begin(partial(_likely_model, run, plan))
    winners = search_all(run, plan)
    wait(likely)
    won = [case for case in winners if case[2] is not run.whole]
    futures |= _begin(run, "Winners", [*won, *_joint_cases(run, plan, won)])
    for name, pending in futures.items():
        outcomes, curves = zip(*map(wait, pending), strict=True)
        run.add("curves", pd.concat(curves))
        run.add_row(_shown(run, plan, name), _row(run, plan, name, winners), run.samples, run.folds, outcomes)
    _add_majority(run)
    found = [(contrast, list(map(wait, pending))) for contrast, pending in zip(plan.contrasts, effects, strict=True)]
    if len(table := effects_table(found)):
        run.add("effects", table)
    return _final(
        run, plan, next((recipes for row, recipes, fold in winners if (row, fold) == (SEARCHED, run.whole)), [])
    )
