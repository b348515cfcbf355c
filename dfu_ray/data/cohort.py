"""A study's data, read, audited and divided into folds; and what `dfu-ray check` says of it."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from dfu_ray.account import counted
from dfu_ray.data.audit import find_label_columns, hold_back_test, note_shortcuts
from dfu_ray.data.dataset import Dataset
from dfu_ray.data.demo import demo_folder
from dfu_ray.data.folds import fold_numbers, site_folds
from dfu_ray.data.read import read_labelled, refuse_problems
from dfu_ray.errors import InputError, listed
from dfu_ray.spec import StudySpec
from dfu_ray.store.files import digest

_COPIES_SHOWN = 5


@dataclass(frozen=True)
class Cohort:
    """The samples to cross-validate on, the fold of each, and any test part."""

    data: Dataset
    #: For each repeat, each sample's fold.
    repeats: list[np.ndarray]
    test: Dataset | None

    @property
    def folds(self) -> np.ndarray:
        return self.repeats[0]

    def key(self) -> str:
        """A hash of all that a run takes from the data, or says of it."""
        data = self.data
        said = [list(map(asdict, one)) for one in (data.findings, data.unused)]
        known = data.layout, data.task, data.grouping, data.positive, data.roles, data.recrops, data.files_used
        files = [str(item) for item in data.samples["item"]] if data.kind == "photographs" else []
        return digest(
            [part.fingerprint() for part in (data, self.test) if part],
            said,
            known,
            files,
            sorted(set(data.samples["source"])),
        )


def _folds(data: Dataset, spec: StudySpec) -> list[np.ndarray]:
    """Each repeat has the folds of the next seed."""
    if spec.leave_site_out:
        folds = site_folds(data)
        if "folds" in spec.model_fields_set and spec.folds != folds.max():
            raise InputError(f"--folds is {spec.folds}, but the {folds.max()} sites are the folds. Leave out --folds.")
        return [folds]
    if "fold" in data.samples and spec.repeats > 1:
        raise InputError(
            "The fold column fixes the folds, so they cannot be repeated. Leave out --repeats, or --ignore it."
        )
    if (
        "fold" in data.samples
        and "folds" in spec.model_fields_set
        and spec.folds != (own := data.samples["fold"].nunique())
    ):
        raise InputError(
            f"--folds is {spec.folds}, but the fold column has {own}. Leave out --folds, or --ignore the column."
        )
    return [fold_numbers(data, spec.folds, spec.seed + repeat) for repeat in range(spec.repeats)]


def load_cohort(spec: StudySpec) -> Cohort:
    data, test = hold_back_test(read_labelled(spec.data or [demo_folder()], spec))
    # Hidden files come and go, and have no bearing on a result.
    data = replace(data, unused=tuple(one for one in data.unused if one.unit != "hidden file"))
    folds = _folds(data, spec)
    return Cohort(note_shortcuts(refuse_problems(find_label_columns(data, spec.keep or ())), folds[0]), folds, test)


def audit(spec: StudySpec) -> Dataset:
    """All the samples, with the findings, and with whatever would stop a study among the `problems`."""
    whole = read_labelled(spec.data, spec, strict=False)
    data = find_label_columns(hold_back_test(whole)[0], spec.keep or ())
    try:
        data = note_shortcuts(data, _folds(data, spec)[0])
    except InputError as error:
        data = replace(data, problems=(*data.problems, str(error)))
    return replace(whole, findings=data.findings, problems=data.problems, unused=data.unused)


def as_json(data: Dataset) -> dict[str, Any]:
    return {
        "kind": data.kind,
        "layout": data.layout,
        "synthetic": data.synthetic,
        "samples": len(data),
        "test_samples": int((data.samples["part"] == "test").sum()) if "part" in data.samples else 0,
        "groups": int(data.samples["group"].nunique()),
        "grouping": data.grouping or "none: each sample stands alone",
        "classes": data.counts,
        "positive": data.positive,
        "sites": data.samples["site"].value_counts().sort_index().to_dict() if "site" in data.samples else {},
        "features": list(data.table.columns),
        "covariates": list(data.covariates.columns),
        "group_of": dict(zip(data.samples["sample"], data.samples["group"], strict=True)),
        "duplicates": data.duplicates,
        "recrops": data.recrops,
        "unused": list(map(asdict, data.unused)),
        "findings": list(map(asdict, data.findings)),
        "problems": list(data.problems),
    }


def as_text(data: Dataset) -> str:
    """What was read; then what stops a study, what weakens it, and the rest."""
    found, more = as_json(data), len(data.duplicates) - _COPIES_SHOWN
    lines = [
        f"Kind: {data.kind} ({data.layout}{data.task and f': {data.task}'})",
        f"Samples: {len(data)}" + f", of which {found['test_samples']} are a test part" * bool(found["test_samples"]),
        f"Classes: {', '.join(f'{name} ({count})' for name, count in data.counts.items())}",
        data.positive and f"Positive class: {data.positive} (--positive changes it)",
        f"Groups: {found['groups']}, from {found['grouping']}",
        found["sites"] and f"Sites: {', '.join(f'{name} ({count})' for name, count in found['sites'].items())}",
        found["features"] and f"Features: {len(found['features'])} ({listed(found['features'], 20)})",
        found["covariates"] and f"Covariates: {', '.join(found['covariates'])}",
        *(f"Problem: {problem}" for problem in data.problems),
        *data.notes(),
        *(f"Copies: {' = '.join(names[:4])}{' = ...' * (len(names) > 4)}" for names in data.duplicates[:_COPIES_SHOWN]),
        more > 0 and f"--json lists {counted(more, 'more set')} of copies.",
    ]
    return "\n".join(line for line in lines if line)
