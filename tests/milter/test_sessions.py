"""What the daemon does with a message, seen over the milter protocol."""

import random
import sys
import urllib.request

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from baleen_core.message.limits import MAX_HEADER_BYTES, MAX_MESSAGE_BYTES
from baleen_milter.protocol.headers import MAX_REMOVALS
from baleen_milter.scan.envelope import Envelope as SeenEnvelope
from baleen_milter.scan.inbound import Inbound
from baleen_trainer.admin.doctor.milter_client import Envelope, MilterClient
from rigs.daemon import Daemon
from tests.milter.dial import BLATANT, FORGED, HAM, SPAM, dial_model, scoring
from tests.milter.driving import pids

REMOVED = {
    *(("x-spam-flag", index, "") for index in (1, 2, 3)),
    ("x-spam", 1, ""),
    ("x-baleen-id", 1, ""),
}

# The daemon with a parser that fails, and quotes the message in its exception.
WITH_A_FAULT = """
import sys
from baleen_milter import cli
from baleen_milter.scan import scanner
scanner.parse = float
sys.exit(cli.main(sys.argv[2:]))
"""


def scan(daemon, raw, **envelope):
    with daemon.client() as client:
        return client.scan(raw, Envelope(**envelope))


def own_memory(daemon):
    workers = [psutil.Process(pid).memory_info() for pid in pids(daemon)]
    return sum(pages.rss - pages.shared for pages in workers)


def test_a_session_with_no_macros_works(daemon):
    assert scan(daemon, SPAM).header("X-Spam") == "Yes"
    assert "NOQUEUE: verdict=spam" in daemon.log()


def test_raw_bytes_anywhere_in_the_envelope_are_no_error(daemon):
    errors = daemon.metric("baleen_errors_total")
    envelope = Envelope(b"ren\xe9@example.org", [b"\xff@example.test"], queue_id="Q\n\x1b[2J")
    with MilterClient(daemon.socket, helo=b"h\xf4te") as client:
        assert client.scan(SPAM, envelope).header("X-Spam") == "Yes"
    assert daemon.metric("baleen_errors_total") == errors
    assert r"Q\n\x1b[2J: verdict=spam" in daemon.log()


def test_a_message_given_up_leaves_nothing_behind(daemon):
    with daemon.client() as client:
        client.begin(scoring(30, FORGED))
        client.abort()
        outcome = client.scan(HAM)
    assert (outcome.header("X-Spam"), outcome.changed) == ("No", [])


def test_an_authenticated_users_mail_loses_only_forged_verdicts(daemon):
    skipped = daemon.metric("baleen_skipped_total", reason="authenticated")
    outcome = scan(daemon, scoring(30, FORGED), macros={"{auth_authen}": "bob"})
    assert (outcome.action, outcome.added, set(outcome.changed)) == ("accept", [], REMOVED)
    assert daemon.metric("baleen_skipped_total", reason="authenticated") == skipped + 1


def test_a_failed_scan_accepts_without_any_verdict(dial):
    with Daemon(dial, "reject_score = 10", prefix=[sys.executable, "-c", WITH_A_FAULT]) as daemon:
        outcome = scan(daemon, scoring(30, FORGED), queue_id="Q1")
        assert (outcome.action, outcome.added, set(outcome.changed)) == ("accept", [], REMOVED)
        assert daemon.metric("baleen_errors_total", stage="scan") == 1
        assert daemon.metric("baleen_messages_total") == 0
        assert "Q1: verdict=none action=accept error=ValueError" in daemon.log()
        assert "please read" not in daemon.log()


@pytest.mark.parametrize(
    ("raw", "limit"),
    [
        (SPAM.replace(b"\n\n", b"\n" + b"X-Pad: x\n" * 3000 + b"\n"), "headers"),
        (b"Content-Type: text/html\n\nZZZZZZZ " + b"<div>" * 50_000, "tags"),
        (b"Content-Type: multipart/mixed; boundary=b\n\n" + b"--b\n\nZZZZZZZ\n" * 2000, "parts"),
        (b"X-Spam: No\n" * (MAX_REMOVALS + 1) + SPAM, "removals"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_message_past_a_limit_is_judged_and_counted(daemon, raw, limit):
    before = daemon.metric("baleen_limits_total", limit=limit)
    assert scan(daemon, raw).header("X-Spam") == "Yes"
    assert daemon.metric("baleen_limits_total", limit=limit) == before + 1


def test_a_padded_header_hides_no_forged_verdict(daemon):
    padding = b"X-Pad: %b\n" % (b"x" * 900) * (MAX_HEADER_BYTES // 800)
    assert set(scan(daemon, padding + FORGED + HAM).changed) == REMOVED


def test_no_more_is_buffered_than_will_be_read():
    inbound, chunk = Inbound(SeenEnvelope()), b"x" * 65535
    for _ in range(2 * MAX_HEADER_BYTES // len(chunk)):
        inbound.add_field("X-Pad", chunk)
    for _ in range(2 * MAX_MESSAGE_BYTES // len(chunk)):
        inbound.add_chunk(chunk)
    raw, body_start = inbound.text()
    assert MAX_HEADER_BYTES < body_start < MAX_HEADER_BYTES + 2 * len(chunk)
    assert MAX_MESSAGE_BYTES < len(raw) <= MAX_MESSAGE_BYTES + len(chunk)


@given(st.lists(st.text("a\r\n", min_size=1).map(str.encode)))
def test_where_the_body_is_cut_into_chunks_makes_no_difference(chunks):
    inbound = Inbound(SeenEnvelope())
    for chunk in chunks:
        inbound.add_chunk(chunk)
    raw, body_start = inbound.text()
    assert raw[body_start:] == b"".join(chunks).replace(b"\r\n", b"\n")


def test_a_30_mb_attachment_hides_no_text_and_leaves_only_room_for_an_ordinary_one(daemon):
    attachment = b"Content-Type: application/pdf\n\n" + (b"a" * 75 + b"\n") * 400_000
    raw = b"Content-Type: multipart/mixed; boundary=b\n\n--b\n%b--b\n\nZZZZZZZ\n" % attachment
    before = own_memory(daemon)
    with daemon.client() as client:
        assert [client.scan(raw).header("X-Spam") for _ in range(2)] == ["Yes", "Yes"]
    assert own_memory(daemon) < before + 20e6


def test_messages_and_aborts_leave_no_memory_behind(daemon):
    def churn(connections):
        for _ in range(connections):
            with daemon.client() as client:
                client.scan(SPAM)
                client.begin(SPAM + b"x" * 20_000)
                client.abort()
                client.begin(SPAM + b"x" * 20_000)
        return own_memory(daemon)

    warm = churn(100)
    assert churn(500) < warm + 5e6  # Either kind of abort, if it leaked, would take 10 MB.


def test_mangled_mail_always_gets_a_verdict(daemon):
    chance = random.Random(6)
    with daemon.client() as client:
        for _ in range(200):
            raw = bytearray(scoring(7, FORGED + b"Content-Type: text/html; charset=koi8-r\n"))
            for _ in range(chance.randrange(40)):
                raw[chance.randrange(len(raw))] = chance.randrange(256)
            assert client.scan(bytes(raw)).header("X-Spam") in ("Yes", "No")


def test_the_audit_share_of_would_be_rejects_is_delivered_as_tagged(daemon):
    daemon.reload("reject_score = 10\nledger.audit_share = 0.5")
    with daemon.client() as client:
        outcomes = {(o.action, o.header("X-Spam")) for o in map(client.scan, [BLATANT] * 60)}
    assert outcomes == {("reject", None), ("accept", "Yes")}
    assert "spared=audit" in daemon.log()


def test_a_second_model_names_the_kind_of_spam(daemon, tmp_path):
    dial_model(tmp_path / "kinds", weight=0.25, labels=("spam", "phishing"))
    daemon.reload(f'kind_model = "{tmp_path}/kinds"')
    statuses = [scan(daemon, raw).header("X-Spam-Status") for raw in (HAM, SPAM, BLATANT, BLATANT)]
    kinds = [status.partition(" kind=")[2].partition(" ")[0] for status in statuses]
    assert kinds == ["", "spam", "phishing", "phishing"]
    assert daemon.metric("baleen_spam_kinds_total", kind="spam") == 1
    assert daemon.metric("baleen_spam_kinds_total", kind="phishing") == 2


def test_metrics_parse_as_strict_openmetrics_and_agree_with_each_other(daemon):
    scan(daemon, SPAM)
    request = urllib.request.Request(
        f"http://{daemon.metrics_address}/metrics",
        headers={"Accept": "application/openmetrics-text; version=1.0.0"},
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        assert response.headers["Content-Type"].startswith("application/openmetrics-text")
        names = {one.name for one in text_string_to_metric_families(response.read().decode())}
    wanted = """messages skipped errors scan_duration_seconds score model_info feedback
        false_positive_ratio false_positive_budget"""
    assert {f"baleen_{name}" for name in wanted.split()} <= names
    messages = daemon.metric("baleen_messages_total")
    assert daemon.metric("baleen_scan_duration_seconds_count") == messages > 0
    assert daemon.metric("baleen_score_bucket", le="+Inf") == messages
