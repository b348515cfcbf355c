"""The encoders that need no neural network."""

from collections.abc import Callable

import pandas as pd

from dfu_ray.data.dataset import Dataset, Kind
from dfu_ray.encoders.angiosomes import angiosome_table, reference_table
from dfu_ray.encoders.patterns import pattern_table

#: By name: the kind of data that it needs, and the table it gives from a dataset and the lowest temperature that
#: counts.
PLAIN: dict[str, tuple[Kind | None, Callable[[Dataset, float], pd.DataFrame]]] = {
    "columns": ("table", lambda data, _: data.table),
    "angiosomes": ("thermograms", lambda data, lowest: angiosome_table(data.samples["item"], lowest)),
    "patterns": ("thermograms", lambda data, lowest: pattern_table(data.samples["item"], lowest)),
    "reference-ten": ("thermograms", lambda data, lowest: reference_table(data.samples["item"], lowest)),
    "covariates": (None, lambda data, _: data.covariates),
}
#: The encoder for each kind of data when none is named.
USUAL = {"photographs": "vit_small_patch14_dinov2.lvd142m", "thermograms": "angiosomes", "table": "columns"}
