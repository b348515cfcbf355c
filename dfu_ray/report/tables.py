"""A table, and its forms: CSV, Markdown and LaTeX. Users' text stays text in each."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from dfu_ray.store.files import write_atomically

SYNTHETIC = "SYNTHETIC DEMO DATA"
# What a spreadsheet would run. A plain number, or a lone sign such as the class "+", is harmless.
_FORMULA = re.compile(r"(?![+-]\d*\.?\d*$)[=+\-@\t\r]")
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "[": "{[}", "]": "{]}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "*": "{*}", "\n": " ", "–": "--"}
    | {"±": r"$\pm$", "°": r"$^\circ$", "γ": r"$\gamma$", "τ": r"$\tau$", "≤": r"$\le$"}
)


def inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def write_csv(table: pd.DataFrame, path: Path, synthetic: bool = False) -> None:
    table = table.assign(data=SYNTHETIC) if synthetic else table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        if risky := {cell: inert(cell) for cell in table[name].dropna().unique() if inert(cell) != cell}:
            table[name] = table[name].replace(risky)
    write_atomically(path, table.rename(columns=inert).to_csv(index=False, lineterminator="\n"))


def as_markdown(text: str) -> str:
    # An underscore inside a word is not emphasis, and feature names are full of them.
    return re.sub(r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


@dataclass(frozen=True)
class Table:
    """`data` has the full numbers, for the CSV. `shown` has the text for people; `bold` marks its (line, heading)
    cells.
    """

    name: str
    caption: str
    data: pd.DataFrame
    shown: pd.DataFrame
    bold: set[tuple[int, str]] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)

    @property
    def headings(self) -> list[str]:
        return list(self.shown.columns)

    @property
    def cells(self) -> list[list[tuple[object, bool]]]:
        """Each cell, and whether it is bold."""
        return [
            [
                ("" if pd.isna(cell) else cell, (number, heading) in self.bold)
                for heading, cell in zip(self.headings, line, strict=True)
            ]
            for number, line in enumerate(self.shown.itertuples(index=False))
        ]

    @property
    def lines(self) -> list[list[tuple[str, bool]]]:
        return [[(str(cell), bold) for cell, bold in line] for line in self.cells]

    def markdown(self, caption: str) -> str:
        body = [
            [f"**{as_markdown(text)}**" if bold else as_markdown(text) for text, bold in line] for line in self.lines
        ]
        grid = [list(map(as_markdown, self.headings)), ["---"] * len(self.headings), *body]
        table = "\n".join(f"| {' | '.join(line)} |" for line in grid)
        return "\n\n".join([as_markdown(caption), table, *map(as_markdown, self.notes)]) + "\n"

    def latex(self, caption: str) -> str:
        """A `table` environment that needs no package."""

        def line(cells: list[tuple[str, bool]]) -> str:
            texts = (
                rf"\textbf{{{text.translate(_LATEX)}}}" if bold else text.translate(_LATEX) for text, bold in cells
            )
            return " & ".join(texts) + r" \\"

        return "\n".join(
            [
                r"\begin{table}\centering\scriptsize\setlength{\tabcolsep}{3pt}",
                rf"\caption{{{caption.translate(_LATEX)}}}",
                rf"\begin{{tabular}}{{{'l' * len(self.headings)}}}\hline",
                line([(heading, False) for heading in self.headings]) + r"\hline",
                *map(line, self.lines),
                r"\hline\end{tabular}",
                *(rf"\par {note.translate(_LATEX)}" for note in self.notes),
                "\\end{table}\n",
            ]
        )

    def write(self, folder: Path, synthetic: bool) -> None:
        caption = f"{SYNTHETIC}. {self.caption}" if synthetic else self.caption
        write_csv(self.data, folder / f"{self.name}.csv", synthetic)
        write_atomically(folder / f"{self.name}.md", self.markdown(caption))
        write_atomically(folder / f"{self.name}.tex", self.latex(caption))
