"""How long `dfu-ray check` takes on the largest inputs, and how the search for re-crops grows with the pictures."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

_SIDE, _CROPPED_EVERY = 256, 20


def check(data: Path, cache: Path) -> tuple[dict[str, Any], float, float]:
    """What `check --json` says, with its seconds on the clock and of the processor."""
    command = [str(Path(sys.executable).with_name("dfu-ray")), "check", str(data), "--json"]
    start, before = time.perf_counter(), sum(os.times()[2:4])
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"DFU_RAY_CACHE": str(cache)})
    return json.loads(done.stdout or "{}"), time.perf_counter() - start, sum(os.times()[2:4]) - before


def tables(folder: Path) -> None:
    wide = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 19_999)).round(3)).add_prefix("x")
    wide.assign(label=["control", "ulcer"] * 100).to_csv(folder / "wide.csv", index=False)
    said, seconds, _ = check(folder / "wide.csv", folder / "cache")
    print(f"200 lines of 20,000 columns: {len(said['features']):,} features in {seconds:.1f} s")
    for name, end in (("LF", b"\n"), ("CR", b"\r")):
        (folder / "long.csv").write_bytes(b"x,label" + end + (b"1.5,ulcer" + end) * 1_000_001)
        said, seconds, _ = check(folder / "long.csv", folder / "cache")
        print(
            f"over a million lines that end in {name}: {'read' if said.get('features') else 'refused'} in "
            f"{seconds:.1f} s"
        )


def _texture(rng: np.random.Generator) -> Image.Image:
    layers = [Image.fromarray(rng.integers(0, 256, (cells, cells, 3), np.uint8)) for cells in (6, 20, 60)]
    smooth = [np.asarray(layer.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC)) for layer in layers]
    return Image.fromarray(np.mean(smooth, axis=0).astype(np.uint8))


def pictures(folder: Path, count: int) -> None:
    """Every twentieth picture is a crop of the one before it, under a name that does not say so."""
    rng, root, names = np.random.default_rng(count), folder / str(count), list[str]()
    picture = _texture(rng)
    for index in range(count):
        cropped = index % _CROPPED_EVERY == 1
        left, top, right, bottom = rng.integers((10, 10, 200, 200), (50, 50, 246, 246)).tolist()
        picture = picture.crop((left, top, right, bottom)) if cropped else _texture(rng)
        letters = "".join(rng.choice(list("abcdefghijklmnopqrstuvwxyz"), 12))
        names.append(f"{('control', 'ulcer')[index // 2 % 2]}/{letters}.jpg")
        (root / names[-1]).parent.mkdir(parents=True, exist_ok=True)
        picture.save(root / names[-1], quality=90)
    said, seconds, processor = check(root, folder / "cache")
    groups = [said["group_of"][name] for name in names]
    planted = [groups[index - 1] == groups[index] for index in range(1, count, _CROPPED_EVERY)]
    print(
        f"{count:,} pictures: {seconds:.0f} s, {1000 * processor / count:.0f} ms of one core each, "
        f"{check(root, folder / 'cache')[1]:.0f} s again; {sum(planted)} of {len(planted)} crops joined, "
        f"{count - sum(planted) - len(set(groups))} wrong joins"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", type=int, nargs="*", default=[1000, 4000, 16000])
    counts = parser.parse_args().pictures
    with tempfile.TemporaryDirectory() as folder:
        tables(Path(folder))
        for count in counts:
            pictures(Path(folder), count)


if __name__ == "__main__":
    main()
