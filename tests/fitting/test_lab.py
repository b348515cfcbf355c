from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from dfu_ray.data.folds import deal, nests_of
from dfu_ray.encoders.features import Features
from dfu_ray.fitting.calibration import calibrate, threshold_for
from dfu_ray.fitting.lab import Lab
from dfu_ray.fitting.pipeline import oversampler
from dfu_ray.fitting.predictor import Predictor
from dfu_ray.spec import HEADS, SELECTORS, Recipe
from tests.samples import QUICK

SETTINGS = QUICK | {"concrete.max_steps": 20, "variational.max_steps": 20, "forest.trees": 10}
Y = (np.arange(60) % 4 == 0).astype(np.int64)
X = np.random.default_rng(0).normal(size=(60, 10)) + Y[:, None] * np.eye(10)[2] * 3
NESTS = nests_of(Y, np.arange(60), deal(Y, np.arange(60), 3, 0), 2, 0)


def lab_of(x, y=Y, tokens=None, **settings):
    store, ran = {}, Counter()

    def fetch(job):
        if job.key not in store:
            store[job.key] = job.call(*(cargo.load() for cargo in job.cargo))
            ran[job.key.partition("/")[0]] += 1
        return store[job.key]

    features = Features.of(pd.DataFrame(x)) if tokens is None else Features(x, list(range(10)), tokens)
    return Lab(fetch, lambda encoder: features, y, 0, **settings), ran


@pytest.mark.parametrize("selector", ["none", *SELECTORS])
def test_held_out_rows_influence_nothing_that_scores_them(selector):
    recipe, nest = Recipe(prune=0.9, selector=selector, top_k=4, smote=True, settings=SETTINGS), NESTS[0]
    x, y = X.copy(), Y.copy()
    x[nest.outer.test[1:]] *= 50
    y[nest.outer.test] = 1 - y[nest.outer.test]
    first, second = (lab_of(*data, positive=1, sensitivity=0.9)[0].outcome([recipe], nest) for data in ((X, Y), (x, y)))
    np.testing.assert_allclose(first.p[0], second.p[0], rtol=1e-10)
    assert (first.calibrations, first.threshold) == (second.calibrations, second.threshold)


@pytest.mark.parametrize("selector", SELECTORS)
def test_a_new_threshold_or_head_refits_no_selector(selector):
    lab, ran = lab_of(X)
    recipe = Recipe(selector=selector, threshold=0.9, head="logistic", settings=SETTINGS)
    lab.fit(recipe, NESTS[0].outer)
    rankings = ran["ranking"]
    for change in ({"threshold": 0.2}, {"top_k": 3}, {"head": "svm"}, {"smote": True}):
        lab.fit(recipe.but(**change), NESTS[0].outer)
    assert ran["ranking"] == rankings and ran["fit"] >= 3


@pytest.mark.parametrize("head", HEADS)
def test_empty_cells_and_constant_columns_are_harmless(head):
    x = X.copy()
    x[::5, 2], x[:, 0], x[:, 1] = np.nan, 7, np.nan
    recipe = Recipe(head=head, prune=0.95, selector="lasso", smote=True, settings={"ckb.width": 64})
    assert (lab_of(x)[0].outcome([recipe], NESTS[0]).predicted == Y[NESTS[0].outer.test]).mean() >= 0.75


def test_a_column_keeps_its_token_through_selection():
    lab, _ = lab_of(X, tokens=np.arange(10) // 5)
    recipe, everything = Recipe(selector="forest", top_k=7, settings=SETTINGS), NESTS[-1].outer
    assert Predictor.restore(lab.fit(recipe, everything)).head.tokens == (lab.columns(recipe, everything) // 5).tolist()


@pytest.mark.parametrize("minority", [1, 2, 5])
def test_smote_copes_with_few_minority_rows(minority):
    y = (np.arange(60) < minority).astype(int)
    assert np.bincount(oversampler(y, 0).fit_resample(X, y)[1]).tolist() == [60 - minority] * 2


def test_calibration_recovers_the_true_probabilities():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(6000, 3)) * 0.2
    truth = softmax(8 * logits + [1, 0, -1], axis=1)
    y = (rng.random((6000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    assert np.abs(calibrate(logits, y, True)(logits) - truth).mean() < 0.01
    assert (calibrate(logits, y, False)(logits).argmax(axis=1) == logits.argmax(axis=1)).all()


def test_the_threshold_gives_the_sensitivity_on_new_positives():
    rng = np.random.default_rng(0)
    reached = [1 - threshold_for(0.95, rng.random(50)) for _ in range(2000)]
    assert 0.95 <= np.mean(reached) <= 0.97


def test_balanced_calibration_is_for_equally_common_classes_and_leaves_the_score_alone():
    lab, nest, plain = lab_of(X)[0], NESTS[0], Recipe(head="logistic")
    usual, balanced = (lab.outcome([one], nest).p for one in (plain, plain.but(calibration="balanced")))
    reweighed = usual / np.bincount(Y[nest.outer.train])
    np.testing.assert_allclose(balanced, reweighed / reweighed.sum(axis=1, keepdims=True))
    assert lab.score(plain, nest.inner) == lab.score(plain.but(calibration="balanced"), nest.inner)


def test_an_ensemble_takes_the_best_recipe_then_those_that_add_to_it():
    # Each of two columns tells half of the positives.
    x = np.random.default_rng(0).normal(size=(60, 3)) + 9 * np.eye(8)[np.arange(60) % 8][:, [0, 4, 1]] * [1, 1, 0]
    lab, splits = lab_of(x)[0], NESTS[-1].inner
    lab.features(None).names[:] = "abc"
    first, second, noise = (Recipe(head="logistic", columns=name) for name in "abc")
    best, other = sorted([first, second], key=lambda recipe: lab.score(recipe, splits))
    assert lab.ensemble([noise, first, second], splits, 1) == [best]
    assert lab.ensemble([noise, first, second], splits, 3) == [best, other]
    assert lab.ensemble([best, best, noise], splits, 3) == [best]
