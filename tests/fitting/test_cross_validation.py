from collections import Counter

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from dfu_ray.data.folds import assign_folds, outer_folds
from dfu_ray.encoders.features import Features
from dfu_ray.fitting.calibration import calibrate, threshold_for
from dfu_ray.fitting.catalogue import Catalogue
from dfu_ray.fitting.cross_validation import CrossValidation
from dfu_ray.fitting.pipeline import oversampler
from dfu_ray.fitting.predictor import Predictor
from dfu_ray.registry import HEADS, SELECTORS
from dfu_ray.spec import Recipe, StudySpec
from tests.samples import quick

SETTINGS = quick("ckb", "mlp", "consensus")
Y = (np.arange(60) % 4 == 0).astype(np.int64)
X = np.random.default_rng(0).normal(size=(60, 10)) + Y[:, None] * np.eye(10)[2] * 3
FOLDS = outer_folds(Y, np.arange(60), assign_folds(Y, np.arange(60), 3, 0), 2, 0)


def cv_of(x, y=Y, tokens=None, **settings):
    store, ran = {}, Counter()

    def fetch(job):
        if job.key not in store:
            store[job.key] = job.call(*(given.load() for given in job.inputs))
            ran[job.key.partition("/")[0]] += 1
        return store[job.key]

    features = Features.of(pd.DataFrame(x)) if tokens is None else Features(x, list(range(10)), tokens)
    return CrossValidation(
        fetch, lambda encoder: features, y, np.arange(60), Catalogue(StudySpec()), 0, **settings
    ), ran


@pytest.mark.parametrize("selector", ["none", *SELECTORS])
def test_held_out_rows_influence_nothing_that_scores_them(selector):
    recipe, fold = Recipe(prune=0.9, selector=selector, top_k=4, smote=True, settings=SETTINGS), FOLDS[0]
    x, y = X.copy(), Y.copy()
    x[fold.split.test[1:]] *= 50
    y[fold.split.test] = 1 - y[fold.split.test]
    first, second = (cv_of(*data, positive=1, sensitivity=0.9)[0].outcome([recipe], fold) for data in ((X, Y), (x, y)))
    np.testing.assert_allclose(first.p[0], second.p[0], rtol=1e-10)
    assert (first.calibrations, first.threshold) == (second.calibrations, second.threshold)


@pytest.mark.parametrize("selector", SELECTORS)
def test_a_new_threshold_or_head_refits_no_selector(selector):
    cv, ran = cv_of(X)
    recipe = Recipe(selector=selector, threshold=0.9, head="logistic", settings=SETTINGS)
    cv.fit(recipe, FOLDS[0].split)
    rankings = ran["ranking"]
    for change in ({"threshold": 0.2}, {"top_k": 3}, {"head": "svm"}, {"smote": True}):
        cv.fit(recipe.but(**change), FOLDS[0].split)
    assert ran["ranking"] == rankings and ran["fit"] >= 3


@pytest.mark.parametrize("head", HEADS)
def test_empty_cells_and_constant_columns_are_harmless(head):
    x = X.copy()
    x[::5, 2], x[:, 0], x[:, 1] = np.nan, 7, np.nan
    recipe = Recipe(head=head, prune=0.95, selector="lasso", smote=True, settings={"ckb.width": 64})
    assert (cv_of(x)[0].outcome([recipe], FOLDS[0]).predicted == Y[FOLDS[0].split.test]).mean() >= 0.75


def test_a_column_keeps_its_token_through_selection():
    cv, _ = cv_of(X, tokens=np.arange(10) // 5)
    recipe, everything = Recipe(selector="forest", top_k=7, settings=SETTINGS), FOLDS[-1].split
    assert Predictor.restore(cv.fit(recipe, everything)).head.tokens == (cv.columns(recipe, everything) // 5).tolist()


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
    cv, fold, plain = cv_of(X)[0], FOLDS[0], Recipe(head="logistic")
    usual, balanced = (cv.outcome([one], fold).p for one in (plain, plain.but(calibration="balanced")))
    reweighed = usual / np.bincount(Y[fold.split.train])
    np.testing.assert_allclose(balanced, reweighed / reweighed.sum(axis=1, keepdims=True))
    assert cv.score(plain, fold.inner) == cv.score(plain.but(calibration="balanced"), fold.inner)


def test_an_ensemble_takes_the_best_recipe_then_those_that_add_to_it():
    # Each of two columns tells half of the positives.
    x = np.random.default_rng(0).normal(size=(60, 3)) + 9 * np.eye(8)[np.arange(60) % 8][:, [0, 4, 1]] * [1, 1, 0]
    cv, splits = cv_of(x)[0], FOLDS[-1].inner
    cv.features(None).names[:] = "abc"
    first, second, noise = (Recipe(head="logistic", columns=name) for name in "abc")
    best, other = sorted([first, second], key=lambda recipe: cv.score(recipe, splits))
    assert cv.ensemble([noise, first, second], splits, 1) == [best]
    assert cv.ensemble([noise, first, second], splits, 3) == [best, other]
    assert cv.ensemble([best, best, noise], splits, 3) == [best]
