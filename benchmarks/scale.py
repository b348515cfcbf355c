"""How many fits a second one study's driver can hand out and store, and so how many workers it can keep busy.

The whole path runs: Optuna, Tune, the broker, Train workers and the store. Only the fits are stand-ins.
"""

import argparse
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.stand_ins import stand_in_fit
from dfu_ray.engine.capacity import Node
from dfu_ray.fitting.stages import Stage
from dfu_ray.spec import Range
from dfu_ray.store.records import Records
from dfu_ray.study import Study


def measure(workers: int, seconds: float, trials: int) -> tuple[float, float]:
    """Fits a second, and the driver's CPU seconds a fit, over the middle 80% of a search's fits."""
    job, moments = Stage.job, []

    def stand_in(stage: Stage, features: Any) -> Any:
        made = job(stage, features)
        return (
            replace(made, call=partial(stand_in_fit, seconds, len(stage.split.test))) if len(stage.split.test) else made
        )

    put = Records.put

    def timed_put(*arguments: Any) -> None:
        put(*arguments)
        moments.append((time.perf_counter(), time.process_time()))

    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(Stage, "job", stand_in),
        patch.object(Records, "put", timed_put),
        patch("dfu_ray.engine.engine.this_machine", lambda: Node(workers, 0)),
    ):
        table = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 20))).add_prefix("x")
        table.assign(label=np.arange(600) % 2).to_csv(data := Path(folder) / "table.csv", index=False)
        space: Any = {"head": "logistic", "logistic.C": Range(1e-4, 1e4, log=True)}
        Study(
            data=(data,), out=Path(folder) / "run", rows={}, space=space, trials=trials, round_size=24, workers=workers
        ).run()
    skip = len(moments) // 10
    (start, cpu_start), (end, cpu_end), fits = moments[skip], moments[-skip - 1], len(moments) - 2 * skip - 1
    return fits / (end - start), (cpu_end - cpu_start) / fits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=4)
    workers = parser.parse_args().workers
    rate, cpu = measure(workers, 0, 144)
    print(f"Instant fits: {rate:.0f} a second, at {1000 * cpu:.1f} ms of the driver's CPU each.")
    print(f"That keeps {rate / 0.9:.0f} workers 90% busy on fits of 1 s.")
    rate, _ = measure(workers, 1, 2 * workers)
    print(f"Fits of 1 s on {workers} workers: {rate / workers:.0%} busy.")


if __name__ == "__main__":
    main()
