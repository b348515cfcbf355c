"""dfu-ray beside its peers: interleaved, on the same cores, data, folds and recipes."""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

PROJECT = Path(__file__).parents[1]
DATA = PROJECT.parent / "shared" / "data"


@dataclass(frozen=True)
class Benchmark:
    """`ours` and the keys of `peers` are functions in sides.py."""

    name: str
    case: str
    ours: str
    peers: dict[str, str]
    repeats: int


PLAIN, TIMM = "a plain PyTorch loop", "timm with a DataLoader"
OPTUNA, TUNE = "(a) Optuna and PyTorch in processes", "(b) Tune with a TorchTrainer a trial, scaled up from 4 trials"
BENCHMARKS = [
    Benchmark("job", "photographs to table and model", "job_ours", {"job_plain": f"{TIMM}, and {OPTUNA}"}, 1),
    Benchmark("search", "60 recipes x 5 folds", "search_ours", {"search_optuna": OPTUNA, "search_tune": TUNE}, 1),
    Benchmark("search_default", "6 searches x 24 trials", "nested_ours", {"nested_optuna": OPTUNA}, 1),
    Benchmark("ckb_fit", "500 rows", "ckb_ours", {"ckb_plain": PLAIN}, 3),
    Benchmark("ckb_fit", "8000 rows", "ckb_ours", {"ckb_plain": PLAIN}, 1),
    Benchmark("gates", "2 selectors x 5 folds", "gates_ours", {"gates_plain": PLAIN}, 1),
    Benchmark("encode", "273 small crops", "encode_ours", {"encode_timm": TIMM}, 1),
    Benchmark("encode", "48 photos of 12 megapixels", "encode_ours", {"encode_timm": TIMM}, 1),
]


def run_side(inputs: str, side: str, case: str) -> dict[str, float]:
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks.sides", inputs, side, case], cwd=PROJECT, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{side} failed:\n{done.stderr[-3000:]}")
    return {"seconds": time.perf_counter() - start} | json.loads(done.stdout.splitlines()[-1])


def measure(benchmark: Benchmark, inputs: str, repeats: int) -> list[dict[str, Any]]:
    runs = [
        {side: run_side(inputs, side, benchmark.case) for side in (benchmark.ours, *benchmark.peers)}
        for _ in range(repeats)
    ]

    def middle(side: str, figure: str) -> float | None:
        values = [run[side][figure] for run in runs if figure in run[side]]
        return median(values) if values else None

    lines = []
    for side, peer in benchmark.peers.items():
        ours_s, peer_s = (median(run[one]["seconds"] for run in runs) for one in (benchmark.ours, side))
        times = {"ours_s": ours_s, "peer_s": peer_s, "ratio": peer_s / ours_s}
        scores = {"ours_score": middle(benchmark.ours, "score"), "peer_score": middle(side, "score")}
        lines.append({"name": benchmark.name, "case": benchmark.case, "peer": peer} | times | scores)
    return lines


def _said(name: str, scores: str) -> str:
    return f"Least cosine to the {scores}" if name == "encode" else f"Held-out scores: {scores}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="run only these benchmarks")
    parser.add_argument("--photos", type=Path, default=DATA / "azh", help="the AZH wound photographs")
    parser.add_argument("--thermograms", type=Path, default=DATA / "inaoe", help="the Plantar Thermogram Database")
    parser.add_argument("--repeats", type=int, help="for every benchmark; by default 3 for the quickest, else 1")
    parser.add_argument("--json", type=Path, help="write the results here")
    options = parser.parse_args()
    if strangers := set(options.names) - {benchmark.name for benchmark in BENCHMARKS}:
        parser.error(f"there is no benchmark {', '.join(strangers)}")
    if not options.photos.is_dir() or not options.thermograms.is_dir():
        parser.error("the benchmarks need the two public data sets: give --photos and --thermograms")
    sys.path.insert(0, str(PROJECT))
    from benchmarks.inputs import make

    results = []
    with tempfile.TemporaryDirectory() as inputs:
        make(Path(inputs), options.photos.absolute(), options.thermograms.absolute())
        for benchmark in (one for one in BENCHMARKS if one.name in (options.names or [one.name])):
            for line in measure(benchmark, inputs, options.repeats or benchmark.repeats):
                scores = ", ".join(
                    f"{side} {line[f'{side}_score']:.4f}" for side in ("ours", "peer") if line[f"{side}_score"]
                )
                print(
                    f"{line['name']}, {line['case']}: {line['ratio']:.2f}x ({line['ours_s']:.2f} s against "
                    f"{line['peer_s']:.2f} s for {line['peer']}). {_said(line['name'], scores)}",
                    flush=True,
                )
                results.append(line)
    if options.json:
        options.json.write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
