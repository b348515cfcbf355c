"""Short names for encoders, heads and selectors, as a paper would write them. The recipes keep the exact ones."""

import re
from collections.abc import Callable

_SIZES = {"tiny": "Ti", "small": "S", "base": "B", "large": "L"}
_FAMILIES: dict[str, Callable[..., str]] = {
    r"vit_(\w+)_patch\d+_(reg4_)?dino(v\d)": lambda size, registers, version: (
        f"DINO{version}-{size}" + " with registers" * bool(registers)
    ),
    r"deit_(tiny|small|base)_(distilled_)?patch16_224": lambda size, distilled: (
        f"DeiT-{_SIZES[size]}" + "-D" * bool(distilled)
    ),
    r"resnet(\d+)": lambda depth: f"ResNet-{depth}",
    r"(?:tf_)?efficientnet_b(\d)": lambda size: f"EfficientNet-B{size}",
}
_MODEL = re.compile(rf"(?<![\w/.=-])(?P<model>{'|'.join(_FAMILIES)})(?:\.\w+)?(?P<options>(?::\w+)*)(?![\w=.:-])")
SELECTORS = {
    "correlation": "correlation pruning",
    "lasso": "LASSO",
    "forest": "random forest",
    "concrete": "concrete dropout",
    "variational": "variational dropout",
    "consensus": "the consensus",
}


def _short(found: re.Match[str]) -> str:
    name = next(
        words(*parts.groups()) for family, words in _FAMILIES.items() if (parts := re.fullmatch(family, found["model"]))
    )
    options = found["options"].split(":")[1:]
    return f"{name} ({', '.join(options)})" if options else name


def short_names(texts: list[str]) -> dict[str, str]:
    """Each text with the well-known encoders in it shortened, unless two texts would then read the same."""
    short = {text: re.sub(r"(?<=\))\+|\+(?=[A-Z])", " and ", _MODEL.sub(_short, text)) for text in texts}
    short = {text: one if _MODEL.search(text) else text for text, one in short.items()}
    names = list(short.values())
    return {text: one if names.count(one) == 1 else text for text, one in short.items()}
