"""The `dfu-ray` command, and the command line of the study scripts.

Heavy modules load only when a command needs them.
"""

from dfu_ray.cli.commands import main
from dfu_ray.cli.scripts import run_script

__all__ = ["main", "run_script"]
