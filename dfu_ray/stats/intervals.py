"""95% intervals and paired tests, from the groups' influences on a metric."""

import numpy as np
from scipy.special import gammaincinv, ndtri, stdtr, stdtrit

from dfu_ray.stats.influence import Design, Influence

LEVEL = 0.95
#: In cross-validation each group also trains the other folds' models, which up to doubles its part in the variance.
CROSS_VALIDATED = 2.0
#: Half a group is added that the model gets wholly wrong, so that a perfect score on few groups proves little.
_UNSEEN = 0.5
_UPPER = (1 + LEVEL) / 2

Interval = tuple[float, float]


def _variance(influence: Influence, inflation: float) -> float:
    return inflation * influence.variance + _UNSEEN * influence.grain**2


def share_interval(share: float, influence: Influence, inflation: float) -> Interval:
    """Wilson's interval, for as many independent samples as would give the same variance."""
    samples = (share * (1 - share) + _UNSEEN * influence.grain) / _variance(influence, inflation)
    k = ndtri(_UPPER) ** 2 / samples
    centre, half = (share + k / 2) / (1 + k), np.sqrt(k * share * (1 - share) + k**2 / 4) / (1 + k)
    return float(np.clip(centre - half, 0, share)), float(np.clip(centre + half, share, 1))


def share_among(hits: np.ndarray, among: np.ndarray, design: Design, inflation: float) -> tuple[float, float, float]:
    """The share of `hits` among some of the samples, and the ends of its interval."""
    if not among.any():
        return np.nan, np.nan, np.nan
    share = float(hits[among].mean())
    return share, *share_interval(share, design.of_ratio(hits & among, among), inflation)


def _loss_interval(loss: float, influence: Influence, inflation: float) -> Interval:
    """Fay and Feuer's gamma interval, since a mean of losses is positive and skewed."""
    variance, more = _variance(influence, inflation), loss + _UNSEEN * influence.grain
    low, high = (
        gammaincinv(mean**2 / variance, tail) * variance / mean
        for mean, tail in ((max(loss, 1e-12), 1 - _UPPER), (more, _UPPER))
    )
    return min(float(low), loss), max(float(high), more)


def interval(metric: str, value: float, influence: Influence, inflation: float) -> Interval:
    if metric in ("log_loss", "brier", "mae"):
        return _loss_interval(value, influence, inflation)
    if metric in ("mcc", "kappa"):
        low, high = share_interval((value + 1) / 2, influence * 0.5, inflation)
        return 2 * low - 1, 2 * high - 1
    return share_interval(value, influence, inflation)


def _least_ratio(above: float, above_low: float, below: float, below_high: float) -> float:
    """The lower end for the ratio of two independent shares, by Donner and Zou's recovery of their variances."""
    constant, product = above_low * (2 * above - above_low), above * below
    if constant < 1e-12:
        return 0.0
    return float(constant / (product + np.sqrt(product**2 - constant * below_high * (2 * below - below_high))))


def predictive_interval(right: tuple[float, Interval], wrong: tuple[float, Interval], prior: float) -> Interval:
    """For Bayes' rule. `right` and `wrong` are the rates of a call in a class of share `prior`, and in the other."""
    (hit, (hit_low, hit_high)), (false, (false_low, false_high)) = right, wrong
    least, most_inverse = _least_ratio(hit, hit_low, false, false_high), _least_ratio(false, false_low, hit, hit_high)
    return prior * least / (prior * least + 1 - prior), prior / (prior + (1 - prior) * most_inverse)


def paired_test(
    differences: np.ndarray, influence: Influence, among: int = 1, repeats: int = 1
) -> tuple[float, float, float]:
    """The interval of the mean of fold-by-fold differences, and the two-sided p that it is zero.

    Where the folds differ by more than their samples explain, the training is unsteady. That excess is added, with
    Nadeau and Bengio's correction and Satterthwaite's degrees of freedom. The interval is widened by
    Bonferroni's factor, to hold `among` that many at once.
    """
    differences = differences[~np.isnan(differences)]
    folds, mean = len(differences), differences.mean()
    sampling = _variance(influence, CROSS_VALIDATED)
    excess = max((1 / folds + 1 / (folds / repeats - 1)) * differences.var(ddof=1) - sampling, 0)
    freedom = (sampling + excess) ** 2 / (sampling**2 * influence.grain + excess**2 / (folds - 1))
    error = np.sqrt(sampling + excess)
    half = stdtrit(freedom, _UPPER) * error * ndtri(1 - (1 - _UPPER) / among) / ndtri(_UPPER)
    return max(mean - half, -1), min(mean + half, 1), float(2 * stdtr(freedom, -abs(mean) / error))


def holm(p: np.ndarray) -> np.ndarray:
    """p values adjusted for having made all these tests."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1)).clip(max=1)
    return adjusted
