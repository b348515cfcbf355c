"""The heads, selectors and presets that have a name. Only this module knows the papers."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

HEADS = {
    "ckb": "dfu_ray.heads.ckb:CKBClassifier",
    "mlp": "dfu_ray.heads.mlp:MLPClassifier",
    "logistic": "dfu_ray.heads.logistic:LogisticClassifier",
    "svm": "dfu_ray.heads.svm:SVMClassifier",
    "ordinal": "dfu_ray.heads.ordinal:OrdinalClassifier",
    "boosting": "dfu_ray.heads.boosting:BoostingClassifier",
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


@dataclass(frozen=True)
class Preset:
    """Where a ready-made study's parts are. `plan` gives a `study.plan.Plan`, and `report` its own report sections."""

    plan: str
    report: str | None = None
    #: The study settings that only this preset uses.
    settings: tuple[str, ...] = ()


DEFAULT_PRESET = "ckb_search"
PRESETS = {
    "ckb_search": Preset("dfu_ray.papers.ckb.search:plan"),
    "ckb_tables": Preset("dfu_ray.papers.ckb.plan:plan", "dfu_ray.papers.ckb.tables:sections", ("moco",)),
    "thermogram_ranking": Preset(
        "dfu_ray.papers.thermogram.plan:plan", "dfu_ray.papers.thermogram.report:sections", ("protocol",)
    ),
}
#: The table that stands for a task on the common page of a study with several.
TASK_TABLE = "dfu_ray.papers.ckb.tables:paper_table"


def estimator_class(name: str) -> Any:
    """The class of the head or selector registered as `name`."""
    return resolve_name((HEADS | SELECTORS)[name])


def registered_name(estimator: object) -> str | None:
    """The name of an estimator's own class, if that is one of ours."""
    path = f"{type(estimator).__module__}:{type(estimator).__qualname__}"
    return next((name for name, known in (HEADS | SELECTORS).items() if known == path), None)
