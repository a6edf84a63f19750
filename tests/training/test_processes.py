"""One bad message doesn't end a run, and the end of a run leaves no process behind."""

import json
import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from joblib import cpu_count

from baleen_core.message import parse
from baleen_trainer.features.processes import map_batches
from tests import samples

PATIENCE = 120
needs_workers = pytest.mark.skipif(cpu_count() < 2, reason="one core runs no workers")


@pytest.mark.parametrize("error", [MemoryError, RecursionError])
def test_a_message_that_cannot_be_read_is_named_and_skipped(baleen, tmp_path, monkeypatch, error):
    def failing(raw):
        if raw == samples.spam(7):
            raise error
        return parse(raw)

    for module in ("features.extraction", "features.marks", "commands.evaluate", "commands.check"):
        monkeypatch.setattr(f"baleen_trainer.{module}.parse", failing)
    sources = samples.write_sources(tmp_path, 30, 30)
    trained = baleen("train", *sources, "--out", tmp_path / "m")
    measured = baleen("evaluate", *sources, "--model", tmp_path / "m", "--json")
    assert "from 30 ham and 29 spam" in trained.out and json.loads(measured.out)["spam"] == 29
    checked = baleen("check", "--model", tmp_path / "m", tmp_path / "spam")
    assert len(checked.out.splitlines()) == 29
    for result in (trained, measured, checked):
        assert result.err.count(f"Skipped {tmp_path}/spam/00007.eml: reading it") == 1


@needs_workers
def test_an_item_that_gets_its_worker_killed_costs_no_other():
    def work(batch):
        if 5 in batch:
            os.kill(os.getpid(), signal.SIGKILL)
        return batch

    batches = ([number, number + 1] for number in range(0, 200, 2))
    assert list(map_batches(work, batches, fatal=None)) == [
        None if n == 5 else n for n in range(200)
    ]


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@needs_workers
@pytest.mark.parametrize(
    ("command", "how"),
    [("train", signal.SIGTERM), ("train", signal.SIGKILL), ("evaluate --replay", signal.SIGKILL)],
)
def test_no_child_outlives_the_command(tmp_path, command, how):
    sources = [
        *samples.write_sources(tmp_path, 500 * (2 * cpu_count() + 1), 10),
        "--spam",
        "/dev/stdin",
    ]
    arguments = [*command.split(), *sources, "--state-dir", tmp_path / "state"]
    program = [sys.executable, "-m", "baleen_trainer", *arguments]
    with psutil.Popen(program, stdin=subprocess.PIPE) as run:  # It waits there for more mail.
        children = []
        try:
            until(lambda: any("LokyProcess" in " ".join(c.cmdline()) for c in run.children()))
            time.sleep(1)
            children = run.children(recursive=True)
            run.send_signal(how)
            assert run.wait() == -how
            until(lambda: all(map(has_ended, children)))
        finally:
            for process in (run, *children):
                if not has_ended(process):
                    process.kill()
