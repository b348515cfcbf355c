"""The same command gives what a fresh folder would, and loses nothing on the way."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from dfu_ray import InputError, Model, Study
from dfu_ray.engine.engine import Engine
from dfu_ray.heads.logistic import LogisticClassifier
from dfu_ray.store import provenance
from dfu_ray.store.records import Record
from dfu_ray.store.run_folder import output_files
from tests.samples import call, check, foot, photo_set, picture, pictures, save, small_study, table_file, write_rows

pytestmark = pytest.mark.usefixtures("in_process")
SPACE = {"head": ["logistic", "svm"], "svm.C": [1, 2, 3]}


@pytest.fixture(autouse=True)
def old_files(monkeypatch):
    monkeypatch.setattr("dfu_ray.study.up_to_date._TICK_SECONDS", -1)


def outputs(run="run"):
    return {file.relative_to(run): file.read_bytes() for file in output_files(Path(run)) if "tfevents" not in file.name}


def assert_as_fresh(study):
    before = outputs()
    study.run()
    study.but(out="fresh").run()
    assert before != outputs() == outputs("fresh")


def test_new_pictures_behind_dfuc2021s_sheet(tmp_path, tiny_encoder):
    pictures(tmp_path, [f"images/{number}.jpg" for number in range(24)])
    lines = [[f"{number}.jpg", *np.eye(4, dtype=int)[number % 4]] for number in range(24)]
    write_rows(tmp_path / "train.csv", [["image", "none", "infection", "ischaemia", "both"], *lines])
    (study := small_study(data="train.csv", encoders=[tiny_encoder])).run()
    save(picture(99), tmp_path / "images" / "3.jpg")
    assert_as_fresh(study)


def database(root):
    for number in range(12):
        subject = f"{'CG' if number % 2 else 'DM'}{number:03}_M"
        (root / subject).mkdir(parents=True)
        for side in "LR":
            np.savetxt(root / subject / f"{subject}_{side}.csv", sole := foot([number, ord(side)]), "%g", ",")
            for at, region in enumerate(("MPA", "LPA", "MCA", "LCA")):
                np.savetxt(
                    root / subject / f"{subject}_{side}_{region}.csv",
                    sole * (np.arange(50)[:, None] // 13 == at),
                    "%g",
                    ",",
                )
    return root


def test_changed_angiosome_files_and_a_subjects_missing_one(tmp_path):
    feet = database(tmp_path / "feet")
    (study := small_study(data=feet)).run()
    shutil.copy(feet / "DM000_M" / "DM000_M_L_LCA.csv", feet / "DM000_M" / "DM000_M_L_MPA.csv")
    assert_as_fresh(study)
    before = Model.load("run").predict(feet).set_index("sample")
    (feet / "DM002_M" / "DM002_M_R_MCA.csv").unlink()
    after = Model.load("run").predict(feet).set_index("sample")
    assert after.drop("DM002_M").equals(before.drop("DM002_M")) and not after.equals(before)


def test_a_stray_file_that_is_deleted(tmp_path, tiny_encoder):
    (photo_set(tmp_path / "photos", patients=4) / "stray.csv").write_text("a,b\n1,2\n")
    (study := small_study(data="photos", encoders=[tiny_encoder])).run()
    (tmp_path / "photos" / "stray.csv").unlink()
    assert_as_fresh(study)


def test_a_library_upgrade_or_a_changed_default_repeats_the_fits(tmp_path, monkeypatch):
    first = (study := small_study(data=table_file(tmp_path / "t.csv"))).run()
    with monkeypatch.context() as patch:
        patch.setattr(provenance, "_version", lambda library: "99")
        patch.setattr("dfu_ray.fitting.stages.fitting_context", provenance.fitting_context.__wrapped__)
        assert study.run().ran == first.ran
    monkeypatch.setattr(LogisticClassifier.__init__, "__defaults__", (0.001,))
    assert study.run().ran == first.ran


def test_embeddings_of_another_precision_are_not_reused(tmp_path, tiny_encoder, monkeypatch):
    study = small_study(data=photo_set(tmp_path / "photos", patients=4, first=300), encoders=[tiny_encoder])
    for precision in ("float32", "bfloat16"):
        monkeypatch.setattr(
            "dfu_ray.hardware.has_bfloat16", lambda device, precision=precision: precision == "bfloat16"
        )
        assert study.but(out=precision).run().ran["picture"] == 16
    assert outputs("float32")[Path("predictions.csv")] != outputs("bfloat16")[Path("predictions.csv")]


def test_trials_lost_to_the_machine_are_told_of_and_tried_again(tmp_path, monkeypatch):
    table_file(tmp_path / "t.csv")
    (tmp_path / "s.toml").write_text(
        'data = "t.csv"\nout = "run"\ntrials = 3\nfolds = 3\nrows.a.head = "logistic"\nspace.head = ["logistic", "svm"]'
    )
    usual = Engine.run

    async def faulty(self, job):
        if b"SVMClassifier" in job.call.estimator.content:
            return Record(facts={"error": "RuntimeError: CUDA error"}), False
        return await usual(self, job)

    with monkeypatch.context() as patch:
        patch.setattr(Engine, "run", faulty)
        assert "CUDA error). The results lack them: run the same command again" in call("run", "s.toml")
    assert "CUDA error" in (tmp_path / "run" / "report.html").read_text()
    assert_as_fresh(Study.from_file("s.toml"))


def test_a_finished_study_stays_until_the_longer_one_exists(tmp_path, monkeypatch):
    (study := small_study(data=table_file(tmp_path / "t.csv"), space=SPACE, trials=2)).run()
    before, logs = outputs(), set((tmp_path / "run" / "tensorboard").rglob("*"))
    for step in ("dfu_ray.study.steps.exported_model", "dfu_ray.study.steps.draw"):
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(step, lambda *arguments: 1 / 0)
            study.but(trials=5).run()
        assert outputs() == before and logs < set((tmp_path / "run" / "tensorboard").rglob("*"))
    assert_as_fresh(study.but(trials=5))
    assert outputs("run/earlier/1") == before and not (tmp_path / "run" / "tensorboard" / "running").exists()


def test_a_run_never_mingles_with_its_data(tmp_path, tiny_encoder):
    photos = photo_set(tmp_path / "photos", patients=4)
    for out in (photos, photos / "ulcer"):
        with pytest.raises(InputError, match="would mix the run with the data"):
            small_study(data=photos, encoders=[tiny_encoder], out=out).run()
    (study := small_study(data=photos, encoders=[tiny_encoder], out=photos / "run")).run()
    assert not study.run().ran and not (photos / "run" / "earlier").exists()
    shutil.copytree(photos / "run", photos / "ulcer", dirs_exist_ok=True)
    assert check(photos, "--folds", 3)["classes"] == {"healthy": 8, "ulcer": 8}


def test_a_command_replaces_only_its_own_kind_of_output(tmp_path):
    small_study(data=table_file(tmp_path / "t.csv")).run()
    table_file(tmp_path / "new.csv", seed=1)
    pd.read_csv("new.csv").drop(columns=["label", "group"])[::-1].to_csv("mine.csv", index=False)
    commands = {"p.csv": ["predict", "run", "new.csv"], "f.csv": ["features", "new.csv"]}
    for out, command in [*commands.items()] * 2:
        call(*command, "--out", out)
    before = {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}
    for out, command in commands.items():
        for other in {
            ".",
            "t.csv",
            "new.csv",
            "mine.csv",
            "run/folds.csv",
            "run/model/model.json",
            "run/tables/x.csv",
            *commands,
        } - {out}:
            assert call(*command, "--out", other, code=1).startswith("Error: ")
    assert "would overwrite the data" in call("features", "f.csv", "--out", "f.csv", code=1)
    assert before == {file: file.read_bytes() for file in tmp_path.rglob("*") if file.is_file()}


def test_evaluate_sets_an_earlier_evaluation_aside_and_spares_the_users_files(tmp_path):
    small_study(data=table_file(tmp_path / "t.csv")).run()
    for seed in (1, 2):
        call("evaluate", "run", table_file(tmp_path / "new.csv", seed=seed), "--out", "scores")
    assert [pd.read_csv(f"scores/{shelf}predictions.csv")["sample"][0] for shelf in ("earlier/1/", "")] == [
        "s1-000",
        "s2-000",
    ]
    for name in ("notes.txt", "predictions.csv", "tables/comparison.md"):
        (mine := tmp_path / name[:3] / name).parent.mkdir(parents=True)
        shutil.copy("new.csv", mine)
        assert "no earlier evaluation" in call("evaluate", "run", mine, "--out", name[:3], code=1)
        assert mine.read_bytes() == (tmp_path / "new.csv").read_bytes()
