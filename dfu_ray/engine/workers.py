"""The study's one Ray Train worker group, whose workers pull jobs until the study ends."""

import gc
import os
import pickle
import threading
import traceback
import uuid
import warnings
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray
import ray.train
from ray.train.collective import broadcast_from_rank_zero
from ray.train.v2._internal.execution.callback import ControllerCallback
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from dfu_ray.engine.capacity import WorkerPool

_MOST_RESTARTS = 100
_CONTROLLER_START_SECONDS = 6
_ABORT_SECONDS = 2
_LASTING = (ValueError, ArithmeticError, TypeError, AttributeError, LookupError, NameError, AssertionError)


@dataclass(frozen=True)
class Failure:
    """`lasting` says that the same job would fail again: it was the numbers or the code, not the machine."""

    reason: str
    lasting: bool


def _warm_up(threads: int) -> None:
    # oneDNN keeps a kernel for each matrix shape that it meets, and a search meets thousands.
    os.environ["ONEDNN_PRIMITIVE_CACHE_CAPACITY"] = os.environ["LRU_CACHE_CAPACITY"] = "128"
    os.environ["OMP_NUM_THREADS"] = str(threads)
    # Collecting among the objects of these imports would take a second, and again at every full collection.
    gc.disable()
    import torch
    from threadpoolctl import threadpool_limits

    import dfu_ray.fitting.stages  # noqa: F401
    from dfu_ray.memory import reuse_memory

    gc.freeze()
    gc.enable()
    reuse_memory()
    threadpool_limits(threads)
    torch.set_num_threads(threads)
    # Adam's averages for dead units decay into denormals, on which many processors are very slow.
    torch.set_flush_denormal(True)
    warnings.simplefilter("ignore")


def _do(call: bytes, inputs: list[Any]) -> Any:
    try:
        return pickle.loads(call)(*ray.get(inputs))
    except Exception as error:  # Whatever a job raises fails that job, and not the worker.
        traceback.print_exc()
        return Failure(f"{type(error).__name__}: {error}", isinstance(error, _LASTING))


def _worker(config: dict[str, Any]) -> None:
    broker, generation = config["broker"], broadcast_from_rank_zero(uuid.uuid4().hex)
    ray.get(broker.join.remote(generation))
    _warm_up(config["threads"])
    from dfu_ray.memory import free_memory

    rank, node = ray.train.get_context().get_world_rank(), ray.get_runtime_context().get_node_id()
    result, held = None, None
    while (work := ray.get(broker.take.remote(generation, rank, result))) is not None:
        holds, *job = work
        if holds != held:
            free_memory()
        result, held = (_do(*job), node), holds


class _Introduce(ControllerCallback):
    """Leaves a handle to Train's controller with the broker: off the main thread, `fit` offers no way to stop it."""

    def __init__(self, broker: Any) -> None:
        self.broker = broker

    def after_controller_start(self, train_run_context: Any) -> None:
        self.broker.introduce.remote(ray.get_runtime_context().current_actor)


def run_workers(broker: Any, pool: WorkerPool, embedded: bool, scratch: Path) -> None:
    """Keep the group going until `dismiss`.

    On a cluster it starts with the workers that it can get, and grows.

    Folds share no gradients, so this is not a `TorchTrainer`, whose process group would listen on every interface.
    """
    scaling = ray.train.ScalingConfig(
        num_workers=(1, pool.workers) if not embedded and pool.workers > 1 else pool.workers,
        use_gpu=bool(pool.gpu),
        resources_per_worker=pool.resources,
    )
    failures = ray.train.FailureConfig(max_failures=_MOST_RESTARTS)
    trainer = DataParallelTrainer(
        _worker,
        train_loop_config={"broker": broker, "threads": pool.threads},
        scaling_config=scaling,
        run_config=ray.train.RunConfig(
            "workers", storage_path=str(scratch), failure_config=failures, callbacks=[_Introduce(broker)]
        ),
    )
    trainer.fit()


def dismiss(broker: Any, fitting: threading.Thread) -> None:
    """End the group, and the thread that is in `run_workers`: calling Ray after its shutdown would end the process."""
    with suppress(ray.exceptions.RayError):
        if fitting.is_alive():
            controller = ray.get(broker.controller.remote(), timeout=_CONTROLLER_START_SECONDS)
            controller.abort.remote()
            fitting.join(_ABORT_SECONDS)
            ray.kill(controller)
    fitting.join(_ABORT_SECONDS)
    ray.kill(broker)
