"""What a reader has to say beside the samples: what it left unused, and what a reader of the results should know.

In both kinds, names from the data are kept apart from the wording, so that a report to be shared can leave them out.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from dfu_ray.errors import listed

Unit = Literal["file", "folder", "worksheet", "line", "column", "sample", "hidden file"]


@dataclass(frozen=True)
class Unused:
    unit: Unit
    what: str
    why: str


@dataclass(frozen=True)
class Finding:
    """A `serious` one weakens the results."""

    topic: str
    text: str
    serious: bool = True
    names: str = ""

    def __str__(self) -> str:
        return f"{self.text} {self.names}".strip()


def by_reason(unused: Iterable[Unused]) -> dict[tuple[Unit, str], list[str]]:
    reasons: dict[tuple[Unit, str], list[str]] = {}
    for one in unused:
        reasons.setdefault((one.unit, one.why), []).append(one.what)
    return reasons


def counted(count: int, unit: str) -> str:
    return f"{count:,} {unit}{'' if count == 1 else 's'}"


def unused_lines(unused: Iterable[Unused]) -> list[str]:
    """A line for each reason."""
    return [
        f"Not used: {counted(len(names), unit)} ({why}): {listed(names, 12 if unit in ('column', 'file') else 3)}."
        for (unit, why), names in by_reason(unused).items()
    ]
