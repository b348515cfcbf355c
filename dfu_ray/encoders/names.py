"""A timm encoder's name: MODEL or hf-hub:OWNER/MODEL, then any :OPTION, then perhaps =CHECKPOINT."""

import re
from dataclasses import dataclass
from pathlib import Path

from dfu_ray.errors import InputError, unknown

#: How many of a transformer's last blocks the option `deep` reads.
DEEP_BLOCKS = 4
#: Never in bfloat16 or int8.
FLOAT = "float32"
OPTIONS = ("deep", "turned", FLOAT)
#: In models of formats 1 and 2, `deep` reads the first token even where that is no class token.
FIRST_TOKEN = "first token"
HUB = "hf-hub:"
_SIDES = range(16, 2049)


@dataclass(frozen=True)
class TimmName:
    model: str
    options: tuple[str, ...] = ()
    side: int | None = None
    checkpoint: Path | None = None
    #: Without this many of its last blocks: what stays frozen when those are fine-tuned.
    left_out: int = 0

    @classmethod
    def parse(cls, text: str) -> TimmName:
        head, _, checkpoint = text.partition("=")
        on_hub = re.match(r"hf[-_]hub:", head)
        model, *options = (part.strip() for part in head[on_hub.end() if on_hub else 0 :].split(":"))
        sides = {option: int(match[1]) for option in options if (match := re.fullmatch(r"(\d+)(?:px)?", option))}
        for option in set(options) - {*OPTIONS, *sides}:
            raise unknown("encoder option", option, (*OPTIONS, "336px"))
        if len(sides) > 1 or not all(side in _SIDES for side in sides.values()):
            raise InputError(f"Give {model} one input size, from {_SIDES[0]} to {_SIDES[-1]} pixels.")
        file = Path(checkpoint.strip()).expanduser().absolute() if checkpoint.strip() else None
        return cls(
            HUB * bool(on_hub) + model, tuple(sorted(set(options) - {*sides})), min(sides.values(), default=None), file
        )

    def label(self, depth: int = 1) -> str:
        """With the last `depth` parts of a checkpoint's path."""
        name = ":".join([self.model, *self.options, *([f"{self.side}px"] if self.side else [])])
        return f"{name}={'/'.join(self.checkpoint.parts[1:][-depth:])}" if self.checkpoint else name
