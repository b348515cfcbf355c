"""The encoders and settings that a search starts from, for each kind of data."""

from typing import Any

from dfu_ray.data.dataset import Dataset, Kind
from dfu_ray.encoders.plain import USUAL
from dfu_ray.spec import Space

_BASE, _SMALL = "vit_base_patch14_dinov2.lvd142m", "vit_small_patch14_dinov2.lvd142m"
ON_CPU = [_SMALL, "efficientnet_b0.ra_in1k", "resnet18.a1_in1k"]
ON_GPU = [
    "deit_small_distilled_patch16_224.fb_in1k",
    "deit_base_distilled_patch16_224.fb_in1k",
    _SMALL,
    _BASE,
    "resnet50.a1_in1k",
]
STRONG_ON_CPU = f"{_BASE}:deep+{_SMALL}:deep"
STRONG_ON_GPU = f"{_BASE}:deep:turned+{_SMALL}:deep:turned"
# CKB has learnt what it will after some forty steps, however many epochs those make. After twelve
# epochs, its learning rate is a twentieth of the first.
_CKB_SAMPLES_SEEN = 3300
_KERNEL_HEADS = ("svm", "ordinal")
_KERNEL_GRIDS = {"C": [0.25, 1.0, 4.0, 16.0], "relative_gamma": [0.125, 0.25, 0.5, 1.0, 2.0], "max_rows": 4000}


def default_encoders(data: Dataset, gpu: bool) -> list[str]:
    return (ON_GPU if gpu else ON_CPU) if data.kind == "photographs" else [USUAL[data.kind]]


def stronger_encoders(data: Dataset, gpu: bool) -> list[str]:
    if data.kind == "thermograms":
        return ["patterns", "angiosomes+patterns"]
    if data.kind == "table" or data.synthetic:
        return []
    return [STRONG_ON_GPU if gpu else STRONG_ON_CPU]


def known_settings(kind: Kind) -> dict[str, Any]:
    """Embeddings have thousands of columns, and so need a stronger penalty and a wider kernel."""
    wide = kind == "photographs"
    return {
        "selector": "none",
        "threshold": 0.9,
        "smote": False,
        "ckb.bank_size": 64,
        "ckb.pooling": "mean",
        "logistic.C": 0.003 if wide else 0.1,
        **{f"{head}.C": 4.0 if wide else 1.0 for head in _KERNEL_HEADS},
        **{f"{head}.relative_gamma": 0.5 if wide else 1.0 for head in _KERNEL_HEADS},
    }


def shared_grids(data: Dataset, heads: list[str]) -> Space:
    """What every preset searches. On grids, the folds' searches often suggest one recipe, and then share its fits.

    For ordered grades, the search starts from the ordinal head.
    """
    heads = ["ordinal"] * (bool(data.order) and len(data.classes) > 2) + heads
    return {
        "head": heads,
        "threshold": [0.5, 0.7, 0.9, 0.99],
        "smote": [False, True],
        "ckb.bank_size": [1, 8, 64, 256],
        "ckb.pooling": ["mean", "logmeanexp"],
        "ckb.epochs": min(max(round(_CKB_SAMPLES_SEEN / len(data)), 2), 12),
        **{f"{head}.{name}": grid for head in _KERNEL_HEADS if head in heads for name, grid in _KERNEL_GRIDS.items()},
        "logistic.C": [0.001, 0.003, 0.01, 0.1, 1.0],
    }
