"""What the commands print, and how they end."""

import atexit
import errno
import gc
import io
import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from dfu_ray.cli.signals import GO_ON
from dfu_ray.errors import InputError, listed

if TYPE_CHECKING:
    from dfu_ray.report.tables import Table
    from dfu_ray.report.view import View
    from dfu_ray.study import StudyResult


@contextmanager
def plain_errors() -> Iterator[None]:
    """End with a message and no traceback, for whatever the user can mend."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Importing torch and timm makes millions of objects that live to the end. Collecting among them takes a second.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        yield
    except InputError as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        print(f"\nStopped. {GO_ON}", file=sys.stderr)
        sys.exit(130)
    except Exception as error:
        if (message := _explanation(error)) is None:
            raise
        sys.exit(f"Error: {message}")


def _explanation(error: Exception) -> str | None:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"The disk is full{f' at {error.filename}' if error.filename else ''}. Make room. {GO_ON}"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename2 or error.filename}: {error.strerror}."
    # A library that runs out of address space fails in many ways.
    limit = psutil.Process().rlimit(psutil.RLIMIT_AS)[0] if hasattr(psutil, "RLIMIT_AS") else -1
    if limit > 0 and type(error) in (MemoryError, ImportError, SystemError, OSError, RuntimeError):
        return f"{error!r}. `ulimit -v` allows only {limit / 2**30:.1f} GB of address space: raise it. {GO_ON}"
    return f"There is not enough memory. Close other programs. {GO_ON}" if isinstance(error, MemoryError) else None


def show(table: Table) -> None:
    import rich.box
    import rich.console
    import rich.table
    from rich.text import Text

    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False)
    for heading in table.headings:
        grid.add_column(Text(heading), overflow="fold")
    for line in table.lines:
        grid.add_row(*(Text(text, "bold" if bold else "") for text, bold in line))
    print(table.caption)
    rich.console.Console(width=None if sys.stdout.isatty() else 200).print(grid)


def command(program: str, *arguments: object) -> str:
    """A command that works when pasted, although `make study` activates no environment."""
    beside = Path(sys.executable).with_name(program)
    on_path = str(beside.parent) in os.environ.get("PATH", "").split(os.pathsep)
    if beside.exists() and not on_path:
        program = str(beside.relative_to(Path.cwd()) if beside.is_relative_to(Path.cwd()) else beside)
    return shlex.join([program, *map(str, arguments)])


def show_comparison(view: View) -> None:
    from dfu_ray.report.comparison_tables import comparison_table
    from dfu_ray.report.prose import summary

    show(comparison_table(view, ["accuracy", "balanced_accuracy", "auc", *["kappa", "mae"] * view.data.ordered]))
    print(*summary(view), *(f"Warning: {notice}" for notice in view.summary.notices), sep="\n")
    if missing := view.rows("unavailable"):
        print(f"Not run, since their weights could not be had: {listed(missing, 20)}. The tables give each reason.")


def closing_lines(result: StudyResult) -> None:
    from dfu_ray.report.tables import SYNTHETIC

    for task, view in result.views.items():
        print(f"\n{SYNTHETIC if view.synthetic else task}".rstrip(" "))
        show_comparison(view)
    run, ran = result.out / next(iter(result.views)), result.ran
    print(
        f"\nRan {ran['fit']} fits and {ran['ranking']} rankings, and encoded {ran['picture']} pictures; the "
        f"rest was stored."
    )
    if result.machines > 1:
        print(f"The work ran on {result.machines} machines.")
    print(f"Open {result.out / 'report.html'}. Next:")
    print(" ", command("tensorboard", "--logdir", run / "tensorboard"))
    if (run / "model").is_dir():
        print(" ", command("dfu-ray", "predict", run, "NEW_DATA", "--out", "predictions.csv"))
