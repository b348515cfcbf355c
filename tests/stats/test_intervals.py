import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest, norm

from dfu_ray.report.cells import with_interval
from dfu_ray.stats.comparison import Scorer, paired_tests, prediction_columns
from dfu_ray.stats.influence import Design, influences
from dfu_ray.stats.intervals import CROSS_VALIDATED, interval, paired_test
from dfu_ray.stats.metrics import auc, measure

SCORER = Scorer(["a", "b"], 1)


def predictions(y, p, groups, **more):
    columns = prediction_columns(["a", "b"], (p > 0.5).astype(int), np.column_stack([1 - p, p]))
    return pd.DataFrame({"label": np.array(["a", "b"])[y], "group": groups} | columns | more)


def patients(rng, count, share):
    """One to three samples of each."""
    groups = np.repeat(np.arange(count), rng.integers(1, 4, count))
    return groups, (groups < count * share).astype(int)


def nearest_mean(rng, groups, y, folds, shift, unsteady=0):
    """Held-out scores on Gaussian classes, and each fold's model's true AUC, sensitivity and specificity."""
    x = 0.8 * rng.normal(size=(len(y), len(shift)))[groups] + 0.6 * rng.normal(size=(len(y), len(shift)))
    x, scores, truths = x + y[:, None] * shift, np.zeros(len(y)), []
    for fold in np.unique(folds):
        ill, well = (x[(folds != fold) & (y == side)].mean(axis=0) for side in (1, 0))
        w = ill - well + unsteady * rng.normal(size=len(shift))
        w /= np.linalg.norm(w)
        cut = w @ (ill + well) / 2
        scores[folds == fold] = x[folds == fold] @ w - cut
        truths.append(norm.cdf([w @ shift / np.sqrt(2), w @ shift - cut, cut]))
    return scores, np.mean(truths, axis=0)


@pytest.mark.parametrize(
    ("count", "share", "fold_count", "distance"),
    [(60, 0.5, 5, 1), (160, 0.75, 5, 2.4), (100, 0.3, 2, 1.5), (120, 0.5, 5, 0)],
)
def test_intervals_cover_and_are_steady(count, share, fold_count, distance):
    rng, ends, truths, spreads = np.random.default_rng(0), [], [], []
    names = ("auc", "sensitivity", "accuracy")
    for _ in range(400):
        groups, y = patients(rng, count, share)
        folds = groups % fold_count
        scores, (area, sensitivity, specificity) = nearest_mean(rng, groups, y, folds, np.full(16, distance / 4))
        arrays = y, (scores > 0).astype(int), norm.cdf(np.column_stack([-scores, scores]))
        by_fold = [measure(*(one[folds == fold] for one in arrays), 1) for fold in range(fold_count)]
        by_fold, swayed = (
            np.array([[one[name] for name in names] for one in by_fold]),
            influences(Design(groups, folds), *arrays, 1),
        )
        ends.append(
            [
                interval(name, mean, swayed[name], CROSS_VALIDATED)
                for name, mean in zip(names, by_fold.mean(axis=0), strict=True)
            ]
        )
        truths.append([area, sensitivity, share * sensitivity + (1 - share) * specificity])
        spreads.append(by_fold.std(axis=0))
    (low, high), truth = np.moveaxis(ends, 2, 0), np.mean(truths, axis=0)
    assert (((low <= truth) & (truth <= high)).mean(axis=0) >= 0.93).all() and (high > low).all()
    # The width of an interval from the folds' own spread varies as that spread does.
    ours, from_folds = (np.std(one, axis=0) / np.mean(one, axis=0) for one in (high - low, spreads))
    assert (ours <= from_folds / 2).all()


@pytest.mark.parametrize(("count", "distance", "unsteady"), [(60, 1, 0), (200, 0, 0), (600, 1, 0.3)])
def test_the_paired_test_keeps_its_size_and_finds_a_real_gain(count, distance, unsteady):
    rng = np.random.default_rng(0)

    def p_value(gain):
        groups, y = patients(rng, count, 0.5)
        folds, areas, swayed = groups % 5, [], []
        for shift in (distance, distance + gain):
            scores, _ = nearest_mean(rng, groups, y, folds, np.full(16, shift / 4), unsteady)
            areas.append([auc(y[folds == fold] == 1, scores[folds == fold]) for fold in range(5)])
            swayed.append(Design(groups, folds).of_auc(y[:, None] == 1, scores[:, None]))
        return paired_test(np.subtract(*areas), swayed[0] - swayed[1])[2]

    assert np.mean([p_value(0) < 0.05 for _ in range(300)]) <= 0.06
    assert np.mean([p_value(2) < 0.05 for _ in range(30)]) > 0.7


@pytest.mark.parametrize("positive", [1, None])
def test_each_metrics_variance_is_that_of_a_bootstrap(positive):
    rng, classes = np.random.default_rng(0), 2 if positive else 3
    y = rng.integers(classes, size=500)
    p = np.exp(rng.normal(size=(500, classes)) + 1.2 * np.eye(classes)[y])
    arrays = y, p.argmax(axis=1), p / p.sum(axis=1, keepdims=True)
    draws = pd.DataFrame([measure(*(one[at] for one in arrays), positive) for at in rng.integers(500, size=(800, 500))])
    ours = {name: np.sqrt(one.variance) for name, one in influences(Design(np.arange(500)), *arrays, positive).items()}
    assert ours == pytest.approx(draws.std().to_dict(), rel=0.1)


@pytest.mark.parametrize("right", [30, 24])
def test_an_outside_set_gets_wilsons_interval_and_copies_add_no_certainty(right):
    y = np.arange(30) % 2
    once = predictions(y, np.where(np.arange(30) < right, y, 1 - y) * 0.8 + 0.1, np.arange(30))
    summary, copied = (SCORER.score(pd.concat([once] * copies)).summary for copies in (1, 5))
    pd.testing.assert_frame_equal(summary, copied)
    wilson = binomtest(right, 30).proportion_ci(method="wilson")
    assert tuple(summary.loc["accuracy", ["ci_low", "ci_high"]]) == pytest.approx(tuple(wilson))


@given(st.integers(0, 10_000), st.sampled_from([0, 0.2, 5]), st.sampled_from([-9, 0, 9]), st.booleans())
def test_every_interval_has_width_and_holds_its_estimate(seed, signal, bias, crossed):
    y = np.arange(24) % 2
    p = (0.5 + signal * (y - 0.5) + bias + np.random.default_rng(seed).normal(0, 0.1, 24)).clip(0, 1)
    table = predictions(y, p, np.arange(24), **({"fold": np.arange(24) // 12} if crossed else {}))
    for _, line in (
        Scorer(["a", "b"], 1, 0.1).score(table).summary.drop(["calibration_slope", "calibration_intercept"]).iterrows()
    ):
        assert line["ci_low"] <= line["mean"] <= line["ci_high"] and line["ci_low"] < line["ci_high"]


def test_two_folds_give_a_usable_interval_and_equal_rows_one_with_width():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    folds = np.arange(200) // 100
    scores = SCORER.score(predictions(y, norm.cdf(rng.normal((y - 0.5) * (1 + folds))), np.arange(200), fold=folds))
    assert np.ptp(scores.summary.loc["auc", ["ci_low", "ci_high"]]) < 0.2
    (test,) = paired_tests({"a": scores, "b": scores}, ["a"], "b", "auc").itertuples()
    assert test.ci_low < 0 < test.ci_high and test.p == 1


def test_predictive_values_follow_from_the_rates_that_are_shown():
    y, folds = np.arange(100) % 2, np.arange(100) // 20
    called = np.where(np.isin(np.arange(100), [0, 2, 4, 6, 8, 21, 43]), 1 - y, y)
    means = Scorer(["a", "b"], 1, 0.1).score(predictions(y, called, np.arange(100), fold=folds)).summary["mean"]
    assert means[["sensitivity", "specificity"]].tolist() == pytest.approx([0.96, 0.9])
    assert means[["ppv", "npv"]].tolist() == pytest.approx([0.096 / 0.186, 0.81 / 0.814])


def test_a_shown_interval_holds_its_estimate():
    assert str(with_interval({"mean": 0.9991, "ci_low": 0.9968, "ci_high": 0.9999})) == "0.999 (0.996 to 1.000)"


def test_auc_is_never_pooled_over_folds():
    table = predictions(np.array([0, 1, 0, 1]), np.array([0.1, 0.2, 0.8, 0.9]), range(4), fold=[1, 1, 2, 2])
    assert SCORER.score(table).summary.loc["auc", "mean"] == 1
