"""A study's results, with the figures that are worked out from them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from dfu_ray.report.added import with_added
from dfu_ray.report.held_out import HeldOut
from dfu_ray.report.names import short_names
from dfu_ray.spec import MAJORITY
from dfu_ray.stats.comparison import Scorer, Scores, compare, paired_tests
from dfu_ray.store.results import DataSummary, Results, RunSummary

#: Rows are ranked and tested by it: it needs no decision threshold, and varies less between folds than accuracy.
MAIN_METRIC = "auc"
_TRIAL_COLUMNS = ["row", "search", "trial", "state", "score", "first_fold_score", "folds", "reason"]


@dataclass(frozen=True)
class View:
    results: Results
    #: Whether to be anonymous although the study did not ask for it.
    hide_patients: bool = False

    @property
    def anonymous(self) -> bool:
        """Whether to leave out every picture and name from the data."""
        return self.hide_patients or self.summary.anonymous

    @classmethod
    def of_run(cls, run: Path, hide_patients: bool = False, added_in: Path | None = None) -> View:
        """With the rows that were added to the run, or to the folder `added_in`."""
        return cls(with_added(Results.load(run), added_in or run), hide_patients)

    @property
    def summary(self) -> RunSummary:
        return self.results.summary

    @property
    def data(self) -> DataSummary:
        return self.summary.data

    @property
    def synthetic(self) -> bool:
        return self.data.synthetic

    @property
    def predictions(self) -> pd.DataFrame:
        return self.results.tables["predictions"]

    @property
    def trials(self) -> pd.DataFrame:
        """Only complete trials have a `score`. Earlier runs also stored the pruned ones', over fewer folds."""
        trials = self.results.tables.get("trials", pd.DataFrame(columns=_TRIAL_COLUMNS))
        return trials.assign(score=trials["score"].where(trials["state"] == "complete"))

    @property
    def samples(self) -> pd.DataFrame:
        """With the folds of the first repeat."""
        return self.results.tables["samples"].filter(["sample", "group", "label", "fold", "site"])

    @property
    def folds(self) -> pd.DataFrame:
        """With repeats, a line for each sample in each."""
        return self.results.tables.get("folds", self.samples)

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.results.classes, self.results.positive, self.summary.settings.prevalence, self.data.ordered)

    @cached_property
    def names(self) -> dict[str, str]:
        """Each row's short name."""
        return short_names(self.rows())

    def marked(self, row: str) -> str:
        marks = [
            *["exported"] * bool(self.summary.model and row == self.featured),
            *["baseline"] * (row == self.summary.baseline),
        ]
        return self.names[row] + f" ({', '.join(marks)})" * bool(marks)

    @property
    def featured(self) -> str:
        """The row that the report describes: the exported one, or else the best."""
        return self.summary.model.row if self.summary.model else self.summary.cases_of or self.best

    def model(self, row: str) -> HeldOut:
        predictions, samples = self.held_out(row).reset_index(drop=True), self.samples
        once = ~samples["sample"].duplicated().to_numpy()
        places = np.flatnonzero(once)[pd.Index(samples["sample"][once]).get_indexer(predictions["sample"])]
        covariates = self.results.tables.get("covariates", samples[[]]).iloc[places].reset_index(drop=True)
        sites = samples["site"].iloc[places].reset_index(drop=True) if "site" in samples else None
        name = "the exported model" if self.summary.model and row == self.featured else self.marked(row)
        return HeldOut(row, name, predictions, self.scorer, self.summary.rows[row].balanced, covariates, sites)

    def estimates(self, row: str) -> dict[str, tuple[float, float, float]]:
        """Each metric's mean and the ends of its interval, where it has them."""
        summary = self.scorer.score(self.held_out(row)).summary[["mean", "ci_low", "ci_high"]].dropna()
        return {metric: (mean, low, high) for metric, mean, low, high in summary.itertuples()}

    def rows(self, *roles: str) -> list[str]:
        """The rows with these roles (model, covariates, leaky, floor, unavailable), or all, in table order."""
        return [name for name, row in self.summary.rows.items() if not roles or row.role in roles]

    def held_out(self, row: str) -> pd.DataFrame:
        return self.predictions[self.predictions["row"] == row]

    @cached_property
    def by_row(self) -> dict[str, Scores]:
        return {row: self.scorer.score(part) for row, part in self.predictions.groupby("row", sort=False)}

    @property
    def metrics(self) -> list[str]:
        return list(self.by_row[MAJORITY].summary.index)

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """Every row's metrics. A row that could not be run is there without figures, and with a `note`."""
        table = compare(self.by_row)
        notes = [
            (row, metric, self.summary.rows[row].reason) for row in self.rows("unavailable") for metric in self.metrics
        ]
        if notes:
            table = pd.concat([table, pd.DataFrame(notes, columns=["row", "metric", "note"])])
        return table.sort_values("row", key=lambda rows: rows.map(self.rows().index), kind="stable", ignore_index=True)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """`comparison`, indexed by row and metric."""
        return self.comparison.set_index(["row", "metric"]).sort_index()

    def best_of(self, rows: list[str]) -> str:
        return max(rows, key=lambda row: self.scores.loc[(row, MAIN_METRIC), "mean"])

    @cached_property
    def best(self) -> str:
        return self.best_of(self.rows("model") or self.rows("covariates"))

    @cached_property
    def tests(self) -> pd.DataFrame:
        return paired_tests(self.by_row, self.rows("model", "covariates"), self.summary.baseline, MAIN_METRIC)

    @cached_property
    def joint_tests(self) -> pd.DataFrame:
        """Both sources together, against the covariates alone and then against the other source alone."""
        joint = self.summary.joint
        tests = (
            [paired_tests(self.by_row, [joint.both], one, MAIN_METRIC) for one in (joint.covariates, joint.without)]
            if joint
            else []
        )
        return pd.concat(tests, ignore_index=True) if tests else self.tests.head(0)
