"""Storing estimators that are not ours, with skops. Loading one runs no code from the file."""

import io
import re
from typing import Any
from zipfile import ZipFile

import numpy as np

#: Beside what skops trusts by itself: parts of scikit-learn's own estimators that only hold numbers.
_TRUSTED = {
    "numpy.dtype",
    "sklearn.tree._tree.Tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neighbors._ball_tree.BallTree",
    *(f"sklearn.metrics._dist_metrics.{name}Distance64" for name in ("Euclidean", "Manhattan", "Minkowski")),
    *(f"sklearn.neural_network._stochastic_optimizers.{name}Optimizer" for name in ("Adam", "SGD")),
    *(f"sklearn.calibration._{name}" for name in ("CalibratedClassifier", "SigmoidCalibration", "TemperatureScaling")),
    *(f"sklearn.feature_selection._univariate_selection.{name}" for name in ("f_classif", "chi2")),
    "sklearn.feature_selection._mutual_info.mutual_info_classif",
    "sklearn.gaussian_process._gpc._BinaryGaussianProcessClassifierLaplace",
    *(f"sklearn.gaussian_process.kernels.{name}" for name in ("ConstantKernel", "Product", "Sum", "RBF", "Matern")),
    "sklearn.utils._bunch.Bunch",
}


def _untrusted(content: bytes) -> list[str]:
    import skops.io

    return [name for name in skops.io.get_untrusted_types(data=content) if name not in _TRUSTED]


def dump(estimator: Any) -> np.ndarray:
    import skops.io

    try:
        content = skops.io.dumps(estimator)
    except Exception as error:  # An object that cannot be taken apart raises whatever it likes.
        raise ValueError(f"skops cannot store it ({type(error).__name__})") from None
    if untrusted := _untrusted(content):
        raise ValueError(f"opening it would run the code of {untrusted[0]}")
    return np.frombuffer(content, np.uint8)


def load(stored: np.ndarray) -> Any:
    import skops.io

    if untrusted := _untrusted(content := stored.tobytes()):
        raise ValueError(f"opening it would run the code of {untrusted[0]}")
    return skops.io.loads(content, trusted=skops.io.get_untrusted_types(data=content))


def holds_samples(stored: np.ndarray, samples: int) -> bool:
    """Whether it has support vectors, neighbours to look up, or another matrix with a line for each training sample."""
    with ZipFile(io.BytesIO(stored.tobytes())) as archive:
        if re.search(
            rb'"(support_vectors_|_fit_X|X_train_|X_fit_|X_|_raw_data|component_indices_)"', archive.read("schema.json")
        ):
            return True
        arrays = (np.load(io.BytesIO(archive.read(name))) for name in archive.namelist() if name.endswith(".npy"))
        return any(array.ndim == 2 and len(array) == samples and array.shape[1] > 2 for array in arrays)
