"""The support vector machine of the thermogram paper."""

from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn.metrics.pairwise import pairwise_distances_argmin_min, pairwise_kernels
from sklearn.svm import SVC
from sklearn.utils import check_random_state, gen_batches
from sklearn.utils._param_validation import Interval, StrOptions

from dfu_ray.heads.base import Head, two_sided

# Up to here the kernel matrix (500 MB) is one BLAS product for all classes, far faster than libsvm's own loop.
_PRECOMPUTE_ROWS = 8000
_POSITIVE = Interval(Real, 0, None, closed="neither")


class SVMClassifier(Head):
    """A kernel SVM, one class against the rest. Its support vectors are training samples, until `forget_samples`.

    Without `gamma`, γ is `relative_gamma` / features, which suits any number of selected features. Its time grows
    with the square of the samples; with `max_rows`, it learns from a random share of each class.
    """

    _parameter_constraints: ClassVar = {
        "C": [_POSITIVE],
        "kernel": [StrOptions({"rbf", "linear", "poly"})],
        "gamma": [_POSITIVE, None],
        "relative_gamma": [_POSITIVE],
        "degree": [Interval(Integral, 1, None, closed="left")],
        "max_rows": [Interval(Integral, 2, None, closed="left"), None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        C: float = 1.0,
        kernel: str = "rbf",
        gamma: float | None = None,
        relative_gamma: float = 1.0,
        degree: int = 3,
        max_rows: int | None = None,
        random_state: int | None = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.gamma = gamma
        self.relative_gamma = relative_gamma
        self.degree = degree
        self.max_rows = max_rows
        self.random_state = random_state

    def _shape(self) -> dict[str, Any]:
        return {"gamma": self.gamma or self.relative_gamma / self.n_features_in_, "degree": self.degree, "coef0": 0}

    def _kernel(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return pairwise_kernels(a, b, metric=self.kernel, filter_params=True, **self._shape())

    def _questions(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each sample's answer to each SVM's question, and the matrix from the SVMs' margins to the classes' scores."""
        targets = np.arange(len(self.classes_)) if len(self.classes_) > 2 else np.ones(1)
        return y[:, None] == targets, np.eye(len(targets))

    def _fit(self, x: np.ndarray, y: np.ndarray) -> dict[str, np.ndarray]:
        if self.max_rows and len(x) > self.max_rows:
            order, share = check_random_state(self.random_state).permutation(len(x)), self.max_rows / len(x)
            samples = np.hstack(
                [order[y[order] == one][: max(int(n * share), 1)] for one, n in enumerate(np.bincount(y))]
            )
            x, y = x[samples], y[samples]
        x = x.astype(np.float64)
        kernel, inputs = ("precomputed", self._kernel(x, x)) if len(x) <= _PRECOMPUTE_ROWS else (self.kernel, x)
        answers, to_scores = self._questions(y)
        weights, bias = np.zeros(answers.shape), np.zeros(answers.shape[1])
        for column, answer in enumerate(answers.T):
            svc = SVC(C=self.C, kernel=kernel, max_iter=1000 * len(x), **self._shape()).fit(inputs, answer)
            weights[svc.support_, column], bias[column] = svc.dual_coef_[0], svc.intercept_[0]
        support = weights.any(axis=1)
        return {"support_vectors": x[support], "weights": weights[support] @ to_scores, "bias": bias @ to_scores}

    def forget_samples(self, x: np.ndarray) -> None:
        vectors, weights = self.state_["support_vectors"], self.state_["weights"]
        if self.kernel == "linear" or (self.kernel, self.degree) == ("poly", 1):
            vectors, weights = weights.T @ vectors, np.eye(weights.shape[1])
        else:
            from dfu_ray.heads.reduced_set import reduced_set

            gamma = self._shape()["gamma"]

            def kernel(a: Any, b: Any) -> Any:
                if self.kernel == "poly":
                    return (gamma * a @ b.T) ** self.degree
                return (gamma * (2 * a @ b.T - (a * a).sum(1)[:, None] - (b * b).sum(1))).exp()

            # SMOTE's samples are guarded too. The others are among `x` already, but for rounding.
            synthetic = pairwise_distances_argmin_min(vectors, x)[1] > 1e-4 * np.linalg.norm(vectors, axis=1)
            vectors, weights = reduced_set(kernel, np.vstack([x, vectors[synthetic]]), vectors, weights)
        self.state_ |= {"support_vectors": vectors, "weights": weights}

    def _logits(self, x: np.ndarray) -> np.ndarray:
        vectors, weights = self.state_["support_vectors"].astype(np.float64, copy=False), self.state_["weights"]
        scores = np.vstack([self._kernel(x[samples], vectors) @ weights for samples in gen_batches(len(x), 2048)])
        return two_sided(scores + self.state_["bias"])
