"""Heat maps: where in a picture a model finds its evidence.

An embedding pools the patches' own embeddings. A patch's evidence is how fast the log-odds of the class rise as the
embedding moves towards that patch's. That is measured by a small step each way, so it needs no gradient of the head.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from dfu_ray.encoders.features import column_names
from dfu_ray.errors import InputError

#: As a share of the way to the patch. Trees and neighbours do not respond to the small step, and get the large one.
_STEPS = (0.1, 1.0)
_GLOW = np.array([0, 255, 255], np.float32)


def log_odds(p: np.ndarray, labels: np.ndarray | int) -> np.ndarray:
    own = np.arange(p.shape[1]) == np.reshape(labels, (-1, 1))
    return np.log((p * own).sum(axis=1).clip(1e-300) / (p * ~own).sum(axis=1).clip(1e-300))


@dataclass(frozen=True)
class Patches:
    """One picture's embeddings, patches x columns, by the label of the encoder."""

    by_encoder: Mapping[str, np.ndarray]

    @property
    def _sides(self) -> list[int]:
        for label, own in self.by_encoder.items():
            if math.isqrt(len(own)) ** 2 != len(own):
                raise InputError(f"The encoder {label} has no square grid of patches, so it gives no heat map.")
        return sorted({math.isqrt(len(own)) for own in self.by_encoder.values()})

    def moved(self, x: np.ndarray, names: Sequence[str], step: float) -> np.ndarray:
        """The picture's features `x`, moved towards each patch, and then away from each."""
        grids = [np.zeros((side**2, len(x)), np.float32) for side in self._sides]
        for label, own in self.by_encoder.items():
            if (first := column_names(label, [0])[0]) in names:
                at, own = names.index(first), own.astype(np.float32)
                grids[self._sides.index(math.isqrt(len(own)))][:, at : at + own.shape[1]] = own - own.mean(axis=0)
        return x + step * np.vstack([*grids, *map(np.negative, grids)])

    def heat(self, probabilities: Callable[[float], np.ndarray], label: int, size: tuple[int, int]) -> np.ndarray:
        """A map of this width and height, which speaks for `label` where it is above 0.

        Given a step, `probabilities` gives those of the features that are `moved` by it.
        """
        for step in _STEPS:
            towards, away = np.split(log_odds(probabilities(step), label), 2)
            if len(np.unique(towards - away)) > 0.9 * len(towards):
                break
        grids = np.split((towards - away) / (2 * step), np.cumsum(np.square(self._sides))[:-1])
        maps = (
            Image.fromarray(one.reshape(side, side).astype(np.float32))
            for one, side in zip(grids, self._sides, strict=True)
        )
        return np.sum([np.asarray(one.resize(size, Image.Resampling.BICUBIC)) for one in maps], axis=0)


def overlay(picture: Image.Image, heat: np.ndarray) -> Image.Image:
    """The picture, dimmed but for where the evidence is. That glows in cyan, which no wound has."""
    strength = (heat.clip(0) / (heat.max() or 1))[..., None]
    lit = np.asarray(picture) * (0.55 + 0.45 * strength)
    return Image.fromarray((lit + 0.6 * strength**2 * (_GLOW - lit)).round().clip(0, 255).astype(np.uint8))
