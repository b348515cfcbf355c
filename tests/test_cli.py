import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import dfu_ray
from dfu_ray import Recipe, Study
from tests.samples import (
    call,
    photo_set,
    picture,
    pictures,
    run_jobs_in_process,
    save,
    table,
    table_file,
    thermogram_set,
    write_rows,
)


@pytest.fixture(scope="module")
def trained(tmp_path_factory, tiny_encoder):
    folder = tmp_path_factory.mktemp("trained")
    rows = {"logistic": Recipe(head="logistic")}
    with pytest.MonkeyPatch.context() as patch:
        run_jobs_in_process(patch)
        Study(data=photo_set(folder / "photos"), out=folder / "run", encoders=[tiny_encoder], rows=rows, trials=0).run()
    return folder


def test_check_says_what_was_read(tmp_path):
    photos = photo_set(tmp_path)
    shutil.copy(photos / "ulcer" / "pat9_0.png", photos / "ulcer" / "again.png")
    found = json.loads(call("check", photos, "--json"))
    assert (found["samples"], found["groups"], found["classes"]) == (37, 18, {"healthy": 18, "ulcer": 19})
    assert found["duplicates"] == [["ulcer/again.png", "ulcer/pat9_0.png"]]
    (photos / "ulcer" / "empty.png").write_bytes(b"")
    text = call("check", photos, "--folds", 12, code=1)
    assert all(part in text for part in ("Positive class: ulcer", "Copies:", "empty.png: the file is", "Use --folds 9"))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this memory cap")
@pytest.mark.parametrize(
    ("name", "limit"), [("huge.png", "pixels"), ("wide.csv", "columns"), ("long.csv", "lines"), ("full.csv", "cells")]
)
def test_input_past_a_limit_is_refused_under_a_memory_cap(tmp_path, name, limit):
    if name == "huge.png":
        save(Image.new("1", (20_000, 20_000)), tmp_path / "ulcer" / name)
    else:
        rows, columns = {"wide.csv": (3, 100_000), "long.csv": (2_000_000, 2), "full.csv": (6000, 10_000)}[name]
        (tmp_path / name).write_text(("1," * columns + "\n") * rows)
    program = (
        "import resource; resource.setrlimit(resource.RLIMIT_DATA, (2**30,) * 2); from dfu_ray.cli import main; main()"
    )
    command = [sys.executable, "-c", program, "check", tmp_path / name if name.endswith("csv") else tmp_path]
    refused = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"OMP_NUM_THREADS": "1"})
    assert refused.stderr.startswith("Error: ") and limit in refused.stderr


@pytest.mark.usefixtures("without_ray", "without_figures")
def test_dfuc2021_from_training_to_a_submission(tmp_path, tiny_encoder):
    classes = ["none", "infection", "ischaemia", "both"]
    pictures(tmp_path / "train", [f"images/{number}.jpg" for number in range(24)])
    rows = [[f"{number}.jpg", *np.eye(4, dtype=int)[number % 4]] for number in range(24)]
    write_rows(tmp_path / "train" / "train.csv", [["image", *classes], *rows])
    rows = {"logistic": Recipe(head="logistic")}
    Study(data=tmp_path / "train", out=tmp_path / "run", encoders=[tiny_encoder], rows=rows, trials=0).run()
    pictures(tmp_path / "test", ["images/501.jpg", "images/502.jpg"], first_seed=50)
    call("predict", tmp_path / "run", tmp_path / "test", "--out", tmp_path / "entry.csv", "--submission")
    entry = pd.read_csv(tmp_path / "entry.csv", index_col="image")
    assert list(entry) == classes and entry.sum(axis=1).to_dict() == pytest.approx({"501.jpg": 1, "502.jpg": 1})


def test_features_of_photographs_and_thermograms(tmp_path, trained, tiny_encoder):
    call("features", trained / "photos" / "ulcer", "--encoder", tiny_encoder, "--out", tmp_path / "photos.csv")
    assert pd.read_csv(tmp_path / "photos.csv").iloc[0, 0] == "pat10_0.png"
    call("features", thermogram_set(tmp_path / "feet", 3), "--out", tmp_path / "feet.csv")
    assert pd.read_csv(tmp_path / "feet.csv", index_col="sample").shape == (3, 187)


def test_predict_takes_a_folder_or_one_file_and_never_imports_ray(tmp_path, trained):
    call("predict", trained / "run", trained / "photos", "--out", tmp_path / "all.csv")
    everything = pd.read_csv(tmp_path / "all.csv", index_col="sample")
    assert list(everything) == ["predicted", "p_healthy", "p_ulcer", "unfamiliar"]
    assert (everything["predicted"] == everything.index.str.partition("/").get_level_values(0)).mean() > 0.9
    program = "import sys; sys.modules['ray'] = None; from dfu_ray.cli import main; main()"
    arguments = ["predict", trained / "run", trained / "photos" / "ulcer" / "pat9_1.png", "--out", tmp_path / "one.csv"]
    subprocess.run([sys.executable, "-c", program, *arguments], check=True)
    assert pd.read_csv(tmp_path / "one.csv")["p_ulcer"][0] == pytest.approx(everything["p_ulcer"]["ulcer/pat9_1.png"])


def test_evaluate_leaves_out_training_samples_and_names_unknown_classes(tmp_path, trained):
    outside = photo_set(tmp_path / "outside", ("Healthy", "ulcer", "burn"), patients=4, first=40)
    shutil.copy(trained / "photos" / "ulcer" / "pat9_0.png", outside / "ulcer" / "exact.png")
    save(Image.open(trained / "photos" / "ulcer" / "pat10_0.png").rotate(180), outside / "ulcer" / "new1_1.jpg")
    save(picture(777), outside / "ulcer" / "new1_2.jpg")
    text = call("evaluate", trained / "run", outside, "--out", tmp_path / "scores", "--prevalence", 0.2)
    assert "Left out 2 samples that were in the training data, and 1 more" in text and "does not know: burn" in text
    scores = pd.read_csv(tmp_path / "scores" / "tables" / "comparison.csv", index_col="metric")
    predictions = pd.read_csv(tmp_path / "scores" / "predictions.csv")
    assert len(predictions) == 16 and {"ppv", "auc"} < set(scores.index)
    assert scores["mean"]["accuracy"] == np.mean(predictions["label"] == predictions["predicted"])
    assert "Every sample was in" in call(
        "evaluate", trained / "run", trained / "photos", "--out", tmp_path / "x", code=1
    )


@pytest.mark.usefixtures("without_ray", "without_figures")
def test_a_table_from_run_to_evaluate_with_relative_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table_file(tmp_path / "my data.csv")
    (tmp_path / "study.toml").write_text('trials = 0\nrows.svm.head = "svm"\n')
    text = call("run", "study.toml", "--data", "my data.csv", "--folds", 3)
    assert "majority class" in text and "predict 'runs/my data' NEW_DATA" in text
    pd.concat([table(20, seed=5), table().head(2)]).iloc[:, ::-1].to_csv("new.csv", index=False)
    assert "Left out 2 samples" in call("evaluate", "runs/my data", "new.csv", "--out", "scores")
    table().drop(columns="x3").to_csv("short.csv", index=False)
    assert "lacks: x3" in call("predict", "runs/my data", "short.csv", "--out", "p.csv", code=1)
    assert "would overwrite the data" in call("predict", "runs/my data", "new.csv", "--out", "new.csv", code=1)
    call("report", "runs/my data")


def test_mistakes_get_a_message_and_no_traceback(tmp_path, trained):
    photos, out = trained / "photos", ("--out", tmp_path / "out")
    for arguments, message in {
        ("run", "--data", tmp_path / "nowhere", *out): "no folder or file",
        ("run", "--data", photos, "--classes", "ulcer", *out): "Only one class",
        ("run", "--data", photos, "--encoders", "resnet18.a1_in1", *out): "Did you mean 'resnet18.a1_in1k'",
        ("run", tmp_path / "none.toml"): "cannot be read as a study file",
        ("predict", tmp_path, photos, *out): "holds no model",
        ("predict", trained / "run", table_file(tmp_path / "t.csv"), *out): "takes photographs",
        ("evaluate", trained / "run", photos, "--out", trained / "run"): "would be overwritten",
        ("report", tmp_path): "holds no finished study",
    }.items():
        assert message in call(*arguments, code=1)


@pytest.mark.parametrize(
    "entry",
    [
        "from dfu_ray.cli import main; main()",
        "import runpy; runpy.run_path('studies/ckb_search.py', run_name='__main__')",
    ],
)
def test_help_needs_no_heavy_library(entry, request):
    program = f"import sys; sys.modules.update(dict.fromkeys(['torch', 'ray', 'pandas', 'sklearn'])); {entry}"
    shown = subprocess.run(
        [sys.executable, "-c", program, "--help"], capture_output=True, text=True, cwd=request.config.rootpath
    )
    assert shown.returncode == 0 and "Usage" in shown.stdout


def test_the_version_and_a_papers_own_flags():
    assert call("--version") == f"dfu-ray {dfu_ray.__version__}\n"
    program = [sys.executable, "-c", "from dfu_ray.cli import main; main()", "run", "--help"]
    for preset, own in (("ckb_search", []), ("ckb_tables", ["--moco"]), ("thermogram_ranking", ["--protocol"])):
        shown = subprocess.run([*program, "--preset", preset], capture_output=True, text=True).stdout
        assert "--preset" in shown and [flag for flag in ("--moco", "--protocol") if flag in shown] == own


@pytest.mark.usefixtures("in_process")
def test_a_preset_runs_from_the_command_line(trained, tiny_encoder):
    flags = ["--data", trained / "photos", "--encoders", tiny_encoder, "--trials", 0, "--folds", 2, "--out", "run"]
    call("run", "--preset", "ckb_tables", *flags)
    assert len(pd.read_csv("run/tables/ckb_table.csv")) == 2
    assert "Did you mean 'ckb_tables'" in call("run", "--preset", "ckb_table", code=1)
