"""How the files that were found became the samples that were studied."""

from collections.abc import Iterator

import pandas as pd

from dfu_ray.report.tables import Table
from dfu_ray.report.view import View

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


def data_tables(view: View) -> Iterator[Table]:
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
