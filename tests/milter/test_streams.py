"""Whole streams through a real mail server, with a trained model: nothing is lost or changed, the
counters match, and `baleen check` gives each stored file the score that the daemon gave it.
"""

import json
import re
from collections import Counter
from pathlib import Path

import pytest

from baleen_core import verdict_fields
from baleen_core.message import parse
from baleen_core.message.header import split
from baleen_core.model.model import Model
from baleen_trainer.cli import main
from rigs.daemon import Daemon
from rigs.mta import on_the_wire, transact
from rigs.shipped import shipped_postfix, shipped_sendmail
from tests import samples
from tests.milter.driving import NO_AUDIT, recorded, values
from tests.milter.hops import long_way_round

CLIENTS = [
    {},
    {"address": "203.0.113.4", "helo": "Mail.Example.ORG"},
    {"address": "2001:db8::25", "helo": "[192.0.2.1]"},
    {"address": "198.51.100.7", "helo": "h\xf4te.example.org"},
    {"address": "10.1.2.3"},
]
ODD_MAIL = [
    b"From: Ann =?utf-8?q?Ren=C3=A9?= =?iso-8859-1?b?Q2Fm6Q==?= <ann@example.org>\n\nhello\n",
    b"Subject:\n folded after the colon\nFrom:\n\t<ann@example.org>\n\nhello\n",
    b"Subject: caf\xe9\nX-Spam-Flag: YES\nBcc: x@example.org\n\n.a dot\nFrom here\n\n\n",
    b"Received: from a.example.net ([192.0.2.9]) by b.example.net; 5 Jan 2026\nSubject: x\n\ny\n",
    b"Subject: a line that LMTP must break\n\n" + b"unsubscribe " * 200 + b"\n",
    b"Subject: no body\n",
    b"\nno header\n",
]
# What Postfix drops from a message, and what it adds.
MTA_FIELDS = {b"bcc", b"resent-bcc", b"content-length", b"return-path"}
DELIVERY_FIELDS = [b"return-path", b"x-original-to", b"delivered-to", b"received"]


@pytest.fixture(scope="module", params=["samples", "spamassassin"])
def stream(request, tmp_path_factory):
    """A model, and later mail for it."""
    if request.param == "samples":
        made = [make(number) for number in range(900, 920) for make in (samples.ham, samples.spam)]
        return request.getfixturevalue("site_model"), ODD_MAIL * len(CLIENTS) + made
    root = request.getfixturevalue("corpora") / "spamassassin"
    entries = [line.split() for line in (root / "index").read_text().splitlines()]
    half, folder = len(entries) // 2, tmp_path_factory.mktemp("stream")
    (folder / "index").write_text("".join(f"{k} {root / name}\n" for k, name in entries[:half]))
    assert main(["train", "--index", str(folder / "index"), "--out", str(folder / "model")]) == 0
    return folder / "model", [(root / name).read_bytes() for _, name in entries[half::3]]


def send_all(postfix, messages):
    replies = {}
    for start, client in enumerate(CLIENTS):
        with postfix.session(**client) as session:
            for number in range(start, len(messages), len(CLIENTS)):
                replies[number] = transact(session, messages[number])
    return [replies[number] for number in range(len(messages))]


def assert_check_agrees(baleen, daemon, files):
    daemon.stop()  # This flushes the ledger, which has each score in full precision.
    given = dict(recorded(daemon, "id, score"))
    site = ["--model", daemon.model, "--state-dir", daemon.state_dir]
    lines = baleen("check", "--json", *site, *files).out.splitlines()
    checked = {
        values(Path(result["source"]).read_bytes(), "X-Baleen-Id")[0]: result["score"]
        for result in map(json.loads, lines)
    }
    assert len(checked) == len(files)
    assert checked == pytest.approx(given, abs=1e-9)


def senders_part(fields, body):
    """A message less what the mail server and Baleen remove."""
    dropped = MTA_FIELDS | {name.encode() for name in verdict_fields.ALL}
    return tuple(field for field in fields if field[0] not in dropped), body.rstrip(b"\n")


def as_sent(delivered):
    fields, body = split(delivered)
    for name in DELIVERY_FIELDS:
        fields.pop([key for key, _ in fields].index(name))
    return senders_part(fields, body)


def test_every_message_arrives_once_unchanged_and_scores_the_same(stream, baleen):
    model, messages = stream
    with Daemon(model) as daemon, shipped_postfix([daemon.socket]) as postfix:
        assert {reply.code for reply in send_all(postfix, messages)} == {250}
        files = postfix.delivered(len(messages))
        delivered = [path.read_bytes() for path in files]
        sent = Counter(senders_part(*split(on_the_wire(raw))) for raw in messages)
        assert Counter(map(as_sent, delivered)) == sent

        answers = Counter()
        for raw in delivered:
            (answer,), (status,) = values(raw, "X-Spam"), values(raw, "X-Spam-Status")
            assert status.startswith(answer)
            assert values(raw, "X-Spam-Flag") == (["YES"] if answer == "Yes" else [])
            answers[answer] += 1
        for answer, verdict in (("Yes", "spam"), ("No", "ham")):
            assert daemon.metric("baleen_messages_total", verdict=verdict) == answers[answer] > 0
        assert daemon.metric("baleen_errors_total") == daemon.metric("baleen_skipped_total") == 0
        assert_check_agrees(baleen, daemon, files)


def test_spam_from_the_reject_score_up_is_refused(stream):
    model, messages = stream[0], stream[1][-300:]
    spam = sorted(s for s in map(Model.load(model).score, map(parse, messages)) if s >= 5)
    limit = round(spam[len(spam) // 2], 2) + 0.001
    with Daemon(model) as daemon, shipped_postfix([daemon.socket]) as postfix:
        daemon.reload(f"reject_score = {limit}\nmemory.enabled = false\n{NO_AUDIT}")
        with postfix.session() as session:
            replies = [transact(session, raw) for raw in messages]
        scores = map(float, re.findall(r" score=(\S+)", daemon.log()))
        expected = [(550, "5.7.1") if score >= limit else (250, "2.0.0") for score in scores]
        assert [(reply.code, reply.text[:5]) for reply in replies] == expected
        rejected = expected.count((550, "5.7.1"))
        assert daemon.metric("baleen_messages_total", action="reject") == rejected > 0
        assert len(postfix.delivered(len(messages) - rejected)) == len(messages) - rejected


def test_a_content_filter_and_lmtp_move_no_score_and_count_nothing_twice(stream, baleen):
    model, messages = stream[0], stream[1][:: 1 + len(stream[1]) // 200]
    with Daemon(model) as daemon, long_way_round(daemon) as (postfix, store):
        send_all(postfix, messages)

        def stored():
            return list(store.glob("**/new/*"))

        postfix.wait_for(lambda: len(stored()) == len(messages), "Dovecot had it all")
        assert all(len(values(path.read_bytes(), "Received")) >= 4 for path in stored())
        assert daemon.metric("baleen_messages_total") == len(messages)
        assert_check_agrees(baleen, daemon, stored())


def test_sendmail_moves_no_score_either(site_model, baleen):
    messages = [make(number) for number in range(900, 905) for make in (samples.ham, samples.spam)]
    with Daemon(site_model) as daemon, shipped_sendmail([daemon.socket]) as sendmail:
        with sendmail.session() as session:
            assert {transact(session, raw).code for raw in messages} == {250}
        assert_check_agrees(baleen, daemon, sendmail.delivered(len(messages)))
