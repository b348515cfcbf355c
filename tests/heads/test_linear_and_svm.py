import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

from dfu_ray.heads import svm
from dfu_ray.heads.logistic import LogisticClassifier


@pytest.fixture(params=[2, 3])
def problem(request):
    return make_classification(90, 8, n_informative=5, n_classes=request.param, random_state=0)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("precompute_rows", [0, 1000])
def test_the_svm_scores_as_scikit_learns(problem, kernel, precompute_rows, monkeypatch):
    monkeypatch.setattr(svm, "_PRECOMPUTE_ROWS", precompute_rows)
    ours = svm.SVMClassifier(2.0, kernel, relative_gamma=0.8).fit(*problem)
    theirs = OneVsRestClassifier(SVC(C=2.0, kernel=kernel, gamma=0.1)).fit(*problem)
    np.testing.assert_allclose(ours.decision_function(problem[0]), theirs.decision_function(problem[0]), atol=0.02)


def test_logistic_probabilities_are_scikit_learns(problem):
    theirs = LogisticRegression(C=0.5).fit(*problem).predict_proba(problem[0])
    np.testing.assert_allclose(LogisticClassifier(0.5).fit(*problem).predict_proba(problem[0]), theirs)


def test_max_rows_bounds_the_svm_and_keeps_every_class():
    X, y = np.random.default_rng(0).normal(size=(300, 4)), np.repeat([0, 1, 2], [200, 99, 1])
    first, again = (svm.SVMClassifier(max_rows=30, random_state=0).fit(X + 5 * y[:, None], y) for _ in range(2))
    assert len(first.state_["support_vectors"]) <= 30 and first.score(X + 5 * y[:, None], y) > 0.95
    np.testing.assert_array_equal(first.logits(X), again.logits(X))
