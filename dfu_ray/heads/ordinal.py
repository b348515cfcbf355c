"""A head for ordered grades."""

import numpy as np

from dfu_ray.heads.svm import SVMClassifier


class OrdinalClassifier(SVMClassifier):
    """One SVM for each question "is it above grade k?". The classes' own order is taken for that of the grades.

    A grade's logit is the sum of the margins of the steps that lead up to it. So every sample helps to place every
    step, and the runner-up is mostly a neighbouring grade. Its settings are the SVM's.
    """

    def _questions(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        steps, grades = np.arange(len(self.classes_) - 1), np.arange(len(self.classes_))
        return y[:, None] > steps, 1.0 * (steps[:, None] < grades)
