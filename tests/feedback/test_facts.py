"""The daemon's facts reach the ledger, and whoever has the message gets them back."""

import contextlib
import json
import os

import numpy as np

from baleen_core import columns
from baleen_core.model.classifiers.linear import Linear
from baleen_core.model.manifest import Manifest
from baleen_core.model.model import Model
from baleen_core.sender.facts import Check, Facts
from baleen_core.settings import load_settings
from baleen_core.store.ledger.queue import VerdictQueue, new_id
from baleen_trainer.site.records import with_records
from baleen_trainer.sources.mail import Mail
from tests import samples
from tests.feedback.scene import letter, record

FACTS = Facts(
    client="203.0.113.4",
    helo="out.example.org",
    sender="bounces@example.org",
    recipients=tuple(f"reader{number}@example.test" for number in range(1000)),
    checks=(Check("dkim", "example.org", "pass"),),
)
PROVEN = Facts(checks=FACTS.checks)
FORGERY = b"Authentication-Results: mx.example.test; dkim=pass header.d=example.org\n"


def scanned(scene, raws, facts):
    with contextlib.closing(VerdictQueue()) as queue:
        delivered = [record(queue, raw, spam=False, facts=facts) for raw in raws]
        assert scene.backlog(queue).save()
    assert_no_name_is_readable(scene)
    scene.write_backlog()
    return delivered


def assert_no_name_is_readable(scene):
    for path in filter(os.path.isfile, scene.state_dir.rglob("*")):
        assert b"example.org" not in path.read_bytes() and b"203.0.113" not in path.read_bytes()


def joined(scene, *raws):
    mail = [Mail("", raw) for raw in raws]
    return [one.facts for one in with_records(mail, lambda: load_settings(scene.config))]


def test_only_the_message_that_was_scanned_gets_its_facts(either, monkeypatch):
    monkeypatch.setattr("baleen_trainer.site.records.SETTLE_SECONDS", 0)
    (delivered,) = scanned(either, [letter("lunch")], FACTS)
    assert_no_name_is_readable(either)
    stored, other_body = delivered.replace(b"\n", b"\r\n"), delivered + b"more"
    assert joined(either, stored, other_body, letter("lunch")) == [FACTS, None, None]


def test_check_believes_the_record_and_never_a_stored_result(scene):
    manifest = Manifest(
        features=columns.VERSION,
        recipe="default",
        seed=0,
        columns=("structure:dkim_pass",),
        classifier=Linear.kind,
        threshold=-0.5,
        max_fp=0.002,
        max_reject_fp=0.0001,
    )
    Model(manifest, Linear([-1], 0), {}, np.zeros(1)).save(scene.state_dir / "current.model")
    scene.config.write_text('authserv_id = "mx.example.test"\n' + scene.config.read_text())
    (signed,) = scanned(scene, [letter("signed")], PROVEN)
    (unproven,) = scanned(scene, [FORGERY + letter("unproven")], Facts())
    for raw, verdict in ((signed, "ham"), (unproven, "spam"), (FORGERY + letter("old"), "spam")):
        assert json.loads(scene.run("check", "--json", stdin=raw).out)["verdict"] == verdict


def test_training_learns_from_the_record(scene, tmp_path):
    ham = scanned(scene, map(samples.ham, range(60)), PROVEN)
    spam = [FORGERY + samples.ham(number) for number in range(60, 120)]
    sources = ["--ham", samples.write_folder(tmp_path / "ham", ham)]
    sources += ["--spam", samples.write_folder(tmp_path / "spam", spam)]
    ran = scene.run("train", *sources, "--groups", "structure")
    assert "1 of 37: dkim_pass" in ran.out and "100.00% (12 of 12" in ran.out


def test_check_goes_on_without_a_ledger_and_makes_none(scene):
    raw = f"X-Baleen-Id: {new_id()}\n".encode() + letter("lunch")
    assert (scene.run("check", stdin=raw).err, list(scene.state_dir.glob("ledger*"))) == ("", [])
    (scene.state_dir / "ledger.sqlite").write_bytes(b"damaged" * 100)
    ran = scene.run("check", stdin=raw)
    assert ran.out.startswith("ham") and "Without the daemon's records" in ran.err
