"""The effect of a setting: recipes that differ in it alone, on the outer folds.

The recipes and the reference are fixed before any fit, and no search sees their scores. Trials could not answer this,
since a search changes several settings at once.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dfu_ray.data.folds import OuterFold
from dfu_ray.fitting.catalogue import Catalogue
from dfu_ray.fitting.cross_validation import CrossValidation
from dfu_ray.jobs import JobFailed, each
from dfu_ray.registry import CONSENSUS_OF
from dfu_ray.search.space import Settings, choices_of, completed, is_varied, levels_of
from dfu_ray.search.starts import Origin
from dfu_ray.spec import Range, Recipe
from dfu_ray.stats.effects import AucScores, auc_scores, simultaneous_differences
from dfu_ray.store.results import as_cell

#: What every default study answers.
QUESTIONS = ("ckb.bank_size", "encoder", "threshold")
_CUTS = ("threshold", "top_k")


@dataclass(frozen=True)
class Contrast:
    """A recipe for each value of a setting, the first being the reference. `series` is its pooling or its selector."""

    setting: str
    series: str
    context: str
    recipes: list[tuple[Any, Recipe]]


def _enabling(origin: Origin, name: str) -> Settings:
    """What a recipe needs for the setting to have a say."""
    space, owner = origin.space, name.rpartition(".")[0]
    needs = dict(space[name].when) if isinstance(space[name], Range) else {}
    if name.startswith("finetune_"):
        needs.setdefault("finetune", max(choices_of(space, "finetune")))
    if owner in choices_of(space, "head"):
        return {"head": owner} | needs
    if owner:
        in_consensus = owner in CONSENSUS_OF and owner not in choices_of(space, "selector")
        return {"selector": "consensus" if in_consensus else owner} | needs
    return needs


def _series(origin: Origin, name: str, catalogue: Catalogue) -> dict[str, Settings]:
    if name in _CUTS:
        selectors = filter(catalogue.ranks, choices_of(origin.space, "selector"))
        needed = _enabling(origin, name).get("selector")
        return {one: {"selector": one} for one in selectors if needed in (None, one)}
    if name.endswith(".bank_size") and (pooling := name.replace("bank_size", "pooling")) in origin.space:
        return {one: {pooling: one} for one in levels_of(origin.space[pooling])}
    return {"": {}}


def _contrasts(origin: Origin, name: str, catalogue: Catalogue) -> Iterator[Contrast]:
    space, values = origin.space, levels_of(origin.space[name])
    if name in ("encoder", "head", "selector"):
        values = sorted(values, key=lambda value: value != origin.settings.get(name))
    for series, own in _series(origin, name, catalogue).items():
        held = origin.settings | {"encoder": origin.light} | _enabling(origin, name) | own
        changes = [(value, {name: value}) for value in values]
        if name in _CUTS:
            changes.insert(0, ("none", {"selector": "none"}))
        recipes = [(value, Recipe(**completed(space, held | change))) for value, change in changes]
        fixed = {other: one for other, one in completed(space, held).items() if other != name}
        context = ", ".join(f"{other} {as_cell(one)}" for other, one in fixed.items())
        yield Contrast(name, series, context, recipes)


def contrasts(origin: Origin, settings: Sequence[str], catalogue: Catalogue) -> list[Contrast]:
    """For each of the `settings` that the space varies."""
    varied = [name for name in settings if name in origin.space and is_varied(origin.space[name])]
    if any(cut in varied for cut in _CUTS) and all(
        one == "none" or catalogue.ranks(one) for one in choices_of(origin.space, "selector")
    ):
        varied = [name for name in varied if name != "selector"]
    return [contrast for name in varied for contrast in _contrasts(origin, name, catalogue)]


def auc_over(cv: CrossValidation, folds: Sequence[OuterFold], scores: Sequence[np.ndarray]) -> AucScores:
    y, groups = ([values[fold.split.test] for fold in folds] for values in (cv.y, cv.groups))
    return auc_scores(scores, y, groups, folds[-1].repeat)


def measured(cv: CrossValidation, folds: Sequence[OuterFold], recipe: Recipe) -> tuple[AucScores, float] | None:
    """The recipe's held-out AUC, and the mean number of features that its head gets. None if a fit fails."""

    def scores(fold: OuterFold) -> np.ndarray:
        # No temperature changes the order of a class's lead over its nearest rival, so none is fitted.
        logits = (
            np.log(cv.outcome([recipe], fold).p.clip(1e-300)) if recipe.covariates else cv.logits(recipe, fold.split)
        )
        second, first = np.sort(logits, axis=1)[:, -2:, None].transpose(1, 0, 2)
        return logits - np.where(logits == first, second, first)

    try:
        return auc_over(cv, folds, each(scores, folds)), float(
            np.mean([len(cv.columns(recipe, one.split)) for one in folds])
        )
    except JobFailed:
        return None


def effects_table(found: Sequence[tuple[Contrast, Sequence[tuple[AucScores, float] | None]]]) -> pd.DataFrame:
    """The intervals hold for all the values of one setting at once."""
    lines, pairs = [], []
    for contrast, results in found:
        if (reference := results[0]) is None or not any(results[1:]):
            continue
        for (value, _), result in zip(contrast.recipes, results, strict=True):
            if result:
                pairs.append((result[0], reference[0]))
                line = {"setting": contrast.setting, "value": str(value), "context": contrast.context, "metric": "auc"}
                rest = {"features": result[1], "series": contrast.series, "reference": result is reference}
                lines.append(line | {"mean": result[0].mean, "difference": 0.0, "ci_low": 0.0, "ci_high": 0.0} | rest)
    table = pd.DataFrame(lines)
    for _, own in table[~table["reference"]].groupby("setting") if lines else ():
        table.loc[own.index, ["difference", "ci_low", "ci_high"]] = simultaneous_differences(
            [pairs[at] for at in own.index]
        )
    return table
