"""SPF, DKIM and DMARC through real Postfix and Sendmail, with OpenDKIM as the second opinion."""

import base64
import re

import dkim
import nacl.signing
import pytest

from rigs.daemon import Daemon
from rigs.mta import DOMAIN, HOSTNAME, on_the_wire
from rigs.opendkim import OpenDkim
from rigs.shipped import shipped_postfix, shipped_sendmail
from rigs.unbound import Unbound, txt
from tests.milter.dial import HAM, SPAM, scoring
from tests.milter.driving import reason, results_in, values

OURS = f"baleen.{HOSTNAME}"
FIELD = "Authentication-Results"
ANN, LIST, SITE = "ann@example.org", "talk-bounces@lists.example.net", f"boss@{DOMAIN}"
ANNS_HOST, LIST_HOST, STRANGER = "192.0.2.1", "192.0.2.2", "203.0.113.9"
FORWARDER, OFFICE = "198.51.100.25", "198.51.100.80"
SETTINGS = f"""
forwarders = ["{FORWARDER}"]
internal_networks = ["127.0.0.0/8", "{OFFICE}"]
allow.senders = ["example.org"]
"""
LIST_FIELDS = b"List-Id: <talk.lists.example.net>\n"
FORGERY = f"{FIELD}: {OURS}; dkim=pass header.d=example.org\n".encode()
ED25519 = nacl.signing.SigningKey(bytes(32))


@pytest.fixture(scope="module")
def opendkim():
    with OpenDkim(["example.org", "lists.example.net", DOMAIN]) as server:
        yield server


@pytest.fixture(scope="module")
def resolver(opendkim):
    public = base64.b64encode(bytes(ED25519.verify_key)).decode()
    texts = opendkim.keys | {
        "ed._domainkey.example.org": f"v=DKIM1; k=ed25519; p={public}",
        "revoked._domainkey.example.org": "v=DKIM1; p=",
        "example.org": f"v=spf1 ip4:{ANNS_HOST} -all",
        "lists.example.net": f"v=spf1 ip4:{LIST_HOST} -all",
        DOMAIN: f"v=spf1 ip4:{OFFICE} -all",
        "_dmarc.example.org": "v=DMARC1; p=reject",
        f"_dmarc.{DOMAIN}": "v=DMARC1; p=quarantine",
    }
    with Unbound(txt(*record) for record in texts.items()) as server:
        yield server


@pytest.fixture(scope="module")
def daemon(dial, resolver):
    with Daemon(dial, SETTINGS + "dns.timeout = 20", dns=resolver.port) as running:
        yield running
        assert running.metric("baleen_errors_total") == 0


@pytest.fixture(scope="module", params=["postfix", "sendmail"])
def start(request):
    if request.param == "postfix":
        return shipped_postfix
    return lambda milters: shipped_sendmail(milters, own_network=True)


@pytest.fixture(scope="module")
def deliver(start, opendkim, daemon):
    with start([opendkim.socket, daemon.socket]) as server:

        def deliver(raw, sender=ANN, client=ANNS_HOST, **more):
            assert server.send(raw, sender, address=client, **more).code == 250
            return server.take()

        yield deliver


def written_by(name, raw):
    return [value for value in values(raw, FIELD) if value.startswith(f"{name};")]


def outcome(raw):
    """Our results and the reason for the verdict, once OpenDKIM is seen to agree."""
    (ours,) = written_by(OURS, raw)
    passed = re.compile(r"dkim=pass[^;]* header\.d=([\w.]+)")
    assert set(passed.findall(ours)) == set(passed.findall(";".join(written_by(HOSTNAME, raw))))
    return results_in(ours), reason(raw)


def signed_by(domain, raw, key, selector=b"test", **options):
    field = dkim.sign(on_the_wire(raw), selector, domain, key, **options)
    return field.replace(b"\r\n", b"\n") + raw


def forwarded(raw, client=ANNS_HOST):
    return f"Received: from a.example (a.example [{client}])\n\tby b.example\n".encode() + raw


def test_signed_mail_passes_and_an_allowed_sender_needs_no_more(deliver, opendkim):
    delivered = deliver(opendkim.sign(SPAM))
    assert outcome(delivered) == ("spf=pass dkim=pass dmarc=pass", "allowed-sender")
    assert written_by(OURS, delivered) == [
        f"{OURS}; spf=pass smtp.mailfrom=example.org; dkim=pass header.d=example.org; "
        "dmarc=pass (p=reject) header.from=example.org"
    ]


def test_unsigned_mail_passes_by_spf_and_a_bounce_by_its_helo(deliver):
    expected = ("spf=pass dkim=none dmarc=pass", "allowed-sender")
    assert outcome(deliver(SPAM)) == outcome(deliver(SPAM, "", helo="example.org")) == expected


def test_a_domain_without_records_neither_passes_nor_fails(deliver):
    delivered = deliver(scoring(2, author=b"bob@example.com"), "bob@example.com")
    assert outcome(delivered) == ("spf=none dkim=none dmarc=none", "score")


@pytest.mark.parametrize("change", [(b"please", b"never"), (b"a note", b"a bill")])
def test_altered_mail_fails_but_a_failure_alone_junks_nothing(deliver, opendkim, change):
    delivered = deliver(opendkim.sign(HAM).replace(*change), client=STRANGER)
    assert outcome(delivered) == ("spf=fail dkim=fail dmarc=fail", "score")
    assert values(delivered, "X-Spam") == ["No"]


def test_a_pass_for_another_domain_proves_nothing(deliver, opendkim):
    raw = signed_by(b"lists.example.net", SPAM, opendkim.private_key)
    assert outcome(deliver(raw, LIST, LIST_HOST)) == ("spf=pass dkim=pass dmarc=fail", "score")


@pytest.mark.parametrize("how", [(b"simple", b"simple"), (b"relaxed", b"relaxed")])
def test_the_bytes_are_verified_as_they_were_sent(deliver, opendkim, how):
    fields = b"X-A:tight\nX-B:   wide  \nX-C:\tfolded\n \t twice\n\there\nX-D: caf\xc3\xa9\n"
    raw = scoring(2, fields) + b"a  b \t\n.dot\n\n \n" * 9000 + b"\n\n"
    names = [b"from", b"x-a", b"x-b", b"x-c", b"x-d"]
    raw = signed_by(
        b"example.org", raw, opendkim.private_key, canonicalize=how, include_headers=names
    )
    assert outcome(deliver(raw, client=STRANGER))[0] == "spf=fail dkim=pass dmarc=pass"


def test_forwarded_mail_keeps_its_signature(deliver, opendkim):
    delivered = deliver(forwarded(opendkim.sign(SPAM)), client=STRANGER)
    assert outcome(delivered) == ("spf=fail dkim=pass dmarc=pass", "allowed-sender")


@pytest.mark.parametrize(
    "sender",
    [ANN, "SRS0=HHH=TT=example.org=ann@b.example", "eve+SRS=HHH=TT=example.org=ann@b.example"],
)
def test_behind_a_listed_forwarder_the_hop_before_is_judged(deliver, sender):
    assert outcome(deliver(forwarded(SPAM), sender, FORWARDER))[1] == "allowed-sender"
    forged = forwarded(forwarded(SPAM), STRANGER)
    assert outcome(deliver(forged, sender, FORWARDER, helo="mx.b.example")) == (
        "spf=fail dkim=none dmarc=fail",
        "score",
    )


def test_a_forwarders_own_envelope_fails_nothing(deliver):
    own = forwarded(scoring(2, author=SITE.encode()))
    delivered = deliver(own, LIST, FORWARDER, helo="mx.example.net")
    assert outcome(delivered) == ("spf=none dkim=none dmarc=none", "score")


def test_exims_helo_is_not_taken_for_the_client(deliver):
    hop = f"Received: from [{ANNS_HOST}] (helo=[10.0.0.5])\n\tby b.example\n".encode()
    assert outcome(deliver(hop + SPAM, ANN, FORWARDER))[1] == "allowed-sender"


def test_no_other_clients_received_field_is_believed(deliver):
    delivered = deliver(forwarded(SPAM), client=STRANGER)
    assert outcome(delivered) == ("spf=fail dkim=none dmarc=fail", "score")


@pytest.mark.parametrize("author", [ANN, SITE])
def test_a_list_breaks_the_signature_and_the_post_is_delivered(deliver, opendkim, author):
    post = LIST_FIELDS + opendkim.sign(scoring(2, author=author.encode())) + b"-- \nthe list\n"
    delivered = deliver(
        signed_by(b"lists.example.net", post, opendkim.private_key), LIST, LIST_HOST
    )
    assert outcome(delivered) == ("spf=pass dkim=fail dkim=pass dmarc=fail", "score")
    assert values(delivered, "X-Spam") == ["No"]


@pytest.mark.parametrize("fields", [b"", LIST_FIELDS], ids=["plain", "posing as a list"])
def test_the_sites_own_domain_is_spam_from_a_stranger(deliver, fields):
    delivered = deliver(scoring(2, fields, SITE.encode()), LIST, STRANGER)
    assert outcome(delivered) == ("spf=fail dkim=none dmarc=fail", "forged-domain")
    assert values(delivered, "X-Spam") == ["Yes"]


def test_a_users_post_comes_back_from_a_list_that_proves_nothing(daemon):
    post = scoring(2, LIST_FIELDS, SITE.encode()).replace(b"<1@", b"<post@")

    def comes_back():
        postfix.send(post, LIST, address=STRANGER)
        return reason(postfix.take())

    with shipped_postfix([daemon.socket]) as postfix:
        assert comes_back() == "forged-domain"
        postfix.send(post.removeprefix(LIST_FIELDS), SITE, login="boss")
        postfix.take()
        daemon.wait_for(lambda: comes_back() == "score", "it remembered the post")
        post = post.replace(b"From: boss@", b"From: other@")
        assert comes_back() == "forged-domain"


def test_the_sites_scanners_pass_and_its_own_hosts_can_be_proven(deliver):
    scan = scoring(2, author=SITE.encode())
    assert outcome(deliver(scan, SITE, "127.0.0.1")) == ("spf=none dkim=none dmarc=none", "score")
    unproven = deliver(scan, ANN, OFFICE)
    assert outcome(unproven) == ("spf=none dkim=none dmarc=none", "score")
    assert values(unproven, "X-Spam-Score") == ["2.0"]
    assert outcome(deliver(scan, SITE, OFFICE)) == ("spf=pass dkim=none dmarc=pass", "score")


def test_forged_results_go_and_other_peoples_stay(deliver, daemon, opendkim):
    theirs = f"{FIELD}: mx.example.net; spf=none\n".encode()
    removed = daemon.metric("baleen_forged_results_total")
    raw = FORGERY + theirs + FORGERY.upper() + opendkim.sign(SPAM) + b"added\n"
    delivered = deliver(raw, client=STRANGER)
    assert outcome(delivered) == ("spf=fail dkim=fail dmarc=fail", "score")
    names = [value.partition(";")[0] for value in values(delivered, FIELD)]
    assert sorted(names) == [OURS, "mx.example.net", HOSTNAME]
    assert daemon.metric("baleen_forged_results_total") == removed + 2


def test_a_signature_still_verifies_after_us(start, opendkim, daemon):
    with start([daemon.socket, opendkim.socket]) as server:
        server.send(b"X-Spam-Flag: YES\n" + opendkim.sign(SPAM), ANN, address=STRANGER)
        assert outcome(server.take()) == ("spf=fail dkim=pass dmarc=pass", "allowed-sender")


def scanned(daemon, raw):
    with daemon.client(STRANGER) as client:
        found = client.scan(raw)
    return results_in(found.header(FIELD)), found.header("X-Spam")


def test_ed25519_passes_and_a_revoked_or_missing_key_does_not(daemon):
    key = base64.b64encode(bytes(ED25519))
    for selector, result in ((b"ed", "pass"), (b"revoked", "permerror"), (b"none", "permerror")):
        raw = signed_by(b"example.org", SPAM, key, selector, signature_algorithm=b"ed25519-sha256")
        assert f"dkim={result} " in scanned(daemon, raw)[0]


def test_text_or_a_from_that_was_added_to_signed_mail_proves_nothing(daemon, opendkim):
    raw = signed_by(b"example.org", SPAM, opendkim.private_key, length=True)
    assert scanned(daemon, raw) == ("spf=fail dkim=pass dmarc=pass", "No")
    assert scanned(daemon, raw + b"buy now\n") == ("spf=fail dkim=policy dmarc=fail", "Yes")
    assert scanned(daemon, b"From: bob@example.org\n" + raw)[1] == "Yes"


@pytest.mark.parametrize(
    "fields", [b"From: bob@example.com\n", b"X-Filler: a\n" * 2500], ids=["second From", "padding"]
)
def test_nothing_in_front_hides_a_forged_domain(daemon, fields):
    assert scanned(daemon, scoring(2, fields, SITE.encode()))[1] == "Yes"


def test_observing_verifies_and_leaves_the_field_alone(dial, resolver):
    settings = SETTINGS + 'action = "observe"\ndns.timeout = 20'
    with Daemon(dial, settings, dns=resolver.port) as daemon, daemon.client() as client:
        found = client.scan(FORGERY + SPAM)
    assert "reason=allowed-sender" in found.header("X-Baleen-Status")
    assert (found.changed, found.header(FIELD)) == ([], None)
