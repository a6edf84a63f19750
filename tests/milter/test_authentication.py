"""Reading Authentication-Results, and keeping senders from forging them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from baleen_core.authentication import mentions, passes, proofs
from baleen_core.facts import Facts
from baleen_core.message import parse
from baleen_trainer.doctor.milter_client import Envelope, MilterClient
from rigs.daemon import Daemon
from rigs.mta import HOSTNAME
from rigs.opendkim import OpenDkim
from rigs.server import Server
from tests.milter.dial import SPAM, scoring
from tests.milter.driving import MAIL_SERVERS, values, verdict_names

FORGERY = b"Authentication-Results: mx.example.test; dkim=pass header.d=example.org\n"
TRUSTING = f'authserv_id = "{HOSTNAME}"\nallow.senders = ["example.org"]\n'


def found(value, authors=1):
    facts = Facts(passes=passes([value.encode()], "mx.test"))
    return proofs(parse(b"From: ann@mail.example.org\n" * authors), facts)


@pytest.mark.parametrize(
    ("value", "methods"),
    [
        ("MX.test 1; DKIM = Pass (2048-bit; ok) header.d = Example.org", {"dkim"}),
        ("(c) mx.test/4Xy; dkim/1=pass header.i=@mail.example.org", {"dkim"}),
        ('"mx.test"; spf=pass smtp.mailfrom="a b"@b.mail.example.org', {"spf"}),
        ("mx.test; spf=fail; dmarc=pass (p=none) header.from=mail.example.org", {"dmarc"}),
        ("mx.test; dmarc=pass header.from=example.org", set()),
        ("mx.test; dkim=pass header.d=evil.test header.i=@example.org", set()),
        ("mx.test; dkim=pass header.d=notexample.org; dkim=fail header.d=example.org", set()),
        ("mx.test; dkim=pass header.d=org; spf=pass smtp.helo=example.org", set()),
        ("mx.test.evil.test; dkim=pass header.d=example.org", set()),
        ("evil.test (mx.test); dkim=pass header.d=example.org", set()),
        ('mx.test; spf=fail smtp.mailfrom="x; dkim=pass header.d=example.org "@evil.test', set()),
        ('mx.test; spf=pass smtp.mailfrom="x@example.org "@evil.test', set()),
        ("mx.test; spf=fail (a (b) \\); dkim=pass header.d=example.org ) smtp.helo=x", set()),
        ("mx.test; spf=fail (x); dkim=pass header.d=example.org; y) smtp.helo=x", set()),
        ("mx.test; none", set()),
    ],
)
def test_only_an_aligned_pass_from_our_verifier_counts(value, methods):
    assert found(value) == methods


def test_a_second_from_voids_a_pass():
    assert found("mx.test; dkim=pass header.d=example.org", authors=2) == set()


@given(st.lists(st.sampled_from(["mx", ".test", ".TEST", *'()"\\; /=', "\u212a"]), max_size=8))
def test_the_gate_removes_whatever_the_scan_would_trust(pieces):
    value = "".join(pieces).encode() + b"; dkim=pass header.d=example.org"
    assert mentions(value, "mx.test") or not passes([value], "mx.test")


@pytest.mark.parametrize("name", ["mx(c).test", '"mx".test', "mx.test"])
def test_no_spelling_of_the_name_slips_past_the_gate(name):
    value = f"{name}; dkim=pass header.d=example.org".encode()
    assert mentions(value, "mx.test") or not passes([value], "mx.test")


class Folder(Server):
    def _start(self):
        pass


@pytest.fixture(scope="module")
def gate():
    with Folder() as folder:
        yield f"unix:{folder.directory}/gate.sock"


@pytest.fixture(scope="module")
def gated(dial, gate):
    with Daemon(dial, f'{TRUSTING}gate_socket = "{gate}"\n') as daemon:
        yield daemon


@pytest.fixture(scope="module")
def verifier():
    with OpenDkim() as verifier:
        yield verifier


@pytest.fixture(params=MAIL_SERVERS)
def start_server(request):
    return MAIL_SERVERS[request.param]


def reason(raw):
    return values(raw, "X-Spam-Status")[0].partition("reason=")[2].split()[0]


def test_behind_opendkim_only_signed_mail_is_allowed(start_server, gate, verifier, gated):
    signed = verifier.sign(SPAM)
    with start_server([gate, verifier.socket, gated.socket]) as server:
        server.send(signed)
        delivered = server.take()
        assert reason(delivered) == "allowed-sender"
        assert verdict_names(delivered) == ["x-spam", "x-spam-status", "x-baleen-id"]
        for impostor in (SPAM, FORGERY + SPAM, FORGERY + signed + b"added on the way\n"):
            server.send(impostor)
            assert reason(server.take()) == "score"


def test_a_signature_still_verifies_after_us(start_server, verifier, gated):
    with start_server([gated.socket, verifier.socket]) as server:
        server.send(b"X-Spam-Flag: YES\n" + verifier.sign(SPAM))
        delivered = server.take()
    assert values(delivered, "X-Spam") == ["Yes"]
    assert "dkim=pass" in values(delivered, "Authentication-Results")[0]


def test_a_forgery_fails_while_the_verifier_is_down(start_server, gate, gated):
    theirs = b"Authentication-Results: mx.example.net; spf=none\n"
    removed = gated.metric("baleen_gate_total", event="removed")
    with start_server([gate, f"unix:{gated.directory}/down.sock", gated.socket]) as server:
        server.send(FORGERY + theirs + FORGERY.upper() + SPAM)
        delivered = server.take()
    assert reason(delivered) == "score"
    assert values(delivered, "Authentication-Results") == ["mx.example.net; spf=none"]
    assert gated.metric("baleen_gate_total", event="removed") == removed + 2


def test_a_pass_is_good_for_one_message_only(gate, gated):
    with MilterClient(gate) as client:
        issued = client.scan(SPAM, Envelope(queue_id="A1")).header("X-Baleen-Gate")
    raw = scoring(7, b"X-Baleen-Gate: %b\n%b" % (issued.encode(), FORGERY))
    missed = gated.metric("baleen_gate_total", event="missed")
    with gated.client() as client:
        verdicts = [
            client.scan(message, Envelope(queue_id=queue_id)).header("X-Spam")
            for message, queue_id in ((raw, "A1"), (raw, "B2"), (FORGERY + SPAM, "A1"))
        ]
    assert verdicts == ["No", "Yes", "Yes"]
    assert gated.metric("baleen_gate_total", event="missed") == missed + 2


def test_without_a_gate_no_result_is_trusted(daemon):
    daemon.reload(TRUSTING)
    with daemon.client() as client:
        assert client.scan(FORGERY + SPAM, Envelope(queue_id="A1")).header("X-Spam") == "Yes"


def test_an_observing_gate_removes_nothing_and_vouches_only_for_clean_mail(gate, gated):
    settings = gated.config.read_text()
    gated.reload(settings + 'action = "observe"\n')
    with MilterClient(gate) as client:
        forged, clean = (client.scan(m, Envelope(queue_id="A1")) for m in (FORGERY + SPAM, SPAM))
    gated.reload(settings)
    assert (forged.changed, forged.added) == ([], [])
    assert clean.header("X-Baleen-Gate")
