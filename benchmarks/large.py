"""The whole default study on large inputs, beside a tenth of each: python -m benchmarks.large"""

import argparse
import tempfile
from pathlib import Path

import pandas as pd
from sklearn.datasets import make_classification

from benchmarks.release import timed
from benchmarks.run import PROJECT
from dfu_ray.data import demo


def _table(file: Path, samples: int, columns: int) -> list[object]:
    x, y = make_classification(samples, columns, n_informative=10, flip_y=0.05, random_state=0)
    pd.DataFrame(x.round(4)).add_prefix("x").assign(label=y).to_csv(file, index=False)
    return ["--data", file]


def _inputs(kind: str, size: int, folder: Path) -> list[object]:
    if kind == "pictures":
        return ["--data", demo.draw(folder / "photos", size // 4), "--encoders", "resnet18.a1_in1k"]
    return _table(folder / "table.csv", *((size, 40) if kind == "samples" else (500, size)))


SIZES = {"pictures": 5000, "samples": 20_000, "columns": 5000}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=list(SIZES), help=", ".join(SIZES))
    for kind in parser.parse_args().kinds:
        for size in (SIZES[kind] // 10, SIZES[kind]):
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                arguments = ["studies/ckb_search.py", *_inputs(kind, size, folder), "--out", folder / "run"]
                seconds, total, driver = timed(PROJECT, folder / "cache", *arguments)
            print(f"{size:,} {kind}: {seconds:.0f} s, {total:.1f} GB, of which the driver {driver:.2f}", flush=True)


if __name__ == "__main__":
    main()
