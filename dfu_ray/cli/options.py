"""Flags that several commands share. Each is a setting of `spec.StudySpec`, and is None unless it is given."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from dfu_ray.registry import PRESETS

Flags = dict[str, tuple[Any, str]]

SAMPLES: Flags = {
    "sample_column": (str, "The column with each sample's name or image."),
    "unit": (str, "The thermograms' unit: celsius, fahrenheit or kelvin."),
    "sheet": (str, "The worksheet to read, or several with the same headings, as A,B."),
    "missing": (str, "Codes that mean a missing value, as -999,999 or as COLUMN=CODE."),
    "keep": (str, "Columns to take as they are, although they look like the label, an id or such codes."),
}
COLUMNS: Flags = {
    "features": (str, "The columns of a table that are features, as A,B."),
    "ignore": (str, "The columns to leave out, as A,B."),
    "covariates": (str, "The columns that are covariates, as A,B."),
}
LABELS: Flags = SAMPLES | {
    "classes": (str, "Use only these classes, as A,B. A,B+C merges B and C."),
    "label_column": (str, "The column with the labels. A study takes several, as A,B, and runs a task for each."),
    "site_column": (str, "The column with each sample's centre."),
    "group_column": (str, "The column that identifies patients."),
    "group_by": (str, "Where groups come from: none, folder:N, or a regular expression on the path."),
}
FEET: Flags = {
    "min_temperature": (float, "Only pixels above this many °C count (18)."),
    "regions": (str, "rule: split every foot by our rule, even if it comes with angiosomes."),
}
FOLDS: Flags = {
    "order": (str, "The classes are grades, from the lowest to the highest, as A,B,C."),
    "positive": (str, "The positive one of two classes."),
    "fold_column": (str, "The column with your own folds."),
    "folds": (int, "Outer folds (5)."),
    "repeats": (int, "How often the folds are assigned anew (1)."),
    "leave_site_out": (bool, "Make the sites the folds."),
    "seed": (int, "The seed of folds, fits and search (0)."),
}
STUDY: Flags = {
    "data": (list[Path], "A folder, manifest or table; give it twice to pool. Without it: a synthetic demo."),
    "out": (Path, "The run folder (runs/NAME)."),
    "trials": (int, "Trials in each search; 0 leaves the search out."),
    "minutes": (float, "End the search after the round in which this many minutes have passed."),
    "round_size": (int, "Trials that a search proposes at once (6)."),
    "ensemble": (int, "The most trials that the searched row averages (4); 1 takes the single best."),
    "encoders": (str, "timm or hf-hub: models, as M,N. M=PATH takes M's weights from a checkpoint."),
    **LABELS,
    **COLUMNS,
    **FOLDS,
    **FEET,
    "sensitivity": (float, "With two classes: set the decision threshold for this sensitivity."),
    "prevalence": (float, "With two classes: show predictive values at this prevalence."),
    "anonymous": (bool, "Leave patients' pictures and names out of the report."),
    "address": (str, "auto: join the running Ray cluster. local: this machine alone."),
    "workers": (int, "Workers (one for each core and each GPU, as far as memory allows)."),
    "workers_per_gpu": (int, "Workers that share a GPU (1); 0 leaves the GPUs alone."),
    "verbose": (bool, "Show Ray's own output."),
}


_OF_PRESETS: Flags = {
    "protocol": (str, "paper: add the thermogram paper's leaking order beside the honest one."),
    "moco": (Path, "MoCo's checkpoint, for the CKB paper's tables."),
}


def preset_flags(preset: str | None) -> Flags:
    """Those of other presets have no text, and so are hidden: a study file may name another preset."""
    own = PRESETS[preset].settings if preset else ()
    return {name: (kind, text if name in own else "") for name, (kind, text) in _OF_PRESETS.items()}


def with_flags(flags: Flags) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command these flags. Those that the user sets arrive in its `**settings`."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        own = [one for one in inspect.signature(command).parameters.values() if one.kind is not one.VAR_KEYWORD]
        shared = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=Annotated[
                    kind | None, typer.Option(f"--{name.replace('_', '-')}", help=text, hidden=not text)
                ],
            )
            for name, (kind, text) in flags.items()
        ]

        def call(**given: Any) -> None:
            command(**{name: value for name, value in given.items() if name not in flags or value not in (None, [])})

        call.__name__, call.__doc__ = command.__name__, command.__doc__
        call.__dict__["__signature__"] = inspect.Signature([*own, *shared])
        call.__annotations__ = {one.name: one.annotation for one in (*own, *shared)}
        return call

    return decorate
