from itertools import pairwise

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import logit
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from dfu_ray import (
    ConcreteDropoutSelector,
    ConsensusSelector,
    CorrelationSelector,
    LassoSelector,
    VariationalDropoutSelector,
)
from dfu_ray.registry import estimator_class
from dfu_ray.selectors.base import ranks_of
from dfu_ray.selectors.concrete import ConcreteGate
from dfu_ray.selectors.consensus import consensus_scores
from dfu_ray.selectors.correlation import single_feature_auc
from dfu_ray.selectors.variational import kl_divergence
from dfu_ray.spec import SELECTORS

PLANTED = {3, 17, 26}


def planted(seed):
    """The class depends on products of three columns among 50, so no column has a linear effect."""
    x = np.random.default_rng(seed).normal(size=(1000, 50))
    a, b, c = x[:, list(PLANTED)].T
    return x, a * b + b * c + a * c > -0.2


@pytest.mark.parametrize("seed", [0, 1])
def test_the_dropout_selectors_find_a_non_linear_signal_that_lasso_misses(seed):
    def top(selector):
        return set(selector(top_k=3, random_state=seed).fit(*planted(seed)).get_support(indices=True))

    assert top(ConcreteDropoutSelector) == top(VariationalDropoutSelector) == PLANTED
    assert len(top(LassoSelector) & PLANTED) <= 1


def test_the_kl_term_matches_numerical_integration():
    def integral(log_alpha):
        """-log(α) / 2 + E log|ε|, for ε ~ N(1, α): the KL divergence, up to a constant."""
        sd = np.exp(log_alpha / 2)
        expectation = quad(
            lambda z: norm.pdf(z) * np.log(abs(1 + sd * z)), -12, 12, points=[max(-1 / sd, -11)], limit=200
        )
        return -log_alpha / 2 + expectation[0]

    grid = np.linspace(-8, 8, 33)
    # The constant makes the divergence vanish as α grows, where the integral tends to E log|N(0, 1)|.
    exact = np.array([integral(one) for one in grid]) + (np.euler_gamma + np.log(2)) / 2
    np.testing.assert_allclose(kl_divergence(grid)[0], exact, atol=0.01)


def test_the_concrete_gate_drops_with_probability_rho():
    gate = ConcreteGate(3)
    gate.values[:] = logit([0.1, 0.5, 0.9])
    dropped = (gate.draw(np.random.default_rng(0), (20_000, 3)) < 0.5).mean(axis=0)
    np.testing.assert_allclose(dropped, [0.1, 0.5, 0.9], atol=0.015)


@pytest.mark.parametrize("name", SELECTORS)
def test_a_higher_threshold_keeps_more_and_the_best_feature_always_stays(name):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(90, 12))
    selector, quick = estimator_class(name)(), {"max_steps": 100, "trees": 20, "random_state": 0}
    selector.set_params(**{one: quick[one] for one in quick.keys() & selector.get_params()}).fit(
        x, np.digitize(x[:, 4], [-0.5, 0.5])
    )
    masks = [selector.set_params(threshold=threshold).get_support() for threshold in (1e-9, 0.3, 0.6, 0.9, 1)]
    assert masks[0].sum() >= 1 and masks[0][4] and masks[-1].sum() > masks[0].sum()
    assert all((low <= high).all() for low, high in pairwise(masks))
    assert selector.set_params(top_k=5).transform(x).shape == (90, 5)


def test_pruning_keeps_the_better_of_correlated_features():
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    signal = y + rng.normal(size=400)
    x = np.column_stack([-signal + 0.25 * y, rng.normal(size=400), signal, np.ones(400)])
    assert CorrelationSelector(0.95).fit(x, y).get_support().tolist() == [False, True, True, False]


def test_single_feature_auc_is_that_of_a_logistic_model():
    rng = np.random.default_rng(1)
    x, y = rng.exponential(size=(60, 10)).round(1), np.arange(60) % 2
    fitted = [LogisticRegression().fit(column[:, None], y).decision_function(column[:, None]) for column in x.T]
    np.testing.assert_allclose(single_feature_auc(x, y), [roc_auc_score(y, scores) for scores in fitted])


def test_the_consensus_goes_by_the_worst_rank():
    scores = consensus_scores([np.array([4.0, 3, 2, 1]), np.array([1.0, 3, 4, 2])])
    assert np.floor(-scores).tolist() == [4, 2, 3, 4]
    assert ranks_of(scores).tolist() == [3, 1, 2, 4]
    assert ConsensusSelector(0.5).cut({"scores": scores}).tolist() == [False, True, False, False]
