"""Runs and models as released versions stored them, on synthetic data. Never make these archives again.

An archive is named after its model format.
"""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from dfu_ray import Model
from dfu_ray.report.draw import redraw

RUNS = [
    *((1, name, "table.csv") for name in ("ckb", "mlp", "svm")),
    (1, "thermograms", "feet/manifest.csv"),
    (2, "thermograms", "feet/manifest.csv"),
    (2, "photographs", "photos"),
    # `:deep` on a transformer without a class token, and covariates with categories, yes or no, and gaps.
    ("2-covariates", "covariates", "photos/manifest.csv"),
    *((3, name, "table.csv") for name in ("svm", "boosting", "outside")),
    (3, "covariates", "photos/manifest.csv"),
    # An encoder in int8, weighed with covariates; and ordered, merged grades with repeats and sites.
    (4, "photographs", "photos/manifest.csv"),
    (4, "grades", "table.csv"),
]


@pytest.mark.usefixtures("without_figures")
@pytest.mark.parametrize(("version", "name", "data"), RUNS)
def test_a_stored_run_opens_whole(version, name, data, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"format-{version}.zip"), tmp_path)
    run, slack = tmp_path / name, (0.03 if version == 4 else 1e-3) if data.startswith("photos") else 1e-8
    predicted, expected = Model.load(run).predict(tmp_path / data), pd.read_csv(run / "expected.csv")
    pd.testing.assert_frame_equal(predicted, expected, check_dtype=False, atol=slack)
    # Intervals are worked out anew from the stored predictions.
    stored, drawn = pd.read_csv(run / "tables" / "comparison.csv"), redraw(run)[""].comparison
    drawn = drawn[drawn["metric"].isin(stored["metric"])].reset_index(drop=True)
    pd.testing.assert_frame_equal(drawn.iloc[:, :4], stored.iloc[:, :4], check_dtype=False)
    assert (drawn["ci_low"] < drawn["ci_high"])[drawn["mean"].notna()].all()
    redraw(run, anonymous=True)
    assert not [one for one in expected["sample"] if str(one) in (run / "report.html").read_text()]
