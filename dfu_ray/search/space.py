"""Search spaces: drawing a recipe from one, and listing what one can give."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import optuna

from dfu_ray.registry import CONSENSUS_OF
from dfu_ray.spec import Range, Recipe, Space, values_of

_FIRST = ("encoder", "finetune", "selector", "head")


@dataclass(frozen=True)
class SearchPlan:
    """A space, and the settings that the first trials start from."""

    space: Space
    starts: list[dict[str, Any]] = field(default_factory=list)
    sampler: Literal["tpe", "random"] = "tpe"


def in_drawing_order(space: Space) -> list[str]:
    return sorted(space, key=lambda name: name not in _FIRST)


def estimators_of(heads: list[str], selectors: list[str]) -> set[str]:
    return {*heads, *selectors, *(CONSENSUS_OF if "consensus" in selectors else ())}


def _applies(name: str, item: object, chosen: dict[str, Any]) -> bool:
    if isinstance(item, Range) and any(chosen.get(other) != value for other, value in item.when.items()):
        return False
    if name.startswith("finetune_"):
        return bool(chosen.get("finetune"))
    if name in ("threshold", "top_k"):
        return chosen.get("selector", "none") != "none"
    return "." not in name or name.rpartition(".")[0] in estimators_of(
        [chosen.get("head", "ckb")], [chosen.get("selector", "none")]
    )


def draw(space: Space, trial: optuna.Trial) -> dict[str, Any]:
    """The settings of one trial. Those of a head or a selector are drawn only if the trial has it."""
    chosen: dict[str, Any] = {}
    for name in in_drawing_order(space):
        item = space[name]
        if not _applies(name, item, chosen):
            continue
        if isinstance(item, list) and all(one is None or isinstance(one, str | int | float) for one in item):
            chosen[name] = trial.suggest_categorical(name, item)
        elif isinstance(item, list):
            chosen[name] = item[trial.suggest_categorical(name, list(range(len(item))))]
        elif not isinstance(item, Range):
            chosen[name] = item
        elif isinstance(item.low, int) and isinstance(item.high, int):
            chosen[name] = trial.suggest_int(name, item.low, item.high, log=item.log)
        else:
            # Three digits are finer than any search can tell apart, and are the same on every processor.
            chosen[name] = float(f"{trial.suggest_float(name, item.low, item.high, log=item.log):.3g}")
    return chosen


def allows(item: Any, value: Any) -> bool:
    if not isinstance(item, Range):
        return value in values_of(item)
    whole = isinstance(item.low, int) and isinstance(item.high, int)
    return isinstance(value, int | float) and item.low <= value <= item.high and (not whole or isinstance(value, int))


def first_trials(space: Space, known: dict[str, Any]) -> list[dict[str, Any]]:
    """Each head on the first encoder, then the first head on each other one, with the `known` settings that fit."""
    given = {name: value for name, value in known.items() if name in space and allows(space[name], value)}
    encoder, *encoders = values_of(space["encoder"])
    heads = [{"head": head} for head in values_of(space["head"])] if "head" in space else [{}]
    return [given | {"encoder": encoder} | head for head in heads] + [
        given | {"encoder": other} | heads[0] for other in encoders
    ]


def extremes(space: Space) -> Iterator[Recipe]:
    """A recipe for each choice and each end of a range, so that a mistake shows before any trial runs."""
    return (Recipe(**{name: value}) for name, item in space.items() for value in values_of(item))
