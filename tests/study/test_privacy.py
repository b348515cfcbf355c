import re
import shutil
import stat
import tempfile
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file
from sklearn.datasets import make_classification
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import StandardScaler, normalize

from dfu_ray import Model, Recipe
from dfu_ray.heads.svm import SVMClassifier
from tests.samples import (
    blotches,
    call,
    picture,
    save,
    small_study,
    table,
    table_file,
    thermogram_set,
    write_rows,
)

pytestmark = pytest.mark.usefixtures("in_process")


def text_of(*files):
    return re.sub(r'base64,[^"]*', "", "".join(Path(file).read_text() for file in files)).casefold()


def troubled_photographs(root):
    """Every name holds "smith", and the data gives as many findings as it can."""
    for n in range(16):
        folder = root / ("Aug-Positive" if n % 2 else "Aug-Negative")
        save(blotches(n), folder / f"smith{n}_1.png")
    shutil.copy(folder / "smith15_1.png", root / "Aug-Negative" / "smith copy_1.png")
    save(blotches(3).crop((4, 4, 84, 90)), folder / "smith crop_1.png")
    save(picture(0), root / "smith loose.png")
    for name in ("smith.txt", "smith.csv", "smith.xlsx", "Aug-Positive/smith.dcm"):
        (root / name).write_text("smith,smithson\n1,2\n")
    write_rows(root / "smith ages.csv", [["image", "age", "smith"], ["smith1_1.png", 50, 1], ["smith gone.png", 5, 1]])
    return root


@pytest.mark.parametrize("data", ["smith clinic", "smith clinic/smith set", "feet", "table"])
def test_no_name_from_the_data_reaches_the_anonymous_report_or_the_model(tmp_path, tiny_encoder, data):
    settings = {"data": data, "encoders": [tiny_encoder]}
    if data == "feet":
        sheets = [thermogram_set(tmp_path / f"smith {n}", 9, 4 * n) for n in (0, 1)]
        for sheet in sheets:
            sheet.write_text(re.sub(r"subject(\d)", r"smith\1", sheet.read_text()).replace(",5R.csv", ","))
        settings = {"data": sheets}
    elif data == "table":
        frame = table().assign(sample=lambda t: "smith" + t["sample"], group=lambda t: "smith" + t["group"], smith_id=1)
        settings = {
            "data": [frame.assign(label=frame["label"].mask(frame.index == 0))],
            "group_by": "smith.*-0(.)|smith",
        }
    else:
        for task in ("Infection", "Ischaemia") if data == "smith clinic" else ("smith set",):
            troubled_photographs(tmp_path / "smith clinic" / task)
    small_study(**settings).run()
    assert "smith" in text_of(*tmp_path.glob("run/**/report.html"))
    assert "smith" not in text_of(*tmp_path.glob("run/**/model/*.[mj]*"))
    call("report", "run", "--anonymous")
    small_study(**settings, out="shared", anonymous=True).run()
    assert "smith" not in text_of(*tmp_path.glob("*/**/report.html"))


@pytest.mark.parametrize("private", ["file", "folder", None])
def test_outputs_are_no_more_readable_than_their_data(private):
    with tempfile.TemporaryDirectory() as name:
        (top := Path(name)).chmod(0o755)
        (top / "data").mkdir()
        data, run = table_file(top / "data" / "t.csv"), top / "run"
        small_study(data=data, out=run).run()
        new = table_file(top / "data" / "new.csv", seed=1)
        for path in {"file": [data, new], "folder": [data.parent], None: []}[private]:
            path.chmod(0o700)
        small_study(data=data, out=run).run()
        small_study(data=data, out=top / "second").run()
        call("report", run)
        call("predict", run, new, "--out", top / "p.csv")
        call("evaluate", run, new, "--out", top / "scores")
        made = [file for file in top.rglob("*") if file.is_file() and file.parent.name != "data"]
        assert {bool(file.stat().st_mode & (stat.S_IROTH | stat.S_IRGRP)) for file in made} == {not private}


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
def test_an_exported_svm_holds_no_samples_features(tmp_path, kernel):
    frame = table(80, 30, signal=1)
    small_study(data=frame, rows={"svm": Recipe(head="svm", settings={"svm.kernel": kernel})}).run()
    scaled = StandardScaler().fit_transform(frame.filter(like="x"))
    stored = [one for one in load_file("run/model/head-1.safetensors").values() if one.shape[-1] == 30]
    assert (normalize(np.vstack(stored)) @ normalize(scaled).T).max() < 0.9
    assert (Model.load("run").predict(frame)["predicted"] == frame["label"]).mean() > 0.8


@pytest.mark.parametrize(
    ("samples", "columns", "classes", "settings"),
    [
        (300, 600, 4, {"C": 4, "relative_gamma": 0.5}),
        (600, 20, 2, {"C": 20, "relative_gamma": 2}),
        (150, 3, 2, {}),
        (200, 30, 3, {"kernel": "poly"}),
    ],
)
def test_an_svm_without_its_samples_scores_held_out_ones_as_before(samples, columns, classes, settings):
    informative = min(columns, 10)
    x, y = make_classification(
        samples + 2000,
        columns,
        n_informative=informative,
        n_redundant=(columns - informative) // 2,
        n_classes=classes,
        random_state=0,
    )
    x = StandardScaler().fit(x[:samples]).transform(x)
    svm, aucs = SVMClassifier(**settings).fit(x[:samples], y[:samples]), []
    for _ in range(2):
        p = svm.predict_proba(x[samples:])
        aucs.append(roc_auc_score(y[samples:], p[:, 1] if classes == 2 else p, multi_class="ovr"))
        svm.forget_samples(x[:samples])
    assert aucs[0] > 0.7 and aucs[1] == pytest.approx(aucs[0], abs=0.01)
