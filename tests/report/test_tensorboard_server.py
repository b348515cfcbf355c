"""TensorBoard's own web application, asked as its pages ask it. No socket is opened."""

import json
from pathlib import Path

import pytest
from tensorboard import program
from tensorboard.backend import application
from tensorboard.backend.event_processing import data_provider, plugin_event_multiplexer
from werkzeug.test import Client

from dfu_ray import Recipe
from dfu_ray.study import steps
from tests.samples import quick, small_study, thermogram_set

pytestmark = pytest.mark.usefixtures("in_process")
SPACE = {"smote": [False, True], "logistic.C": [0.1, 1.0], "head": ["logistic", "svm"], "selector": ["none", "lasso"]}
SPACE |= {"calibration": "balanced", "prune": 0.95, "threshold": [0.5, 0.9]}


def tensorboard():
    board, logs = program.TensorBoard(), str(Path("run/tensorboard").absolute())
    board.configure(logdir=logs)
    events = plugin_event_multiplexer.EventMultiplexer().AddRunsFromDirectory(logs).Reload()
    provider = data_provider.MultiplexerDataProvider(events, logs)
    return Client(application.TensorBoardWSGIApp(board.flags, board.plugin_loaders, provider, None, events))


def test_trials_and_curves_are_read_while_the_study_runs_and_the_useful_columns_come_first(tmp_path, monkeypatch):
    seen, score_rows = {}, steps.score_rows

    def and_look(*arguments):
        exported, board = score_rows(*arguments), tensorboard()
        assert not Path("run/report.html").exists()
        seen["columns"] = board.get("/data/plugin/hparams/experiment", query_string={"request": "{}"}).json[
            "hparamInfos"
        ]
        request = json.dumps({"sliceSize": 100, "allowedStatuses": ["STATUS_UNKNOWN"]})
        seen["trials"] = board.get("/data/plugin/hparams/session_groups", query_string={"request": request}).json[
            "totalSize"
        ]
        seen["curve"] = board.get("/data/plugin/scalars/scalars?run=rows/CKB/fold 1&tag=head/loss").json
        return exported

    monkeypatch.setattr(steps, "score_rows", and_look)
    rows = {"CKB": Recipe(settings=quick("ckb"))}
    small_study(data=thermogram_set(tmp_path / "feet"), rows=rows, space=SPACE, trials=3).run()
    assert {one["name"] for one in seen["columns"][:5]} > {"state", "encoder", "head", "selector"}
    assert seen["trials"] == 4 * 3 and len(seen["curve"]) == 4


def test_the_projector_loads_its_tensor_and_says_that_it_shows_training_samples(tmp_path):
    rows = {"CKB": Recipe(encoder="angiosomes+patterns", settings=quick("ckb") | {"ckb.bank_size": 2})}
    small_study(data=thermogram_set(tmp_path / "feet"), rows=rows).run()
    board = tensorboard()
    (embedding,) = board.get("/data/plugin/projector/info?run=.").json["embeddings"]
    # The page does not escape the name.
    tensor = board.get(f"/data/plugin/projector/tensor?run=.&name={embedding['tensorName']}")
    assert tensor.status_code == 200 and len(tensor.data) == 4 * (24 + 2 * 2) * 32
    assert "training samples" in embedding["tensorName"]
