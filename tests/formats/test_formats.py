"""Runs and models as released versions stored them, on synthetic data. Never make these archives again."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from dfu_ray import Model
from dfu_ray.report.draw import draw

ARCHIVES = sorted(Path(__file__).parent.glob("format-*.zip"))


@pytest.mark.usefixtures("without_figures")
@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.stem)
@pytest.mark.parametrize("name", ["ckb", "mlp", "svm", "thermograms"])
def test_a_stored_run_opens_whole(archive, name, tmp_path):
    shutil.unpack_archive(archive, tmp_path)
    run, data = tmp_path / name, tmp_path / ("feet/manifest.csv" if name == "thermograms" else "table.csv")
    pd.testing.assert_frame_equal(Model.load(run).predict(data), pd.read_csv(run / "expected.csv"), check_dtype=False)
    stored = pd.read_csv(run / "tables" / "comparison.csv")
    pd.testing.assert_frame_equal(draw(run).comparison, stored, check_dtype=False)
