"""A finished study's results: all that its tables, figures and report are drawn from."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import BaseModel

from dfu_ray.account import Finding, Unit
from dfu_ray.errors import InputError
from dfu_ray.store.files import write_atomically, write_json

RUN_FORMAT = 3

Role = Literal["model", "covariates", "leaky", "floor", "unavailable"]


def check_format(found: object, known: int, what: Path) -> None:
    if not isinstance(found, int) or found > known:
        raise InputError(f"{what} has format {found}, and this dfu-ray reads up to {known}. Upgrade dfu-ray.")


def as_cell(value: Any) -> Any:
    """A setting's value as a table can hold it."""
    return value if value is None or isinstance(value, str | int | float) else str(value)


class Settings(BaseModel, extra="allow"):
    """Those that the report speaks of. The others are kept for the record."""

    preset: str
    seed: int
    trials: int
    round_size: int
    ensemble: int = 1
    repeats: int = 1
    leave_site_out: bool = False
    sensitivity: float | None
    prevalence: float | None
    min_temperature: float


class LeftOut(BaseModel):
    unit: Unit
    why: str
    count: int


class DataSummary(BaseModel, extra="allow"):
    kind: str
    layout: str
    task: str = ""
    synthetic: bool
    samples: int
    groups: int
    grouping: str
    #: Whether the groups are known to be patients.
    identified: bool = False
    classes: list[str]
    #: Whether the classes are grades, from the lowest to the highest.
    ordered: bool = False
    counts: dict[str, int]
    positive: str | None
    findings: list[Finding]
    fingerprint: str
    #: None in runs that kept no account of their files.
    files_used: int | None = None
    left_out: list[LeftOut] = []
    test_samples: int = 0


class Row(BaseModel):
    """A line of the comparison. `words` says in a phrase what it is, and `reason` why it is unavailable."""

    role: Role
    recipe: str = ""
    words: str = ""
    head: str = ""
    #: Whether its probabilities are those for equally common classes.
    balanced: bool = False
    reason: str = ""
    finetuned: bool = False
    #: Whether its predictions were made elsewhere, and added to the finished run.
    added: bool = False


class EncoderSummary(BaseModel):
    side: int
    checksum: str
    number_format: str = ""


class ModelSummary(BaseModel):
    row: str
    recipe: str
    threshold: float | None
    balanced: bool = False
    holds_samples: bool


class JointRows(BaseModel):
    """The rows with the covariates alone, without them, and with both sources."""

    covariates: str
    without: str
    both: str


class RunSummary(BaseModel):
    settings: Settings
    anonymous: bool
    data: DataSummary
    rows: dict[str, Row]
    baseline: str
    joint: JointRows | None = None
    #: Every setting of every search, with its choices or the ends of its range.
    searched_settings: dict[str, list[Any]]
    inner_folds: int
    encoders: dict[str, EncoderSummary]
    versions: dict[str, str | None]
    precision: str = ""
    #: How many workers ran, on which devices.
    workers: str = ""
    #: None if no recipe could be exported.
    model: ModelSummary | None = None
    #: The row whose cases the galleries show, and the recipe whose space the projector shows.
    cases_of: str = ""
    space_of: str = ""
    #: What went otherwise than planned.
    notices: list[str] = []


def _from_format_1(facts: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept some facts in sentences, and some names from the data in findings' wording."""
    data, model = facts["data"], facts["model"]
    layout, _, task = data["layout"].partition(": ")
    data |= {"layout": layout, "task": task if task in ("infection", "ischaemia") else ""}
    data["grouping"] = re.sub(r"^the pattern .*", "the pattern in --group-by", data["grouping"])
    for finding in data["findings"]:
        if finding["topic"] in ("covariates", "columns"):
            finding |= {"text": "On the sheets:", "names": f"{finding['text']} {finding['names']}".strip()}
        if finding["text"].startswith("The covariate "):
            finding["text"] = re.sub(r" \(AUC [\d.]+\)", "", finding["text"])
    for row in facts["rows"].values():
        row["finetuned"] = "tune the last" in row.get("recipe", "")
    return facts | {"model": model | {"holds_samples": model["holds_rows"]}, "space_of": model["space"]}


def _from_format_2(facts: dict[str, Any]) -> dict[str, Any]:
    """Format 2 said only in its recipes' text which rows are calibrated for equally common classes."""
    in_search = "balanced" in facts["searched_settings"].get("calibration", ())
    for name, row in facts["rows"].items():
        smote = re.search("SMOTE.*calibration temperature|calibration balanced", row.get("recipe", ""))
        row["balanced"] = bool(smote or (in_search and name.startswith("searched")) or "tuned SVM" in name)
    for finding in facts["data"]["findings"]:
        finding["topic"] = "confounder" if finding["text"].startswith("The covariate ") else finding["topic"]
    return facts


@dataclass(frozen=True)
class Results:
    """`summary` is stored as JSON and each of `tables` as Parquet; `docs/formats.md` lists their contents."""

    summary: RunSummary
    tables: dict[str, pd.DataFrame]

    @property
    def classes(self) -> list[str]:
        return self.summary.data.classes

    @property
    def positive(self) -> int | None:
        """The index of the positive class; None with more than two classes."""
        name = self.summary.data.positive
        return None if name is None else self.classes.index(name)

    def save(self, run: Path) -> None:
        folder = run / "store" / "results"
        for name, table in self.tables.items():
            write_atomically(folder / f"{name}.parquet", table.to_parquet(index=False))
        # Written last: its presence marks the results as whole.
        index = {"format": RUN_FORMAT, "tables": list(self.tables), "summary": self.summary.model_dump(mode="json")}
        write_json(folder / "results.json", index)

    @classmethod
    def load(cls, run: Path) -> Results:
        folder = run / "store" / "results"
        if not (folder / "results.json").is_file():
            raise InputError(f"{run} holds no finished study. Give a study's --out folder, or run that study again.")
        try:
            index = json.loads((folder / "results.json").read_bytes())
            check_format(index["format"], RUN_FORMAT, run)
            facts = _from_format_1(index["facts"]) if index["format"] == 1 else index["summary"]
            summary = RunSummary(**_from_format_2(facts) if index["format"] <= 2 else facts)
            return cls(summary, {name: pd.read_parquet(folder / f"{name}.parquet") for name in index["tables"]})
        except InputError:
            raise
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"The results in {run} are damaged ({error}). Run the study again to mend them.") from None
