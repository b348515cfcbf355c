"""The study's one Ray Train worker group, whose workers pull jobs until the study ends."""

import os
import pickle
import threading
import traceback
import uuid
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
import ray.train
from ray.train.collective import broadcast_from_rank_zero
from ray.train.v2._internal.callbacks.datasets import DatasetsCallback
from ray.train.v2._internal.callbacks.placement_group_callback import PlacementGroupCleanerCallback
from ray.train.v2._internal.execution.callback import WorkerGroupCallback
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from dfu_ray.engine.capacity import Team

_MOST_RESTARTS = 100


@dataclass(frozen=True)
class Failure:
    """`lasting` says that the same job would fail again: it was the numbers, not the machine."""

    reason: str
    lasting: bool


def _warm_up(threads: int) -> None:
    # oneDNN keeps a kernel for each matrix shape that it meets, and a search meets thousands.
    os.environ["ONEDNN_PRIMITIVE_CACHE_CAPACITY"] = os.environ["LRU_CACHE_CAPACITY"] = "128"
    import torch
    from threadpoolctl import threadpool_limits

    import dfu_ray.fitting.stages  # noqa: F401
    from dfu_ray.hardware import reuse_memory

    reuse_memory()
    threadpool_limits(threads)
    torch.set_num_threads(threads)
    # Adam's averages for dead units decay into denormals, on which many processors are very slow.
    torch.set_flush_denormal(True)
    warnings.simplefilter("ignore")


def _do(call: bytes, cargo: list[Any]) -> Any:
    try:
        return pickle.loads(call)(*ray.get(cargo))
    except Exception as error:  # Whatever a job raises fails that job, and not the worker.
        traceback.print_exc()
        return Failure(f"{type(error).__name__}: {error}", isinstance(error, ValueError | ArithmeticError))


def _pull(broker: Any, generation: str, rank: int, threads: int) -> None:
    try:
        _warm_up(threads)
        from dfu_ray.hardware import free_memory

        result, held, node = None, None, ray.get_runtime_context().get_node_id()
        while (work := ray.get(broker.take.remote(generation, rank, result))) is not None:
            holds, *job = work
            if holds != held:
                free_memory()
            result, held = (_do(*job), node), holds
    except BaseException:
        traceback.print_exc()
        # Train watches the process, not this thread.
        os._exit(1)


def _worker(config: dict[str, Any]) -> None:
    broker, generation = config["broker"], broadcast_from_rank_zero(uuid.uuid4().hex)
    ray.get(broker.join.remote(generation))
    # Jobs run in a thread of their own, so that the worker can leave in the middle of one when the study stops.
    arguments = (broker, generation, ray.train.get_context().get_world_rank(), config["threads"])
    threading.Thread(target=_pull, args=arguments, daemon=True).start()
    ray.get(broker.until_closed.remote())


class _NoDatasets(WorkerGroupCallback):
    def before_init_train_context(self, workers: list[Any]) -> dict[str, list[None]]:
        return {"dataset_shard_provider": [None] * len(workers)}


class _Trainer(DataParallelTrainer):
    """Without Ray Data's manager, a process that the workers would wait for and never use.

    Nor does an embedded Ray need the process that frees a dead driver's placement group: it ends with its driver.
    """

    embedded = False

    def _create_default_callbacks(self) -> list[Any]:
        callbacks = super()._create_default_callbacks()
        return [
            _NoDatasets() if isinstance(one, DatasetsCallback) else one
            for one in callbacks
            if not (self.embedded and isinstance(one, PlacementGroupCleanerCallback))
        ]


def run_workers(broker: Any, team: Team, embedded: bool, scratch: Path) -> None:
    """Keep the group going until the broker closes.

    On a cluster it starts with the workers that it can get, and grows.

    Folds share no gradients, so this is not a `TorchTrainer`, whose process group would listen on every interface.
    """
    scaling = ray.train.ScalingConfig(
        num_workers=(1, team.workers) if not embedded and team.workers > 1 else team.workers,
        use_gpu=bool(team.gpu),
        resources_per_worker=team.resources,
    )
    failures = ray.train.FailureConfig(max_failures=_MOST_RESTARTS)
    trainer = _Trainer(
        _worker,
        train_loop_config={"broker": broker, "threads": team.threads},
        scaling_config=scaling,
        run_config=ray.train.RunConfig("workers", storage_path=str(scratch), failure_config=failures),
    )
    trainer.embedded = embedded
    trainer.fit()
