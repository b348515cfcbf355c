"""Search spaces: drawing a recipe from one, and listing what one can give."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import optuna

from dfu_ray.registry import CONSENSUS_OF
from dfu_ray.spec import Range, Recipe, Space, values_of

Settings = dict[str, Any]
_FIRST = ("encoder", "finetune", "selector", "head")
_RANGE_LEVELS, _MOST_LEVELS = 5, 8


@dataclass(frozen=True)
class SearchPlan:
    """A space, and the settings of the first trials. The heads in `banks` are CKB's, with first trials of their own."""

    space: Space
    starts: list[Settings] = field(default_factory=list)
    sampler: Literal["tpe", "random"] = "tpe"
    banks: list[str] = field(default_factory=list)
    bank_starts: list[Settings] = field(default_factory=list)

    @property
    def start(self) -> Recipe | None:
        return known_start(self.space, self.starts or self.bank_starts)


def choices_of(space: Space, name: str) -> list[Any]:
    """Of one of a recipe's own settings, which has its default if the space leaves it out."""
    return values_of(space.get(name, Recipe.model_fields[name].default))


def in_drawing_order(space: Space) -> list[str]:
    return sorted(space, key=lambda name: _FIRST.index(name) if name in _FIRST else len(_FIRST))


def estimators_of(heads: list[str], selectors: list[str]) -> set[str]:
    return {*heads, *selectors, *(CONSENSUS_OF if "consensus" in selectors else ())}


def _applies(name: str, item: object, chosen: Settings) -> bool:
    if isinstance(item, Range) and any(chosen.get(other) != value for other, value in item.when.items()):
        return False
    if name.startswith("finetune_"):
        return bool(chosen.get("finetune"))
    if name in ("threshold", "top_k"):
        return chosen.get("selector", "none") != "none"
    return "." not in name or name.rpartition(".")[0] in estimators_of(
        [chosen.get("head", "ckb")], [chosen.get("selector", "none")]
    )


def _is_whole(item: Range) -> bool:
    return isinstance(item.low, int) and isinstance(item.high, int)


def _rounded(value: float) -> float:
    """Three digits are finer than any search can tell apart, and are the same on every processor."""
    return float(f"{value:.3g}")


def _settings(space: Space, pick: Callable[[str, Any, Settings], Any]) -> Settings:
    """Those of a head or a selector are picked only if the recipe has it."""
    chosen: Settings = {}
    for name in in_drawing_order(space):
        if _applies(name, space[name], chosen):
            chosen[name] = pick(name, space[name], chosen) if isinstance(space[name], list | Range) else space[name]
    return chosen


def draw(space: Space, trial: optuna.Trial, offered: Callable[[Settings, str], bool] | None = None) -> Settings:
    """The settings of one trial. Given those drawn so far, `offered` says whether a selector may be."""

    def suggest(name: str, item: Any, chosen: Settings) -> Any:
        if isinstance(item, Range):
            if _is_whole(item):
                return trial.suggest_int(name, int(item.low), int(item.high), log=item.log)
            return _rounded(trial.suggest_float(name, item.low, item.high, log=item.log))
        if name == "selector" and offered and (some := [one for one in item if offered(chosen, one)]) != item:
            # Optuna wants the same choices under one name in every trial.
            return trial.suggest_categorical(f"selector of {some}", some)
        if all(one is None or isinstance(one, str | int | float) for one in item):
            return trial.suggest_categorical(name, item)
        return item[trial.suggest_categorical(name, list(range(len(item))))]

    return _settings(space, suggest)


def levels_of(item: Any) -> list[Any]:
    """A few values that span a setting: points along a range, or its choices. A long list of numbers is thinned."""
    if isinstance(item, Range):
        span = item.low, item.high, _RANGE_LEVELS
        points = np.geomspace(*span) if item.log else np.linspace(*span)
        inner = [round(float(one)) if _is_whole(item) else _rounded(one) for one in points[1:-1]]
        return sorted({item.low, *(one for one in inner if allows(item, one)), item.high})
    values = values_of(item)
    if not all(type(one) in (int, float) for one in values):
        return values
    values = sorted(set(values))
    return [values[round(at)] for at in np.linspace(0, len(values) - 1, min(len(values), _MOST_LEVELS))]


def completed(space: Space, given: Settings) -> Settings:
    """`given`, with the first choice or the middle of the range for each other setting that the recipe has."""

    def usual(name: str, item: Any, chosen: Settings) -> Any:
        levels = levels_of(item) if isinstance(item, Range) else item[:1]
        return given.get(name, levels[len(levels) // 2])

    return _settings(space | {name: [value] for name, value in given.items() if name in _FIRST}, usual)


def allows(item: Any, value: Any) -> bool:
    if not isinstance(item, Range):
        return value in values_of(item)
    in_range = isinstance(value, int | float) and item.low <= value <= item.high
    return in_range and (not _is_whole(item) or isinstance(value, int))


def is_varied(item: Any) -> bool:
    return len(levels_of(item)) > 1


def known_start(space: Space, starts: list[Settings]) -> Recipe | None:
    """The first trial's recipe, unless chance would choose some of its settings."""
    settings = completed(space, starts[0]) if starts else {}
    if not starts or any(is_varied(space[name]) for name in settings.keys() - starts[0].keys()):
        return None
    return Recipe(**settings)


def extremes(space: Space) -> Iterator[Recipe]:
    """A recipe for each choice and each end of a range, so that a mistake shows before any trial runs."""
    first = {"head": choices_of(space, "head")[0]}
    return (Recipe(**first | {name: value}) for name, item in space.items() for value in values_of(item))
