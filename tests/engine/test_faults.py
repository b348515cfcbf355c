"""One study from the command line, left alone and disturbed.

Ray is slow to start, so the faults strike one run in turn, and the last test finishes it.
"""

import os
import random
import re
import shutil
import signal
import subprocess
import sys

import psutil
import pytest

from tests.engine.conftest import title


def is_possible(command):
    return subprocess.run(["sh", "-c", command], capture_output=True).returncode == 0


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    """A home folder, and beside it the network calls of the undisturbed run."""
    (home := tmp_path_factory.mktemp("traced") / "home").mkdir()
    return home


@pytest.fixture(scope="module")
def undisturbed(launch, traced):
    strace = shutil.which("strace") or pytest.skip("strace is not installed")
    within = [strace, "-f", "--seccomp-bpf", "-e", "trace=connect,bind,sendto", "-o", str(traced.with_name("calls"))]
    if is_possible("unshare --net ip link set lo up"):
        # With no way out, a fault shows in the trace and reaches nobody.
        within = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *within]
    env = os.environ | {"HOME": str(traced), "MPLCONFIGDIR": str(traced.parent)}
    run = launch("undisturbed", "--workers", "1", within=within, env=env)
    run.end()
    return run


@pytest.fixture
def under_way(launch, request):
    """The disturbed run, resumed until a random moment. Whatever it had stored must outlast the test."""
    run = launch("disturbed", "--workers", getattr(request, "param", "1"))
    stored = run.stored()
    run.until_stored(len(stored) + random.Random(request.node.name).randrange(2, 15))
    stored |= {file: written for file, written in run.stored().items() if file not in stored}
    yield run
    assert stored.items() <= run.stored().items()


def test_the_console_is_quiet_and_ends_with_the_table_and_the_next_command(undisturbed):
    # A busy machine rightly says that its worker is slow to start.
    text = re.sub(r"Warning: After \d+ min, none of the 1 CPU workers has started", "", undisturbed.log.read_text())
    assert "searched" in text and "dfu-ray predict undisturbed NEW_DATA" in text
    assert not re.search(r"INFO|WARNING|Warning|pid=|Traceback|\bray\.", text)
    assert "Workers: 1 on CPU cores" in text and "pruned" in undisturbed.tables()["trials.csv"]


def test_a_finished_study_run_again_fits_nothing_and_starts_no_ray(undisturbed, launch):
    stored, again = undisturbed.stored(), launch("undisturbed")
    assert "Ran 0 fits and 0 rankings" in again.end()
    assert again.stored() == stored and not again.family


def test_nothing_leaves_loopback_or_is_left_at_home(undisturbed, traced):
    assert "encoded 36 pictures" in undisturbed.log.read_text()
    calls = [line for line in traced.with_name("calls").read_text().splitlines() if "AF_INET" in line]
    assert any("bind(" in call for call in calls) and any("connect(" in call for call in calls)
    assert [call for call in calls if not re.search(r'"((::ffff:)?127\.0\.0\.1|::1)"', call)] == []
    assert not list(traced.iterdir())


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


def test_too_little_address_space_is_named(launch):
    limited = ["sh", "-c", 'ulimit -v 2000000 && exec "$@"', "sh"]
    text = launch("limited", within=limited, env=os.environ | {"OMP_NUM_THREADS": "1"}).end(code=1)
    assert "ulimit -v" in text and "Traceback" not in text


def test_a_full_disk(launch):
    if not is_possible("unshare --mount mount -t tmpfs none /mnt"):
        pytest.skip("a small disk cannot be mounted here")
    script = 'mkdir small && mount -t tmpfs -o size=160k none small && ! "$@" && cp -a small/run disturbed'
    run = launch("small/run", "--workers", "1", within=["unshare", "--mount", "sh", "-c", script, "sh"])
    text = run.end()
    assert "The disk is full" in text and "Traceback" not in text
    assert list(run.log.parent.glob("disturbed/store/*/*.safetensors"))


def test_ctrl_c_while_the_workers_are_starting(launch):
    run = launch("disturbed")
    run.until(lambda: any("ray::Broker" in title(one) for one in run.family))
    run.process.send_signal(signal.SIGINT)
    assert run.end(code=130).endswith("finished work is stored.\n")


def test_the_driver_killed(under_way):
    under_way.process.kill()
    under_way.end(code=-signal.SIGKILL)


@pytest.mark.parametrize(("sent", "code"), [([signal.SIGINT] * 2, 130), ([signal.SIGTERM], 143)])
def test_ctrl_c_twice_or_sigterm_to_the_whole_group(under_way, sent, code):
    for one in sent:
        os.killpg(under_way.process.pid, one)
    text = under_way.end(code=code)
    assert text.endswith("finished work is stored.\n") and "Traceback" not in text and "SIGTERM" not in text


def test_a_dead_raylet_ends_the_study_with_a_word(under_way):
    next(one for one in psutil.Process(under_way.process.pid).children() if one.name() == "raylet").kill()
    text = under_way.end(code=1)
    assert "Error: Ray's process raylet has ended" in text and "(raylet)" not in text


@pytest.mark.parametrize("under_way", ["2"], indirect=True)
def test_after_all_that_and_a_worker_killed_in_mid_fit_the_tables_are_those_of_one_worker(undisturbed, under_way):
    under_way.workers()[0].kill()
    under_way.end()
    assert under_way.tables() == undisturbed.tables()
