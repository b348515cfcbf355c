"""The actor between those who ask and those who work: the driver's jobs go to workers, and trials' requests to the
driver.
"""

import asyncio
from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import Any

# Train restarts every worker when one dies, so one loss says nothing about a job. After two it runs alone, and if
# the workers are lost again then, it is the cause.
_RUNS_ALONE = 2
_GIVEN_UP = 3


@dataclass
class _Ticket:
    work: Any
    result: asyncio.Future[Any] = field(default_factory=asyncio.Future)
    losses: int = 0


class JobQueue:
    """One worker group's jobs. Work is opaque here. A generation is one start of the group."""

    def __init__(self) -> None:
        self._waiting: deque[_Ticket] = deque()
        self._in_hand: dict[int, _Ticket] = {}
        self._generation: str | None = None
        self._changed = asyncio.Condition()
        self._resized = False
        #: The group's size, and what each of its workers has said of its device.
        self.size = 0
        self.reports: list[Any] = []

    async def submit(self, work: Any) -> Any:
        """The worker's result, or None if this work keeps killing its worker."""
        ticket = _Ticket(work)
        async with self._changed:
            self._waiting.append(ticket)
            self._changed.notify_all()
        return await ticket.result

    def disband(self, resized: bool) -> None:
        """The group ends. If that is to change its size, no job is to blame."""
        self._resized, self.reports = resized, []

    async def join(self, generation: str, size: int = 0, report: Any = None) -> None:
        """Called by each worker that starts. The first of a new generation puts the unfinished work back."""
        async with self._changed:
            if generation == self._generation:
                self.reports.append(report)
                return
            self._generation, self.size, self.reports = generation, size, [report]
            for ticket in self._in_hand.values():
                ticket.losses += not self._resized
                if ticket.losses >= _GIVEN_UP:
                    ticket.result.set_result(None)
                else:
                    self._waiting.appendleft(ticket)
            self._in_hand.clear()
            self._resized = False
            self._changed.notify_all()

    def _can_hand_out(self) -> bool:
        if not self._waiting:
            return False
        return not self._in_hand or all(t.losses < _RUNS_ALONE for t in (self._waiting[0], *self._in_hand.values()))

    async def take(self, generation: str, rank: int, result: Any = None) -> Any:
        """Hand in the last result and wait for more work. A call left by a dead generation gets None, never work."""
        async with self._changed:
            if generation == self._generation and rank in self._in_hand:
                self._in_hand.pop(rank).result.set_result(result)
                self._changed.notify_all()
            await self._changed.wait_for(lambda: generation != self._generation or self._can_hand_out())
            if generation != self._generation:
                return None
            self._in_hand[rank] = self._waiting.popleft()
            return self._in_hand[rank].work


class Broker:
    def __init__(self) -> None:
        self._queues: dict[str, JobQueue] = defaultdict(JobQueue)
        self._controllers: dict[str, asyncio.Future[Any]] = defaultdict(asyncio.Future)
        self._questions: asyncio.Queue[tuple[int, Any]] = asyncio.Queue()
        self._answers: dict[int, asyncio.Future[Any]] = {}

    async def submit(self, device: str, work: Any) -> Any:
        return await self._queues[device].submit(work)

    async def join(self, device: str, generation: str, size: int, report: Any) -> None:
        await self._queues[device].join(generation, size, report)

    async def take(self, device: str, generation: str, rank: int, result: Any) -> Any:
        return await self._queues[device].take(generation, rank, result)

    async def disband(self, device: str, resized: bool) -> None:
        self._queues[device].disband(resized)

    async def attendance(self) -> dict[str, tuple[int, list[Any]]]:
        return {device: (queue.size, queue.reports) for device, queue in self._queues.items()}

    async def ask(self, question: Any) -> Any:
        """Put a trial's question to the driver, and wait for its answer."""
        answer: asyncio.Future[Any] = asyncio.Future()
        self._answers[id(answer)] = answer
        self._questions.put_nowait((id(answer), question))
        return await answer

    async def next_question(self) -> tuple[int, Any]:
        return await self._questions.get()

    async def answer(self, number: int, answer: Any) -> None:
        self._answers.pop(number).set_result(answer)

    async def introduce(self, device: str, controller: Any) -> None:
        self._controllers[device].set_result(controller)

    async def controller(self, device: str) -> Any:
        """The group's Train controller, once it has started."""
        return await self._controllers[device]
