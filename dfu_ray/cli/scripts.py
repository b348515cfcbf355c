"""The command line of a study script."""

from typing import Any

import typer

from dfu_ray.cli.console import closing_lines, plain_errors
from dfu_ray.cli.options import STUDY, preset_flags, with_flags


def new_app(help_text: str | None = None) -> typer.Typer:
    return typer.Typer(help=help_text, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def script_app(study: Any, description: str | None) -> typer.Typer:
    app = new_app()

    @app.command(help=description)
    @with_flags(STUDY | preset_flags(study.preset))
    def script(**settings: Any) -> None:
        with plain_errors():
            closing_lines(study.but(**settings).run())

    return app
