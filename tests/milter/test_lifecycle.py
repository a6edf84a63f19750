"""Starting, reloading, losing children and stopping."""

import math
import os
import signal
import socket
import subprocess
from pathlib import Path

import psutil
import pytest

from baleen_core.model.manifest import Holdout
from baleen_core.model.model import STARTER, Model
from baleen_core.store.models import ModelStore
from baleen_milter.process import supervisor
from baleen_milter.process.children import Child
from baleen_trainer.admin.doctor.milter_client import Envelope
from rigs.daemon import Daemon
from tests.milter.dial import BLATANT, SPAM, dial_model
from tests.milter.driving import NO_AUDIT, model_in_use, pids, recorded


def verdict(daemon):
    with daemon.client() as client:
        return client.scan(SPAM).header("X-Spam")


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_new_model_is_taken_and_a_bad_one_refused_on_an_open_connection(tmp_path):
    path = tmp_path / "site.model"
    dial_model(path)
    with Daemon(path) as daemon, daemon.client() as client:
        client.begin(SPAM)
        lenient = dial_model(path, weight=0.5)
        daemon.wait_for(lambda: model_in_use(daemon) == lenient, "it took the model")
        assert client.finish().header("X-Spam-Status").startswith("No, score=3.5")

        good = path.read_bytes()
        path.write_bytes(good[:100])  # In place, as `cp` would leave it on a full disk.
        daemon.wait_for(lambda: daemon.metric("baleen_model_load_failed"), "it refused the model")
        assert f"cannot use the model {path}" in daemon.log()
        assert daemon.metric("baleen_errors_total", stage="model") >= 1
        assert f"model={lenient}" in client.scan(SPAM).header("X-Spam-Status")

        path.write_bytes(good)
        daemon.wait_for(lambda: not daemon.metric("baleen_model_load_failed"), "it recovered")
        for pid in pids(daemon):
            maps = Path(f"/proc/{pid}/maps").read_text()
            assert maps.count("memfd:baleen") <= 2, "an old model is still mapped"


def test_the_starter_never_rejects_and_gives_way_to_the_sites_model(tmp_path):
    site = dial_model(tmp_path / "site.model", holdout=Holdout(1000, 2, 500, 490))
    with Daemon(settings="reject_score = 5\n" + NO_AUDIT) as daemon:
        assert model_in_use(daemon) == Model.load(STARTER).manifest.id
        assert "spam is tagged, not rejected" in daemon.log()
        rates = daemon.samples("baleen_false_positive_ratio", source="holdout")
        assert all(math.isnan(sample.value) for sample in rates)

        store = ModelStore(daemon.state_dir)
        store.promote(Model.load(tmp_path / "site.model"), "trained")
        daemon.wait_for(lambda: model_in_use(daemon) == site, "it took the model")
        assert daemon.metric("baleen_false_positive_ratio", source="holdout") == 0.002
        with daemon.client() as client:
            assert client.scan(BLATANT).action == "reject"

        store.current_path.unlink()
        daemon.wait_for(lambda: daemon.metric("baleen_model_load_failed"), "it missed the model")
        assert model_in_use(daemon) == site


def test_bad_settings_leave_the_old_in_force(daemon):
    daemon.reload("spam_score = 8")
    daemon.reload("spam_score = 5\nacton = 'tag'")
    assert verdict(daemon) == "No"
    assert daemon.metric("baleen_settings_load_failed") == 1
    assert "`acton`; the old settings stay in force" in daemon.log()
    daemon.reload("workers = 3")
    assert verdict(daemon) == "Yes"
    assert daemon.metric("baleen_settings_load_failed") == 0
    assert "`workers` takes effect at the next start" in daemon.log()


def test_a_second_start_is_refused_and_the_first_keeps_serving(daemon):
    second = subprocess.run(daemon.command(), capture_output=True, text=True, timeout=60)
    assert second.returncode == 2
    assert f"{daemon.socket_path} (setting `socket`): it is in use" in second.stderr
    assert verdict(daemon) == "Yes"


def test_a_file_in_the_sockets_place_is_left_alone(daemon):
    path = daemon.directory / "notes"
    path.write_text("mine")
    command = [*daemon.command(), "--socket", f"unix:{path}"]
    assert subprocess.run(command, capture_output=True, timeout=60).returncode == 2
    assert path.read_text() == "mine"


def test_a_model_of_kinds_is_refused_as_the_main_model(daemon, tmp_path):
    dial_model(tmp_path / "kinds", labels=("spam", "phishing"))
    command = [*daemon.command(), "--model", tmp_path / "kinds"]
    refused = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (refused.returncode, "`kind_model`" in refused.stderr) == (2, True)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=lambda how: how.name)
def test_children_are_replaced_and_no_counter_steps_back(daemon, how):
    verdict(daemon)
    messages = daemon.metric("baleen_messages_total")
    deaths = daemon.metric("baleen_errors_total", stage="process")
    old = pids(daemon, "")
    for pid in old:
        os.kill(pid, how)
    daemon.wait_for(lambda: set(old).isdisjoint(pids(daemon, "")), "all were replaced")
    assert verdict(daemon) == "Yes"
    assert daemon.metric("baleen_messages_total") == messages + 1
    assert daemon.metric("baleen_errors_total", stage="process") == deaths + len(old)


def test_a_hangup_to_every_process_only_reloads(daemon):
    with daemon.client() as client:
        client.begin(SPAM)
        workers = pids(daemon)
        for pid in pids(daemon, ""):
            os.kill(pid, signal.SIGHUP)
        daemon.reload()
        assert client.finish().header("X-Spam") == "Yes"
    assert pids(daemon) == workers


def test_a_child_that_stops_answering_is_killed(monkeypatch):
    monkeypatch.setattr(supervisor, "STUCK_SECONDS", 0)
    with subprocess.Popen(["sleep", "60"]) as stuck:
        child = Child("worker", job=None)
        child.pid, (child.channel, _silent) = stuck.pid, socket.socketpair()
        child.ask(1)
        supervisor.Supervisor([child], [], reloader=None, counters=None)._keep_current(child)
        assert stuck.wait(60) == -signal.SIGKILL


def test_workers_are_small_and_load_neither_trainer_nor_database(daemon):
    verdict(daemon)
    for pid in pids(daemon):
        maps = Path(f"/proc/{pid}/maps").read_text()
        assert not [name for name in ("sklearn", "scipy/", "sqlalchemy", "torch") if name in maps]
        assert psutil.Process(pid).memory_info().rss < 100e6


def test_a_stop_gives_up_on_a_stalled_message(dial):
    with Daemon(dial, "drain_seconds = 0.3") as daemon, daemon.client() as client:
        client.begin(SPAM)
        daemon.process.terminate()
        assert daemon.process.wait(60) == 0
        assert "1 messages unfinished" in daemon.log()
        assert all(map(has_ended, pids(daemon, "")))


def test_a_verdict_just_before_a_stop_reaches_the_ledger(dial):
    with Daemon(dial) as daemon:
        with daemon.client() as client:
            verdict_id = client.scan(SPAM, Envelope(queue_id="Q1")).header("X-Baleen-Id")
        daemon.stop()
        assert recorded(daemon, "id, queue_id, score, action") == [(verdict_id, "Q1", 7, "tag")]


def test_a_full_log_disk_holds_up_no_mail(dial):
    with Daemon(dial, prefix=["sh", "-c", 'exec "$@" 2>/dev/full', "sh"]) as daemon:
        assert verdict(daemon) == "Yes"
        assert daemon.metric("baleen_errors_total", stage="log") == 1


def test_after_a_crash_the_children_end_and_the_stale_socket_is_replaced(dial):
    with Daemon(dial) as daemon:
        daemon.reload()
        daemon.process.kill()
        daemon.processes.pop().wait()
        daemon.wait_for(lambda: all(map(has_ended, pids(daemon, ""))), "the children ended")
        assert daemon.socket_path.is_socket()
        daemon.restart()
        assert verdict(daemon) == "Yes"


def test_systemd_hears_of_readiness_and_of_the_stop(dial):
    name = f"baleen-test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{name}")
        systemd.settimeout(60)
        with Daemon(dial, environment={"NOTIFY_SOCKET": f"@{name}"}):
            assert systemd.recv(4096).startswith(b"READY=1\n")
        assert systemd.recv(4096) == b"STOPPING=1"
