"""Starting an embedded Ray that stays on this machine, or joining a cluster."""

import logging
import os
import secrets
import signal
import site
import subprocess
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import psutil

from dfu_ray.engine.capacity import LOCAL, Node
from dfu_ray.engine.watchdog import watching
from dfu_ray.errors import InputError

# Ray reads its token once in a process, so every embedded Ray of this process has the same one.
_TOKEN = secrets.token_hex(32)
_SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_TRAIN_V2_ENABLED": "1",
    "RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5",
    "RAY_TRAIN_METRICS_ENABLED": "0",
    "RAY_TRAIN_ENABLE_STATE_TRACKING": "0",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "RAY_CHDIR_TO_TRIAL_DIR": "0",
    "RAY_AIR_NEW_OUTPUT": "0",
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",
    # The store is what a study resumes from, so Tune's own snapshots are of no use.
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",
}
# What Ray's threads and a small object store take, beside torch's libraries.
_ADDRESS_SPACE = 3 * 2**30
_EMBEDDED = {
    # On every system, this makes Ray take the loopback address for its own, and listen only there.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": _TOKEN,
}


@contextmanager
def _environment(settings: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in settings}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name, None) if value is None else os.environ.update({name: value})


def _set(stack: ExitStack, owner: object, **values: Any) -> None:
    for name, value in values.items():
        stack.callback(setattr, owner, name, getattr(owner, name))
        setattr(owner, name, value)


@contextmanager
def _own_sigterm() -> Iterator[None]:
    """Ray puts its own handlers in place of the program's, and they end it without a word."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    handler = signal.getsignal(signal.SIGTERM)
    try:
        yield
    except SystemExit:
        if callable(handler):
            handler(signal.SIGTERM, None)
        raise
    finally:
        signal.signal(signal.SIGTERM, handler or signal.SIG_DFL)


def _within_address_space() -> dict[str, Any]:
    """Under `ulimit -v`, every process must find room for all of Ray's object store, which is 30% of the memory."""
    this = psutil.Process()
    if not hasattr(psutil, "RLIMIT_AS") or (limit := this.rlimit(psutil.RLIMIT_AS)[0]) == psutil.RLIM_INFINITY:
        return {}
    used = this.memory_info().vms
    if limit - used < _ADDRESS_SPACE:
        raise InputError(
            f"`ulimit -v` allows {limit / 2**30:.1f} GB of address space, and a study needs "
            f"{(used + _ADDRESS_SPACE) / 2**30:.1f} GB or more, though far less memory. Raise it, or set "
            "it to unlimited."
        )
    return {"object_store_memory": min((limit - used) // 4, psutil.virtual_memory().total // 4)}


def _embed(machine: Node, folder: Path, stack: ExitStack, options: dict[str, Any]) -> None:
    import ray
    from ray._private import ray_constants

    options = options | _within_address_space()
    # The variable comes too late if the user's program imported Ray first.
    _set(stack, ray_constants, ENABLE_RAY_CLUSTER=False)
    # In a session of its own, so that Ctrl-C spares it. Leaving the stack closes its input, and waits for it.
    janitor = [sys.executable, "-m", "dfu_ray.engine.janitor", str(folder)]
    stack.enter_context(subprocess.Popen(janitor, stdin=subprocess.PIPE, start_new_session=True))
    stack.callback(ray.shutdown)
    # Unless this file is in its HOME, Ray asks the clouds' metadata addresses where it is running.
    (folder / "ray_bootstrap_config.yaml").write_text("{}\n")
    # What `pip install --user` installed lies below the real HOME.
    with _environment({"HOME": str(folder), "USERPROFILE": str(folder), "PYTHONUSERBASE": site.getuserbase()}):
        ray.init(
            LOCAL,
            num_cpus=int(machine.cpus),
            num_gpus=int(machine.gpus),
            include_dashboard=False,
            _temp_dir=str(folder),
            **options,
        )
    stack.enter_context(watching())


def _join(address: str, options: dict[str, Any]) -> None:
    import ray

    try:
        ray.init(address, **options)
    except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
        raise InputError(
            f"Cannot join a Ray cluster at {address!r}: {str(error).splitlines()[0]} "
            "Run the study on the cluster's head, or use --address local for this machine."
        ) from None


@contextmanager
def _quiet() -> Iterator[None]:
    from ray._private import worker

    loggers = [logging.getLogger(name) for name in ("ray", "ray.train", "ray.tune", "ray.data")]
    with ExitStack() as stack, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"ray\b")
        for logger in loggers:
            _set(stack, logger, handlers=[logging.NullHandler()], propagate=False)
        # Ray prints a dying process's log through this, whatever `log_to_driver` says.
        _set(stack, worker, print_to_stdstream=lambda *lines, **how: None)
        yield


@contextmanager
def ray_session(address: str, machine: Node, verbose: bool) -> Iterator[Path]:
    """Ray, until the block ends.

    Yields a private folder for its scratch files. A Ray that is already up is used as is.
    """
    with ExitStack() as stack:
        # Ray's sockets go below this folder, and a socket's path may have only about 100 characters.
        scratch = tempfile.TemporaryDirectory(
            prefix="dfu", dir="/tmp" if os.name == "posix" else None, ignore_cleanup_errors=True
        )
        folder = Path(stack.enter_context(scratch))
        stack.enter_context(_environment(_SETTINGS | (_EMBEDDED if address == LOCAL else {})))
        import ray.train
        import ray.tune

        if not verbose:
            stack.enter_context(_quiet())
        if not ray.is_initialized():
            options = {"log_to_driver": verbose, "configure_logging": verbose}
            with _own_sigterm():
                if address == LOCAL:
                    _embed(machine, folder, stack, options)
                else:
                    stack.callback(ray.shutdown)
                    _join(address, options)
        yield folder
