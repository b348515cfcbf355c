import numpy as np
import pandas as pd
import pytest

from dfu_ray.data.feet import Foot
from dfu_ray.encoders.patterns import pattern_table
from tests.samples import foot


def features(**feet):
    subject = {side: Foot(np.where(matrix > 0, matrix, np.nan), {}) for side, matrix in feet.items()}
    return pattern_table([subject], 18).iloc[0].rename(lambda name: name.removeprefix("sole_"))


def test_a_warmer_room_changes_the_mean_alone():
    cool, warm = (features(L=foot(0, warmth), R=foot(1, warmth)) for warmth in (25, 30))
    assert cool.notna().all() and warm["mean"] - cool["mean"] == pytest.approx(5)
    pd.testing.assert_series_equal(cool.drop("mean"), warm.drop("mean"), atol=1e-3)


def test_the_map_runs_from_toes_to_heel_and_from_medial_to_lateral():
    left = np.full((40, 16), 25.0)
    left[:4, :4] = 29
    ours = features(L=np.pad(left, 5), R=left[:, ::-1] + 2)
    assert ours["map_1_1"] == pytest.approx(3.9) and ours["map_10_4"] == ours["map_1_2"] == pytest.approx(-0.1)
    assert ours["mean"] == pytest.approx(26.1) and ours["asymmetry"] == pytest.approx(2)


def test_another_resolution_gives_like_features():
    def sole(length):
        row, column = np.indices((length, length * 2 // 5)) / length
        return 27 + np.sin(20 * row) * np.cos(15 * column) ** 2

    pd.testing.assert_series_equal(features(L=sole(160)), features(L=sole(480)), atol=0.08)


@pytest.mark.filterwarnings("error")
def test_what_cannot_be_measured_is_missing():
    assert features(L=foot(0)).isna().sum() == 1
    pd.testing.assert_series_equal(features(L=foot(0), R=foot(1, 10)), features(L=foot(0)))
    assert features(R=foot(1, 10)).isna().all()
    assert features(L=np.full((2, 1), 25.0)).filter(like="detail").isna().all()
