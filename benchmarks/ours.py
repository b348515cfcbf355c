"""Our side of the benchmarks that need more than one public call."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.inputs import Inputs
from dfu_ray.data.folds import Nest, Split
from dfu_ray.encoders.features import Features
from dfu_ray.engine.engine import Engine
from dfu_ray.fitting.lab import Lab
from dfu_ray.spec import StudySpec
from dfu_ray.store.records import Records
from dfu_ray.study.runner import Runner
from dfu_ray.study.search import Search, Searches
from dfu_ray.study.space import SearchPlan


def search(inputs: Inputs, plan: SearchPlan, nests: list[Nest], spec: StudySpec) -> float:
    """A study's searches on cached embeddings, from starting Ray to stopping it.

    Returns the winners' outer accuracy or, if nothing is held out, the mean accuracy of all the trials.
    """
    y = inputs.data["y"]
    features: dict[Any, Features] = {
        name: Features.of_tokens(name, x[:, None]) for name, x in inputs.data.items() if name != "y"
    }
    with tempfile.TemporaryDirectory() as folder, Engine("local", None, 1, verbose=False) as engine:
        runner = Runner(engine, Records(Path(folder)))
        lab = Lab(runner.fetch, features.__getitem__, y, 0)
        searches = [Search("searched", plan, nest, spec) for nest in nests]
        Searches(searches, lab, runner, lambda trial: None).run()
        if len(nests) > 1:
            outcomes = runner.map(lambda one: lab.outcome(one.best(lab), one.nest), searches)
            calls = [(outcome.predicted, nest.outer) for outcome, nest in zip(outcomes[:-1], nests, strict=False)]
        else:
            fits = [(lab.fit(trial.recipe, split), split) for trial in searches[0].told for split in nests[0].inner]
            calls = [(fit.arrays["logits"].argmax(1), split) for fit, split in fits]
    return float(np.mean([(predicted == y[split.test]).mean() for predicted, split in calls]))


def given_recipes(inputs: Inputs, recipes: list[dict[str, Any]]) -> float:
    table = pd.DataFrame(recipes)
    space: Any = {name: values.dropna().unique().tolist() for name, values in table.items()}
    nest = Nest("folds", Split(*inputs.nests[-1][0]), [Split(*split) for split in inputs.outer])
    # In a single round, nothing is pruned.
    return search(
        inputs, SearchPlan(space, recipes, "random"), [nest], StudySpec(trials=len(recipes), round_size=len(recipes))
    )


def default_search(inputs: Inputs) -> float:
    nests = [
        Nest(str(at), Split(*outer), [Split(*one) for one in inner]) for at, (outer, inner) in enumerate(inputs.nests)
    ]
    return search(inputs, inputs.default_plan(), nests, StudySpec())
