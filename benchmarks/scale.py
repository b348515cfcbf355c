"""How busy one study keeps many workers of both kinds, and how many fits a second its driver can hand out and store.

The whole path runs: Optuna, Tune, the broker, Train workers and the store. The fits are stand-ins that sleep, and the
cores and GPUs are Ray's logical ones.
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
from dfu_ray.engine.engine import Engine
from dfu_ray.fitting.stages import Stage
from dfu_ray.jobs import Job
from dfu_ray.spec import Range
from dfu_ray.study import Study


def measure(machine: Node, seconds: float, trials: int) -> pd.DataFrame:
    """For each fit: its `device`, and when it was `asked` for, `began` and `ended`."""
    job, run, fits = Stage.job, Engine.run, []

    def stand_in(stage: Stage, features: Any) -> Job:
        made, held_out = job(stage, features), len(stage.split.held_out)
        return replace(made, call=partial(stand_in_fit, seconds, held_out)) if held_out else made

    async def timed_run(engine: Engine, job: Job) -> Any:
        asked, (record, lasting) = time.time(), await run(engine, job)
        if "began" in record.facts:
            up = sum(map(len, engine.attendance.up.values()))
            fits.append({"device": job.device, "asked": asked, "all_up": up == engine.pool.workers} | record.facts)
        return record, lasting

    with (
        tempfile.TemporaryDirectory() as folder,
        patch.object(Stage, "job", stand_in),
        patch.object(Engine, "run", timed_run),
        patch("dfu_ray.engine.engine.this_machine", lambda: machine),
    ):
        table = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 20))).add_prefix("x")
        table.assign(label=np.arange(600) % 2).to_csv(data := Path(folder) / "table.csv", index=False)
        space: Any = {"head": ["logistic", "ckb"], "logistic.C": Range(1e-4, 1e4, log=True), "ckb.bank_size": [1, 8]}
        Study(data=(data,), out=Path(folder) / "run", rows={}, space=space, trials=trials).run()
    return pd.DataFrame(fits)


def busy_share(fits: pd.DataFrame, workers: int, since: float) -> tuple[float, float]:
    """The share of the workers that are in a job while another job waits; and the seconds for which one does."""
    moments = np.arange(since, fits["ended"].max(), 0.005)

    def between(first: str, last: str) -> np.ndarray:
        return np.searchsorted(np.sort(fits[first]), moments) - np.searchsorted(np.sort(fits[last]), moments)

    waiting = between("asked", "began") > 0
    return float(between("began", "ended")[waiting].mean() / workers), float(waiting.sum() * 0.005)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cores", type=int, default=8)
    parser.add_argument("--gpus", type=int, default=2)
    options = parser.parse_args()
    fits = measure(Node(options.cores, options.gpus), 1, 36)
    for device, own in fits.groupby("device"):
        workers = options.gpus if device == "gpu" else options.cores
        share, seconds = busy_share(own, workers, fits["ended"][fits["all_up"]].min())
        print(
            f"{workers} {device.upper()} workers on {len(own)} fits of 1 s: {share:.0%} busy in the "
            f"{seconds:.0f} s that jobs waited."
        )
    ends = np.sort(measure(Node(2, 0), 0, 144)["ended"])
    ends = ends[len(ends) // 10 : -len(ends) // 10]
    print(f"Instant fits: {len(ends) / np.ptp(ends):.0f} a second.")


if __name__ == "__main__":
    main()
