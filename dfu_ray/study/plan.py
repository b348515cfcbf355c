"""What a study will fit, checked before Ray starts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from dfu_ray.data import limits
from dfu_ray.data.dataset import Dataset
from dfu_ray.encoders.features import PLAIN, parts_of
from dfu_ray.encoders.names import trunk_name
from dfu_ray.encoders.table import check_suits, image_encoders
from dfu_ray.errors import InputError, unknown
from dfu_ray.spec import SEARCHED, Range, Recipe, Space, StudySpec, Value, estimator_class
from dfu_ray.study.space import SearchPlan, extremes, first_trials, values_of

if TYPE_CHECKING:
    from dfu_ray.encoders.weights import ImageEncoder
    from dfu_ray.study.work import Work


@dataclass(frozen=True)
class Plan:
    """A preset's rows and searches. `families` groups rows for the figures; by default a row's family is its head."""

    encoders: list[str]
    rows: dict[str, Recipe]
    searches: dict[str, SearchPlan]
    families: dict[str, str] = field(default_factory=dict)
    #: Encoders that only the search gets, unless the user names the encoders.
    stronger: list[str] = field(default_factory=list)
    #: Settings that are known to do well, from which the search starts.
    known: dict[str, Value] = field(default_factory=dict)
    #: Rows that stay in the table without figures, and why.
    unavailable: dict[str, str] = field(default_factory=dict)
    #: The order of the rows in tables, if not that of `rows`.
    order: list[str] = field(default_factory=list)
    #: The preset's own steps, after the rows are scored.
    extend: Callable[["Work"], None] | None = None

    def recipes(self) -> Iterator[Recipe]:
        yield from self.rows.values()
        for search in self.searches.values():
            yield from extremes(search.space)

    def tuned(self) -> Iterator[tuple[str, int]]:
        """Each encoder that may be fine-tuned, with each number of blocks."""
        yield from ((str(recipe.encoder), recipe.finetune) for recipe in self.rows.values() if recipe.finetune)
        for space in (search.space for search in self.searches.values()):
            counts = [Recipe(finetune=count).finetune for count in values_of(space.get("finetune", 0))]
            every = range(counts[0], counts[1] + 1) if isinstance(space.get("finetune"), Range) else counts
            yield from ((str(encoder), count) for encoder in values_of(space["encoder"]) for count in every if count)

    def encoder_parts(self) -> list[str]:
        return list(dict.fromkeys(part for one in self.recipes() if one.encoder for part in parts_of(one.encoder)))


def with_user_choices(plan: Plan, spec: StudySpec) -> Plan:
    """The preset's plan with the study's own rows and space, and an encoder for every recipe."""
    rows, searches = plan.rows, dict(plan.searches)
    if spec.rows is not None:
        rows = {name: recipe.but(encoder=recipe.encoder or plan.encoders[0]) for name, recipe in spec.rows.items()}
        plan = replace(plan, unavailable={}, order=[])
    if spec.space is not None:
        searches[SEARCHED] = SearchPlan(spec.space)
    for name, search in searches.items():
        stronger = [] if spec.encoders or "finetune" in search.space else plan.stronger
        space: Space = {"encoder": [*stronger, *plan.encoders], **search.space}
        starts = search.starts or first_trials(space, plan.known if name == SEARCHED else {})
        searches[name] = replace(search, space=space, starts=starts)
    return replace(plan, rows=rows, searches=searches if spec.trials else {})


def _check_settings(recipe: Recipe) -> None:
    for name, value in recipe.settings.items():
        owner, _, setting = name.partition(".")
        estimator = estimator_class(owner)()
        # The cut is the recipe's; the others come from the study and the encoder.
        known = estimator.get_params().keys() - {"threshold", "top_k", "random_state", "tokens"}
        if setting not in known or owner == "consensus":
            raise unknown(
                "setting",
                name,
                [f"{owner}.{one}" for one in sorted(known) if owner != "consensus"] + ["threshold", "top_k"],
            )
        try:
            estimator.set_params(**{setting: value})._validate_params()
        except ValueError as error:
            raise InputError(f"{name}: {error}") from None


def check(plan: Plan, spec: StudySpec, data: Dataset) -> dict[str, "ImageEncoder"]:
    """Refuse a plan that cannot run. Returns its image encoders, with their weights at hand."""
    if not plan.rows and not plan.searches:
        raise InputError("The study has no rows and no trials. Give it some of either.")
    if spec.baseline and spec.baseline not in plan.rows:
        raise unknown("baseline row", spec.baseline, plan.rows)
    if (spec.sensitivity or spec.prevalence) and len(data.classes) != 2:
        raise InputError("A sensitivity or a prevalence needs two classes. Choose two with --classes.")
    for name in plan.encoder_parts():
        check_suits(name, data)
    for recipe in plan.recipes():
        _check_settings(recipe)
        if recipe.columns and recipe.encoder in PLAIN:
            names = PLAIN[recipe.encoder][1](data, spec.min_temperature).columns
            for column in set(recipe.columns) - set(names):
                raise unknown("column", column, names)
    for encoder, _ in plan.tuned():
        if encoder in PLAIN:
            raise InputError(f"finetune needs a timm model as the encoder, not {encoder!r}.")
        limits.within(len(data), limits.TUNED_PICTURES, "pictures to fine-tune on", "The data")
    return image_encoders([*plan.encoder_parts(), *(trunk_name(*tuned) for tuned in plan.tuned())])
