import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from dfu_ray.stats.intervals import holm
from dfu_ray.stats.metrics import measure, predictive_values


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
            "brier": metrics.brier_score_loss(y, p),
        }
    )


def test_holm():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005, 0.9])) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])


def test_predictive_values():
    values = predictive_values(np.array(0.9), np.array(0.8), 0.1)
    assert (values["ppv"], values["npv"]) == pytest.approx((9 / 27, 72 / 73))
