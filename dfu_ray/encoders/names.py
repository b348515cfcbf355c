"""An image encoder's name: MODEL, then any :OPTION, then perhaps =CHECKPOINT."""

import re
from dataclasses import dataclass

from dfu_ray.errors import InputError, unknown

#: How many of a transformer's last blocks the option `deep` reads.
DEEP_BLOCKS = 4
OPTIONS = ("deep", "turned")
_TRUNK = re.compile(r"trunk(\d+)")


@dataclass(frozen=True)
class Name:
    model: str
    options: tuple[str, ...]
    checkpoint: str

    @classmethod
    def of(cls, text: str) -> "Name":
        head, _, checkpoint = text.partition("=")
        model, *options = (part.strip() for part in head.split(":"))
        for option in options:
            if option not in OPTIONS and not _TRUNK.fullmatch(option):
                raise unknown("encoder option", option, OPTIONS)
        return cls(model, tuple(sorted(set(options))), checkpoint)


def trunk_name(encoder: str, blocks: int) -> str:
    """The encoder without its last blocks: what stays frozen when those are tuned."""
    name = Name.of(encoder)
    if name.options or "+" in encoder:
        raise InputError(f"finetune needs one timm model without options, not {encoder!r}.")
    return f"{name.model}:trunk{blocks}" + (name.checkpoint and f"={name.checkpoint}")


def blocks_left_out(options: tuple[str, ...]) -> int:
    """How many last blocks a trunk lacks; 0 for a whole encoder."""
    return next((int(match[1]) for option in options if (match := _TRUNK.fullmatch(option))), 0)
