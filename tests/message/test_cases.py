"""Messages that once got a wrong result, under `cases/`, and others of their kinds."""

from pathlib import Path

import pytest

from baleen_core.columns.analysis import Analysis
from baleen_core.message import parse
from baleen_core.message.gtube import GTUBE, is_test
from baleen_core.message.links import host_of
from baleen_core.model.manifest import SPAM_SCORE
from baleen_core.model.model import Model
from baleen_core.verdict_fields import shown_score
from tests import samples

CASES = Path(__file__).with_name("cases")


def cases(folder):
    paths = sorted((CASES / folder).iterdir())
    return pytest.mark.parametrize(
        "raw", [p.read_bytes() for p in paths], ids=[p.stem for p in paths]
    )


def wrapped(enclosed, header, kind=b"message/rfc822"):
    return (
        b"%b\nContent-Type: multipart/mixed; boundary=b\n\n--b\n\nIs this one real?\n"
        b"--b\nContent-Type: %b\n\n%b\n--b--\n" % (header, kind, enclosed)
    )


@cases("shown")
def test_what_a_client_shows_is_read(raw):
    text = parse(raw).text
    assert text == "SHOWN to the reader" or text.startswith("Dear friend, you have been selected")


@cases("filler")
def test_filler_takes_nothing_from_the_evidence(raw):
    model = Model.load(Path(__file__).parents[1] / "released/spamassassin-0.1.0.model")

    def words(message):
        row = model.row(Analysis(parse(message)))
        return row[model.manifest.columns.index("evidence:words")]

    assert words(raw) >= words((CASES / "links/link-without-scheme.eml").read_bytes()) - 0.02


@cases("links")
def test_a_link_names_the_host_that_a_click_reaches(raw):
    assert Analysis(parse(raw)).hosts == ["b.example.org"]


@pytest.mark.parametrize(
    ("link", "host"),
    [
        ("HTTPS://a.example@x@B.example.org:8080/", "b.example.org"),
        ("https://b.example.org\\@a.example/", "b.example.org"),
        (" ht\ntp:b.exa\tmple.org.", "b.example.org"),
        ("http://%62.example\u3002org", "b.example.org"),
        ("www.example.org", "www.example.org"),
        ("http://0xcb007104/", "203.0.113.4"),
        ("http://bücher.example", "xn--bcher-kva.example"),
        *((link, "") for link in ("#top", "page.html", "mailto:a@example.org", "http://[")),
    ],
)
def test_other_spellings_of_a_host(link, host):
    assert host_of(link) == host


@cases("senders")
def test_every_address_in_from_can_be_blocked(raw):
    assert "offers@bad.example.org" in parse(raw).named_senders


@pytest.mark.parametrize(
    "field",
    [
        '"offers@bad.example.org" <a@example.com>',
        "a@example.com (offers@bad.example.org)",
        "a@example.com\nFrom: offers@bad.example.org",
        '"offers" @ bad(c).example.org',
        "Shops: offers\uff20bad.exa\u200bmple.org;",
    ],
)
def test_other_places_for_an_address(field):
    assert "offers@bad.example.org" in parse(f"From: {field}\n\n".encode()).named_senders


@pytest.mark.parametrize(
    ("kind", "alone"),
    [
        (b"text/plain", False),
        (b"text/plain; name=ATT00001.txt", False),
        (b"text/plain; name=offer.txt", True),
    ],
)
def test_a_disclaimer_in_a_part_of_its_own_is_not_judged_alone(kind, alone):
    notice = "This is no offer to buy or sell any investment. " * 8
    message = parse(wrapped(notice.encode(), b"Subject: Lunch", kind))
    assert "investment" in message.text and (notice.strip() in message.readings) == alone


def test_gtube_counts_only_as_the_senders_own_line():
    line = GTUBE.encode()
    assert is_test(parse(b"Subject: a test\n\nThis is the GTUBE.\n\n%b\n\nBye\n" % line))
    assert is_test(parse(b"Content-Type: text/html\n\n<p>%b</p>" % line))
    for raw in (
        (CASES / "gtube-quoted.eml").read_bytes(),
        wrapped(line, b"Subject: a patch", b"text/x-diff; name=a.patch"),
        wrapped(b"\n" + line, b"Subject: Fwd"),
        b"\nSee the patch.\n+%b\n" % line,
        b"\n-----Original Message-----\n%b\n" % line,
        b"Content-Type: text/html\n\n<blockquote>%b</blockquote>" % line,
        b"\n-------- Weitergeleitete Nachricht --------\n\n%b\n" % line,
        b"\nDe : Ann <ann@example.org>\n\n%b\n" % line,
        b"References: <1@example.org>\n\n%b\n" % line,
        b"\nTry this:\n```\n%b\n```\n" % line,
    ):
        assert not is_test(parse(raw))


def test_a_colleague_may_forward_spam_and_a_stranger_may_not(site_model):
    model = Model.load(site_model)

    def flagged(header):
        messages = (wrapped(samples.spam(number), header) for number in range(900, 930))
        return sum(model.score(parse(raw)) >= SPAM_SCORE for raw in messages)

    assert flagged(b"From: ann@example.test\nTo: user@example.test") == 0
    assert flagged(samples.spam(900).partition(b"\n\n")[0]) >= 25


@pytest.mark.parametrize(
    ("score", "shown"), [(7.96, "8.0"), (4.97, "4.9"), (5, "5.0"), (-0.01, "0.0")]
)
def test_a_score_is_shown_one_way(score, shown):
    assert shown_score(score, SPAM_SCORE) == shown
