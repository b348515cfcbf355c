"""A study that can be run."""

import html
import re
import sys
import tomllib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from dfu_ray.errors import InputError
from dfu_ray.spec import StudySpec, is_class_path

if TYPE_CHECKING:
    import pandas as pd

    from dfu_ray.report.view import View


@dataclass(frozen=True, repr=False)
class StudyResult:
    """A finished study's tables, as in its run folder. With several tasks, each table starts with a `task` column."""

    out: Path
    #: The results of each task; a study of one task has the one key "".
    views: dict[str, View]
    #: How many fits and rankings were run and pictures encoded, rather than read from the store.
    ran: Counter[str]
    #: How many machines did that work.
    machines: int

    def _table(self, name: str) -> pd.DataFrame:
        import pandas as pd

        tables = {task: getattr(view, name) for task, view in self.views.items()}
        return (
            tables[""] if "" in tables else pd.concat(tables, names=["task"]).reset_index("task").reset_index(drop=True)
        )

    @property
    def comparison(self) -> pd.DataFrame:
        return self._table("comparison")

    @property
    def predictions(self) -> pd.DataFrame:
        return self._table("predictions")

    @property
    def trials(self) -> pd.DataFrame:
        return self._table("trials")

    @property
    def folds(self) -> pd.DataFrame:
        return self._table("folds")

    def __repr__(self) -> str:
        return f"StudyResult({str(self.out)!r}: comparison, predictions, trials, folds)"

    def _repr_html_(self) -> str:
        """In a notebook: the answer, and where the rest is."""
        from dfu_ray.report.prose import summary

        lines = [f"{task}: " * bool(task) + line for task, view in self.views.items() for line in summary(view)]
        lines.append(
            f"The report is {self.out / 'report.html'}. The tables are .comparison, .predictions, .trials and .folds."
        )
        return "".join(f"<p>{html.escape(line)}</p>" for line in lines)


def _from_folder(folder: Path, value: Any, key: str = "") -> Any:
    """A study file's settings, with every path in them starting at `folder`."""
    if isinstance(value, dict):
        return {name: _from_folder(folder, item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_from_folder(folder, item, key) for item in value]
    if isinstance(value, str) and key in ("data", "out", "moco"):
        return folder / Path(value).expanduser()
    if isinstance(value, str) and key in ("encoder", "encoders"):
        return re.sub(r"(?<==)[^+,]+", lambda checkpoint: str(folder / Path(checkpoint[0]).expanduser()), value)
    return value


class Study(StudySpec):
    """Compares recipes on a dataset, and searches for a better one. Without `data`, it runs on the synthetic demo.

    Args:
        data: A folder, a manifest, a table or a pandas DataFrame; or a list of them to pool.
        out: The run folder.
        encoders: Names of timm models, or functions from a list of pictures to a vector for each.
        rows: The fixed recipes to compare, by name.
        space: For each setting of a recipe, a `Range`, a list to choose from or a fixed value.
        trials: The trials in each search.

    `docs/studies.md` lists the other settings, and `docs/extending.md` has examples.
    """

    @classmethod
    def from_file(cls, path: Path | str, **changes: Any) -> Self:
        """The study in a TOML file, whose paths start at the file's own folder.

        Args:
            path: The study file. A class path in it may name a module in the same folder.
            changes: Settings that replace the file's.
        """
        from dfu_ray.data.rows import read_text

        path = Path(path)
        try:
            settings = tomllib.loads("\n".join(read_text(path).splitlines()))
        except (OSError, tomllib.TOMLDecodeError) as error:
            raise InputError(f"{path} cannot be read as a study file: {error}. See docs/studies.md.") from None
        if not settings:
            raise InputError(f"{path} holds no settings. See docs/studies.md.")
        study = cls(**_from_folder(path.parent, settings) | changes)
        named = (one for role in ("head", "selector") for one in study.choices(role))
        if any(map(is_class_path, named)) and (folder := str(path.parent.absolute())) not in sys.path:
            sys.path.append(folder)
        return study

    def run(self) -> StudyResult:
        """Fit whatever the run folder does not hold yet, write the outputs there, and return the tables."""
        # Imported here, so that making a study and asking for --help take no time.
        from dfu_ray.study.tasks import run_tasks

        name = self.paths[0].stem if self.paths else "table" if self.data else "synthetic-demo"
        out = (self.out or Path("runs") / name).expanduser()
        return StudyResult(out, *run_tasks(self, out))
