"""Scoring the fixed rows and the nested searches on the outer folds, and choosing the final model."""

from collections.abc import Sequence
from concurrent.futures import Future
from functools import partial

import numpy as np
import pandas as pd

from dfu_ray.data.folds import Nest
from dfu_ray.encoders.features import parts_of, short_name
from dfu_ray.errors import InputError
from dfu_ray.fitting.calibration import Calibration
from dfu_ray.fitting.lab import Outcome
from dfu_ray.jobs import JobFailed
from dfu_ray.spec import MAJORITY, SEARCHED, Recipe
from dfu_ray.store.records import Record
from dfu_ray.study.plan import Plan
from dfu_ray.study.search import Search, Searches, Trial
from dfu_ray.study.space import values_of
from dfu_ray.study.work import Work

Scored = tuple[Outcome, pd.DataFrame]


def _uses_covariates(encoders: Sequence[object]) -> bool:
    return any("covariates" in parts_of(str(encoder)) for encoder in encoders)


def describe(recipes: Sequence[Recipe]) -> str:
    each = "; ".join(recipe.but(encoder=short_name(str(recipe.encoder))).describe() for recipe in recipes)
    return f"the mean of: {each}" if len(recipes) > 1 else each


def _curves(work: Work, row: str, nest: Nest, outcome: Outcome) -> pd.DataFrame:
    """Loss, accuracy and sparsity by epoch, of the first recipe whose head has them, or else the first."""
    recipe, fit = min(zip(outcome.recipes, outcome.fits, strict=True), key=lambda one: not one[1].section("history"))
    records = {"head": fit}
    if recipe.selector != "none":
        records["selector"] = work.lab.ranking(recipe, nest.outer)
    curves = [
        pd.DataFrame({"tag": f"{part}/{name}", "epoch": np.arange(1, len(values) + 1), "value": values})
        for part, record in records.items()
        for name, values in sorted(record.section("history").items())
    ]
    return pd.concat(curves).assign(row=row, nest=nest.name) if curves else pd.DataFrame()


def _score(work: Work, row: str, recipes: Sequence[Recipe], nest: Nest) -> Scored:
    try:
        outcome = work.lab.outcome(recipes, nest)
    except JobFailed as failure:
        raise InputError(f"The row {row!r} failed in {nest.name}: {failure}. Change its settings.") from None
    curves = _curves(work, row, nest, outcome)
    work.board.curves(curves)
    return outcome, curves


def _begin(work: Work, title: str, cases: list[tuple[str, Sequence[Recipe], Nest]]) -> dict[str, list[Future[Scored]]]:
    advance = work.progress.bar(title, len(cases)) if cases else None
    futures: dict[str, list[Future[Scored]]] = {}
    for case in cases:
        future = work.runner.begin(partial(_score, work, *case))
        future.add_done_callback(lambda _: advance and advance())
        futures.setdefault(case[0], []).append(future)
    return futures


def _search(work: Work, plan: Plan) -> list[Search]:
    searches = [Search(row, one, nest, work.spec) for row, one in plan.searches.items() for nest in work.nests]
    if not searches:
        return []
    advance = work.progress.bar("Search trials", len(searches) * work.spec.trials)
    settings = searched_settings(plan)
    work.board.declare(settings)

    def ended(trial: Trial) -> None:
        work.board.trial(_line(trial), settings)
        advance()

    Searches(searches, work.lab, work.runner, ended).run()
    trials = pd.DataFrame([_line(trial) for search in searches for trial in search.told], dtype=object)
    trials = trials.reindex(
        columns=list(dict.fromkeys([*trials.columns[: trials.columns.get_loc("reason") + 1], *settings]))
    ).apply(lambda column: pd.array(column.tolist()))
    work.add("trials", trials.astype({name: "string" for name in trials if trials[name].dtype == object}))
    return searches


def _line(trial: Trial) -> dict[str, object]:
    return trial.line() | {"encoder": short_name(str(trial.settings["encoder"]))}


def searched_settings(plan: Plan) -> dict[str, list]:
    """Every setting of every search, with its choices or the ends of its range."""
    settings: dict[str, list] = {}
    for search in plan.searches.values():
        for name, item in search.space.items():
            values = [short_name(str(value)) if name == "encoder" else value for value in values_of(item)]
            settings[name] = settings.get(name, []) + [one for one in values if one not in settings.get(name, [])]
    return settings


def _add_majority(work: Work) -> None:
    """The floor: every held-out row gets the training rows' class shares."""
    outcomes = []
    for nest in work.outer:
        shares = np.bincount(work.lab.y[nest.outer.train]) / len(nest.outer.train)
        fit = Record({"logits": np.zeros((len(nest.outer.test), len(shares)))})
        outcomes.append(Outcome([], [fit], [Calibration(0, np.log(shares).tolist())], None, None))
    work.add_row(MAJORITY, "floor", "always the commonest class", work.samples, work.outer, outcomes)


def best_fixed(work: Work, rows: dict[str, Recipe]) -> str:
    """The row that does best on the inner folds of all the data. No outer score has a say."""

    def score(recipe: Recipe) -> float:
        try:
            return work.lab.score(recipe, work.nests[-1].inner)
        except JobFailed:
            return np.inf

    return list(rows)[int(np.argmin(work.runner.map(score, list(rows.values()))))]


def score_rows(work: Work, plan: Plan) -> tuple[str, Outcome]:
    """Add every row's predictions. Returns the row that is exported, and its fit on all the data."""
    cases = [(row, [recipe], nest) for row, recipe in plan.rows.items() for nest in work.outer]
    futures = _begin(work, "Fixed rows", list(cases))
    searches = _search(work, plan)
    futures |= _begin(work, "Winners", [(search.row, search.best(work.lab), search.nest) for search in searches])
    finals: dict[str, Outcome] = {}
    for row, pending in futures.items():
        outcomes, curves = zip(*map(work.runner.engine.wait, pending), strict=True)
        work.add("curves", pd.concat(curves))
        if row in plan.searches:
            finals[row], encoders = outcomes[-1], values_of(plan.searches[row].space["encoder"])
            winners = {"row": row, "search": [nest.name for nest in work.nests]}
            work.add("winners", pd.DataFrame(winners | {"recipe": [describe(one.recipes) for one in outcomes]}))
            recipe, family = "a nested search", row
        else:
            recipe, family, encoders = describe([plan.rows[row]]), plan.rows[row].head, [plan.rows[row].encoder]
        role = "covariates" if _uses_covariates(encoders) else "model"
        name = f"{row} with covariates" if role == "covariates" and "covariates" not in row else row
        work.add_row(name, role, recipe, work.samples, work.outer, outcomes[: len(work.outer)])
        work.rows[name]["family"] = plan.families.get(row, family)
        if row == SEARCHED:
            exported = name, finals[row]
    _add_majority(work)
    if SEARCHED in finals:
        return exported
    models = {row: recipe for row, recipe in plan.rows.items() if work.rows[row]["role"] == "model"}
    row = best_fixed(work, models or plan.rows)
    return row, work.runner.map(lambda nest: _score(work, row, [plan.rows[row]], nest), work.nests[-1:])[0][0]
