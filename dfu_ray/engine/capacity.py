"""Where a study runs, and how many workers that place can have."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from joblib import cpu_count

from dfu_ray.errors import InputError

LOCAL = "local"
# Tune refuses trials that ask for no CPU at all.
TRIAL_CPUS = 0.01
_MOST_LOCAL_WORKERS = 16
_MOST_DECODERS = 8


def launcher_config() -> dict[str, Any]:
    """The configuration that `ray up` leaves on a cluster's head; empty anywhere else."""
    path = Path.home() / "ray_bootstrap_config.yaml"
    return (yaml.safe_load(path.read_bytes()) or {}) if path.is_file() else {}


def choose_address(given: str | None) -> str:
    return given or ("auto" if launcher_config() else LOCAL)


@dataclass(frozen=True)
class Node:
    cpus: float
    gpus: float


def this_machine() -> Node:
    import torch

    return Node(cpu_count(), torch.cuda.device_count())


def cluster_nodes(live: list[dict[str, float]], config: dict[str, Any]) -> list[Node]:
    """The nodes that a cluster can have: those that are up, or those its autoscaler may start, if more."""
    kinds = config.get("available_node_types", {})
    possible = [
        kind.get("resources", {})
        for name, kind in kinds.items()
        for _ in range(
            min(kind.get("max_workers", 0), config.get("max_workers", 0)) + (name == config.get("head_node_type"))
        )
    ]
    options = ([Node(node.get("CPU", 0), node.get("GPU", 0)) for node in nodes] for nodes in (live, possible))
    return max(options, key=lambda nodes: (sum(node.gpus for node in nodes), sum(node.cpus for node in nodes)))


@dataclass(frozen=True)
class WorkerPool:
    """A worker group: its size, each worker's share of a GPU, and the threads that each may use."""

    workers: int
    gpu: float
    threads: int

    @property
    def resources(self) -> dict[str, float]:
        # A little under one CPU, so that the trials still fit on a cluster that is full of workers.
        return {"CPU": 1 - 4 * TRIAL_CPUS} | ({"GPU": self.gpu} if self.gpu else {})

    @property
    def trials(self) -> int:
        """Trials at once: enough that a worker finds its next fit waiting."""
        return self.workers + 1 + self.workers // 4


def plan_pool(nodes: list[Node], wanted: int | None, per_gpu: int, local: bool) -> WorkerPool:
    """One worker for each GPU (or `per_gpu`), or else for each core."""
    with_gpu = [node for node in nodes if node.gpus]
    slots = [int(min(node.cpus, node.gpus * per_gpu)) for node in with_gpu] or [int(node.cpus) for node in nodes]
    most = sum(slots)
    if not most:
        raise InputError("The cluster has no CPU for a worker. Check `ray status`.")
    if wanted and wanted > most:
        where, more = "This machine" if local else "The cluster", ", or raise --workers-per-gpu" if with_gpu else ""
        raise InputError(f"{where} can have {most} worker(s), not {wanted}. Use --workers {most}{more}.")
    workers = wanted or (min(most, _MOST_LOCAL_WORKERS) if local else most)
    if not with_gpu:
        # Always one thread: results then do not depend on the number of workers.
        return WorkerPool(workers, 0, 1)
    threads = min(int(node.cpus // max(count, 1)) for node, count in zip(with_gpu, slots, strict=True))
    return WorkerPool(workers, int(10_000 / per_gpu) / 10_000, max(1, min(threads, _MOST_DECODERS)))
