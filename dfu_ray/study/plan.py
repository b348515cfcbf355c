"""What a study will fit, checked before Ray starts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pkgutil import resolve_name
from typing import Any

from dfu_ray.data import limits
from dfu_ray.data.dataset import Dataset
from dfu_ray.data.read import schema_of
from dfu_ray.encoders.encoder import Part
from dfu_ray.errors import InputError, unknown
from dfu_ray.fitting.catalogue import Catalogue
from dfu_ray.fitting.cross_validation import COVARIATES_ALONE, named_columns
from dfu_ray.registry import PRESETS, registered_name
from dfu_ray.search.effects import QUESTIONS, Contrast, contrasts
from dfu_ray.search.space import SearchPlan, choices_of, extremes
from dfu_ray.search.starts import Origin
from dfu_ray.search.unused import refuse_unused
from dfu_ray.spec import MAJORITY, SEARCHED, Range, Recipe, Space, StudySpec, values_of
from dfu_ray.store.results import as_cell
from dfu_ray.study.run import Run


@dataclass(frozen=True)
class Request:
    """What a preset makes its plan from."""

    spec: StudySpec
    data: Dataset
    catalogue: Catalogue
    gpu: bool

    def encoders(self, usual: list[str]) -> list[str]:
        """The labels of the study's encoders, or else of the `usual` ones."""
        return list(dict.fromkeys(self.catalogue.encoders[one].label for one in self.spec.encoders or usual))

    def covariate_rows(self) -> dict[str, Recipe]:
        """What age, sex or the wound's location predict without any picture."""
        names = ", ".join(self.data.covariates)
        return {f"covariates only ({names})": COVARIATES_ALONE} if names else {}


@dataclass(frozen=True)
class Plan:
    """A preset's rows and searches."""

    encoders: list[str]
    rows: dict[str, Recipe]
    searches: dict[str, SearchPlan]
    #: Encoders that only the search gets, unless the user names the encoders.
    stronger: list[str] = field(default_factory=list)
    #: Settings that are known to do well, from which the search starts.
    known: dict[str, Any] = field(default_factory=dict)
    #: Rows that stay in the table without figures, and why.
    unavailable: dict[str, str] = field(default_factory=dict)
    #: The order of the rows in tables, if not that of `rows`.
    order: list[str] = field(default_factory=list)
    #: The preset's own steps, after the rows are scored.
    extend: Callable[[Run], None] | None = None
    baseline: str = MAJORITY
    #: The recipes that show each setting's effect.
    contrasts: list[Contrast] = field(default_factory=list)

    def recipes(self) -> Iterator[Recipe]:
        yield from self.rows.values()
        for search in self.searches.values():
            yield from extremes(search.space)

    def _finetuned(self) -> Iterator[tuple[Any, int]]:
        yield from ((recipe.encoder, recipe.finetune) for recipe in self.rows.values() if recipe.finetune)
        for space in (search.space for search in self.searches.values()):
            counts = [Recipe(finetune=count).finetune for count in values_of(space.get("finetune", 0))]
            every = range(counts[0], counts[1] + 1) if isinstance(space.get("finetune"), Range) else counts
            yield from ((encoder, count) for encoder in values_of(space["encoder"]) for count in every if count)

    def trunks(self, catalogue: Catalogue) -> list[Part]:
        """The frozen part of each encoder that may be fine-tuned, for each number of blocks."""
        return [catalogue.encoders[encoder].trunk(blocks) for encoder, blocks in self._finetuned()]

    def parts(self, catalogue: Catalogue) -> list[Part]:
        encoders = (catalogue.encoders[recipe.encoder] for recipe in self.recipes() if recipe.encoder)
        return list({part.label: part for encoder in encoders for part in encoder.parts}.values())

    def searched_settings(self) -> dict[str, list[Any]]:
        """Every setting of every search, with its choices or the ends of its range."""
        settings: dict[str, list[Any]] = {}
        for name, item in (pair for search in self.searches.values() for pair in search.space.items()):
            settings[name] = list(dict.fromkeys([*settings.get(name, []), *map(as_cell, values_of(item))]))
        return settings


def with_covariates_named(row: str, uses_covariates: bool) -> str:
    return f"{row} with covariates" if uses_covariates and "covariates" not in row else row


def _own_rows(plan: Plan, request: Request) -> Plan:
    catalogue, rows = request.catalogue, {}
    for name, given in (request.spec.rows or {}).items():
        recipe = catalogue.labelled(given.but(encoder=given.encoder or plan.encoders[0]))
        refuse_unused({setting: [value] for setting, value in recipe.flat().items()}, catalogue, f"the row {name!r}")
        shown = with_covariates_named(
            name, (beside := catalogue.encoders[recipe.encoder].uses_covariates) or recipe.covariates
        )
        if given.encoder and beside and shown != name:
            raise InputError(f"The row {name!r} uses covariates, so its name must hold the word 'covariates'.")
        rows[shown] = recipe
    return replace(plan, rows=rows, unavailable={}, order=[])


def _with_searches(plan: Plan, request: Request) -> Plan:
    spec, catalogue, searches, effects = request.spec, request.catalogue, dict(plan.searches), []
    if spec.space is not None:
        searches[SEARCHED] = SearchPlan(own := catalogue.labelled_space(spec.space))
        refuse_unused(own, catalogue, "the space")
    for name, search in searches.items():
        stronger = [] if spec.encoders or "finetune" in search.space else plan.stronger
        space: Space = {"encoder": [*stronger, *plan.encoders], **search.space}
        origin, heads = (
            Origin.of(space, plan.known if name == SEARCHED else {}, plan.encoders[0]),
            choices_of(space, "head"),
        )
        banks = [one for one in heads if name == SEARCHED and registered_name(catalogue.prototype(one)) == "ckb"]
        starts = origin.starts([one for one in heads if one not in banks])
        searches[name] = SearchPlan(space, starts, search.sampler, banks, origin.bank_starts(banks))
        if name == SEARCHED:
            effects = contrasts(origin, QUESTIONS if spec.space is None else list(space), catalogue)
    return replace(plan, searches=searches, contrasts=effects) if spec.trials else replace(plan, searches={})


def _check(plan: Plan, request: Request) -> None:
    spec, data, catalogue = request.spec, request.data, request.catalogue
    if not plan.rows and not plan.searches:
        raise InputError("The study has no rows and no trials. Give it some of either.")
    if (spec.sensitivity or spec.prevalence) and len(data.classes) != 2:
        raise InputError("A sensitivity or a prevalence needs two classes. Choose two with --classes.")
    for part in plan.parts(catalogue):
        part.check_suits(data)
    for recipe in plan.recipes():
        if recipe.covariates:
            catalogue.encoders["covariates"].parts[0].check_suits(data)
        for label in {recipe.head, recipe.selector, *(name.rpartition(".")[0] for name in recipe.settings)} - {"none"}:
            catalogue.check_settings(label, recipe.settings_of(label))
        encoder = catalogue.encoders[recipe.encoder] if recipe.encoder else None
        if recipe.columns and encoder and not any(part.sees_pictures for part in encoder.parts):
            named_columns(encoder.features(data, schema_of(data, spec), {}), recipe.columns)
    if plan.trunks(catalogue):
        limits.within(len(data), limits.TUNED_PICTURES, "pictures to fine-tune on", "The data")


def make_plan(request: Request) -> Plan:
    """The preset's plan with the study's own rows and space, and an encoder for every recipe."""
    spec = request.spec
    plan: Plan = resolve_name(PRESETS[spec.preset].plan)(request)
    plan = _with_searches(plan if spec.rows is None else _own_rows(plan, request), request)
    baseline = spec.baseline or next(iter(plan.rows), MAJORITY)
    if (
        spec.baseline
        and baseline not in plan.rows
        and (baseline := with_covariates_named(baseline, True)) not in plan.rows
    ):
        raise unknown("baseline row", spec.baseline, plan.rows)
    _check(plan, request)
    return replace(plan, baseline=baseline)
