"""The thermogram features' names, in words."""

import re

from dfu_ray.encoders.angiosomes import EDGES
from dfu_ray.encoders.patterns import COLUMNS, ROWS, SCALES

REGIONS = {
    "MPA": "inner forefoot (medial plantar artery)",
    "LPA": "outer forefoot and toes (lateral plantar artery)",
    "MCA": "inner heel (medial calcaneal artery)",
    "LCA": "outer heel (lateral calcaneal artery)",
}
STATISTICS = {
    "mean": "mean temperature",
    "std": "spread of the temperatures (standard deviation)",
    "min": "lowest temperature",
    "max": "highest temperature",
    "skew": "lopsidedness of the temperatures (skewness)",
    "kurtosis": "weight of the extreme temperatures (kurtosis)",
    "ET": "estimated temperature, from the commonest temperature band and its two neighbours",
    "HSE": "hot spot estimator, the gap between the commonest band and the estimated temperature",
    "ETD": "estimated temperature difference between the left and the right foot",
    "TCI": "thermal change index, the mean gap between the four regions' temperatures and healthy subjects'",
}
_SIDES = {"L": "Left", "R": "Right"}
_ALONG = ("toes", "ball", "arch", "rear of the arch", "heel")
_ACROSS = ("inner edge", "inner middle", "outer middle", "outer edge")
_GRAINS = dict(zip(SCALES, ("finest", "fine", "medium", "coarse"), strict=True))
#: A side, an angiosome and a statistic. A feature of both feet has no side, and one of the whole foot no angiosome.
OF_A_REGION = re.compile(rf"(?:([LR])_|Foot_)?(?:({'|'.join(REGIONS)})_)?({'|'.join(STATISTICS)}|NTR_C\d+)")
OF_A_CELL = re.compile(r"sole_map_(\d+)_(\d+)")


def _of_pattern(feature: str) -> str:
    if cell := OF_A_CELL.fullmatch(feature):
        along, across = (
            _ALONG[(int(cell[1]) - 1) * len(_ALONG) // ROWS],
            _ACROSS[(int(cell[2]) - 1) * len(_ACROSS) // COLUMNS],
        )
        return f"warmth of the {along}, {across} (band {cell[1]} of {ROWS} from the toes), against the sole's mean"
    if detail := re.fullmatch(r"sole_detail(\d+)_(log_sd|skew)", feature):
        what = "strength" if detail[2] == "log_sd" else "leaning towards warm or cold spots"
        return f"{what} of the {_GRAINS[int(detail[1])]} mottling"
    if quantile := re.fullmatch(r"sole_quantile(\d+)", feature):
        return f"{quantile[1]}th percentile of the temperatures, against the sole's mean"
    return {"sole_mean": "mean temperature", "sole_asymmetry": "gap between the two mean temperatures"}.get(feature, "")


def meaning_of(feature: str) -> str:
    """Empty for a name that is none of them."""
    if words := _of_pattern(feature):
        return f"Both soles: {words}"
    if not (found := OF_A_REGION.fullmatch(feature)):
        return ""
    side, region, statistic = found.groups()
    if statistic.startswith("NTR"):
        band = int(statistic.removeprefix("NTR_C"))
        what = f"share of the area from {EDGES[band - 1]} to {EDGES[band]} °C (normalised temperature range)"
    else:
        what = STATISTICS[statistic]
    where = (
        f"{_SIDES[side]} {REGIONS.get(region, 'foot')}"
        if side
        else f"Both feet{f', {REGIONS[region]}' if region else ''}"
    )
    return f"{where}: {what}"
