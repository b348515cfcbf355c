"""What a study computes. Jobs run in this process; tests/engine runs them on Ray."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from dfu_ray import InputError, Model, Range, Recipe, Study
from dfu_ray.heads.logistic import LogisticClassifier
from dfu_ray.registry import HEADS, SELECTORS
from dfu_ray.stats.metrics import METRICS
from dfu_ray.store.results import Results
from dfu_ray.study.up_to_date import data_state
from tests.samples import photo_set, picture, quick, save, table, table_file, write_rows

pytestmark = pytest.mark.usefixtures("without_ray", "without_figures")

SPACE = {
    "selector": ["none", "lasso"],
    "threshold": Range(0.3, 1.0),
    "head": ["logistic", "svm"],
    "logistic.C": Range(1e-3, 10.0, log=True),
    "svm.C": Range(0.1, 10.0, log=True),
}
ROWS = {"logistic": Recipe(head="logistic")}


def study(tmp_path, **settings):
    usual = {"out": tmp_path / "run", "rows": ROWS, "space": SPACE, "trials": 6, "round_size": 3, "folds": 3}
    return Study(**usual | settings | {"data": settings.get("data") or table_file(tmp_path / "t.csv")})


def test_the_run_folder_has_the_documented_files(tmp_path):
    result, run = study(tmp_path).run(), tmp_path / "run"
    comparison, predictions, folds, trials = (
        pd.read_csv(run / f"{name}.csv") for name in ("tables/comparison", "predictions", "folds", "trials")
    )
    assert list(comparison) == ["row", "metric", "mean", "sd", "ci_low", "ci_high"]
    assert comparison["row"].unique().tolist() == ["logistic", "searched", "majority class"]
    assert comparison["metric"].unique().tolist() == [*METRICS, "calibration_slope", "calibration_intercept"]
    assert list(predictions) == ["row", "fold", "sample", "group", "label", "predicted", "p_control", "p_ulcer"]
    assert list(folds) == ["sample", "group", "label", "fold"]
    for _, held_out in predictions.groupby("row"):
        pd.testing.assert_frame_equal(held_out.sort_values("sample", ignore_index=True)[list(folds)], folds)
    assert len(trials) == 4 * 6 and set(trials["state"]) == {"complete", "pruned"} and set(SPACE) < set(trials)
    assert trials["threshold"].isna().equals(trials["selector"] == "none")
    assert trials["svm.C"].notna().equals(trials["head"] == "svm")
    assert (trials.loc[trials["trial"] <= 3, "state"] == "complete").all()
    pd.testing.assert_frame_equal(result.comparison, comparison, check_dtype=False)
    assert result.comparison.set_index(["row", "metric"]).loc[("searched", "auc"), "mean"] > 0.9


def test_a_second_run_fits_nothing_and_more_trials_go_on_from_the_first(tmp_path):
    first, again = study(tmp_path, trials=4).run(), study(tmp_path, trials=4).run()
    assert first.ran["fit"] and not again.ran and not (tmp_path / "run" / "earlier").exists()
    longer, afresh = study(tmp_path).run(), study(tmp_path, out=tmp_path / "afresh").run()
    pd.testing.assert_frame_equal(longer.trials, afresh.trials)
    pd.testing.assert_frame_equal(longer.trials.query("trial <= 4").reset_index(drop=True), first.trials)
    assert longer.ran["fit"] < afresh.ran["fit"] / 2


def test_a_stopped_study_replays_from_the_store(tmp_path):
    first = study(tmp_path).run()
    shutil.rmtree(tmp_path / "run" / "store" / "results")
    again = study(tmp_path).run()
    assert not again.ran and again.trials.equals(first.trials) and again.predictions.equals(first.predictions)


def test_damaged_stages_and_outputs_are_made_again(tmp_path):
    first, run = study(tmp_path).run(), tmp_path / "run"
    cut, altered = sorted((run / "store" / "fit").iterdir())[:2]
    cut.write_bytes(cut.read_bytes()[:-9])
    altered.write_bytes(altered.read_bytes()[:-2] + b"ab")
    (run / "model" / "head-1.safetensors").write_bytes(b"")
    with pytest.raises(InputError, match="damaged"):
        Model.load(run)
    again = study(tmp_path).run()
    assert again.ran == {"fit": 2} and again.predictions.equals(first.predictions) and Model.load(run).members


def test_other_data_in_the_same_folder_shows_nothing_stale_and_loses_nothing(tmp_path):
    first = study(tmp_path).run()
    second = study(tmp_path, data=table_file(tmp_path / "other.csv", seed=1), trials=0).run()
    run = tmp_path / "run"
    assert set(pd.read_csv(run / "predictions.csv")["sample"]) == set(second.folds["sample"])
    assert not (run / "tensorboard" / "trials").exists() and not (run / "tables" / "winners.csv").exists()
    assert Results.load(run / "earlier" / "1").tables["predictions"].equals(first.predictions)
    assert Model.load(run / "earlier" / "1").members


def test_a_search_never_sees_the_fold_that_scores_it(tmp_path):
    frame = table().assign(fold=np.arange(60) // 20)
    frame.to_csv(tmp_path / "a.csv", index=False)
    frame.loc[frame["fold"] == 0, "label"] = frame["label"].map({"control": "ulcer", "ulcer": "control"})
    frame.to_csv(tmp_path / "b.csv", index=False)
    first, second = (study(tmp_path, data=tmp_path / f"{name}.csv", out=tmp_path / name).run() for name in "ab")
    pd.testing.assert_frame_equal(*(one.trials.query("search == 'fold 1'") for one in (first, second)))
    assert first.predictions.query("fold == 1")["p_ulcer"].equals(second.predictions.query("fold == 1")["p_ulcer"])


def test_with_labels_shuffled_between_groups_every_rows_auc_is_near_one_half(tmp_path):
    """Few rows, many columns, and near-copies in each group: any leak would show."""
    rng, aucs = np.random.default_rng(0), []
    frame = table(120, 150)
    values = frame.filter(like="x").to_numpy()
    frame[frame.filter(like="x").columns] = values[::2].repeat(2, axis=0) + 0.05 * values
    rows = {
        "MLP": Recipe(head="mlp", settings=quick("mlp")),
        "CKB": Recipe(head="ckb", settings=quick("ckb")),
        "LASSO and SMOTE": Recipe(prune=0.95, selector="lasso", top_k=10, smote=True, head="svm"),
    }
    for shuffle in range(10):
        frame["label"] = rng.permutation(["ulcer"] * 22 + ["control"] * 38).repeat(2)
        frame.to_csv(tmp_path / "shuffled.csv", index=False)
        result = study(tmp_path, data=tmp_path / "shuffled.csv", rows=rows, seed=shuffle, inner_folds=2).run()
        aucs.append(result.comparison.query("metric == 'auc'").set_index("row")["mean"])
    means = pd.concat(aucs, axis=1).mean(axis=1)
    assert "searched" in means and (means - 0.5).abs().max() < 0.07


def test_a_failing_trial_is_recorded_and_only_all_failing_fails_the_run(tmp_path, monkeypatch):
    logits = LogisticClassifier._logits
    monkeypatch.setattr(LogisticClassifier, "_logits", lambda self, x: logits(self, x) * (np.nan if self.C > 1 else 1))
    trials = study(tmp_path, space={"head": "logistic", "logistic.C": [0.5, 2.0]}).run().trials
    failed = trials[trials["logistic.C"] == 2]
    assert len(failed) and (failed["state"] == "failed").all() and failed["reason"].str.contains("not a number").all()
    with pytest.raises(InputError, match=r"Every trial of 'searched' failed.*not a number"):
        study(tmp_path, space={"head": "logistic", "logistic.C": [2.0, 3.0]}).run()


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("selector", ["none", *SELECTORS])
def test_the_exported_model_gives_the_probabilities_that_it_gave_before(tmp_path, monkeypatch, selector, head):
    from dfu_ray.fitting.pipeline import pipeline

    fitted = []
    monkeypatch.setattr(
        "dfu_ray.fitting.stages.pipeline", lambda *a, **k: fitted.append(pipeline(*a, **k)) or fitted[-1]
    )
    frame = table(classes=("a", "b", "c")).assign(x1=lambda t: t["x1"].where(t.index % 7 > 0))
    frame.to_csv(tmp_path / "gaps.csv", index=False)
    recipe = Recipe(
        selector=selector,
        top_k=None if selector == "none" else 4,
        smote=True,
        head=head,
        settings=quick(head, selector),
    )
    study(tmp_path, data=tmp_path / "gaps.csv", rows={"one": recipe}, trials=0, inner_folds=2).run()
    shutil.copytree(tmp_path / "run" / "model", tmp_path / "copy")
    model = Model.load(tmp_path / "copy")
    frame.drop(columns=["label", "group"]).iloc[:, ::-1].to_csv(tmp_path / "new.csv", index=False)
    (member,), final = (
        model.members,
        next(one for one in fitted[::-1] if hasattr(one[-1], "logits") and one["scale"].n_samples_seen_ == 60),
    )
    before = member.calibration(final[-1].logits(final[:2].transform(frame[member.features].to_numpy())))
    np.testing.assert_allclose(model.predict(tmp_path / "new.csv").filter(like="p_"), before, atol=1e-12)
    assert {file.suffix for file in (tmp_path / "copy").iterdir()} == {".json", ".safetensors", ".md"}
    card = (tmp_path / "copy" / "README.md").read_text()
    assert "not for diagnosis" in card and "no sample's picture or features" in card


def test_a_sensitivity_is_set_on_inner_folds_and_reached_on_outer_ones(tmp_path):
    data = table_file(tmp_path / "hard.csv", rows=600, signal=0.7)
    scores = study(tmp_path, data=data, trials=0, sensitivity=0.95, prevalence=0.1).run().comparison
    means = scores.query("row == 'logistic'").set_index("metric")["mean"]
    assert 0.92 < means["sensitivity"] < 0.99 and 0.1 < means["ppv"] < 0.2 and means["npv"] > 0.95
    model = Model.load(tmp_path / "run")
    called = model.predict(data)
    assert (called["predicted"] == "ulcer").equals(called["p_ulcer"] >= model.about.threshold)


def test_each_picture_is_encoded_once_and_again_if_it_changes(tmp_path, tiny_encoder):
    photos = photo_set(tmp_path / "photos", first=100)
    settings = {"data": photos, "encoders": [tiny_encoder], "trials": 0}
    assert study(tmp_path, **settings).run().ran["picture"] == 36
    assert study(tmp_path, **settings, out=tmp_path / "other").run().ran["picture"] == 0
    save(picture(9999), photos / "ulcer" / "pat110_0.png")
    assert study(tmp_path, **settings).run().ran["picture"] == 1


def test_the_test_part_is_scored_once_by_the_final_model(tmp_path, tiny_encoder):
    photo_set(tmp_path / "photos" / "train")
    photo_set(tmp_path / "photos" / "test", patients=3, first=50)
    result = study(tmp_path, data=tmp_path / "photos", encoders=[tiny_encoder], trials=0).run()
    assert result.folds["sample"].str.startswith("train/").all()
    scored = pd.read_csv(tmp_path / "run" / "tables" / "test_predictions.csv")
    later = Model.load(tmp_path / "run").predict(tmp_path / "photos" / "test")
    np.testing.assert_allclose(scored["p_ulcer"], later["p_ulcer"], atol=1e-9)
    assert len(scored) == 12 and (tmp_path / "run" / "tables" / "test.csv").is_file()


def test_a_study_file(tmp_path, monkeypatch):
    table_file(tmp_path / "t.csv")
    (tmp_path / "study.toml").write_text(
        """
        data = "t.csv"
        out = "run"
        trials = 2
        folds = 3
        [rows."my row"]
        head = "svm"
        svm.C = 2
        [space]
        head = ["svm"]
        svm.kernel = ["poly"]
        svm.degree = {low = 2, high = 3, when = {svm.kernel = "poly"}}
        """,
        "utf-8-sig",
    )
    monkeypatch.chdir("/")
    result = Study.from_file(tmp_path / "study.toml").run()
    assert result.out == tmp_path / "run" and set(result.trials["svm.degree"]) <= {2, 3}
    facts = json.loads((result.out / "store" / "results" / "results.json").read_text())["summary"]
    assert facts["rows"]["my row"]["recipe"] == "columns > scale > svm (C 2) > calibration offsets"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"trails": 3}, "Did you mean 'trials'"),
        ({"trials": -1}, "trials: Input should be greater"),
        ({"classes": "ulcre,control"}, "Did you mean 'ulcer'"),
        ({"rows": {"a": {"haed": "svm"}}}, "Did you mean 'head'"),
        ({"rows": {"a": {"head": "smv"}}}, "Did you mean 'svm'"),
        ({"rows": {"a": {"columns": ["x11"]}}}, "Did you mean 'x1'"),
        ({"rows": {"a": {"encoder": "covariates"}}}, "must hold the word 'covariates'"),
        ({"space": {"ckb.banksize": [1]}}, "Did you mean 'ckb.bank_size'"),
        ({"space": {"ckb.bank_size": Range(0, 4)}}, "ckb.bank_size: .* must be an int"),
        ({"space": {"selecter": ["lasso"]}}, "Did you mean 'selector'"),
        ({"encoders": "resnet18"}, "no pictures"),
        ({"workers": 4000}, "not 4000. Use --workers"),
        ({"data": "nowhere"}, "no folder or file"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        study(tmp_path, **settings).run()
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("change", ["a picture", "one more", "the manifest's picture"])
def test_untouched_data_is_not_read_again_and_any_change_is_seen(change, tmp_path, tiny_encoder, monkeypatch):
    monkeypatch.setattr("dfu_ray.study.up_to_date._TICK_SECONDS", -1)
    data = photos = photo_set(tmp_path / "photos", patients=5)
    if "manifest" in change:
        rows = [[file.relative_to(tmp_path), file.parent.name] for file in photos.glob("*/*")]
        data = write_rows(tmp_path / "list.csv", [["image", "label"], *rows])
    ours = study(tmp_path, data=data, encoders=[tiny_encoder], trials=0)
    ours.run()
    with monkeypatch.context() as patch:
        patch.delattr("dfu_ray.study.tasks.load_cohort")
        assert not ours.run().ran
    save(picture(999), photos / "healthy" / ("pat99_0.png" if change == "one more" else "pat0_0.png"))
    assert ours.run().ran["fit"]


def test_data_that_is_still_being_written_gets_no_stamp(tmp_path):
    file = table_file(tmp_path / "t.csv")
    written, spec = file.stat().st_ctime, Study(data=file)
    assert data_state(spec, [file], written + 1) is None
    assert data_state(spec, [file], written + 3) == data_state(spec, [file]) is not None


def test_the_searched_row_and_its_model_average_trials_that_add_to_each_other(tmp_path):
    data = table_file(tmp_path / "t.csv", rows=120, classes=tuple("abc"), signal=4)
    space = {"head": "logistic", "columns": ["x0", "x1", "x2"]}
    one, several = (
        study(tmp_path, data=data, out=tmp_path / str(most), space=space, trials=12, round_size=12, ensemble=most).run()
        for most in (1, 3)
    )
    accuracy = [result.views[""].scores.loc[("searched", "accuracy"), "mean"] for result in (one, several)]
    assert accuracy[1] > accuracy[0] + 0.1 and several.views[""].summary.model.recipe.startswith("the mean of")
    assert [len(Model.load(result.out).members) > 1 for result in (one, several)] == [False, True]
    assert (Model.load(several.out).predict(data)["predicted"] == pd.read_csv(data)["label"]).mean() > 0.9


def test_covariates_beside_the_folders_join_the_features_and_prediction_asks_for_them(tmp_path, tiny_encoder):
    photos = photo_set(tmp_path / "photos", patients=6)
    rows = [[file.name, 30 + at % 9, "fm"[at % 2]] for at, file in enumerate(sorted(photos.glob("*/*")))]
    write_rows(photos / "patients.csv", [["image", "age", "sex"], *rows])
    both = {"with covariates": Recipe(encoder=f"{tiny_encoder}+covariates", head="logistic")}
    model = Model.load(study(tmp_path, data=photos, rows=both, trials=0).run().out)
    assert model.members[0].features[-3:] == ["age", "sex=f", "sex=m"] and len(model.predict(photos)) == 24
    by_sex = pd.read_csv(tmp_path / "run" / "tables" / "by_subgroup.csv").query("covariate == 'sex'")
    assert by_sex["samples"].tolist() == [12, 12]
    with pytest.raises(InputError, match="needs covariates"):
        model.predict(photos / "ulcer")
