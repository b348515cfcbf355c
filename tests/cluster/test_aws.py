"""The shipped ray.yaml, against moto's stand-in for AWS on loopback."""

import copy
from pathlib import Path

import pytest
import yaml

from dfu_ray.engine.capacity import Node, cluster_nodes

pytestmark = pytest.mark.cluster
PROJECT = Path(__file__).parents[2]


@pytest.fixture
def ec2(monkeypatch, tmp_path):
    import boto3
    from moto.server import ThreadedMotoServer

    monkeypatch.setenv("MOTO_IAM_LOAD_MANAGED_POLICIES", "true")
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    settings = {
        "HOME": str(tmp_path),
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_EC2_METADATA_DISABLED": "true",
        "RAY_USAGE_STATS_ENABLED": "0",
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(PROJECT)
    yield boto3.resource("ec2", region_name="us-east-1")
    server.stop()


def test_rays_provider_creates_the_instances_and_removes_their_disks(ec2):
    from ray.autoscaler._private.commands import _bootstrap_config
    from ray.autoscaler._private.providers import _get_node_provider

    image = next(iter(ec2.images.all())).id
    config = yaml.safe_load((PROJECT / "cluster" / "ray.yaml").read_text().replace("ami-EDIT", image))
    config["auth"]["ssh_proxy_command"] = "false"
    config = _bootstrap_config(config, no_config_cache=True)  # It also holds the file to Ray's schema.
    assert config["auth_mode"] == "token" and config["idle_timeout_minutes"] <= 5
    assert [node.gpus for node in cluster_nodes([Node(4, 0)], config, with_gpu=True)] == [0, *[1] * 4, *[0] * 4]

    provider = _get_node_provider(config["provider"], config["cluster_name"])
    for name in config["available_node_types"]:
        node = copy.deepcopy(config["available_node_types"][name]["node_config"])
        provider.create_node(node, {"ray-node-name": name, "ray-user-node-type": name}, 1)
    instances = list(ec2.instances.all())
    assert sorted((one.instance_type, one.instance_lifecycle) for one in instances) == [
        *((kind, "spot") for kind in ("g5.xlarge", "g6.xlarge", "m6a.2xlarge", "m6i.2xlarge")),
        ("m6i.xlarge", None),
    ]
    assert [volume.encrypted for volume in ec2.volumes.all()] == [True] * 5
    (group,) = {one["GroupId"] for instance in instances for one in instance.security_groups}
    open_ports = [
        (rule["FromPort"], rule["ToPort"])
        for rule in ec2.SecurityGroup(group).ip_permissions
        if rule["IpRanges"] or rule.get("Ipv6Ranges")
    ]
    assert open_ports == [(22, 22)]

    provider.terminate_nodes(provider.non_terminated_nodes({}))
    assert {one.state["Name"] for one in ec2.instances.all()} == {"terminated"} and not list(ec2.volumes.all())
