"""Find which model really works on diabetic-foot photographs and thermograms."""

from importlib import import_module
from typing import Any

__version__ = "0.4.0"

# Imported on first use: torch and Ray take seconds, and `--help` needs neither.
_HOMES = {
    "CKBClassifier": "heads.ckb",
    "Head": "heads.base",
    "RankingSelector": "selectors.base",
    "MLPClassifier": "heads.mlp",
    "ConcreteDropoutSelector": "selectors.concrete",
    "ConsensusSelector": "selectors.consensus",
    "CorrelationSelector": "selectors.correlation",
    "ForestSelector": "selectors.forest",
    "LassoSelector": "selectors.lasso",
    "VariationalDropoutSelector": "selectors.variational",
    "InputError": "errors",
    "Model": "model.model",
    "Range": "spec",
    "Recipe": "spec",
    "Study": "study",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dfu_ray' has no attribute {name!r}")
    return getattr(import_module(f"dfu_ray.{_HOMES[name]}"), name)
