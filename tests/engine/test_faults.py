import os
import random
import signal
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest

from dfu_ray import Recipe, Study
from dfu_ray.fitting.stages import Stage
from tests.engine.conftest import title
from tests.samples import die, table_file


def test_a_worker_killed_in_mid_fit(undisturbed, launch):
    run = launch("worker killed")
    run.until_stored(25)
    stored = run.stored()
    run.workers()[0].kill()
    run.end()
    assert run.tables() == undisturbed.tables() and stored.items() < run.stored().items()


def test_the_driver_killed_or_interrupted_at_random_moments(undisturbed, launch):
    stored, moments = {}, sorted(random.Random(0).sample(range(2, len(undisturbed.stored()) - 15, 8), 3))
    for count, sent in zip(moments, (signal.SIGKILL, signal.SIGINT, signal.SIGKILL), strict=True):
        run = launch("driver killed")
        run.until_stored(count)
        run.process.send_signal(sent)
        if sent == signal.SIGINT:
            text = run.end(code=130)
            assert "Run the same command again" in text and "Traceback" not in text
        else:
            run.end(code=-sent)
        assert stored.items() <= run.stored().items()
        stored = run.stored()
    run = launch("driver killed")
    run.end()
    assert run.tables() == undisturbed.tables() and stored.items() < run.stored().items()


def test_ctrl_c_while_the_workers_are_starting(launch):
    run = launch("interrupted early")
    run.until(lambda: any("ray::Broker" in title(one) for one in run.family))
    run.process.send_signal(signal.SIGINT)
    assert run.end(code=130).endswith("finished work is stored.\n")


def test_ctrl_c_twice_or_sigterm_to_the_whole_group(launch):
    for sent, code in (([signal.SIGINT] * 2, 130), ([signal.SIGTERM], 143)):
        run = launch("group signalled")
        run.until(lambda run=run: run.workers())
        for one in sent:
            os.killpg(run.process.pid, one)
        text = run.end(code=code)
        assert text.endswith("finished work is stored.\n") and "Traceback" not in text and "SIGTERM" not in text


@pytest.mark.parametrize("module", ["typer", "pydantic"])
@pytest.mark.parametrize(
    "entry", ["from dfu_ray.cli import main; main()", "runpy.run_path('studies/ckb_search.py', run_name='__main__')"]
)
def test_ctrl_c_while_the_first_libraries_load(module, entry, request):
    program = f"""
import os, runpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.addaudithook(lambda event, values: event == "import" and values[0] == {module!r} and os.kill(os.getpid(), 2))
sys.argv[1:] = ["check", "nowhere"] if "main()" in {entry!r} else ["--data", "nowhere"]
{entry}"""
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=request.config.rootpath)
    assert ended.returncode == 130 and ended.stderr.lstrip().startswith("Stopped.")


def test_a_dead_raylet_ends_the_study_with_a_word(launch):
    run = launch("raylet killed")
    run.until_stored(2)
    next(one for one in psutil.Process(run.process.pid).children() if one.name() == "raylet").kill()
    text = run.end(code=1)
    assert "Error: Ray's process raylet has ended" in text and "(raylet)" not in text


def test_too_little_address_space_is_named(launch):
    limited = ["sh", "-c", 'ulimit -v 2000000 && exec "$@"', "sh"]
    text = launch("limited", within=limited, env=os.environ | {"OMP_NUM_THREADS": "1"}).end(code=1)
    assert "ulimit -v" in text and "Traceback" not in text


def test_a_full_disk(undisturbed, launch):
    if subprocess.run(["sh", "-c", "unshare --mount mount -t tmpfs none /mnt"], capture_output=True).returncode:
        pytest.skip("a small disk cannot be mounted here")
    script = """mkdir small && mount -t tmpfs -o size=160k none small && ! "$@" && cp -a small/run stopped &&
        mount -o remount,size=200m small && "$@" && cp -a small/run resumed"""
    run = launch("small/run", within=["unshare", "--mount", "sh", "-c", script, "sh"])
    text = run.end()
    assert "The disk is full" in text and "Traceback" not in text
    stopped, resumed = (replace(run, out=run.out.parents[1] / name) for name in ("stopped", "resumed"))
    assert resumed.tables() == undisturbed.tables()
    assert set() < set(stopped.stored().values()) < set(resumed.stored().values())


@pytest.mark.usefixtures("without_figures")
def test_a_fit_that_always_kills_its_worker_fails_only_its_trial(tmp_path, monkeypatch):
    job, doomed = Stage.job, []

    def sabotage(stage, features):
        made = job(stage, features)
        doomed.extend([made.key] * (b"SVMClassifier" in stage.estimator.content and len(stage.y) < 30))
        return replace(made, call=die) if made.key in doomed[:1] else made

    monkeypatch.setattr(Stage, "job", sabotage)
    rows, space = {"logistic": Recipe(head="logistic")}, {"head": ["svm", "logistic"]}
    result = Study(
        data=table_file(tmp_path / "t.csv"), out=tmp_path / "run", rows=rows, space=space, trials=6, folds=3
    ).run()
    trials = result.trials
    assert "run the same command again" in result.views[""].summary.notices[0]
    failed = trials[trials["state"] == "failed"]
    assert set(failed["reason"]) == {"it killed its worker each time"}
    assert set(failed["head"]) == {"svm"} and failed["search"].nunique() == 1
