import itertools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dfu_ray import Range, Recipe
from dfu_ray.search import rounds
from tests.samples import photo_set, quick, small_study, table

pytestmark = pytest.mark.usefixtures("in_process")
WITH_CKB = {"head": ["svm", "ckb", "logistic"], "selector": ["none", "lasso", "correlation"], "threshold": [0.5, 0.9]}
WITH_CKB |= {"ckb.bank_size": [1, 8, 64, 256], "ckb.pooling": ["mean", "logmeanexp"], "ckb.epochs": 1, "ckb.width": 8}
WITH_CKB |= {"svm.C": [1.0, 4.0], "logistic.C": [0.003, 0.1]}


def test_a_third_of_the_trials_are_ckbs_and_four_complete_although_every_other_head_is_better(tmp_path):
    def colours(pictures):
        return [np.mean(one, axis=(0, 1)) for one in pictures]

    def corner(pictures):
        return [np.asarray(one)[:2, :2].ravel() for one in pictures]

    photos = photo_set(tmp_path / "photos", patients=8)
    result = small_study(data=photos, encoders=[colours, corner], rows={}, space=WITH_CKB, trials=19).run()
    for _, search in result.trials.groupby("search"):
        is_ckb = (search["head"] == "ckb").to_numpy()
        assert (3 * is_ckb.cumsum() >= search["trial"])[1:].all() and not is_ckb[0]
        complete = search[is_ckb].query("state == 'complete'")
        assert complete["ckb.bank_size"].nunique() == 4 and complete[["encoder", "selector"]].nunique().min() >= 2
    assert result.comparison["row"].unique().tolist() == ["searched", "searched CKB", "majority class"]
    winners = pd.read_csv("run/tables/winners.csv").query("row == 'searched CKB'")
    assert len(winners) == 4 and winners["recipe"].str.contains("> ckb ").all()


def test_a_pruned_trial_has_no_score_to_rank_by():
    space = {"head": "logistic", "logistic.C": Range(1e-4, 1e3, log=True)}
    small_study(data=table(signal=1), space=space, trials=9, round_size=3).run()
    trials = pd.read_csv("run/trials.csv")
    assert (trials["state"] == "pruned").any() and trials["score"].notna().equals(trials["state"] == "complete")
    for line in trials.itertuples():
        log = Path(
            "run/tensorboard/trials/searched", line.search, f"trial {line.trial:03}", "events.out.tfevents.trial"
        )
        assert (b"inner_log_loss" in log.read_bytes()) == (line.state == "complete")


def test_on_small_data_the_search_keeps_its_start_and_leaves_it_for_a_real_gain():
    space = {"head": ["svm", "logistic"], "svm.C": [1.0, 0.25, 16.0], "logistic.C": Range(1e-3, 10.0, log=True)}
    settings, kept = {"rows": {"start": Recipe(head="svm")}, "trials": 8, "space": space}, []
    for seed in range(4):
        p = small_study(data=table(48, seed=seed, signal=0.7), **settings).run().predictions
        p = p.pivot(index=["fold", "sample"], columns="row", values="p_ulcer")
        kept += (p["searched"] == p["start"]).groupby("fold").all().tolist()
    assert np.mean(kept) > 0.8
    x = np.random.default_rng(0).normal(size=(200, 2))
    crossed = pd.DataFrame(x).add_prefix("x").assign(label=x[:, 0] * x[:, 1] > 0)
    scores = small_study(data=crossed, space={"head": ["logistic", "svm"]}, trials=2).run().views[""].scores
    assert scores.loc[("searched", "auc"), "mean"] > 0.9


def test_minutes_end_the_search_after_a_round_and_the_run_replays_and_extends(monkeypatch):
    clock = itertools.count(step=40)
    monkeypatch.setattr(rounds, "time", type("Clock", (), {"monotonic": lambda: next(clock)}))
    space = {"head": "logistic", "logistic.C": Range(1e-4, 1e3, log=True)}
    study = small_study(data=table(), space=space, trials=12, round_size=2, minutes=1)
    first = study.run()
    assert first.trials.groupby("search").size().tolist() == [4] * 4
    monkeypatch.setattr(rounds, "time", type("Clock", (), {"monotonic": lambda: 0}))
    Path("run/store/results/results.json").unlink()
    again = study.run()
    assert not again.ran and again.trials.equals(first.trials) and again.predictions.equals(first.predictions)
    longer = study.but(minutes=2).run().trials
    assert longer["trial"].max() == 12 and longer.query("trial <= 4").reset_index(drop=True).equals(first.trials)


def test_the_folds_searches_share_their_fits():
    study = small_study(data=table(), rows={}, space={"head": "logistic"}, trials=1, folds=5, inner_folds=None)
    inner, outer, final, learning_curve = 10, 5, 1, 3 * 5
    assert study.run().ran["fit"] == inner + outer + final + learning_curve


@pytest.mark.parametrize("settings", [{}, {"sensitivity": 0.9}])
def test_spoiling_one_folds_labels_leaves_its_probabilities_unchanged_in_every_row(settings):
    frame = table(100, 6, signal=1).assign(fold=np.arange(100) // 20)
    spoilt = frame.assign(label=frame["label"].mask(frame["fold"] == 2, frame["label"].shift(2)))
    rows = {
        "CKB": Recipe(head="ckb", calibration="temperature", settings=quick("ckb")),
        "SVM": Recipe(head="svm", selector="lasso", smote=True, calibration="balanced"),
    }
    settings = settings | {"rows": rows, "space": WITH_CKB, "trials": 8, "folds": 5, "inner_folds": None}
    first, second = (
        small_study(data=one, **settings).run().predictions.drop(columns="label") for one in (frame, spoilt)
    )
    assert first["row"].nunique() == 5 and first.query("fold == 3").equals(second.query("fold == 3"))
    assert not first.query("fold == 1").equals(second.query("fold == 1"))
