"""Resume is replay: read each result from the store, and run only the jobs that it lacks."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from functools import partial
from itertools import takewhile

from dfu_ray.engine.engine import Engine
from dfu_ray.jobs import Job, JobFailed, Pending
from dfu_ray.store.records import Record, Records


class Runner:
    def __init__(self, engine: Engine, records: Records) -> None:
        self.engine, self.records = engine, records
        #: How many jobs of each kind were run, as opposed to read from the store.
        self.ran: Counter[str] = Counter()
        #: Why each job failed that may succeed in the next run.
        self.lost: dict[str, str] = {}
        self._closed = False
        self._known: dict[str, Record] = {}
        self._running: dict[str, asyncio.Future[None]] = {}

    def close(self) -> None:
        """Jobs that are still out were not needed, and their results are dropped."""
        self._closed = True

    def fetch(self, job: Job) -> Record:
        record = self._known.get(job.key) or self.records.get(job.key)
        if record is None:
            raise Pending([job])
        self._known[job.key] = record
        if "error" in record.facts:
            raise JobFailed(record.facts["error"], job.key not in self.lost)
        return record

    async def _run(self, job: Job) -> None:
        record, lasting = await self.engine.run(job)
        if self._closed:
            return
        if lasting:
            self.records.put(job.key, record)
        else:
            self.lost[job.key] = record.facts["error"]
        self._known[job.key] = record
        self.ran[job.key.partition("/")[0]] += 1

    def _started(self, job: Job) -> asyncio.Future[None]:
        if job.key not in self._running:
            self._running[job.key] = asyncio.ensure_future(self._run(job))
        return self._running[job.key]

    def speculate(self, works: Iterable[Callable[[], object]]) -> None:
        """Give the idle workers jobs that these `works` lack, though they may never be needed."""
        idle = {device: self.engine.idle(device) for device in self.engine.pool.groups}
        for work in takewhile(lambda _: any(idle.values()), works):
            try:
                work()
            except JobFailed:
                continue
            except Pending as pending:
                for job in (job for job in pending.jobs if job.key not in self._running):
                    if idle[device := self.engine.pool.place(job.device)]:
                        idle[device] -= 1
                        self._started(job)

    async def settle[T](self, work: Callable[[], T]) -> T:
        """Call `work` until it lacks nothing. A job that several callers need runs once."""
        while True:
            try:
                return work()
            except Pending as pending:
                running = set(map(self._started, pending.jobs))
            await asyncio.gather(*running)

    def begin[T](self, work: Callable[[], T]) -> Future[T]:
        """Start `work`. If the store has all that it needs, it is done on return and Ray is not started."""
        future: Future[T] = Future()
        try:
            future.set_result(work())
        except Pending:
            return self.engine.spawn(self.settle(work))
        return future

    def counting[T](self, done: Callable[[], None]) -> Callable[[Callable[[], T]], Future[T]]:
        """A `begin` that calls `done` as each piece of work ends."""

        def begin(work: Callable[[], T]) -> Future[T]:
            (future := self.begin(work)).add_done_callback(lambda _: done())
            return future

        return begin

    def map[T, R](self, work: Callable[[T], R], items: Sequence[T], done: Callable[[], None] = lambda: None) -> list[R]:
        """`work` for all the items side by side."""
        futures = [self.counting(done)(partial(work, item)) for item in items]
        return [self.engine.wait(future) for future in futures]

    def run_all(self, jobs: Sequence[Job], done: Callable[[int, Record], None]) -> None:
        """Run jobs whose results the caller keeps itself, and then free their inputs."""

        async def run(number: int) -> None:
            done(number, (await self.engine.run(jobs[number]))[0])

        for future in [self.engine.spawn(run(number)) for number in range(len(jobs))]:
            self.engine.wait(future)
        self.engine.unload({one.key for job in jobs for one in job.inputs if one.key})
