"""Small data sets, built on the spot."""

import asyncio
import csv
import json
import os
import time
import warnings
from concurrent.futures import Future

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from dfu_ray.store.records import Record

_QUICK = {"width": 32, "epochs": 4, "max_steps": 20, "trees": 10}
_SHORTENED = {"ckb": "width epochs", "mlp": "width epochs", "boosting": "trees", "forest": "trees"}
_SHORTENED |= {"concrete": "max_steps", "variational": "max_steps"}


def quick(*estimators):
    """Settings with less training for these heads and selectors."""
    names = [*estimators, *["forest", "concrete", "variational"] * ("consensus" in estimators)]
    return {f"{name}.{one}": _QUICK[one] for name in names for one in _SHORTENED.get(name, "").split()}


def resolve(name):
    from dfu_ray.encoders import resolving
    from dfu_ray.encoders.names import TimmName

    return resolving.resolve(TimmName.parse(name))


def call(*arguments, code=0):
    """The command line, in this process."""
    from typer.testing import CliRunner

    from dfu_ray.cli.commands import app

    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output


def picture(seed, size=(64, 48), tint=(0, 0, 0)):
    coarse = np.random.default_rng(seed).integers(60, 190, (9, 9, 3)) + tint
    return Image.fromarray(coarse.clip(0, 255).astype(np.uint8)).resize(size, Image.Resampling.BICUBIC)


def save(image, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)
    return path


def pictures(root, names, first_seed=0):
    for seed, name in enumerate(names, first_seed):
        save(picture(seed), root / name)
    return root


def photo_set(root, classes=("healthy", "ulcer"), patients=9, visits=2, first=0):
    """Each class has a tint of its own."""
    for index, label in enumerate(classes):
        for patient in range(first + index * patients, first + (index + 1) * patients):
            for visit in range(visits):
                image = picture(patient * 10 + visit, tint=np.eye(3)[index % 3] * 25)
                save(image, root / label / f"pat{patient}_{visit}.png")
    return root


def table(rows=60, columns=8, classes=("control", "ulcer"), seed=0, signal=2.0):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) // 2 % len(classes)
    x = rng.normal(size=(rows, columns))
    x[np.arange(rows), y] += signal
    facts = {"sample": [f"s{seed}-{at:03}" for at in range(rows)], "label": np.array(classes)[y]}
    facts["group"] = [f"p{seed}-{at // 2:03}" for at in range(rows)]
    return pd.DataFrame(facts | {f"x{at}": x[:, at].round(4) for at in range(columns)})


def table_file(path, **settings):
    table(**settings).to_csv(path, index=False)
    return path


def write_rows(path, rows, encoding="utf-8", **dialect):
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def foot(seed, warmth=27.0):
    rng = np.random.default_rng(seed)
    row, column = np.indices((50, 22))
    inside = ((row - 25) / 23) ** 2 + ((column - 11) / 9) ** 2 < 1
    heat = warmth + rng.normal() + rng.normal(0, 0.04) * (row - 25) + rng.normal(0, 0.6, inside.shape)
    return np.where(inside, heat.round(3), 0)


def thermogram_set(root, subjects=24, first=0):
    root.mkdir(parents=True, exist_ok=True)
    rows = [["subject", "label", "left", "right", "age"]]
    for number in range(first, first + subjects):
        ill = number % 3 > 0
        for offset, side in enumerate("LR"):
            np.savetxt(root / f"{number}{side}.csv", foot(2 * number + offset, 26 + 3 * ill), "%g", ",")
        rows.append(
            [
                f"subject{number}",
                "diabetic" if ill else "control",
                f"{number}L.csv",
                f"{number}R.csv",
                30 + 25 * ill + number % 7,
            ]
        )
    return write_rows(root / "manifest.csv", rows)


def checkpoint(model, folder, **settings):
    import safetensors.torch
    import timm
    import torch

    torch.manual_seed(0)
    path = folder / f"{model}.safetensors"
    safetensors.torch.save_file(timm.create_model(model, **settings).state_dict(), path)
    return f"{model}={path}"


def run_jobs_in_process(monkeypatch):
    """Stand in for Ray, which takes seconds to start, where a test is about what a study computes."""
    from dfu_ray.engine.engine import Engine

    async def run(self, job):
        try:
            with warnings.catch_warnings(action="ignore"):
                return job.call(*(given.load() for given in job.inputs)), True
        except (ValueError, ArithmeticError) as error:
            return Record(facts={"error": f"{type(error).__name__}: {error}"}), True

    def spawn(self, coroutine):
        future = Future()
        future.set_result(asyncio.run(coroutine))
        return future

    def tune(self, trials):
        while (trial := trials.next_open()) is not None:
            while trials.report(trial, asyncio.run(trials.evaluate(trial))):
                pass

    for method in (run, spawn, tune):
        monkeypatch.setattr(Engine, method.__name__, method)


def where_am_i(seconds):
    """A job that says which worker ran it."""
    time.sleep(seconds)
    return Record(facts={"pid": os.getpid(), "gpus": os.environ.get("CUDA_VISIBLE_DEVICES")})


def cuda_error_once(marker):
    if not marker.exists():
        marker.touch()
        raise RuntimeError("CUDA error: an illegal memory access was encountered")
    return where_am_i(0)


def die(x):
    """A job that kills its worker."""
    os._exit(1)


def check(*arguments, code=0):
    return json.loads(call("check", *arguments, "--json", code=code))


def small_study(**settings):
    """One quick row on three folds, in the folder `run`."""
    from dfu_ray import Recipe, Study

    usual = {"out": "run", "rows": {"logistic": Recipe(head="logistic")}, "trials": 0, "folds": 3, "inner_folds": 2}
    return Study(**usual | settings)


def blotches(seed, side=96):
    """A picture with enough detail to find its crops."""
    rng = np.random.default_rng(seed)
    image = Image.new("RGB", (side, side), tuple(rng.integers(120, 230, 3).tolist()))
    for x, y, radius in zip(*rng.integers(0, side, (2, 60)), rng.integers(2, side // 8, 60), strict=True):
        ImageDraw.Draw(image).circle((x, y), radius, tuple(rng.integers(20, 250, 3).tolist()))
    return image


def network_of(encoder, weights=None, device="cpu", bfloat16=False):
    """An `Embedder` that, called with pixels, gives the model's own embedding."""
    import torch

    from dfu_ray.encoders.network import Embedder
    from dfu_ray.encoders.weights import Readout

    class Pooling(Embedder):
        def __call__(self, pixels):
            return self.read(pixels, [Readout()])[Readout()]

    return Pooling(encoder, weights or encoder.weights(), torch.device(device), bfloat16)
