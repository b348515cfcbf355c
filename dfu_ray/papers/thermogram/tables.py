"""The thermogram paper's tables, with its printed figures beside ours."""

from collections.abc import Iterator

import pandas as pd

from dfu_ray.encoders.meanings import meaning_of
from dfu_ray.papers.thermogram import printed as paper
from dfu_ray.registry import CONSENSUS_OF
from dfu_ray.report.cells import ABSENT, NAMES, number, with_sd
from dfu_ray.report.names import and_list
from dfu_ray.report.tables import Table
from dfu_ray.report.view import View

_METRICS = {name: NAMES[name] for name in ("accuracy", "precision", "sensitivity", "f1", "balanced_accuracy", "auc")}
_FOR_READING = "Averaged over folds, for reading: no in-fold row's features come from it."


def _control_means(view: View) -> Table:
    ours = view.results.tables["control_means"]
    if view.anonymous:
        ours = ours.assign(source=[f"source {number + 1}" for number in pd.factorize(ours["source"])[0]])
    headings = ["paper_inaoe_mean", "paper_inaoe_sd", "paper_local_mean", "paper_local_sd"]
    data = ours.join(pd.DataFrame.from_dict(paper.TABLE_1, "index", columns=headings), on="angiosome")
    shown = data[["source", "angiosome", "feet"]].rename(columns=str.capitalize)
    for heading, prefix in (("Ours", ""), ("Paper, INAOE", "paper_inaoe_"), ("Paper, local", "paper_local_")):
        shown[heading] = [
            with_sd(mean, sd, 1) for mean, sd in zip(data[f"{prefix}mean"], data[f"{prefix}sd"], strict=True)
        ]
    return Table(
        "table1", "Table 1. The controls' mean temperature in each angiosome, in °C: mean ± SD over feet.", data, shown
    )


def _ranked(view: View) -> pd.DataFrame:
    """Features by rank, with a column for each order and method."""
    return view.results.tables["ranks"].pivot(index="rank", columns=["order", "method"], values="feature")


def _top_thirty(view: View) -> Table:
    ranked, printed = _ranked(view).head(30), paper.table_3()
    data, shown = {}, {}
    for method in CONSENSUS_OF:
        sources = {order: ranked[order, method] for order in ranked.columns.unique("order")} | {
            "paper": printed[method]
        }
        for source, features in sources.items():
            ours = source == paper.IN_FOLD
            data[method if ours else f"{source}_{method}"] = features
            shown[paper.METHODS[method] + ("" if ours else f" ({source})")] = features
    bold = {(line, heading) for line in range(10) for heading in shown}
    tables = (pd.DataFrame(data).reset_index(names="rank"), pd.DataFrame(shown).reset_index(names="Rank"))
    return Table(
        "table3", f"Table 3. Each method's top 30 features, with the top ten in bold. {_FOR_READING}", *tables, bold
    )


def _consensus(view: View) -> pd.DataFrame:
    """By order and consensus rank: each feature's region and its worst rank among the four methods."""
    ranks = view.results.tables["ranks"]
    worst = ranks[ranks["method"] != "consensus"].groupby(["order", "feature"])["rank"].max().rename("worst_rank")
    return ranks[ranks["method"] == "consensus"].join(worst, on=["order", "feature"]).sort_values(["order", "rank"])


def _prefix(order: str) -> str:
    return "" if order == paper.IN_FOLD else f"{order}_"


def _plain(name: str, caption: str, data: pd.DataFrame) -> Table:
    return Table(name, caption, data, data.rename(columns=lambda heading: heading.replace("_", " ").capitalize()))


def _consensus_by_rank(view: View) -> Table:
    data: dict[str, object] = {"rank": range(1, 11)}
    for order, features in _consensus(view).groupby("order"):
        data |= {f"{_prefix(order)}{name}": features[name].head(10).tolist() for name in ("feature", "worst_rank")}
    data |= {"paper_feature": list(paper.TABLE_4), "paper_rank_below": list(paper.TABLE_4.values())}
    return _plain(
        "table4",
        f"Table 4. The ten features with the best worst rank among the four methods. {_FOR_READING}",
        pd.DataFrame(data),
    )


def _consensus_by_region(view: View) -> Table:
    count = sum(map(len, paper.TABLE_A1.values()))
    data = pd.DataFrame({"region": list(paper.TABLE_A1)})
    for order, features in _consensus(view).groupby("order"):
        data[f"{_prefix(order)}features"] = data["region"].map(
            features.head(count).groupby("region")["feature"].agg(", ".join)
        )
    data["paper_features"] = [", ".join(features) for features in paper.TABLE_A1.values()]
    return _plain("tableA1", f"Table A1. The consensus's top {count} by region. {_FOR_READING}", data)


def _scores(view: View, name: str, caption: str, printed: dict[str, paper.Printed]) -> Table:
    lines = []
    for row, theirs in printed.items():
        sources = {paper.IN_FOLD: row, paper.LEAKY: paper.leaky_row(row)}
        figures = {
            source: {metric: tuple(view.scores.loc[(own, metric), ["mean", "sd"]]) for metric in _METRICS}
            for source, own in sources.items()
            if own in view.rows()
        } | {"paper": theirs}
        for source, metrics in figures.items():
            cells = {
                f"{metric}_{part}": value
                for metric, pair in metrics.items()
                for part, value in zip(("mean", "sd"), pair, strict=True)
            }
            lines.append({"row": row, "source": source} | cells)
    data = pd.DataFrame(lines).reindex(
        columns=["row", "source", *(f"{m}_{part}" for m in _METRICS for part in ("mean", "sd"))]
    )
    shown = data[["row", "source"]].rename(columns=str.capitalize)
    for metric, heading in _METRICS.items():
        pairs = zip(data[f"{metric}_mean"], data[f"{metric}_sd"], strict=True)
        shown[heading] = [number(mean, 2) if pd.isna(sd) else with_sd(mean, sd) for mean, sd in pairs]
    note = "The paper's and the leaky figures count SMOTE's synthetic rows as test subjects; the in-fold ones do not."
    return Table(name, f"{caption} Mean ± SD over the folds.", data, shown, notes=[note])


def _sparse_models(view: View) -> Table:
    folds = view.results.tables["sparse_models"]
    data = folds.groupby(["method", "order"], sort=False)[["features", "sparse_rate", "accuracy"]].mean().reset_index()
    printed = pd.DataFrame.from_dict(paper.SPARSE_MODELS, "index", columns=["paper_sparse_rate", "paper_accuracy"])
    data = data.join(printed, on="method")
    table = _plain(
        "sparse_models",
        (
            "Each sparse model by itself (τ = 0.9): the features left by pruning, the share of them that it "
            "drops, and its held-out accuracy."
        ),
        data.round(3),
    )
    return Table(table.name, table.caption, data, table.shown)


def _stability(view: View) -> Table:
    ranks = view.results.tables["ranks"].query("order == @paper.IN_FOLD")
    shares = ranks.pivot(index="feature", columns="method", values="top_ten_share")[list(paper.METHODS)]
    often = shares.loc[shares.mean(axis=1).nlargest(20).index]
    shown = often.map(lambda share: f"{share:.0%}" if share else ABSENT).rename(columns=paper.METHODS)
    caption = (
        f"How often a feature is in a method's top ten, in {ranks['rankings'].iloc[0]} rankings over folds and "
        f"seeds. The CSV lists all."
    )
    return Table(
        "stability",
        caption,
        ranks.drop(columns="order").sort_values(["method", "rank"]),
        shown.reset_index(names="Feature"),
    )


def _leak(view: View) -> Table:
    shuffled = view.results.tables["shuffled"]
    data = (
        shuffled.groupby(["row", "order"], sort=False)["auc"].agg(shuffled_auc="mean", shuffled_sd="std").reset_index()
    )
    names = [
        row if order == paper.IN_FOLD else paper.leaky_row(row)
        for row, order in zip(data["row"], data["order"], strict=True)
    ]
    data.insert(2, "auc", view.scores["mean"].xs("auc", level="metric").reindex(names).to_numpy())
    data = data.sort_values(["row", "order"], ignore_index=True)
    shown = data[["row", "order"]].rename(columns=str.capitalize).assign(AUC=data["auc"].map(number))
    shown["AUC with shuffled labels"] = list(map(with_sd, data["shuffled_auc"], data["shuffled_sd"], strict=True))
    caption = (
        f"What the leak is worth. With labels shuffled between subjects ({shuffled['shuffle'].max()} times; mean "
        f"± SD), an honest AUC is 0.5."
    )
    return Table("leak", caption, data, shown)


def overlap(view: View) -> str:
    ours = _ranked(view)[paper.IN_FOLD].head(10)
    theirs = {**paper.table_3().head(10).to_dict("list"), "consensus": list(paper.TABLE_4)}
    counts = [f"{len({*ours[method]} & {*theirs[method]})} for {name}" for method, name in paper.METHODS.items()]
    return f"Of each method's top ten features here, this many are in the paper's top ten too: {and_list(counts)}."


def _meanings(view: View) -> Table:
    features = pd.Series([*_ranked(view)[paper.IN_FOLD].head(10).to_numpy().ravel(), *paper.TABLE_4]).drop_duplicates()
    data = pd.DataFrame({"feature": features, "meaning": features.map(meaning_of)}).sort_values("feature")
    return _plain("feature_names", "The features of every top ten here, and of the paper's consensus, in words.", data)


def ranking_tables(view: View) -> Iterator[Table]:
    yield _consensus_by_rank(view)
    yield _meanings(view)
    yield _top_thirty(view)
    yield _consensus_by_region(view)
    yield _stability(view)
    yield _control_means(view)


def score_tables(view: View) -> Iterator[Table]:
    yield _scores(
        view,
        "table5",
        "Table 5. An SVM on all features, tuned by a random search inside each fold; if leaky, as printed.",
        paper.TABLE_5,
    )
    yield _scores(view, "table6", "Table 6. An SVM (γ 0.1, C 1) on ten features.", paper.TABLE_6)
    tuned: dict[str, paper.Printed] = {
        paper.tuned_row(*key): {"f1": (f1, None)} for key, (_, f1) in paper.TUNED_KERNELS.items()
    }
    yield _scores(
        view,
        "tuned_kernels",
        "The discussion's SVMs, with kernel, γ and C tuned inside each fold; if leaky, as printed.",
        tuned,
    )
    yield _sparse_models(view)
    if "shuffled" in view.results.tables:
        yield _leak(view)
