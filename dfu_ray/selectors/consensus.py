"""The features on which four selectors agree."""

from collections.abc import Sequence

import numpy as np

from dfu_ray.registry import CONSENSUS_OF, estimator_class
from dfu_ray.selectors.base import RankingSelector, ranks_of


def consensus_scores(scores: Sequence[np.ndarray]) -> np.ndarray:
    """Minus each feature's worst rank. The mean rank breaks ties, and adds less than one place."""
    ranks = np.array([ranks_of(one) for one in scores])
    return -(ranks.max(axis=0) + ranks.mean(axis=0) / (ranks.shape[1] + 1))


class ConsensusSelector(RankingSelector):
    """Ranks a feature by its worst rank under LASSO, random forest, concrete dropout and variational dropout.

    `threshold` keeps the features that every one of them puts within that share of the top. `max_steps` is the two
    dropout selectors'.
    """

    def __init__(
        self,
        threshold: float = 0.5,
        *,
        top_k: int | None = None,
        max_steps: int = 4000,
        random_state: int | None = None,
    ) -> None:
        self.threshold = threshold
        self.top_k = top_k
        self.max_steps = max_steps
        self.random_state = random_state

    def _score(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        members = [estimator_class(name)(random_state=self.random_state) for name in CONSENSUS_OF]
        for member in members:
            if "max_steps" in member.get_params():
                member.set_params(max_steps=self.max_steps)
        return consensus_scores([member.fit(x, y).scores_ for member in members])

    def _passes(self, scores: np.ndarray) -> np.ndarray:
        return np.floor(-scores) <= self.threshold * len(scores)
