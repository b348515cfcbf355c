"""Running a study's searches: one for each searched row in each outer fold, and one for the model."""

import pandas as pd

from dfu_ray.data.folds import OuterFold
from dfu_ray.search.rounds import Budget, Searches
from dfu_ray.search.trials import Search, Trial
from dfu_ray.spec import SEARCHED, Recipe
from dfu_ray.store.files import digest
from dfu_ray.store.fingerprint import fingerprint
from dfu_ray.store.records import Record
from dfu_ray.store.results import as_cell
from dfu_ray.study.plan import Plan
from dfu_ray.study.run import Run

#: A row, the recipes that it averages, and the fold in which they won.
Winner = tuple[str, list[Recipe], OuterFold]


def _line(trial: Trial) -> dict[str, object]:
    return {name: as_cell(value) for name, value in trial.line().items()}


def _run(run: Run, plan: Plan, searches: list[Search]) -> None:
    """A search against the clock records how far it came, so that the same study replays to the same end."""
    spec, settings = run.spec, plan.searched_settings()
    key = spec.minutes and f"rounds/{digest(fingerprint(spec.result_settings()), run.cohort.key())}"
    reached = run.runner.records.get(key) if key else None
    budget = Budget(reached.facts["trials"]) if reached else Budget(spec.trials, spec.minutes)
    advance = run.progress.bar("Search trials", len(searches) * budget.trials)
    run.logs.declare(settings)

    def ended(trial: Trial) -> None:
        run.logs.trial(_line(trial), settings)
        advance()

    Searches(searches, budget, run.cv, run.runner, ended).run()
    if key:
        run.runner.records.put(key, Record(facts={"trials": (trials := len(searches[0].told))}))
        if trials < spec.trials:
            run.progress.say(f"Time ran out after {trials} of {spec.trials} trials. With more --minutes, it goes on.")


def _add_trials(run: Run, plan: Plan, searches: list[Search]) -> None:
    trials = pd.DataFrame([_line(trial) for search in searches for trial in search.told], dtype=object)
    columns = dict.fromkeys([*trials.columns[: trials.columns.get_loc("reason") + 1], *plan.searched_settings()])
    trials = trials.reindex(columns=list(columns)).apply(lambda column: pd.array(column.tolist()))
    run.add("trials", trials.astype({name: "string" for name in trials if trials[name].dtype == object}))


def search_all(run: Run, plan: Plan) -> list[Winner]:
    """Add the tables of trials and of winners."""
    searches = [
        Search(row, one, fold, run.spec)
        for row, one in plan.searches.items()
        for fold in [*run.folds, *[run.whole] * (row == SEARCHED)]
    ]
    if not searches:
        return []
    _run(run, plan, searches)
    _add_trials(run, plan, searches)
    winners = [(row, recipes, one.fold) for one in searches for row, recipes in one.winners(run.cv).items()]
    for failed in {row for row, recipes, _ in winners if not recipes}:
        run.notices.append(f"The row {failed} is left out, since all its trials failed in a fold: see trials.csv.")
        winners = [winner for winner in winners if winner[0] != failed]
    rows = [row for row, _, _ in winners]
    winners.sort(key=lambda winner: rows.index(winner[0]))
    lines = [(row, fold.name, run.cv.catalogue.describe(*recipes)) for row, recipes, fold in winners]
    run.add("winners", pd.DataFrame(lines, columns=["row", "search", "recipe"]))
    return winners
