import numpy as np
import pandas as pd
import pytest

from dfu_ray.stats.subgroups import auc_at_similar_age, auc_within_folds, subgroups


def test_measurements_go_into_thirds_and_rare_values_together():
    assert subgroups(pd.Series([*range(30, 0, -1), np.nan])).value_counts(sort=False).to_dict() == {
        **dict.fromkeys(["1 to 10", "11 to 20", "21 to 30"], 10),
        "(other)": 0,
        "(missing)": 1,
    }
    assert subgroups(pd.Series(["heel"] * 10 + ["toe", None])).tolist() == ["heel"] * 10 + ["(other)", "(missing)"]
    assert subgroups(pd.Series([1.0] * 10 + [0.0] * 11)).cat.categories[:2].tolist() == ["0", "1"]


def test_auc_never_compares_scores_of_different_folds():
    y, scores = np.array([0, 1, 0, 1, 1]), np.array([0.1, 0.2, 0.8, 0.9, 0.7])
    p, folds = np.column_stack([1 - scores, scores]), np.array([1, 1, 2, 2, 2])
    assert auc_within_folds(y, p, folds) == pytest.approx(2 / 3)
    assert np.isnan(auc_within_folds(y, p, y))


def test_at_similar_ages_a_model_of_age_falls_to_near_chance_and_one_of_the_disease_does_not():
    rng, rows = np.random.default_rng(0), np.arange(600)
    ill = rows % 2 == 1
    ages = rng.normal(40 + 20 * ill, 14)
    by_age, by_sign = (auc_at_similar_age(ill, one, ages, rows % 5, rows) for one in (ages, rng.normal(2 * ill)))
    assert by_age["auc"] < 0.65 and by_sign["ci_low"] < 0.921 < by_sign["ci_high"] < 0.98
    close = [(i, j) for i in rows[ill] for j in rows[~ill] if i % 5 == j % 5 and abs(ages[i] - ages[j]) <= 5]
    assert by_age["pairs"] == len(close) and by_age["positives"] == len({i for i, _ in close})
    assert by_age["auc"] == pytest.approx(np.mean([ages[i] > ages[j] for i, j in close]))


@pytest.mark.filterwarnings("error")
def test_without_a_pair_there_is_no_figure():
    ages = np.array([20, 21, 60, np.nan])
    found = auc_at_similar_age(np.arange(4) > 1, np.arange(4.0), ages, np.ones(4), np.arange(4))
    assert found["pairs"] == 0 and np.isnan([found["auc"], found["ci_low"]]).all()
