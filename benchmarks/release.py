"""The default studies beside those of an earlier release: python -m benchmarks.release

Both sides get the same seeds, and so the same folds. Weights are converted once, before the clock starts.
"""

import argparse
import io
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil

from benchmarks.inputs import CLASSES, convert_weights
from benchmarks.run import DATA, PROJECT


def timed(code: Path, cache: Path, *arguments: object) -> tuple[float, float, float]:
    """The seconds of a Python command; and its most memory in GB, over all its processes and in the first alone."""
    environment = os.environ | {"PYTHONPATH": str(code), "DFU_RAY_CACHE": str(cache)}
    start, total, own = time.perf_counter(), 0, 0
    with tempfile.TemporaryFile() as log:
        command = psutil.Popen(
            [sys.executable, *map(str, arguments)], cwd=code, env=environment, stdout=log, stderr=log
        )
        while command.poll() is None:
            with suppress(psutil.Error):
                family = [one.memory_full_info() for one in (command, *command.children(recursive=True))]
                total, own = max(total, sum(one.pss for one in family)), max(own, family[0].uss)
            with suppress(psutil.TimeoutExpired):
                command.wait(5)
        if command.returncode:
            log.seek(0)
            sys.exit(log.read().decode()[-3000:])
    return time.perf_counter() - start, total / 1e9, own / 1e9


def _study(side: Path, code: Path, name: str, seed: int, arguments: list[object]) -> str:
    out = side / f"{name}{seed}"
    seconds, memory, _ = timed(code, side / "cache", *arguments, "--seed", seed, "--out", out)
    auc = pd.read_csv(out / "tables" / "comparison.csv").query("row == 'searched' and metric == 'auc'")["mean"].item()
    return f"{seconds:.0f} s, {memory:.1f} GB, AUC {auc:.4f}"


def _prediction(side: Path, code: Path, picture: Path) -> str:
    program, run = "from dfu_ray.cli import main; main()", side / "photographs0"
    seconds = [
        timed(code, side / "cache", "-c", program, "predict", run, picture, "--out", side / "p.csv")[0]
        for _ in range(3)
    ]
    return (
        f"{sorted(seconds)[1]:.1f} s, a model of "
        f"{sum(one.stat().st_size for one in (run / 'model').iterdir()) / 1e6:.0f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commit", default="fd75652", help="the earlier release; by default 0.2.0")
    parser.add_argument("--photos", type=Path, default=DATA / "azh")
    parser.add_argument("--thermograms", type=Path, default=DATA / "inaoe")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    studies: dict[str, list[object]] = {
        "photographs": ["studies/ckb_search.py", "--data", options.photos.absolute(), "--classes", ",".join(CLASSES)],
        "thermograms": ["studies/thermogram_ranking.py", "--data", options.thermograms.absolute()],
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        archive = subprocess.run(
            ["git", "archive", options.commit], cwd=PROJECT, capture_output=True, check=True
        ).stdout
        tarfile.open(fileobj=io.BytesIO(archive)).extractall(folder / "code", filter="data")  # noqa: SIM115
        sides = {folder / "now": PROJECT, folder / options.commit: folder / "code"}
        convert_weights(folder / "now" / "cache")
        for study, arguments in studies.items():
            for seed in range(options.seeds):
                for side, code in sides.items():
                    print(
                        f"{study}, seed {seed}, {side.name}: {_study(side, code, study, seed, arguments)}", flush=True
                    )
        for side, code in sides.items():
            print(
                f"one prediction, {side.name}: {_prediction(side, code, min(options.photos.absolute().rglob('*.jpg')))}"
            )


if __name__ == "__main__":
    main()
