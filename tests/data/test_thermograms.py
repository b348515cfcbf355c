import numpy as np
import pandas as pd
import pytest
from PIL import Image

from dfu_ray import InputError
from dfu_ray.data.cohort import audit
from dfu_ray.data.feet import FootFiles, load_foot
from dfu_ray.data.matrices import read_celsius
from dfu_ray.data.read import read_labelled
from dfu_ray.spec import Reading, StudySpec
from tests.samples import foot, picture, thermogram_set, write_rows

FOOT = foot(0)
WITH_NAN = np.where(FOOT > 0, FOOT, np.nan)
TEXT = FOOT.astype(str).tolist()
FORMS = {
    "plain.csv": lambda path: write_rows(path, TEXT),
    "german.csv": lambda path: write_rows(path, [[c.replace(".", ",") for c in row] for row in TEXT], delimiter=";"),
    "quoted.csv": lambda path: write_rows(path, [[c.replace(".", ",") for c in row] for row in TEXT]),
    "utf16.txt": lambda path: write_rows(path, TEXT, "utf-16", delimiter="\t"),
    "titled.csv": lambda path: write_rows(path, [["File: IR_0042"], [], ["Emissivity", 0.98], *TEXT], "utf-8-sig"),
    "spaces.txt": lambda path: np.savetxt(path, FOOT),
    "nan.csv": lambda path: np.savetxt(path, WITH_NAN, delimiter=","),
    "empty cells.csv": lambda path: pd.DataFrame(WITH_NAN).to_csv(path, header=False, index=False),
    "pandas.csv": lambda path: pd.DataFrame(FOOT).to_csv(path),
    "array.npy": lambda path: np.save(path, WITH_NAN),
    "float.tiff": lambda path: Image.fromarray(FOOT.astype(np.float32)).save(path),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_matrix_as_people_save_it(tmp_path, name):
    FORMS[name](tmp_path / name)
    np.testing.assert_allclose(read_celsius(tmp_path / name, ["celsius"]), WITH_NAN, rtol=1e-6)


@pytest.mark.parametrize(("unit", "values"), [("kelvin", WITH_NAN + 273.15), ("fahrenheit", WITH_NAN * 1.8 + 32)])
def test_another_unit_is_named_with_its_setting(tmp_path, unit, values):
    np.save(tmp_path / "a.npy", np.nan_to_num(values))
    with pytest.raises(InputError, match=f'looks like {unit.title()}: set unit = "{unit}"'):
        read_celsius(tmp_path / "a.npy", ["celsius"])
    np.testing.assert_allclose(read_celsius(tmp_path / "a.npy", [unit]), WITH_NAN)


def test_a_picture_or_an_uncut_foot_is_refused(tmp_path):
    picture(0).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="Export the radiometric matrix"):
        read_celsius(tmp_path / "a.png", ["celsius"])
    np.save(tmp_path / "a.npy", np.nan_to_num(WITH_NAN, nan=22))
    with pytest.raises(InputError, match="no background"):
        load_foot(FootFiles(tmp_path / "a.npy"), "L", ["celsius"], by_rule=True)


def test_a_subject_with_one_foot_is_kept(tmp_path):
    manifest = thermogram_set(tmp_path, 4)
    manifest.write_text(manifest.read_text().replace("2R.csv", ""))
    data = read_labelled([manifest], Reading())
    assert [list(feet) for feet in data.samples["item"]] == [["L", "R"], ["L", "R"], ["L"], ["L", "R"]]
    assert data.positive == "diabetic" and data.findings[0].names == "subject2"


def test_a_source_that_gives_the_label_away_is_reported(tmp_path):
    for name, label in (("clinic", "diabetic"), ("campus", "control")):
        manifest = thermogram_set(tmp_path / name, 12, first=50 * (name == "campus"))
        pd.read_csv(manifest).assign(label=label).to_csv(manifest, index=False)
    findings = audit(StudySpec(data=sorted(tmp_path.glob("*/manifest.csv")))).findings
    assert "The source of the data alone predicts the label (AUC 1.00)" in findings[0].text


def test_pooling_with_the_database_splits_every_foot_by_the_rule(inaoe, tmp_path):
    alone = read_labelled([inaoe], Reading())
    pooled = read_labelled([inaoe, thermogram_set(tmp_path, 6)], Reading())
    assert set(alone.samples["regions"]) == {"given"} and set(pooled.samples["regions"]) == {"rule"}
    assert pooled.counts == {"Control Group": 47, "DM Group": 126} and pooled.positive == "DM Group"
    assert pooled.covariates["age"].notna().all()
