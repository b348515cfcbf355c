import json
import os
import re
import shutil
import subprocess

import pandas as pd
import pytest
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
from tensorboard.plugins.hparams import metadata

from dfu_ray import Range, Recipe, Study
from dfu_ray.report.draw import redraw
from dfu_ray.report.tables import as_markdown, write_csv
from tests.samples import photo_set, quick, run_jobs_in_process

CLASSES = ("<script>alert(1)", "=SUM(A1)", "50%_a&b $x$ é")
SPACE = quick("ckb") | {
    "selector": ["none", "concrete"],
    "threshold": Range(0.5, 0.9),
    "smote": [False, True],
    "ckb.bank_size": Range(1, 64, log=True),
    "concrete.max_steps": 10,
}


@pytest.fixture(scope="module")
def run(tmp_path_factory, tiny_encoder):
    folder = tmp_path_factory.mktemp("report")
    photos = photo_set(folder / "photos", CLASSES, patients=6)
    shutil.copy(photos / CLASSES[0] / "pat0_0.png", photos / CLASSES[0] / "pat0_<img src=x onerror=alert(2)>.png")
    rows = {
        "MLP": Recipe(head="mlp", settings=quick("mlp")),
        "[CKB] #1": Recipe(settings=quick("ckb")),
        "logistic": Recipe(head="logistic"),
    }
    with pytest.MonkeyPatch.context() as patch:
        run_jobs_in_process(patch)
        return (
            Study(data=photos, out=folder / "run", encoders=[tiny_encoder], rows=rows, space=SPACE, trials=5, folds=3)
            .run()
            .out
        )


def need(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def test_the_report_opens_in_a_browser_with_no_error_and_no_outside_request(run, tmp_path):
    shutil.copy(run / "report.html", tmp_path)
    (tmp_path / "frame.html").write_text(
        """<iframe src="report.html" style="width: 375px; border: 0" onload="
        const page = this.contentDocument, pictures = [...page.images];
        document.body.textContent = JSON.stringify({
          tables: [...page.querySelectorAll('table')].map(table => table.closest('figure').id),
          pictures: pictures.length,
          broken: pictures.filter(picture => !picture.naturalWidth).length,
          outside: [...page.querySelectorAll('[src], [href]')].map(one => one.getAttribute('src') ??
          one.getAttribute('href'))
            .filter(address => !/^(data:|#)/.test(address)).length +
            this.contentWindow.performance.getEntriesByType('resource').length,
          scripts: page.scripts.length,
          overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
        })"></iframe>"""
    )
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += ["--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"]
    flags += ["--allow-file-access-from-files", "--enable-logging=stderr", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    browser = subprocess.run(
        [need("chromium"), *flags, "--dump-dom", (tmp_path / "frame.html").as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
    )
    found = json.loads(re.search(r"\{.*\}", browser.stdout)[0])
    assert {"table-comparison", "table-tests", "table-by_class", "table-by_patient", "table-winners"} < set(
        found["tables"]
    )
    assert found["pictures"] > 25 and (found["broken"], found["outside"], found["scripts"], found["overflow"]) == (
        0,
        0,
        0,
        0,
    )
    assert ":CONSOLE" not in browser.stderr


def test_the_report_opens_with_the_answer_and_tells_its_methods(run):
    page = (run / "report.html").read_text()
    assert page.index("The best model by AUC is") < page.index("Copies of other samples: 1") < page.index("<table>")
    assert re.search(r"The seed was 0 and the data&#39;s fingerprint \w{32}\. Software: dfu-ray .*torch ", page)
    assert "Pictures that look alike" in page and "Pair 1: cosine" in page
    assert "<script" not in page and "&lt;script&gt;alert(1)" in page


def test_every_figure_comes_as_png_and_pdf(run):
    names = ["comparison", "roc", "precision_recall", "calibration", "confusion", "cases", "banks"]
    names += ["search_progress", "effect_threshold", "effect_smote", "effect_bank_size"]
    assert {file.name for file in (run / "figures").iterdir()} == {
        f"{n}.{form}" for n in names for form in ("png", "pdf")
    }


def test_the_latex_compiles(run, tmp_path):
    tables = "".join(file.read_text() + "\\clearpage\n" for file in (run / "tables").glob("*.tex"))
    (tmp_path / "paper.tex").write_text(f"\\documentclass{{article}}\\begin{{document}}\n{tables}\\end{{document}}\n")
    latex = subprocess.run(
        [need("pdflatex"), "-halt-on-error", "paper.tex"], cwd=tmp_path, capture_output=True, input=b""
    )
    assert latex.returncode == 0, latex.stdout[-800:]
    assert r"50\%\_a\&b \$x\$" in tables


def test_names_stay_text_in_csv_and_markdown(run, tmp_path):
    assert set(pd.read_csv(run / "folds.csv")["label"]) == {CLASSES[0], "'=SUM(A1)", CLASSES[2]}
    write_csv(pd.DataFrame({"@a": ["-1", "+", "-2+3", "@x"], "n": -1.5}), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "'@a,n\n-1,-1.5\n+,-1.5\n'-2+3,-1.5\n'@x,-1.5\n"
    assert as_markdown("a|b <i> _x_ R_LPA_min") == r"a\|b \<i\> \_x\_ R_LPA_min"


def test_the_store_alone_draws_it_all_again_and_can_leave_the_patients_out(run, tmp_path):
    shutil.copytree(run / "store" / "results", tmp_path / "store" / "results")
    redraw(tmp_path, anonymous=True)
    page = (tmp_path / "report.html").read_text()
    assert "image/jpeg" not in page and not re.search(r"\bpat\d", re.sub(r'base64,[^"]*', "", page))
    assert "Copies of other samples: 1" in page and "image/jpeg" in (run / "report.html").read_text()
    for name in ("tables/comparison.csv", "predictions.csv", "trials.csv", "figures/roc.png"):
        assert (tmp_path / name).read_bytes() == (run / name).read_bytes()


def test_tensorboard_has_curves_every_setting_and_the_projector(run):
    events = EventMultiplexer().AddRunsFromDirectory(str(run / "tensorboard"))
    events.Reload()
    scalars = events.PluginRunToTagToContent("scalars")
    assert set(scalars["rows/MLP/fold 2"]) == {"head/loss", "head/accuracy"}
    assert [point.step for point in events.Tensors("rows/MLP/fold 2", "head/loss")] == [1, 2, 3, 4]
    tags = events.PluginRunToTagToContent("hparams")
    experiment = metadata.parse_experiment_plugin_data(tags.pop("trials")[metadata.EXPERIMENT_TAG])
    assert {one.name for one in experiment.hparam_infos} > {"encoder", *SPACE} and len(tags) == 20
    assert sum("search/inner_log_loss" in scalars.get(trial, ()) for trial in tags) >= 16
    assert len(events.PluginRunToTagToContent("pr_curves")["rows/searched"]) == 3
    labels = pd.read_csv(run / "tensorboard" / "projector" / "labels.tsv", sep="\t")
    assert set(labels["kind"]) == {"sample", "unit"}
    assert len(labels) == len((run / "tensorboard" / "projector" / "vectors.tsv").read_text().splitlines())
