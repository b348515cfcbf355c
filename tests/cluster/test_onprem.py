"""The shipped onprem.yaml, brought up for real. The tests share one cluster, and run in this order.

Its head has one of Ray's logical GPUs, and its worker has none.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cluster.hosts import ADDRESSES, Network, wait_for
from tests.engine.conftest import STUDY, TABLES
from tests.samples import checkpoint, photo_set

pytestmark = pytest.mark.cluster
PROJECT = Path(__file__).parents[2]
YAML = "cluster/onprem.yaml"


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """A study, and its tables from one machine."""
    folder = tmp_path_factory.mktemp("work")
    photo_set(folder / "photos")
    checkpoint("test_resnet", folder)
    (folder / "study.toml").write_text(STUDY.format(encoder="test_resnet=test_resnet.safetensors"))
    subprocess.run(
        [Path(sys.executable).with_name("dfu-ray"), "run", "study.toml", "--out", "../alone"], cwd=folder, check=True
    )
    return folder


@pytest.fixture(scope="module")
def hosts(work):
    assert os.geteuid() == 0, "make test-cluster needs root, for its namespaces"
    network = Network()
    try:
        laptop = network.add("laptop")
        laptop.run("ssh-keygen -q -t ed25519 -N '' -f .ssh/dfu-ray")
        for name in ("head", "worker"):
            network.add(name, laptop.file(".ssh/dfu-ray.pub").read_bytes())
        shutil.copytree(PROJECT, laptop.file("project"), ignore=shutil.ignore_patterns(".*", "runs", "__pycache__"))
        shutil.copy(PROJECT / ".python-version", laptop.file("project"))
        shutil.copytree(work, laptop.file("work"))
        text = (PROJECT / YAML).read_text().replace("USER", "root").replace("--head ", "--head --num-gpus=1 ")
        laptop.file(f"project/{YAML}").write_text(
            text.replace("HEAD_ADDRESS", ADDRESSES["head"]).replace("WORKER_ADDRESS", ADDRESSES["worker"])
        )
        launcher(network.hosts, f"ray up --yes --no-config-cache {YAML}")
        launcher(network.hosts, f"ray rsync-up {YAML} ~/work/ '~/work/'")
        wait_for(lambda: nodes(network.hosts) == "2", 300)
        yield network.hosts
    finally:
        network.switch.power_off()


def launcher(hosts, command):
    return hosts["laptop"].run(f"source .bashrc; cd project; {command}")


def nodes(hosts, environment=""):
    program = "import ray; ray.init('auto', logging_level=50); print(sum(node['Alive'] for node in ray.nodes()))"
    return hosts["head"].run(f'source .bashrc; {environment} timeout 60 python -c "{program}"', check=False).strip()


def start_study(hosts, out):
    """As docs/cluster.md says. The connection closes at once, and the study goes on."""
    launcher(
        hosts,
        f"ray exec {YAML} 'cd work && setsid -f nohup dfu-ray run study.toml --out {out} > {out}.log 2>&1; sleep 1'",
    )
    return hosts["head"].file(f"work/{out}")


def finish_study(hosts, work, out):
    log = hosts["head"].file(f"work/{out}.log")
    wait_for(lambda: "dfu-ray run" not in hosts["head"].run("ps -eo args | grep -v grep"), 600)
    assert "Open " in log.read_text(), log.read_text()
    launcher(hosts, f"ray rsync-down {YAML} '~/work/{out}' ~/")
    for name in TABLES:
        assert hosts["laptop"].file(f"{out}/{name}").read_text() == (work.parent / "alone" / name).read_text()
    return log.read_text()


def test_a_study_fits_on_both_hosts_and_gives_the_tables_of_one_machine(hosts, work):
    start_study(hosts, "both")
    assert "on 2 machines" in (said := finish_study(hosts, work, "both")) and "A GPU worker finds no GPU" in said
    assert not hosts["worker"].run("find /mnt/home /tmp -name 'pat*_*.png' -o -name 'predictions.csv'")
    assert (
        hosts["worker"].file("dfu-ray-versions.txt").read_text()
        == hosts["head"].file("dfu-ray-versions.txt").read_text()
        != ""
    )
    wait_for(lambda: all("RayTrainWorker" not in hosts[name].run("ps -eo args") for name in ("head", "worker")), 30)


PLACES = """
from functools import partial
from dfu_ray.engine.engine import Engine
from dfu_ray.jobs import Job

# Workers cannot import this script, so its job is an expression.
job = partial(
    eval,
    "__import__('time').sleep(0.5) or __import__('dfu_ray.store.records').store.records.Record("
    "facts={'at': __import__('socket').gethostname() + __import__('os').environ['CUDA_VISIBLE_DEVICES']})",
)
with Engine("auto", None, 1, False) as engine:
    while sum(map(len, engine.attendance.up.values())) < engine.pool.workers:
        engine.wait(engine.spawn(engine.run(Job("", job))))
    for device in ("cpu", "gpu"):
        futures = [engine.spawn(engine.run(Job("", job, device=device))) for _ in range(12)]
        print(device, *sorted({engine.wait(future)[0].facts["at"] for future in futures}))
"""


def test_cpu_jobs_run_on_both_nodes_and_gpu_jobs_on_the_gpu(hosts):
    said = hosts["head"].run("source .bashrc; python -", PLACES.encode())
    assert "cpu head worker\n" in said and "gpu head0\n" in said, said


@pytest.mark.parametrize("environment", [f"RAY_AUTH_TOKEN={'0' * 64}", "RAY_AUTH_MODE=disabled"])
def test_a_client_without_the_token_is_refused(hosts, environment):
    assert "authentication" in nodes(hosts, environment).lower()


def test_more_workers_than_the_cluster_can_have(hosts):
    assert "not 999" in hosts["head"].run("cd work; dfu-ray run study.toml --out many --workers 999", check=False)


def test_a_study_survives_the_loss_of_a_node(hosts, work):
    run = start_study(hosts, "lost")

    def stored():
        return {file: file.stat().st_mtime_ns for file in (run / "store").glob("*/*.safetensors")}

    wait_for(lambda: len(stored()) > 30, 300)
    before = stored()
    hosts["worker"].run("ip link set eth0 down; ray stop --force")
    finish_study(hosts, work, "lost")
    assert before.items() < stored().items()
    hosts["worker"].run("ip link set eth0 up")
    wait_for(lambda: nodes(hosts) == "2", 400)


def test_the_documented_way_down_leaves_nothing_running(hosts):
    launcher(hosts, f"python cluster/down.py {YAML}")
    for name in ("head", "worker"):
        wait_for(lambda: set(hosts[name].run("ps -eo comm=").split()) <= {"bash", "sleep", "sshd", "ssh", "ps"}, 20)  # noqa: B023
        assert not any(hosts[name].file(secret).exists() for secret in ("ray_bootstrap_key.pem", ".ray/auth_token"))
