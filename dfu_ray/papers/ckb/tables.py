"""The comparison in the CKB paper's layout, beside its printed figures where the data is its own."""

from pathlib import Path

import pandas as pd

from dfu_ray.report.cells import NAMES, number, with_sd
from dfu_ray.report.comparison_tables import best_cells, unavailable_notes
from dfu_ray.report.page import Section
from dfu_ray.report.tables import Table
from dfu_ray.report.view import View

_HEADINGS = {name: NAMES[name] for name in ("accuracy", "sensitivity", "precision", "specificity")} | {
    "f1": "F-measure",
    "auc": "AUC",
}
_TABLE_OF_TASK = {"infection": "table1", "ischaemia": "table2"}


def paper_table(view: View) -> Table:
    task = view.data.task
    rows = view.rows("model", "unavailable")
    scores = view.scores[["mean", "sd"]].unstack().loc[rows]
    printed = pd.read_csv(Path(__file__).with_name("printed.csv")).query("task == @task")
    printed = printed.set_index("row").drop(columns="task").reindex(rows)
    data: dict[str, pd.Series] = {}
    shown = {}
    for metric, heading in _HEADINGS.items():
        data |= {f"{metric}_{part}": scores[part, metric] for part in ("mean", "sd")}
        cells = [
            with_sd(100 * mean, 100 * sd, 2)
            for mean, sd in zip(scores["mean", metric], scores["sd", metric], strict=True)
        ]
        if task in _TABLE_OF_TASK:
            data |= {f"paper_{metric}_{part}": (printed[f"{metric}_{part}"] / 100).round(4) for part in ("mean", "sd")}
            cells = [
                cell if pd.isna(theirs) else f"{cell} [{number(theirs, 2)}]"
                for cell, theirs in zip(cells, printed[f"{metric}_mean"], strict=True)
            ]
        shown[heading] = cells
    caption = "Held-out results in percent, as mean ± SD over the folds. The best of each column is in bold."
    if task in _TABLE_OF_TASK:
        caption = f"{task.title()}. {caption} In brackets: the paper's mean."
    notes = [view.summary.rows[row].reason or None for row in rows]
    return Table(
        _TABLE_OF_TASK.get(task, "ckb_table"),
        caption,
        pd.DataFrame(data).reset_index(names="row").assign(note=notes),
        pd.DataFrame({"Network": [view.names[row] for row in rows]} | shown),
        best_cells(view, rows, _HEADINGS),
        unavailable_notes(view),
    )


def sections(view: View) -> list[Section]:
    return [Section("How does it compare with the CKB paper?", tables=[paper_table(view)])]
