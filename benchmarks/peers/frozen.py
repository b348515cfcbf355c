"""The default study of release 0.2.0, which the peers run whatever ours becomes."""

from typing import Any

import optuna

SMALL, BASE = "vit_small_patch14_dinov2.lvd142m", "vit_base_patch14_dinov2.lvd142m"
ENCODERS = [SMALL, "efficientnet_b0.ra_in1k", "resnet18.a1_in1k"]
STRONG = f"{BASE}:deep+{SMALL}:deep:turned"
TRIALS, INNER_FOLDS = 24, 3

_KNOWN = {"selector": "none", "smote": False, "ckb.bank_size": 64, "ckb.pooling": "mean", "logistic.C": 0.003}
_KNOWN |= {"svm.C": 4.0, "svm.relative_gamma": 0.5}
STARTS = [
    *(_KNOWN | {"encoder": STRONG, "head": head} for head in ("svm", "ckb", "logistic")),
    *(_KNOWN | {"encoder": encoder, "head": "svm"} for encoder in ENCODERS),
]


def draw(trial: optuna.Trial) -> dict[str, Any]:
    trial.suggest_categorical("encoder", [STRONG, *ENCODERS])
    if trial.suggest_categorical("selector", ["none", "lasso", "forest", "concrete", "variational"]) != "none":
        trial.suggest_float("threshold", 0.5, 0.99)
    trial.suggest_categorical("smote", [False, True])
    match trial.suggest_categorical("head", ["svm", "ckb", "logistic"]):
        case "svm":
            trial.suggest_float("svm.C", 0.3, 30, log=True)
            trial.suggest_float("svm.relative_gamma", 0.1, 2, log=True)
        case "logistic":
            trial.suggest_float("logistic.C", 0.001, 1, log=True)
        case _:
            trial.suggest_int("ckb.bank_size", 1, 128, log=True)
            if trial.suggest_categorical("ckb.pooling", ["mean", "logmeanexp"]) == "logmeanexp":
                trial.suggest_float("ckb.temperature", 0.02, 0.5, log=True)
    return trial.params
