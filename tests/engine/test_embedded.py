import asyncio
import os
import re
import shutil
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest

from dfu_ray import InputError, Recipe, Study
from dfu_ray.engine import engine as engine_module
from dfu_ray.engine import launch as launch_module
from dfu_ray.engine.capacity import Node
from dfu_ray.engine.engine import Engine
from dfu_ray.jobs import Job
from tests.samples import cuda_error_once, photo_set, table_file, where_am_i


def test_the_console_is_quiet_and_ends_with_the_table_and_the_next_command(undisturbed):
    text = undisturbed.log.read_text()
    assert "searched" in text and "dfu-ray predict undisturbed NEW_DATA" in text
    assert not re.search(r"INFO|WARNING|Warning|pid=|Traceback|\bray\.", text)
    assert re.search(r"Workers: \d+ on CPU cores", text) and "pruned" in undisturbed.tables()["trials.csv"]


def test_a_finished_study_run_again_fits_nothing_and_starts_no_ray(undisturbed, launch):
    stored, again = undisturbed.stored(), launch("undisturbed")
    assert "Ran 0 fits and 0 rankings" in again.end()
    assert again.stored() == stored and not again.family


def test_one_worker_gives_the_same_tables_and_nothing_leaves_loopback(undisturbed, launch, tmp_path):
    strace = shutil.which("strace") or pytest.skip("strace is not installed")
    within = [strace, "-f", "--seccomp-bpf", "-e", "trace=connect,bind,sendto", "-o", str(tmp_path / "calls")]
    if subprocess.run(["sh", "-c", "unshare --net ip link set lo up"], capture_output=True).returncode == 0:
        # With no way out, a fault shows in the trace and reaches nobody.
        within = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *within]
    (home := tmp_path / "home").mkdir()
    env = os.environ | {"HOME": str(home), "DFU_RAY_CACHE": str(tmp_path / "cache"), "MPLCONFIGDIR": str(tmp_path)}
    run = launch("one worker", "--workers", "1", within=within, env=env)
    assert "encoded 36 pictures" in run.end() and run.tables() == undisturbed.tables()
    calls = [line for line in (tmp_path / "calls").read_text().splitlines() if "AF_INET" in line]
    assert any("bind(" in call for call in calls) and any("connect(" in call for call in calls)
    assert [call for call in calls if not re.search(r'"((::ffff:)?127\.0\.0\.1|::1)"', call)] == []
    assert not list(home.iterdir())


@pytest.mark.usefixtures("without_figures")
def test_a_study_runs_twice_in_one_process_and_inside_a_notebooks_event_loop(tmp_path):
    environment = dict(os.environ)
    study = Study(
        data=table_file(tmp_path / "t.csv"), out=tmp_path / "run", rows={"svm": Recipe(head="svm")}, trials=0, workers=1
    )

    async def cell():
        return study.but(trials=1, space={"head": "logistic"}).run()

    first, second = study.run(), asyncio.run(cell())
    assert first.ran["fit"] == second.ran["fit"] > 0 and len(second.trials) == 6
    assert all(os.environ.get(name) == environment.get(name) for name in ("HOME", "RAY_AUTH_TOKEN", "RAY_AUTH_MODE"))


@pytest.mark.usefixtures("without_figures")
def test_ray_heeds_the_private_hooks(tmp_path, monkeypatch):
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
    table = table_file(tmp_path / "t.csv")
    Study(data=table, out=tmp_path / "run", rows={}, folds=2, trials=12, round_size=3, space=space).run()
    assert seen == {"actors let go": False, "controller left running": False}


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
