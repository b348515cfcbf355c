"""Recipes on splits, worked out from stored stages.

Every method raises `Pending` with the jobs that it still lacks. So a first run and a replay are the same code.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dfu_ray.data.folds import Nest, Split
from dfu_ray.encoders.features import Features
from dfu_ray.fitting.calibration import Calibration, calibrate, decide, threshold_for
from dfu_ray.fitting.predictor import make
from dfu_ray.fitting.stages import Fit, Rank
from dfu_ray.jobs import Job, each
from dfu_ray.selectors.consensus import consensus_scores
from dfu_ray.spec import CONSENSUS_OF, Recipe
from dfu_ray.store.records import Record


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

    def but(self, **changes: Any) -> "Lab":
        return replace(self, **changes)

    def _rank(self, selector: str, recipe: Recipe, columns: np.ndarray, split: Split) -> Record:
        stage = Rank(selector, recipe.settings_of(selector), columns, split, self.y[split.train], self.seed)
        return self.fetch(stage.job(self.features(recipe.encoder)))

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
        features, columns = self.features(recipe.encoder), self.columns(recipe, split)
        settings, y = recipe.settings_of(recipe.head), self.y[split.train]
        stage = Fit(
            recipe.head, settings, columns, split, y, self.seed, features.tokens[columns], recipe.scale, recipe.smote
        )
        return self.fetch(stage.job(features))

    def held_out(self, recipe: Recipe, splits: Sequence[Split]) -> tuple[Calibration, np.ndarray, np.ndarray]:
        """The calibration that the splits' held-out rows give, those rows' probabilities, and their classes."""
        logits = np.vstack([fit.arrays["logits"] for fit in each(lambda split: self.fit(recipe, split), splits)])
        y = self.y[np.concatenate([split.test for split in splits])]
        calibration = calibrate(logits, y, recipe.calibration == "offsets")
        return calibration, calibration(logits), y

    def score(self, recipe: Recipe, splits: Sequence[Split]) -> float:
        """What a search minimises: the calibrated log-loss, which is steadier than accuracy on small folds."""
        _, p, y = self.held_out(recipe, splits)
        return float(-np.log(p[np.arange(len(y)), y].clip(1e-15)).mean())

    def outcome(self, recipes: Sequence[Recipe], nest: Nest) -> Outcome:
        fits = each(lambda recipe: each(lambda split: self.fit(recipe, split), [nest.outer, *nest.inner])[0], recipes)
        calibrations, ps, ys = zip(*(self.held_out(recipe, nest.inner) for recipe in recipes), strict=True)
        threshold = None
        if self.sensitivity and self.positive is not None:
            threshold = threshold_for(self.sensitivity, np.mean(ps, axis=0)[ys[0] == self.positive, self.positive])
        return Outcome(recipes, fits, list(calibrations), self.positive, threshold)
