import doctest
from importlib import import_module

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from dfu_ray.registry import HEADS, SELECTORS, estimator_class

SMALL = {"width": 16, "lr": 0.02, "bank_size": 3, "max_steps": 8, "trees": 5}


@pytest.fixture(autouse=True)
def small_forests(monkeypatch):
    from sklearn.ensemble import RandomForestClassifier

    monkeypatch.setattr(
        "dfu_ray.selectors.forest.RandomForestClassifier", lambda trees, **rest: RandomForestClassifier(5, **rest)
    )


def small(name):
    estimator = estimator_class(name)()
    return estimator.set_params(**{one: value for one, value in SMALL.items() if one in estimator.get_params()})


@parametrize_with_checks([small(name) for name in HEADS | SELECTORS])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("module", ["spec", "heads.ckb", "selectors.concrete"])
def test_the_docstrings_examples(module):
    results = doctest.testmod(import_module(f"dfu_ray.{module}"))
    assert results.attempted and not results.failed
