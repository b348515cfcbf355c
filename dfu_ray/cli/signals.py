"""Ending on Ctrl-C or SIGTERM. It imports nothing slow, so that it is in place from the first moments."""

import os
import signal
import sys
from types import FrameType, TracebackType

GO_ON = "Run the same command again to go on: finished work is stored."
_SHOW_CURSOR = "\x1b[?25h"


def _stop(number: int, frame: FrameType | None = None) -> None:
    """Every file is written whole, and the janitor clears up after Ray, so there is nothing to wait for."""
    for one in (signal.SIGINT, signal.SIGTERM):
        signal.signal(one, signal.SIG_IGN)
    try:
        os.write(2, f"{_SHOW_CURSOR * os.isatty(2)}\nStopped. {GO_ON}\n".encode())
    finally:
        os._exit(128 + number)


def stop_on_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _stop)


def spare_the_traceback() -> None:
    """For a Ctrl-C while a script is still importing."""
    usual = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        if issubclass(kind, KeyboardInterrupt):
            _stop(signal.SIGINT)
        usual(kind, error, traceback)

    sys.excepthook = hook
