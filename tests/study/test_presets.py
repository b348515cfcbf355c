import pandas as pd
import pytest

from dfu_ray import InputError, Model, Study
from dfu_ray.cli.console import closing_lines
from dfu_ray.encoders import resolving, weights
from dfu_ray.papers.ckb import plan as ckb_tables
from dfu_ray.papers.thermogram import paper_order
from dfu_ray.papers.thermogram import printed as paper
from dfu_ray.report.draw import redraw
from tests import samples
from tests.samples import picture, save, thermogram_set

pytestmark = pytest.mark.usefixtures("without_ray", "quick_defaults")


@pytest.fixture
def quick_defaults(monkeypatch):
    """The presets' own rows, with less training."""
    from dfu_ray.fitting import catalogue

    usual, small = catalogue.estimator_of, {"width": 16, "epochs": 5, "trees": 5}

    def estimator_of(choice):
        estimator = usual(choice)
        return estimator.set_params(**{name: small[name] for name in small.keys() & estimator.get_params()})

    monkeypatch.setattr(catalogue, "estimator_of", estimator_of)


@pytest.mark.usefixtures("without_figures")
def test_part_b_gives_both_of_the_papers_tables_in_one_run(tmp_path, tiny_encoder, monkeypatch, capsys):
    for at, task in enumerate(("Infection", "Ischaemia")):
        for photo in range(12):
            for patch in ("10", "20", "20_M"):
                name = f"{task}/Aug-{'Positive' if photo % 2 else 'Negative'}/{photo:06}_{patch}.jpg"
                save(
                    picture([at, photo, sum(map(ord, patch))], tint=(photo % 2 * 30, 0, 0)),
                    tmp_path / "PartB_DFU_Dataset" / name,
                )
    tiny = samples.resolve(tiny_encoder)

    def resolve(name):
        if name.model.startswith(("resnet18", "deit_small_distilled")):
            return tiny
        raise weights.WeightsUnavailable(f"The weights of {name} cannot be downloaded.")

    monkeypatch.setattr(resolving, "resolve", resolve)
    run = tmp_path / "run"
    result = Study(preset="ckb_tables", data=tmp_path / "PartB_DFU_Dataset", out=run, trials=2, folds=3).run()
    searched = ["searched", "searched CKB"]
    for name, printed in (("table1", 0.78), ("table2", 0.909)):
        table = pd.read_csv(run / "tables" / f"{name}.csv", index_col="row")
        assert table.index.tolist() == [*ckb_tables.BASELINES, "CKB-DeiT-S-D", "CKB-DeiT-B-D", *searched]
        assert len(table) == 21
        assert table["accuracy_mean"].dropna().index.tolist() == ["ResNet-18", "DeiT-S-D", "CKB-DeiT-S-D", *searched]
        assert table.loc["CKB-DeiT-B-D", "paper_accuracy_mean"] == printed and "--moco" in table.loc["MoCo", "note"]
        assert "**" in (run / "tables" / f"{name}.md").read_text()
    folds = result.folds.assign(photo=result.folds["sample"].str.extract(r"(\d{6})")[0])
    assert (folds.groupby(["task", "photo"])["fold"].nunique() == 1).all() and len(folds) == 72
    closing_lines(result)
    assert "Not run, since their weights could not be had: ResNet-50" in capsys.readouterr().out
    (run / "report.html").unlink()
    redraw(run, anonymous=False)
    assert "ischaemia/report.html" in (run / "report.html").read_text()
    with pytest.raises(InputError, match="cannot be downloaded"):
        Study(
            data=tmp_path / "PartB_DFU_Dataset" / "Infection", encoders="resnet50.tv_in1k", out=tmp_path / "other"
        ).run()


def test_the_thermogram_papers_outputs_from_a_labs_own_feet(tmp_path, monkeypatch):
    monkeypatch.setattr(paper_order, "SHUFFLES", 2)
    data, run = thermogram_set(tmp_path / "feet", 30), tmp_path / "run"
    result = Study(
        preset="thermogram_ranking", protocol="paper", data=data, out=run, trials=2, folds=3, inner_folds=2
    ).run()
    tables = {name: pd.read_csv(run / "tables" / f"table{name}.csv") for name in ("1", "3", "4", "5", "6", "A1")}
    assert all((run / "tables" / f"table{name}.{form}").is_file() for name in tables for form in ("md", "tex"))
    assert tables["1"]["mean"].between(25, 27).all() and tables["1"]["paper_inaoe_mean"].tolist() == [
        25.8,
        25.7,
        26.4,
        26.1,
    ]
    assert len(tables["3"]) == 30 and tables["3"].loc[0, "paper_forest"] == "L_MPA_min"
    assert tables["6"].groupby("row")["source"].agg(" ".join).eq("in-fold leaky paper").all()
    assert tables["6"].query("source == 'paper'")["f1_mean"].tolist() == [0.8908, 0.8789, 0.9027, 0.885, 0.8995, 0.7706]
    assert all(
        (run / "figures" / f"{name}.{form}").is_file() for name in ("angiosomes", "sparsity") for form in ("png", "pdf")
    )
    rows = set(result.comparison["row"])
    assert {"searched", "covariates only (age)", paper.leaky_row(paper.top_ten_row("lasso"))} < rows
    synthetic = result.predictions["sample"].str.startswith("SMOTE")
    assert synthetic.any() and result.predictions["row"][synthetic].str.contains("leaky").all()
    assert "leaky" not in result.views[""].best and result.views[""].summary.model.row == "searched"
    leak = pd.read_csv(run / "tables" / "leak.csv").groupby("order")["shuffled_auc"].mean()
    assert leak["leaky"] > leak["in-fold"] + 0.1
    by_age = pd.read_csv(run / "tables" / "by_subgroup.csv").query("row == 'searched'")
    assert set(by_age["covariate"]) == {"age"} and (by_age["n_control"] + by_age["n_diabetic"]).equals(
        by_age["samples"]
    )
    assert pd.read_csv(run / "tables" / "similar_age.csv")["pairs"].eq(0).all()
    page = (run / "report.html").read_text()
    assert "The covariate age alone predicts the label" in page and page.count('alt="subject') >= 30
    new = Model.load(run).predict(thermogram_set(tmp_path / "new", 6, first=60))
    assert new["sample"].tolist() == [f"subject{number}" for number in range(60, 66)]


@pytest.mark.usefixtures("without_figures")
def test_the_ckb_search_takes_thermograms_with_either_kind_of_encoder(tmp_path, tiny_encoder):
    data, both = thermogram_set(tmp_path / "feet"), f"angiosomes+{tiny_encoder}"
    result = Study(data=data, out=tmp_path / "run", encoders=[both], trials=2, folds=3, inner_folds=2).run()
    assert "angiosomes+test_resnet=test_resnet.safetensors + CKB" in set(result.comparison["row"])
    assert len(Model.load(tmp_path / "run").predict(data)) == 24
