import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
from tensorboard.plugins.hparams import metadata

from dfu_ray import Range, Recipe, Study
from dfu_ray.report.draw import redraw
from dfu_ray.report.methods import methods
from dfu_ray.report.names import short_names
from dfu_ray.report.tables import as_markdown, write_csv
from dfu_ray.report.view import View
from tests.samples import call, photo_set, quick, run_jobs_in_process, small_study, table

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


IN_BROWSER = """<iframe src="report.html" style="width: WIDTHpx; height: 800px; border: 0" onload="
const page = this.contentDocument, all = selector => [...page.querySelectorAll(selector)];
const answerEnds = page.querySelector('#answer').getBoundingClientRect().bottom;
const found = {folded: page.body.scrollHeight, answerEnds};
all('details').forEach(one => one.open = true);
const table = page.querySelector('#table-comparison .scroll');
table.scrollLeft = 400;
document.body.textContent = JSON.stringify({
  ...found,
  tables: all('table').map(table => table.closest('figure').id),
  pictures: page.images.length,
  broken: [...page.images].filter(picture => !picture.naturalWidth).length,
  outside: all('[src], [href]').map(one => one.getAttribute('src') ?? one.getAttribute('href'))
    .filter(address => !/^(data:|#)/.test(address)).length +
    this.contentWindow.performance.getEntriesByType('resource').length,
  scripts: page.scripts.length,
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  scrolled: table.scrollLeft,
  nameMoved: table.querySelector('td').getBoundingClientRect().left - table.getBoundingClientRect().left,
  pixelsToTheInch: Math.min(...all('.figures img').map(one => one.clientWidth / (one.naturalWidth / 150))),
  smallestCase: Math.min(...all('.gallery img').map(one => one.clientWidth)),
})"></iframe>"""


def in_browser(run, folder, width):
    shutil.copy(run / "report.html", folder)
    (folder / "frame.html").write_text(IN_BROWSER.replace("WIDTH", str(width)))
    flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    flags += [
        "--disable-component-update",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--hide-scrollbars",
    ]
    flags += ["--allow-file-access-from-files", "--enable-logging=stderr", f"--user-data-dir={folder / 'profile'}"]
    flags += ["--no-sandbox"] * (os.geteuid() == 0)
    command = [need("chromium"), *flags, "--dump-dom", (folder / "frame.html").as_uri()]
    browser = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert ":CONSOLE" not in browser.stderr
    return json.loads(re.search(r"\{.*\}", browser.stdout)[0])


def test_the_report_opens_in_a_browser_with_no_error_and_no_outside_request(run, tmp_path):
    found = in_browser(run, tmp_path, 1280)
    assert {f"table-{name}" for name in ("comparison", "tests", "by_class", "by_patient", "winners")} < set(
        found["tables"]
    )
    assert found["pictures"] > 25 and not any(found[name] for name in ("broken", "outside", "scripts", "overflow"))
    assert found["answerEnds"] < 800 and found["folded"] < 2400


def test_on_a_phone_figures_are_legible_and_a_scrolled_table_keeps_its_row_names(run, tmp_path):
    found = in_browser(run, tmp_path, 390)
    assert found["overflow"] == 0 and found["scrolled"] == 400 and abs(found["nameMoved"]) < 1
    # Text in figures has 9 points.
    assert found["pixelsToTheInch"] * 9 / 72 > 10 and found["smallestCase"] > 150


def test_the_report_opens_with_the_answer_in_words_and_its_methods_are_fit_for_a_paper(run):
    page = (run / "report.html").read_text()
    assert page.index("The best model is ") < page.index("Copies of other samples: 1") < page.index("<table")
    assert "CKB is a class knowledge bank" in page and "(baseline)" in page and "Pair 1: cosine" in page
    assert "<script" not in page and "&lt;script&gt;alert(1)" in page
    paragraph = methods(View.of_run(run))
    assert all(words in paragraph for words in ("logistic regression", "the bank size", "main metric", "random seed 0"))
    assert not re.search(r"\(s\)|ckb\.|bank_size| > ", paragraph)


def test_the_class_tables_and_cases_describe_the_exported_row_and_wrong_cases_come_first(in_process, tiny_encoder):
    photos = photo_set(Path("photos"), patients=8)
    for name in ("pat13_0.png", "pat14_0.png", "pat15_0.png"):
        (photos / "ulcer" / name).rename(photos / "healthy" / name)
    result = small_study(data=photos, encoders=[tiny_encoder]).run()
    own = result.predictions.query("row == 'logistic'")
    own.assign(predicted=own["label"], p_ulcer=1.0 * (own["label"] == "ulcer")).drop(columns="p_healthy").to_csv(
        "own.csv"
    )
    call("compare", "run", "own.csv", "--name", "luckiest")
    view, page = View.of_run(Path("run")), Path("run/report.html").read_text()
    assert (view.best, view.featured) == ("luckiest", "logistic")
    assert pd.read_csv("run/tables/by_class.csv")["sensitivity"].min() < 1
    wrong = (own["label"] != own["predicted"]).sum()
    assert page.index(f"Wrong: {wrong} of {wrong}") < page.index("Right: 6 of")


def test_in_a_notebook_a_result_is_a_short_summary(in_process):
    shown = small_study(data=table(classes=("<b>", "ulcer"))).run()._repr_html_()
    assert shown.startswith("<p>The best model is logistic regression on the table") and len(shown) < 1500


def test_short_names_stay_apart():
    names = ["vit_small_patch14_dinov2.lvd142m + CKB", "resnet18.a1_in1k", "resnet18.tv_in1k", "resnet50=mine.pth"]
    assert list(short_names(names).values()) == ["DINOv2-small + CKB", *names[1:]]


def test_every_figure_comes_as_png_and_pdf(run):
    names = ["comparison", "roc", "precision_recall", "calibration", "decision_curve", "confusion", "cases", "banks"]
    names += ["learning_curve", "search_progress", "effect_threshold", "effect_smote", "effect_bank_size"]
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
