"""Searches over cached embeddings: (a) Optuna in several processes, (b) Ray Tune with a TorchTrainer for each trial."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import optuna
import torch
from imblearn.over_sampling import SMOTE
from joblib import Parallel, cpu_count, delayed
from optuna.storages.journal import JournalFileBackend, JournalStorage
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.peers.plain import ckb_logits, gate_scores
from dfu_ray.search.space import SearchPlan, draw

Split = tuple[np.ndarray, np.ndarray]


def _keep(selector: str, threshold: float, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    x, y = SMOTE(random_state=0).fit_resample(x, y)
    if selector in ("concrete", "variational"):
        steps = -(-len(x) // 32)
        scores = gate_scores(selector, x, y, 400 // steps, 3500 / (400 // steps * steps))
        return np.union1d(np.flatnonzero(1 - scores < threshold), [scores.argmax()])
    if selector == "forest":
        scores = RandomForestClassifier(250).fit(x, y).feature_importances_
    else:
        lasso = OneVsRestClassifier(LogisticRegression(l1_ratio=1, solver="liblinear", tol=1e-3)).fit(x, y)
        scores = np.abs([one.coef_[0] for one in lasso.estimators_]).sum(axis=0)
    order = np.argsort(-scores)
    return order[: np.searchsorted(np.cumsum(scores[order]), threshold * scores.sum()) + 1]


def held_out_logits(data: dict[str, np.ndarray], settings: dict[str, Any], split: Split) -> np.ndarray:
    (train, test), x = split, data[settings["encoder"]]
    x, y = StandardScaler().fit(x[train]).transform(x), data["y"][train]
    if settings.get("selector", "none") != "none":
        x = x[:, _keep(settings["selector"], settings["threshold"], x[train], y)]
    rows, y = SMOTE(random_state=0).fit_resample(x[train], y) if settings.get("smote") else (x[train], y)
    if settings.get("head") == "svm":
        gamma = settings["svm.relative_gamma"] / x.shape[1]
        return SVC(C=settings["svm.C"], gamma=gamma).fit(rows, y).decision_function(x[test])
    if settings.get("head") == "logistic":
        return LogisticRegression(C=settings["logistic.C"], max_iter=1000).fit(rows, y).decision_function(x[test])
    return ckb_logits(
        rows, y, x[test], bank_size=settings["ckb.bank_size"], temperature=settings.get("ckb.temperature")
    )


def accuracy(data: dict[str, np.ndarray], settings: dict[str, Any], split: Split) -> float:
    return float((held_out_logits(data, settings, split).argmax(1) == data["y"][split[1]]).mean())


def _in_processes(function: Any, items: Any) -> list[Any]:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    return Parallel(cpu_count())(delayed(function)(item) for item in items)


def optuna_recipes(data: dict[str, np.ndarray], recipes: list[dict[str, Any]], splits: list[Split]) -> float:
    """Given recipes over all the folds, from one Optuna study that the processes share. Returns the mean accuracy."""
    with tempfile.TemporaryDirectory() as folder:
        storage = JournalStorage(JournalFileBackend(str(Path(folder) / "journal")))
        study = optuna.create_study(study_name="search", storage=storage)
        for number in range(len(recipes)):
            study.enqueue_trial({"recipe": number})

        def objective(trial: optuna.Trial) -> float:
            recipe = recipes[trial.suggest_int("recipe", 0, len(recipes) - 1)]
            return float(np.mean([accuracy(data, recipe, split) for split in splits]))

        def work(trials: np.ndarray) -> None:
            torch.set_num_threads(1)
            optuna.logging.set_verbosity(optuna.logging.ERROR)
            optuna.load_study(study_name="search", storage=storage).optimize(objective, len(trials))

        _in_processes(work, np.array_split(np.arange(len(recipes)), cpu_count()))
        return float(np.mean([trial.value or 0 for trial in study.trials]))


def optuna_nested(
    data: dict[str, np.ndarray], nests: list[tuple[Split, list[Split]]], plan: SearchPlan, trials: int
) -> float:
    """Our space and first trials, with TPE and the median pruner, a process for each search. Returns the accuracy."""

    def search(nest: tuple[Split, list[Split]]) -> float | None:
        torch.set_num_threads(1)
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        outer, inner = nest

        def objective(trial: optuna.Trial) -> float:
            settings, scores = draw(plan.space, trial), []
            trial.set_user_attr("settings", settings)
            for step, split in enumerate(inner):
                scores.append(accuracy(data, settings, split))
                trial.report(float(np.mean(scores)), step)
                if trial.should_prune() and step < len(inner) - 1:
                    raise optuna.TrialPruned
            return float(np.mean(scores))

        sampler, pruner = optuna.samplers.TPESampler(seed=0, n_startup_trials=6), optuna.pruners.MedianPruner()
        study = optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)
        for start in plan.starts:
            study.enqueue_trial(start)
        study.optimize(objective, trials)
        final = accuracy(
            data, study.best_trial.user_attrs["settings"], (outer[0], outer[1] if len(outer[1]) else outer[0])
        )
        return final if len(outer[1]) else None

    return float(np.mean([score for score in _in_processes(search, nests) if score is not None]))


def tune_recipes(
    data: dict[str, np.ndarray], recipes: list[dict[str, Any]], splits: list[Split], folder: Path
) -> float:
    """Ray's documented pattern, on a Ray that is already up. Returns the mean accuracy."""
    import ray.train
    from ray import tune
    from ray.train.torch import TorchTrainer

    def loop(config: dict[str, Any]) -> float:
        return float(np.mean([accuracy(data, config, split) for split in splits]))

    def trial(config: dict[str, Any]) -> None:
        run = ray.train.RunConfig(f"train-{tune.get_context().get_trial_id()}", storage_path=str(folder))
        result = TorchTrainer(loop, train_loop_config=config["recipe"], run_config=run).fit()
        tune.report({"accuracy": result.return_value})

    tuner = tune.Tuner(
        tune.with_resources(trial, {"cpu": 0.01}),
        param_space={"recipe": tune.grid_search(recipes)},
        tune_config=tune.TuneConfig(max_concurrent_trials=cpu_count()),
        run_config=tune.RunConfig(storage_path=str(folder), verbose=0),
    )
    return float(np.mean([result.metrics["accuracy"] for result in tuner.fit()]))
