import asyncio

from dfu_ray.engine.broker import JobQueue


async def started(coroutine):
    task = asyncio.ensure_future(coroutine)
    await asyncio.sleep(0.01)
    return task


def test_a_take_left_by_a_dead_worker_swallows_no_job():
    async def story():
        queue = JobQueue()
        await queue.join("old")
        dead, job = await started(queue.take("old", 0)), await started(queue.submit("a"))
        assert await dead == "a"
        waiting = await started(queue.take("old", 1))
        await queue.join("new")
        assert await waiting is None and await queue.take("old", 0, "late") is None
        assert await queue.take("new", 0) == "a"
        await started(queue.take("new", 0, "done"))
        return await job

    assert asyncio.run(story()) == "done"


def test_a_job_that_only_shared_a_killers_fate_is_not_blamed():
    async def story():
        queue = JobQueue()
        killer, innocent = await started(queue.submit("killer")), await started(queue.submit("innocent"))
        for generation in "1234":
            await queue.join(generation)
            takes = [await started(queue.take(generation, rank)) for rank in (0, 1)]
            held = {take.result(): rank for rank, take in enumerate(takes) if take.done()}
            if set(held) == {"innocent"}:
                await started(queue.take(generation, held["innocent"], "done"))
        return await killer, await innocent

    assert asyncio.run(story()) == (None, "done")


def test_a_group_that_grows_blames_no_job():
    async def story():
        queue = JobQueue()
        jobs = [await started(queue.submit(name)) for name in "ab"]
        for generation in "123456":
            queue.disband(resized=True)
            await queue.join(generation)
            held = [await queue.take(generation, rank) for rank in (0, 1)]
        for rank, name in enumerate(held):
            await started(queue.take("6", rank, f"{name} done"))
        return [await job for job in jobs]

    assert asyncio.run(story()) == ["a done", "b done"]
