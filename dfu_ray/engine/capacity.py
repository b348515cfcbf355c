"""Where a study runs, and how many workers of each kind that place can have."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from joblib import cpu_count

from dfu_ray.errors import InputError
from dfu_ray.jobs import Device

LOCAL = "local"
# Tune refuses trials that ask for no CPU at all.
TRIAL_CPUS = 0.01
_MOST_TRIALS = 12
_MOST_DECODERS = 8
_WORKER_BYTES, _RESERVED_BYTES = 1.5e9, 2.5e9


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
    memory: float = math.inf

    @classmethod
    def of(cls, resources: dict[str, float]) -> Node:
        """Ray's `memory` is what it leaves beside its object store."""
        memory = resources.get("memory", math.inf) + resources.get("object_store_memory", 0)
        return cls(resources.get("CPU", 0), resources.get("GPU", 0), memory)

    def workers(self, per_gpu: int) -> int:
        """One for each core and `per_gpu` for each GPU, as far as its memory goes."""
        return int(min(self.cpus // 1 + self.gpus * per_gpu, max((self.memory - _RESERVED_BYTES) / _WORKER_BYTES, 1)))


def this_machine() -> Node:
    import torch
    from ray._common.utils import get_system_memory

    return Node(cpu_count(), torch.cuda.device_count(), get_system_memory())


def _startable(config: dict[str, Any], with_gpu: bool) -> list[Node]:
    """The nodes of one kind that the autoscaler may start, the smallest first: any type may be out of stock."""
    types = [
        one for name, one in config.get("available_node_types", {}).items() if name != config.get("head_node_type")
    ]
    nodes = [
        Node(one["resources"].get("CPU", 0), one["resources"].get("GPU", 0))
        for one in types
        if one.get("resources")
        for _ in range(min(one.get("max_workers", math.inf), config.get("max_workers", 0)))
    ]
    return sorted((node for node in nodes if bool(node.gpus) == with_gpu), key=lambda node: (node.gpus, node.cpus))


def starts_gpus(config: dict[str, Any]) -> bool:
    return bool(_startable(config, with_gpu=True))


def cluster_nodes(live: list[Node], config: dict[str, Any], with_gpu: bool) -> list[Node]:
    """The nodes to plan for: those that are up, or those that the autoscaler may start, if more.

    It grants a request whole or not at all, so they stay within its `max_workers`. GPU nodes get half, or what is left.
    """
    most, gpu, cpu = config.get("max_workers", 0), _startable(config, True), _startable(config, False)
    if not gpu and not cpu:
        return live
    head = Node.of(config["available_node_types"][config["head_node_type"]].get("resources", {}))
    # GPU nodes that are still up count towards the limit, wanted or not.
    gpu = gpu[: min(max(most - len(cpu), -(-most // 2)), most)] if with_gpu else [one for one in live if one.gpus]
    gpu = gpu[bool(head.gpus and not with_gpu) :]
    possible = [head, *gpu, *cpu[: max(most - len(gpu), 0)]]
    return max(
        live, possible, key=lambda nodes: (with_gpu * sum(one.gpus for one in nodes), sum(one.cpus for one in nodes))
    )


@dataclass(frozen=True)
class WorkerGroup:
    """Its size, each worker's share of a GPU, and the threads with which each may decode pictures."""

    workers: int
    gpu: float = 0
    threads: int = 1

    @property
    def resources(self) -> dict[str, float]:
        # A GPU worker mostly waits for its card, and asks for no core: so neither group can shut the other out.
        # The others ask for a little under one, so that the trials still fit on a cluster that is full of workers.
        return {"CPU": 0, "GPU": self.gpu} if self.gpu else {"CPU": 1 - 4 * TRIAL_CPUS}


@dataclass(frozen=True)
class WorkerPool:
    groups: dict[Device, WorkerGroup]

    @property
    def workers(self) -> int:
        return sum(group.workers for group in self.groups.values())

    @property
    def trials(self) -> int:
        """Trials at once. They need be few, since their fits run ahead of them."""
        return min(2 + self.workers // 4, _MOST_TRIALS)

    def place(self, wanted: Device) -> Device:
        """Where a job runs. With only one group, that does everything."""
        return wanted if wanted in self.groups else next(iter(self.groups))


def plan_pool(nodes: list[Node], wanted: int | None, per_gpu: int, local: bool) -> WorkerPool:
    """A worker for each core, and `per_gpu` more for each GPU. Of `wanted` workers, the GPUs get up to half."""
    cores, slots = sum(int(node.cpus) for node in nodes), sum(int(node.gpus) * per_gpu for node in nodes)
    if not cores:
        raise InputError("The cluster has no CPU for a worker. Check `ray status`.")
    if wanted and wanted > cores + slots:
        where, more = "This machine" if local else "The cluster", ", or raise --workers-per-gpu" if slots else ""
        raise InputError(
            f"{where} can have {cores + slots} worker(s), not {wanted}. Use --workers {cores + slots}{more}."
        )
    workers = wanted or sum(node.workers(per_gpu) for node in nodes)
    on_gpus = min(slots, max(-(-workers // 2), workers - cores))
    groups: dict[Device, WorkerGroup] = {}
    if on_gpus:
        threads = min(int(node.cpus // (node.gpus * per_gpu)) for node in nodes if node.gpus)
        groups["gpu"] = WorkerGroup(on_gpus, int(10_000 / per_gpu) / 10_000, max(1, min(threads, _MOST_DECODERS)))
    return WorkerPool(groups | ({"cpu": WorkerGroup(workers - on_gpus)} if workers > on_gpus else {}))
