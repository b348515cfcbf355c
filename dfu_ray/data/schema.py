"""What a model remembers of how its data was read, so that each new sample is read alike, and by itself."""

from pydantic import BaseModel, ConfigDict

from dfu_ray.data.dataset import Kind


class Variable(BaseModel):
    """A column: a category with its `levels`, or else a measurement."""

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings")

    levels: list[str] | None = None
    #: Whether the model takes it. Any other column only helps to know a training sample again.
    needed: bool = True
    #: Whether new levels are to be expected, as in a long list of codes.
    open: bool = False
    #: The codes that stand for a missing value.
    missing: list[str] = []
    #: A value like -999 is taken for a code if it lies outside this range.
    plausible: tuple[float, float] | None = None


class Schema(BaseModel):
    model_config = ConfigDict(frozen=True)

    kind: Kind
    #: The column that each setting such as `label_column` stood for, and the worksheets.
    roles: dict[str, str] = {}
    #: What each class became that was merged with others.
    merged: dict[str, str] = {}
    features: dict[str, Variable] = {}
    covariates: dict[str, Variable] = {}
    #: The study's covariates. An evaluation gives its results for their subgroups, where the new data has them.
    subgroups: list[str] = []
    unit: str = "celsius"
    min_temperature: float = 18.0
    #: Whether every foot is split by our rule, even if it comes with its angiosomes.
    by_rule: bool = False
