import io
import shutil
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from dfu_ray import InputError
from dfu_ray.data.audit import hold_back_test
from dfu_ray.data.cohort import audit, load_cohort
from dfu_ray.data.duplicates import likenesses
from dfu_ray.data.groups import NO_IDENTITY
from dfu_ray.data.images import decode, inspect
from dfu_ray.data.read import read_labelled, read_samples
from dfu_ray.spec import Reading, StudySpec
from tests.samples import photo_set, picture, pictures, save, write_rows


def read(path, **settings):
    return read_labelled([path], Reading(**settings))


def groups_of(data):
    return sorted(
        sorted(name.rpartition("/")[2] for name in names) for _, names in data.samples.groupby("group")["sample"]
    )


def seen(path):
    assert not isinstance(inspect(path), str)
    return np.asarray(decode(path.read_bytes(), 224), float)


def test_a_sideways_phone_jpeg_is_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = save(
        picture(0).transpose(Image.Transpose.ROTATE_90), tmp_path / "a.JPG", exif=exif, quality=100, subsampling=0
    )
    assert np.abs(seen(path) - np.asarray(picture(0))).mean() < 1


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        ("RGBA", "png"),
        ("P", "png"),
        ("L", "png"),
        ("LA", "png"),
        ("CMYK", "tif"),
        ("CMYK", "jpeg"),
        ("RGB", "webp"),
        ("RGB", "bmp"),
        ("RGB", "heic"),
    ],
)
def test_every_format_is_read_as_seen(tmp_path, mode, suffix):
    inspect(save(picture(0), tmp_path / "first.png"))
    image = picture(0).convert(mode)
    assert (
        np.abs(
            seen(
                save(image, tmp_path / f"a.{suffix}", quality=98)
                if suffix != "tif"
                else save(image, tmp_path / "a.tif")
            )
            - np.asarray(image.convert("RGB"))
        ).mean()
        < 5
    )


@pytest.mark.parametrize("suffix", ["png", "tiff"])
def test_sixteen_bits_are_scaled(tmp_path, suffix):
    grey = np.asarray(picture(0).convert("L"))
    assert np.array_equal(
        seen(save(Image.fromarray(grey.astype(np.uint16) * 257), tmp_path / f"a.{suffix}"))[..., 0], grey
    )


def test_what_is_transparent_is_white(tmp_path):
    assert (seen(save(Image.new("RGBA", (8, 8), (200, 0, 0, 0)), tmp_path / "a.png")) == 255).all()


def test_a_large_jpeg_is_decoded_at_a_small_scale():
    picture(0, (4000, 3000)).save(buffer := io.BytesIO(), "JPEG")
    assert decode(buffer.getvalue(), 224).size == (500, 375)


def test_all_bad_files_are_named_at_once(tmp_path):
    pictures(tmp_path, ["a/good.jpg", "a/cut.jpg", "b/cut.png", "b/empty.jpg", "b/huge.png", "b/text.jpg"])
    for name in ("a/cut.jpg", "b/cut.png"):
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-300])
    (tmp_path / "b/empty.jpg").write_bytes(b"")
    (tmp_path / "b/text.jpg").write_text("hello")
    png = (tmp_path / "b/huge.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 100_000, 100_000) + png[24:29]
    (tmp_path / "b/huge.png").write_bytes(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])
    with pytest.raises(InputError) as error:
        read(tmp_path)
    faults = dict(line.strip().split(": ", 1) for line in str(error.value).splitlines()[1:])
    assert set(faults) == {"a/cut.jpg", "b/cut.png", "b/empty.jpg", "b/huge.png", "b/text.jpg"}
    assert "pixels" in faults["b/huge.png"]


def test_litter_and_run_folders_are_never_classes(tmp_path):
    pictures(tmp_path, ["a/1.jpg", "b/2.jpg", "__MACOSX/a/1.jpg", "a/.ipynb_checkpoints/1.jpg", "run/figures/roc.png"])
    for name in (".DS_Store", "a/._1.jpg", "a/Thumbs.db", "notes/read.txt", "run/store/run.json"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("{}")
    assert read(tmp_path).samples["sample"].tolist() == ["a/1.jpg", "b/2.jpg"]


@pytest.mark.parametrize(
    ("ill", "well"),
    [
        ("Abnormal(Ulcer)", "Normal(Healthy skin)"),
        ("infected", "not infected"),
        ("1", "0"),
        ("úlcera [1]", "健康 control"),
    ],
)
def test_the_positive_class_is_found_and_can_be_set(tmp_path, ill, well):
    pictures(tmp_path, [f"{ill}/x.png", f"{ill}/y.png", f"{well}/z.png"])
    assert (read(tmp_path).classes, read(tmp_path).positive) == (sorted([ill, well]), ill)
    assert read(tmp_path, positive=well.upper()).positive == well


@pytest.mark.parametrize(
    ("names", "groups"),
    [
        (["a/pat7_1", "a/pat7_2", "b/pat8_1"], [["pat7_1", "pat7_2"], ["pat8_1"]]),
        (["a/pat7_1", "b/pat7_2", "b/pat8", "b/pat8 (2)"], [["pat7_1", "pat7_2"], ["pat8 (2)", "pat8"]]),
        (
            ["a/patient_7_left", "a/patient_7_right", "b/patient_8_left"],
            [["patient_7_left", "patient_7_right"], ["patient_8_left"]],
        ),
        (["a/IMG_0001", "a/IMG_0002", "b/IMG_0001"], None),
        (["ulcer/ulcer_1", "ulcer/ulcer_2", "healthy/healthy_1"], None),
        (["a/DFU2021_1", "a/DFU2021_2", "b/DFU2021_3"], None),
        (["grade1/grade1_1", "grade1/grade1_2", "grade2/grade2_1"], None),
    ],
)
def test_groups_from_names(tmp_path, names, groups):
    data = read(pictures(tmp_path, [f"{name}.png" for name in names]))
    if groups:
        assert groups_of(data) == [[f"{name}.png" for name in group] for group in groups]
    else:
        assert len(groups_of(data)) == len(names) and data.findings[0].text == NO_IDENTITY


def test_groups_from_a_pattern_or_a_folder_level(tmp_path):
    pictures(tmp_path, ["a/site/ann/x-1.png", "a/site/bo/x-2.png", "b/site/ann/y-2.png"])
    assert groups_of(read(tmp_path, group_by="folder:3")) == [["x-1.png", "y-2.png"], ["x-2.png"]]
    assert groups_of(read(tmp_path, group_by=r"-(\d)")) == [["x-1.png"], ["x-2.png", "y-2.png"]]
    with pytest.raises(InputError, match=r"does not match b/site/ann/y-2\.png"):
        read(tmp_path, group_by="x")


def test_splits_above_and_patients_below_are_not_classes(tmp_path):
    names = ["Train/a/ann/1", "Train/a/ann/2", "val/b/bo/1", "Train/b/cy/1", "test/a/di/1", "test/b/cy/2"]
    data, test = hold_back_test(read(pictures(tmp_path, [f"archive/{name}.png" for name in names])))
    assert data.classes == ["a", "b"]
    assert sorted(data.samples["group"]) == ["ann", "ann", "bo"] and sorted(test.samples["group"]) == ["cy", "di"]
    assert "1 training samples share" in data.findings[-1].text


def test_copies_join_one_group_and_clashing_labels_are_named(tmp_path):
    original = picture(50, (300, 200))
    pictures(tmp_path, ["a/other.png", "b/another.png"])
    save(original, tmp_path / "a/original.png")
    shutil.copy(tmp_path / "a/original.png", tmp_path / "b/exact.png")
    save(original.resize((150, 100)).transpose(Image.Transpose.FLIP_LEFT_RIGHT), tmp_path / "a/small.jpg", quality=60)
    save(original.transpose(Image.Transpose.ROTATE_90), tmp_path / "a/turned.webp")
    data = read(tmp_path)
    assert data.duplicates == [["a/original.png", "a/small.jpg", "a/turned.webp", "b/exact.png"]]
    assert len(groups_of(data)) == 3
    assert "a/original.png (a)" in str(data.findings[-1]) and "b/exact.png (b)" in str(data.findings[-1])


def test_copies_planted_among_real_wounds_are_found(azh, tmp_path):
    rng, originals = np.random.default_rng(0), sorted(azh.glob("*/*.jpg"))
    shutil.copytree(azh, tmp_path / "set", copy_function=shutil.copyfile)
    for folder in (tmp_path / "set", *(tmp_path / "set").glob("*/")):
        folder.chmod(0o755)
    for file in originals:
        image = Image.open(file)
        if (way := rng.integers(8)) < 7:
            image = image.transpose(Image.Transpose(way))
        image = image.resize(
            [round(side * scale) for scale in [rng.uniform(0.5, 1.5)] for side in image.size], rng.choice([0, 1, 2, 3])
        )
        save(image, tmp_path / "set" / file.parent.name / f"copy{file.name}", quality=int(rng.integers(50, 96)))
    sets = [{name.replace("copy", "") for name in names} for names in read(tmp_path / "set").duplicates]
    assert sum(len(names) for names in sets) >= 0.98 * len(originals)
    assert sum(len(names) for names in sets if len(names) > 1) < 0.005 * len(originals)


def test_likenesses_are_between_different_groups():
    embeddings = np.random.default_rng(0).normal(size=(2000, 32))
    embeddings[[5, 1500]] = embeddings[[4, 7]] + 0.05
    (first, second, cosine), runner_up = likenesses(embeddings, np.arange(2000) // 2, 2)
    assert (first, second) == (7, 1500) and cosine > 0.99 > runner_up[2]


def test_the_order_in_which_files_are_listed_changes_nothing(tmp_path, monkeypatch):
    shutil.copy(photo_set(tmp_path) / "ulcer" / "pat9_0.png", tmp_path / "healthy" / "again.png")
    first = load_cohort(StudySpec(data=tmp_path))
    for seed in range(3):
        files = np.random.default_rng(seed).permutation(list(tmp_path.glob("*/*"))).tolist()
        monkeypatch.setattr("dfu_ray.data.read.list_files", lambda root, files=files: (files, []))
        again = load_cohort(StudySpec(data=tmp_path))
        assert again.data.fingerprint() == first.data.fingerprint() and np.array_equal(again.folds, first.folds)


def test_shortcuts_are_reported(tmp_path):
    for number in range(40):
        save(
            picture(number, (40 + number, 40)),
            tmp_path / ("a" if number < 20 else "b") / f"{number}.{'png' if number < 20 else 'jpg'}",
        )
    found = [one.text for one in audit(StudySpec(data=tmp_path)).findings if one.topic == "shortcut"]
    assert [text.partition(" alone")[0] for text in found] == ["Image size", "File type"]
    clean = audit(StudySpec(data=photo_set(tmp_path / ".clean")))
    assert not [one for one in clean.findings if one.serious]


def test_part_b_groups_patches_by_photograph(tmp_path):
    names = [
        f"{task}/Aug-{sign}/{photo}_{patch}.jpg"
        for task in ("Infection", "Ischaemia")
        for sign, photo in (("Positive", "a"), ("Negative", "b"))
        for patch in ("10", "20_M")
    ]
    pictures(tmp_path, names)
    data = read(tmp_path / "Infection")
    assert (
        groups_of(data) == [["a_10.jpg", "a_20_M.jpg"], ["b_10.jpg", "b_20_M.jpg"]] and data.positive == "Aug-Positive"
    )
    with pytest.raises(InputError, match="several tasks"):
        read(tmp_path)


def test_dfuc2021_leaves_unlabelled_rows_out(tmp_path):
    pictures(tmp_path, [f"images/{number}.jpg" for number in range(3)])
    rows = [["0.jpg", 0, 1, 0, 0], ["1.jpg", "0.0", "0.0", "0.0", "1.0"], ["2.jpg", "", "", "", ""]]
    write_rows(tmp_path / "train.csv", [["image", "none", "infection", "ischaemia", "both"], *rows])
    assert read(tmp_path).samples["label"].tolist() == ["infection", "both"]


def test_unlabelled_photographs_are_read_for_prediction(tmp_path):
    pictures(tmp_path, ["x.png", "y.png"])
    assert read_samples([tmp_path], Reading()).samples["sample"].tolist() == ["x.png", "y.png"]
    assert read_samples([tmp_path / "y.png"], Reading()).samples["sample"].tolist() == ["y.png"]
    with pytest.raises(InputError, match="has no labels"):
        read(tmp_path)
