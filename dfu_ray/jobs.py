"""The unit of work that passes from a study to its workers."""

import pickle
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from dfu_ray.errors import InputError
from dfu_ray.store.fingerprint import own_modules
from dfu_ray.store.records import Record

Device = Literal["cpu", "gpu"]
#: What a study has for a GPU. Light work is worth one that is there, but not starting a machine for.
GpuWork = Literal["none", "light", "heavy"]


@dataclass(frozen=True)
class DeviceReport:
    """What a process computes on. With a `fault`, that is the CPU, although there should have been a GPU."""

    name: str
    precision: str
    fault: str = ""
    #: Whether torch counts a GPU, working or not.
    sees_gpu: bool = False

    @property
    def works(self) -> bool:
        """A worker with a broken GPU takes no jobs: its figures would differ from the others'."""
        return not (self.fault and self.sees_gpu)


@dataclass(frozen=True)
class JobInput:
    """A large input, loaded when a job first needs it. With a `key`, it is sent to each node only once."""

    load: Callable[[], Any]
    key: str | None = None


@dataclass(frozen=True)
class Job:
    """A pure function call, `call(*inputs)`. `key` is a hash of everything that determines its result."""

    key: str
    call: Callable[..., Record]
    inputs: tuple[JobInput, ...] = ()
    #: Names the models that this job keeps loaded. A worker frees them when its next job names others.
    holds: str = ""
    #: The kind of worker that runs it, if the study has that kind.
    device: Device = "cpu"


class Pending(Exception):
    """Raised by code that reads results which are not stored yet. Run `jobs`, then call it again."""

    def __init__(self, jobs: list[Job]) -> None:
        self.jobs = jobs


class JobFailed(Exception):
    """A job raised, gave NaN, or kept killing its worker. It is `lasting` if the same job would fail again."""

    def __init__(self, reason: str, lasting: bool) -> None:
        super().__init__(reason)
        self.lasting = lasting


class Trials(Protocol):
    """A study's searches, as Tune sees them. A trial is known by a number."""

    def next_open(self) -> int | None:
        """A trial that needs fits, or None if there is none until others end."""

    def evaluate(self, trial: int) -> Awaitable[float | str]:
        """The trial's score with one more fold, or why it failed."""

    def report(self, trial: int, outcome: float | str) -> bool:
        """Take in what `evaluate` gave. Returns whether the trial goes on."""

    def reopen(self, trial: int) -> None:
        """Offer an unfinished trial again."""

    def run_ahead(self) -> None:
        """Give idle workers the fits that running trials will need unless they are pruned."""


def by_value(thing: Any, name: str) -> bytes:
    """For a worker, with the code of the user's own script and modules, which the worker cannot import."""
    import cloudpickle

    modules = own_modules(thing)
    for module in modules:
        cloudpickle.register_pickle_by_value(module)
    try:
        return cloudpickle.dumps(thing)
    except Exception as error:  # An object that cannot be pickled raises whatever it likes.
        raise InputError(
            f"{name} cannot be sent to the workers ({error}). Make what it needs inside its code."
        ) from None
    finally:
        for module in modules:
            cloudpickle.unregister_pickle_by_value(module)


def unpack(packed: bytes) -> Any:
    return pickle.loads(packed)


def each[T, R](function: Callable[[T], R], items: Iterable[T]) -> list[R]:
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
