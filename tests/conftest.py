import os
import re
from pathlib import Path

import pytest
from hypothesis import settings

from tests import samples

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")

REAL_DATA = Path(os.environ.get("DFU_RAY_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """In CI, a test may skip only for want of a GPU, or as a check that scikit-learn itself leaves out."""
    report = yield
    if report.skipped and os.environ.get("CI") and not re.search("no GPU|SCIPY_ARRAY_API", str(report.longrepr)):
        report.outcome, report.longrepr = "failed", f"Skipped in CI: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DFU_RAY_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


def real(name):
    if not (REAL_DATA / name).exists():
        pytest.skip(f"the real data set {name} is not in {REAL_DATA}; set DFU_RAY_TEST_DATA")
    return REAL_DATA / name


@pytest.fixture(scope="session")
def azh():
    return real("azh")


@pytest.fixture(scope="session")
def inaoe():
    return real("inaoe")


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory):
    """A real timm architecture, small enough for tests, with weights made here."""
    return samples.checkpoint("test_resnet", tmp_path_factory.mktemp("weights"))


@pytest.fixture
def without_ray(monkeypatch):
    samples.run_jobs_in_process(monkeypatch)


@pytest.fixture
def without_figures(monkeypatch):
    """Drawing takes seconds, and tests/report looks at it."""
    from dfu_ray.report.figures.canvas import Picture

    for name in (
        "search_figures",
        "effect_figures",
        "reliance_figures",
        "performance.ranking_figures",
        "performance.decision_figures",
    ):
        monkeypatch.setattr(f"dfu_ray.report.sections.{name}", lambda *given: [])
    monkeypatch.setattr(
        "dfu_ray.report.figures.canvas.save", lambda name, caption, figure, **rest: Picture(name, caption, b"", 1)
    )


@pytest.fixture
def in_process(without_ray, without_figures, tmp_path, monkeypatch):
    """For a test that runs studies as a user would, in a folder of its own."""
    monkeypatch.chdir(tmp_path)
