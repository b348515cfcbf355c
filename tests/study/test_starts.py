import pandas as pd
import pytest

from dfu_ray import Range
from dfu_ray.data.dataset import Dataset
from dfu_ray.fitting.catalogue import Catalogue
from dfu_ray.search import defaults
from dfu_ray.search.starts import Origin
from dfu_ray.spec import SEARCHED, StudySpec
from dfu_ray.study.plan import Request, make_plan


def searched(synthetic=False, **settings):
    spec, data = StudySpec(**settings), Dataset("photographs", "", pd.DataFrame(index=range(500)), synthetic=synthetic)
    plan = make_plan(Request(spec, data, catalogue := Catalogue(spec), gpu=False))
    return plan.parts(catalogue), plan.searches.get(SEARCHED)


def test_a_search_starts_from_the_known_settings_that_its_space_allows():
    space = {"encoder": ["a", "b"], "head": ["svm", "ckb"], "svm.C": Range(1, 9), "smote": [False, True], "top_k": [5]}
    known = {"svm.C": 2.5, "smote": False, "top_k": 10, "selector": "none"}
    assert Origin.of(space, known, "b").starts(["svm", "ckb"]) == [
        {"smote": False, "encoder": encoder, "head": head}
        for encoder, head in (("a", "svm"), ("a", "ckb"), ("b", "svm"))
    ]


def test_the_default_search_starts_from_an_svm_and_tries_selectors_where_that_is_cheap():
    _, search = searched()
    assert (search.start.encoder, search.start.head, search.start.selector) == (defaults.STRONG_ON_CPU, "svm", "none")
    selecting = [one for one in (*search.starts, *search.bank_starts) if one["selector"] != "none"]
    assert {one["encoder"] for one in selecting} == {defaults.ON_CPU[0]} and len(selecting) >= 6


@pytest.mark.parametrize(
    "settings", [{"encoders": "resnet18"}, {"trials": 0}, {"synthetic": True}, {"space": {"finetune": [0, 1]}}]
)
def test_the_large_encoder_is_left_out_where_it_is_not_wanted(settings):
    assert not any("base" in part.label for part in searched(**settings)[0])
