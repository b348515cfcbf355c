"""A study's encoders, heads and selectors, each under a label of its own.

Users give names, class paths and objects. Past this point a recipe holds only labels, so it can be drawn by Optuna,
stored and shown, and nothing takes a name apart again.
"""

import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pkgutil import resolve_name
from typing import Any

from sklearn.base import BaseEstimator, clone

from dfu_ray.encoders.encoder import Encoders
from dfu_ray.errors import InputError, unknown
from dfu_ray.fitting import foreign
from dfu_ray.heads.base import Head
from dfu_ray.jobs import Device, by_value
from dfu_ray.registry import CONSENSUS_OF, HEADS, SELECTORS, estimator_class, registered_name
from dfu_ray.selectors.base import RankingSelector
from dfu_ray.spec import Range, Recipe, Space, StudySpec, is_class_path, values_of
from dfu_ray.store.fingerprint import fingerprint

_ROLES = ("head", "selector")
# The cut is the recipe's; the others come from the study and the encoder.
_NOT_SETTINGS = {"threshold", "top_k", "random_state", "tokens"}


def estimator_of(choice: Any) -> Any:
    """A fresh estimator for a name, a class path, a class or an object."""
    try:
        if isinstance(choice, str):
            choice = estimator_class(choice) if choice in HEADS | SELECTORS else resolve_name(choice)
        return clone(choice() if inspect.isclass(choice) else choice)
    except (ImportError, AttributeError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{choice!r} cannot be used as a scikit-learn estimator: {error}") from None


@dataclass(frozen=True, eq=False)
class Configured:
    """An unfitted estimator with its settings."""

    estimator: Any

    @cached_property
    def key(self) -> str:
        return fingerprint([type(self.estimator), self.estimator.get_params(deep=False)])

    @cached_property
    def device(self) -> Device:
        """The GPU, for an estimator with a `device` that may be one, as our neural heads have."""
        devices = (
            str(one) for name, one in self.estimator.get_params().items() if name.rpartition("__")[2] == "device"
        )
        return "gpu" if any(one.startswith(("auto", "cuda", "gpu")) for one in devices) else "cpu"

    @cached_property
    def packed(self) -> bytes:
        return by_value(self.estimator, type(self.estimator).__name__)


def _shown(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else " ".join(str(value).split())


class Catalogue:
    def __init__(self, spec: StudySpec) -> None:
        self.encoders = Encoders(spec.choices("encoder"))
        self._given: list[tuple[Any, str]] = []
        self._estimators: dict[str, Any] = {}
        self._configured: dict[tuple[str, int, str], Configured] = {}

    def _label(self, role: str, choice: Any) -> str:
        if isinstance(choice, str) and not is_class_path(choice):
            if choice not in (known := [*(HEADS if role == "head" else ("none", *SELECTORS)), *self._estimators]):
                raise unknown(role, choice, known)
            return choice
        if label := next(
            (label for given, label in self._given if given is choice or (isinstance(choice, str) and given == choice)),
            None,
        ):
            return label
        estimator = estimator_of(choice)
        _check_role(role, estimator)
        name = type(estimator).__name__.lstrip("_")
        name = name[0].upper() + name[1:]
        label = next(one for at in count(1) if (one := f"{name} {at}" if at > 1 else name) not in self._estimators)
        self._given.append((choice, label))
        self._estimators[label] = estimator
        return label

    def prototype(self, label: str) -> Any:
        if label not in self._estimators:
            self._estimators[label] = estimator_of(label)
        return self._estimators[label]

    def _owners(self, owner: str, present: Mapping[str, list[str]]) -> list[str]:
        """The labels that a setting's prefix stands for: a label, a role, one of our names, a class or a class path."""
        name = owner.replace(":", ".").rpartition(".")[2].casefold()
        found = [
            label
            for role, labels in present.items()
            for label in labels
            if label != "none"
            and name
            in (
                role,
                label.casefold(),
                type(self.prototype(label)).__name__.casefold(),
                registered_name(self.prototype(label)),
            )
        ]
        if not found and owner not in HEADS | SELECTORS:
            raise unknown("head or selector", owner, {*HEADS, *SELECTORS, *self._estimators})
        return found or [owner]

    def _setting_names(self, name: str, present: Mapping[str, list[str]]) -> list[str]:
        if "." not in name:
            return [name]
        owner, _, setting = name.rpartition(".")
        known = {label: self.settings_known(label) for label in self._owners(owner, present)}
        if not (names := [f"{label}.{setting}" for label, settings in known.items() if setting in settings]):
            raise unknown(
                "setting", name, [*(f"{owner}.{one}" for own in known.values() for one in own), "threshold", "top_k"]
            )
        return names

    def settings_known(self, label: str) -> list[str]:
        settings = () if label == "consensus" else self.prototype(label).get_params()
        return sorted(
            set(settings) - (_NOT_SETTINGS if isinstance(self.prototype(label), Head | RankingSelector) else set())
        )

    def labelled_space(self, space: Space) -> Space:
        """The same space, with labels for its encoders, heads and selectors, and in the names of their settings."""

        def relabel(name: str, choice: Any) -> Any:
            return (
                self.encoders[choice].label
                if name == "encoder"
                else self._label(name, choice)
                if name in _ROLES
                else choice
            )

        space = {
            name: list(dict.fromkeys(relabel(name, one) for one in item))
            if name in ("encoder", *_ROLES) and isinstance(item, list)
            else relabel(name, item)
            for name, item in space.items()
        }
        present = {role: values_of(space.get(role, Recipe.model_fields[role].default)) for role in _ROLES}
        labelled: Space = {}
        for name, item in space.items():
            if isinstance(item, Range):
                when = {
                    new: relabel(old, one)
                    for old, one in item.when.items()
                    for new in self._setting_names(old, present)
                }
                item = item.but(when=when)
            labelled |= dict.fromkeys(self._setting_names(name, present), item)
        return labelled

    def labelled(self, recipe: Recipe) -> Recipe:
        space = self.labelled_space({name: [value] for name, value in recipe.flat().items()})
        return Recipe(**{name: value for name, (value,) in space.items()})

    def configured(self, label: str, settings: Mapping[str, Any], seed: int = 0) -> Configured:
        """With `settings`, and with `seed` wherever it has a `random_state` that is not set."""
        plain = all(one is None or isinstance(one, str | int | float) for one in settings.values())
        if (key := (label, seed, repr(settings) if plain else fingerprint(settings))) not in self._configured:
            estimator = clone(self.prototype(label)).set_params(**settings)
            unset = [
                name for name, one in estimator.get_params().items() if name.endswith("random_state") and one is None
            ]
            self._configured[key] = Configured(estimator.set_params(**dict.fromkeys(unset, seed)))
        return self._configured[key]

    def check_settings(self, label: str, settings: Mapping[str, Any]) -> None:
        configured = self.configured(label, settings)
        try:
            if getattr(configured.estimator, "_parameter_constraints", None):
                configured.estimator._validate_params()
        except (ValueError, TypeError) as error:
            raise InputError(f"{', '.join(f'{label}.{name}' for name in settings) or label}: {error}") from None
        _ = configured.packed

    def ranks(self, selector: str) -> bool:
        """Whether a selector has our cut, by `threshold` or `top_k`."""
        return selector in SELECTORS or (selector != "none" and isinstance(self.prototype(selector), RankingSelector))

    def transforms(self, selector: str) -> bool:
        """Whether it makes new features, as PCA does, and so cannot be reduced to a choice of columns."""
        return selector not in ("none", *SELECTORS) and not hasattr(self.prototype(selector), "get_support")

    def why_not_exportable(self, recipe: Recipe) -> str | None:
        if recipe.encoder and any(callable(part.origin) for part in self.encoders[recipe.encoder].parts):
            return f"the encoder {recipe.encoder} is your own function"
        for label in (recipe.head, *[recipe.selector] * self.transforms(recipe.selector)):
            if label not in HEADS and not registered_name(self.prototype(label)):
                try:
                    foreign.dump(self.configured(label, recipe.settings_of(label)).estimator)
                except ValueError as error:
                    return f"{label} cannot be stored: {error}"
        return None

    def _step(self, label: str, recipe: Recipe, cut: str = "") -> str:
        own = self.prototype(label).get_params(deep=False) if label not in HEADS | SELECTORS else {}
        usual = inspect.signature(type(self.prototype(label))).parameters if own else {}
        changed = {
            name: one for name, one in own.items() if name not in usual or repr(one) != repr(usual[name].default)
        }
        settings = {name: _shown(value) for name, value in (changed | recipe.settings_of(label)).items()}
        for member in CONSENSUS_OF if label == "consensus" else ():
            settings |= {f"{member}.{name}": _shown(value) for name, value in recipe.settings_of(member).items()}
        listed = ", ".join(f"{name} {value}" for name, value in settings.items())
        return " ".join(filter(None, [label, cut, listed and f"({listed})"]))

    def _steps(self, recipe: Recipe) -> Iterator[str]:
        yield str(recipe.encoder)
        if recipe.finetune:
            yield f"fine-tune (blocks {recipe.finetune}, epochs {recipe.finetune_epochs}, lr {recipe.finetune_lr:g})"
        if recipe.columns:
            yield f"only {', '.join(recipe.columns)}"
        if recipe.prune:
            yield f"prune at {recipe.prune:g}"
        if recipe.selector != "none":
            cuts = [recipe.threshold and f"threshold {recipe.threshold:g}", recipe.top_k and f"top {recipe.top_k}"]
            yield self._step(recipe.selector, recipe, ", ".join(cut for cut in cuts if cut))
        yield "scale" if recipe.scale else "no scaling"
        if recipe.smote:
            yield "SMOTE"
        yield self._step(recipe.head, recipe)
        if recipe.covariates:
            yield "weighed with logistic regression on the covariates"
        yield f"calibration {recipe.calibration}"

    def describe(self, *recipes: Recipe) -> str:
        """A recipe in one line of text, with every setting that it has; or the mean of several."""
        each = "; ".join(" > ".join(self._steps(recipe)) for recipe in recipes)
        return f"the mean of: {each}" if len(recipes) > 1 else each


def _check_role(role: str, estimator: Any) -> None:
    name = type(estimator).__name__
    if role == "selector" and not hasattr(estimator, "transform"):
        raise InputError(f"{name} is neither a selector nor a transformer.")
    kind = estimator.__sklearn_tags__().estimator_type if isinstance(estimator, BaseEstimator) else None
    if role == "head" and (kind not in ("classifier", None) or not hasattr(estimator, "predict")):
        raise InputError(f"{name} is not a classifier.")
