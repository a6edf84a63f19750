"""What the users of other filters rely on: Sieve rules by score, and a tag in the subject."""

import email
import email.policy
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from baleen_core.message import header, parse
from baleen_core.model.model import Model
from baleen_core.sender.facts import as_stored
from baleen_core.store.ledger.digest import text_digest
from baleen_milter.protocol import subject
from rigs.daemon import Daemon
from rigs.dovecot import SHIPPED, Dovecot
from rigs.shipped import shipped_postfix
from tests.milter.dial import BLATANT, HAM, SPAM, scoring
from tests.milter.driving import MAIL_SERVERS, values

BY_SCORE = """
require ["fileinto", "mailbox", "relational", "comparator-i;ascii-numeric", "spamtest"];
if header :contains "X-Spam-Level" "*****" { fileinto :create "five"; }
if header :contains "X-Spam-Level" "**********" { fileinto :create "ten"; }
if header :value "ge" :comparator "i;ascii-numeric" "X-Spam-Score" "5" { fileinto :create "score"; }
if spamtest :value "ge" :comparator "i;ascii-numeric" "9" { fileinto :create "spamtest"; }
"""
SPAMTEST = """
plugin {
  sieve_extensions = +spamtest
  sieve_spamtest_status_type = score
  sieve_spamtest_status_header = X-Spam-Score
  sieve_spamtest_max_value = 5.0
}
"""
SUBJECTS = {
    b"Subject: a note\n": "a note",
    b"SUBJECT:100% a\n\tfolded note\n": "100% a folded note",
    b"Subject: =?utf-8?b?Y2Fmw6k=?=\n =?iso-8859-1?q?_cr=E8me?=\n": "café crème",
    b"Subject: caf\xc3\xa9\n": "café",
    b"Subject: caf\xe9 =?utf-8?q?=0D=0ABcc:_x?=\n": "café Bcc: x",
    b"Subject:\n": "",
    b"": "",
}


def shown(raw):
    fields = email.message_from_bytes(raw, policy=email.policy.default).get_all("Subject")
    return [" ".join(field.split()) for field in fields]


def test_sieve_rules_by_level_and_score_file_spam_and_no_ham(daemon, tmp_path):
    conf = shutil.copytree(SHIPPED, tmp_path / "conf")
    (conf / "baleen/file-junk.sieve").write_text(BY_SCORE)
    with (conf / "baleen-2.3.conf").open("a") as settings:
        settings.write(SPAMTEST)
    daemon.reload("allow.networks = ['203.0.113.1']")
    forged = scoring(4, b"X-Spam-Level: ************\nX-Spam-Score: 12.0\n")
    with Dovecot(daemon.state_dir, conf) as dovecot, shipped_postfix([daemon.socket]) as postfix:
        for raw, client in ((forged, 9), (scoring(5), 9), (BLATANT, 9), (BLATANT, 1)):
            postfix.send(raw, address=f"203.0.113.{client}")
            dovecot.deliver(postfix.take(), "user@example.test")
        folders = ("INBOX", "five", "ten", "score", "spamtest")
        assert [dovecot.count("user@example.test", name) for name in folders] == [2, 2, 1, 2, 2]


@pytest.fixture(scope="module", params=MAIL_SERVERS)
def deliver(request, shared_daemon):
    with MAIL_SERVERS[request.param]([shared_daemon.socket]) as server:

        def deliver(raw):
            assert server.send(raw).code == 250
            return server.take()

        yield deliver


@pytest.mark.parametrize("tag", ["[SPAM]", "[Werbung]", "Спам:"], ids=range(3))
def test_any_subject_is_tagged_once_and_the_tag_is_never_read(deliver, daemon, tag):
    daemon.reload(f"subject_tag = '{tag}'")
    for field, text in SUBJECTS.items():
        raw = SPAM.replace(b"Subject: a note\n", field)
        once = deliver(raw)
        twice = deliver(once)
        assert shown(once) == shown(twice) == [f"{tag} {text}".strip()]
        assert parse(once).subject == parse(twice).subject == parse(raw).subject
        assert text_digest(header.split(once)[1]) == text_digest(header.split(raw)[1])
        assert values(once, "Bcc") == []


@pytest.mark.parametrize(
    ("settings", "raw"),
    [
        ("", SPAM),
        ("subject_tag = '[SPAM]'", b"X-Baleen-Tag: a note\n" + HAM),
        ("subject_tag = '[SPAM]'\naction = 'observe'", SPAM),
    ],
    ids=["by default", "ham", "observing"],
)
def test_when_no_subject_is_touched(deliver, daemon, settings, raw):
    daemon.reload(settings)
    delivered = deliver(raw)
    assert (shown(delivered), values(delivered, "X-Baleen-Tag")) == (["a note"], [])


def test_tagged_mail_keeps_its_score_and_its_report_finds_the_verdict(site_model, baleen, tmp_path):
    with (
        Daemon(site_model, "subject_tag = '[Werbung]'\nspam_score = -1000") as daemon,
        shipped_postfix([daemon.socket]) as postfix,
    ):
        postfix.send(HAM)
        delivered = postfix.take()
        (tmp_path / "tagged.eml").write_bytes(delivered)
        daemon.wait_for(lambda: daemon.metric("baleen_ledger_up"), "the ledger was up")
        baleen("report", "--ham", "--state-dir", daemon.state_dir, tmp_path / "tagged.eml")
        daemon.wait_for(lambda: daemon.metric("baleen_feedback_total"), "it took the report")
        assert daemon.metric("baleen_feedback_total", verdict="spam", label="ham") == 1
    assert shown(delivered) == ["[Werbung] a note"]
    untagged = delivered.replace(b"Subject: [Werbung] ", b"Subject: ")
    model = Model.load(site_model)
    scores = [
        model.score(message, as_stored(message)) for message in map(parse, (delivered, untagged))
    ]
    assert scores[0] == scores[1]


PIECES = [b"a", b"a" * 500, b" ", b"\n ", b"\r", b"\xff", b"\xc3\xa9", b"=?utf-8?q?=0A=00?=", b"=?"]


@given(st.lists(st.sampled_from(PIECES), max_size=8), st.sampled_from(["[SPAM]", "[Müll]"]))
def test_no_subject_can_start_a_field_of_its_own(pieces, tag):
    raw = b"From: a\nSubject:%b\nTo: b\n\n" % b"".join(pieces)
    value = subject.tagged(subject.found_in(raw, len(raw)), tag).encode("ascii")
    ((_, field),), body = header.split(b"Subject: %b\n\n" % value)
    assert header.decode(field).startswith(tag)
    assert body == b"" and b"\r" not in value and b"\0" not in value
