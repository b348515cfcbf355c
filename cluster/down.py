"""Take down a cluster of your own machines: python cluster/down.py cluster/onprem.yaml

`ray down` alone stops only the head, and leaves the cluster's token and SSH key on it. Data and runs are kept.
"""

import subprocess
import sys
from pathlib import Path

import yaml

CLEAR_UP = (
    "~/dfu-ray/.venv/bin/ray stop --force && rm -f ~/ray_bootstrap_config.yaml ~/ray_bootstrap_key.pem "
    "~/.ray/auth_token"
)


def down(file: Path) -> list[str]:
    """Returns the hosts that could not be cleared."""
    config = yaml.safe_load(file.read_bytes())
    provider, auth = config["provider"], config["auth"]
    # The head first, or its autoscaler would start the workers again.
    subprocess.run([Path(sys.executable).with_name("ray"), "down", "--yes", file], check=False)
    key = Path(auth["ssh_private_key"]).expanduser()
    ssh = [
        "ssh",
        "-i",
        str(key),
        "-l",
        auth["ssh_user"],
        "-o",
        "StrictHostKeyChecking=accept-new",
        "-o",
        "ConnectTimeout=10",
    ]
    hosts = [*provider["worker_ips"], provider.get("external_head_ip", provider["head_ip"])]
    return [host for host in hosts if subprocess.run([*ssh, host, CLEAR_UP], check=False).returncode]


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    if failed := down(Path(sys.argv[1])):
        sys.exit(f"Ray may still be running on {', '.join(failed)}. Run `ray stop` there.")
