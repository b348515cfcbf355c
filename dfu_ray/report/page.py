"""report.html: one file that needs no network."""

import base64
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from dfu_ray.report.figures import canvas
from dfu_ray.report.tables import Table
from dfu_ray.store.files import write_atomically


@dataclass(frozen=True)
class Section:
    title: str
    text: list[str] = field(default_factory=list)
    figures: list[canvas.Drawn] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    #: Lines of the results' `pictures` table.
    pictures: pd.DataFrame | None = None
    links: list[tuple[str, str]] = field(default_factory=list)
    #: Whether the reader opens it by its title.
    folded: bool = True

    @property
    def galleries(self) -> list[tuple[str, list[dict[str, Any]]]]:
        strips = [] if self.pictures is None else self.pictures.groupby("title", sort=False)
        return [(title, strip.to_dict("records")) for title, strip in strips]

    @property
    def is_empty(self) -> bool:
        return not (self.figures or self.tables or self.galleries or (self.text and self.pictures is None))


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    answer: list[str]
    sections: list[Section]
    cautions: list[str]
    synthetic: bool
    advice: list[str] = field(default_factory=list)
    terms: str = ""

    def write(self, out: Path) -> None:
        """Its figures and tables are also saved as files, beside it."""
        templates = Environment(
            loader=PackageLoader("dfu_ray.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
        )
        templates.filters["saved"] = lambda figure: canvas.save(
            *figure, folder=out / "figures", synthetic=self.synthetic
        )
        templates.filters["base64"] = lambda content: base64.b64encode(content).decode()
        write_atomically(out / "report.html", templates.get_template("report.html").render(vars(self)))
        for table in (table for section in self.sections for table in section.tables):
            table.write(out / "tables", self.synthetic)
