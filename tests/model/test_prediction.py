import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from dfu_ray import InputError, Model, Recipe
from tests.samples import call, photo_set, small_study, table, thermogram_set

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.fixture
def clinic():
    """A table in which sex matters, with a model of it."""
    frame = table(signal=0.5)
    frame["sex"] = np.where((frame["label"] == "ulcer") ^ (frame.index % 7 == 0), "F", "M")
    frame["ward"], frame["smoker"], frame["weeks"] = (
        [f"w{at % 10}" for at in range(60)],
        frame.index % 3 == 0,
        frame.index % 13,
    )
    small_study(data=frame).run()
    return frame, Model.load("run")


def test_another_spelling_gives_the_same_and_an_unknown_value_is_refused(clinic):
    frame, model = clinic
    spelt = frame.assign(sex=frame["sex"].map({"F": "Female ", "M": "male"}), smoker=frame["smoker"].astype(int))
    pd.testing.assert_frame_equal(model.predict(spelt), model.predict(frame))
    with pytest.raises(InputError, match="Line 1, column 'sex': the model knows f, m, but not weiblich"):
        model.predict(frame.assign(sex="weiblich"))
    assert "never saw some values of ward" in str(model.predict(frame.assign(ward="w77")).attrs["notes"])
    with pytest.raises(InputError, match='--missing "x0=-999"'):
        model.predict(frame.head(1).assign(x0=-999))


def test_a_prediction_depends_on_its_own_sample_only(clinic, tmp_path):
    frame, model = clinic
    frame = frame.head(13).assign(sex=frame["sex"].mask(frame.index == 2), x1=frame["x1"].mask(frame.index == 4))
    alone = []
    for at in range(13):
        frame[at : at + 1].to_csv("one.csv", index=False)
        alone.append(model.predict("one.csv"))
    pd.testing.assert_frame_equal(pd.concat(alone, ignore_index=True), model.predict(frame))


def test_a_model_remembers_how_its_data_was_read(tmp_path):
    frame = table().rename(columns={"sample": "code", "label": "Dx", "group": "who", "x0": "outcome", "x1": "group"})
    frame.assign(x2=frame["x2"].mask(frame.index % 9 == 0, -999), crp="<5").to_csv("t.csv", index=False)
    roles = {"sample_column": "code", "label_column": "Dx", "group_column": "who", "missing": -999, "ignore": "crp"}
    small_study(data="t.csv", **roles).run()
    predicted = Model.load("run").predict("t.csv")
    assert predicted["sample"].equals(frame["code"]) and (predicted["predicted"] == frame["Dx"]).mean() > 0.85
    table(seed=1).set_axis(frame.columns, axis=1).to_csv("new.csv", index=False)
    assert "60 samples in 30 groups" in call("evaluate", "run", "new.csv", "--out", "scores")


def test_a_model_remembers_its_unit(tmp_path):
    celsius, other = thermogram_set(tmp_path / "c", 12), thermogram_set(tmp_path / "f", 12)
    for file in other.parent.glob("*[LR].csv"):
        np.savetxt(file, np.where(sole := np.loadtxt(file, delimiter=","), sole * 1.8 + 32, 0), delimiter=",")
    small_study(data=other, unit="fahrenheit").run()
    pd.testing.assert_frame_equal(Model.load("run").predict(other), Model.load("run").predict(celsius), atol=0.02)


@pytest.mark.parametrize("change", ["classes", "calibration", "format", "checksum", "head"])
def test_an_altered_model_is_noticed(tmp_path, change):
    for seed in (0, 1):
        small_study(data=table(seed=seed), out=f"run{seed}").run()
    index = json.loads((file := tmp_path / "run0" / "model" / "model.json").read_text())
    match change:
        case "classes":
            index["about"]["classes"].reverse()
        case "calibration":
            index["members"][0]["calibration"]["slope"] *= 2
        case "format":
            index["format"] = 2
        case "checksum":
            del index["checksum"]
        case "head":
            shutil.copy("run1/model/head-1.safetensors", "run0/model")
    file.write_text(json.dumps(index))
    with pytest.raises(InputError, match="damaged"):
        Model.load("run0")


def test_pictures_in_memory_and_lists_of_paths(tmp_path, tiny_encoder):
    photos = photo_set(tmp_path / "photos", patients=4)
    small_study(data=photos, encoders=[tiny_encoder]).run()
    model, files = Model.load("run"), sorted(photos.glob("*/*"))[::-3]
    expected = model.predict(photos)["p_ulcer"][::-3].tolist()
    images, listed = [Image.open(file) for file in files], pd.DataFrame({"image": files})
    for given in (files, list(map(str, files)), images, list(map(np.asarray, images)), np.stack(images), listed):
        assert model.predict(given)["p_ulcer"].tolist() == pytest.approx(expected, abs=1e-4)
    for given in (images[0], np.asarray(images[0])):
        assert model.predict(given)["p_ulcer"].tolist() == pytest.approx(expected[:1], abs=1e-4)
    for wrong in ([], np.zeros((8, 8, 3)), [tmp_path / "gone.jpg"], 3):
        with pytest.raises(InputError):
            model.predict(wrong)


def test_a_dataframe_gives_what_its_file_gives():
    frame = table().assign(x1=lambda t: t["x1"].mask(t.index == 3) / 3, grade=pd.Categorical(np.arange(60) % 3))
    frame.assign(grade="g" + frame["grade"].astype(str)).to_csv("t.csv", index=False)
    results = [
        small_study(data=data, rows={"trees": Recipe(head="boosting")}).run()
        for data in ("t.csv", frame.set_index("sample"))
    ]
    pd.testing.assert_frame_equal(*(result.predictions for result in results))
    assert small_study(data=frame.assign(x0=-frame["x0"])).run().ran
