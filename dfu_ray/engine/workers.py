"""A Ray Train worker group for each kind of device, whose workers pull jobs until the study ends."""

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
from ray.train.v2._internal.execution.controller.state import ResizingState, RunningState
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

from dfu_ray.engine.capacity import WorkerGroup
from dfu_ray.jobs import Device, DeviceReport
from dfu_ray.memory import free_memory, reuse_memory

_MOST_RESTARTS = 100
_CONTROLLER_START_SECONDS = 6
_ABORT_SECONDS = 2
_RESIZE_SECONDS = 60
_FATAL = ("CUDA error", "CUBLAS_STATUS", "cuDNN error", "AcceleratorError")
_LASTING = (ValueError, ArithmeticError, TypeError, AttributeError, LookupError, NameError, AssertionError)


@dataclass(frozen=True)
class Failure:
    """`lasting` says that the same job would fail again: it was the numbers or the code, not the machine."""

    reason: str
    lasting: bool


def _warm_up(group: WorkerGroup) -> None:
    if not group.gpu:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    # oneDNN keeps a kernel for each matrix shape that it meets, and a search meets thousands.
    os.environ["ONEDNN_PRIMITIVE_CACHE_CAPACITY"] = os.environ["LRU_CACHE_CAPACITY"] = "128"
    os.environ["OMP_NUM_THREADS"] = str(group.threads)
    # Collecting among the objects of these imports would take a second, and again at every full collection.
    gc.disable()
    import torch
    from threadpoolctl import threadpool_limits

    import dfu_ray.fitting.stages  # noqa: F401

    gc.freeze()
    gc.enable()
    reuse_memory()
    # Always one thread for sums: results then do not depend on the kind or the number of workers.
    threadpool_limits(1)
    torch.set_num_threads(1)
    # Adam's averages for dead units decay into denormals, on which many processors are very slow.
    torch.set_flush_denormal(True)
    warnings.simplefilter("ignore")


def _do(call: bytes, inputs: list[Any]) -> Any:
    try:
        return pickle.loads(call)(*ray.get(inputs))
    except Exception as error:  # Whatever a job raises fails that job, and not the worker.
        traceback.print_exc()
        return Failure(f"{type(error).__name__}: {error}", isinstance(error, _LASTING))


def probe(expects_gpu: bool) -> DeviceReport:
    from dfu_ray import hardware

    return hardware.report(expects_gpu)


def _worker(config: dict[str, Any]) -> None:
    broker, device, generation = config["broker"], config["device"], broadcast_from_rank_zero(uuid.uuid4().hex)
    _warm_up(config["group"])
    context, report = ray.train.get_context(), config["probe"](device == "gpu")
    ray.get(broker.join.remote(device, generation, context.get_world_size(), report))
    if not report.works:
        threading.Event().wait()
    node, result, held = ray.get_runtime_context().get_node_id(), None, None
    while (work := ray.get(broker.take.remote(device, generation, context.get_world_rank(), result))) is not None:
        holds, *job = work
        if holds != held:
            free_memory()
        result, held = (outcome := _do(*job), node), holds
        # After a CUDA error, every later call in this process would fail too. The job goes back to the queue.
        if device == "gpu" and isinstance(outcome, Failure) and any(words in outcome.reason for words in _FATAL):
            raise RuntimeError(outcome.reason)


class _Liaison(ControllerCallback):
    """Tells the broker why the group ends, and leaves it a handle to Train's controller.

    Off the main thread, `fit` offers no other way to stop that.
    """

    def __init__(self, broker: Any, device: Device) -> None:
        self.broker, self.device = broker, device

    def after_controller_start(self, train_run_context: Any) -> None:
        # As bytes, which spare the broker the import of Train.
        self.broker.introduce.remote(self.device, ray.cloudpickle.dumps(ray.get_runtime_context().current_actor))

    def after_controller_state_update(self, previous_state: Any, current_state: Any) -> None:
        if isinstance(previous_state, RunningState) and not isinstance(current_state, RunningState):
            self.broker.disband.remote(self.device, isinstance(current_state, ResizingState))


def run_workers(broker: Any, device: Device, group: WorkerGroup, embedded: bool, scratch: Path) -> None:
    """Keep the group going until `dismiss`.

    On a cluster it starts with the workers that it can get, and grows.

    Folds share no gradients, so this is not a `TorchTrainer`, whose process group would listen on every interface.
    """
    scaling = ray.train.ScalingConfig(
        num_workers=(1, group.workers) if not embedded and group.workers > 1 else group.workers,
        use_gpu=bool(group.gpu),
        resources_per_worker=group.resources,
        elastic_resize_monitor_interval_s=_RESIZE_SECONDS,
    )
    failures = ray.train.FailureConfig(max_failures=_MOST_RESTARTS)
    trainer = DataParallelTrainer(
        _worker,
        train_loop_config={"broker": broker, "device": device, "group": group, "probe": probe},
        scaling_config=scaling,
        run_config=ray.train.RunConfig(
            f"{device} workers",
            storage_path=str(scratch),
            failure_config=failures,
            callbacks=[_Liaison(broker, device)],
        ),
    )
    trainer.fit()


def dismiss(broker: Any, device: Device, fitting: threading.Thread) -> None:
    """End the group, and the thread that is in `run_workers`: calling Ray after its shutdown would end the process."""
    with suppress(ray.exceptions.RayError):
        if fitting.is_alive():
            controller = pickle.loads(ray.get(broker.controller.remote(device), timeout=_CONTROLLER_START_SECONDS))
            controller.abort.remote()
            fitting.join(_ABORT_SECONDS)
            ray.kill(controller)
    fitting.join(_ABORT_SECONDS)
