"""The user's own estimators, encoders and predictions."""

import json
import re
import sys
from importlib import invalidate_caches
from pathlib import Path

import httpx2
import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import timm
import torch
from huggingface_hub.errors import GatedRepoError
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

from dfu_ray import CKBClassifier, InputError, LassoSelector, Model, Range, Recipe, Study
from dfu_ray.encoders.network import Embedder
from dfu_ray.encoders.weights import Readout
from dfu_ray.fitting import foreign
from dfu_ray.heads.boosting import BoostingClassifier
from dfu_ray.store.fingerprint import fingerprint
from tests.samples import call, checkpoint, photo_set, resolve, small_study, table, table_file

pytestmark = pytest.mark.usefixtures("in_process")
FRAME = table(90, classes=tuple("abc"), signal=3)


@pytest.mark.parametrize(
    ("recipe", "holds_samples"),
    [
        (Recipe(head=RandomForestClassifier(10)), False),
        (Recipe(head="sklearn.naive_bayes.GaussianNB", selector=SelectKBest(k=3)), False),
        (Recipe(head=RidgeClassifier, selector="sklearn.decomposition:PCA", settings={"PCA.n_components": 4}), False),
        (Recipe(head=make_pipeline(PCA(4), LogisticRegression()), selector=make_pipeline(PCA(6)), smote=True), False),
        (Recipe(head=CKBClassifier(4, width=32, lr=0.01), selector=LassoSelector(top_k=3)), False),
        (Recipe(head=KNeighborsClassifier()), True),
        (Recipe(head=SVC(decision_function_shape="ovo")), True),
    ],
)
def test_any_estimator_is_scored_tested_resumed_and_exported(tmp_path, recipe, holds_samples):
    study = small_study(data=FRAME, rows={"base": Recipe(head="logistic", columns="x7"), "mine": recipe})
    view = study.run().views[""]
    assert view.tests["p"].item() < 0.05 and view.summary.model.row == "mine"
    assert (Model.load("run").predict(FRAME)["predicted"] == FRAME["label"]).mean() > 0.85
    assert ("holds patients' data" in (tmp_path / "run" / "model" / "README.md").read_text()) == holds_samples
    assert not study.but(anonymous=True).run().ran


def test_their_settings_are_searched_like_ours():
    space = {
        "head": [GaussianNB(), RandomForestClassifier(5), "logistic"],
        "selector": ["none", PCA()],
        "RandomForestClassifier.max_depth": Range(1, 9),
        "selector.n_components": [2, 5],
        "GaussianNB.priors": [None, (0.2, 0.3, 0.5)],
    }
    trials = small_study(data=FRAME, space=space, trials=8, round_size=8).run().trials
    assert (
        set(trials["state"]) == {"complete"}
        and trials["PCA.n_components"].isin([2, 5]).tolist() == (trials["selector"] == "PCA").tolist()
    )
    assert (
        trials["RandomForestClassifier.max_depth"].notna().tolist()
        == (trials["head"] == "RandomForestClassifier").tolist()
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"head": LinearRegression()}, "not a classifier"),
        ({"head": "sklearn.svm.SVX"}, "cannot be used"),
        ({"head": SVC(), "SVC.gama": 1}, "Did you mean 'SVC.gamma'"),
        ({"head": SVC(C=-1)}, "'C' parameter"),
        ({"selector": GaussianNB()}, "neither a selector"),
        ({"selector": PCA(), "top_k": 2}, "Nothing would use"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(tmp_path, settings, message):
    with pytest.raises(InputError, match=message):
        small_study(data=FRAME, rows={"a": Recipe(**settings)}).run()
    assert not (tmp_path / "run").exists()


MODULE = """
from sklearn.linear_model import LogisticRegression
def columns(X):
    return X[:, :{width}]
class Mine(LogisticRegression):
    def fit(self, X, y):
        return super().fit(columns(X), y)
    def decision_function(self, X):
        return super().decision_function(columns(X))
"""


def test_a_class_beside_a_study_file_is_compared_not_exported_and_an_edit_is_seen(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    table_file(tmp_path / "t.csv")
    text = 'data = "t.csv"\nout = "run"\ntrials = 0\n'
    text += 'rows.mine = {head = "my_heads.Mine", Mine.C = 2}\nrows.weak = {head = "svm", columns = "x7"}'
    (tmp_path / "s.toml").write_text(text)
    for width in (2, 100):
        (tmp_path / "my_heads.py").write_text(MODULE.format(width=width))
        sys.modules.pop("my_heads", None)
        invalidate_caches()
        shown = call("run", "s.toml")
        assert "Ran 0 fits" not in shown and "Ran 0 fits" in call("run", "s.toml")
    assert (
        shown.index("compared but not exported") < shown.index("Held-out") and "(the row “weak”), with an AUC" in shown
    )


def test_opening_a_model_runs_no_code_from_it():
    import skops.io

    stored = np.frombuffer(skops.io.dumps(FunctionTransformer(eval)), np.uint8)
    with pytest.raises(ValueError, match=r"would run the code of builtins\.eval"):
        foreign.load(stored)


def test_an_objects_fingerprint_follows_its_content():
    def made(weight, seed=0):
        torch.manual_seed(seed)
        network = torch.nn.Linear(2, 2)
        return lambda x: network(x) * weight

    assert fingerprint(made(1)) == fingerprint(made(1)) not in (fingerprint(made(2)), fingerprint(made(1, 1)))


def test_an_annotated_class_keeps_its_fingerprint_also_once_its_annotations_are_read():
    class Own(CKBClassifier):
        depth: int = 1

    before = fingerprint(Own())
    assert Own.__annotations__ == {"depth": int} and fingerprint(Own()) == before
    Own.depth = 2
    assert fingerprint(Own()) != before


@pytest.mark.parametrize("classes", [2, 3])
def test_boosting_scores_as_scikit_learn_does_and_has_a_row_for_a_table(classes):
    frame = table(200, classes=tuple("abc")[:classes], signal=1)
    x, y = frame.filter(like="x").to_numpy(), frame["label"]
    theirs = HistGradientBoostingClassifier(
        max_iter=30, max_depth=4, min_samples_leaf=5, l2_regularization=1, max_bins=63
    )
    ours = BoostingClassifier(30).fit(x[:100], y[:100]).predict_proba(x[100:])
    np.testing.assert_allclose(ours, theirs.fit(x[:100], y[:100]).predict_proba(x[100:]))
    assert "columns + gradient boosting" in set(small_study(data=table(), rows=None).run().comparison["row"])


def test_a_function_is_an_encoder(tmp_path):
    photos = photo_set(tmp_path / "photos", patients=5)

    def colours(scale):
        return lambda pictures: torch.tensor(np.array([np.mean(one, axis=(0, 1)) for one in pictures])) ** scale

    study = small_study(data=photos, encoders=[colours(1)])
    result = study.run()
    assert result.views[""].scores.loc[("logistic", "auc"), "mean"] == 1 and not (tmp_path / "run" / "model").exists()
    assert (
        not study.but(encoders=[colours(1)]).run().ran and study.but(encoders=[colours(2)]).run().ran["picture"] == 20
    )
    with pytest.raises(InputError, match="a finite vector for each"):
        study.but(encoders=[lambda pictures: np.zeros(3)]).run()


@pytest.mark.parametrize(
    ("model", "has_class_token"),
    [("vit_base_patch16_siglip_224", False), ("vit_small_patch16_dinov3", True), ("eva02_tiny_patch14_224", True)],
)
def test_deep_reads_a_class_token_only_where_there_is_one(tmp_path, model, has_class_token):
    encoder = resolve(checkpoint(model, tmp_path).replace("=", ":deep:112px=" if "patch14" in model else ":deep:64="))
    embedder, pixels = (
        Embedder(encoder, encoder.weights(), torch.device("cpu"), False),
        np.full((1, encoder.side, encoder.side, 3), 99, np.uint8),
    )
    pixels[0, :20] = 200
    x = (torch.tensor(pixels).permute(0, 3, 1, 2) - embedder.mean) / embedder.std
    blocks = embedder.model.forward_intermediates(
        x, indices=4, norm=True, return_prefix_tokens=has_class_token, output_fmt="NLC", intermediates_only=True
    )
    expected = [torch.hstack([one[1][:, 0], one[0].mean(1)]) if has_class_token else one.mean(1) for one in blocks]
    (found,) = embedder.read(pixels, [Readout(("deep",))], exact=False).values()
    np.testing.assert_allclose(found[:, 0], torch.stack(expected).mean(0).detach(), atol=1e-4)


def test_a_model_from_the_hub_at_another_size_is_exported(tmp_path, monkeypatch):
    network = timm.create_model("test_vit", depth=2, num_classes=7)
    safetensors.torch.save_file(network.state_dict(), tmp_path / "model.safetensors")
    config = {"input_size": [3, 160, 160], "fixed_input_size": True, "mean": [0.1] * 3, "std": [0.7] * 3}
    (tmp_path / "config.json").write_text(
        json.dumps({"architecture": "test_vit", "model_args": {"depth": 2}, "pretrained_cfg": config})
    )
    monkeypatch.setattr("dfu_ray.encoders.hub.hf_hub_download", lambda repository, name, revision: str(tmp_path / name))
    photos = photo_set(tmp_path / "photos", patients=4)
    small_study(data=photos, encoders="hf-hub:clinic/skin:96px").run()
    (encoder,) = (model := Model.load("run")).encoders.values()
    assert (encoder.side, list(encoder.mean), encoder.arguments["depth"]) == (96, [0.1] * 3, 2)
    assert model.predict(photos)["predicted"].tolist() == ["healthy"] * 8 + ["ulcer"] * 8


def test_a_gated_models_message_names_its_licence_and_the_login(monkeypatch):
    def gated(*arguments, **options):
        raise GatedRepoError("gated", response=httpx2.Response(401, request=httpx2.Request("GET", "http://localhost")))

    monkeypatch.setattr("dfu_ray.encoders.hub.hf_hub_download", gated)
    monkeypatch.setattr(
        "dfu_ray.encoders.hub.model_info", lambda name: type("Info", (), {"card_data": {"license": "cc-by-nc-4.0"}})
    )
    for name, licence in (("hf-hub:clinic/closed", "cc-by-nc-4.0"), ("vit_small_patch16_dinov3.lvd1689m", "dinov3")):
        with pytest.raises(InputError, match=f"Accept its licence .{licence}.*hf auth login"):
            resolve(name)


def test_compare_adds_a_row_that_stays(tmp_path):
    study = small_study(data=table_file(tmp_path / "t.csv", signal=0.3))
    mine = (
        study.run().folds.assign(p_ulcer=lambda t: 0.1 + 0.8 * (t["label"] == "ulcer")).sample(frac=1, random_state=0)
    )
    for faulty, message in (
        (mine[1:], "It lacks"),
        (pd.concat([mine, mine[:1]]), "more than one line"),
        (pd.concat([mine, mine[:1].assign(sample="x")]), "did not hold out: x"),
        (mine.assign(fold=1), "another fold"),
        (mine.assign(p_ulcer=2.5), "from 0 to 1"),
        (mine.drop(columns="p_ulcer"), "p_control, p_ulcer"),
    ):
        faulty.to_csv("mine.csv", index=False)
        assert message in call("compare", "run", "mine.csv", "--name", "U-Net", code=1)
    mine.to_csv("mine.csv", index=False, sep=";", decimal=",")
    assert "of its own" in call("compare", "run", "mine.csv", "--name", "logistic", code=1)
    call("compare", "run", "mine.csv", "--name", "U-Net")
    for _ in range(2):
        assert pd.read_csv("run/tables/comparison.csv", index_col=[0, 1])["mean"]["U-Net", "auc"] == 1
        assert pd.read_csv("run/tables/tests.csv", index_col=0)["p"]["U-Net"] < 0.05
        assert "U-Net" in (tmp_path / "run" / "report.html").read_text()
        study.but(trials=1, space={"head": "svm"}).run()
    assert "U-Net" not in set(study.but(seed=1).run().comparison["row"])


def test_the_manuals_examples_run(tmp_path, request, monkeypatch):
    monkeypatch.setattr("dfu_ray.data.layouts.LAYOUTS", layouts := list(sys.modules["dfu_ray.data.layouts"].LAYOUTS))
    monkeypatch.setattr("dfu_ray.data.read.LAYOUTS", layouts)
    table_file(tmp_path / "clinic.csv")
    photo_set(tmp_path / "photos", patients=5)
    Path("clinic.jsonl").write_text(table().to_json(orient="records", lines=True))
    page, names = (request.config.rootpath / "docs" / "extending.md").read_text(), {"__name__": "__main__"}
    for example in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(example, names)
    for example in re.findall(r"```toml\n(.*?)```", page, re.DOTALL):
        (tmp_path / "study.toml").write_text(example)
        Study.from_file("study.toml", trials=2).run()
    call(*re.search(r"^dfu-ray (compare .*)", page, re.MULTILINE)[1].split())
    runs = sorted(tmp_path.glob("runs/*/tables/comparison.csv"))
    assert len(runs) >= 6 and all(pd.read_csv(run).query("metric == 'auc'")["mean"].max() > 0.85 for run in runs)
