import numpy as np
import pandas as pd
import pytest
from scipy.stats import kurtosis, skew

from dfu_ray.data.feet import ANGIOSOMES, Foot, split_foot
from dfu_ray.data.read import read_samples
from dfu_ray.encoders.angiosomes import angiosome_table, subject_features
from dfu_ray.spec import Reading


@pytest.fixture(scope="module")
def database(inaoe):
    return read_samples([inaoe], Reading()).samples


def features(database, lowest):
    return angiosome_table(database["item"], lowest).set_index(database["sample"].str[:5])


def test_the_published_values(database, inaoe):
    ours, published = features(database, 18), pd.read_csv(inaoe.with_name("inaoe-published-features.csv"))
    assert ours.shape == (167, 187) and database["sample"][0] == "CG001_M"
    np.testing.assert_allclose(
        [ours.loc[subject, name] for subject, name, _ in published.to_numpy()], published["value"], atol=1e-4
    )


def test_the_workbooks_means_and_tcis(database, inaoe):
    sheets = pd.read_excel(
        inaoe / "Plantar Thermogram Database.xlsx", engine="calamine", sheet_name=None, header=None, skiprows=2
    )
    book = pd.concat(sheets.values()).dropna(subset=0).set_index(0)
    names = [
        f"{side}_{name}" for side in "RL" for name in ("mean", "LCA_mean", "LPA_mean", "MCA_mean", "MPA_mean", "TCI")
    ]
    np.testing.assert_allclose(features(database, 0).loc[book.index, names], book.loc[:, 6:17].astype(float), atol=1e-9)


def test_our_splitter_agrees_with_the_databases_regions(database):
    overlaps = [
        (mask & given).sum() / (mask | given).sum()
        for feet in database["item"]
        for side, foot in feet.items()
        for region, mask in split_foot(~np.isnan(foot.celsius), side).items()
        for given in [~np.isnan(foot.angiosomes[region])]
    ]
    assert len(overlaps) == 167 * 8 and np.median(overlaps) >= 0.98


def uniform_foot(values):
    matrix = np.array([values], float)
    return Foot(matrix, dict.fromkeys(ANGIOSOMES, matrix))


def test_the_definitions_on_a_few_pixels():
    counted = [26.5, 27.2, 27.9, 28.1, 28.6, 38.0]
    ours = subject_features({"L": uniform_foot([np.nan, 17, 18, *counted]), "R": uniform_foot([30.2, 30.4])}, 18)
    estimate = (26.5 + 2 * 27.5 + 2 * 28.5) / 5  # C4 and C5 tie, and the colder is the mode
    expected = {
        "L_min": 26.5,
        "L_std": np.std(counted),
        "L_skew": skew(counted),
        "L_kurtosis": kurtosis(counted),
        "L_NTR_C4": 2 / 5,
        "L_ET": estimate,
        "L_HSE": estimate - 27.5,
        "MCA_ETD": 30.5 - estimate,
        "R_TCI": 30.3 - (25.8 + 25.7 + 26.4 + 26.1) / 4,
    }
    assert {name: ours[name] for name in expected} == pytest.approx(expected)


def test_a_missing_foot_or_an_empty_angiosome_gives_missing_features():
    foot = uniform_foot([27, 29])
    foot.angiosomes["LCA"] = np.full((1, 2), np.nan)
    ours = pd.Series(subject_features({"L": foot}, 18))
    assert len(ours) == 187 and ours["L_MPA_mean"] == 28
    assert set(ours.index[ours.isna()]) == set(ours.filter(regex="^R_|ETD|L_LCA|TCI").index)
