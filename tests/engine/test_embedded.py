"""Studies and jobs started from Python, on the embedded Ray."""

import asyncio
import os
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial

import psutil
import pytest

from dfu_ray import InputError, Recipe, Study
from dfu_ray.engine import engine as engine_module
from dfu_ray.engine import launch as launch_module
from dfu_ray.engine.capacity import Node
from dfu_ray.engine.engine import Engine
from dfu_ray.fitting.stages import Stage
from dfu_ray.jobs import Job
from tests.samples import cuda_error_once, die, photo_set, table_file, where_am_i


@pytest.mark.usefixtures("without_figures")
def test_ray_heeds_the_private_hooks_twice_in_one_process_and_inside_a_notebooks_event_loop(tmp_path, monkeypatch):
    from ray._private import ray_constants, services

    from dfu_ray.engine import tuning, workers

    # As in a program that imported Ray first.
    monkeypatch.setattr(ray_constants, "ENABLE_RAY_CLUSTER", True)
    monkeypatch.setattr(services, "node_ip_address_from_perspective", lambda *_: pytest.fail("Ray left loopback"))
    seen, run_trials, dismiss = {}, tuning.run_trials, workers.dismiss
    room, on_trial_result = [], tuning._Pruning.on_trial_result

    def note_room(self, tune_controller, trial, result):
        room.append(sum(tune_controller._actor_cache._max_num_objects.values()))
        return on_trial_result(self, tune_controller, trial, result)

    def count_actors(proposals, scratch):
        run_trials(proposals, scratch)
        seen["actors let go"] = len(proposals.actors) > proposals.at_once or min(room) < proposals.at_once

    def watch_controller(broker, device, fitting):
        dismiss(broker, device, fitting)
        seen["controller left running"] = fitting.is_alive()

    monkeypatch.setattr(tuning._Pruning, "on_trial_result", note_room)
    monkeypatch.setattr(tuning, "run_trials", count_actors)
    monkeypatch.setattr(workers, "dismiss", watch_controller)
    space = {"head": "mlp", "mlp.width": 64, "mlp.lr": {"low": 1e-4, "high": 1e-2, "log": True}}
    environment, rows = dict(os.environ), {"svm": Recipe(head="svm")}
    study = Study(data=table_file(tmp_path / "t.csv"), out=tmp_path / "run", rows=rows, folds=2, trials=0, workers=1)

    async def cell():
        return study.but(trials=12, round_size=3, space=space, workers=2).run()

    first, second = study.run(), asyncio.run(cell())
    assert first.ran["fit"] > 0 and len(second.trials) == 36
    assert seen == {"actors let go": False, "controller left running": False}
    assert all(os.environ.get(name) == environment.get(name) for name in ("HOME", "RAY_AUTH_TOKEN", "RAY_AUTH_MODE"))


def test_each_kind_of_job_runs_on_its_kind_of_worker_and_a_cuda_error_ends_that(tmp_path, monkeypatch):
    """On two of Ray's logical GPUs."""
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(engine_module, "this_machine", lambda: Node(1, 2))
    places, said, deadline = {"cpu": {}, "gpu": {}}, [], time.monotonic() + 120
    with Engine("local", None, 1, False, said.append) as engine:
        while (len(places["gpu"]) < 2 or len(said) < 3) and time.monotonic() < deadline:
            jobs = [Job("", partial(where_am_i, 0.2), device=device) for device in ("cpu", "gpu", "gpu")]
            for job, future in [(job, engine.spawn(engine.run(job))) for job in jobs]:
                facts = engine.wait(future)[0].facts
                places[job.device][facts["pid"]] = facts["gpus"]
        poisoned = Job("", partial(cuda_error_once, tmp_path / "failed"), device="gpu")
        assert engine.wait(engine.spawn(engine.run(poisoned)))[0].facts["pid"] not in places["gpu"]
    assert [sorted(one.values()) for one in places.values()] == [[""], ["0", "1"]]
    assert any(text.startswith("Workers: 2 on ") for text in said)


def test_rays_object_store_fits_a_limited_address_space(monkeypatch):
    used = psutil.Process().memory_info().vms
    monkeypatch.setattr(psutil.Process, "rlimit", lambda self, kind: (used + 2**32, -1))
    assert 2**29 < launch_module._within_address_space()["object_store_memory"] < 2**31
    monkeypatch.setattr(psutil.Process, "rlimit", lambda self, kind: (used + 2**30, -1))
    with pytest.raises(InputError, match="ulimit -v"):
        launch_module._within_address_space()


SCRIPT = """
import os, site
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from dfu_ray import InputError, Recipe, Study
from helpers import colours

USER_SITE = site.getuserbase()

class NearestMean(ClassifierMixin, BaseEstimator):
    def __init__(self, power=2):
        self.power = power
    def fit(self, X, y):
        assert os.getpid() != DRIVER and site.getuserbase() == USER_SITE
        self.classes_ = np.unique(y)
        self.means_ = np.array([X[y == one].mean(axis=0) for one in self.classes_])
        return self
    def predict(self, X):
        return (abs(X[:, None] - self.means_) ** self.power).sum(axis=2).argmin(axis=1)

DRIVER = os.getpid()
space = {"head": NearestMean(), "NearestMean.power": [1, 3]}
rows = {"mine": Recipe(head=NearestMean())}
result = Study(data="photos", out="run", encoders=[colours], rows=rows, space=space, trials=2, folds=3).run()
print("accuracy", result.comparison.query("metric == 'accuracy' and row != 'majority class'")["mean"].min())
"""


def test_a_scripts_own_class_and_function_run_on_rays_workers_which_keep_the_users_site(tmp_path):
    photo_set(tmp_path / "photos", patients=6)
    (tmp_path / "code").mkdir()
    (tmp_path / "code" / "mine.py").write_text(SCRIPT)
    (tmp_path / "code" / "helpers.py").write_text(
        "import numpy as np\ndef colours(pictures):\n    return [np.mean(one, axis=(0, 1)) for one in pictures]\n"
    )
    ran = subprocess.run([sys.executable, "code/mine.py"], cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 0 and float(ran.stdout.split()[-1]) > 0.9, ran.stderr
    assert "compared but not exported" in ran.stderr and not (tmp_path / "run" / "model").exists()


@pytest.mark.usefixtures("without_figures")
def test_a_fit_that_always_kills_its_worker_fails_only_its_trial(tmp_path, monkeypatch):
    job, doomed = Stage.job, []

    def sabotage(stage, features):
        made = job(stage, features)
        doomed.extend([made.key] * (b"SVMClassifier" in stage.estimator.content and len(stage.y) < 30))
        return replace(made, call=die) if made.key in doomed[:1] else made

    monkeypatch.setattr(Stage, "job", sabotage)
    rows, space = {"logistic": Recipe(head="logistic")}, {"head": ["svm", "logistic"]}
    table = table_file(tmp_path / "t.csv")
    result = Study(data=table, out=tmp_path / "run", rows=rows, space=space, trials=6, folds=3, workers=1).run()
    trials = result.trials
    assert "run the same command again" in result.views[""].summary.notices[0]
    failed = trials[trials["state"] == "failed"]
    assert set(failed["reason"]) == {"it killed its worker each time"}
    assert set(failed["head"]) == {"svm"} and failed["search"].nunique() == 1
