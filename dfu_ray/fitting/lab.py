"""Recipes on splits, worked out from stored stages.

Every method raises `Pending` with the jobs that it still lacks. So a first run and a replay are the same code.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from dfu_ray.data.folds import Nest, Split
from dfu_ray.encoders.features import Features
from dfu_ray.encoders.names import trunk_name
from dfu_ray.fitting.calibration import Calibration, calibrate, decide, log_loss, threshold_for
from dfu_ray.fitting.predictor import make
from dfu_ray.fitting.stages import Fit, Rank
from dfu_ray.jobs import Job, each
from dfu_ray.selectors.consensus import consensus_scores
from dfu_ray.spec import CONSENSUS_OF, Recipe
from dfu_ray.store.records import Record

if TYPE_CHECKING:
    from dfu_ray.encoders.weights import ImageEncoder

# A smaller fall in log-loss is not worth another member of an ensemble.
_LEAST_GAIN = 1e-3


@dataclass(frozen=True)
class Outcome:
    """Recipes fitted on a nest's training rows, whose calibrated probabilities are averaged."""

    recipes: Sequence[Recipe]
    fits: list[Record]
    calibrations: list[Calibration]
    positive: int | None
    threshold: float | None

    @property
    def p(self) -> np.ndarray:
        """The probabilities of the rows that the nest holds out."""
        return np.mean(
            [scale(fit.arrays["logits"]) for scale, fit in zip(self.calibrations, self.fits, strict=True)], 0
        )

    @property
    def predicted(self) -> np.ndarray:
        return decide(self.p, self.positive, self.threshold)


@dataclass(frozen=True, eq=False)
class Lab:
    """Labelled features, and a way to fetch a job's result."""

    fetch: Callable[[Job], Record]
    features: Callable[[str | None], Features]
    y: np.ndarray
    seed: int
    positive: int | None = None
    sensitivity: float | None = None
    encoders: Mapping[str, "ImageEncoder"] = field(default_factory=dict)

    def but(self, **changes: Any) -> "Lab":
        return replace(self, **changes)

    def tuned(self, recipe: Recipe, split: Split) -> Record:
        from dfu_ray.fitting.finetune import Finetune

        name, y = str(recipe.encoder), self.y[split.train]
        schedule = recipe.finetune, recipe.finetune_epochs, recipe.finetune_lr
        stage = Finetune(self.encoders[name], *schedule, split, y, self.seed)
        return self.fetch(stage.job(self.features(trunk_name(name, recipe.finetune))))

    def inputs(self, recipe: Recipe, split: Split) -> Features:
        """Every row's features. They depend on the split only if the recipe tunes its encoder."""
        if recipe.finetune:
            return Features.of_tokens(str(recipe.encoder), self.tuned(recipe, split).arrays["embeddings"])
        return self.features(recipe.encoder)

    def _rank(self, selector: str, recipe: Recipe, columns: np.ndarray, split: Split) -> Record:
        stage = Rank(selector, recipe.settings_of(selector), columns, split, self.y[split.train], self.seed)
        return self.fetch(stage.job(self.inputs(recipe, split)))

    def candidates(self, recipe: Recipe, split: Split) -> np.ndarray:
        """The columns that the selector gets: the recipe's, less those that pruning drops."""
        names = self.features(recipe.encoder).names
        columns = np.flatnonzero(np.isin(names, recipe.columns)) if recipe.columns else np.arange(len(names))
        if recipe.prune is None:
            return columns
        scores = self._rank("correlation", recipe, columns, split).arrays["scores"]
        return columns[make("correlation", {"threshold": recipe.prune}).cut(scores)]

    def ranking(self, recipe: Recipe, split: Split) -> Record:
        """The selector's result on the candidates. It depends on neither the cut nor the head."""
        columns = self.candidates(recipe, split)
        if recipe.selector != "consensus":
            return self._rank(recipe.selector, recipe, columns, split)
        rankings = each(lambda member: self._rank(member, recipe, columns, split), CONSENSUS_OF)
        return Record({"scores": consensus_scores([ranking.arrays["scores"] for ranking in rankings])})

    def columns(self, recipe: Recipe, split: Split) -> np.ndarray:
        """The columns that the head gets."""
        columns = self.candidates(recipe, split)
        if recipe.selector == "none":
            return columns
        cut = {"top_k": recipe.top_k} | ({"threshold": recipe.threshold} if recipe.threshold else {})
        return columns[make(recipe.selector, cut).cut(self.ranking(recipe, split).arrays["scores"])]

    def fit(self, recipe: Recipe, split: Split) -> Record:
        features, columns = self.inputs(recipe, split), self.columns(recipe, split)
        settings, y = recipe.settings_of(recipe.head), self.y[split.train]
        stage = Fit(
            recipe.head, settings, columns, split, y, self.seed, features.tokens[columns], recipe.scale, recipe.smote
        )
        return self.fetch(stage.job(features))

    def _held_out(self, recipe: Recipe, splits: Sequence[Split]) -> tuple[Calibration, np.ndarray, np.ndarray]:
        """The calibration that the splits' held-out rows give, those rows' logits, and their classes."""
        logits = np.vstack([fit.arrays["logits"] for fit in each(lambda split: self.fit(recipe, split), splits)])
        y = self.y[np.concatenate([split.test for split in splits])]
        return calibrate(logits, y, recipe.calibration != "temperature"), logits, y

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

    def outcome(self, recipes: Sequence[Recipe], nest: Nest) -> Outcome:
        fits = each(lambda recipe: each(lambda split: self.fit(recipe, split), [nest.outer, *nest.inner])[0], recipes)
        calibrations, ps = [], []
        for recipe in recipes:
            calibration, logits, y = self._held_out(recipe, nest.inner)
            calibrations.append(calibration.balanced(y) if recipe.calibration == "balanced" else calibration)
            ps.append(calibrations[-1](logits))
        threshold = None
        if self.sensitivity and self.positive is not None:
            threshold = threshold_for(self.sensitivity, np.mean(ps, axis=0)[y == self.positive, self.positive])
        return Outcome(recipes, fits, calibrations, self.positive, threshold)
