"""Nested cross-validation: recipes on splits, worked out from stored stages.

Every method raises `Pending` with the jobs that it still lacks. So a first run and a replay are the same code.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from dfu_ray.data.folds import OuterFold, Split
from dfu_ray.encoders.features import Features
from dfu_ray.encoders.weights import ImageEncoder
from dfu_ray.errors import unknown
from dfu_ray.fitting.calibration import Calibration, calibrate, decide, log_loss, threshold_for
from dfu_ray.fitting.catalogue import Catalogue
from dfu_ray.fitting.stages import Fit, Packed, Rank
from dfu_ray.jobs import Job, JobInput, each
from dfu_ray.registry import CONSENSUS_OF
from dfu_ray.selectors.consensus import consensus_scores
from dfu_ray.spec import Recipe
from dfu_ray.stats.influence import Design
from dfu_ray.stats.intervals import LEVEL
from dfu_ray.store.records import Record

# A smaller fall in log-loss is not worth another member of an ensemble.
_LEAST_GAIN = 1e-3
#: The covariates' own model: a row by itself, and the second source of any recipe with `covariates`.
COVARIATES_ALONE = Recipe(encoder="covariates", head="logistic")


def named_columns(features: Features, names: Sequence[str]) -> np.ndarray:
    """A category's name stands for all its levels."""
    owners = [features.categories.get(name, name) for name in features.names]
    for name in sorted(set(names) - {*features.names, *owners}):
        raise unknown("column", name, features.names)
    return np.flatnonzero(np.isin(features.names, names) | np.isin(owners, names))


@dataclass(frozen=True)
class Outcome:
    """Recipes fitted on an outer fold's training samples, whose calibrated probabilities are averaged."""

    recipes: Sequence[Recipe]
    fits: list[Record]
    #: Each recipe's, for the held-out samples.
    logits: list[np.ndarray]
    calibrations: list[Calibration]
    positive: int | None
    threshold: float | None

    @property
    def p(self) -> np.ndarray:
        """The probabilities of the held-out samples."""
        return self.mean_of(self.logits)

    def mean_of(self, logits: Sequence[np.ndarray]) -> np.ndarray:
        return np.mean([calibrated(own) for calibrated, own in zip(self.calibrations, logits, strict=True)], axis=0)

    @property
    def is_balanced(self) -> bool:
        return any(recipe.is_balanced for recipe in self.recipes)

    @property
    def predicted(self) -> np.ndarray:
        return decide(self.p, self.positive, self.threshold)


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """Labelled features, and a way to fetch a job's result. Recipes hold the catalogue's labels."""

    fetch: Callable[[Job], Record]
    #: By the label of an encoder, or of a trunk.
    features: Callable[[Any], Features]
    y: np.ndarray
    groups: np.ndarray
    catalogue: Catalogue
    seed: int
    positive: int | None = None
    sensitivity: float | None = None
    networks: Mapping[str, ImageEncoder] = field(default_factory=dict)
    #: The workers' device and number format.
    precision: str = ""

    def but(self, **changes: Any) -> CrossValidation:
        return replace(self, **changes)

    def tuned(self, recipe: Recipe, split: Split) -> Record:
        from dfu_ray.fitting.finetune import Finetune

        encoder, schedule = self.catalogue.encoders[recipe.encoder], (recipe.finetune_epochs, recipe.finetune_lr)
        stage = Finetune(
            self.networks[encoder.label], recipe.finetune, *schedule, split, self.y[split.train], self.seed
        )
        return self.fetch(stage.job(self.features(encoder.trunk(recipe.finetune).label)))

    def inputs(self, recipe: Recipe, split: Split) -> Features:
        """Every sample's features. They depend on the split only if the recipe tunes its encoder."""
        if recipe.finetune:
            return Features.of_tokens(str(recipe.encoder), self.tuned(recipe, split).arrays["embeddings"])
        return self.features(recipe.encoder)

    def _packed(self, label: str, recipe: Recipe) -> Packed:
        return Packed.of(self.catalogue.configured(label, recipe.settings_of(label), self.seed))

    def _rank(self, selector: str, recipe: Recipe, columns: np.ndarray, split: Split) -> Record:
        stage = Rank(self._packed(selector, recipe), columns, split, self.y[split.train], self.seed)
        return self.fetch(stage.job(self.inputs(recipe, split)))

    def _cut(self, selector: str, ranking: Record, **cut: Any) -> np.ndarray:
        given = {name: value for name, value in cut.items() if value is not None}
        return self.catalogue.configured(selector, given, self.seed).estimator.cut(ranking.arrays)

    def candidates(self, recipe: Recipe, split: Split) -> np.ndarray:
        """The columns that the selector gets: the recipe's, less those that pruning drops.

        A category's level that no training sample has is left out, as if the category had been encoded in the fold.
        """
        features = self.features(recipe.encoder)
        columns = named_columns(features, recipe.columns) if recipe.columns else np.arange(len(features.names))
        if features.categories:
            is_level = np.isin(features.names, list(features.categories))[columns]
            seen = (features.values[np.ix_(split.train, columns[is_level])] == 1).any(axis=0)
            columns = np.setdiff1d(columns, columns[is_level][~seen])
        if recipe.prune is None:
            return columns
        return columns[
            self._cut("correlation", self._rank("correlation", recipe, columns, split), threshold=recipe.prune)
        ]

    def ranking(self, recipe: Recipe, split: Split) -> Record:
        """The selector's result on the candidates. It depends on neither the cut nor the head."""
        columns = self.candidates(recipe, split)
        if recipe.selector != "consensus":
            return self._rank(recipe.selector, recipe, columns, split)
        rankings = each(lambda member: self._rank(member, recipe, columns, split), CONSENSUS_OF)
        return Record({"scores": consensus_scores([ranking.arrays["scores"] for ranking in rankings])})

    def columns(self, recipe: Recipe, split: Split) -> np.ndarray:
        """The columns that the head, or a transformer before it, gets."""
        columns, selector = self.candidates(recipe, split), recipe.selector
        if selector == "none" or self.catalogue.transforms(selector):
            return columns
        ranking = self.ranking(recipe, split)
        if not self.catalogue.ranks(selector):
            return columns[ranking.arrays["kept"]]
        return columns[self._cut(selector, ranking, threshold=recipe.threshold, top_k=recipe.top_k)]

    def _fit_stage(self, recipe: Recipe, split: Split) -> Fit:
        features, columns = self.inputs(recipe, split), self.columns(recipe, split)
        return Fit(
            head := self._packed(recipe.head, recipe),
            columns,
            split,
            self.y[split.train],
            self.seed,
            features.tokens[columns],
            recipe.scale,
            recipe.smote,
            self._packed(recipe.selector, recipe) if self.catalogue.transforms(recipe.selector) else None,
            self.precision
            if head.device == "gpu" or hasattr(self.catalogue.prototype(recipe.head), "bfloat16")
            else "",
        )

    def fit(self, recipe: Recipe, split: Split) -> Record:
        return self.fetch(self._fit_stage(recipe, split).job(self.inputs(recipe, split)))

    def logits(self, recipe: Recipe, split: Split) -> np.ndarray:
        """Of the samples that the split scores; with `covariates`, theirs stand beside the head's."""
        fits = each(lambda one: self.fit(one, split), [recipe, *[COVARIATES_ALONE] * recipe.covariates])
        return np.hstack([fit.arrays["logits"][split.is_scored] for fit in fits])

    def logits_of(self, recipe: Recipe, split: Split, x: np.ndarray) -> np.ndarray:
        """The head's logits for made-up samples `x`, from the model of the split's training samples."""
        known, count = self.inputs(recipe, split), len(split.train)
        features = replace(known, values=np.vstack([known.values[split.train], x]))
        stage = replace(self._fit_stage(recipe, split), split=Split(np.arange(count), count + np.arange(len(x))))
        return self.fetch(replace(stage.job(features), inputs=(JobInput(lambda: features.values),))).arrays["logits"]

    def _held_out(self, recipe: Recipe, splits: Sequence[Split]) -> tuple[Calibration, np.ndarray, np.ndarray]:
        """The calibration that the splits' held-out samples give, their logits, and their classes."""
        logits = np.vstack(each(lambda split: self.logits(recipe, split), splits))
        y = self.y[np.concatenate([split.test for split in splits])]
        return calibrate(logits, y, recipe.calibration != "temperature", 1 + recipe.covariates), logits, y

    def score(self, recipe: Recipe, splits: Sequence[Split]) -> float:
        """What a search minimises: the calibrated log-loss, which is steadier than accuracy on small folds."""
        calibration, logits, y = self._held_out(recipe, splits)
        return log_loss(calibration(logits), y)

    def ensemble(self, recipes: Sequence[Recipe], splits: Sequence[Split], most: int) -> list[Recipe]:
        """The best recipe; then, one at a time and while the score improves, the one that adds most to their mean."""
        held_out = [self._held_out(recipe, splits) for recipe in recipes]
        left = {at: calibration(logits) for at, (calibration, logits, _) in enumerate(held_out)}
        chosen: list[Recipe] = []
        y, total, best = held_out[0][2], np.zeros(()), np.inf
        while left and len(chosen) < most:
            score, at = min((log_loss((total + p) / (len(chosen) + 1), y), at) for at, p in left.items())
            if score > best - _LEAST_GAIN:
                break
            total, best = total + left.pop(at), score
            chosen.append(recipes[at])
        return chosen

    def beats(self, recipes: Sequence[Recipe], start: Recipe, splits: Sequence[Split], tried: int) -> bool:
        """Whether their mean has a lower log-loss than `start`, by more than the luckiest of `tried` would have."""
        samples = np.concatenate([split.test for split in splits])
        held_out = (self._held_out(recipe, splits) for recipe in (start, *recipes))
        first, *others = (calibration(logits)[np.arange(len(y)), y].clip(1e-15) for calibration, logits, y in held_out)
        gains = np.log(np.mean(others, axis=0) / first)
        error = np.sqrt(Design(self.groups[samples]).of_mean(gains).variance)
        return bool(gains.mean() > ndtri(1 - (1 - LEVEL) / tried) * error)

    def outcome(self, recipes: Sequence[Recipe], fold: OuterFold) -> Outcome:
        sources = [*recipes, *[COVARIATES_ALONE] * any(recipe.covariates for recipe in recipes)]
        fits = each(lambda recipe: each(lambda split: self.fit(recipe, split), [fold.split, *fold.inner])[0], sources)
        outer = [self.logits(recipe, fold.split) for recipe in recipes] if len(fold.split.test) else []
        calibrations, ps = [], []
        for recipe in recipes:
            calibration, logits, y = self._held_out(recipe, fold.inner)
            calibrations.append(calibration.balanced(y) if recipe.calibration == "balanced" else calibration)
            ps.append(calibrations[-1](logits))
        threshold = None
        if self.sensitivity and self.positive is not None:
            threshold = threshold_for(self.sensitivity, np.mean(ps, axis=0)[y == self.positive, self.positive])
        return Outcome(recipes, fits[: len(recipes)], outer, calibrations, self.positive, threshold)
