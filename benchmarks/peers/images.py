"""timm with a DataLoader."""

from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms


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


class Deep(torch.nn.Module):
    """A transformer's class token and mean patch token over its last four blocks, and then its last class token."""

    def __init__(self, model: Any, turned: bool) -> None:
        super().__init__()
        self.model, self.pretrained_cfg, self.turned = model, model.pretrained_cfg, turned

    def _read(self, x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        layers = self.model.get_intermediate_layers(x, 4, return_prefix_tokens=True, norm=True)
        deep = torch.stack([torch.hstack([first[:, 0], patches.mean(1)]) for patches, first in layers]).mean(0)
        return deep, layers[-1][1][:, 0]

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        deep, pooled = self._read(x)
        return torch.hstack([(deep + self._read(x.flip(2, 3))[0]) / 2 if self.turned else deep, pooled])


def embed(model: Any, files: list[Path], device: str = "cpu") -> np.ndarray:
    # Forked workers start seconds sooner than Python's default ones, which import torch again.
    workers = min(torch.get_num_threads(), 8)
    loader = DataLoader(Photographs(files, model), 32, num_workers=workers, multiprocessing_context="fork")
    with torch.no_grad():
        return torch.cat([model(pictures.to(device)).cpu() for pictures, _ in loader]).numpy()
