import pandas as pd
import pytest

from dfu_ray import Range
from dfu_ray.data.dataset import Dataset
from dfu_ray.fitting.catalogue import Catalogue
from dfu_ray.search import defaults
from dfu_ray.search.space import first_trials
from dfu_ray.spec import SEARCHED, StudySpec
from dfu_ray.study.plan import Request, make_plan


def searched(synthetic=False, **settings):
    spec, data = StudySpec(**settings), Dataset("photographs", "", pd.DataFrame(), synthetic=synthetic)
    plan = make_plan(Request(spec, data, catalogue := Catalogue(spec), gpu=False))
    return plan.parts(catalogue), plan.searches.get(SEARCHED)


def test_a_search_starts_from_the_known_settings_that_its_space_allows():
    space = {"encoder": ["a", "b"], "head": ["svm", "ckb"], "svm.C": Range(1, 9), "smote": [False, True], "top_k": [5]}
    known = {"svm.C": 2.5, "smote": False, "top_k": 10, "selector": "none"}
    assert first_trials(space, known) == [
        {"smote": False, "encoder": encoder, "head": head}
        for encoder, head in (("a", "svm"), ("a", "ckb"), ("b", "svm"))
    ]


def test_the_default_searchs_first_round_is_its_known_recipes():
    _, search = searched()
    assert len(search.starts) == StudySpec().round_size and search.starts[0]["encoder"] == defaults.STRONG_ON_CPU
    assert all(start["selector"] == "none" for start in search.starts)


@pytest.mark.parametrize(
    "settings", [{"encoders": "resnet18"}, {"trials": 0}, {"synthetic": True}, {"space": {"finetune": [0, 1]}}]
)
def test_the_large_encoder_is_left_out_where_it_is_not_wanted(settings):
    assert not any("base" in part.label for part in searched(**settings)[0])
