"""A dataset, whatever its kind and layout."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from dfu_ray.store.files import digest

Kind = Literal["photographs", "thermograms", "table"]


@dataclass(frozen=True)
class Finding:
    """Something about the data that a reader of the results should know. A `serious` one weakens them."""

    topic: str
    text: str
    serious: bool = True
    #: The samples concerned, kept apart so that a report to be shared can leave them out.
    names: str = ""

    def __str__(self) -> str:
        return f"{self.text} {self.names}".strip()


@dataclass(frozen=True)
class Dataset:
    """`samples` has a row for each sample; `table` and `covariates` share its index.

    A layout fills in `sample`, `item` (a photograph's path, a subject's thermogram files) and, where it knows them,
    `label`, `group`, `fold` and `part` (train or test). `read` loads the items and adds `digest`, a hash of the
    content.
    """

    kind: Kind
    layout: str
    samples: pd.DataFrame
    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    covariates: pd.DataFrame = field(default_factory=pd.DataFrame)
    #: How the groups were found, in words; empty when nothing identifies patients.
    grouping: str = ""
    positive: str | None = None
    duplicates: list[list[str]] = field(default_factory=list)
    findings: tuple[Finding, ...] = ()
    #: Why some samples could not be read. They are not among `samples`.
    unreadable: tuple[str, ...] = ()
    synthetic: bool = False

    def __len__(self) -> int:
        return len(self.samples)

    @property
    def classes(self) -> list[str]:
        return sorted(self.samples["label"].dropna().unique())

    @property
    def y(self) -> np.ndarray:
        """Each sample's index in `classes`."""
        return pd.Index(self.classes).get_indexer(self.samples["label"]).astype(np.int64)

    @property
    def groups(self) -> np.ndarray:
        return pd.factorize(self.samples["group"])[0]

    def take(self, rows: Any) -> "Dataset":
        """The samples that a mask or a list of positions picks."""
        index = self.samples.index[rows]
        frames = {name: getattr(self, name).reindex(index) for name in ("samples", "table", "covariates")}
        return replace(self, **{name: frame.reset_index(drop=True) for name, frame in frames.items()})

    def assign(self, **columns: Any) -> "Dataset":
        return replace(self, samples=self.samples.assign(**columns))

    def noting(self, topic: str, text: str, serious: bool = True, names: str = "") -> "Dataset":
        return replace(self, findings=(*self.findings, Finding(topic, text, serious, names)))

    def fingerprint(self) -> str:
        """A hash of the names, contents, labels, groups and covariates."""
        facts = self.samples.filter(["sample", "digest", "label", "group", "fold", "part"])
        return digest(facts.to_csv(), self.covariates.to_csv(), list(self.table.columns))

    def summary(self) -> dict[str, Any]:
        """What was understood, as JSON."""
        return {
            "kind": self.kind,
            "layout": self.layout,
            "synthetic": self.synthetic,
            "samples": len(self),
            "groups": int(self.samples["group"].nunique()),
            "grouping": self.grouping or "none: each sample stands alone",
            "classes": {name: int(count) for name, count in self.samples["label"].value_counts().sort_index().items()},
            "positive": self.positive,
            "covariates": list(self.covariates.columns),
            "duplicates": self.duplicates,
            "findings": [vars(finding) for finding in self.findings],
        }
