"""Who is the same patient."""

import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw, ImageOps

from dfu_ray.data import recrops
from dfu_ray.data.groups import NO_IDENTITY
from tests.samples import blotches, call, check, pictures, save, small_study, table, write_rows

CLASSES = ("healthy", "ulcer")
pytestmark = pytest.mark.usefixtures("in_process")


def photos(root, pattern, patients=12, visits=3, **more):
    """Each picture's true patient."""
    names = {
        pattern.format(c=CLASSES[n % 2], n=n, v=v, k=n // 2, m=1 + (n + 3 * v) % 9, who="abcdefghijkl"[n] * 3): n
        for n in range(patients)
        for v in range(visits)
    }
    pictures(root, names, **more)
    return names


def same_groups(found, truth):
    pairs = {(found["group_of"][name], patient) for name, patient in truth.items()}
    return len(pairs) == len(set(truth.values())) == found["groups"]


def said(found):
    return " ".join(f"{one['text']} {one['names']}" for one in found["findings"])


@pytest.mark.parametrize(
    "pattern",
    [
        "{c}/week{v}/pat{n}_{v}.jpg",
        "{c}/Visit {v}/a{n}_x.jpg",
        "{c}/batch{v}/Patient {n}.jpg",
        "{c}/2024-0{m}-05/p{n}_{v}.jpg",
        "{c}/visit{v}/{who}/IMG_{v}.jpg",
        "{c}/{who}/day{v}_left.jpg",
        "{c}/{who}/{v}_0.jpg",
        "{c}/{who} week {v}/1.jpg",
        "{c}/20240{m}05_pat{n}.jpg",
        "{c}/05.0{m}.2024 w{n}.jpg",
        "{c}/visit{v}_w{n}.jpg",
        "{c}/site1_subject-{n}_{v}.jpg",
    ],
)
def test_patients_are_told_from_visits_and_dates(tmp_path, pattern):
    truth = photos(tmp_path, pattern)
    assert same_groups(check(tmp_path), truth)


@pytest.mark.parametrize(
    "pattern",
    [
        "{c}/IMG_20240{m}05_10{n:02}0{v}.jpg",
        "{c}/PXL_20240{m}05_10{n:02}0{v}123.MP.jpg",
        "{c}/WhatsApp Image 2024-0{m}-05 at 10.{n:02}.0{v}.jpeg",
        "{c}/IMG-20240{m}05-WA{n:02}0{v}.jpg",
        "{c}/photo_2024-0{m}-05_10-{n:02}-0{v}.jpg",
        "{c}/Screenshot 5 Mar 2024 10.{n:02}.0{v}.png",
        "{c}/240{m}05_{n}{v}.jpg",
        "{c}/2024-0{m}-05/{n}{v}.jpg",
    ],
)
def test_a_date_is_nobody(tmp_path, pattern):
    photos(tmp_path, pattern)
    assert (found := check(tmp_path))["groups"] == 36 and NO_IDENTITY in said(found)


def test_folders_and_names_that_cut_across_each_other_are_not_guessed_at(tmp_path):
    truth = photos(tmp_path, "{c}/t{v}/a{n}_1.jpg")
    assert "--group-by folder:2" in call("check", tmp_path, code=1)
    assert same_groups(check(tmp_path, "--group-by", "([^/_]+)_[^/]*$"), truth)


def test_a_few_copies_names_do_not_hide_that_no_identity_was_given(tmp_path):
    pictures(tmp_path, [*(f"{CLASSES[n % 2]}/{n}.jpg" for n in range(20)), "healthy/8 - Copy.jpg", "ulcer/3 (2).jpg"])
    assert (found := check(tmp_path))["groups"] == 20 and NO_IDENTITY in said(found)


@pytest.mark.parametrize(
    "copy",
    [
        "aug_{s}.jpg",
        "rot90_{s}.jpg",
        "r15_{s}.jpg",
        "{s}_flipped.jpg",
        "{s}_jpg.rf.0a1b{n}.jpg",
        "{c}_original_{s}.jpg_9f-{n}.jpg",
    ],
)
@pytest.mark.parametrize("stem", ["{k}", "heel-{who}"])
def test_an_augmented_copy_joins_its_source_and_only_that(tmp_path, copy, stem):
    """Each class numbers its own from 0. The pictures are unrelated, so only the names can tell."""
    truth = photos(tmp_path, "{c}/" + stem + ".jpg", visits=1)
    truth |= photos(tmp_path, "{c}/" + copy.replace("{s}", stem), visits=1, first_seed=50)
    assert same_groups(check(tmp_path), truth)


@pytest.mark.parametrize("flags", [[], ["--group-column", "who"]])
def test_a_sheet_beside_the_folders_gives_patients_folds_and_sites(tmp_path, flags):
    truth = photos(tmp_path / "photos", "{c}/{n}{v}.jpg")
    lines = [[name.partition("/")[2], n, n // 4, "AB"[n % 3 > 0], 5 + n / 10] for name, n in truth.items()]
    write_rows(
        tmp_path / "photos" / "list.csv", [["image", "who" if flags else "Patient No", "fold", "site", "HbA1c"], *lines]
    )
    found = check("photos", *flags)
    assert (
        same_groups(found, truth)
        and found["covariates"] == ["site"]
        and [one["what"] for one in found["unused"]] == ["HbA1c"]
    )
    assert check("photos", *flags, "--covariates", "hba1c")["covariates"] == ["HbA1c"]
    assert "fold column has 3" in check("photos", *flags, "--folds", 4, code=1)["problems"][0]


@pytest.mark.parametrize(
    "flag",
    [
        "--group-column who",
        "--fold-column f",
        "--label-column x",
        "--covariates age",
        "--unit kelvin",
        "--sheet A",
        "--features a",
        "--min-temperature 20",
    ],
)
def test_a_flag_that_the_layout_cannot_use_is_refused(tmp_path, flag):
    photos(tmp_path, "{c}/pat{n}_{v}.jpg", visits=1)
    assert f"{flag.split()[0]} " in call("check", tmp_path, *flag.split(), code=1)


def test_pooled_sources_each_keep_their_groups(tmp_path):
    photos(tmp_path / "a", "{c}/{who}/{v}.jpg")
    photos(tmp_path / "b", "{c}/pat{n}_{v}.jpg", first_seed=100)
    assert check("a", "b")["groups"] == 24


def test_the_same_ids_in_two_sources_stay_together_however_they_are_written():
    for seed, kind in enumerate((int, float)):
        table(40, seed=seed).assign(
            group=(np.arange(40) // 2).astype(kind), label=(np.arange(40) // 2 % 2).astype(kind)
        ).to_csv(f"{seed}.csv", index=False)
    found = check("0.csv", "1.csv")
    assert (found["groups"], found["classes"]) == (20, {"0": 40, "1": 40}) and "several sources" in said(found)


def test_the_patient_wins_over_a_clinical_group_and_a_second_id_joins():
    frame = (
        table().rename(columns={"group": "Patient"}).assign(Group=np.arange(60) % 6, MRN=np.arange(60) // 2 * 7 + 5000)
    )
    frame.assign(MRN=frame["MRN"].replace(5014, 5000)).to_csv("t.csv", index=False)
    found = check("t.csv")
    assert found["groups"] == 29 and found["features"] == [*(f"x{at}" for at in range(8)), "Group"]


def test_numbering_that_starts_again_in_each_class_gives_counts_that_agree(tmp_path, tiny_encoder):
    photos(tmp_path / "photos", "{c}/{k}_{v}.jpg", visits=2)
    view = small_study(data="photos", encoders=[tiny_encoder]).run().views[""]
    assert pd.read_csv("run/tables/by_patient_summary.csv")["groups"].sum() == view.data.groups == 6
    assert "(patients)" not in (tmp_path / "run" / "report.html").read_text()


def changed(image, rng, kind):
    """Cropped, turned, zoomed, turned and cropped, or cropped and mirrored."""
    size, (width, height) = image.size, image.size
    if kind in (1, 3):
        image = image.rotate(rng.uniform(-20, 20), Image.Resampling.BILINEAR)
    if kind != 1:
        across, down = [rng.uniform(0.5, 0.7)] * 2 if kind == 2 else rng.uniform(0.6, 0.9, 2)
        left, top = rng.uniform(0, 1 - across) * width, rng.uniform(0, 1 - down) * height
        image = image.crop((left, top, left + across * width, top + down * height))
    return image.resize(size) if kind == 2 else ImageOps.mirror(image) if kind == 4 else image


def with_crops(root, count=12):
    rng = np.random.default_rng(0)
    for n in range(count):
        save(blotches(n), root / CLASSES[n % 2] / f"{n}.jpg")
        save(changed(blotches(n), rng, n % 5), root / CLASSES[n % 2] / f"{100 + n}.jpg")
    return {f"{CLASSES[n % 2]}/{at + n}.jpg": n for n in range(count) for at in (0, 100)}


def test_recrops_join_alike_in_check_and_in_a_study_and_are_cached(tmp_path, tiny_encoder, monkeypatch):
    truth = with_crops(tmp_path / "photos")
    assert same_groups(found := check("photos"), truth) and check("photos", "--group-by", "none")["groups"] == 24
    for name in ("recrops", "keypoints_of"):
        monkeypatch.delattr(f"dfu_ray.data.keypoints.{name}")
    folds = small_study(data="photos", encoders=[tiny_encoder]).run().folds
    assert folds.set_index("sample")["group"].to_dict() == found["group_of"]
    assert len(pd.read_csv("run/tables/recrops.csv")) == 12


def test_a_recrop_across_the_users_own_folds_is_reported(tmp_path):
    lines = [
        [name, name.partition("/")[0], (n // 2 + (name == "healthy/100.jpg")) % 3]
        for name, n in with_crops(tmp_path).items()
    ]
    found = check(write_rows(tmp_path / "m.csv", [["image", "label", "fold"], *lines]))
    assert "Your own folds divide them, so the figures are too high. healthy/0.jpg ~ healthy/100.jpg" in said(found)


def test_evaluate_leaves_out_recrops_of_training_pictures_or_says_that_it_cannot(tmp_path, tiny_encoder):
    with_crops(tmp_path / "photos")
    small_study(data="photos", encoders=[tiny_encoder]).run()
    for n in (50, 51, 52, 53):
        save(blotches(n), tmp_path / "new" / CLASSES[n % 2] / f"w{n}.jpg")
    save(blotches(3).crop((5, 9, 80, 90)), tmp_path / "new" / "ulcer" / "other.jpg")
    assert "Left out 1 samples that were in the training data" in call("evaluate", "run", "new", "--out", "scores")
    shutil.rmtree("photos")
    assert "Re-crops of the training pictures were not looked for" in call("evaluate", "run", "new", "--out", "scores")


def test_planted_crops_of_real_wounds_are_joined_with_the_names_hidden(azh, tmp_path):
    rng, truth = np.random.default_rng(1), {}
    files = sorted(azh.glob("[DPSV]/*.jpg"))
    numbers = iter(rng.permutation(2 * len(files)))
    for at, file in enumerate(files):
        original = Image.open(file).convert("RGB")
        for image in (original, changed(original, rng, at % 5))[: 1 + (at % 2 == 0)]:
            name = save(image, tmp_path / "set" / file.parent.name / f"{next(numbers)}.jpg", quality=85)
            truth[f"{file.parent.name}/{name.name}"] = at, f"{file.parent.name}{file.stem.partition('_')[0]}"
    found = pd.DataFrame(truth.values(), list(truth), ["original", "photograph"]).assign(
        group=pd.Series(check("set")["group_of"])
    )
    planted = found.groupby("original")["group"].agg(["size", "nunique"]).query("size == 2")
    assert (planted["nunique"] == 1).mean() >= 0.95
    assert (found.groupby("group")["photograph"].transform("nunique") > 1).mean() < 0.005


def test_a_shared_watermark_joins_nobody():
    images = [blotches(seed, 192) for seed in range(20)]
    for image in images:
        (pen := ImageDraw.Draw(image)).rectangle((0, 130, 192, 192), "white")
        pen.text((4, 134), "Foot Clinic (c) 24\n|1|2|3|4|5|6| cm", fill="black", font_size=22)
    assert not len(recrops.recrops(list(map(recrops.keypoints_of, images))))
