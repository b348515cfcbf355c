"""The unit of work that passes from a study to its workers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from dfu_ray.store.records import Record

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class Cargo:
    """A large input, loaded when a job first needs it. With a `key`, it is sent to each node only once."""

    load: Callable[[], Any]
    key: str | None = None


@dataclass(frozen=True)
class Job:
    """A pure function call, `call(*cargo)`. `key` is a hash of everything that determines its result."""

    key: str
    call: Callable[..., Record]
    cargo: tuple[Cargo, ...] = ()
    #: Names the models that this job keeps loaded. A worker frees them when its next job names others.
    holds: str = ""


class Pending(Exception):
    """Raised by code that reads results which are not stored yet. Run `jobs`, then call it again."""

    def __init__(self, jobs: list[Job]) -> None:
        self.jobs = jobs


class JobFailed(Exception):
    """A job raised, gave NaN, or kept killing its worker."""


def each(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """`function` over `items`, raising one `Pending` for all that they lack, so that it can run side by side."""
    results, jobs = [], []
    for item in items:
        try:
            results.append(function(item))
        except Pending as pending:
            jobs += pending.jobs
    if jobs:
        raise Pending(jobs)
    return results
