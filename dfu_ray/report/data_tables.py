"""Who was studied, and how the files that were found became those samples."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from dfu_ray.data.dataset import Dataset
from dfu_ray.report.cells import ABSENT
from dfu_ray.report.tables import Table
from dfu_ray.report.view import View
from dfu_ray.stats.participants import ALL, participants

_SHOWN = 20


def _flow(view: View, files_used: int) -> Table:
    data = view.data

    def left_out(*units: str) -> list[tuple[str, int]]:
        return [
            (f"{one.unit.capitalize()}s not used: {one.why}", one.count) for one in data.left_out if one.unit in units
        ]

    files, samples = left_out("file"), left_out("sample")
    lines = [
        *(
            [("Files found", files_used + sum(count for _, count in files)), *files, ("Files read", files_used)]
            * bool(files_used)
        ),
        *left_out("folder", "worksheet", "line", "column"),
        ("Samples read", data.samples + data.test_samples + sum(count for _, count in samples)),
        *samples,
        *[("Samples in the test part", data.test_samples)] * bool(data.test_samples),
        ("Samples studied", data.samples),
        ("Groups that they fall into", data.groups),
    ]
    table = pd.DataFrame(lines, columns=["step", "count"])
    return Table("data_flow", "From what was found to what was studied.", table, table.rename(columns=str.capitalize))


def participants_of(data: Dataset) -> pd.DataFrame:
    variables = pd.concat([data.samples.filter(["site"]), data.covariates, data.table], axis=1)
    variables = variables.loc[:, ~variables.columns.duplicated()]
    return participants(variables, data.samples["label"], data.samples["group"], data.classes)


def _cell(line: Any) -> str:
    if pd.isna(line.count):
        return ABSENT if pd.isna(line.median) else f"{line.median:.4g} ({line.q1:.4g} to {line.q3:.4g})"
    return f"{line.count:.0f}" if pd.isna(line.share) else f"{line.count:.0f} ({line.share:.0%})"


def participants_table(data: pd.DataFrame) -> Table:
    """The page shows the first variables, and those of the others that are missing most often."""
    everyone = data[data["class"] == ALL]
    missing = everyone.groupby("variable", sort=False)["missing"].first()
    chosen = {*missing.index[:_SHOWN], *missing[missing > 0].nlargest(_SHOWN).index}
    columns: dict[str, list[str]] = {}
    for name, own in data[data["variable"].isin(chosen)].groupby("class", sort=False):
        columns[name] = [str(own["samples"].iloc[0]), *map(_cell, own.itertuples())]
    lines = everyone[everyone["variable"].isin(chosen)]
    names = ["samples", *(lines["variable"] + lines["level"].map(lambda level: level and f": {level}"))]
    gaps = [
        "",
        *lines["missing"].astype(str).mask(lines["variable"].duplicated() | (lines["variable"] == "groups"), ""),
    ]
    shown = pd.concat(
        [pd.Series(names, name="Variable"), pd.DataFrame(columns), pd.Series(gaps, name="Missing")], axis=1
    )
    caption = (
        "The participants, by class: the median with its quartiles, or the number of samples with their share. "
        "A group with samples of several classes counts in each, but once among all."
    ) + f" The CSV lists all {len(missing) - 1:,} variables." * (len(chosen) < len(missing))
    return Table("participants", caption, data, shown)


def data_tables(view: View) -> Iterator[Table]:
    if "participants" in view.results.tables:
        yield participants_table(view.results.tables["participants"])
    if view.data.files_used is not None:
        yield _flow(view, view.data.files_used)
    captions = {
        "unused": "What was not used, and why.",
        "recrops": "Pairs of pictures that show parts of one photograph.",
    }
    for name, caption in captions.items():
        if not view.anonymous and (table := view.results.tables.get(name)) is not None:
            shown = table.groupby("why").head(_SHOWN // 4) if name == "unused" else table.head(_SHOWN)
            more = f" The CSV lists all {len(table):,}." * (len(shown) < len(table))
            yield Table(name, caption + more, table, shown.rename(columns=str.capitalize))
