"""report.html: one file that needs no network."""

import base64
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from dfu_ray.report.figures import canvas
from dfu_ray.report.tables import Table
from dfu_ray.store.files import write_atomically


@dataclass(frozen=True)
class Section:
    title: str
    text: list[str] = field(default_factory=list)
    #: Each with its file name and its caption.
    figures: list[tuple[str, str, Figure]] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    #: Lines of the results' `pictures` table.
    pictures: pd.DataFrame | None = None
    links: list[tuple[str, str]] = field(default_factory=list)

    @property
    def galleries(self) -> list[tuple[str, list[dict[str, Any]]]]:
        strips = [] if self.pictures is None else self.pictures.groupby("title", sort=False)
        return [(title, strip.to_dict("records")) for title, strip in strips]


def write_page(
    path: Path, subtitle: str, answer: list[str], cautions: list[str], sections: list[Section], synthetic: bool
) -> None:
    """The figures are also saved as files, beside the page."""
    templates = Environment(
        loader=PackageLoader("dfu_ray.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    templates.filters["saved"] = lambda figure: canvas.save(
        *figure, folder=path.parent / "figures", synthetic=synthetic
    )
    templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
    filled = [
        one for one in sections if one.figures or one.tables or one.galleries or (one.text and one.pictures is None)
    ]
    page = templates.get_template("report.html")
    write_atomically(
        path, page.render(subtitle=subtitle, answer=answer, cautions=cautions, sections=filled, synthetic=synthetic)
    )
