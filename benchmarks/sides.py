"""One side of one benchmark, in a process of its own: python -m benchmarks.sides INPUTS SIDE CASE

It prints its held-out score and, where the side times itself, the seconds. Otherwise the whole process is timed.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.inputs import CLASSES, ENCODERS, Inputs, recipes

RECIPES, TUNE_SAMPLE = 60, 4
Report = dict[str, float]


def search_ours(inputs: Inputs, case: str) -> Report:
    from benchmarks.ours import given_recipes

    return {"score": given_recipes(inputs, recipes(RECIPES))}


def search_optuna(inputs: Inputs, case: str) -> Report:
    from benchmarks.peers.searches import optuna_recipes

    return {"score": optuna_recipes(inputs.data, recipes(RECIPES), inputs.outer)}


def search_tune(inputs: Inputs, case: str) -> Report:
    from joblib import cpu_count

    from benchmarks.peers.searches import tune_recipes
    from dfu_ray.engine.capacity import Node
    from dfu_ray.engine.launch import ray_session

    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    # One more logical CPU, so that the trials' drivers take none from the workers.
    with ray_session("local", Node(cpu_count() + 1, 0), verbose=False) as folder:
        start = time.perf_counter()
        score = tune_recipes(
            inputs.data, recipes(RECIPES)[:: RECIPES // TUNE_SAMPLE - 1][:TUNE_SAMPLE], inputs.outer, folder
        )
        return {"score": score, "seconds": (time.perf_counter() - start) * RECIPES / TUNE_SAMPLE}


def nested_ours(inputs: Inputs, case: str) -> Report:
    from benchmarks.ours import default_search

    return {"score": default_search(inputs)}


def nested_optuna(inputs: Inputs, case: str) -> Report:
    from benchmarks.peers.searches import optuna_nested

    return {"score": optuna_nested(inputs.data, inputs.nests)[0]}


def _ckb_fit(inputs: Inputs, case: str, logits: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]) -> Report:
    """Real embeddings, drawn again with noise to make up the rows. The clock starts after a first, tiny fit."""
    (train, test), rng = inputs.outer[0], np.random.default_rng(0)
    x, y = inputs.data[ENCODERS[0]], inputs.data["y"]
    rows = np.resize(train, int(case.split()[0]))
    noisy = x[rows] + rng.normal(0, 0.3, (len(rows), x.shape[1])).astype(np.float32)
    logits(x[::8], y[::8], x[test])
    start = time.perf_counter()
    scores = logits(noisy, y[rows], x[test])
    return {"seconds": time.perf_counter() - start, "score": (scores.argmax(1) == y[test]).mean()}


def ckb_ours(inputs: Inputs, case: str) -> Report:
    from dfu_ray.heads.ckb import CKBClassifier

    return _ckb_fit(inputs, case, lambda x, y, held_out: CKBClassifier().fit(x, y).logits(held_out))


def ckb_plain(inputs: Inputs, case: str) -> Report:
    from benchmarks.peers.plain import ckb_logits

    return _ckb_fit(inputs, case, ckb_logits)


def _gates(inputs: Inputs, scores: Callable[..., np.ndarray]) -> Report:
    """Ten fits over all the cores. The score is the held-out AUC of an SVM on each top ten."""
    import torch
    from joblib import Parallel, cpu_count, delayed
    from sklearn.metrics import roc_auc_score
    from sklearn.svm import SVC

    feet = inputs.feet

    def one(kind: str, fold: int, epochs: int) -> float:
        torch.set_flush_denormal(True)
        x, y = feet[f"x{fold}"], feet[f"y{fold}"]
        top = np.argsort(-scores(kind, x, y, epochs))[:10]
        svm = SVC(gamma=0.1).fit(x[:, top], y)
        return roc_auc_score(feet[f"test_y{fold}"], svm.decision_function(feet[f"test_x{fold}"][:, top]))

    with Parallel(cpu_count()) as pool:
        for epochs in (5, 500):  # The first pass starts the processes.
            start = time.perf_counter()
            aucs = pool(delayed(one)(kind, fold, epochs) for kind in ("concrete", "variational") for fold in range(5))
    return {"seconds": time.perf_counter() - start, "score": float(np.mean(aucs))}


def gates_ours(inputs: Inputs, case: str) -> Report:
    from dfu_ray.registry import estimator_class

    return _gates(inputs, lambda kind, x, y, epochs: estimator_class(kind)(epochs=epochs).fit(x, y).scores_)


def gates_plain(inputs: Inputs, case: str) -> Report:
    from benchmarks.peers.plain import gate_scores

    return _gates(inputs, gate_scores)


def _encode(inputs: Inputs, case: str, embed: Callable[[list[Path]], list[np.ndarray]]) -> Report:
    """The clock includes loading the models. The score is the least cosine to the other side's embeddings."""
    size = "large" if "megapixel" in case else "small"
    start = time.perf_counter()
    embeddings = embed(inputs.files[size][:: 2 if size == "small" else 1])
    report = {"seconds": time.perf_counter() - start}
    if (other := inputs.folder / f"{size}.npz").exists():
        unit = [
            [x / np.linalg.norm(x, axis=1, keepdims=True) for x in side]
            for side in (embeddings, np.load(other).values())
        ]
        report["score"] = min((a * b).sum(axis=1).min() for a, b in zip(*unit, strict=True))
    np.savez(other, *embeddings)
    return report


def encode_ours(inputs: Inputs, case: str) -> Report:
    import pandas as pd

    os.environ["DFU_RAY_CACHE"] = str(inputs.folder / "cache")
    import dfu_ray.encoders.reducing  # noqa: F401
    from dfu_ray.data.dataset import Dataset
    from dfu_ray.encoders.encoder import Encoders
    from dfu_ray.encoders.encoding import encode, made_fast, picture_encoders

    def embed(files: list[Path]) -> list[np.ndarray]:
        data = Dataset("photographs", "files", pd.DataFrame({"item": files, "digest": map(str, files)}))
        return [
            features.values
            for features in encode(data, made_fast(picture_encoders(Encoders()["+".join(ENCODERS)].parts))).values()
        ]

    return _encode(inputs, case, embed)


def encode_timm(inputs: Inputs, case: str) -> Report:
    from benchmarks.peers.images import embed, frozen

    return _encode(inputs, case, lambda files: [embed(frozen(name), files) for name in ENCODERS])


def job_ours(inputs: Inputs, case: str) -> Report:
    from dfu_ray.study import Study

    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(inputs.folder / "cache" / "encoders", Path(folder) / "encoders", copy_function=os.link)
        os.environ["DFU_RAY_CACHE"] = folder
        table = Study(data=(inputs.photos,), classes=CLASSES, out=Path(folder) / "run").run().comparison
    return {"score": table.query("metric == 'accuracy' and row == 'searched'")["mean"].item()}


def job_plain(inputs: Inputs, case: str) -> Report:
    from benchmarks.peers import job

    with tempfile.TemporaryDirectory() as folder:
        return {"score": job.run(inputs.files["small"], inputs.data["y"], inputs.nests, Path(folder))}


if __name__ == "__main__":
    folder, side, case = sys.argv[1:]
    print(json.dumps({name: float(value) for name, value in globals()[side](Inputs(Path(folder)), case).items()}))
