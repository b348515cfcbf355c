"""Clears up after an embedded Ray, however its driver ends.

Ray's agents outlive a killed driver by a minute, and its scratch folder can hold spilled images. This script waits for
its standard input to close, then ends the processes whose HOME is that folder, which is Ray's alone, and removes it.
"""

import shutil
import sys
from contextlib import suppress

import psutil


def clear_up(folder: str) -> None:
    ended = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("HOME") == folder:
                process.kill()
                ended.append(process)
    psutil.wait_procs(ended, timeout=0.2)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    sys.stdin.read()
    clear_up(sys.argv[1])
