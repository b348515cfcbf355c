"""A study that can be run."""

import tomllib
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from dfu_ray.errors import InputError
from dfu_ray.spec import StudySpec

if TYPE_CHECKING:
    import pandas as pd

    from dfu_ray.report.view import View


@dataclass(frozen=True, repr=False)
class StudyResult:
    """A finished study's tables, as in its run folder. With several tasks, each table starts with a `task` column."""

    out: Path
    #: The results of each task; a study of one task has the one key "".
    views: dict[str, "View"]
    #: How many fits and rankings were run and pictures encoded, rather than read from the store.
    ran: Counter[str]
    #: How many machines did that work.
    machines: int

    def _table(self, name: str) -> "pd.DataFrame":
        import pandas as pd

        tables = {task: getattr(view, name) for task, view in self.views.items()}
        return (
            tables[""] if "" in tables else pd.concat(tables, names=["task"]).reset_index("task").reset_index(drop=True)
        )

    @property
    def comparison(self) -> "pd.DataFrame":
        return self._table("comparison")

    @property
    def predictions(self) -> "pd.DataFrame":
        return self._table("predictions")

    @property
    def trials(self) -> "pd.DataFrame":
        return self._table("trials")

    @property
    def folds(self) -> "pd.DataFrame":
        return self._table("folds")

    def __repr__(self) -> str:
        return f"StudyResult({str(self.out)!r}: comparison, predictions, trials, folds)"


class Study(StudySpec):
    """Compares recipes on a dataset, and searches for a better one. Without `data`, it runs on the synthetic demo.

    result = Study(data="photos", out="runs/photos", trials=24).run()
    result.comparison.query("metric == 'auc'")
    """

    @classmethod
    def from_file(cls, path: Path | str) -> Self:
        """The study in a TOML file, whose paths start at the file's own folder."""
        from dfu_ray.data.sheets import read_text

        path = Path(path)
        try:
            study = cls(**tomllib.loads(read_text(path)))
        except (OSError, tomllib.TOMLDecodeError) as error:
            raise InputError(f"{path} cannot be read as a study file: {error}. See docs/studies.md.") from None

        def beside(value: Any) -> Any:
            return value and path.parent / value.expanduser()

        return study.but(data=[beside(one) for one in study.data], out=beside(study.out), moco=beside(study.moco))

    def run(self) -> StudyResult:
        """Fit whatever the run folder does not hold yet, write the outputs there, and return the tables."""
        # Imported here, so that making a study and asking for --help take no time.
        from dfu_ray.data.layouts.part_b import tasks_in
        from dfu_ray.engine.engine import Engine
        from dfu_ray.study.progress import Progress

        out = (
            self.out or Path("runs") / (self.data[0].absolute().stem if self.data else "synthetic-demo")
        ).expanduser()
        tasks = tasks_in(self.data[0]) if len(self.data) == 1 else {}
        specs = {task: self.but(data=folder) for task, folder in tasks.items()} if len(tasks) > 1 else {"": self}
        from dfu_ray.report.draw import draw_tasks
        from dfu_ray.report.view import View
        from dfu_ray.study.steps import carry_out, get_ready

        views, ran = {}, Counter[str]()
        with Engine(self.address, self.workers, self.workers_per_gpu, self.verbose) as engine, Progress() as progress:
            ready = {task: get_ready(spec, out / task, engine) for task, spec in specs.items()}
            for task, one in ready.items():
                results, counts = carry_out(one, engine, progress, last=task == list(ready)[-1])
                views[task], ran = View(results), ran + counts
        if "" not in views:
            draw_tasks(out, views)
        return StudyResult(out, views, ran, len(engine.machines))
