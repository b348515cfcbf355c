"""Folders of photographs as downloads and cameras leave them."""

import io
import shutil
import struct

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from dfu_ray.data.images import decode
from tests.samples import call, check, photo_set, picture, pictures, save, small_study, write_rows

pytestmark = pytest.mark.usefixtures("in_process")


def unused(found):
    return {one["what"]: one["why"] for one in found["unused"]}


@pytest.mark.parametrize(
    "path", ["{part}_data/{c}", "DFU {part}ing set/{c}", "all/{part}/images/{c}", "images/{part}/{c}", "{c}/{part}"]
)
def test_parts_are_never_classes_or_patients(tmp_path, path):
    pictures(
        tmp_path, [path.format(part="test" if n >= 12 else "train", c="ab"[n % 2]) + f"/{n}.jpg" for n in range(16)]
    )
    found = check(tmp_path)
    assert (found["classes"], found["test_samples"], found["groups"]) == ({"a": 8, "b": 8}, 4, 16)


@pytest.mark.parametrize(
    "mask", ["{c}/{n}_mask.png", "{c}/{n}.png", "{c}/{n}_m.png", "{c}/masks/{n}.png", "labels/{c}/{n}.png"]
)
def test_masks_are_not_samples(tmp_path, mask):
    pictures(tmp_path, [f"{'ab'[n % 2]}/{n}.jpg" for n in range(10)])
    masks = [mask.format(c="ab"[n % 2], n=n) for n in range(10)]
    for n, name in enumerate(masks):
        save(Image.fromarray(np.tri(48, 64, n, np.uint8) * (n % 2) * 255), tmp_path / name)
    found = check(tmp_path)
    assert found["classes"] == {"a": 5, "b": 5} and unused(found) == dict.fromkeys(masks, "a mask, not a photograph")


def test_images_and_labels_are_not_classes(tmp_path):
    pictures(tmp_path, [f"{folder}/{n}.png" for n in range(6) for folder in ("images", "labels")])
    assert "has no labels" in call("check", tmp_path, code=1)


def test_every_file_is_a_sample_or_is_named(tmp_path, tiny_encoder):
    photos = photo_set(tmp_path / "photos", ("a", "b", "c"), patients=3)
    for seed, name in enumerate(["a/x.jpe", "b/y.mpo", "a/z.dcm", "b/noending", "loose.jpg"], 900):
        save(picture(seed), photos / name, format="JPEG")
    (photos / "gangrene").symlink_to("../unmounted")
    (photos / "empty").mkdir()
    (photos / "notes.txt").write_text("hello")
    found = check(photos, "--folds", 3, "--classes", "a,b")
    on_disk = {file.relative_to(photos).as_posix() for file in photos.rglob("*") if not file.is_dir()} | {"empty"}
    assert {*found["group_of"], *unused(found)} == on_disk and {"a/x.jpe", "b/y.mpo"} < {*found["group_of"]}
    small_study(data=photos, encoders=[tiny_encoder], classes="a,b").run()
    flow = pd.read_csv("run/tables/data_flow.csv", index_col="step")["count"]
    assert flow[["Files found", "Files read", "Samples read", "Samples studied"]].tolist() == [25, 21, 21, 14]
    for command in (["features", photos, "--encoder", tiny_encoder], ["predict", "run", photos]):
        assert "a/z.dcm" in call(*command, "--out", f"{command[0]}.csv")


def test_roboflows_one_hot_sheets_give_the_classes(tmp_path):
    for part, numbers in (("train", range(12)), ("test", range(12, 16))):
        pictures(tmp_path / part, names := [f"{n}_jpg.rf.ab{n}.jpg" for n in numbers], numbers[0])
        lines = [[name, 1 - at % 2, at % 2] for at, name in enumerate(names)]
        write_rows(tmp_path / part / "_classes.csv", [["filename", " healthy", " ulcer"], *lines])
    found = check(tmp_path)
    assert (found["classes"], found["test_samples"], found["unused"]) == ({"healthy": 8, "ulcer": 8}, 4, [])
    assert check("train/_classes.csv")["classes"] == {"healthy": 6, "ulcer": 6}


def test_a_downloads_top_folder_points_to_the_classes(tmp_path):
    folders = ("Originals", "Patches/Ulcer", "Patches/Healthy", "TestSet")
    pictures(tmp_path / "DFU", [f"{folders[n % 4]}/{n}.jpg" for n in range(20)])
    assert "DFU/Patches: give that folder" in call("check", "DFU", code=1)
    shutil.rmtree("DFU/TestSet")
    assert "DFU/Patches" in call("check", "DFU", code=1)


def matrix_profile(primaries):
    """An ICC profile with a gamma of 2.2, and these primaries in XYZ."""

    def xyz(values):
        return b"XYZ \0\0\0\0" + struct.pack(">3i", *(round(one * 65536) for one in values))

    white, curve = xyz((0.9642, 1, 0.8249)), b"curv\0\0\0\0" + struct.pack(">IH", 1, 563) + b"\0\0"
    tags = {b"wtpt": white} | {name + b"XYZ": xyz(one) for name, one in zip((b"r", b"g", b"b"), primaries, strict=True)}
    tags |= {name + b"TRC": curve for name in (b"r", b"g", b"b")}
    starts = np.cumsum([132 + 12 * len(tags), *map(len, tags.values())])
    directory = b"".join(
        name + struct.pack(">II", start, len(one)) for (name, one), start in zip(tags.items(), starts, strict=False)
    )
    header = (
        struct.pack(">I", starts[-1]) + b"\0\0\0\0\2\x10\0\0mntrRGB XYZ " + bytes(12) + b"acsp" + bytes(28) + white[8:]
    )
    return header.ljust(128, b"\0") + struct.pack(">I", len(tags)) + directory + b"".join(tags.values())


@pytest.mark.parametrize("form", ["JPEG", "PNG"])
def test_a_wide_colour_profile_gives_the_colours_of_the_same_picture_in_srgb(form):
    adobe = np.array([[0.6097, 0.3111, 0.0195], [0.2053, 0.6257, 0.0609], [0.1492, 0.0632, 0.7446]])
    srgb = np.array([[0.4361, 0.2225, 0.0139], [0.3851, 0.7169, 0.0971], [0.1431, 0.0606, 0.7141]])
    colour = np.array([200, 70, 60])
    stored = (
        ((((colour / 255 + 0.055) / 1.055) ** 2.4 @ srgb @ np.linalg.inv(adobe)) ** (1 / 2.2) * 255).round().astype(int)
    )
    Image.new("RGB", (32, 32), tuple(stored)).save(
        file := io.BytesIO(), form, icc_profile=matrix_profile(adobe), quality=98
    )
    assert (
        np.abs(stored - colour).max() > 20 > 3 > np.abs(np.asarray(decode(file.getvalue(), 224))[9, 9] - colour).max()
    )


@pytest.mark.parametrize("ending", [".png", ".tiff"])
@pytest.mark.parametrize("mode", ["L", "RGB"])
def test_twelve_bits_in_a_sixteen_bit_file_are_not_blank(ending, mode):
    pixels = np.asarray(picture(0).convert(mode)).astype(np.uint16)
    content = cv2.imencode(ending, (pixels[..., ::-1] if mode == "RGB" else pixels) * 16)[1].tobytes()
    assert np.abs(np.asarray(decode(content, 224).convert(mode), int) - pixels).max() <= 1
    assert np.ptp(np.asarray(decode(cv2.imencode(ending, 29000 + 5 * pixels)[1].tobytes(), 224))) == 255


def test_check_sums_up_hundreds_of_copies(tmp_path):
    photos = photo_set(tmp_path / "photos", patients=50)
    for file in sorted(photos.glob("*/*")):
        shutil.copy(file, file.with_name(f"again{file.name}"))
    lines = call("check", photos, "--group-by", "none").splitlines()
    assert len(lines) < 16 and lines[-1] == "--json lists 195 more sets of copies."
