"""`baleen why`, on verdicts that real daemons gave to mail from a real Postfix."""

import base64
import contextlib
import json
import re
import subprocess
import sys
import time
from types import SimpleNamespace

import msgspec
import pytest

from baleen_core.sender.facts import Facts
from baleen_core.store.ledger import schema, search_keys
from baleen_core.store.ledger.digest import text_digest
from baleen_core.store.ledger.queue import VerdictQueue
from baleen_core.store.models import ModelStore
from rigs.daemon import Daemon
from rigs.postfix import Postfix
from rigs.unbound import Unbound, txt
from tests.feedback.scene import DAY, Scene, eventually, letter, record, tiny_model
from tests.feedback.test_formats import WRITTEN, restore
from tests.feedback.test_report import forwarding
from tests.milter.driving import values

SETTINGS = 'reject_score = 40\nallow.senders = ["partner.example", "junked.example"]\n'
CLIENT = "192.0.2.1"
SOME, MUCH = "money " + "and words " * 5, "money money"
MAIL = {  # the text, the verdict, the action and the first reason
    "junked": (SOME, "spam", "tag", "wording"),
    "rejected": (MUCH, "spam", "reject", "wording"),
    "supplier": (SOME + "again", "ham", "accept", "rescued"),
    "partner": (MUCH, "ham", "accept", "allowed-sender"),
}


def why(scene, *arguments, **more):
    ran = scene.run("why", "--json", *arguments, **more)
    found = [json.loads(line) for line in ran.out.splitlines()]
    assert ran.status == (not found), ran.err
    return found


def ids(scene, *arguments, **more):
    return [one["id"] for one in why(scene, *arguments, **more)]


def send(postfix, name, text):
    raw = (
        f"From: Ann <Ann@news.{name}.example>\nTo: x@example.test\nSubject: Hi\n\n{text}\n".encode()
    )
    to = [f"{name}+lists@example.test"]
    reply = postfix.send(raw, f"bounces@{name}.example", to, address=CLIENT)
    if reply.code != 250:
        return SimpleNamespace(raw=raw, id=re.search(r"\(id (\w+)\)", reply.text)[1])
    raw = postfix.take()
    return SimpleNamespace(raw=raw, id=values(raw, "X-Baleen-Id")[0])


@pytest.fixture(scope="module", params=["one host", "two hosts"])
def site(request, tmp_path_factory):
    """Mail comes to one host, and in a fleet the questions go to the other."""
    fleet, folder = request.param == "two hosts", tmp_path_factory.mktemp("why")
    url = request.getfixturevalue("postgresql").empty_database() if fleet else None
    front = Scene(folder / "front", url, audit_share=0)
    desk = Scene(folder / "desk", url) if fleet else front
    with contextlib.ExitStack() as stack:
        dns = stack.enter_context(Unbound([txt("partner.example", f"v=spf1 ip4:{CLIENT} -all")]))

        def start(host):
            settings = SETTINGS + "dns.timeout = 20\n" + host.config.read_text()
            daemon = Daemon(None, settings, state_dir=host.state_dir, dns=dns.port)
            daemon = stack.enter_context(daemon)
            eventually((host.state_dir / "memory").exists)
            return daemon, stack.enter_context(Postfix([daemon.postfix_socket]))

        daemon, postfix = start(front)
        second = start(desk)[1] if fleet else postfix
        invoice = send(second, "supplier", SOME)
        desk.report(invoice.raw, "ham", "supplier@example.test")
        eventually(lambda: why(desk, invoice.id)[0]["reports"])
        tried = []

        def is_rescued():
            tried.append(send(postfix, "supplier", MAIL["supplier"][0]))
            return values(tried[-1].raw, "X-Spam") == ["No"] or time.sleep(0.5)

        eventually(is_rescued)
        sent = {name: send(postfix, name, MAIL[name][0]) for name in MAIL if name != "supplier"}
        sent["supplier"] = tried[-1]
        eventually(lambda: all(why(desk, one.id) for one in sent.values()))
        log = daemon.log()
    ModelStore(desk.state_dir).promote(tiny_model(1), "retrained")
    return SimpleNamespace(desk=desk, front=front, sent=sent, invoice=invoice, log=log)


@pytest.mark.parametrize("name", MAIL)
def test_each_kind_of_key_finds_the_verdict_as_it_was_given(site, name, tmp_path):
    mail, (_, verdict, action, reason) = site.sent[name], MAIL[name]
    (line,) = [line for line in site.log.splitlines() if mail.id in line]
    (tmp_path / "mail.eml").write_bytes(mail.raw)
    keys = [
        line.split()[0],
        mail.id,
        f"<ANN@news.{name}.example>",
        f"from=<bounces@{name}.example>,",
        f"{name}+lists@example.test",
        f"{name}@example.test",
        f"news.{name}.example",
        f"{name}.example",
        tmp_path / "mail.eml",
    ]
    for key in keys:
        found = why(site.desk, key)[0]
        assert (found["id"], found["verdict"], found["action"]) == (mail.id, verdict, action)
        assert found["reasons"][0]["code"] == reason
        assert found["model"] == tiny_model().manifest.id
        assert ("spf=pass" in found["authentication"]) == (name == "partner")
    assert why(site.desk, stdin=mail.raw)[0]["words"][0]["word"] == "money"
    assert f" why={reason}:" in line
    if action != "reject":
        assert values(mail.raw, "X-Spam-Status")[0].endswith(line[line.index(" why=") :])


def test_the_account_is_in_plain_words_with_later_reports(site):
    shown = site.desk.run("why", "supplier.example").out
    newest, *_, oldest = shown.strip().split("\n\n")
    assert "rescued earlier mail" in newest and "memory changed its verdict" in newest
    assert "first mail from this sender" in oldest and "marked as spam" in oldest
    assert "first mail" not in newest
    assert "supplier@example.test: not spam" in oldest and "not spam" not in newest


def test_a_search_is_bounded_by_time_and_number(site):
    everything = why(site.desk, "example.test")
    times = [one["time"] for one in everything]
    assert len(times) >= 5 and times == sorted(times, reverse=True)
    assert why(site.desk, "example.test", "--since", "1h") == everything
    for key in ("example.test", site.invoice.id, everything[0]["queue_id"]):
        assert why(site.desk, key, "--since", "2999-01-01") == []
    assert why(site.desk, "example.test", "--limit", "1") == everything[:1]
    ran = site.desk.run("why", "example.test", "--limit", "2")
    assert ran.out.count("Baleen id") == 2 and "newest 2" in ran.err


@pytest.mark.parametrize("key", ["ews.junked.example", "ann@junked.example", "%", "\x1b[2J'\udcff"])
def test_other_keys_find_nothing(site, key):
    ran = site.desk.run("why", key)
    assert (ran.status, ran.out) == (1, "") and "\x1b" not in ran.err


def test_a_ticket_may_attach_the_message_and_a_missing_file_is_named(site):
    ticket = forwarding(b"Content-Type: message/rfc822\n\n" + site.sent["junked"].raw)
    assert ids(site.desk, stdin=ticket) == [site.sent["junked"].id]
    assert "cannot read missing.eml" in site.desk.run("why", "missing.eml").err


def test_an_allowed_sender_without_proof_is_said_to_be_so(site):
    codes = {
        name: {r["code"] for r in why(site.desk, site.sent[name].id)[0]["reasons"]} for name in MAIL
    }
    assert [name for name in MAIL if "allowed-unproven" in codes[name]] == ["junked"]


def test_another_body_under_a_known_id_gets_no_words(site):
    (found,) = why(site.desk, stdin=site.sent["junked"].raw + b"more\n")
    assert "words" not in found and "not the body" in found["note"]


def test_check_names_the_model_that_judged_and_takes_its_id(site, tmp_path):
    raw, old = site.sent["junked"].raw, tiny_model().manifest.id
    shown = site.desk.run("check", "--explain", stdin=raw).out
    assert f"Another model, {old}, judged it on arrival: spam" in shown
    again = site.desk.run("check", "--explain", "--model", old, stdin=raw)
    assert again.out.startswith("spam") and "Another" not in again.out
    (tmp_path / "mail.eml").write_bytes(raw)
    measured = site.desk.run("evaluate", "--json", "--model", old, "--spam", tmp_path / "mail.eml")
    assert json.loads(measured.out)["model"] == old
    assert "nor a model in the store" in site.desk.run("check", "--model", "0" * 12, stdin=raw).err


def test_a_search_needs_none_of_the_models_libraries(site):
    command = [sys.executable, "-X", "importtime", "-m", "baleen_trainer", "why", "example.test"]
    ran = subprocess.run([*command, "--config", site.desk.config], capture_output=True, check=True)
    assert b"sqlalchemy" in ran.stderr and b" numpy" not in ran.stderr


def test_no_name_or_bare_digest_is_stored_and_names_expire(either, monkeypatch):
    facts = Facts(client=CLIENT, sender="ann@example.org", recipients=("bob@example.test",))
    bare = [
        *map(search_keys.digest, [facts.client, facts.sender, *facts.recipients]),
        text_digest(b"lunch"),
    ]
    start, delivered = time.time(), []
    for moment in (start, start + 1):
        monkeypatch.setattr("time.time", lambda moment=moment: moment)
        with contextlib.closing(VerdictQueue()) as queue:
            delivered.append(record(queue, letter("lunch"), spam=False, facts=facts))
            either.backlog(queue).save()
        (file,) = (either.state_dir / "backlog").iterdir()
        line = file.read_bytes()
        either.write_backlog()
    waiting = line + base64.b64decode(json.loads(line)[-1])
    numbers = [row.name.to_bytes(8, signed=True) for row in either.rows(schema.names)]
    stored = waiting + msgspec.msgpack.encode(list(map(tuple, either.rows(schema.verdicts))))
    for secret in (*bare, b"example"):
        assert secret not in stored + b"".join(numbers)
    both = ids(either, "bob@example.test")
    assert len(both) == 2

    monkeypatch.setattr("baleen_core.store.ledger.expiry.expired", lambda *_: [(0, start + 1)])
    either.prune()
    assert ids(either, "bob@example.test") == both[:1]
    assert {row.id for row in either.rows(schema.names)} == {both[0]}


def test_verdicts_of_the_first_release_show_what_they_have(either, request, monkeypatch):
    monkeypatch.setattr("time.time", lambda: WRITTEN + DAY)
    restore(either, lambda: request.getfixturevalue("postgresql"))
    (flagged,) = [row for row in either.rows(schema.verdicts) if row.spam]
    (found,) = why(either, flagged.id)
    assert (found["verdict"], found["score"], found["reasons"]) == ("spam", 9.0, [])
    assert [(r["reporter"], r["label"]) for r in found["reports"]] == [("ann", "ham")]
    assert flagged.id in ids(either, flagged.queue_id)
    assert "not recorded by the release" in either.run("why", flagged.id).out
