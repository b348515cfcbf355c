"""Searches over cached embeddings: (a) Optuna in several processes, (b) Ray Tune with a TorchTrainer for each trial."""

import tempfile
from pathlib import Path
from typing import Any, cast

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

from benchmarks.peers import frozen
from benchmarks.peers.plain import Neural, gate_scores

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


def _head(settings: dict[str, Any], columns: int) -> Any:
    match settings.get("head"):
        case "svm":
            return SVC(C=settings["svm.C"], gamma=settings["svm.relative_gamma"] / columns)
        case "logistic":
            return LogisticRegression(C=settings["logistic.C"], max_iter=1000)
        case "mlp":
            return Neural()
    return Neural(bank_size=settings.get("ckb.bank_size", 64), temperature=settings.get("ckb.temperature"))


def fitted(data: dict[str, np.ndarray], settings: dict[str, Any], train: np.ndarray) -> tuple[Any, Any, Any]:
    """The scaler, the columns that are kept, and the head."""
    scaler, y = StandardScaler(), data["y"][train]
    x, columns = scaler.fit_transform(data[settings["encoder"]][train]), cast(Any, slice(None))
    if settings.get("selector", "none") != "none":
        x = x[:, columns := _keep(settings["selector"], settings["threshold"], x, y)]
    x, y = SMOTE(random_state=0).fit_resample(x, y) if settings.get("smote") else (x, y)
    return scaler, columns, _head(settings, x.shape[1]).fit(x, y)


def accuracy(data: dict[str, np.ndarray], settings: dict[str, Any], split: Split) -> float:
    scaler, columns, head = fitted(data, settings, split[0])
    logits = head.decision_function(scaler.transform(data[settings["encoder"]][split[1]])[:, columns])
    return float((logits.argmax(1) == data["y"][split[1]]).mean())


def in_processes(function: Any, items: Any) -> list[Any]:
    def on_one_thread(item: Any) -> Any:
        torch.set_num_threads(1)
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        return function(item)

    return Parallel(cpu_count())(delayed(on_one_thread)(item) for item in items)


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
            optuna.load_study(study_name="search", storage=storage).optimize(objective, len(trials))

        in_processes(work, np.array_split(np.arange(len(recipes)), cpu_count()))
        return float(np.mean([trial.value or 0 for trial in study.trials]))


def optuna_nested(data: dict[str, np.ndarray], nests: list[tuple[Split, list[Split]]]) -> tuple[float, dict[str, Any]]:
    """TPE and the median pruner, a process for each search. Returns the accuracy, and the winner on all the data."""

    def search(nest: tuple[Split, list[Split]]) -> Any:
        outer, inner = nest

        def objective(trial: optuna.Trial) -> float:
            settings, scores = frozen.draw(trial), []
            for step, split in enumerate(inner):
                scores.append(accuracy(data, settings, split))
                trial.report(float(np.mean(scores)), step)
                if trial.should_prune() and step < len(inner) - 1:
                    raise optuna.TrialPruned
            return float(np.mean(scores))

        sampler, pruner = optuna.samplers.TPESampler(seed=0, n_startup_trials=6), optuna.pruners.MedianPruner()
        study = optuna.create_study(direction="maximize", sampler=sampler, pruner=pruner)
        for start in frozen.STARTS:
            study.enqueue_trial(start)
        study.optimize(objective, frozen.TRIALS)
        return accuracy(data, study.best_params, outer) if len(outer[1]) else study.best_params

    *scores, winner = in_processes(search, nests)
    return float(np.mean(scores)), winner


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
