"""Typed recipes and studies. Imports no torch, so that `--help` and mistakes answer at once."""

from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator, model_validator

from dfu_ray.errors import InputError, unknown

HEADS = {
    "ckb": "dfu_ray.heads.ckb:CKBClassifier",
    "mlp": "dfu_ray.heads.mlp:MLPClassifier",
    "logistic": "dfu_ray.heads.logistic:LogisticClassifier",
    "svm": "dfu_ray.heads.svm:SVMClassifier",
}
SELECTORS = {
    "correlation": "dfu_ray.selectors.correlation:CorrelationSelector",
    "lasso": "dfu_ray.selectors.lasso:LassoSelector",
    "forest": "dfu_ray.selectors.forest:ForestSelector",
    "concrete": "dfu_ray.selectors.concrete:ConcreteDropoutSelector",
    "variational": "dfu_ray.selectors.variational:VariationalDropoutSelector",
    "consensus": "dfu_ray.selectors.consensus:ConsensusSelector",
}
CONSENSUS_OF = ("lasso", "forest", "concrete", "variational")

SEARCHED = "searched"
MAJORITY = "majority class"

Value = bool | int | float | str | None
Share = Annotated[float, Field(gt=0, le=1)]


def estimator_class(name: str) -> Any:
    """The class of the head or selector registered as `name`."""
    return resolve_name((HEADS | SELECTORS)[name])


def _as_list(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value


Names = Annotated[tuple[str, ...], BeforeValidator(_as_list)]


def _dotted(table: Mapping[str, Any]) -> dict[str, Any]:
    """`{"ckb": {"bank_size": 8}}`, which is how TOML reads `ckb.bank_size = 8`, as `{"ckb.bank_size": 8}`."""
    flat: dict[str, Any] = {}
    for name, value in table.items():
        if name in HEADS | SELECTORS and isinstance(value, Mapping):
            flat |= {f"{name}.{inner}": item for inner, item in value.items()}
        else:
            flat[name] = value
    return flat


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
    """An encoder, a selector and a head, with their settings.

    >>> Recipe(head="ckb", selector="lasso", top_k=10, settings={"ckb.bank_size": 16}).settings_of("ckb")
    {'bank_size': 16}
    """

    encoder: str | None = None
    finetune: int = Field(default=0, ge=0)
    finetune_epochs: int = Field(default=5, ge=1)
    finetune_lr: float = Field(default=1e-4, gt=0)
    columns: Names | None = None
    prune: Share | None = None
    scale: bool = True
    selector: str = "none"
    threshold: Share | None = None
    top_k: int | None = Field(default=None, ge=1)
    smote: bool = False
    head: str = "ckb"
    calibration: Literal["temperature", "offsets", "balanced"] = "offsets"
    settings: dict[str, Value] = {}

    def __init__(self, /, **given: Any) -> None:
        given = _dotted(given)
        dotted = {name: given.pop(name) for name in list(given) if "." in name}
        super().__init__(**given | {"settings": _dotted(given.get("settings", {})) | dotted})

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        if self.head not in HEADS:
            raise unknown("head", self.head, HEADS)
        if self.selector not in ("none", *SELECTORS):
            raise unknown("selector", self.selector, ("none", *SELECTORS))
        for name in self.settings:
            if (owner := name.partition(".")[0]) not in HEADS | SELECTORS:
                raise unknown("head or selector", owner, HEADS | SELECTORS)
        return self

    @property
    def estimators(self) -> set[str]:
        """The head and the selectors that this recipe fits."""
        members = CONSENSUS_OF if self.selector == "consensus" else ()
        return {self.head, self.selector, *members} - {"none"}

    @property
    def is_balanced(self) -> bool:
        """Whether its probabilities are those for equally common classes."""
        return self.smote if self.calibration == "temperature" else self.calibration == "balanced"

    def settings_of(self, estimator: str) -> dict[str, Value]:
        prefix = f"{estimator}."
        return {name.removeprefix(prefix): value for name, value in self.settings.items() if name.startswith(prefix)}

    def describe(self) -> str:
        """The recipe in one line of text."""
        cut = f"top {self.top_k}" if self.top_k else f"threshold {self.threshold:.3g}" if self.threshold else ""
        settings = ", ".join(
            f"{name} {value:.3g}" if isinstance(value, float) else f"{name} {value}"
            for name, value in self.settings_of(self.head).items()
        )
        steps = [
            self.encoder,
            self.finetune and f"tune the last {self.finetune} block(s)",
            self.prune and f"prune at {self.prune:.3g}",
            self.selector != "none" and f"{self.selector} {cut}".strip(),
            self.smote and "SMOTE",
            f"{self.head} ({settings})" if settings else self.head,
        ]
        return " > ".join(step for step in steps if step)


class Range(Spec):
    """The numbers from `low` to `high`; whole ones if both ends are `int`.

    With `when`, the setting is searched only in trials whose earlier settings have those values.
    """

    low: int | float
    high: int | float
    log: bool = False
    when: Annotated[dict[str, Value], BeforeValidator(_dotted)] = {}

    def __init__(self, /, low: float | None = None, high: float | None = None, **settings: Any) -> None:
        super().__init__(low=low, high=high, **settings)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low > self.high or (self.log and self.low <= 0):
            raise InputError("A range needs low <= high, and low > 0 if it is logarithmic.")
        return self


Space = dict[str, Range | list[Value] | Value]


class Reading(Spec):
    """How to read the data. Each setting is recognised from the data when it is left out."""

    classes: Names | None = None
    positive: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    sample_column: str | None = None
    fold_column: str | None = None
    group_by: str | None = None
    covariates: Names | None = None
    unit: Literal["celsius", "fahrenheit", "kelvin"] = "celsius"
    min_temperature: float = 18.0
    regions: Literal["auto", "rule"] = "auto"


class StudySpec(Reading):
    """A dataset, the fixed recipes to compare on it, and a search space. `docs/studies.md` explains each setting."""

    data: tuple[Path, ...] = ()
    out: Path | None = None
    preset: Literal["ckb_search", "ckb_tables", "thermogram_ranking"] = "ckb_search"
    protocol: Literal["in-fold", "paper"] = "in-fold"
    encoders: Names | None = Field(default=None, min_length=1)
    moco: Path | None = None
    rows: dict[str, Recipe] | None = None
    baseline: str | None = None
    space: Space | None = None
    trials: int = Field(default=24, ge=0, le=100_000)
    ensemble: int = Field(default=4, ge=1)
    round_size: int = Field(default=6, ge=1)
    folds: int = Field(default=5, ge=2)
    inner_folds: int = Field(default=3, ge=2)
    seed: int = Field(default=0, ge=0, lt=2**31)
    sensitivity: Share | None = None
    prevalence: float | None = Field(default=None, gt=0, lt=1)
    anonymous: bool = False
    address: str | None = None
    workers: int | None = Field(default=None, ge=1)
    workers_per_gpu: int = Field(default=1, ge=1, le=100)
    verbose: bool = False

    @field_validator("data", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str | Path) else value or ()

    @field_validator("space", mode="before")
    @classmethod
    def _flat_space(cls, value: Any) -> Any:
        if not isinstance(value, Mapping):
            return value
        space = {name: Range(**item) if isinstance(item, Mapping) else item for name, item in _dotted(value).items()}
        if empty := [name for name, item in space.items() if item == []]:
            raise InputError(f"{empty[0]} has no values to choose from.")
        return space

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.protocol == "paper" and self.preset != "thermogram_ranking":
            raise InputError('protocol = "paper" belongs to the preset "thermogram_ranking".')
        for name, recipe in (self.rows or {}).items():
            if name in (SEARCHED, MAJORITY) or "leaky" in name:
                raise InputError(f"The row name {name!r} is reserved. Choose another.")
            if "covariates" in (recipe.encoder or "").split("+") and "covariates" not in name:
                raise InputError(f"The row {name!r} uses covariates, so its name must hold the word 'covariates'.")
        return self

    def result_settings(self) -> dict[str, Any]:
        """The settings that decide the results, as JSON. Paths and the cluster do not."""
        return self.model_dump(
            mode="json", exclude={"data", "out", "anonymous", "address", "workers", "workers_per_gpu", "verbose"}
        )
