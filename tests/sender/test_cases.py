"""Who may write in the site's name or pass spam on, through real Postfix and a private resolver."""

import pytest

from rigs.daemon import Daemon
from rigs.shipped import shipped_postfix
from rigs.unbound import Unbound, txt
from tests.feedback.scene import eventually
from tests.milter.driving import reason, values
from tests.sender.zones import all_records, case

NAMES = 'protected_names = ["Carol Diaz <carol@example.test>"]\ndns.timeout = 20\n'
STRANGER = "203.0.113.9"


@pytest.fixture(scope="module")
def daemon():
    strict = [
        txt("_dmarc.strict.example", "v=DMARC1; p=reject; aspf=s"),
        txt("mail.strict.example", f"v=spf1 ip4:{STRANGER} -all"),
        txt("sales.example.test", "v=spf1 ip4:198.51.100.81 -all"),
    ]
    with Unbound(all_records() + strict) as dns, Daemon(None, NAMES, dns=dns.port) as running:
        yield running
        assert running.metric("baleen_errors_total") == 0


@pytest.fixture(scope="module")
def postfix(daemon):
    with shipped_postfix([daemon.socket]) as server:
        yield server


def delivered(postfix, name, change=(b"", b""), **envelope):
    raw, usual, _ = case(name)
    assert postfix.send(raw.replace(*change), **usual | envelope).code == 250
    return postfix.take()


def is_spam(raw):
    return values(raw, "X-Spam") == ["Yes"]


def user_sends(postfix, user, message_id, to):
    raw = f"From: {user}@example.test\nTo: {to}\nMessage-ID: <{message_id}>\n\nHello\n".encode()
    assert postfix.send(raw, f"{user}@example.test", [to], login=user).code == 250


def test_a_relay_that_our_spf_names_may_send_bounces_and_no_other_client_may(postfix):
    name = "own-domain-bounce-from-own-relay"
    assert not is_spam(delivered(postfix, name))
    assert not is_spam(delivered(postfix, name, helo="out.provider.example"))
    assert reason(delivered(postfix, name, address=STRANGER)) == "forged-domain"
    assert reason(delivered(postfix, name, sender="customer@example.org")) == "forged-domain"


def test_a_subdomains_own_spf_may_name_the_relay(postfix):
    name, relay = "own-domain-bounce-from-own-relay", {"address": "198.51.100.81"}
    assert not is_spam(delivered(postfix, name, (b"DAEMON@relay.", b"DAEMON@sales."), **relay))
    assert reason(delivered(postfix, name, **relay)) == "forged-domain"


def test_an_internal_host_behind_a_private_relay_may_use_a_protected_name(postfix, daemon):
    daemon.reload(NAMES + 'internal_networks = ["198.51.100.90"]')
    for host, expected in (("198.51.100.90", "score"), (STRANGER, "protected-name")):
        hop = f"Received: from desk ([{host}]) by relay.example.test\n"
        raw = f"{hop}From: Carol Diaz <desk@example.test>\n\nHello\n".encode()
        postfix.send(raw, "desk@example.test", address="10.0.0.2")
        assert reason(postfix.take()) == expected
    daemon.reload(NAMES)


def test_only_a_guest_who_was_sent_the_invitation_may_pass_it_on(postfix):
    name = "own-domain-meeting-forwarded-by-guest"
    user_sends(postfix, "carol", "inv0@example.test", "eve@example.org")
    assert reason(delivered(postfix, name)) == "forged-domain"
    user_sends(postfix, "carol", "inv1@example.test", "ann@example.org")
    eventually(lambda: not is_spam(delivered(postfix, name)))
    for change in ((b"<inv1@", b"<inv0@"), (b"text/calendar", b"text/plain"), (b"carol@", b"al@")):
        assert reason(delivered(postfix, name, change)) == "forged-domain"
    unproven = delivered(postfix, name, (b"join us", b"pay us"), address=STRANGER)
    assert reason(unproven) == "forged-domain"


def test_an_allowed_service_may_write_in_our_name_if_it_is_proven(postfix, daemon):
    name = "own-domain-ticket-system"
    assert reason(delivered(postfix, name)) == "forged-domain"
    daemon.reload(NAMES + 'allow.senders = ["tickets@example.net"]')
    passed = delivered(postfix, name)
    assert (is_spam(passed), reason(passed)) == (False, "score")
    unproven = {"sender": "ann@example.org", "address": "192.0.2.1"}
    assert reason(delivered(postfix, name, (b"Thanks", b"Pay"), **unproven)) == "forged-domain"
    daemon.reload(NAMES)


def test_a_calendar_service_may_use_a_protected_name(postfix):
    name = "protected-name-calendar-service"
    assert not is_spam(delivered(postfix, name))
    assert reason(delivered(postfix, name, (b" (Calendar)", b""))) == "protected-name"


def test_strict_alignment_that_fails_proves_no_allowed_sender(postfix, daemon):
    daemon.reload(NAMES + 'allow.senders = ["strict.example"]')
    for author, expected in (("mail.strict", "allowed-sender"), ("strict", "score")):
        raw = f"From: a@{author}.example\nSubject: hello\n\nHello\n".encode()
        postfix.send(raw, "a@mail.strict.example", address=STRANGER)
        assert reason(postfix.take()) == expected
    daemon.reload(NAMES)


def test_a_stranger_may_not_pass_spam_on_and_a_correspondent_may(postfix):
    name = "spam-enclosed-by-a-stranger"
    assert is_spam(delivered(postfix, name))
    user_sends(postfix, "bob", "hello@example.test", "pat@example.org")
    eventually(lambda: not is_spam(delivered(postfix, name)))


def test_a_bounce_is_judged_by_what_it_encloses_unless_a_user_sent_that(postfix):
    name = "backscatter-whole-spam-enclosed"
    assert is_spam(delivered(postfix, name))
    user_sends(postfix, "bob", "offer@example.test", "nobody@example.org")
    own = (b"zz@spam.example", b"offer@example.test")
    eventually(lambda: not is_spam(delivered(postfix, name, own)))


def test_local_domains_say_which_domains_are_ours_for_every_purpose(postfix, daemon):
    colleague = {"sender": "pat@example.org", "address": "192.0.2.1"}
    change = (b"<pat@", b"<sam@")
    assert is_spam(delivered(postfix, "spam-enclosed-by-a-stranger", change, **colleague))
    daemon.reload('memory.enabled = false\nlocal_domains = ["example.test", "example.org"]')
    passed = delivered(postfix, "spam-enclosed-by-a-stranger", change, **colleague)
    assert not is_spam(passed)
    daemon.reload(NAMES)
