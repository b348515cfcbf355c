"""Encoding and CKB fits on a GPU, beside plain PyTorch on the same GPU. Needs no Ray, and no weights from a hub."""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import safetensors.torch
import timm
import torch

sys.path.insert(0, str(Path(__file__).parents[1]))
from benchmarks.peers import images, plain
from dfu_ray.data import demo
from dfu_ray.encoders.embedding import embed
from dfu_ray.encoders.names import TimmName
from dfu_ray.encoders.reducing import reduced
from dfu_ray.encoders.resolving import resolve
from dfu_ray.hardware import precision
from dfu_ray.heads.ckb import CKBClassifier

MODELS = ["resnet50", "deit_base_patch16_224", "vit_small_patch14_dinov2"]


def compare(name: str, ours: Callable[[], object], peer: Callable[[], object]) -> None:
    """The second of two interleaved runs: the first loads kernels."""
    for _ in range(2):
        seconds = []
        for side in (ours, peer):
            start = time.perf_counter()
            side()
            seconds.append(time.perf_counter() - start)
    print(f"{name}: {seconds[1] / seconds[0]:.2f}x ({seconds[0]:.2f} s against {seconds[1]:.2f} s)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", type=int, default=2048)
    parser.add_argument("--fits", type=int, default=30)
    options = parser.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    print(torch.cuda.get_device_name() if device == "cuda" else "There is no GPU, so this runs on the CPU.")
    x, y = np.random.default_rng(0).normal(size=(500, 768)), np.arange(500) % 4
    compare(
        f"ckb_fit, {options.fits} fits of 500 rows",
        lambda: [CKBClassifier(1 + size).fit(x, y).logits(x[:100]) for size in range(options.fits)],
        lambda: [plain.ckb_logits(x, y, x[:100], device, bank_size=1 + size) for size in range(options.fits)],
    )
    with tempfile.TemporaryDirectory() as folder:
        files = sorted(demo.draw(Path(folder), options.pictures // 4).glob("*/*.jpg"))
        models = [images.frozen(name, device, pretrained=False) for name in MODELS]
        for name in MODELS:
            safetensors.torch.save_file(timm.create_model(name).state_dict(), f"{folder}/{name}.safetensors")
        encoders = [
            reduced(resolve(TimmName(name, checkpoint=Path(folder, f"{name}.safetensors"))), precision())
            for name in MODELS
        ]
        weights = [encoder.weights() for encoder in encoders]
        compare(
            f"encode, {len(files)} small pictures",
            lambda: embed(encoders, [file.read_bytes() for file in files], *weights),
            lambda: [images.embed(model, files, device) for model in models],
        )


if __name__ == "__main__":
    main()
