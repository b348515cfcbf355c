"""An encoder, parsed once: its parts, a label that no other encoder of the study has, and its features."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from dfu_ray.data.dataset import Dataset
from dfu_ray.data.schema import Schema
from dfu_ray.encoders.features import Features
from dfu_ray.encoders.names import TimmName
from dfu_ray.encoders.plain import PLAIN
from dfu_ray.errors import InputError
from dfu_ray.spec import EncoderChoice

#: A plain encoder's name, a timm model, or the user's own function.
Origin = str | TimmName | Callable[..., Any]


@dataclass(frozen=True)
class Part:
    label: str
    origin: Origin

    @property
    def sees_pictures(self) -> bool:
        return not isinstance(self.origin, str)

    def check_suits(self, data: Dataset) -> None:
        if self.sees_pictures:
            if data.kind == "table":
                raise InputError(f"A feature table has no pictures for the encoder {self.label!r}. Leave it out.")
        elif (kind := PLAIN[self.label][0]) not in (None, data.kind):
            raise InputError(f"The encoder {self.label!r} needs {kind}, but the data holds {data.kind}.")
        elif self.label == "covariates" and data.covariates.columns.empty:
            raise InputError("The data has no covariates. Name their columns with --covariates.")


@dataclass(frozen=True)
class Encoder:
    """The features of its parts stand side by side."""

    parts: tuple[Part, ...]

    @property
    def label(self) -> str:
        return "+".join(part.label for part in self.parts)

    @property
    def uses_covariates(self) -> bool:
        return any(part.origin == "covariates" for part in self.parts)

    def trunk(self, blocks: int) -> Part:
        """What stays frozen when the last `blocks` are fine-tuned."""
        name = self.parts[0].origin
        if not isinstance(name, TimmName):
            raise InputError(f"finetune needs a timm model as the encoder, not {self.label!r}.")
        if name.options or len(self.parts) > 1:
            raise InputError(f"finetune needs one timm model without options, not {self.label!r}.")
        return Part(f"{self.label} without {blocks} blocks", replace(name, left_out=blocks))

    def features(self, data: Dataset, schema: Schema, embedded: Mapping[str, Features]) -> Features:
        """Given the embeddings of the parts that see pictures."""
        return side_by_side([part.label for part in self.parts], data, schema, embedded)


def side_by_side(labels: Iterable[str], data: Dataset, schema: Schema, embedded: Mapping[str, Features]) -> Features:
    levels = {name: one.levels for name, one in (schema.features | schema.covariates).items() if one.levels}
    return Features.side_by_side(
        [embedded.get(label) or Features.of(PLAIN[label][1](data, schema.min_temperature), levels) for label in labels]
    )


def _origins(choice: EncoderChoice) -> list[Origin]:
    if not isinstance(choice, str):
        return [choice]
    texts: list[str] = []
    for text in choice.split("+"):
        # A checkpoint's path may hold a plus sign.
        if texts and "=" in texts[-1] and not os.path.isfile(os.path.expanduser(texts[-1].partition("=")[2].strip())):  # noqa: PTH111, PTH113
            texts[-1] += f"+{text}"
        else:
            texts.append(text)
    return [text if text in PLAIN else TimmName.parse(text) for text in map(str.strip, texts)]


class Encoders:
    """A study's encoders. Checkpoints of one name are told apart by their folders, and functions by a number."""

    def __init__(self, choices: Iterable[EncoderChoice] = ()) -> None:
        self._origins = [origin for choice in choices for origin in _origins(choice)]
        self._parts: list[Part] = []
        self._by_label: dict[str, Encoder] = {}

    def _label(self, origin: Origin) -> str:
        if isinstance(origin, TimmName):
            others = [one for one in self._origins if isinstance(one, TimmName) and one != origin]
            return next(origin.label(at) for at in count(1) if all(one.label(at) != origin.label(at) for one in others))
        if isinstance(origin, str):
            return origin
        name = getattr(getattr(origin, "func", origin), "__name__", type(origin).__name__).strip("<>")
        taken = {*PLAIN, *(part.label for part in self._parts)}
        return next(label for at in count(1) if (label := f"{name} {at}" if at > 1 else name) not in taken)

    def _part(self, origin: Origin) -> Part:
        if not (known := [part for part in self._parts if part.origin == origin]):
            self._origins.append(origin)
            self._parts.append(Part(self._label(origin), origin))
        return known[0] if known else self._parts[-1]

    def __getitem__(self, choice: EncoderChoice | None) -> Encoder:
        """By its label, or as the user gave it."""
        if isinstance(choice, str) and choice in self._by_label:
            return self._by_label[choice]
        encoder = Encoder(tuple(dict.fromkeys(map(self._part, _origins(choice or "")))))
        return self._by_label.setdefault(encoder.label, encoder)
