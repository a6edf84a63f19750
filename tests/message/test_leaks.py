"""Nothing that is added to a message on its way to a mailbox moves any column."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from baleen_core.columns import GROUPS
from baleen_core.message import parse
from baleen_core.sender.facts import Facts
from baleen_trainer.features.extraction import Plan, extract
from baleen_trainer.sources.mail import Mail
from tests import samples

PLAN = Plan.of_groups(GROUPS, 94)
EARLIER = (
    b"Received: from pc ([10.1.1.1]) by out.example.net id 7; Mon, 2 Jun 2025 10:00:00 +0000\n"
)
MESSAGE = EARLIER + samples.message("Your order", "Hello,\nFrom here it is on its way.\n")
LOCAL_HOPS = b"""Return-Path: <bounce@example.net>
Delivered-To: user@example.test
Received: from mx.example.test ([198.51.100.9])
\tby store.example.test with LMTP id X; Mon, 2 Jun 2025 10:00:03 +0000
Received: from localhost (localhost [127.0.0.1])
\tby mx.example.test (Postfix) with ESMTP id 2; Mon, 2 Jun 2025 10:00:02 +0000
X-Virus-Scanned: amavisd-new at example.test
Received: from mx.example.test ([127.0.0.1])
\tby localhost (mx.example.test [127.0.0.1]) (amavisd-new, port 10024) with ESMTP id Y
Received: by mx.example.test (Postfix, from userid 1001) id 3
"""


def features(raw, facts=None):
    return extract([Mail("", raw, facts=facts)], PLAN)[0]


def columns(raw, facts=None):
    found = features(raw, facts)
    return found.values, found.hashes, found.text, found.identity


@pytest.mark.parametrize(
    "field",
    [
        b"X-Spam-Flag: YES",
        b"x-spam-status: Yes, score=9.1",
        b"X-Bogosity: Spam",
        b"X-Rspamd-Score: 15",
        b"X-Gmail-Labels: Spam",
        b"X-Some-New-Filter: junk",
        b"Status: RO",
        b"Content-Length: 40",
        b"Authentication-Results: mx.example.test; dkim=pass header.d=example.org",
    ],
)
def test_filters_and_stores_add_fields(field):
    assert columns(field + b"\n" + MESSAGE) == columns(MESSAGE)
    assert columns(MESSAGE.replace(b"\n\n", b"\n" + field + b"\n\n", 1)) == columns(MESSAGE)


@pytest.mark.parametrize(
    "tag",
    ["[SPAM] ", "***SPAM*** ", "*** Spam *** ", "{Spam?} ", "[SPAM 7.5] ", "SPAM: ", "[SPAM]"],
)
def test_subject_tags(tag):
    assert columns(MESSAGE.replace(b"Subject: ", b"Subject: " + tag.encode())) == columns(MESSAGE)


def test_a_subject_about_spam_is_kept():
    assert (
        parse(b"Subject: [spamassassin] too much spam\n").subject == "[spamassassin] too much spam"
    )


@given(st.booleans(), st.booleans(), st.booleans(), st.integers(0, 3))
def test_mailbox_formats(crlf, separator, escaped, blank_lines):
    raw = MESSAGE.replace(b"\nFrom here", b"\n>From here") if escaped else MESSAGE
    raw = b"From a@example.net Mon Jun  2 10:00:00 2025\n" * separator + raw + b"\n" * blank_lines
    assert columns(raw.replace(b"\n", b"\r\n") if crlf else raw) == columns(MESSAGE)


@pytest.mark.parametrize(
    ("helo", "address", "as_written"),
    [
        (b"Out.example.net", "203.0.113.4", b"Out.example.net (out.example.net [203.0.113.4])"),
        (b"[127.0.0.1]", "203.0.113.4", b"[127.0.0.1] (unknown [203.0.113.4])"),
        (b"out.example.net", "2001:db8::4", b"out.example.net (unknown [IPv6:2001:db8::4])"),
        (b"by", "203.0.113.4", b"by (unknown [203.0.113.4])"),
        (b"fetcher", "127.0.0.1", b"fetcher (localhost [127.0.0.1])"),
    ],
)
def test_the_milter_and_the_mailbox_see_one_route(helo, address, as_written):
    border = (
        b"Received: from " + as_written + b"\n\tby mx.example.test (Postfix) with ESMTPS id 1\n"
    )
    delivered = LOCAL_HOPS + border + MESSAGE
    name = "out.example.net" * (b"(out." in as_written)
    facts = Facts(address, name, helo.decode(), sender="bounce@example.net", received=1)
    assert columns(MESSAGE, facts) == columns(delivered) == columns(delivered, facts)
    assert features(delivered).from_outside == (address != "127.0.0.1")


def test_the_record_names_the_border_though_a_relay_with_a_public_address_came_after():
    hops = b"Received: from mx ([198.51.100.9]) by store\nReceived: from a ([203.0.113.4]) by mx\n"
    facts = Facts("203.0.113.4", helo="a", received=1)
    assert columns(hops + MESSAGE, facts) == columns(MESSAGE, facts) != columns(hops + MESSAGE)


def test_long_lines_that_the_mail_server_broke():
    line = b"abcdefghi " * 250
    broken = line[:998] + b"\n " + line[998:1995] + b"\n " + line[1995:]
    assert columns(MESSAGE + broken) == columns(MESSAGE + line)


def test_a_user_who_logged_in_is_not_from_outside():
    hop = b"Received: from pc (unknown [203.0.113.4]) by mx.example.test with ESMTPSA id 1\n"
    assert not features(hop + MESSAGE).from_outside


def test_no_column_holds_a_date():
    def dated(year):
        fields = f"Received: from a ([203.0.113.4]) by b; 2 Jun {year}\n" * 2
        fields += f"Date: Mon, 2 Jun {year} 10:00:00 +0000\nMessage-ID: <{year}0602@example.org>\n"
        return columns(f"{fields}Subject: Plans for {year}\n\nCopyright {year}\n".encode())

    assert dated(2021)[1] == dated(2026)[1]
