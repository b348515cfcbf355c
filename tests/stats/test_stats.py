import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm, t
from sklearn import metrics

from dfu_ray.data.folds import splits_of
from dfu_ray.stats.comparison import Scorer, prediction_columns
from dfu_ray.stats.intervals import corrected_interval, corrected_p, holm
from dfu_ray.stats.metrics import auc, measure, predictive_values


@given(st.integers(0, 10_000), st.sampled_from([(2, 0), (2, 1), (3, None), (5, None)]))
def test_metrics_equal_scikit_learns(seed, kind):
    classes, positive = kind
    rng = np.random.default_rng(seed)
    y = np.append(np.arange(classes), rng.integers(classes, size=20))
    p = rng.integers(1, 5, (len(y), classes)).astype(float)  # few values, so that there are ties
    p /= p.sum(axis=1, keepdims=True)
    called = p.argmax(axis=1)
    how = {"average": "macro"} if positive is None else {"pos_label": positive}
    specificities = [metrics.recall_score(y != one, called != one) for one in range(classes)]
    assert measure(y, called, p, positive) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(y, called),
            "sensitivity": metrics.recall_score(y, called, **how),
            "precision": metrics.precision_score(y, called, zero_division=0, **how),
            "specificity": np.mean(specificities) if positive is None else specificities[positive],
            "f1": metrics.f1_score(y, called, **how),
            "auc": metrics.roc_auc_score(y, p if positive is None else p[:, 1], multi_class="ovr"),
            "balanced_accuracy": metrics.balanced_accuracy_score(y, called),
            "mcc": metrics.matthews_corrcoef(y, called),
            "log_loss": metrics.log_loss(y, p),
        }
    )


def test_the_corrected_interval_covers_the_true_auc():
    """A nearest-mean classifier on Gaussian classes, whose true AUC is known for any direction that it learns."""
    rng, shift = np.random.default_rng(0), np.array([0.8, 0.5, 0.3] + [0] * 17)
    y, splits = np.arange(120) % 2, splits_of(np.arange(120) // 24)
    intervals, truths = [], []
    for _ in range(600):
        x, scores = rng.normal(size=(120, 20)) + y[:, None] * shift, []
        for split in splits:
            w = (2 * y[split.train] - 1) @ x[split.train]
            scores.append(auc(y[split.test] == 1, x[split.test] @ w))
            truths.append(norm.cdf(w @ shift / np.linalg.norm(w) / np.sqrt(2)))
        intervals.append(corrected_interval(np.array(scores)))
    low, high = np.array(intervals).T
    assert 0.93 <= np.mean((low <= np.mean(truths)) & (np.mean(truths) <= high)) <= 0.99


def test_the_paired_test_is_nadeau_and_bengios():
    d = np.array([0.02, 0.05, 0.01, 0.04, 0.03])
    assert corrected_p(d) == pytest.approx(2 * t.sf(d.mean() / np.sqrt((1 / 5 + 20 / 80) * d.var(ddof=1)), 4))
    assert corrected_p(np.zeros(5)) == 1


def test_holm():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005, 0.9])) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])


def test_predictive_values():
    values = predictive_values(np.array(0.9), np.array(0.8), 0.1)
    assert (values["ppv"], values["npv"]) == pytest.approx((9 / 27, 72 / 73))


def predictions(y, p, groups):
    columns = prediction_columns(["a", "b"], (p > 0.5).astype(int), np.column_stack([1 - p, p]))
    return pd.DataFrame({"label": np.array(["a", "b"])[y], "group": groups} | columns)


def test_the_bootstrap_draws_groups_so_copies_add_no_certainty():
    rng = np.random.default_rng(0)
    y = np.arange(80) % 2
    once = predictions(y, (0.4 + 0.2 * y + rng.normal(0, 0.15, 80)).clip(0.01, 0.99), np.arange(80))
    tables = [Scorer(["a", "b"], 1).outside("m", pd.concat([once] * copies)).set_index("metric") for copies in (1, 5)]
    pd.testing.assert_frame_equal(*tables)
    accuracy = tables[0].loc["accuracy"]
    assert accuracy["sd"] == pytest.approx(np.sqrt(accuracy["mean"] * (1 - accuracy["mean"]) / 80), rel=0.1)


def test_auc_is_never_pooled_over_folds():
    table = predictions(np.array([0, 1, 0, 1]), np.array([0.1, 0.2, 0.8, 0.9]), range(4)).assign(
        row="m", fold=[1, 1, 2, 2]
    )
    assert Scorer(["a", "b"], 1).by_fold(table)["auc"].tolist() == [1, 1]
