"""Heat maps, unfamiliar samples and doubtful labels."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw

from dfu_ray import Model, Recipe
from dfu_ray.encoders.angiosomes import REFERENCE_TEN, subject_features
from dfu_ray.encoders.meanings import meaning_of
from dfu_ray.encoders.patterns import NAMES
from dfu_ray.encoders.weights import WeightsUnavailable
from dfu_ray.store.results import Results
from tests.samples import call, checkpoint, picture, resolve, save, small_study, table, thermogram_set

pytestmark = pytest.mark.usefixtures("in_process")
SIZE = np.array([160, 120])


def spotted(root, count, first=0, shuffled=False):
    """Every picture has a red and a blue spot at random places, but only one class's red spot is large."""
    rng, places = np.random.default_rng(first), {}
    labels = rng.permutation(np.arange(count) % 2) if shuffled else np.arange(count) % 2
    for at, label in enumerate(labels):
        image, red = picture(first + at, tuple(SIZE)), rng.uniform(0.2, 0.8, 2) * SIZE
        ImageDraw.Draw(image).circle(tuple((red + SIZE / 2) % SIZE), 16, "blue")
        ImageDraw.Draw(image).circle(tuple(red), 16, "red") if at % 2 else None
        name = f"{('healthy', 'ulcer')[label]}/pat{first + at}_0.png"
        save(image, Path(root, name))
        places |= {name: red} if at % 2 else {}
    return places


def hits(places, folder):
    peaks = [
        np.unravel_index((heat := np.load(f"{folder}/{name}.npy")).argmax(), heat.shape)[::-1]
        / np.array(heat.shape[::-1])
        for name in places
    ]
    return np.mean(np.linalg.norm(peaks * SIZE - list(places.values()), axis=1) < 26)


@pytest.fixture(scope="module")
def resnet():
    try:
        return resolve("resnet18.a1_in1k") and "resnet18.a1_in1k:160px"
    except WeightsUnavailable as error:
        pytest.skip(str(error))


@pytest.mark.parametrize(
    "head", ["logistic", "svm", "ckb", "boosting", "sklearn.discriminant_analysis.LinearDiscriminantAnalysis"]
)
def test_the_heat_map_peaks_on_the_patch_that_holds_the_class(head, resnet):
    spotted("photos", 40)
    places = spotted("new", 16, first=100)
    small_study(data="photos", encoders=[resnet], rows={"one": Recipe(head=head)}, group_by="none").run()
    call("explain", "run", "new", "--out", "maps", "--label", "ulcer")
    # The trees look at two or three of the embedding's columns.
    assert hits(places, "maps") >= (0.6 if head == "boosting" else 0.75)
    assert set(pd.read_csv("maps/explained.csv")["explained"]) == {"ulcer"}
    name = next(iter(places))
    assert Image.open(f"maps/{name}.png").size == np.load(f"maps/{name}.npy").shape[::-1] == (448, 336)


def test_shuffled_labels_lose_the_pattern(resnet):
    places, found = spotted("new", 16, first=100), []
    for seed in (0, 200, 400):
        spotted(f"photos{seed}", 40, seed, shuffled=True)
        small_study(data=f"photos{seed}", encoders=[resnet], group_by="none").run()
        call("explain", "run", "new", "--out", "maps", "--label", "ulcer")
        found.append(hits(places, "maps"))
    assert np.mean(found) < 0.5


@pytest.mark.parametrize("options", ["", ":deep:turned"])
def test_a_transformers_patches_are_in_their_places_and_the_report_has_each_folds_maps(options, tmp_path):
    encoder = checkpoint("test_vit", tmp_path).replace("=", f"{options}=")
    spotted("photos", 40)
    places = spotted("new", 16, first=100)
    small_study(data="photos", encoders=[encoder], group_by="none").run()
    call("explain", "run", "new", "--out", "maps", "--label", "ulcer")
    assert not options or hits(places, "maps") > 0.5
    assert pd.read_csv("maps/explained.csv")["p_ulcer"].to_numpy() == pytest.approx(
        Model.load("run").predict("new")["p_ulcer"].to_numpy(), abs=1e-4
    )
    assert len(Results.load(Path("run")).tables["pictures"].query("section == 'heat' and title == 'Right'")) == 4


def test_explain_overwrites_nothing_of_anothers(tiny_encoder):
    spotted("photos", 12)
    small_study(data="photos", encoders=[tiny_encoder], group_by="none").run()
    save(picture(0), Path("mine/a.png"))
    for out in ("mine", "run", "photos/maps"):
        assert "Give a new folder" in call("explain", "run", "photos", "--out", out, code=1)
    assert "Did you mean 'ulcer'" in call("explain", "run", "photos", "--out", "maps", "--label", "ulcre", code=1)
    Path("lists").mkdir()
    Path("lists/new.csv").write_text("image\n../photos/ulcer/pat1_0.png\n")
    call("explain", "run", "lists/new.csv", "--out", "maps")
    assert len(list(Path("maps").rglob("*.npy"))) == 1 and not list(Path("photos").rglob("*.npy"))


@pytest.mark.parametrize("columns", [8, 600])
def test_a_tables_model_relies_on_the_columns_that_hold_the_class(columns):
    small_study(data=table(200, columns), rows={"svm": Recipe(head="svm")}).run()
    assert set(pd.read_csv("run/tables/reliance.csv")["feature"][:2]) == {"x0", "x1"}
    table(20, columns, seed=1).to_csv("new.csv", index=False)
    call("explain", "run", "new.csv", "--out", "why")
    parts = pd.read_csv("why/contributions.csv")
    assert set(parts.groupby("feature")["contribution"].mean().nlargest(2).index) == {"x0", "x1"}


def test_every_thermogram_feature_has_words_and_a_place_on_the_sole_where_it_has_one():
    from dfu_ray.report.figures.feet import sole_figure

    names = [*subject_features({}, 0), *REFERENCE_TEN, "sole_asymmetry", *(f"sole_{name}" for name in NAMES)]
    assert len({meaning_of(name) for name in names} - {""}) == len(names)
    assert meaning_of("R_LPA_min") == "Right outer forefoot and toes (lateral plantar artery): lowest temperature"
    figure, elsewhere = sole_figure(pd.Series({"R_MCA_min": 2.0, "sole_map_1_1": 1.0, "L_TCI": 1.0}))
    right, left = (np.nan_to_num(axis.images[0].get_array().filled(0)) for axis in figure.axes[:2])
    assert elsewhere == 0.25 and right[130:, 45:].any() and not left[25:].any() and not left[:, 40:].any()


def test_about_one_ordinary_sample_in_twenty_is_unfamiliar_and_every_strange_one():
    small_study(data=table(400, 40)).run()
    ordinary = table(1000, 40, seed=1)
    assert 0.02 < Model.load("run").predict(ordinary)["unfamiliar"].mean() < 0.08
    ordinary.head(30).assign(x5=lambda one: one["x5"] + 12).to_csv("strange.csv", index=False)
    for _ in range(2):
        assert "30 of 30 samples are unlike the training data" in call(
            "predict", "run", "strange.csv", "--out", "p.csv"
        )
    assert "30 of 30 samples are unlike" in call("evaluate", "run", "strange.csv", "--out", "new")


def test_feet_in_another_range_are_unfamiliar(tmp_path):
    small_study(data=thermogram_set(tmp_path / "feet", 60)).run()
    new = thermogram_set(tmp_path / "new", 20, first=100)
    assert Model.load("run").predict(new)["unfamiliar"].mean() <= 0.2
    for file in new.parent.glob("*L.csv"):
        matrix = np.loadtxt(file, delimiter=",")
        np.savetxt(file, matrix + 7 * (matrix > 0) * (np.arange(50)[:, None] < 20), "%g", ",")
    assert Model.load("run").predict(new)["unfamiliar"].all()


def test_on_real_wounds_snapshots_are_unfamiliar_and_flipped_labels_are_doubtful(azh, resnet):
    from sklearn.datasets import load_sample_images

    files = sorted(file for name in "DV" for file in (azh / name).glob("*.jpg"))
    frame = pd.DataFrame({"image": list(map(str, files)), "label": [file.parent.name for file in files]})
    frame["patient"] = [file.parent.name + file.stem.partition("_")[0] for file in files]
    flipped = frame.sample(frac=0.1, random_state=0).index
    frame.loc[flipped, "label"] = frame["label"].map({"D": "V", "V": "D"})
    small_study(data=frame, encoders=[resnet], rows={"svm": Recipe(head="svm")}, folds=5).run()
    top = pd.read_csv("run/tables/doubtful_labels.csv")["sample"][:20]
    assert (
        sum(
            Path(name).parent.name
            != frame.set_index("image")["label"][str(azh / Path(name).parent.name / Path(name).name)]
            for name in top
        )
        > 10
    )
    assert Model.load("run").predict(load_sample_images().images)["unfamiliar"].all()
