"""Who the author is, and which list carried the message."""

import pytest

from baleen_core.columns.analysis import Analysis
from baleen_core.message import parse
from baleen_core.model.model import STARTER, Model
from baleen_core.sender import world
from baleen_core.sender.domains import network_of
from baleen_core.sender.facts import Check, Facts
from baleen_core.sender.identity import Identity
from baleen_core.sender.world import Known
from tests import samples
from tests.sender.zones import case

SCAM = b"""From: Grant Office <%b>
Reply-To: claims@outlook.com
Subject: Your grant

Dear friend, claim your prize of one million dollars at https://prize.example/claim
"""


def facts(*checks, **more):
    usual = {"client": "203.0.113.9", "recipients": ("bob@example.test",)}
    return Facts(checks=tuple(Check(*check.split()) for check in checks), **usual | more)


@pytest.mark.parametrize(
    ("author", "provider"),
    [
        ("grant@gmail.com", "google.com"),
        ("grant@lycos.com", "hostedemail.com"),
        ("grant@x1.onmicrosoft.com", "outlook.com"),
    ],
)
@pytest.mark.parametrize(
    "field",
    ["List-Id: <news.{}>", "List-Post: <mailto:a@{}>", "Precedence: list\nSender: a@{}"],
)
def test_list_fields_earn_a_providers_customer_nothing(author, provider, field, site_model):
    domain = author.partition("@")[2]
    checks = (f"spf {domain} pass", f"dkim {domain} pass", f"dkim {provider} pass")
    known = facts(*checks, sender=author, client_name=f"out.{provider}")
    plain = SCAM % author.encode()
    for host in (domain, provider):
        listed = parse(f"{field.format(host)}\n".encode() + plain)
        assert not Identity(listed, known).list_owner
        for model in map(Model.load, (STARTER, site_model)):
            assert model.score(listed, known) >= model.score(parse(plain), known) - 1e-9


@pytest.mark.parametrize(
    ("author", "host", "arrival"),
    [
        ("grant@gmail.com", "google.com", {"sender": "alias@gmail.com"}),
        ("grant@lycos.com", "lycos.com", {"sender": "grant+1@lycos.com"}),
        ("grant@x1.onmicrosoft.com", "onmicrosoft.com", {"sender": "b@x1.onmicrosoft.com"}),
        ("grant@gmail.com", "gmail.com", {"client": "172.17.0.1"}),
        ("grant@lycos.com", "lycos.com", {"client": "172.17.0.1"}),
    ],
)
def test_nor_do_they_from_an_alias_or_behind_a_proxy(author, host, arrival):
    arrival = {"sender": author, "client_name": "out.google.com"} | arrival
    known = facts(f"dkim {author.partition('@')[2]} pass", **arrival)
    raw = f"List-Id: <news.{host}>\n".encode() + SCAM % author.encode()
    assert not Identity(parse(raw), known).list_owner


@pytest.mark.parametrize(
    "fields",
    [
        "From: ann@gmail.com\nList-Id: Talk <talk.{}>",
        "From: Ann via Talk <talk@{0}>\nList-Id: <talk.{0}>",
        "From: ann@example.org\nMailing-List: contact talk-help@{}; run by ezmlm",
        "From: Ann <0001-dmarc-request@{0}>\nSender: Talk <TALK@{0}>\nPrecedence: list",
    ],
    ids=["Mailman", "rewritten", "ezmlm", "LISTSERV"],
)
@pytest.mark.parametrize("host", ["lists.example.net", "lists.riseup.net"])
def test_real_lists_by_every_route(fields, host):
    post, bounces = f"{fields.format(host)}\n\nHi\n".encode(), f"talk-owner@{host}"
    signed, unjudged = f"dkim {host} pass", f"spf {host} none"
    fetched = f"Received: from {host} ({host} [192.0.2.7]) by mx.example.com\n".encode()
    routes = {
        "direct": (b"", facts(f"spf {host} pass", sender=bounces)),
        "DNS off": (b"", facts(sender=bounces)),
        "DNS silent": (b"", facts(f"spf {host} temperror", sender=bounces)),
        "forwarded": (b"", facts(f"spf {host} fail", signed, sender=bounces)),
        "by Gmail": (b"", facts(signed, sender="bob+caf_=bob=example.test@gmail.com")),
        "fetched": (fetched, facts(unjudged, client="127.0.0.1", received=1, sender=bounces)),
        "proxy": (b"", facts(unjudged, client="172.17.0.1", sender=bounces)),
        "SRS and proxy": (b"", facts(signed, client="172.17.0.1", sender="srs0=a@example.com")),
    }
    for route, (hops, known) in routes.items():
        assert Identity(parse(hops + post), known).list_owner == host.partition(".")[2], route


@pytest.mark.parametrize(
    ("fields", "sender", "service"),
    [
        ("Sender: desk@example.net", "bounce-1@example.net", "desk@example.net"),
        ("Sender: desk@example.com", "eve@example.net", "eve@example.net"),
        ("Sender: ann@gmail.com", "eve@gmail.com", "eve@gmail.com"),
        ("Sender: desk@example.net\nFrom: signed@example.net", "desk@example.net", ""),
        ("Subject: forwarded", "ann+caf_=bob=example.test@gmail.com", ""),
        ("Sender: desk@example.net", "srs0=ab=cd=example.com=eve@example.net", ""),
    ],
)
def test_a_service_is_whoever_is_proven_to_have_written_it(fields, sender, service):
    known = facts(f"spf {sender.partition('@')[2]} pass", sender=sender)
    raw = f"From: carol@example.test\n{fields}\n\n".encode()
    assert Identity(parse(raw), known).service == service


def test_a_list_whose_host_shows_only_in_sender_is_a_list_to_the_columns_too():
    post = b"List-Id: Talk\nSender: talk-bounces@lists.example.net\nFrom: ann@example.test\n\nHi\n"
    checks = ("spf lists.example.net pass", "dmarc example.test fail")
    known = facts(*checks, policy="reject", sender="talk-bounces@lists.example.net")
    assert Identity(parse(post), known).list_owner == "example.net"
    starter = Model.load(STARTER)
    assert "forged" not in starter.judge(Analysis(parse(post), known)).terms
    assert starter.judge(Analysis(parse(post.partition(b"\n")[2]), known)).terms["forged"] > 0


@pytest.mark.parametrize(
    ("checks", "policy", "proof"),
    [
        (["spf mail.a.example pass", "dmarc a.example fail"], "reject", "refuted"),
        (["spf mail.a.example pass", "dmarc a.example pass"], "reject", "proven"),
        (["spf a.example fail", "dkim a.example pass"], "", "proven"),
        (["spf a.example fail"], "", "refuted"),
        (["spf a.example fail", "dkim a.example temperror"], "", "unchecked"),
        (["spf b.example pass", "dmarc a.example fail"], "none", "unproven"),
        ([], "", "unchecked"),
    ],
)
def test_an_author_is_one_of_proven_refuted_unproven_and_unchecked(checks, policy, proof):
    identity = Identity(parse(b"From: a@a.example\n\n"), facts(*checks, policy=policy))
    assert (identity.proof, bool(identity.proofs)) == (proof, proof == "proven")


def test_one_network_however_its_addresses_are_written():
    same = ("2a01:4f8::1", "2a01:4f8:0:1::1", "2A01:04F8:0000:ffff::")
    assert set(map(network_of, same)) == {"2a01:4f8:0"} != {network_of("2a01:4f8:1::1")}
    assert network_of("::ffff:192.0.2.1") == network_of("192.0.2.200")


def test_a_harmless_enclosure_does_not_cover_for_a_false_bounce():
    raw = case("backscatter-whole-spam-enclosed").raw
    pitch = raw[raw.index(b"Dear friend") : raw.rindex(b"--r--")]
    swapped = raw.replace(pitch, samples.ham(1)).replace(b"Your message could not be", pitch)
    model, checked = Model.load(STARTER), facts("spf example.org pass")
    bare = swapped[: swapped.index(b"--r\nContent-Type: message/rfc822")] + b"--r--\n"
    assert model.score(parse(swapped), checked) >= model.score(parse(bare), checked) - 0.5


def test_what_the_world_knows_of_a_host():
    assert world.known_as("www.wikipedia.org") == Known.VISITED
    assert world.known_as("sites.google.com") == Known.FREE_HOSTING
    assert not world.known_as("no-such-bakery-in-lund.se")
    assert world.is_established("mail.paypal.com") and not world.is_established("gmail.com")
