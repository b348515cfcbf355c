"""How many workers a study asks for, and what Ray's own scheduler makes of that request."""

import copy
import os
import subprocess
from collections import Counter
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from dfu_ray import InputError, Study
from dfu_ray.data.cohort import load_cohort
from dfu_ray.encoders.encoding import shards_of
from dfu_ray.engine import attendance as attendance_module
from dfu_ray.engine.attendance import Attendance
from dfu_ray.engine.capacity import Node, WorkerGroup, choose_address, cluster_nodes, plan_pool
from dfu_ray.engine.engine import Engine
from dfu_ray.jobs import DeviceReport
from dfu_ray.study.steps import Task
from tests.samples import table

CLUSTER = Path(__file__).parents[1] / "cluster"
SHIPPED = yaml.safe_load((CLUSTER / "ray.yaml").read_text())
NODES = st.builds(Node, st.integers(1, 64), st.integers(0, 8), st.floats(2e9, 5e11))


def sizes(pool):
    return {device: group.workers for device, group in pool.groups.items()}


def test_a_worker_for_each_core_and_each_gpu_as_far_as_memory_goes():
    assert plan_pool([Node(32, 0)], None, 1, local=True).groups == {"cpu": WorkerGroup(32)}
    assert sizes(plan_pool([Node(16, 1)], None, 1, local=True)) == {"cpu": 16, "gpu": 1}
    assert sizes(plan_pool([*[Node(32, 0)] * 3, Node(4, 1)], None, 2, local=False)) == {"cpu": 100, "gpu": 2}
    assert sizes(plan_pool([Node(16, 1, 8.5e9)], None, 1, local=True)) == {"cpu": 3, "gpu": 1}
    assert sizes(plan_pool([Node(16, 4)], 4, 1, local=True)) == {"cpu": 2, "gpu": 2}
    assert sizes(plan_pool([Node(16, 4)], None, 0, local=True)) == {"cpu": 16}
    assert plan_pool([Node(16, 1)], 1, 1, local=True).place("cpu") == "gpu"
    with pytest.raises(InputError, match=r"can have 10 worker.*not 11"):
        plan_pool([Node(4, 1), Node(4, 1)], 11, 1, local=False)


@given(st.lists(NODES, min_size=1, max_size=5), st.none() | st.just(1), st.integers(1, 3))
def test_adding_a_gpu_never_lowers_the_number_of_workers(nodes, wanted, per_gpu):
    first, *rest = nodes
    before = plan_pool(nodes, wanted, per_gpu, local=False)
    for more in ([Node(first.cpus, first.gpus + 1, first.memory), *rest], [*nodes, Node(4, 1)]):
        after = plan_pool(more, wanted, per_gpu, local=False)
        assert after.workers >= before.workers and "gpu" in after.groups


def launched(config, with_gpu, out_of_stock=()):
    """The nodes that Ray's autoscaler starts for a study's request."""
    from ray.autoscaler.v2.instance_manager.config import NodeTypeConfig
    from ray.autoscaler.v2.scheduler import ResourceDemandScheduler, SchedulingRequest
    from ray.autoscaler.v2.utils import ResourceRequestUtil
    from ray.core.generated.autoscaler_pb2 import ClusterResourceConstraint

    head = config["available_node_types"]["head"]["resources"]
    pool = plan_pool(cluster_nodes([Node.of(head)], config, with_gpu), None, int(with_gpu), local=False)
    bundles = [
        {k: v for k, v in one.resources.items() if v} for one in pool.groups.values() for _ in range(one.workers)
    ]
    types = {
        name: NodeTypeConfig(name, int(name == "head"), one.get("max_workers", 1), resources=one["resources"])
        for name, one in config["available_node_types"].items()
        if name not in out_of_stock
    }
    requests = ResourceRequestUtil.group_by_count(list(map(ResourceRequestUtil.make, bundles)))
    constraints = [ClusterResourceConstraint(resource_requests=requests)]
    reply = ResourceDemandScheduler().schedule(
        SchedulingRequest(True, types, config["max_workers"] + 1, cluster_resource_constraints=constraints)
    )
    assert not reply.infeasible_cluster_resource_constraints
    nodes = Counter()
    for request in reply.to_launch:
        nodes[request.instance_type.partition("-")[0]] += request.count
    return nodes


@pytest.mark.parametrize("out_of_stock", [(), ("gpu-g5", "cpu-m6a"), ("gpu-g6", "cpu-m6i")])
def test_rays_scheduler_grants_what_a_study_asks_of_the_shipped_cluster(out_of_stock):
    assert launched(SHIPPED, True, out_of_stock) == {"head": 1, "gpu": 4, "cpu": 4}
    assert launched(SHIPPED, False, out_of_stock) == {"head": 1, "cpu": 8}


@pytest.mark.parametrize("most", [1, 2, 3, 5, 20, 40])
def test_it_also_grants_it_with_other_limits_and_unlike_types(most):
    config = copy.deepcopy(SHIPPED) | {"max_workers": most}
    config["available_node_types"]["gpu-g6"]["resources"] = {"CPU": 48, "GPU": 4}
    config["available_node_types"]["cpu-m6a"]["resources"] = {"CPU": 32}
    assert launched(config, True)["gpu"] >= 1 and launched(config, False).keys() == {"head", "cpu"}


def test_without_node_types_a_cluster_is_the_nodes_that_are_up():
    config = {"max_workers": 2, "head_node_type": "own", "available_node_types": {"own": {"resources": {}}}}
    assert cluster_nodes(live := [Node(2, 0), Node(4, 1)], config, True) == cluster_nodes(live, {}, False) == live


def test_a_clusters_head_joins_it_by_default(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert choose_address(None) == "local"
    (tmp_path / "ray_bootstrap_config.yaml").write_text("cluster_name: dfu")
    assert (choose_address(None), choose_address("local")) == ("auto", "local")


@pytest.mark.parametrize(("pictures", "gpus", "jobs"), [(546, 8, 8), (546, 1, 3), (16_000, 3, 63), (9, 8, 2)])
def test_every_gpu_gets_a_like_share_of_the_pictures(pictures, gpus, jobs):
    shards = shards_of(names := list(map(str, range(pictures))), 256, gpus)
    assert len(shards) == jobs and [name for shard in shards for name in shard] == names
    assert max(map(len, shards)) <= min(256, min(map(len, shards)) + 16)


def test_a_group_without_a_worker_is_spoken_of_each_minute_while_jobs_wait(monkeypatch):
    said, clock = [], [0]
    monkeypatch.setattr(attendance_module.time, "monotonic", lambda: clock[0])
    attendance = Attendance(plan_pool([Node(4, 2)], None, 1, local=False), False, said.append)
    for clock[0] in range(0, 200, 5):
        attendance.update("gpu", 0, [], has_jobs=True)
        attendance.update("cpu", 0, [], has_jobs=False)
    assert [text[:43] for text in said] == [f"Warning: After {n} min, none of the 2 GPU wor" for n in (1, 2, 3)]
    assert "ray status" in said[0] and "quota" in said[0]
    for clock[0] in range(200, 400, 5):
        attendance.update("gpu", 1, [DeviceReport("NVIDIA L4", "cuda, bfloat16")], has_jobs=True)
    assert said[3:] == ["Workers: 1 on NVIDIA L4 (cuda, bfloat16)."]


def test_a_broken_gpu_is_left_idle_and_only_broken_ones_stop_the_study():
    said, good = [], DeviceReport("NVIDIA L4", "cuda, bfloat16", sees_gpu=True)
    broken = DeviceReport("CPU cores", "cpu, float32", "Update the driver.", sees_gpu=True)
    attendance = Attendance(plan_pool([Node(4, 2)], None, 1, local=False), False, said.append)
    attendance.update("gpu", 2, [broken], has_jobs=True)
    attendance.update("gpu", 2, [broken, good], has_jobs=True)
    assert attendance.up["gpu"] == [good] and "left idle. Update the driver." in said[0]
    with pytest.raises(InputError, match=r"cannot be used\. Update the driver\..*--workers-per-gpu 0"):
        attendance.update("gpu", 2, [broken, broken], has_jobs=True)


def test_a_fresh_node_waits_for_the_lock_on_its_package_lists(tmp_path):
    programs = {
        "python3": "exit 1",
        "sleep": "true",
        "sudo": f'echo "$*" >> {tmp_path}/calls; [ "$(wc -l < {tmp_path}/calls)" -gt 2 ]',
    }
    for name, script in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    subprocess.run(["bash", CLUSTER / "python.sh"], env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}, check=True)
    *updates, install = (tmp_path / "calls").read_text().splitlines()
    assert updates == ["apt-get update"] * 3 and install.endswith("install -y python3-venv")


@pytest.mark.parametrize(
    ("node", "has", "made"),
    [("head", "3.11.7", "3.14"), ("head", "3.14.2", None), ("worker", "3.14.12", "3.14.1"), ("worker", "3.14.1", None)],
)
def test_the_head_gets_the_projects_python_and_a_worker_the_heads(node, has, made, tmp_path):
    programs = {".uv/bin/uv": f'echo "$*" >> {tmp_path}/calls', ".venv/bin/python": f"echo Python {has}"}
    for name, script in (programs | {".venv/bin/pip": "echo ray==2.61.0"}).items():
        (file := tmp_path / "dfu-ray" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"#!/bin/sh\n{script}\n")
        file.chmod(0o755)
    (tmp_path / "dfu-ray/.python-version").write_text("3.14\n")
    (versions := tmp_path / "dfu-ray-versions.txt").write_text("# Python 3.14.1\nray==2.61.0\n")
    subprocess.run(["bash", CLUSTER / "install.sh", node], env=os.environ | {"HOME": str(tmp_path)}, check=True)
    *before, install = (tmp_path / "calls").read_text().splitlines()
    assert [call.split()[-2] for call in before] == ([made] if made else []) and install.startswith("pip install")
    assert versions.read_text() == f"# Python {has if node == 'head' else '3.14.1'}\nray==2.61.0\n"


@pytest.mark.parametrize(
    ("head", "samples", "expected"), [("svm", 60, "none"), ("ckb", 60, "light"), ("ckb", 5000, "heavy")]
)
def test_only_heavy_work_starts_gpu_nodes(head, samples, expected, monkeypatch):
    spec = Study(data=table(samples), rows={}, space={"head": head, "selector": ["none", "concrete"]})
    work = Task.checked(spec, load_cohort(spec), Engine("local", None, 1, False)).gpu_work
    assert work == expected
    for config, live in ((SHIPPED, [Node(4, 0)]), ({}, [Node(4, 1)])):
        monkeypatch.setattr("dfu_ray.engine.engine.launcher_config", lambda config=config: config)
        monkeypatch.setattr(
            Engine, "_nodes", lambda self, with_gpu, given=(live, config): cluster_nodes(*given, with_gpu)
        )
        (engine := Engine("auto", None, 1, False)).expect([work])
        assert ("gpu" in engine.pool.groups) == (work == "heavy" or (work == "light" and not config))
