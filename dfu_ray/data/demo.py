"""A small synthetic set of wound-like pictures, for trying the tool without data."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

from dfu_ray.store.files import cache_folder, write_atomically

MARKER = "SYNTHETIC.txt"
WARNING = "SYNTHETIC DEMO DATA: these pictures were drawn by a program. The figures say nothing about real wounds."
_SIDE = 128
_PATIENTS, _VISITS = 40, 2


def _noise(rng: np.random.Generator, grain: int) -> np.ndarray:
    coarse = Image.fromarray(rng.normal(size=(grain, grain)).astype(np.float32))
    return np.asarray(coarse.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC))


def _paint(canvas: np.ndarray, colour: tuple[int, int, int], cover: np.ndarray) -> np.ndarray:
    return canvas + cover.clip(0, 1)[..., None] * (colour - canvas)


def _wound(rng: np.random.Generator, skin: np.ndarray, slough: float, redness: float) -> Image.Image:
    """A red sore on skin, with yellow patches in it and a flush around it."""
    centre, radii = rng.uniform(0.4, 0.6, 2) * _SIDE, rng.uniform(0.2, 0.33, 2) * _SIDE
    distance = np.hypot(*((np.indices((_SIDE, _SIDE)).T - centre) / radii).T) + 0.1 * _noise(rng, 6)
    inside = ((1 - distance) * 12).clip(0, 1)
    canvas = skin + 7 * _noise(rng, 5)[..., None] + 3 * _noise(rng, 64)[..., None]
    canvas = _paint(canvas, (205, 75, 70), redness * np.exp(-((distance - 1) ** 2) / 0.3))
    canvas = _paint(canvas, (150, 38, 42), inside) + (9 * inside * _noise(rng, 40))[..., None]
    canvas = _paint(canvas, (214, 192, 112), inside * ((_noise(rng, 12) + 3 * slough - 2) * 2).clip(0, 1))
    return Image.fromarray((canvas * rng.uniform(0.8, 1.1)).clip(0, 255).astype(np.uint8))


def draw(folder: Path, patients: int = _PATIENTS) -> Path:
    """Draw two classes of `patients` each. Their signs overlap, so no model can be always right."""
    rng = np.random.default_rng(0)
    for number in range(2 * patients):
        infected = number % 2
        skin = np.array([228, 182, 155]) * rng.uniform(0.5, 1.05)
        signs = rng.normal(0.28 + 0.24 * infected, 0.15, 2)
        for visit in range(1, _VISITS + 1):
            _wound(rng, skin, *(signs + rng.normal(0, 0.05, 2))).save(buffer := io.BytesIO(), "JPEG", quality=90)
            name = f"{'infected' if infected else 'not infected'}/synthetic{number + 1:02}_{visit}.jpg"
            write_atomically(folder / name, buffer.getvalue())
    write_atomically(folder / MARKER, WARNING + "\n")
    return folder


def demo_folder() -> Path:
    return draw(cache_folder("synthetic-demo"))
