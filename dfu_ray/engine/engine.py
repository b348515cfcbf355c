"""The driver's side of Ray: it hands out the jobs that the store lacks, and alone writes their results."""

import asyncio
import pickle
import threading
from collections import Counter
from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

from threadpoolctl import threadpool_limits

from dfu_ray.engine.attendance import Attendance
from dfu_ray.engine.broker import Broker
from dfu_ray.engine.capacity import (
    LOCAL,
    Node,
    WorkerPool,
    choose_address,
    cluster_nodes,
    launcher_config,
    plan_pool,
    starts_gpus,
    this_machine,
)
from dfu_ray.engine.launch import ray_session
from dfu_ray.engine.threads import event_loop, ignoring_ctrl_c
from dfu_ray.jobs import Device, GpuWork, Job, JobInput, Trials
from dfu_ray.store.records import Record

_ATTENDANCE_SECONDS, _AHEAD_SECONDS = 0.5, 0.1
# With fewer workers, one is seldom idle for long enough to be worth a fit that may not be needed.
_SPARE_WORKERS = 4


class Engine:
    """Starts Ray at the first job, so a study that is all in the store never does.

    Coroutines run on the engine's own event loop, in a thread: the main thread belongs to Tune, or to a notebook.
    """

    def __init__(
        self,
        address: str | None,
        workers: int | None,
        workers_per_gpu: int,
        verbose: bool,
        say: Callable[[str], None] = print,
    ) -> None:
        self.address, self.verbose, self._say = choose_address(address), verbose, say
        self._wanted, self._per_gpu = workers, workers_per_gpu
        self._gpu_work: set[GpuWork] = {"heavy"}
        #: The nodes that have done a job.
        self.machines: set[str] = set()
        self._stack = ExitStack()
        self._inputs: dict[str, Any] = {}
        self._broker: Any = None
        self._out: Counter[Device] = Counter()
        self._fault: Future[None] = Future()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self.stop()

    def stop(self) -> None:
        """End the workers and, if it is embedded, Ray."""
        with ignoring_ctrl_c():
            self._inputs.clear()
            self._stack.close()

    @cached_property
    def _machine(self) -> Node:
        """Without GPUs that cannot be used."""
        from dfu_ray import hardware

        machine = this_machine()
        if self.address == LOCAL and self._per_gpu and hardware.should_have_gpu() and (fault := hardware.gpu_fault()):
            self._say(f"Warning: The GPU cannot be used, so the study runs on the CPU. {fault}")
            return replace(machine, gpus=0)
        return machine

    @cached_property
    def _scratch(self) -> Any:
        return self._stack.enter_context(ray_session(self.address, self._machine, self.verbose))

    def _nodes(self, with_gpu: bool) -> list[Node]:
        """To know, it joins a cluster; it starts no embedded Ray."""
        if self.address == LOCAL:
            return [self._machine]
        _ = self._scratch
        import ray

        live = [Node.of(node["Resources"]) for node in ray.nodes() if node["Alive"]]
        return cluster_nodes(live, launcher_config(), with_gpu)

    @cached_property
    def has_gpu(self) -> bool:
        """Whether the study can have one."""
        return bool(self._per_gpu) and any(node.gpus for node in self._nodes(with_gpu=True))

    @cached_property
    def pool(self) -> WorkerPool:
        """The workers that the study will have."""
        on_demand = self.address != LOCAL and starts_gpus(launcher_config())
        with_gpu = self.has_gpu and ("heavy" in self._gpu_work or ("light" in self._gpu_work and not on_demand))
        return plan_pool(self._nodes(with_gpu), self._wanted, self._per_gpu * with_gpu, self.address == LOCAL)

    def expect(self, gpu_work: Iterable[GpuWork]) -> None:
        """Plan the pool for what the study's tasks have for a GPU."""
        self._gpu_work = set(gpu_work)
        _ = self.pool

    @cached_property
    def attendance(self) -> Attendance:
        return Attendance(self.pool, self.address == LOCAL, self._say)

    @cached_property
    def precision(self) -> str:
        """The device and number format of the workers that get the GPU's jobs. On a cluster, one of them is asked."""
        from dfu_ray.hardware import precision

        if self.address == LOCAL:
            return precision("auto" if "gpu" in self.pool.groups else "cpu")
        return self.wait(self.spawn(self.run(Job("", _precision_of_worker, device="gpu"))))[0].facts["precision"]

    def start(self) -> None:
        """Call it from the thread that lives longest: Ray's processes end with the thread that started them."""
        if self._broker is not None:
            return
        pool, scratch = self.pool, self._scratch
        import ray

        from dfu_ray.engine.workers import dismiss, run_workers

        # The driver's own sums are tiny, and idle BLAS threads would spin on the workers' cores.
        self._stack.enter_context(threadpool_limits(1))
        here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
        self._broker = ray.remote(num_cpus=0, max_concurrency=100_000, label_selector=here)(Broker).remote()
        self._stack.callback(ray.kill, self._broker)

        def keep_workers(device: Device) -> None:
            try:
                run_workers(self._broker, device, pool.groups[device], self.address == LOCAL, scratch)
            except Exception as error:  # It is raised again in the main thread.
                self._fail(error)

        for device in pool.groups:
            (workers := threading.Thread(target=keep_workers, args=(device,), daemon=True)).start()
            self._stack.callback(dismiss, self._broker, device, workers)
        self._loop = self._stack.enter_context(event_loop())
        self._slots = {device: asyncio.Semaphore(2 * group.workers + 2) for device, group in pool.groups.items()}
        self.spawn(self._serve_trials())
        self.spawn(self._take_attendance())

    async def _take_attendance(self) -> None:
        while True:
            groups = await self._broker.attendance.remote()
            for device in self.pool.groups:
                size, reports = groups.get(device, (0, []))
                self.attendance.update(device, size, reports, self._out[device] > 0)
            await asyncio.sleep(_ATTENDANCE_SECONDS)

    def idle(self, wanted: Device) -> int:
        """How many of the workers for such jobs have none."""
        device = self.pool.place(wanted)
        return max(len(self.attendance.up[device]) - self._out[device], 0)

    def _fail(self, error: BaseException) -> None:
        if not self._fault.done():
            self._fault.set_exception(error)

    def _watch(self, done: Future[Any]) -> None:
        if not done.cancelled() and (error := done.exception()):
            self._fail(error)

    def _check(self) -> None:
        if self._fault.done():
            self._fault.result()

    def _ship(self, given: JobInput) -> Any:
        import ray

        if given.key is None:
            return ray.put(given.load())
        if given.key not in self._inputs:
            self._inputs[given.key] = ray.put(given.load())
        return self._inputs[given.key]

    def unload(self, keys: Iterable[str]) -> None:
        """Free inputs that no more jobs will need."""
        for key in keys:
            self._inputs.pop(key, None)

    async def run(self, job: Job) -> tuple[Record, bool]:
        """The job's record, and whether it is worth storing. A failure is a record with the fact `error`."""
        from dfu_ray.engine.workers import Failure

        device = self.pool.place(job.device)
        self._out[device] += 1
        try:
            # Only a few jobs for each worker are out at once, which bounds the images in memory.
            async with self._slots[device]:
                work = (job.holds, pickle.dumps(job.call), [self._ship(given) for given in job.inputs])
                handed_in = await self._broker.submit.remote(device, work)
        finally:
            self._out[device] -= 1
        if handed_in is None:
            return Record(facts={"error": "it killed its worker each time"}), False
        result, node = handed_in
        self.machines.add(node)
        if isinstance(result, Failure):
            return Record(facts={"error": result.reason}), result.lasting
        return result, True

    def spawn[T](self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        """Start a coroutine. If it raises, so does whatever the main thread is waiting for."""
        try:
            self.start()
        except BaseException:
            coroutine.close()
            raise
        future = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        future.add_done_callback(self._watch)
        return future

    def wait[T](self, future: Future[T]) -> T:
        """The future's result. Raises at once if any other part of the study fails."""
        both: list[Future[Any]] = [future, self._fault]
        wait(both, return_when=FIRST_COMPLETED)
        self._check()
        return future.result()

    def tune(self, trials: Trials) -> None:
        """Run the searches to their end."""
        self.start()
        from dfu_ray.engine.tuning import Proposals, run_trials

        self._proposals = Proposals(trials, self._broker, self.pool.trials, self._check)

        async def run_ahead() -> None:
            while self.pool.workers >= _SPARE_WORKERS:
                await asyncio.sleep(_AHEAD_SECONDS)
                if any(map(self.idle, self.pool.groups)):
                    trials.run_ahead()

        ahead = self.spawn(run_ahead())
        try:
            run_trials(self._proposals, self._scratch)
        finally:
            ahead.cancel()
            self._check()

    async def _serve_trials(self) -> None:
        async def answer(number: int, question: tuple[int, str]) -> None:
            self._broker.answer.remote(number, await self._proposals.answer(*question))

        while True:
            self.spawn(answer(*await self._broker.next_question.remote()))


def _precision_of_worker() -> Record:
    from dfu_ray.hardware import precision

    return Record(facts={"precision": precision()})
