"""Clears up after an embedded Ray, however its driver ends.

Ray's agents outlive a killed driver by a minute, and its scratch folder can hold spilled images. This script waits for
its standard input to close, then ends Ray's processes and removes the folder.
"""

import shutil
import sys
import threading
from contextlib import suppress

import psutil


def rays_processes(folder: str) -> set[psutil.Process]:
    """Those whose HOME is the folder, which is Ray's alone, and their children, whose titles hide their environment."""
    found = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("HOME") == folder:
                found.add(process)
    pids = {process.pid for process in found}
    return found | {process for process in psutil.process_iter(["ppid"]) if process.info["ppid"] in pids}


def watch(folder: str) -> None:
    driver = threading.Thread(target=sys.stdin.read)
    driver.start()
    known: set[psutil.Process] = set()
    while driver.is_alive():
        driver.join(1)
        known = {process for process in known if process.is_running()} | rays_processes(folder)
    for process in known:
        with suppress(psutil.Error):
            process.kill()
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    watch(sys.argv[1])
