"""One source of data while a layout reads it. Whatever the layout does not claim is named as unused."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from dfu_ray.account import Finding, Unit, Unused
from dfu_ray.data.dataset import Dataset
from dfu_ray.data.files import name_within
from dfu_ray.data.schema import Schema
from dfu_ray.data.sheets import Sheet
from dfu_ray.spec import Reading


@dataclass
class Source:
    """`root` is the path that the user gave, and `files` are those at or below it.

    A layout calls `use` for each file that it reads, and gets the user's settings through `setting`.
    """

    root: Path
    files: list[Path]
    reading: Reading
    #: What a model needs, if the data is read for one.
    schema: Schema | None = None
    #: A table that was given in memory. The paths in it start at `root`.
    sheet: Sheet | None = None
    unused: list[Unused] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    roles: dict[str, str] = field(default_factory=dict)
    #: The settings that had an effect.
    applied: set[str] = field(default_factory=set)
    #: Folders outside `root` whose listing had a say.
    listed: set[Path] = field(default_factory=set)
    #: Why the layout found no labels, if it knows.
    no_labels: str = ""
    _used: set[Path] = field(default_factory=set)
    _skipped: set[Path] = field(default_factory=set)
    _sheets: list[Sheet] = field(default_factory=list)

    @property
    def folder(self) -> Path:
        return self.root if self.root.is_dir() else self.root.parent

    def setting(self, name: str) -> Any:
        self.applied.add(name)
        return getattr(self.reading, name)

    def use(self, files: Iterable[Path]) -> None:
        self._used.update(files)

    def use_sheet(self, sheet: Sheet) -> None:
        """Its columns that are never taken are named as unused."""
        self._sheets.append(sheet)
        self.use([sheet.path] if sheet.path else [])

    def skip(self, unit: Unit, names: Iterable[str], why: str) -> None:
        self.unused += [Unused(unit, name, why) for name in names]

    def skip_files(self, files: Iterable[Path], why: str) -> None:
        files, folder = list(files), self.folder
        self._skipped.update(files)
        self.skip("file", (name_within(folder, file) for file in files), why)

    def note(self, topic: str, text: str, serious: bool = True, names: str = "") -> None:
        self.findings.append(Finding(topic, text, serious, names))

    def close(self, data: Dataset) -> Dataset:
        """The dataset with the account of its source."""
        claimed = self._used | self._skipped
        self.skip_files((file for file in self.files if file not in claimed), f"not read as {data.kind}")
        for sheet in self._sheets:
            self.unused += sheet.unused
            self.skip("column", sheet.left(), "no role; --covariates can name it")
        return replace(
            data,
            read=tuple(sorted(self._used | self.listed)),
            files_used=len(self._used),
            unused=(*self.unused, *data.unused),
            findings=(*self.findings, *data.findings),
            problems=(*self.problems, *data.problems),
            roles=self.roles,
        )
