"""Search spaces: drawing a recipe from one, and listing what one can give."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from dfu_ray.errors import unknown
from dfu_ray.spec import Range, Recipe, Space, Value

if TYPE_CHECKING:
    import optuna


@dataclass(frozen=True)
class SearchPlan:
    """A space, and the settings that the first trials start from."""

    space: Space
    starts: list[dict[str, Value]] = field(default_factory=list)
    sampler: Literal["tpe", "random"] = "tpe"


def _applies(name: str, item: object, chosen: dict[str, Value]) -> bool:
    if isinstance(item, Range) and any(chosen.get(other) != value for other, value in item.when.items()):
        return False
    if name.startswith("finetune_"):
        return bool(chosen.get("finetune"))
    if name in ("threshold", "top_k"):
        return chosen.get("selector", "none") != "none"
    return "." not in name or name.partition(".")[0] in Recipe(**chosen).estimators


def draw(space: Space, trial: "optuna.Trial") -> dict[str, Value]:
    """The settings of one trial. Those of a head or a selector are drawn only if the trial has it."""
    chosen: dict[str, Value] = {}
    for name in sorted(space, key=lambda name: name not in ("encoder", "finetune", "selector", "head")):
        item = space[name]
        if not _applies(name, item, chosen):
            continue
        if isinstance(item, list):
            chosen[name] = trial.suggest_categorical(name, item)
        elif not isinstance(item, Range):
            chosen[name] = item
        elif isinstance(item.low, int) and isinstance(item.high, int):
            chosen[name] = trial.suggest_int(name, item.low, item.high, log=item.log)
        else:
            # Three digits are finer than any search can tell apart, and are the same on every processor.
            chosen[name] = float(f"{trial.suggest_float(name, item.low, item.high, log=item.log):.3g}")
    return chosen


def values_of(item: Range | list[Value] | Value) -> list[Value]:
    """A setting's choices, or the two ends of its range."""
    return [item.low, item.high] if isinstance(item, Range) else item if isinstance(item, list) else [item]


def _allows(item: Range | list[Value] | Value, value: Value) -> bool:
    if not isinstance(item, Range):
        return value in values_of(item)
    whole = isinstance(item.low, int) and isinstance(item.high, int)
    return isinstance(value, int | float) and item.low <= value <= item.high and (not whole or isinstance(value, int))


def first_trials(space: Space, known: dict[str, Value]) -> list[dict[str, Value]]:
    """Each head on the first encoder, then the first head on each other one, with the `known` settings that fit."""
    given = {name: value for name, value in known.items() if name in space and _allows(space[name], value)}
    encoder, *encoders = values_of(space["encoder"])
    heads = [{"head": head} for head in values_of(space["head"])] if "head" in space else [{}]
    return [given | {"encoder": encoder} | head for head in heads] + [
        given | {"encoder": other} | heads[0] for other in encoders
    ]


def extremes(space: Space) -> Iterator[Recipe]:
    """A recipe for each choice and each end of a range, so that a mistake shows before any trial runs."""
    for name, item in space.items():
        for other in item.when if isinstance(item, Range) else ():
            if other not in space:
                raise unknown(f"setting in the `when` of {name}:", other, space)
        yield from (Recipe(**{name: value}) for value in values_of(item))
