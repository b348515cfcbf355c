"""Scoring the fixed rows and the nested searches on the outer folds, and choosing the final model."""

from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial

import numpy as np
import pandas as pd

from dfu_ray.data.folds import OuterFold
from dfu_ray.errors import InputError
from dfu_ray.fitting.calibration import Calibration
from dfu_ray.fitting.cross_validation import Outcome
from dfu_ray.jobs import JobFailed
from dfu_ray.search.rounds import Search, Searches, Trial
from dfu_ray.spec import MAJORITY, SEARCHED, Recipe, values_of
from dfu_ray.store.records import Record
from dfu_ray.store.results import Row
from dfu_ray.study.plan import Plan, as_cell, with_covariates_named
from dfu_ray.study.run import Run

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
    advance = run.progress.bar(title, len(cases)) if cases else None
    futures: dict[str, list[Future[Scored]]] = {}
    for case in cases:
        future = run.runner.begin(partial(_score, run, *case))
        future.add_done_callback(lambda _: advance and advance())
        futures.setdefault(case[0], []).append(future)
    return futures


def _line(trial: Trial) -> dict[str, object]:
    return {name: as_cell(value) for name, value in trial.line().items()}


def _search(run: Run, plan: Plan) -> list[Search]:
    folds, settings = [*run.folds, run.whole], plan.searched_settings()
    searches = [Search(row, one, fold, run.spec) for row, one in plan.searches.items() for fold in folds]
    if not searches:
        return []
    advance = run.progress.bar("Search trials", len(searches) * run.spec.trials)
    run.logs.declare(settings)

    def ended(trial: Trial) -> None:
        run.logs.trial(_line(trial), settings)
        advance()

    Searches(searches, run.cv, run.runner, ended).run()
    trials = pd.DataFrame([_line(trial) for search in searches for trial in search.told], dtype=object)
    trials = trials.reindex(
        columns=list(dict.fromkeys([*trials.columns[: trials.columns.get_loc("reason") + 1], *settings]))
    ).apply(lambda column: pd.array(column.tolist()))
    run.add("trials", trials.astype({name: "string" for name in trials if trials[name].dtype == object}))
    return searches


def _add_majority(run: Run) -> None:
    """The floor: every held-out sample gets the training samples' class shares."""
    outcomes = []
    for fold in run.folds:
        shares = np.bincount(run.cv.y[fold.split.train]) / len(fold.split.train)
        fit = Record({"logits": np.zeros((len(fold.split.test), len(shares)))})
        outcomes.append(Outcome([], [fit], [Calibration(0, np.log(shares).tolist())], None, None))
    run.add_row(MAJORITY, Row(role="floor", recipe="always the commonest class"), run.samples, run.folds, outcomes)


def by_inner_score(run: Run, rows: dict[str, Recipe]) -> list[str]:
    """The rows from best to worst on the inner folds of all the data. No outer score has a say."""

    def score(row: str) -> float:
        try:
            return run.cv.score(rows[row], run.whole.inner)
        except JobFailed:
            return np.inf

    return [list(rows)[at] for at in np.argsort(run.runner.map(score, list(rows)), kind="stable")]


def _row(run: Run, plan: Plan, name: str) -> tuple[str, Row]:
    catalogue, recipe = run.cv.catalogue, plan.rows.get(name)
    space = recipe.flat() if recipe else plan.searches[name].space
    covariates = any(catalogue.encoders[one].uses_covariates for one in values_of(space["encoder"]))
    return with_covariates_named(name, covariates), Row(
        role="covariates" if covariates else "model",
        recipe=catalogue.describe(recipe) if recipe else "a nested search",
        family=plan.families.get(name, recipe.head if recipe else name),
        finetuned=any(values_of(space.get("finetune", 0))),
    )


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
                return _row(run, plan, name)[0], outcome
        run.notices.append(f"The row {name} was not exported: {reason}.")
        return None

    if winners and (found := fitted(SEARCHED, winners)):
        return found
    models = {name: recipe for name, recipe in plan.rows.items() if run.rows[name].role == "model"} or plan.rows
    return next(filter(None, (fitted(name, [models[name]]) for name in by_inner_score(run, models))), None)


def score_rows(run: Run, plan: Plan) -> tuple[str, Outcome] | None:
    """Add every row's predictions. Returns the row that is exported, if any is, and its fit on all the data."""
    futures = _begin(
        run, "Fixed rows", [(row, [recipe], fold) for row, recipe in plan.rows.items() for fold in run.folds]
    )
    winners = [(search.row, search.best(run.cv), search.fold) for search in _search(run, plan)]
    futures |= _begin(run, "Winners", [case for case in winners if case[2] is not run.whole])
    if winners:
        lines = [(row, fold.name, run.cv.catalogue.describe(*recipes)) for row, recipes, fold in winners]
        run.add("winners", pd.DataFrame(lines, columns=["row", "search", "recipe"]))
    for name, pending in futures.items():
        outcomes, curves = zip(*map(run.runner.engine.wait, pending), strict=True)
        run.add("curves", pd.concat(curves))
        run.add_row(*_row(run, plan, name), run.samples, run.folds, outcomes)
    _add_majority(run)
    return _final(
        run, plan, next((recipes for row, recipes, fold in winners if (row, fold) == (SEARCHED, run.whole)), [])
    )
