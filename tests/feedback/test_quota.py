"""No more of a report is kept than is read, and no reporter can fill the ledger."""

import base64
import random

import pytest

from baleen_core.message import header, parse
from baleen_core.message.limits import MAX_TEXT_BYTES
from baleen_core.store.ledger import schema
from baleen_core.store.ledger.digest import text_digest
from baleen_core.store.ledger.excerpt import MAX_EXCERPT_BYTES, WHOLE_BYTES, excerpt
from tests.feedback.scene import letter

MB = 1 << 20
PDF = b'Content-Type: application/pdf; name="a.pdf"\nContent-Transfer-Encoding: base64\n\n'
PDF += base64.encodebytes(random.Random(0).randbytes(5 * MB))
NOTE = b"Content-Type: text/html\n\n<p>cheap <a href='http://example.net/'>pills</a>\n"
PROSE = b"\n" + b"".join(b"line %d of a long text\n" % n for n in range(MAX_TEXT_BYTES // 10))


def mixed(*parts, boundary=b"cut"):
    head = b"From: ann@example.org\nContent-Type: multipart/mixed; boundary=%b\n\n" % boundary
    return head + b"".join(b"--%b\n%b\n" % (boundary, p) for p in parts) + b"--%b--\n" % boundary


def reading(raw):
    message = parse(raw)
    parts = [(part.media_type, part.file_name, bytes(part.body[:1024])) for part in message.parts]
    return message.headers, message.text, message.html, parts, text_digest(header.split(raw)[1])


LARGE = {
    "attachment last": (mixed(NOTE, PDF), 0),
    "attachments first": (mixed(PDF, PDF, NOTE).replace(b"\n", b"\r\n"), 0),
    "enclosed": (mixed(b"Content-Type: message/rfc822\n\n" + mixed(PDF, NOTE, boundary=b"in")), 0),
    "text": (b"Subject: a\n" + PROSE, MAX_TEXT_BYTES),
    "texts": (mixed(PROSE, PDF, NOTE, PROSE), MAX_TEXT_BYTES),
}


@pytest.mark.parametrize("name", LARGE)
def test_an_excerpt_is_small_and_reads_as_the_whole_does(name):
    raw, text_bytes = LARGE[name]
    kept = excerpt(raw)
    assert len(kept) < WHOLE_BYTES + text_bytes + 10_000
    assert reading(kept) == reading(raw)
    assert excerpt(kept) == kept


def test_padding_outside_any_part_is_not_kept():
    assert len(excerpt(mixed(NOTE) + b"padding\n" * MB)) <= MAX_EXCERPT_BYTES


def test_a_large_report_is_stored_small_and_still_matches(either):
    (raw,) = either.scan([mixed(PDF, NOTE)], spam=False)
    either.report(raw, "spam")
    (mail,) = either.learned()
    assert mail.matched and reading(mail.raw) == reading(raw)
    assert len(either.rows(schema.mail)[0].raw) < MB / 4


def test_a_reporters_oldest_mail_makes_room_and_the_rates_keep_it(either):
    either.configure(reporter_megabytes=4)
    letters = [letter(f"{number}\n" + "text\n" * 25_000) for number in range(50)]
    passed = either.scan(letters[:10], spam=False)
    either.report(passed[0], "spam", "ann")
    either.report(wanted := letter("wanted"), "ham", "bob")
    for raw in [*passed, *letters[10:]]:
        either.report(raw, "spam", "bob")
    kept = [mail.raw for mail in either.learned()]
    assert kept == [passed[0], wanted, *letters[-33:]]
    assert len(either.rows(schema.mail)) == 35
    status = either.status()
    assert (status["total"]["missed"], status["unmatched"]) == (10, 34)
