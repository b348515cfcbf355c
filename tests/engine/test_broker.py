import asyncio

import pytest

from dfu_ray import InputError
from dfu_ray.engine.broker import Broker
from dfu_ray.engine.capacity import Node, WorkerPool, choose_address, cluster_nodes, plan_pool


async def started(coroutine):
    task = asyncio.ensure_future(coroutine)
    await asyncio.sleep(0.01)
    return task


def test_a_take_left_by_a_dead_worker_swallows_no_job():
    async def story():
        broker = Broker()
        await broker.join("old")
        dead, job = await started(broker.take("old", 0)), await started(broker.submit("a"))
        assert await dead == "a"
        waiting = await started(broker.take("old", 1))
        await broker.join("new")
        assert await waiting is None and await broker.take("old", 0, "late") is None
        assert await broker.take("new", 0) == "a"
        await started(broker.take("new", 0, "done"))
        return await job

    assert asyncio.run(story()) == "done"


def test_a_job_that_only_shared_a_killers_fate_is_not_blamed():
    async def story():
        broker = Broker()
        killer, innocent = await started(broker.submit("killer")), await started(broker.submit("innocent"))
        for generation in "1234":
            await broker.join(generation)
            takes = [await started(broker.take(generation, rank)) for rank in (0, 1)]
            held = {take.result(): rank for rank, take in enumerate(takes) if take.done()}
            if set(held) == {"innocent"}:
                await started(broker.take(generation, held["innocent"], "done"))
        return await killer, await innocent

    assert asyncio.run(story()) == (None, "done")


def test_a_worker_for_each_gpu_or_else_each_core():
    assert plan_pool([Node(8, 0)], None, 1, local=True) == WorkerPool(8, 0, 1)
    assert plan_pool([Node(2, 0), Node(4, 1), Node(4, 1)], None, 2, local=False) == WorkerPool(4, 0.5, 2)
    with pytest.raises(InputError, match=r"can have 2 worker.*not 3"):
        plan_pool([Node(4, 1), Node(4, 1)], 3, 1, local=False)


def test_a_cluster_counts_the_nodes_that_its_autoscaler_may_start():
    kinds = {"head": {"resources": {"CPU": 0}}, "gpu": {"resources": {"CPU": 4, "GPU": 1}, "max_workers": 8}}
    config = {"max_workers": 3, "head_node_type": "head", "available_node_types": kinds}
    assert cluster_nodes([{"CPU": 0}], config) == [Node(0, 0)] + [Node(4, 1)] * 3
    assert cluster_nodes([{"CPU": 2}], {}) == [Node(2, 0)]


def test_a_clusters_head_joins_it_by_default(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert choose_address(None) == "local"
    (tmp_path / "ray_bootstrap_config.yaml").write_text("cluster_name: dfu")
    assert (choose_address(None), choose_address("local")) == ("auto", "local")
