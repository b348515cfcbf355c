"""Our side of the benchmarks that need more than one public call."""

import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.inputs import Inputs
from dfu_ray.data.folds import OuterFold, Split, outer_folds
from dfu_ray.encoders.features import Features
from dfu_ray.engine.engine import Engine
from dfu_ray.engine.runner import Runner
from dfu_ray.fitting.catalogue import Catalogue
from dfu_ray.fitting.cross_validation import CrossValidation
from dfu_ray.search.effects import Contrast, effects_table, measured
from dfu_ray.search.rounds import Budget, Searches
from dfu_ray.search.space import SearchPlan
from dfu_ray.search.trials import Search
from dfu_ray.spec import SEARCHED, StudySpec
from dfu_ray.store.records import Records


def search(
    inputs: Inputs, plan: SearchPlan, nests: list[OuterFold], spec: StudySpec, contrasts: Sequence[Contrast] = ()
) -> float:
    """A study's searches and effects on cached embeddings, from starting Ray to stopping it.

    Returns the winners' outer accuracy or, if nothing is held out, the mean accuracy of all the trials.
    """
    y, outer = inputs.data["y"], [nest.split for nest in nests[:-1]]
    features: dict[Any, Features] = {
        name: Features.of_tokens(name, x[:, None]) for name, x in inputs.data.items() if x.ndim == 2
    }
    with tempfile.TemporaryDirectory() as folder, Engine("local", None, 1, verbose=False) as engine:
        runner = Runner(engine, Records(Path(folder)))
        cv = CrossValidation(runner.fetch, features.__getitem__, y, inputs.data["groups"], Catalogue(spec), 0)
        effects = [
            [runner.begin(partial(measured, cv, nests[:-1], one)) for _, one in own.recipes] for own in contrasts
        ]
        searches = [Search(SEARCHED, plan, nest, spec) for nest in nests]
        Searches(searches, Budget(spec.trials), cv, runner, lambda trial: None).run()
        effects_table([(own, list(map(engine.wait, found))) for own, found in zip(contrasts, effects, strict=True)])
        if outer:
            outcomes = runner.map(lambda one: cv.outcome(one.winners(cv)[SEARCHED], one.fold), searches)
            calls = [(outcome.predicted, split) for outcome, split in zip(outcomes, outer, strict=False)]
        else:
            calls = [
                (cv.logits(one.recipe, split).argmax(1), split) for one in searches[0].told for split in nests[0].inner
            ]
    return float(np.mean([(predicted == y[split.test]).mean() for predicted, split in calls]))


def given_recipes(inputs: Inputs, recipes: list[dict[str, Any]]) -> float:
    table = pd.DataFrame(recipes)
    space: Any = {name: values.dropna().unique().tolist() for name, values in table.items()}
    nest = OuterFold("folds", Split(*inputs.nests[-1][0]), [Split(*split) for split in inputs.outer])
    # In a single round, nothing is pruned.
    return search(
        inputs, SearchPlan(space, recipes, "random"), [nest], StudySpec(trials=len(recipes), round_size=len(recipes))
    )


def default_search(inputs: Inputs) -> float:
    plan, contrasts = inputs.default_plan()
    nests = outer_folds(inputs.data["y"], inputs.data["groups"], inputs.data["folds"], None, 0)
    return search(inputs, plan, nests, StudySpec(), contrasts)
