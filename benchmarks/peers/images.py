"""timm with a DataLoader."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from benchmarks.peers.plain import CKB, fit_ckb


class Photographs(Dataset[tuple[torch.Tensor, int]]):
    def __init__(self, files: list[Path], model: Any) -> None:
        config = timm.data.resolve_model_data_config(model)
        resize = transforms.Resize((224, 224), transforms.InterpolationMode.BICUBIC)
        self.files = files
        self.transform = transforms.Compose(
            [resize, transforms.ToTensor(), transforms.Normalize(config["mean"], config["std"])]
        )

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        return self.transform(Image.open(self.files[index]).convert("RGB")), index


def frozen(name: str, device: str = "cpu", pretrained: bool = True) -> Any:
    size = {"img_size": 224} if name.startswith("vit") else {}
    return timm.create_model(name, pretrained=pretrained, num_classes=0, **size).eval().to(device)


def _embedded(
    model: Any, files: list[Path], batch: int, shuffle: bool, device: str = "cpu"
) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    workers = min(torch.get_num_threads(), 8)
    for pictures, rows in DataLoader(Photographs(files, model), batch, shuffle, num_workers=workers):
        with torch.no_grad():
            embeddings = model(pictures.to(device))
        yield embeddings, rows


def embed(model: Any, files: list[Path], device: str = "cpu") -> np.ndarray:
    return torch.cat([batch.cpu() for batch, _ in _embedded(model, files, 32, False, device)]).numpy()


def epoch_with_the_encoder(name: str, files: list[Path], y: np.ndarray) -> float:
    """The seconds of one epoch as the paper runs it: the frozen encoder sees every picture again."""
    model, labels = frozen(name), torch.tensor(y)
    head = CKB(model.num_features, int(y.max()) + 1)
    start = time.perf_counter()
    fit_ckb(head, lambda: ((x, labels[rows]) for x, rows in _embedded(model, files, 64, True)), epochs=1)
    return time.perf_counter() - start
