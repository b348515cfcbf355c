"""The learning curve: each fold's own winner again, on a share of its training groups."""

from concurrent.futures import Future
from functools import partial

import numpy as np
import pandas as pd

from dfu_ray.data.folds import OuterFold, Split
from dfu_ray.fitting.cross_validation import Outcome
from dfu_ray.jobs import JobFailed, each
from dfu_ray.search.effects import auc_over
from dfu_ray.stats.effects import simultaneous_differences
from dfu_ray.stats.intervals import CROSS_VALIDATED, share_interval
from dfu_ray.study.run import Run

SHARES = (0.25, 0.5, 0.75, 1.0)
_FEWEST_GROUPS = 2
_COLUMNS = "row share groups samples metric mean ci_low ci_high gain gain_ci_low gain_ci_high".split()  # noqa: SIM905


def _part(run: Run, split: Split, share: float) -> Split:
    """Each class gives that share of its groups, and a smaller share lies within a larger.

    A group with samples of several classes counts for the rarest of them.
    """
    y, groups = run.cv.y[split.train], run.cv.groups[split.train]
    pairs = pd.DataFrame({"label": y, "group": groups}).drop_duplicates().sample(frac=1, random_state=run.spec.seed)
    pairs = pairs.assign(rarity=pairs.groupby("label").transform("size")).sort_values("rarity", kind="stable")
    by_class = (once := pairs.drop_duplicates("group")).groupby("label")
    kept = [once[by_class.cumcount() < share * by_class.transform("size")], pairs.groupby("label").head(_FEWEST_GROUPS)]
    return Split(split.train[np.isin(groups, pd.concat(kept)["group"])], split.test)


def _probabilities(run: Run, split: Split, outcome: Outcome) -> np.ndarray | None:
    try:
        return outcome.mean_of(each(lambda recipe: run.cv.logits(recipe, split), outcome.recipes))
    except JobFailed:
        return None


def begin_learning_curve(run: Run, row: str) -> dict[float, list[tuple[Split, Future[np.ndarray | None]]]]:
    """A row that fine-tunes gets none: it would take half as long again."""
    cases: list[tuple[OuterFold, Outcome]] = list(zip(run.folds, run.outcomes[row], strict=True))
    if any(recipe.finetune for _, outcome in cases for recipe in outcome.recipes):
        return {}
    parts = {share: [(_part(run, fold.split, share), outcome) for fold, outcome in cases] for share in SHARES}
    return {
        share: [(split, run.runner.begin(partial(_probabilities, run, split, outcome))) for split, outcome in own]
        for share, own in parts.items()
    }


def add_learning_curve(run: Run, row: str, begun: dict[float, list[tuple[Split, Future[np.ndarray | None]]]]) -> None:
    """`gain` is what all the groups add to the AUC at each share. A share on which a fit fails is left out."""
    found = {
        share: [p for _, future in own if (p := run.runner.engine.wait(future)) is not None]
        for share, own in begun.items()
    }
    scores = {share: auc_over(run.cv, run.folds, own) for share, own in found.items() if len(own) == len(run.folds)}
    for share, own in scores.items() if len(scores) > 1 else ():
        splits = [split for split, _ in begun[share]]
        sizes = np.mean([(len(np.unique(run.cv.groups[one.train])), len(one.train)) for one in splits], axis=0)
        ends = share_interval(own.mean, own.influence, CROSS_VALIDATED)
        gain = simultaneous_differences([(scores[1.0], own)])[0] if share < 1 else (0.0, 0.0, 0.0)
        run.add("learning_curve", pd.DataFrame([(row, share, *sizes, "auc", own.mean, *ends, *gain)], columns=_COLUMNS))
