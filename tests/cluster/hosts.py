"""Test hosts on one machine: each has its own network, processes, HOME and scratch disks, and none has a route out."""

import os
import shlex
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

import psutil

ADDRESSES = {"laptop": "10.77.0.1", "head": "10.77.0.2", "worker": "10.77.0.3"}
HOME = "/mnt/home"
NAMESPACES = ["unshare", "--net", "--pid", "--mount", "--uts", "--ipc", "--fork", "--mount-proc", "--kill-child"]
ENVIRONMENT = {
    "HOME": HOME,
    "USER": "root",
    "LANG": "C.UTF-8",
    "PATH": f"{HOME}/dfu-ray/.venv/bin:/usr/sbin:/usr/bin:/sbin:/bin",
}

# With no route to an index, the libraries are lent to the host's environment; the project itself is really installed.
SET_UP = """
set -e
hostname {name}
for folder in /mnt /run /dev/shm; do mount -t tmpfs none $folder; done
mkdir /mnt/libraries && mount --bind -o ro {libraries} /mnt/libraries && mount -t tmpfs none /tmp
mkdir -p {home}/.ssh /run/sshd
cd {home}
sed 's|^root:.*|root:x:0:0::{home}:/bin/bash|' /etc/passwd > /mnt/passwd && mount --bind /mnt/passwd /etc/passwd
printf '127.0.0.1 localhost\\n{hosts}' > /mnt/hosts && mount --bind /mnt/hosts /etc/hosts
echo '{{}}' > ray_bootstrap_config.yaml
echo 'export RAY_USAGE_STATS_ENABLED=0 HF_HUB_OFFLINE=1 {blas}' > .bashrc
echo 'export PIP_CONFIG_FILE=/dev/null PIP_NO_INDEX=1 UV_CONFIG_FILE={home}/uv.toml' >> .bashrc
printf 'offline = true\\n[pip]\\nno-deps = true\\nno-build-isolation = true\\n' > uv.toml
{python} -m venv dfu-ray/.venv
install -D {uv} dfu-ray/.uv/bin/uv
echo /mnt/libraries > $(echo dfu-ray/.venv/lib/python3*/site-packages)/lent.pth
printf '#!{home}/dfu-ray/.venv/bin/python\\nfrom ray.scripts.scripts import main\\nmain()\\n' > dfu-ray/.venv/bin/ray
chmod +x dfu-ray/.venv/bin/ray
ip link set lo up
ip address add {address}/24 dev eth0
ip link set eth0 up
"""
SSHD = """
ssh-keygen -q -t ed25519 -N '' -f /mnt/host_key
cat > .ssh/authorized_keys
/usr/sbin/sshd -f /dev/null -h /mnt/host_key -o UsePAM=no -o StrictModes=no
"""


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.5)
    return result


class Host:
    def __init__(self, within=()):
        # A shell as the first process reaps orphans, as init does.
        self._holder = subprocess.Popen([*within, *NAMESPACES, "bash", "-c", "while :; do sleep 3600 & wait; done"])
        first = psutil.Process(self._holder.pid)
        self.init = wait_for(lambda: next((p for p in first.children(recursive=True) if p.name() == "bash"), None))

    def enter(self):
        return ["nsenter", "--all", "--target", str(self.init.pid)]

    def run(self, script, stdin=b"", check=True, timeout=600):
        done = subprocess.run(
            [*self.enter(), "bash", "-c", f"cd {HOME} 2>/dev/null; {script}"],
            input=stdin,
            capture_output=True,
            env=ENVIRONMENT,
            timeout=timeout,
        )
        assert not check or done.returncode == 0, (done.stdout + done.stderr).decode()[-4000:]
        return (done.stdout if done.returncode == 0 else done.stdout + done.stderr).decode()

    def file(self, path):
        return Path(f"/proc/{self.init.pid}/root{HOME}") / path

    def power_off(self):
        if self.init.is_running():
            self.init.kill()
        self._holder.wait()


class Network:
    """The hosts, on a bridge inside one outer namespace. Ending that one process removes everything."""

    def __init__(self):
        self.switch, self.hosts = Host(), {}
        self.switch.run("ip link add bridge type bridge && ip link set bridge up")

    def add(self, name, public_key=None):
        host = self.hosts[name] = Host(self.switch.enter())
        status = Path(f"/proc/{host.init.pid}/status").read_text()
        pid_at_switch = next(line for line in status.splitlines() if line.startswith("NSpid")).split()[-2]
        self.switch.run(f"ip link add to-{name} master bridge up type veth peer name eth0 netns {pid_at_switch}")
        script = SET_UP.format(
            name=name,
            home=HOME,
            address=ADDRESSES[name],
            hosts="".join(f"{address} {one}\\n" for one, address in ADDRESSES.items()),
            blas=" ".join(f"{key}={value}" for key, value in os.environ.items() if key.startswith("OPENBLAS")),
            python=shlex.quote(str(Path(sys.executable).resolve())),
            uv=shlex.quote(str(Path(sys.executable).with_name("uv"))),
            libraries=shlex.quote(sysconfig.get_path("purelib")),
        )
        host.run(script + (SSHD if public_key else ""), public_key or b"")
        return host
