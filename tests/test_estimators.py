import doctest
from importlib import import_module

import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from dfu_ray.fitting.predictor import make
from dfu_ray.spec import HEADS, SELECTORS

SMALL = {"width": 16, "lr": 0.02, "bank_size": 3, "max_steps": 8, "trees": 5}


@pytest.fixture(autouse=True)
def small_forests(monkeypatch):
    from sklearn.ensemble import RandomForestClassifier

    monkeypatch.setattr(
        "dfu_ray.selectors.forest.RandomForestClassifier", lambda trees, **rest: RandomForestClassifier(5, **rest)
    )


@parametrize_with_checks([make(name, {}, **SMALL) for name in HEADS | SELECTORS])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("module", ["spec", "heads.ckb", "selectors.concrete"])
def test_the_docstrings_examples(module):
    results = doctest.testmod(import_module(f"dfu_ray.{module}"))
    assert results.attempted and not results.failed
