"""The three questions: a planted effect of each setting is found, and none is claimed without one."""

import numpy as np
import pandas as pd
import pytest

from dfu_ray import Range
from dfu_ray.report.effects import effect_figures, effect_sentences, verdict
from dfu_ray.report.view import View
from dfu_ray.stats.effects import auc_scores, simultaneous_differences
from tests.samples import call, photo_set, small_study, table, table_file

pytestmark = pytest.mark.usefixtures("in_process")
COLUMNS = ["setting", "value", "context", "metric", "mean", "difference", "ci_low", "ci_high"]


def answers(**settings):
    result = small_study(**{"rows": {}, "trials": 1} | settings).run()
    return pd.read_csv(result.out / "tables" / "effects.csv", dtype={"value": str}), effect_sentences(result.views[""])


def test_the_default_study_answers_each_question_from_recipes_that_differ_in_one_setting(tmp_path):
    said = call("run", "--data", table_file(tmp_path / "t.csv"), "--out", "run", "--trials", "2", "--folds", "3")
    effects = pd.read_csv("run/tables/effects.csv", dtype={"value": str})
    assert list(effects)[:8] == COLUMNS and (effects.groupby(["setting", "series"])["context"].nunique() == 1).all()
    values = effects.groupby(["setting", "series"])["value"].agg(" ".join).to_dict()
    assert values == {("ckb.bank_size", one): "1 8 64 256" for one in ("mean", "logmeanexp")} | {
        ("threshold", one): "none 0.5 0.7 0.9 0.99" for one in ("lasso", "forest", "concrete", "variational")
    }
    for _, own in effects.query("setting == 'threshold'").groupby("series"):
        assert own["features"].iloc[0] == 8 and own["features"].iloc[1:].is_monotonic_increasing
    page = (tmp_path / "run" / "report.html").read_text()
    assert all(topic in said and topic in page for topic in ("Bank size: ", "Selector threshold: "))
    assert [name for name, _, _ in effect_figures(View.of_run(tmp_path / "run"))] == [
        "effect_bank_size",
        "effect_threshold",
    ]


def test_larger_banks_are_found_to_help_where_a_class_has_several_modes():
    rng, y = np.random.default_rng(0), np.arange(240) % 2
    x = rng.normal(0, 0.2, (240, 2)) + np.eye(2)[y] * rng.choice([-1, 1], (240, 1))
    space = {"ckb.projection": False, "ckb.start": "clusters", "ckb.epochs": 1, "ckb.pooling": "logmeanexp"}
    data = pd.DataFrame(x).add_prefix("x").assign(label=y)
    effects, (sentence,) = answers(data=data, space=space | {"ckb.bank_size": Range(1, 16, log=True)})
    assert effects["value"].tolist() == ["1", "2", "4", "8", "16"] and effects["ci_low"].iloc[1:].min() > 0.2
    assert sentence.startswith("Bank size: use ") and "against 1 unit" in sentence


def test_a_selector_is_found_to_help_where_noise_drowns_the_signal():
    space = {"head": "svm", "selector": ["none", "lasso"], "threshold": [0.2, 0.5, 0.9, 1.0]}
    effects, (sentence,) = answers(data=table(180, 1200, signal=1.5), space=space, folds=5)
    assert sentence.startswith("Selector threshold: use LASSO at threshold 0.2") and effects["ci_low"][1] > 0


def test_the_encoder_that_sees_the_signal_is_found(tmp_path):
    def colours(pictures):
        return [np.mean(one, axis=(0, 1)) for one in pictures]

    def outlines(pictures):
        return [np.std(np.diff(np.mean(one, axis=2)), axis=0)[:3] for one in pictures]

    photos = photo_set(tmp_path / "photos", patients=30, visits=1)
    for encoders in ([outlines, colours], [colours, outlines]):
        _, (sentence,) = answers(data=photos, encoders=encoders, space={"head": "logistic"}, group_by="none")
        assert sentence.startswith("Encoder: use colours")


def test_a_users_own_settings_get_effects_each_where_it_has_a_say():
    space = {"head": ["logistic", "svm"], "svm.kernel": ["rbf", "poly"], "smote": False}
    space |= {"svm.degree": Range(2, 3, when={"svm.kernel": "poly"}), "logistic.C": [0.1, 1.0]}
    effects, sentences = answers(data=table(), space=space)
    contexts = effects.groupby("setting")["context"].first()
    assert set(contexts.index) == set(space) - {"smote"} and len(sentences) == 4
    assert "head svm" in contexts["svm.degree"] and "svm.kernel poly" in contexts["svm.degree"]


def test_a_setting_without_a_say_does_not_matter_on_enough_data():
    _, (sentence,) = answers(data=table(900, 4), space={"head": "logistic", "logistic.C": [1.0, 2.0]})
    assert "it does not matter" in sentence


def test_equally_good_choices_are_seldom_told_apart():
    """Each choice sees the class through noise of its own, of which a part stays the same in every fold."""
    rng, y, claims = np.random.default_rng(0), np.arange(150) % 2, 0
    folds = np.split(np.arange(150), 5)
    for _ in range(200):
        shared = y + rng.normal(0, 0.5, 150)
        scores = []
        for _ in range(9):
            logits = np.outer(shared + rng.normal(0, 0.7, 150), [0, 1])
            scores.append(auc_scores([logits[one] for one in folds], [y[one] for one in folds], folds))
        found = [(0, 0, 0), *simultaneous_differences([(one, scores[0]) for one in scores[1:]])]
        lines = pd.DataFrame(found, columns=COLUMNS[-3:]).assign(choice="one", reference=np.arange(9) == 0)
        claims += verdict(lines).startswith("use")
    assert claims <= 10


def test_an_effects_auc_is_that_of_the_same_recipe_as_a_row():
    y = np.arange(400) % 4
    x = np.random.default_rng(0).normal(size=(400, 4)) + np.eye(4)[y] * [3, 1, 1, 0.5] + np.outer(y == 0, [0, -3, 0, 0])
    data, space = pd.DataFrame(x).add_prefix("x").assign(label=y), {"head": "logistic", "logistic.C": [1.0, 2.0]}
    effects, _ = answers(data=data, space=space, out="run")
    rows = pd.read_csv("run/tables/comparison.csv").set_index(["metric", "row"])["mean"]
    assert effects["mean"][0] == pytest.approx(rows["auc", "searched"], abs=0.01)
