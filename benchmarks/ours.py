"""Our side of the benchmarks that need more than one public call."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.inputs import Inputs
from dfu_ray.data.folds import OuterFold, Split
from dfu_ray.encoders.features import Features
from dfu_ray.engine.engine import Engine
from dfu_ray.engine.runner import Runner
from dfu_ray.fitting.catalogue import Catalogue
from dfu_ray.fitting.cross_validation import CrossValidation
from dfu_ray.search.rounds import Search, Searches
from dfu_ray.search.space import SearchPlan
from dfu_ray.spec import StudySpec
from dfu_ray.store.records import Records


def search(inputs: Inputs, plan: SearchPlan, nests: list[OuterFold], spec: StudySpec) -> float:
    """A study's searches on cached embeddings, from starting Ray to stopping it.

    Returns the winners' outer accuracy or, if nothing is held out, the mean accuracy of all the trials.
    """
    y = inputs.data["y"]
    features: dict[Any, Features] = {
        name: Features.of_tokens(name, x[:, None]) for name, x in inputs.data.items() if name != "y"
    }
    with tempfile.TemporaryDirectory() as folder, Engine("local", None, 1, verbose=False) as engine:
        runner = Runner(engine, Records(Path(folder)))
        cv = CrossValidation(runner.fetch, features.__getitem__, y, Catalogue(spec), 0)
        searches = [Search("searched", plan, nest, spec) for nest in nests]
        Searches(searches, cv, runner, lambda trial: None).run()
        if len(nests) > 1:
            outcomes = runner.map(lambda one: cv.outcome(one.best(cv), one.fold), searches)
            calls = [(outcome.predicted, nest.split) for outcome, nest in zip(outcomes[:-1], nests, strict=False)]
        else:
            fits = [(cv.fit(trial.recipe, split), split) for trial in searches[0].told for split in nests[0].inner]
            calls = [(fit.arrays["logits"].argmax(1), split) for fit, split in fits]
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
    nests = [
        OuterFold(str(at), Split(*outer), [Split(*one) for one in inner])
        for at, (outer, inner) in enumerate(inputs.nests)
    ]
    return search(inputs, inputs.default_plan(), nests, StudySpec())
