"""Reading and auditing a study's data. Needs neither Ray nor torch."""

import time
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dfu_ray.data.audit import hold_back_test, note_shortcuts
from dfu_ray.data.dataset import Dataset, Finding
from dfu_ray.data.demo import demo_folder
from dfu_ray.data.folds import outer_folds
from dfu_ray.data.read import read_labelled
from dfu_ray.data.stamp import stamp_of
from dfu_ray.errors import InputError
from dfu_ray.spec import StudySpec


@dataclass(frozen=True)
class Prepared:
    data: Dataset
    test: Dataset | None
    folds: np.ndarray
    #: The files that manifests list, and the data's stamp if it has one.
    listed: list[str]
    stamp: str | None

    @cached_property
    def fingerprints(self) -> list[str]:
        return [part.fingerprint() for part in (self.data, self.test) if part]


def prepare(spec: StudySpec) -> Prepared:
    read_at, whole = time.time(), read_labelled(spec.data or [demo_folder()], spec)
    # A manifest's thermograms are loaded by now, and their paths gone.
    from_manifest = "manifest" in whole.layout
    listed = list(map(str, whole.samples["item"])) if from_manifest and whole.kind == "photographs" else []
    stamp = None if from_manifest and not listed else stamp_of(spec.data, listed, read_at)
    data, test = hold_back_test(whole)
    folds = outer_folds(data, spec.folds, spec.seed)
    return Prepared(note_shortcuts(data, folds), test, folds, listed, stamp)


def audit(spec: StudySpec) -> dict[str, Any]:
    """What was understood of the data. `problems` holds whatever would stop a study."""
    whole = read_labelled(spec.data, spec, strict=False)
    data, problems = hold_back_test(whole)[0], list(whole.unreadable)
    try:
        data = note_shortcuts(data, outer_folds(data, spec.folds, spec.seed))
    except InputError as error:
        problems.append(str(error))
    return replace(whole, findings=data.findings).summary() | {"problems": problems}


def describe(summary: dict[str, Any]) -> str:
    lines = [
        f"Kind: {summary['kind']} ({summary['layout']})",
        f"Samples: {summary['samples']}",
        f"Classes: {', '.join(f'{name} ({count})' for name, count in summary['classes'].items())}",
        summary["positive"] and f"Positive class: {summary['positive']} (--positive changes it)",
        f"Groups: {summary['groups']}, from {summary['grouping']}",
        summary["covariates"] and f"Covariates: {', '.join(summary['covariates'])}",
        *(f"Copies: {' = '.join(names)}" for names in summary["duplicates"]),
        *(f"{'Warning' if one['serious'] else 'Note'}: {Finding(**one)}" for one in summary["findings"]),
        *(f"Problem: {problem}" for problem in summary["problems"]),
    ]
    return "\n".join(line for line in lines if line)
