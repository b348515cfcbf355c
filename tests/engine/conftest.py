"""Studies in processes of their own, on the embedded Ray."""

import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import psutil
import pytest

from tests.samples import photo_set

STUDY = """
data = "photos"
encoders = ['{encoder}']
folds = 3
inner_folds = 2
trials = 8
round_size = 2
rows.CKB.ckb.width = 64

[space]
selector = ["none", "lasso", "concrete"]
threshold = {{low = 0.5, high = 0.99}}
smote = [false, true]
ckb.width = 64
ckb.epochs = 10
ckb.bank_size = {{low = 1, high = 64, log = true}}
concrete.max_steps = 50
"""
TABLES = ("tables/comparison.csv", "trials.csv", "predictions.csv")


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def title(process):
    try:
        return " ".join(process.cmdline())
    except psutil.Error:
        return ""


@dataclass
class Running:
    process: subprocess.Popen
    out: Path
    log: Path
    family: set = field(default_factory=set)

    def stored(self):
        """Each stored stage with the time of its writing, which shows whether it was done again."""
        return {file: file.stat().st_mtime_ns for file in (self.out / "store").glob("*/*.safetensors")}

    def until(self, condition, seconds=480):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, self.log.read_text()
            if self.process.poll() is None:
                self.family |= set(psutil.Process(self.process.pid).children(recursive=True))
            time.sleep(0.2)

    def until_stored(self, count):
        self.until(lambda: len(self.stored()) >= count or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()

    def workers(self):
        return [one for one in self.family if "RayTrainWorker" in title(one)]

    def end(self, code=0):
        """What it printed, once it has ended and so has every process that it started."""
        self.until(lambda: self.process.poll() is not None)
        assert self.process.returncode == code, self.log.read_text()
        self.until(lambda: not any(map(alive, self.family)), seconds=30)
        return self.log.read_text()

    def tables(self):
        return {name: (self.out / name).read_text() for name in TABLES}


@pytest.fixture(scope="session")
def launch(tmp_path_factory, tiny_encoder):
    folder, started = tmp_path_factory.mktemp("ray"), []
    photo_set(folder / "photos", first=200)
    (folder / "study.toml").write_text(STUDY.format(encoder=tiny_encoder))

    def start(out, *flags, within=(), env=None):
        command = [*within, str(Path(sys.executable).with_name("dfu-ray")), "run", "study.toml", "--out", out, *flags]
        log = folder / f"{len(started)}.log"
        with log.open("w") as output:
            started.append(
                subprocess.Popen(command, cwd=folder, stdout=output, stderr=output, env=env, start_new_session=True)
            )
        return Running(started[-1], folder / out, log)

    yield start
    for process in started:
        process.kill()
