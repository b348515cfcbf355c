"""What the driver knows of its workers' devices, and what it says when there are none."""

import time
from collections import Counter
from collections.abc import Callable

from dfu_ray.engine.capacity import WorkerPool
from dfu_ray.errors import InputError
from dfu_ray.jobs import Device, DeviceReport

_PATIENCE_SECONDS = 60
_WHERE_TO_LOOK = {
    True: "This machine may be short of memory or cores. --verbose shows Ray's own output.",
    False: (
        "On the head, `ray status` lists pending and failed nodes, and /tmp/ray/session_latest/logs/monitor.log says "
        "why: look for a quota, a lack of capacity or a failed install. Another job may also hold the resources."
    ),
}


class Attendance:
    """The workers that are up, in each group."""

    def __init__(self, pool: WorkerPool, local: bool, say: Callable[[str], None]) -> None:
        self.pool, self._local, self._say = pool, local, say
        self.up: dict[Device, list[DeviceReport]] = {device: [] for device in pool.groups}
        #: The most workers that were up at once, by device and precision.
        self.most: Counter[tuple[str, str]] = Counter()
        self._waiting_since: dict[Device, float] = {}
        self._reminders: Counter[Device] = Counter()
        self._said: set[str] = set()

    def _say_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._say(text)

    def _remind(self, device: Device, waiting: bool) -> None:
        if not waiting:
            self._waiting_since.pop(device, None)
            self._reminders[device] = 0
            return
        minutes = int((time.monotonic() - self._waiting_since.setdefault(device, time.monotonic())) / _PATIENCE_SECONDS)
        if minutes > self._reminders[device]:
            self._reminders[device] = minutes
            self._say(
                f"Warning: After {minutes} min, none of the {self.pool.groups[device].workers} {device.upper()} "
                f"workers has started. {_WHERE_TO_LOOK[self._local]}"
                + " With --workers-per-gpu 0, the study runs without GPUs."
                * (device == "gpu")
            )

    def _check_gpus(self, reports: list[DeviceReport]) -> None:
        for report in (one for one in reports if one.fault):
            if not report.sees_gpu:
                self._say_once(f"Warning: A GPU worker finds no GPU, and computes on the CPU. {report.fault}")
            elif not self.up["gpu"]:
                raise InputError(
                    f"The cluster's GPU cannot be used. {report.fault} With --workers-per-gpu 0, the study runs "
                    "without GPUs."
                )
            else:
                self._say_once(f"Warning: One of the GPUs cannot be used, and is left idle. {report.fault}")

    def update(self, device: Device, size: int, reports: list[DeviceReport], has_jobs: bool) -> None:
        """Take in the `reports` so far of a group of `size` workers."""
        self.up[device] = [one for one in reports if one.works]
        self.most |= Counter((one.name, one.precision) for one in self.up[device])
        if reports and len(reports) == size:
            self._check_gpus(reports)
            if self.up[device]:
                self._say_once(f"Workers: {in_words(Counter((one.name, one.precision) for one in self.up[device]))}.")
        self._remind(device, has_jobs and not self.up[device])


def in_words(workers: Counter[tuple[str, str]]) -> str:
    return "; ".join(f"{count} on {name} ({precision})" for (name, precision), count in sorted(workers.items()))
