"""Ending with a message when the embedded Ray dies.

Calls into a dead Ray never return, Tune's own cleanup among them, and within a minute Ray would end this process
without a word. So there is no way to raise an error instead.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

_VITAL = ("raylet", "gcs_server")
_POLL_SECONDS = 0.2


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _watch(vital: dict[psutil.Process, str], ending: threading.Event) -> None:
    while not ending.wait(_POLL_SECONDS):
        # A signal to the whole process group reaches Ray first; the second wait leaves it to the program's handler.
        if (dead := [name for one, name in vital.items() if not _is_alive(one)]) and not ending.wait(_POLL_SECONDS):
            message = (
                f"\nError: Ray's process {dead[0]} has ended, most often for want of memory. Run the same command "
                "again, perhaps with fewer --workers: finished work is stored."
            )
            print(message, file=sys.stderr, flush=True)
            os._exit(1)


@contextmanager
def watching() -> Iterator[None]:
    """Watch the vital processes of the Ray that this process has started."""
    children = (one for one in psutil.process_iter(["name", "ppid"]) if one.info["ppid"] == os.getpid())
    vital, ending = (
        {one: one.info["name"] for one in children if one.info["name"] in _VITAL and _is_alive(one)},
        threading.Event(),
    )
    threading.Thread(target=_watch, args=(vital, ending), daemon=True).start()
    try:
        yield
    finally:
        ending.set()
