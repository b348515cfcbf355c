"""The user's own function from pictures to vectors, as an encoder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dfu_ray.data.images import decode
from dfu_ray.jobs import JobInput, by_value, unpack
from dfu_ray.memory import resident
from dfu_ray.store.fingerprint import fingerprint
from dfu_ray.store.records import Record

#: A larger JPEG may be decoded at a smaller scale, down to this.
_SIDE = 1024


@dataclass(frozen=True, eq=False)
class FunctionEncoder:
    label: str
    function: Callable[..., Any]

    @cached_property
    def key(self) -> str:
        return fingerprint(self.function)

    @cached_property
    def _packed(self) -> bytes:
        return by_value(self.function, f"The encoder {self.label}")

    def job_input(self) -> JobInput:
        packed = self._packed
        return JobInput(lambda: packed, self.key)


def apply(key: str, pictures: Sequence[bytes], packed: bytes) -> Record:
    """The function gets a list of RGB pictures, and gives a vector for each."""
    if key not in resident:
        resident[key] = unpack(packed)
    found = resident[key]([decode(content, _SIDE) for content in pictures])
    vectors = np.asarray(found.detach().float().cpu() if hasattr(found, "detach") else found, np.float32)
    if vectors.ndim != 2 or len(vectors) != len(pictures) or not vectors.size or np.isinf(vectors).any():
        raise ValueError(
            f"the function must give a finite vector for each of {len(pictures)} pictures, but gave the "
            f"shape {vectors.shape}"
        )
    return Record({key: vectors[:, None]})
