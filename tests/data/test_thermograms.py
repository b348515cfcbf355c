import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import ndimage

from dfu_ray import InputError
from dfu_ray.data.cohort import audit
from dfu_ray.data.feet import FootFiles, load_foot
from dfu_ray.data.matrices import read_celsius
from dfu_ray.data.read import read_labelled
from dfu_ray.data.soles import fault_in, misplacement
from dfu_ray.encoders.angiosomes import subject_features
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


def lines_of(matrix, delimiter=","):
    return [delimiter.join(f"{value:g}" for value in row) for row in matrix]


def flir(matrix):
    return [
        "File:,D:\\IR_1.jpg",
        "",
        "Parameters:,Emissivity:,0.98",
        *(f"{'' if at else 'Frame 1'},{line}" for at, line in enumerate(lines_of(matrix))),
    ]


def from_r(matrix):
    names = ",".join(f'"V{at}"' for at in range(matrix.shape[1]))
    return [f'"",{names}', *(f'"{at}",{line.replace("nan", "NA")}' for at, line in enumerate(lines_of(matrix), 1))]


TIGHT = FOOT[FOOT.any(axis=1)][:, FOOT.any(axis=0)]
WIDE = TIGHT.shape[1]
EXPORTS = {
    "FLIR": flir(TIGHT),
    "R": from_r(np.where(TIGHT > 0, TIGHT, np.nan)),
    "padded": ["Camera,T1,,", ",,,", "Matrix,,,", *lines_of(TIGHT)],
    "padded to the full width": [
        "Camera,T1" + "," * (WIDE - 2),
        "Emissivity,0.98" + "," * (WIDE - 2),
        *lines_of(TIGHT),
        "Max,33.1" + "," * (WIDE - 2),
    ],
    "dated": ["Camera: T1", "2024-03-05 10:22:01", *lines_of(TIGHT)],
    "footer": [*lines_of(TIGHT), "", "Max,33.1", "Min,28.0"],
    "trailing": [line.replace(".", ",") + ";" for line in lines_of(TIGHT, ";")],
}


def features(path, mask=None):
    return subject_features({"L": load_foot(FootFiles(path, mask=mask), "L", ["celsius"], by_rule=True)}, 18)


@pytest.fixture
def plain(tmp_path):
    np.save(tmp_path / "plain.npy", TIGHT)
    return pytest.approx(features(tmp_path / "plain.npy"), nan_ok=True)


@pytest.mark.parametrize("name", EXPORTS)
def test_an_export_gives_the_plain_matrixs_features(tmp_path, name, plain):
    (tmp_path / "a.csv").write_text("\n".join(EXPORTS[name]))
    assert features(tmp_path / "a.csv") == plain


@pytest.mark.parametrize(
    "broken", ["1,2,3,4,5,6,7,8,9,10,11,12", lines_of(TIGHT)[20].replace(",", ",hot,", 1).rpartition(",")[0]]
)
def test_a_broken_row_is_named(tmp_path, broken):
    (tmp_path / "a.csv").write_text("\n".join([*lines_of(TIGHT)[:30], broken, *lines_of(TIGHT)[31:]]))
    with pytest.raises(InputError, match="line 31 "):
        features(tmp_path / "a.csv")


def test_hundredths_of_a_kelvin(tmp_path):
    Image.fromarray(np.where(FOOT > 0, (FOOT * 100).round() + 27315, 0).astype(np.uint16)).save(tmp_path / "a.tif")
    np.testing.assert_allclose(read_celsius(tmp_path / "a.tif", ["celsius"]), WITH_NAN, atol=0.0051)


def in_room(matrix, warmth=21.5):
    return np.where(matrix > 0, matrix, np.random.default_rng(0).normal(warmth, 0.2, matrix.shape)).round(3)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (flir(in_room(FOOT)), "no background"),
        ([line + ";" for line in lines_of(in_room(FOOT), ";")], "no background"),
        (lines_of(np.pad(in_room(FOOT), 6)), "no background"),
        (
            lines_of(in_room(np.pad(FOOT, 8)) * ndimage.binary_dilation(np.pad(FOOT, 8), iterations=5)),
            "the room around it",
        ),
        (lines_of(np.hstack([FOOT, FOOT])), "two soles"),
        (lines_of(np.hstack([TIGHT, TIGHT])), "two soles"),
    ],
)
def test_the_room_or_a_second_foot_is_never_measured(tmp_path, lines, cause):
    (tmp_path / "a.csv").write_text("\n".join(lines))
    with pytest.raises(InputError, match=cause):
        features(tmp_path / "a.csv")


@pytest.mark.parametrize("columns", [["left", "right"], ["frame"]])
def test_both_feet_in_one_frame_are_read_with_their_masks(tmp_path, columns, plain):
    frame = np.hstack([foot(1), FOOT])
    np.savetxt(tmp_path / "frame.csv", in_room(frame), delimiter=",")
    on_left = np.arange(frame.shape[1]) >= FOOT.shape[1]
    Image.fromarray((frame > 0) & on_left).save(tmp_path / "l.png")
    np.save(tmp_path / "r.npy", (frame > 0) & ~on_left)
    lines = [
        ["subject", "label", *columns, "left_mask", "right_mask"],
        ["s1", "a", *["frame.csv"] * len(columns), "l.png", "r.npy"],
    ]
    (feet,) = read_labelled([write_rows(tmp_path / "m.csv", lines)], Reading()).samples["item"]
    assert subject_features({"L": feet["L"]}, 18) == plain and np.nansum(feet["R"].celsius) == pytest.approx(
        foot(1).sum()
    )


def test_a_line_for_each_foot_asks_for_left_and_right(tmp_path):
    thermogram_set(tmp_path, 1)
    lines = [["subject", "label", "side", "file"], *(["s0", "a", side, f"0{side}.csv"] for side in "LR")]
    with pytest.raises(InputError, match="`left` and `right`"):
        read_labelled([write_rows(tmp_path / "long.csv", lines)], Reading())


def test_real_feet_that_are_turned_or_mirrored_are_noticed(inaoe, tmp_path):
    feet = [
        (side, foot.celsius)
        for item in read_labelled([inaoe], Reading()).samples["item"]
        for side, foot in item.items()
    ]
    assert len(feet) == 334 and not any(misplacement(one > 0, side) for side, one in feet)
    for change, doubt in ((np.flipud, "upside"), (lambda one: one[::-1, ::-1], "upside"), (np.fliplr, "other side")):
        assert np.mean([doubt in (misplacement(change(one > 0), side) or "") for side, one in feet]) > 0.95
    assert all("soles" in fault_in(np.hstack([one, one[:, ::-1]])) for _, one in feet)
    np.save(tmp_path / "a.npy", feet[0][1][::-1])
    manifest = write_rows(tmp_path / "m.csv", [["subject", "label", "left"], ["s1", "a", "a.npy"]])
    assert "seem to be upside down: 1. If they are, their angiosomes are wrong. s1 (L)" in str(
        read_labelled([manifest], Reading()).notes()
    )
