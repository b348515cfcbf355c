"""The command line of a study script."""

from typing import TYPE_CHECKING, Any

import typer

from dfu_ray.cli.console import closing_lines, plain_errors
from dfu_ray.cli.options import STUDY, with_flags

if TYPE_CHECKING:
    from dfu_ray.study import Study


def new_app(help_text: str | None = None) -> typer.Typer:
    return typer.Typer(help=help_text, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def run_script(study: "Study", description: str | None = None) -> None:
    """Run `study`, with any of its settings replaced by flags."""
    app = new_app()

    @app.command(help=description)
    @with_flags(STUDY)
    def script(**settings: Any) -> None:
        with plain_errors():
            closing_lines(study.but(**settings).run())

    app()
