"""Which named features a model relies on: how far its log-odds move when one is taken for missing.

A missing value becomes the training samples' mean. This describes the model. It is no test of the feature.
"""

import numpy as np
import pandas as pd

from dfu_ray.encoders.features import Features
from dfu_ray.model.heat import log_odds
from dfu_ray.model.model import Model

_MOST_FEATURES, _MOST_SAMPLES = 250, 100


def _candidates(model: Model, features: Features) -> pd.Series:
    """The variable of each column that the model takes, by the column's position. A category is one variable."""
    taken = model.named_features
    return pd.Series(
        {at: features.categories.get(name, name) for at, name in enumerate(features.names) if name in taken}
    )


def _likeliest(model: Model, features: Features, x: np.ndarray, labels: np.ndarray, columns: pd.Series) -> pd.Series:
    """Of very many columns, those that sway the log-odds most when half of all are missing at random."""
    if columns.nunique() <= _MOST_FEATURES:
        return columns
    rng, sways = np.random.default_rng(0), np.zeros(len(columns))
    for sample, label in zip(x[:4], labels, strict=False):
        gone = rng.random((1024, len(columns))) < 0.5
        blanked = np.tile(sample, (len(gone), 1))
        blanked[:, columns.index] = np.where(gone, np.nan, sample[columns.index])
        odds = log_odds(model.probabilities(features.names, blanked), label)
        sways += np.square((odds - odds.mean()) @ (gone - gone.mean(axis=0)))
    return columns[columns.isin(pd.Series(sways).groupby(columns.to_numpy()).max().nlargest(_MOST_FEATURES).index)]


def contributions(model: Model, features: Features, x: np.ndarray, labels: np.ndarray) -> pd.DataFrame:
    """Samples x variables: what each adds to the log-odds of the sample's class in `labels`."""
    whole, found = log_odds(model.probabilities(features.names, x), labels), {}
    columns = _likeliest(model, features, x, labels, _candidates(model, features))
    for variable, own in columns.groupby(columns, sort=False):
        blanked = x.copy()
        blanked[:, own.index] = np.nan
        found[variable] = whole - log_odds(model.probabilities(features.names, blanked), labels)
    return pd.DataFrame(found)


def reliance(model: Model, features: Features) -> pd.DataFrame:
    """`feature` and `reliance`, the mean size of its contribution over some of the samples; the largest first."""
    x = features.values[np.random.default_rng(0).permutation(len(features.values))[:_MOST_SAMPLES]]
    sizes = contributions(model, features, x, model.probabilities(features.names, x).argmax(axis=1)).abs().mean()
    return sizes.sort_values(ascending=False, kind="stable").rename_axis("feature").reset_index(name="reliance")
