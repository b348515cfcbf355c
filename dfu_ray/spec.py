"""Typed recipes and studies. Imports no torch, so that `--help` and mistakes answer at once."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator, model_validator

from dfu_ray.errors import InputError, unknown
from dfu_ray.registry import DEFAULT_PRESET, HEADS, PRESETS, SELECTORS

SEARCHED = "searched"
SEARCHED_CKB = "searched CKB"
MAJORITY = "majority class"

Value = bool | int | float | str | None
Share = Annotated[float, Field(gt=0, le=1)]


def _as_list(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value


Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]


def _joined(value: Any) -> Any:
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else value


def _dotted(table: Any) -> Any:
    """`{"ckb": {"bank_size": 8}}`, which is how TOML reads `ckb.bank_size = 8`, as `{"ckb.bank_size": 8}`."""
    if not isinstance(table, Mapping):
        return table
    flat: dict[str, Any] = {}
    for name, value in table.items():
        owner = "." not in str(name) and name not in Recipe.model_fields
        if isinstance(value, Mapping) and value and not {"low", "high"} & value.keys() and (owner or _nests(value)):
            flat |= {f"{name}.{inner}": item for inner, item in _dotted(value).items()}
        else:
            flat[name] = value
    return flat


def _nests(table: Mapping[str, Any]) -> bool:
    return all(isinstance(value, Mapping) for value in table.values())


def is_class_path(choice: object) -> bool:
    return isinstance(choice, str) and ("." in choice or ":" in choice)


def _estimator(what: str, known: list[str]) -> BeforeValidator:
    def check(value: Any) -> Any:
        if isinstance(value, str) and value not in known and not is_class_path(value) and not value[:1].isupper():
            raise unknown(what, value, known)
        if not isinstance(value, str) and not (hasattr(value, "fit") and hasattr(value, "get_params")):
            raise InputError(f"Give a {what}'s name, a class path or a scikit-learn estimator, not {value!r}.")
        return value

    return BeforeValidator(check)


def _several_encoders(value: Any) -> Any:
    return [value] if callable(value) else _as_list(value)


#: A name, or a function from a list of pictures to a vector for each.
EncoderChoice = str | Callable[..., Any]


class Spec(BaseModel):
    """Frozen settings that refuse a misspelt key and raise `InputError`."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    def __init__(self, /, **settings: Any) -> None:
        for name in settings:
            if name not in type(self).model_fields:
                raise unknown("setting", name, type(self).model_fields)
        try:
            super().__init__(**settings)
        except ValidationError as error:
            faults = (
                (".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, "))
                for fault in error.errors()
            )
            raise InputError("\n".join(f"{at}: {text}" if at else text for at, text in faults)) from None

    def but(self, **changes: Any) -> Self:
        """A checked copy with `changes`."""
        return type(self)(**{name: getattr(self, name) for name in self.model_fields_set} | changes)


class Recipe(Spec):
    """An encoder, a selector and a head, with their settings. `docs/studies.md` explains each argument.

    A head or a selector is one of our names, a class path, or a scikit-learn estimator.

    >>> Recipe(head="ckb", selector="lasso", top_k=10, settings={"ckb.bank_size": 16}).settings_of("ckb")
    {'bank_size': 16}
    """

    encoder: EncoderChoice | None = None
    finetune: int = Field(default=0, ge=0)
    finetune_epochs: int = Field(default=5, ge=1)
    finetune_lr: float = Field(default=1e-4, gt=0)
    columns: Names | None = None
    prune: Share | None = None
    scale: bool = True
    selector: Annotated[Any, _estimator("selector", ["none", *SELECTORS])] = "none"
    threshold: Share | None = None
    top_k: int | None = Field(default=None, ge=1)
    smote: bool = False
    head: Annotated[Any, _estimator("head", list(HEADS))] = "ckb"
    covariates: bool = False
    calibration: Literal["temperature", "offsets", "balanced"] = "offsets"
    settings: Annotated[dict[str, Any], BeforeValidator(_dotted)] = {}

    def __init__(self, /, **given: Any) -> None:
        settings, given = given.pop("settings", {}), _dotted(given)
        dotted = {name: given.pop(name) for name in list(given) if "." in name}
        super().__init__(**given, settings=_dotted(settings) | dotted if isinstance(settings, Mapping) else settings)

    @property
    def is_balanced(self) -> bool:
        """Whether its probabilities are those for equally common classes."""
        return self.smote if self.calibration == "temperature" else self.calibration == "balanced"

    def settings_of(self, estimator: str) -> dict[str, Any]:
        prefix = f"{estimator}."
        return {name.removeprefix(prefix): value for name, value in self.settings.items() if name.startswith(prefix)}

    def flat(self) -> dict[str, Any]:
        """The settings that differ from the defaults, as a space with one choice for each would hold them."""
        own = {name: getattr(self, name) for name in type(self).model_fields if name != "settings"}
        defaults = {name: field.default for name, field in type(self).model_fields.items()}
        return {name: value for name, value in own.items() if value != defaults[name]} | self.settings


class Range(Spec):
    """The numbers from `low` to `high`; whole ones if both ends are `int`.

    With `when`, the setting is searched only in trials whose earlier settings have those values.
    """

    low: int | float
    high: int | float
    log: bool = False
    when: Annotated[dict[str, Any], BeforeValidator(_dotted)] = {}

    def __init__(self, /, low: float | None = None, high: float | None = None, **settings: Any) -> None:
        super().__init__(low=low, high=high, **settings)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low > self.high or (self.log and self.low <= 0):
            raise InputError("A range needs low <= high, and low > 0 if it is logarithmic.")
        return self


#: For each setting of a recipe: a `Range`, a list to choose from, or a fixed value.
Space = dict[str, Any]


def values_of(item: Any) -> list[Any]:
    """A setting's choices, or the two ends of its range."""
    return [item.low, item.high] if isinstance(item, Range) else item if isinstance(item, list) else [item]


def _range_or_choices(name: str, item: Any) -> Any:
    """A tuple is one value only where a value can be a tuple, as a network's layer sizes can."""
    takes_tuples = name == "columns" or name.rpartition(".")[0] not in ("", *HEADS, *SELECTORS)
    if isinstance(item, range) or (isinstance(item, tuple) and not takes_tuples):
        return list(item)
    return Range(**item) if isinstance(item, Mapping) else item.tolist() if hasattr(item, "tolist") else item


class Reading(Spec):
    """How to read the data. Each setting is recognised from the data when it is left out."""

    classes: Names | None = None
    positive: str | None = None
    order: Names | None = None
    label_column: Annotated[str | None, BeforeValidator(_joined)] = None
    site_column: str | None = None
    group_column: str | None = None
    sample_column: str | None = None
    fold_column: str | None = None
    group_by: str | None = None
    covariates: Names | None = None
    features: Names | None = None
    ignore: Names | None = None
    keep: Names | None = None
    missing: Annotated[Names | None, BeforeValidator(lambda one: [one] if isinstance(one, int | float) else one)] = None
    sheet: Names | None = None
    unit: Literal["celsius", "fahrenheit", "kelvin"] = "celsius"
    min_temperature: float = 18.0
    regions: Literal["auto", "rule"] = "auto"

    @model_validator(mode="after")
    def _one_reading(self) -> Self:
        if self.group_by and self.group_column:
            raise InputError("--group-by and --group-column both say where the groups come from. Give one of them.")
        if both := {*(self.ignore or ())} & {*(self.keep or ()), *(self.features or ()), *(self.covariates or ())}:
            raise InputError(f"The column {min(both)!r} is both used and ignored. Name it once.")
        return self


class StudySpec(Reading):
    """A dataset, the fixed recipes to compare on it, and a search space. `docs/studies.md` explains each setting."""

    data: tuple[Any, ...] = ()
    out: Path | None = None
    preset: str = DEFAULT_PRESET
    protocol: Literal["in-fold", "paper"] = "in-fold"
    encoders: Annotated[tuple[EncoderChoice, ...] | None, BeforeValidator(_several_encoders), Field(min_length=1)] = (
        None
    )
    moco: Path | None = None
    rows: dict[str, Recipe] | None = None
    baseline: str | None = None
    space: Space | None = None
    trials: int = Field(default=24, ge=0, le=100_000)
    minutes: float | None = Field(default=None, gt=0)
    ensemble: int = Field(default=4, ge=1)
    round_size: int = Field(default=6, ge=1)
    folds: int = Field(default=5, ge=2)
    repeats: int = Field(default=1, ge=1, le=100)
    leave_site_out: bool = False
    inner_folds: int | None = Field(default=None, ge=2)
    seed: int = Field(default=0, ge=0, lt=2**31)
    sensitivity: Share | None = None
    prevalence: float | None = Field(default=None, gt=0, lt=1)
    anonymous: bool = False
    address: str | None = None
    workers: int | None = Field(default=None, ge=1)
    workers_per_gpu: int = Field(default=1, ge=0, le=100)
    verbose: bool = False

    @field_validator("data", mode="before")
    @classmethod
    def _paths_or_tables(cls, value: Any) -> Any:
        given = () if value is None else value if isinstance(value, list | tuple) else [value]
        if wrong := [one for one in given if not isinstance(one, str | Path) and not hasattr(one, "columns")]:
            raise InputError(f"Give a path or a pandas DataFrame, not {type(wrong[0]).__name__}.")
        return tuple(Path(one) if isinstance(one, str) else one for one in given)

    @field_validator("space", mode="before")
    @classmethod
    def _flat_space(cls, value: Any) -> Any:
        if not isinstance(value, Mapping):
            return value
        space = {name: _range_or_choices(str(name), item) for name, item in _dotted(value).items()}
        for name, item in space.items():
            if isinstance(item, list) and not item:
                raise InputError(f"{name} has no values to choose from.")
            for choice in values_of(item):
                Recipe(**{str(name): choice})
        return space

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.preset not in PRESETS:
            raise unknown("preset", self.preset, PRESETS)
        for preset, name in ((preset, name) for preset, parts in PRESETS.items() for name in parts.settings):
            if preset != self.preset and getattr(self, name) != StudySpec.model_fields[name].default:
                raise InputError(f'The setting {name} belongs to the preset "{preset}".')
        if self.leave_site_out and not self.site_column:
            raise InputError("--leave-site-out needs the column with the sites. Name it with --site-column.")
        if self.leave_site_out and (other := (self.fold_column and "fold-column") or (self.repeats > 1 and "repeats")):
            raise InputError(f"With --leave-site-out the sites are the folds, so --{other} has no use. Leave one out.")
        for name in self.rows or ():
            if name in (SEARCHED, SEARCHED_CKB, MAJORITY) or "leaky" in name:
                raise InputError(f"The row name {name!r} is reserved. Choose another.")
        return self

    @property
    def paths(self) -> list[Path]:
        """The data that lies in files."""
        return [one.expanduser().absolute() for one in self.data if isinstance(one, Path)]

    def choices(self, setting: str) -> Iterator[Any]:
        """Every encoder, head or selector that the study's own settings name."""
        yield from (self.encoders or ()) if setting == "encoder" else ()
        yield from (one for recipe in (self.rows or {}).values() if (one := getattr(recipe, setting)) is not None)
        yield from values_of((self.space or {}).get(setting, []))

    def result_settings(self) -> dict[str, Any]:
        """The settings that decide the results. Paths and the cluster do not."""
        apart = {"data", "out", "anonymous", "address", "workers", "workers_per_gpu", "verbose"}
        return {name: getattr(self, name) for name in StudySpec.model_fields if name not in apart}
