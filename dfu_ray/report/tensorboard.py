"""TensorBoard logs. Each file is written whole and once, so a resumed study neither repeats nor loses a point."""

import io
import re
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams import summary_v2 as hparams
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData
from tensorboard.plugins.pr_curve import metadata as pr_curve
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util.tensor_util import make_tensor_proto

from dfu_ray.report.view import View
from dfu_ray.store.files import digest, write_atomically

SCORE = "search/inner_log_loss"
_THRESHOLDS = 101
_USEFUL, _FIRST_COLUMNS = ("encoder", "head", "selector", "ckb.bank_size"), 5
# The projector puts this name into an address as it is, so it holds no sign that would need escaping.
_PROJECTED = "training samples, not held out"


def _folder_name(text: str) -> str:
    safe = re.sub(r"[^\w +.,()=-]", "_", text).strip(" .")[:100]
    return safe if safe == text else f"{safe} {digest(text)[:4]}"


def _scalar(tag: str, value: float) -> Summary:
    return Summary(value=[Summary.Value(tag=tag, simple_value=value)])


def _pr_curve(tag: str, is_positive: np.ndarray, p: np.ndarray) -> Summary:
    called = p[:, None] >= np.linspace(0, 1, _THRESHOLDS)
    true, false = called[is_positive].sum(axis=0), called[~is_positive].sum(axis=0)
    missed, cleared = is_positive.sum() - true, (~is_positive).sum() - false
    rows = [true, false, cleared, missed, true / np.maximum(true + false, 1), true / is_positive.sum()]
    metadata = pr_curve.create_summary_metadata(tag, "", _THRESHOLDS)
    return Summary(
        value=[Summary.Value(tag=tag, metadata=metadata, tensor=make_tensor_proto(np.array(rows, np.float32)))]
    )


class Logs:
    def __init__(self, folder: Path, synthetic: bool) -> None:
        self.folder = folder
        self._prefix = ["SYNTHETIC"] if synthetic else []

    def _write(self, run: list[str], name: str, summaries: Iterable[tuple[int, Summary]]) -> None:
        path = self.folder.joinpath(*self._prefix, *map(_folder_name, run), f"events.out.tfevents.{name}")
        if path.exists():
            return
        writer, now = RecordWriter(buffer := io.BytesIO()), time.time()
        writer.write(Event(wall_time=now, file_version="brain.Event:2").SerializeToString())
        for step, summary in summaries:
            writer.write(Event(wall_time=now, step=step, summary=summary).SerializeToString())
        write_atomically(path, buffer.getvalue())

    def curves(self, curves: pd.DataFrame) -> None:
        """`row`, `nest`, `tag`, `epoch`, `value`."""
        for (row, nest), points in curves.groupby(["row", "nest"]) if len(curves) else ():
            lines = points[["tag", "epoch", "value"]].itertuples(index=False)
            self._write(
                ["rows", row, nest], "curves", ((int(epoch), _scalar(tag, value)) for tag, epoch, value in lines)
            )

    def declare(self, settings: dict[str, list[Any]]) -> None:
        """Name every setting up front. Otherwise HParams shows only those of the first trial that it meets."""
        columns = [hparams.HParam(name, _domain(values)) for name, values in settings.items()]
        columns += [hparams.HParam(name) for name in ("row", "search", "state")]
        summary = hparams.hparams_config_pb(columns, [hparams.Metric(SCORE)])
        # TensorBoard shows five columns at first: those that are said to differ, by their names.
        varied = sorted(
            (name for name, values in settings.items() if len(values) > 1), key=lambda name: name not in _USEFUL
        )
        plugin = summary.value[0].metadata.plugin_data
        content = HParamsPluginData.FromString(plugin.content)
        for column in content.experiment.hparam_infos:
            column.differs = column.name in ["state", *varied, "search"][:_FIRST_COLUMNS]
        plugin.content = content.SerializeToString()
        self._write(["trials"], "settings", [(0, summary)])

    def trial(self, line: dict[str, Any], settings: dict[str, list[Any]]) -> None:
        run = ["trials", line["row"], line["search"], f"trial {line['trial']:03}"]
        shown = {name: line[name] for name in (*settings, "row", "search", "state") if pd.notna(line.get(name))}
        shown = {name: value if _numeric(settings.get(name, [""])) else str(value) for name, value in shown.items()}
        summaries = [(0, hparams.hparams_pb(shown, trial_id="/".join(run[1:])))]
        if pd.notna(line["score"]):
            summaries.append((int(line["folds"]), _scalar(SCORE, line["score"])))
        self._write(run, "trial", summaries)

    def _projector(self, space: pd.DataFrame, anonymous: bool) -> None:
        labels = space[["kind", "label"] if anonymous else ["sample", "kind", "label"]].replace(r"\s", " ", regex=True)
        lines = [labels.columns, *labels.itertuples(index=False)]
        write_atomically(self.folder / "projector" / "labels.tsv", "".join("\t".join(line) + "\n" for line in lines))
        np.savetxt(vectors := io.BytesIO(), np.stack(space["vector"]), "%.4g", "\t")
        write_atomically(self.folder / "projector" / "vectors.tsv", vectors.getvalue())
        name = " ".join([*self._prefix, _PROJECTED])
        config = (
            f"embeddings "
            f'{{ tensor_name: "{name}" tensor_path: "projector/vectors.tsv" metadata_path: "projector/labels.tsv" }}\n'
        )
        write_atomically(self.folder / "projector_config.pbtxt", config)

    def write_all(self, view: View) -> None:
        """Whatever the running study has not written already."""
        tables, settings = view.results.tables, view.summary.searched_settings
        self.curves(tables["curves"])
        if settings:
            self.declare(settings)
        for line in view.trials.to_dict("records"):
            self.trial(line, settings)
        for row in view.rows("model", "covariates", "leaky"):
            y, _, p = view.scorer.arrays(view.held_out(row))
            curves = (_pr_curve(f"held out/{name}", y == at, p[:, at]) for at, name in enumerate(view.results.classes))
            self._write(["rows", row], "precision", ((0, curve) for curve in curves))
        if "space" in tables:
            self._projector(tables["space"], view.anonymous)


def _numeric(values: list[Any]) -> bool:
    return all(type(value) in (int, float) for value in values)


def _domain(values: list[Any]) -> Any:
    if _numeric(values):
        return hparams.RealInterval(float(min(values)), float(max(values)))
    return hparams.Discrete([str(value) for value in values])
