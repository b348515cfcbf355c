"""The `dfu-ray` command, and the command line of the study scripts.

Heavy modules load only when a command needs them.
"""

from dfu_ray.cli.signals import spare_the_traceback, stop_on_signals

spare_the_traceback()


def main() -> None:
    stop_on_signals()
    from dfu_ray.cli.commands import app

    app()


def run_script(study: object, description: str | None = None) -> None:
    """Run a `Study`, with any of its settings replaced by flags."""
    stop_on_signals()
    from dfu_ray.cli.scripts import script_app

    script_app(study, description)()
