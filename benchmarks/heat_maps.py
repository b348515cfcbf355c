"""How often a heat map peaks on or beside the wound: python -m benchmarks.heat_maps

An SVM learns wounds from normal skin. It is then shown other wounds, pasted at random places into other normal skin.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFilter

from benchmarks.inputs import CLASSES, ENCODERS
from benchmarks.run import DATA
from dfu_ray import Model, Recipe, Study
from dfu_ray.model.explain import explain
from dfu_ray.search.defaults import STRONG_ON_CPU

SIDE, WOUND, CASES = 448, 112, 40
#: Beside the wound is within this many of its radii from its centre. A random place is that in a ninth of the cases.
NEAR = 1.5


def _paste(wounds: list[Path], skins: list[Path], folder: Path) -> np.ndarray:
    """Returns the wounds' centres."""
    corners, mask = np.random.default_rng(0).integers(0, SIDE - WOUND, (CASES, 2)), Image.new("L", (WOUND, WOUND))
    ImageDraw.Draw(mask).ellipse((6, 6, WOUND - 6, WOUND - 6), 255)
    folder.mkdir()
    for at, (left, top) in enumerate(corners.tolist()):
        skin = Image.open(skins[at % len(skins)]).resize((SIDE, SIDE))
        skin.paste(Image.open(wounds[at]).resize(mask.size), (left, top), mask.filter(ImageFilter.GaussianBlur(4)))
        skin.save(folder / f"{at:02}.png")
    return corners + WOUND / 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=Path, default=DATA / "azh")
    parser.add_argument("encoders", nargs="*", default=[STRONG_ON_CPU, *ENCODERS])
    options = parser.parse_args()
    wounds = [file for name in CLASSES for file in sorted((options.photos.absolute() / name).glob("*_0.jpg"))][::4]
    skins = sorted((options.photos.absolute() / "N").glob("*.jpg"))
    training = [*((file, "wound") for file in wounds[::2]), *((file, "skin") for file in skins[::2])]
    table = pd.DataFrame(training, columns=["image", "label"]).astype(str)
    with tempfile.TemporaryDirectory() as name:
        new, run, maps = (Path(name, one) for one in ("new", "run", "maps"))
        centres = _paste(wounds[1::2], skins[1::2], new)
        for encoder in options.encoders:
            rows = {"svm": Recipe(encoder=encoder, head="svm")}
            Study(data=(table,), out=run, rows=rows, trials=0, group_by="none").run()
            start = time.perf_counter()
            Model.load(run).predict(new)
            middle = time.perf_counter()
            explain(run, new, maps, "wound")
            ratio = (time.perf_counter() - middle) / (middle - start)
            heats = map(np.load, sorted(maps.glob("*.npy")))
            peaks = np.array([np.argwhere(heat == heat.max())[0, ::-1] * SIDE / len(heat) for heat in heats])
            near = np.linalg.norm(peaks - centres, axis=1) < NEAR * WOUND / 2
            print(
                f"{encoder}: {near.sum()} of {CASES} peaks near the wound, in {ratio:.1f} times a prediction's time",
                flush=True,
            )


if __name__ == "__main__":
    main()
