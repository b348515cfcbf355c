"""How heat is spread over the soles, apart from how warm they are.

A foot's mean temperature follows the room and the time spent barefoot, so all but two features are relative to it.
Lengths are shares of the foot's length, so that cameras of other resolutions give like features.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import ndimage

from dfu_ray.data.feet import Feet

ROWS, COLUMNS = 10, 4
#: In pixels of a foot that is `_LENGTH` long, as those of the Plantar Thermogram Database are.
SCALES, RIM = (1, 2, 4, 8), 3
QUANTILES = (10, 25, 75, 90, 99)
_LENGTH = 160
NAMES = [
    "mean",
    *(f"map_{row}_{column}" for row in range(1, ROWS + 1) for column in range(1, COLUMNS + 1)),
    *(f"detail{scale}_{figure}" for scale in SCALES for figure in ("log_sd", "skew")),
    *(f"quantile{share}" for share in QUANTILES),
]


def cells_of(foot: np.ndarray) -> np.ndarray:
    """Each of the foot's pixels' place in a grid that follows the outline, from the toes and from the medial side."""
    row, column = np.nonzero(foot)
    first, beyond = foot.argmax(axis=1)[row], foot.shape[1] - foot[:, ::-1].argmax(axis=1)[row]
    return row * ROWS // len(foot) * COLUMNS + (column - first) * COLUMNS // (beyond - first)


def _map(t: np.ndarray, foot: np.ndarray) -> np.ndarray:
    cells = cells_of(foot)
    return np.bincount(cells, t[foot], ROWS * COLUMNS) / np.bincount(cells, minlength=ROWS * COLUMNS)


def _details(t: np.ndarray, foot: np.ndarray) -> list[float]:
    """The strength and the skew of what each blur removes from the one before. The rim mixes in the room's heat."""
    pixel = len(foot) / _LENGTH
    inner = ndimage.distance_transform_edt(np.pad(foot, 1))[1:-1, 1:-1] > max(round(RIM * pixel), 1)
    figures, sharper = [], t
    for scale in SCALES:
        heat, cover = (ndimage.gaussian_filter(one, scale * pixel, mode="constant") for one in (t, 1.0 * foot))
        blurred = heat / cover
        detail, sharper = (sharper - blurred)[inner], blurred
        detail -= detail.sum() / detail.size
        sd = np.sqrt(detail @ detail / detail.size)
        figures += [np.log(sd), (detail * detail) @ detail / detail.size / sd**3] if sd > 1e-9 else [np.nan] * 2
    return figures


def foot_features(celsius: np.ndarray, side: str, lowest: float) -> np.ndarray:
    """`NAMES` for one foot. Only pixels above `lowest` °C count; what cannot be measured is NaN."""
    celsius = celsius[:, ::-1] if side == "R" else celsius
    if not (boxes := ndimage.find_objects((celsius > lowest).astype(np.int8))):
        return np.full(len(NAMES), np.nan)
    celsius = celsius[boxes[0]]
    foot = celsius > lowest
    mean = celsius[foot].mean()
    t = np.where(foot, celsius - mean, 0)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.hstack([mean, _map(t, foot), _details(t, foot), np.percentile(t[foot], QUANTILES)])


def pattern_table(subjects: Iterable[Feet], lowest: float) -> pd.DataFrame:
    """Each feature as the mean over the feet that have it, and the difference between the feet's means."""
    lines = []
    for feet in subjects:
        both = np.ma.masked_invalid([foot_features(foot.celsius, side, lowest) for side, foot in feet.items()])
        means = both[:, 0].compressed()
        lines.append([*both.mean(axis=0).filled(np.nan), np.ptp(means) if len(means) == 2 else np.nan])
    return pd.DataFrame(lines, columns=[f"sole_{name}" for name in (*NAMES, "asymmetry")])
