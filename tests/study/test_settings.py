"""Every setting is used and shown, or refused."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
import safetensors.torch

from dfu_ray import CorrelationSelector, InputError, Model, Range, Recipe
from dfu_ray.store.files import file_digest
from tests.samples import call, photo_set, small_study, table, thermogram_set

pytestmark = pytest.mark.usefixtures("in_process")


@pytest.mark.parametrize(
    ("settings", "unused"),
    [
        ({"svm.C": 2.0}, "svm.C"),
        ({"lasso.C": 2.0, "selector": "forest"}, "lasso.C"),
        ({"top_k": 3}, "top_k"),
        ({"selector": "lasso", "top_k": 3, "threshold": 0.5}, "threshold"),
        ({"finetune_lr": 0.1}, "finetune_lr"),
        ({"ckb.temperature": 0.3}, "ckb.temperature"),
        ({"head": "svm", "svm.degree": 2}, "svm.degree"),
        ({"head": "svm", "svm.gamma": 0.1, "svm.relative_gamma": 2.0}, "svm.relative_gamma"),
    ],
)
def test_a_setting_that_nothing_uses_is_refused(settings, unused):
    for where in (
        {"rows": {"a": Recipe(**settings)}},
        {"space": {name: [one] for name, one in settings.items()}, "trials": 2},
    ):
        with pytest.raises(InputError, match=f"Nothing would use the setting {unused} "):
            small_study(data=table(), **where).run()


def test_a_condition_that_never_holds_or_another_presets_setting_is_refused():
    space = {"head": "svm", "svm.kernel": ["rbf"], "svm.C": Range(1, 9, when={"svm.kernel": "poly"})}
    with pytest.raises(InputError, match=r"setting svm\.C in the space"):
        small_study(data=table(), space=space, trials=2).run()
    assert 'belongs to the preset "ckb_tables"' in call("run", "--moco", "x.pth", code=1)
    with pytest.raises(InputError, match="--positive needs two classes"):
        small_study(data=table(classes=tuple("abc")), positive="a").run()


def test_the_recipes_table_and_the_card_name_every_setting(tmp_path):
    settings = {"scale": False, "calibration": "balanced", "columns": "x0,x1", "selector": "lasso", "lasso.C": 0.25}
    small_study(data=table(), rows={"a": Recipe(head="logistic", **settings)}).run()
    shown = "columns > only x0, x1 > lasso (C 0.25) > no scaling > logistic > calibration balanced"
    assert pd.read_csv("run/tables/recipes.csv")["recipe"][0] == shown
    assert shown in (tmp_path / "run" / "model" / "README.md").read_text().replace("\\", "")


def test_correlation_with_top_k_keeps_signal_and_not_its_copy():
    rng, y = np.random.default_rng(0), np.arange(200) % 2
    x = rng.normal(size=(200, 40))
    x[:, [5, 9]] += 2 * y[:, None]
    x[:, 7] = x[:, 5] + rng.normal(0, 0.01, 200)
    assert set(CorrelationSelector(top_k=2).fit(x, y).get_support(indices=True)) in ({5, 9}, {7, 9})


def test_two_checkpoints_of_one_name_stay_two_encoders(tmp_path, tiny_encoder):
    model, _, file = tiny_encoder.partition("=")
    for folder in ("a", "c++"):
        (tmp_path / folder).mkdir()
    shutil.copy(file, "a/best.safetensors")
    state = safetensors.torch.load_file(file)
    safetensors.torch.save_file(state | {"conv1.0.weight": -state["conv1.0.weight"]}, "c++/best.safetensors")
    photos, names = (
        photo_set(tmp_path / "photos", patients=4),
        [f"{model}={one}/best.safetensors" for one in ("a", "c++")],
    )
    result = small_study(data=photos, encoders=",".join(names), rows=None).run()
    assert result.comparison["row"].unique()[:6].tolist() == [
        f"{one} + {head}" for one in names for head in ("MLP", "CKB", "logistic")
    ]
    small_study(data=photos, encoders=["+".join(names)]).run()
    exported = Model.load("run")
    assert len({file_digest(one.file) for one in exported.encoders.values()}) == 2 == len(exported.members[0].parts)


def test_the_users_own_rows_on_columns_and_covariates():
    frame = table().assign(age=np.arange(60) % 7 + 40.5)
    rows = {"mine": Recipe(head="logistic"), "other": Recipe(head="svm")}
    view = (
        small_study(data=frame, covariates="age", encoders="columns+covariates", rows=rows, baseline="other")
        .run()
        .views[""]
    )
    assert view.tests[["row", "against"]].to_numpy().tolist() == [["mine with covariates", "other with covariates"]]


def test_the_only_figure_for_the_covariates_is_the_tables(tmp_path):
    rows = {"feet": Recipe(head="logistic"), "covariates only": Recipe(encoder="covariates", head="logistic")}
    manifest = thermogram_set(tmp_path / "feet", 45)
    frame = pd.read_csv(manifest)
    frame.assign(age=frame["age"] + np.random.default_rng(0).integers(0, 27, 45)).to_csv(manifest, index=False)
    auc = small_study(data=manifest, rows=rows).run().views[""].scores.loc[("covariates only", "auc"), "mean"]
    for file in ("report.html", "model/README.md"):
        text = (tmp_path / "run" / file).read_text()
        assert not re.search(r"\(AUC \d", text)
        assert re.search(
            rf"not shown to do better than the row “covariates only”, whose AUC is {auc:.3f} .*similar age", text
        )


def test_a_number_for_a_rows_settings_is_named(tmp_path):
    (tmp_path / "s.toml").write_text("[rows.a]\nsettings = 3\n")
    assert "settings: Input should be a valid dictionary" in call("run", "s.toml", code=1)
