"""End to end, by SMTP, through real Postfix and real Sendmail with the shipped lines."""

import re
import smtplib
import time

import pytest

from baleen_core.message.header import split
from baleen_core.model.model import Model
from rigs.daemon import Daemon
from rigs.mta import RECIPIENT, SENDER, on_the_wire, transact
from tests.milter.dial import BLATANT, FORGED, HAM, SPAM, scoring
from tests.milter.driving import MAIL_SERVERS, NO_AUDIT, values, verdict_names

HAM_FIELDS = ["x-spam", "x-spam-status", "x-spam-score", "x-spam-level", "x-baleen-id"]
SPAM_FIELDS = ["x-spam", "x-spam-flag", *HAM_FIELDS[1:]]
GTUBE = b"XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"


@pytest.fixture(scope="module", params=MAIL_SERVERS)
def start_server(request):
    return MAIL_SERVERS[request.param]


@pytest.fixture(scope="module")
def server(start_server, shared_daemon):
    with start_server([shared_daemon.socket]) as server:
        yield server


def deliver(server, raw, **envelope):
    reply = server.send(raw, **envelope)
    assert reply.code == 250, reply
    return server.take()


def test_ham_and_spam_get_their_headers_and_are_otherwise_unchanged(server, daemon, dial):
    ham, spam = deliver(server, HAM), deliver(server, SPAM)
    assert (verdict_names(ham), verdict_names(spam)) == (HAM_FIELDS, SPAM_FIELDS)
    assert values(ham, "X-Spam") + values(spam, "X-Spam") == ["No", "Yes"]
    assert values(spam, "X-Spam-Flag") == ["YES"]
    model = Model.load(dial).manifest.id
    status = f"Yes, score=7.0 required=5.0 reason=score model={model} why=capitals:+7.0"
    assert values(spam, "X-Spam-Status") == [status]
    assert values(ham, "X-Baleen-Id") != values(spam, "X-Baleen-Id")
    assert spam.endswith(SPAM)


def test_the_log_has_one_line_with_the_queue_id_and_no_text(server, daemon):
    queue_id = re.search(r"queued as (\w+)|(\w+) Message accepted", server.send(SPAM).text)
    (verdict_id,) = values(server.take(), "X-Baleen-Id")
    (line,) = [line for line in daemon.log().splitlines() if verdict_id in line]
    assert line.startswith(f"{queue_id[1] or queue_id[2]}: verdict=spam action=tag score=7.0")
    assert "example.org" not in daemon.log()


@pytest.mark.parametrize(
    "forged",
    [FORGED, b"X-Spam-Flag : YES\n", b"X-Spam-Status: Yes,\n\t\xe9\nX-Spam-Level: *****\n"],
    ids=["mixed case", "space before colon", "folded 8-bit"],
)
def test_only_our_verdict_remains(server, daemon, forged):
    delivered = deliver(server, scoring(2, forged))
    assert verdict_names(delivered) == HAM_FIELDS
    assert values(delivered, "X-Spam") == ["No"]
    assert delivered.endswith(HAM)


@pytest.mark.parametrize(
    ("raw", "envelope"),
    [
        (SPAM.replace(b"a note", b"caf\xe9"), {}),
        (SPAM, {"sender": "ren\xc3\xa9@example.org"}),
        (SPAM, {"sender": ""}),
        (b"\nno header at all, ZZZZZZZ\n", {}),
        (b"Subject: ZZZZZZZ\n", {}),
    ],
    ids=["8-bit subject", "8-bit sender", "null sender", "no header", "no body"],
)
def test_odd_mail_is_delivered_with_a_verdict(server, daemon, raw, envelope):
    errors = daemon.metric("baleen_errors_total")
    assert values(deliver(server, raw, **envelope), "X-Spam") == ["Yes"]
    assert daemon.metric("baleen_errors_total") == errors


def test_an_8_bit_helo_is_no_error(server, daemon):
    errors = daemon.metric("baleen_errors_total")
    assert values(deliver(server, SPAM, helo="h\xf4te.example.org"), "X-Spam") == ["Yes"]
    assert daemon.metric("baleen_errors_total") == errors


def test_each_message_of_a_connection_is_judged_alone(server, daemon):
    verdicts = []
    with server.session() as session:
        for raw in (scoring(7, FORGED), HAM, SPAM):
            session.docmd("MAIL", f"FROM:<{SENDER}>")
            session.docmd("RCPT", f"TO:<{RECIPIENT}>")
            session.rset()
            assert transact(session, raw).code == 250
            verdicts.append(verdict_names(server.take()))
    assert verdicts == [SPAM_FIELDS, HAM_FIELDS, SPAM_FIELDS]


def test_reject_refuses_above_its_score_and_tags_below(server, daemon):
    daemon.reload("reject_score = 10\n" + NO_AUDIT)
    reply = server.send(BLATANT)
    assert (reply.code, reply.text[:5]) == (550, "5.7.1")
    assert values(deliver(server, SPAM), "X-Spam-Status")[0].startswith("Yes, score=7.0")
    spared = deliver(server, BLATANT, recipients=["PostMaster@example.test"])
    assert values(spared, "X-Spam") == ["Yes"]


def test_gtube_is_spam(server, daemon):
    (status,) = values(deliver(server, HAM + GTUBE + b"\n"), "X-Spam-Status")
    assert status.startswith("Yes, score=1000.0 required=5.0 reason=gtube")


def test_quarantine_holds_spam_and_delivers_ham(server, daemon):
    daemon.reload('action = "quarantine"\n' + NO_AUDIT)
    assert server.send(SPAM).code == 250
    assert values(deliver(server, HAM), "X-Spam") == ["No"]
    if hasattr(server, "quarantined"):
        assert len(server.quarantined()) == 1
    else:
        assert [entry["queue_name"] for entry in server.queued()].count("hold") == 1
    assert server.delivered() == []


def test_observing_leaves_other_filters_headers_alone(server, daemon):
    daemon.reload('action = "observe"\nreject_score = 10\n')
    theirs = b"X-Spam-Status: No, score=-1.0\nX-Spam: No\n"
    delivered = deliver(server, scoring(30, b"X-Baleen-Status: No\n" + theirs))
    assert verdict_names(delivered) == ["x-baleen-status", "x-baleen-id", "x-spam-status", "x-spam"]
    assert values(delivered, "X-Baleen-Status")[0].startswith("Yes, score=30.0")
    assert delivered.endswith(scoring(30, theirs))


@pytest.mark.parametrize("where", ["before", "after"])
def test_a_large_attachment_hides_no_text(server, daemon, where):
    text = b"Content-Type: text/plain\n\nZZZZZZZ\n"
    attachment = b"Content-Type: application/pdf\n\n" + (b"a" * 75 + b"\n") * 40_000
    parts = (text, attachment) if where == "before" else (attachment, text)
    raw = b"Content-Type: multipart/mixed; boundary=b\n\n--b\n%b--b\n%b--b--\n" % parts
    delivered = deliver(server, raw)
    assert values(delivered, "X-Spam") == ["Yes"]
    assert split(delivered)[1] == split(raw)[1]


def test_an_open_session_follows_a_reload(server, daemon):
    with server.session() as session:
        transact(session, SPAM)
        before = server.take()
        daemon.reload("spam_score = 8\n")
        transact(session, SPAM)
    assert values(before, "X-Spam") + values(server.take(), "X-Spam") == ["Yes", "No"]


@pytest.mark.parametrize("stage", ["recipient", "data"])
def test_a_stop_finishes_the_message_in_flight_and_later_mail_flows(start_server, dial, stage):
    with Daemon(dial) as daemon, start_server([daemon.socket]) as server:
        with server.session() as session:
            session.docmd("MAIL", f"FROM:<{SENDER}>")
            session.docmd("RCPT", f"TO:<{RECIPIENT}>")
            if stage == "data":
                session.docmd("DATA")
            daemon.process.terminate()
            daemon.wait_for(lambda: not daemon.socket_path.exists(), "it stopped listening")
            time.sleep(0.8)  # Longer than an idle connection would be waited for.
            if stage == "recipient":
                session.docmd("DATA")
            session.send(on_the_wire(SPAM) + b"." + smtplib.bCRLF)
            assert session.getreply()[0] == 250
        assert values(server.take(), "X-Spam") == ["Yes"]
        assert daemon.process.wait(60) == 0
        assert verdict_names(deliver(server, SPAM)) == []


def send_exactly(server, raw):
    """smtplib would add a line to an empty message."""
    with server.session() as session:
        session.docmd("MAIL", f"FROM:<{SENDER}>")
        session.docmd("RCPT", f"TO:<{RECIPIENT}>")
        session.docmd("DATA")
        session.send(on_the_wire(raw) + b"." + smtplib.bCRLF)
        assert session.getreply()[0] == 250
    return server.take()


@pytest.mark.parametrize("tcp", [False, True], ids=["unix", "inet"])
def test_mail_without_fields_or_body_gets_a_verdict_on_any_socket(start_server, dial, tcp):
    with Daemon(dial, tcp=tcp) as daemon:
        postfix = start_server is MAIL_SERVERS["postfix"]
        with start_server([daemon.postfix_socket if postfix else daemon.socket]) as server:
            assert verdict_names(deliver(server, SPAM)) == SPAM_FIELDS
            for raw in (b"", b"\n", b"\nbody\n", b"no field\n", b"Bcc: a\n\nb\n", b"Subject: a\n"):
                assert verdict_names(send_exactly(server, raw)) == HAM_FIELDS, raw


@pytest.mark.parametrize("version", ["2", "4", "6"])
@pytest.mark.parametrize("tcp", [False, True], ids=["unix", "inet"])
def test_mail_without_fields_passes_an_older_protocol(dial, tcp, version):
    with (
        Daemon(dial, tcp=tcp) as daemon,
        MAIL_SERVERS["postfix"]([daemon.postfix_socket], {"milter_protocol": version}) as postfix,
    ):
        assert verdict_names(send_exactly(postfix, b"\nbody\n")) == HAM_FIELDS
