"""Finding the files that a sheet names: Windows paths, any case, with or without their extension."""

import os
import re
from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import pandas as pd

from dfu_ray.data.files import clean, list_files, name_within
from dfu_ray.data.images import is_image
from dfu_ray.data.sheets import Sheet
from dfu_ray.data.source import Source
from dfu_ray.errors import listed, refuse_all


class Finder:
    def __init__(self, source: Source, sheet: Sheet, wanted: Callable[[Path], bool]) -> None:
        self.source, self.wanted = source, wanted
        self.folder = sheet.path.parent if sheet.path else source.folder
        self.name = sheet.path and sheet.path.name
        #: By line, why a file was not found.
        self.faults: dict[int, str] = {}

    @cached_property
    def _endings(self) -> dict[str, list[Path]]:
        if self.source.files and self.source.root.is_dir():
            files = [file for file in self.source.files if file.is_relative_to(self.folder)]
        else:
            files = list_files(self.folder)[0]
            self.source.listed |= {self.folder, *(up for file in files for up in file.parents if up > self.folder)}
        # A folder with its own copy of the sheet is another data set.
        others = tuple({f"{file.parent}/" for file in files if file.name == self.name and file.parent != self.folder})
        files = [file for file in files if not str(file).startswith(others)]
        endings = defaultdict(list)
        for file in filter(self.wanted, files):
            parts = name_within(self.folder, file).casefold().split("/")
            for start in range(len(parts)):
                ending = "/".join(parts[start:])
                endings[ending].append(file)
                endings[ending.rpartition(".")[0]].append(file)
        return endings

    def matches(self, text: str) -> list[Path]:
        text = text.replace("\\", "/")
        if os.path.isfile(path := self.folder / text):  # noqa: PTH113 - unlike Path.is_file, it never raises
            return [path]
        parts = clean(text).casefold().split("/")
        # A full path from another computer is known by its end.
        starts = range(len(parts)) if re.match(r"/|\.|\w:/", text) else [0]
        return next(filter(None, (self._endings.get("/".join(parts[start:])) for start in starts)), [])

    def find(self, line: int, text: str) -> Path | None:
        if len(matches := self.matches(text)) == 1:
            return matches[0]
        self.faults[line] = f"line {line}: {text} " + (f"could be {listed(matches)}" if matches else "is not there")
        return None

    def claim(self, files: list[Path], what: str) -> None:
        """Refuse what was not found. Files that lie among those listed, but are not listed, are named as unused."""
        refuse_all(f"{what} that cannot be found. Paths start at {self.folder}:", list(self.faults.values()))
        self.source.use(files)
        folders, endings = {file.parent for file in files}, {file.suffix for file in files}
        self.source.listed |= folders
        beside = {file for folder in folders - {self.folder} for file in folder.iterdir() if file.suffix in endings}
        beside |= {file for file in self.folder.iterdir() if self.folder in folders and is_image(file)}
        unlisted = sorted(file for file in beside - set(files) if not file.name.startswith("."))
        self.source.skip_files(unlisted, "the sheet does not list it")


def photographs(source: Source, sheet: Sheet, column: str) -> pd.DataFrame:
    """`sample` and `item` for a column of image paths."""
    finder = Finder(source, sheet, is_image)
    files = [file for line, text in sheet[column].fillna("(empty)").items() if (file := finder.find(line, text))]
    finder.claim(files, f"{sheet} names images")
    sheet.take(column)
    return pd.DataFrame({"sample": [name_within(finder.folder, file) for file in files], "item": files}, sheet.lines)
