"""A dataset, whatever its kind and layout."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from dfu_ray.account import Finding, Unused, unused_lines
from dfu_ray.store.files import digest

Kind = Literal["photographs", "thermograms", "table"]


@dataclass(frozen=True)
class Dataset:
    """`samples` has a line for each sample; `table` and `covariates` share its index, and hold numbers or text.

    A layout fills in `sample`, `item` (a photograph's path, a subject's thermogram files) and, where it knows them,
    `label`, `fold`, `site`, `part` (train or test) and the evidence that `groups.assign_groups` weighs. Loading adds
    `digest`, a hash of the content.
    """

    kind: Kind
    layout: str
    samples: pd.DataFrame
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    covariates: pd.DataFrame = field(default_factory=pd.DataFrame)
    #: Which of a published data set's tasks this is.
    task: str = ""
    #: What the groups rely on, in words, and whether that identifies patients.
    grouping: str = ""
    identified: bool = False
    positive: str | None = None
    #: The classes from the lowest to the highest, if they are grades.
    order: tuple[str, ...] = ()
    #: What each class became that was merged with others.
    merged: dict[str, str] = field(default_factory=dict)
    duplicates: list[list[str]] = field(default_factory=list)
    recrops: list[tuple[str, str]] = field(default_factory=list)
    findings: tuple[Finding, ...] = ()
    #: Every file that was used, and every folder whose listing had a say.
    read: tuple[Path, ...] = ()
    files_used: int = 0
    unused: tuple[Unused, ...] = ()
    #: The column that each setting such as `label_column` stood for.
    roles: dict[str, str] = field(default_factory=dict)
    #: What must be mended before the data can be used. Samples that could not be read are not among `samples`.
    problems: tuple[str, ...] = ()
    synthetic: bool = False

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def classes(self) -> list[str]:
        return sorted(self.samples["label"].dropna().unique(), key=self.order.index if self.order else None)

    @property
    def counts(self) -> dict[str, int]:
        return {name: int(count) for name, count in self.samples["label"].value_counts()[self.classes].items()}

    @property
    def y(self) -> np.ndarray:
        """Each sample's index in `classes`."""
        return pd.Index(self.classes).get_indexer(self.samples["label"]).astype(np.int64)

    @property
    def groups(self) -> np.ndarray:
        return pd.factorize(self.samples["group"])[0]

    def take(self, chosen: Any) -> Dataset:
        """The samples that a mask or a list of positions picks."""
        index = self.samples.index[chosen]
        frames = {name: getattr(self, name).reindex(index) for name in ("samples", "table", "covariates")}
        return replace(self, **{name: frame.reset_index(drop=True) for name, frame in frames.items()})

    def without(self, mask: Any, why: str) -> Dataset:
        """The other samples. Those left out are accounted for."""
        mask = np.asarray(mask, bool)
        gone = (Unused("sample", name, why) for name in self.samples["sample"][mask])
        return replace(self.take(~mask), unused=(*self.unused, *gone)) if mask.any() else self

    def assign(self, **columns: Any) -> Dataset:
        return replace(self, samples=self.samples.assign(**columns))

    def noting(self, topic: str, text: str, serious: bool = True, names: str = "") -> Dataset:
        return replace(self, findings=(*self.findings, Finding(topic, text, serious, names)))

    def notes(self) -> list[str]:
        """The findings, the gravest first, and what was not used."""
        findings = sorted(self.findings, key=lambda finding: not finding.serious)
        return [*(f"{'Warning' if one.serious else 'Note'}: {one}" for one in findings), *unused_lines(self.unused)]

    def fingerprint(self) -> str:
        """A hash of the names, contents, labels, groups and covariates."""
        facts = self.samples.filter(["sample", "digest", "exact_digest", "label", "group", "fold", "part", "site"])
        return digest(facts.to_csv(), self.covariates.to_csv(), list(self.table.columns))
