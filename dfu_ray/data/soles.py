"""Telling from its outline and its rim whether a matrix shows one sole, cut out, with its toes up.

The limits come from the 334 feet of the Plantar Thermogram Database, none of which crosses one.
"""

import numpy as np
from scipy import ndimage

_CUT_OUT = "Cut out the foot and set all else to 0 or NaN, or give masks in the columns left_mask and right_mask"


def _cropped(matrix: np.ndarray, foot: np.ndarray) -> np.ndarray:
    return matrix[ndimage.find_objects(foot.astype(np.int8))[0]]


def _holds_room(celsius: np.ndarray, foot: np.ndarray) -> bool:
    """Whether nearly all the rim has one temperature, well below that of the warm part."""
    room = np.median(rim := celsius[foot & ~ndimage.binary_erosion(foot, iterations=2)])
    lead = np.percentile(celsius[foot], 90) - room
    slack = max(0.5, lead / 8)
    alike = (np.abs(rim - room) < slack).mean() > 0.7 and (np.abs(celsius[foot] - room) < slack).mean() > 0.15
    return bool(lead > 2 and alike)


def fault_in(celsius: np.ndarray) -> str | None:
    """Why the matrix cannot be measured as one foot. Its background is NaN."""
    celsius = _cropped(celsius, ~np.isnan(celsius))
    foot = ~np.isnan(celsius)
    if foot.mean() > 0.97:
        return f"it has no background around the foot, but fills a rectangle. {_CUT_OUT}"
    if _holds_room(celsius, foot):
        return f"it has no background next to the foot: the room around it has temperatures too. {_CUT_OUT}"
    # Across two soles, most rows hold two long runs.
    long_runs = ndimage.binary_opening(foot, np.ones((1, max(foot.shape[1] // 7, 2))))
    runs = (np.diff(long_runs.astype(np.int8), axis=1, prepend=0) == 1).sum(axis=1)
    if (runs > 1).mean() > 0.4:
        return "it holds two soles. Give one foot a file, or masks in the columns left_mask and right_mask"
    if foot.shape[1] > foot.shape[0]:
        return "the foot is wider than it is long. Give one foot a file, with its toes up"
    return None


def misplacement(foot: np.ndarray, side: str) -> str | None:
    """A forefoot is wider than a heel. The big toe leads on the medial side, and the arch curves away from it."""
    foot = _cropped(foot, foot)[:, :: -1 if side == "R" else 1]
    rows = foot[foot.any(axis=1)]
    if len(rows) < 20:
        return None
    widths, middles = rows.mean(axis=1), (rows.argmax(axis=1) - rows[:, ::-1].argmax(axis=1)) / (2 * rows.shape[1])

    def band(values: np.ndarray, start: float, end: float) -> float:
        return values[int(start * len(rows)) : int(end * len(rows))].mean()

    if band(widths, 0.2, 0.4) - band(widths, 0.6, 0.8) < -0.04:
        return "upside down"
    arch = band(middles, 0.5, 0.65) - (band(middles, 0.22, 0.35) + band(middles, 0.82, 0.92)) / 2
    return (
        "of the other side, or mirrored" if arch + band(middles, 0.15, 0.3) - band(middles, 0, 0.12) < -0.035 else None
    )
