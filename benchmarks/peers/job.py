"""The whole job: from photographs to a table of held-out accuracies, and a model on disk."""

from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import torch

from benchmarks.peers import frozen, images
from benchmarks.peers.searches import Split, accuracy, fitted, in_processes, optuna_nested


def run(files: list[Path], y: np.ndarray, nests: list[tuple[Split, list[Split]]], out: Path) -> float:
    """Returns the nested search's accuracy."""
    models = {name: images.frozen(name) for name in (frozen.BASE, *frozen.ENCODERS)}
    data = {name: images.embed(models[name], files) for name in frozen.ENCODERS[1:]}
    base, small = (images.embed(images.Deep(models[one], one == frozen.SMALL), files) for one in list(models)[:2])
    data[frozen.SMALL] = small[:, -models[frozen.SMALL].num_features :]
    data[frozen.STRONG] = np.hstack([one[:, : one.shape[1] // 3 * 2] for one in (base, small)])
    data["y"] = y
    rows = [
        {"encoder": one, "head": head, "logistic.C": 1}
        for one in frozen.ENCODERS
        for head in ("mlp", "ckb", "logistic")
    ]
    scores = in_processes(lambda row: np.mean([accuracy(data, row, outer) for outer, _ in nests[:-1]]), rows)
    searched, winner = optuna_nested(data, nests)
    pd.DataFrame([*rows, {"head": "searched"}]).assign(accuracy=[*scores, searched]).to_csv(out / "comparison.csv")
    joblib.dump(fitted(data, winner, np.arange(len(y))), out / "head.joblib")
    torch.save(
        {name: model.state_dict() for name, model in models.items() if name in winner["encoder"]}, out / "encoders.pt"
    )
    return searched
