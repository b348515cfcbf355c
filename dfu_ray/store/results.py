"""A finished study's results: all that its tables, figures and report are drawn from."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from dfu_ray.errors import InputError
from dfu_ray.store.files import write_atomically, write_json

RUN_FORMAT = 1


def check_format(found: object, known: int, what: Path) -> None:
    if not isinstance(found, int) or found > known:
        raise InputError(f"{what} has format {found}, and this dfu-ray reads up to {known}. Upgrade dfu-ray.")


@dataclass(frozen=True)
class Results:
    """`facts` is stored as JSON and each of `tables` as Parquet; `docs/formats.md` lists their contents."""

    facts: dict[str, Any]
    tables: dict[str, pd.DataFrame]

    @property
    def classes(self) -> list[str]:
        return self.facts["data"]["classes"]

    @property
    def positive(self) -> int | None:
        """The index of the positive class; None with more than two classes."""
        name = self.facts["data"]["positive"]
        return None if name is None else self.classes.index(name)

    def save(self, run: Path) -> None:
        folder = run / "store" / "results"
        for name, table in self.tables.items():
            write_atomically(folder / f"{name}.parquet", table.to_parquet(index=False))
        # Written last: its presence marks the results as whole.
        write_json(folder / "results.json", {"format": RUN_FORMAT, "tables": list(self.tables), "facts": self.facts})

    @classmethod
    def load(cls, run: Path) -> "Results":
        folder = run / "store" / "results"
        if not (folder / "results.json").is_file():
            raise InputError(f"{run} holds no finished study. Give a study's --out folder, or run that study again.")
        try:
            index = json.loads((folder / "results.json").read_bytes())
            check_format(index["format"], RUN_FORMAT, run)
            return cls(index["facts"], {name: pd.read_parquet(folder / f"{name}.parquet") for name in index["tables"]})
        except InputError:
            raise
        except (OSError, ValueError, KeyError) as error:
            raise InputError(f"The results in {run} are damaged ({error}). Run the study again to mend them.") from None
