"""The checks of the settings, the model, the test message and the metrics."""

import os
import time

import pytest

from baleen_core.model.model import STARTER
from baleen_core.settings import load_settings
from baleen_core.store.ledger.queue import TEST_QUEUE_ID
from baleen_trainer.admin.doctor import budget, settings_file, thresholds
from baleen_trainer.admin.doctor.daemon import TEST_ENVELOPE, TEST_MESSAGE
from rigs import Unavailable
from rigs.daemon import Daemon
from rigs.shipped import shipped_postfix
from tests.feedback.scene import Scene, tiny_model
from tests.milter.dial import dial_model
from tests.milter.driving import recorded

HOP = b"Received: from a.example (a.example [203.0.113.4]) by mx.example.net with ESMTP\n"
FETCHED = b"Received: from imap.example.net [192.0.2.9] by home with IMAP (fetchmail-6.4.37)\n"


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    state = tmp_path_factory.mktemp("state")
    dial_model(state / "current.model")
    with Daemon(state_dir=state) as running:
        running.wait_for(lambda: running.metric("baleen_ledger_up"), "the ledger was up")
        yield running


def test_a_sound_daemon_has_no_problem(daemon, doctor):
    status, said = doctor(daemon)
    assert status == 0
    assert "X-Spam-Status: Yes" in said
    assert "is trained, and 0 days old" in said
    assert "Problems: 0. Warnings: 1." in said and "neither Postfix nor Sendmail" in said


def test_the_test_message_is_not_counted_but_a_copy_by_smtp_is(doctor):
    with Daemon() as daemon, shipped_postfix([daemon.socket]) as postfix:
        assert "X-Spam-Status: Yes" in doctor(daemon)[1]
        postfix.send(TEST_MESSAGE, sender=TEST_ENVELOPE.sender.decode(), helo=TEST_QUEUE_ID)
        assert b"X-Spam-Flag: YES" in postfix.take()
        assert daemon.metric("baleen_messages_total") == 1
        daemon.stop()
        assert len(recorded(daemon, "id")) == 1


def rates(scene):
    found = budget.check(load_settings(scene.config))
    return "\n".join(f"{one.level} {one.text}" for one in found)


@pytest.mark.parametrize("source", ["reported", "audited"])
def test_a_site_over_its_budget_has_a_problem(tmp_path, source):
    scene = Scene(tmp_path / "site")
    scene.let_pass(20)
    flagged = scene.flag("lunch")
    assert "no false-positive rate is over" in rates(scene)
    if source == "reported":
        scene.report(flagged, "ham")
    else:
        with scene.site() as site:
            site.record_review(*site.draw(1), flagged, wanted=True)
    assert "OVER BUDGET" in scene.run("status").out
    assert f"PROBLEM {source} false positives on all mail are 4.76%" in rates(scene)


def test_a_model_over_its_budget_is_not_hidden_by_an_earlier_one(tmp_path):
    scene, model = Scene(tmp_path / "site"), tiny_model().manifest.id
    scene.let_pass(2000)
    scene.report(scene.flag("lunch", model=model), "ham")
    said = rates(scene)
    assert f"PROBLEM reported false positives on model {model}'s" in said and "all mail" not in said


def test_the_test_message_suits_every_action(tmp_path, doctor):
    dial_model(tmp_path / "current.model")
    with Daemon(state_dir=tmp_path, tcp=True) as daemon:
        for settings, expected in (
            ('action = "observe"', "only observes"),
            ("reject_score = 20.0", "the action reject"),
        ):
            daemon.reload(settings)
            status, said = doctor(daemon, settings=settings)
            assert status == 0 and expected in said


def send_from(daemon, address, count, fields=b""):
    with daemon.client(address) as client:
        for _ in range(count):
            client.scan(fields + b"From: ann@example.org\n\nhello\n")


def clients(daemon):
    return {s.labels["network"]: s.value for s in daemon.samples("baleen_clients_total")}


def test_a_proxy_that_hides_every_client_is_named_once_enough_mail_has_come(doctor):
    with Daemon(settings='internal_networks = ["198.51.100.80"]') as daemon:
        send_from(daemon, "172.17.0.1", 25, HOP)
        send_from(daemon, "198.51.100.80", 24, HOP)
        assert "private or internal" not in doctor(daemon)[1]
        send_from(daemon, "172.17.0.1", 1)
        said = doctor(daemon)[1]
        assert "warning  metrics: all 50 messages since the start came from private" in said
        assert "`forwarders`" in said and "PROXY protocol" in said
        send_from(daemon, "203.0.113.4", 1)
        assert clients(daemon) == {"inside": 50, "outside": 1}
        assert "private or internal" not in doctor(daemon)[1]


def test_behind_a_listed_forwarder_the_clients_are_outside():
    with Daemon(settings='forwarders = ["10.0.0.2", "127.0.0.1"]') as daemon:
        send_from(daemon, "10.0.0.2", 1, HOP)
        send_from(daemon, "127.0.0.1", 1, FETCHED + HOP)
        assert clients(daemon) == {"inside": 0, "outside": 2}


def test_a_stopped_daemon(doctor):
    with Daemon() as daemon:
        daemon.stop()
        status, said = doctor(daemon)
    assert status == 1
    assert "no daemon answers" in said and "systemctl restart baleen-milter" in said
    assert "can't read http://" in said
    assert "is at the starter stage" in said and "baleen train --mailboxes" in said


def test_another_service_on_the_socket(daemon, doctor, monkeypatch):
    monkeypatch.setattr(daemon, "port", daemon.metrics_port)
    monkeypatch.setattr("baleen_trainer.admin.doctor.daemon.TIMEOUT_SECONDS", 0.5)
    status, said = doctor(daemon)
    assert status == 1
    assert "no daemon answers" in said


def test_bad_settings_are_named(daemon, doctor):
    status, said = doctor(daemon, settings="wrokers = 3")
    assert status == 1
    assert "wrokers" in said


def test_an_old_model_that_the_daemon_is_not_running(daemon, doctor, tmp_path):
    dial_model(tmp_path / "old.model", seed=1)
    then = time.time() - 100.5 * 24 * 3600
    os.utime(tmp_path / "old.model", (then, then))
    status, said = doctor(daemon, settings='model = "old.model"')
    assert status == 0
    assert "is 100 days old" in said and "baleen retrain" in said
    assert "but the settings lead to" in said


def test_a_damaged_model(tmp_path, doctor):
    dial_model(tmp_path / "current.model")
    with Daemon(state_dir=tmp_path) as daemon:
        (tmp_path / "current.model").write_bytes(b"not a model")
        daemon.wait_for(lambda: daemon.metric("baleen_model_load_failed"), "it refused the model")
        status, said = doctor(daemon)
    assert status == 1
    assert "PROBLEM  model:" in said and "refused the newest model" in said


def test_a_model_that_only_root_can_read(daemon, doctor):
    if os.geteuid() != 0:
        raise Unavailable("changing user needs root")
    state = daemon.directory / "other"
    state.mkdir()
    os.chown(state, 65534, 65534)
    dial_model(daemon.directory / "private.model")
    settings = f'model = "{daemon.directory}/private.model"'
    status, said = doctor(daemon, "--state-dir", state, settings=settings)
    assert status == 1
    assert f"chown nobody {daemon.directory}/private.model" in said


def test_an_allow_list_that_cannot_apply(daemon, doctor):
    _, said = doctor(daemon, settings='dns.enabled = false\n[allow]\nsenders = ["example.org"]')
    assert "`allow.senders` has no effect" in said


def test_a_lists_file_is_counted_and_a_bad_line_is_named(daemon, doctor, tmp_path):
    (tmp_path / "allow.txt").write_text("example.org\n192.0.2.1\n")
    (tmp_path / "block.txt").write_text("example.net\nnot an entry\n")
    status, said = doctor(daemon, settings="allow.files=['allow.txt']\nblock.files=['block.txt']")
    assert status == 1
    assert "allow.txt: 2" in said and "block.txt:2: 'not an entry'" in said


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ('action = "reject"', "spam is tagged, not rejected"),
        ('[[recipients]]\nto = ["a.test"]\naction = "reject"', "for a.test, spam is tagged, not"),
        ("spam_score = 2", "keeps to its budget only from 5"),
        ("spam_score = 3\nreject_score = 4", "rejected from a score of 4"),
        ('action = "tag"\nreject_score = 15', "`reject_score` has no effect"),
        ('block.withhold = ["forged-domain"]', "`block.withhold` has no effect"),
        ('action = "reject"\nreject_score = 15', ""),
        ('action = "observe"\nreject_score = 15', ""),
    ],
)
def test_settings_that_wont_do_what_they_seem_to(settings, words, tmp_path):
    (tmp_path / "baleen.toml").write_text(settings)
    found = thresholds.check(load_settings(tmp_path / "baleen.toml"), tiny_model().manifest)
    warnings = "\n".join(one.text for one in found if one.level == "warning")
    assert words in warnings and bool(words) == bool(warnings)


def test_doctor_says_that_the_starter_rejects_nothing(daemon, doctor):
    said = doctor(daemon, settings=f'model = "{STARTER}"\nreject_score = 15')[1]
    assert "warning  model: spam is tagged, not rejected" in said


@pytest.mark.parametrize(("password", "warns"), [(":secret", True), ("", False)])
def test_a_database_password_that_anyone_can_read(tmp_path, password, warns):
    file = tmp_path / "baleen.toml"
    file.write_text(f'ledger.url = "postgresql://baleen{password}@db.example.test/baleen"')
    for mode, expected in ((0o644, warns), (0o640, False)):
        file.chmod(mode)
        found = settings_file.check(load_settings(file), file)
        assert any("every user can read" in one.text for one in found) == expected
