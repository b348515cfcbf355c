"""The designs of clinical papers, through the command line, on data with a known answer."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from dfu_ray import InputError, Model, Recipe
from dfu_ray.data.classes import keep_labelled
from dfu_ray.data.dataset import Dataset
from dfu_ray.registry import HEADS
from dfu_ray.spec import Reading
from tests.samples import call, quick, small_study, table

pytestmark = pytest.mark.usefixtures("in_process")
LOGISTIC = "trials = 0\n[rows.logistic]\nhead = 'logistic'"


def run(frame, *flags, study=LOGISTIC, code=0):
    frame.to_csv("t.csv", index=False)
    Path("study.toml").write_text(study)
    return call("run", *["study.toml"] * bool(study), "--data", "t.csv", "--out", "run", *flags, code=code)


def read(name, folder="run"):
    return pd.read_csv(f"{folder}/tables/{name}.csv", dtype={"class": str})


def means(folder="run"):
    return read("comparison", folder).set_index(["metric", "row"])["mean"]


def graded(samples, names, columns=40, seed=0):
    y = np.arange(samples) % len(names)
    x = np.random.default_rng(seed).normal(size=(samples, columns)) + 0.16 * y[:, None]
    return pd.DataFrame(x.round(4)).add_prefix("x").assign(label=np.array(names)[y])


def test_ordered_grades_get_kappa_their_order_everywhere_and_a_head_that_beats_the_unordered_ones():
    order = ["none", "mild", "moderate", "severe", "critical"]
    study = "trials = 0\n" + "".join(f"[rows.{head}]\nhead = '{head}'\n" for head in ("ordinal", "svm", "logistic"))
    said = run(graded(300, order), "--order", ",".join(order), study=study)
    kappa, mae = means()["kappa"], means()["mae"]
    assert kappa["ordinal"] > kappa.drop("ordinal").max() + 0.02 and mae.idxmin() == "ordinal" and "kappa" in said
    assert (
        read("by_class")["class"].tolist() == read("confusion")["class"].tolist() == Model.load("run").classes == order
    )
    assert list(pd.read_csv("run/predictions.csv").filter(like="p_")) == [f"p_{name}" for name in order]


def test_the_default_search_starts_from_the_ordinal_head_and_a_rare_grade_is_merged():
    frame = pd.concat([graded(60, ["0", "1", "2"], 6), graded(2, ["3"], 6, seed=1)])
    assert "too few" in run(frame, "--folds", 3, code=1)
    run(frame, "--classes", "0,1,2+3", "--order", "0,1,2+3", "--trials", 1, "--folds", 3, study="")
    assert set(pd.read_csv("run/trials.csv")["head"]) == {"ordinal"} and read("by_class")["samples"].tolist() == [
        20,
        20,
        22,
    ]
    graded(40, list("0123"), 6, seed=2).to_csv("new.csv", index=False)
    call("evaluate", "run", "new.csv", "--out", "new")
    assert read("by_class", "new")["samples"].tolist() == [10, 10, 20] and "kappa" in means("new")


def classes_of(labels, **settings):
    return keep_labelled(Dataset("table", "", pd.DataFrame({"sample": labels, "label": labels})), Reading(**settings))


def test_a_class_that_is_really_called_with_a_plus_keeps_its_name():
    labels = ["0", "1+", "2+", "3"]
    assert classes_of(labels, classes="0,2+").counts == {"0": 1, "2+": 1}
    assert classes_of(labels, classes="0,1++2+,3").counts == {"0": 1, "1++2+": 2, "3": 1}
    assert classes_of(labels, classes="0,1+,2++3", order="3,2+,1+,0").classes == ["2++3", "1+", "0"]
    assert classes_of(["high", "low", "low"], order="high,low").positive == "low"


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"order": "0,1"}, "--order lacks 2"), ({"classes": "0+1,1+2"}, "named twice"), ({"classes": "0,1+7"}, "'7'")],
)
def test_mistakes_in_merging_and_ordering_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        classes_of(list("012"), **settings)


def test_several_labels_are_tasks_that_never_see_each_others_labels():
    frame = table(120).rename(columns={"label": "infection"})
    frame["ischaemia/PAD"] = np.where(frame["x5"] + frame["x6"] > 0, "yes", "no")
    frame["copy"] = frame["infection"]
    said = run(frame, "--label-column", "infection,ischaemia/PAD,copy")
    for task in ("infection", "ischaemia_PAD"):
        assert means(f"run/{task}")["auc", "logistic"] > 0.9 and task in said
        assert Model.load(f"run/{task}").members[0].features == [f"x{at}" for at in range(8)]
    assert "ischaemia_PAD/report.html" in Path("run/report.html").read_text()
    assert "several tasks" in call("predict", "run", "t.csv", "--out", "p.csv", code=1)
    assert list(json.loads(call("check", "t.csv", "--label-column", "infection,copy", "--json"))["tasks"]) == [
        "infection",
        "copy",
    ]


def test_a_mistake_in_one_of_several_tasks_names_that_task():
    assert "In the task pad: Only one class" in run(table().assign(pad="no"), "--label-column", "label,pad", code=1)


def test_a_sample_without_a_site_is_named():
    frame = with_sites()
    frame.loc[7, "centre"] = None
    assert "such as NA, for s0-007." in run(frame, "--site-column", "centre", "--leave-site-out", code=1)


def test_a_site_is_one_site_however_it_is_typed_and_an_empty_column_is_refused():
    typed = [
        "St Mary's",
        "St Mary's",
        "St. Marys",
        "st-mary\u2019s.",
        "Málaga",
        "Málaga",
        "Malaga",
        "\uff2dalaga",
        "1.2",
        "12",
    ]
    frame = table(200).assign(centre=np.repeat(typed, 20))
    run(frame, "--site-column", "centre", "--leave-site-out")
    sites = pd.read_csv("run/folds.csv", dtype=str).groupby("fold")["site"].agg(["first", "size"])
    assert dict(sites.to_numpy()) == {"St Mary's": 80, "Málaga": 80, "1.2": 20, "12": 20}
    assert "names no site" in run(frame.assign(centre=None), "--site-column", "centre", code=1)


def test_a_label_column_whose_name_holds_a_comma_is_one_task():
    run(table().rename(columns={"label": "grade, final"}), "--label-column", "grade, final")
    assert Path("run/model").is_dir()


def with_sites():
    frame = table(240)
    frame["centre"] = np.array(["Leeds", "leeds", "Oslo", "Oslo", "Rome", "Rome"])[np.arange(240) // 40]
    return frame


def test_each_site_has_its_results_and_can_be_left_out_in_turn():
    frame = with_sites()
    frame.loc[frame["centre"] == "Rome", ["x0", "x1"]] = np.random.default_rng(1).normal(size=(80, 2)).round(3)
    said = run(frame, "--site-column", "centre", "--leave-site-out")
    auc = read("by_site").query("metric == 'auc'").set_index("site")["mean"]
    assert auc["Rome"] < 0.7 < 0.9 < auc.drop("Rome").min() and len(auc) == 3 and "site predicts" not in said
    assert pd.read_csv("run/folds.csv").groupby("fold")["site"].unique().map(list).tolist() == [
        ["Leeds"],
        ["Oslo"],
        ["Rome"],
    ]
    assert "leave-one-site-out" in Path("run/report.html").read_text() and "centre" not in str(
        Model.load("run").members[0].features
    )


def test_a_site_that_predicts_the_label_is_warned_of_and_may_lack_a_class():
    frame = with_sites().query("centre != 'Rome' or label == 'ulcer'")
    study = "trials = 2\n[space]\nhead = ['logistic', 'svm']"
    assert "The site predicts the label" in run(frame, "--site-column", "centre", "--leave-site-out", study=study)
    assert (
        read("by_site").query("site == 'Rome' and row == 'searched'").set_index("metric")["mean"]["sensitivity"] > 0.7
    )
    assert read("tests")["p"].notna().all() and means()["auc", "searched"] > 0.9


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--leave-site-out"], "--site-column"),
        (["--site-column", "center"], "Did you mean 'centre'"),
        (["--site-column", "centre", "--leave-site-out", "--repeats", 2], "--repeats has no use"),
        (["--site-column", "centre", "--leave-site-out", "--group-column", "label"], "several sites"),
        (["--fold-column", "centre", "--repeats", 2], "cannot be repeated"),
    ],
)
def test_designs_that_contradict_themselves_are_refused(flags, message):
    frame = with_sites().assign(outcome=lambda table: table["label"])
    assert message in run(
        frame.drop(columns="x7"),
        "--label-column",
        "outcome",
        *flags,
        *["--ignore", "label"] * ("label" not in flags),
        code=1,
    )


def test_repeats_are_the_folds_of_the_next_seeds_and_their_mean():
    frame, single = table(100, signal=0.8), []
    for seed in range(3):
        run(frame, "--seed", seed)
        single.append(read("comparison").set_index(["row", "metric"]).loc["logistic", "auc"])
    run(frame, "--repeats", 3)
    repeated, single = (
        read("comparison").set_index(["row", "metric"]).loc["logistic", "auc"],
        pd.DataFrame(single).mean(),
    )
    assert repeated["mean"] == pytest.approx(single["mean"])
    assert 0.8 < (repeated["ci_high"] - repeated["ci_low"]) / (single["ci_high"] - single["ci_low"]) < 1.05
    folds, predictions = pd.read_csv("run/folds.csv"), pd.read_csv("run/predictions.csv").query("row == 'logistic'")
    assert len(folds) == 300 == len(folds.merge(predictions, on=["repeat", "fold", "sample"]))
    assert read("by_class")["samples"].sum() == read("confusion").iloc[:, 1:].to_numpy().sum() == 100
    predictions.drop(columns="row").to_csv("own.csv", index=False)
    call("compare", "run", "own.csv", "--name", "own")
    assert means()["auc", "own"] == pytest.approx(repeated["mean"])


def with_age(samples=400, signal=0.06, seed=0):
    """Age and a hundred weak columns each tell the class, independently."""
    rng, y = np.random.default_rng(seed), np.arange(samples) % 2
    x = pd.DataFrame(rng.normal(size=(samples, 60)) + 3 * signal * y[:, None]).round(4).add_prefix("x")
    return x.assign(age=rng.normal(50 + 11 * y, 10).round(1), label=np.where(y, "ulcer", "control"))


def test_the_joint_row_beats_both_sources_and_is_tested_against_the_covariates():
    said = run(with_age(), "--covariates", "age", "--trials", 0, study="")
    auc, both, alone = means()["auc"], "columns + logistic with covariates", "covariates only (age)"
    assert auc[both] > max(auc[alone], auc["columns + logistic"]) + 0.03 and "add to the covariates" in said
    assert read("tests").set_index(["row", "against"]).loc[(both, alone), "ci_low"] > 0
    assert "not shown to add anything" in run(with_age(signal=0), "--covariates", "age", "--trials", 0, study="")


@pytest.mark.parametrize("head", HEADS)
def test_any_recipe_can_be_weighed_with_the_covariates_and_exported(head):
    rows = {"both": Recipe(head=head, selector="lasso", covariates=True, settings=quick(head))}
    result = small_study(data=with_age(120), covariates="age", rows=rows).run()
    new = with_age(200, seed=1)
    young, old = (Model.load("run").predict(new.assign(age=age))["p_ulcer"] for age in (35, 75))
    assert (old > young).all() and result.comparison["row"][0] == "both with covariates"


def test_what_tripod_asks_for_is_there_and_balanced_probabilities_are_converted():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "x": rng.normal(size=2000).round(4),
            "weight": rng.normal(80, 9, 2000).round(1),
            "sex": rng.choice(list("fm"), 2000),
        }
    )
    frame["label"] = np.where(rng.random(2000) < expit(1.5 * frame["x"] - 2), "ulcer", "control")
    frame.loc[:99, "weight"] = np.nan
    curves = []
    for calibration, intercept in (("offsets", 0), ("balanced", -1.5)):
        run(frame, "--covariates", "sex", study=f"{LOGISTIC}\ncalibration = '{calibration}'")
        assert means()["calibration_slope", "logistic"] == pytest.approx(1, abs=0.1)
        assert means()["calibration_intercept", "logistic"] == pytest.approx(intercept, abs=0.15)
        curves.append(read("decision_curve"))
    assert curves[0]["net_benefit"].to_numpy() == pytest.approx(curves[1]["net_benefit"].to_numpy(), abs=0.003)
    assert (curves[0]["net_benefit"] > curves[0]["treat_all"])[1:].all() and read("thresholds")[
        "sensitivity"
    ].is_monotonic_decreasing
    assert read("participants").query("variable == 'weight' and `class` == '(all)'")["missing"].item() == 100
    for name in ("by_class", "by_subgroup"):
        assert read(name).eval("auc_ci_low < auc < auc_ci_high and sensitivity_ci_low < sensitivity").all()


@pytest.mark.parametrize(
    ("samples", "columns", "signal", "verdict"), [(800, 400, 0.09, "is still rising"), (1000, 2, 1, "has levelled off")]
)
def test_the_learning_curve_says_whether_it_is_still_rising(samples, columns, signal, verdict):
    y = np.arange(samples) % 2
    x = np.random.default_rng(0).normal(size=(samples, columns)) + signal * y[:, None]
    said = run(pd.DataFrame(x.round(3)).add_prefix("x").assign(label=y), study=f"{LOGISTIC}\nlogistic.C = 0.001")
    curve = read("learning_curve")
    assert verdict in said and curve["samples"].tolist() == [0.2 * samples * n for n in (1, 2, 3, 4)]
    assert curve["mean"].iloc[-1] == pytest.approx(means()["auc", "logistic"])


def test_the_learning_curve_takes_its_share_of_groups_that_span_classes_and_ends_at_the_rows_own_figure():
    run(table(400).sort_values("label").assign(patient=np.arange(400) % 100))
    curve, ends = read("learning_curve"), ["mean", "ci_low", "ci_high"]
    assert curve["groups"].tolist() == pytest.approx([20, 40, 60, 80], abs=2)
    own = read("comparison").set_index(["metric", "row"]).loc[("auc", "logistic"), ends]
    assert curve[ends].iloc[-1].tolist() == pytest.approx(own.tolist())


def test_an_evaluation_has_the_same_report_beside_the_internal_estimate():
    run(with_age().assign(centre="Leeds"), "--covariates", "age", "--site-column", "centre")
    with_age(200, signal=0, seed=1).assign(centre=np.repeat(["Oslo", "Rome"], 100)).to_csv("new.csv", index=False)
    Path("run/model").rename("copy")
    call("evaluate", "copy", "new.csv", "--out", "new")
    auc = read("comparison", "new").set_index("metric").loc["auc"]
    assert auc["mean"] < 0.6 and auc["internal_mean"] == pytest.approx(means()["auc", "logistic"])
    assert set(read("by_site", "new")["site"]) == {"Oslo", "Rome"} and set(read("by_subgroup", "new")["covariate"]) == {
        "age"
    }
    page = Path("new/report.html").read_text()
    assert all(f'id="{name}"' in page for name in ("table-by_class", "figure-confusion", "figure-calibration"))


def test_a_section_that_does_not_apply_leaves_no_trace():
    run(table())
    page = Path("run/report.html").read_text()
    assert not [
        word
        for word in ("kappa", "site", "covariate", "repeat", "subgroup", "Where does it look")
        if word in page.split("</style>")[1]
    ]


def test_the_manuals_examples_run(request):
    for name, seed in (("clinic", 0), ("elsewhere", 1)):
        rng = np.random.default_rng(seed)
        columns = {"wagner": "0123", "infection": "ny", "ischaemia": "ny", "centre": "AB", "sex": "fm"}
        frame = pd.DataFrame({column: rng.choice(list(values), 80) for column, values in columns.items()})
        frame.assign(age=rng.normal(60, 9, 80), x=rng.normal(size=80)).to_csv(f"{name}.csv", index=False)
    Path("study.toml").write_text(LOGISTIC)
    commands = re.findall(
        r"^dfu-ray (\w+) (.*)", (request.config.rootpath / "docs" / "designs.md").read_text(), re.MULTILINE
    )
    for command, flags in commands:
        call(command, *["study.toml"] * (command == "run"), *flags.split())
    assert len(commands) == len(list(Path("runs").glob("*/report.html"))) == 7
