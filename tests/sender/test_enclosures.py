"""Messages that carry other messages: forwards, bounces, complaints and digests."""

import pytest

from baleen_core.columns.analysis import Analysis
from baleen_core.memory.traits import traits_of
from baleen_core.message import parse
from baleen_core.model.model import STARTER, Model
from baleen_core.model.score import add_up, worse_of
from tests import samples
from tests.sender.test_identity import facts
from tests.sender.zones import case

FORWARD = case("spam-enclosed-by-a-stranger").raw
SPAM = FORWARD[FORWARD.index(b"From: bob@") : FORWARD.rindex(b"--w9--")]
NOTE = b"From: ann@example.org\nSubject: Lunch\n\nSee you at noon.\n"
LONG_NOTE = NOTE + b"I went through the draft, and the second section reads well now.\n" * 20
HEADER, _, PITCH = SPAM.replace(b"Content-Type", b"X-Was").partition(b"\n\n")
AFTER_AN_IMAGE = (
    b"%b\nContent-Type: multipart/mixed; boundary=i\n\n--i\nContent-Type: image/png\n\n%b\n"
    b"--i\n\n%b\n--i--\n" % (HEADER, b"AAAA\n" * 100_000, PITCH)
)
STRANGER, DAEMON = b"From: Pat <pat@example.org>", b"From: MAILER-DAEMON@example.org"


@pytest.fixture(scope="module")
def starter():
    return Model.load(STARTER)


def carrying(*messages, fields=STRANGER, boundary=b"w"):
    parts = [b"\nPlease see the attached.\n"]
    parts += [b"Content-Type: message/rfc822\n\n" + raw for raw in messages]
    return b"%b\n%bContent-Type: multipart/mixed; boundary=%b\n%b" % (
        fields,
        FORWARD[FORWARD.index(b"To:") : FORWARD.index(b"Content-Type")],
        boundary,
        b"".join(b"\n--%b\n%b" % (boundary, part) for part in parts),
    )


def proven(domain="example.org", **more):
    return facts(f"spf {domain} pass", f"dkim {domain} pass", client_name=f"mail.{domain}", **more)


@pytest.mark.parametrize("fields", [STRANGER, DAEMON])
@pytest.mark.parametrize(
    "enclosed",
    [
        [NOTE, SPAM],
        [*[NOTE] * 9, SPAM, NOTE],
        [carrying(SPAM, boundary=b"n")],
        [AFTER_AN_IMAGE],
        [b"From bob@example.test Fri Jan  1 07:52:07 2027\n" + SPAM],
    ],
    ids=["after a decoy", "among decoys", "nested", "after an image", "from an mbox"],
)
def test_spam_is_found_wherever_it_is_enclosed(starter, fields, enclosed):
    assert starter.score(parse(carrying(*enclosed, fields=fields)), proven()) >= 5


def test_a_long_decoy_does_not_cover_for_spam(starter):
    assert starter.score(parse(carrying(LONG_NOTE, SPAM, fields=DAEMON)), proven()) >= 5


def test_a_false_bounce_hides_no_enclosure_among_many():
    own, _ = Analysis(parse(carrying(*[LONG_NOTE] * 4, SPAM, fields=DAEMON)), proven()).judged()
    assert "guaranteed cash" in own.text


def test_an_enclosure_must_be_plainly_spam():
    own = {"wording": 1.0}
    assert add_up(worse_of(own, {"wording": 6.5})).total < 5
    assert add_up(worse_of(own, {"wording": 7.5})).total >= 5


def test_a_customer_may_attach_several_wanted_messages(starter):
    raw = carrying(*map(samples.ham, range(6)))
    assert starter.score(parse(raw), proven()) < 5


def test_one_post_does_not_condemn_a_lists_digest():
    posts = [*[NOTE] * 5, SPAM]
    for host, is_digest in ((b"example.org", True), (b"example.net", False)):
        raw = carrying(*posts, fields=b"From: talk@example.org\nList-Id: <talk.%b>" % host)
        _, enclosed = Analysis(parse(raw), proven(sender="talk-bounces@example.org")).judged()
        assert (enclosed is None) == is_digest


@pytest.mark.parametrize(
    ("users", "spam"), [(["abuse"], False), (["postmaster"], False), (["abuse", "bob"], True)]
)
def test_anyone_may_pass_spam_on_to_abuse(starter, users, spam):
    known = proven(recipients=tuple(f"{user}@example.test" for user in users))
    assert (starter.score(parse(FORWARD), known) >= 5) == spam


def test_a_colleague_who_signs_may_pass_spam_on_with_dns_off(starter):
    raw = FORWARD.replace(b"pat@example.org", b"pat@example.test")
    assert starter.score(parse(raw), facts()) >= 5
    assert starter.score(parse(b"DKIM-Signature: d=example.test\n" + raw), facts()) < 5


def test_a_provider_in_local_domains_makes_no_colleagues(starter):
    raw = FORWARD.replace(b"pat@example.org", b"pat@gmail.com")
    assert starter.score(parse(raw), proven("gmail.com", local_domains=("gmail.com",))) >= 5


@pytest.mark.parametrize(("sender", "known_by_text"), [("", False), ("a@example.org", True)])
def test_a_postmaster_with_an_envelope_sender_is_no_bounce(sender, known_by_text):
    raw = SPAM.replace(b"bob@example.test", b"postmaster@example.org")
    assert bool(traits_of(Analysis(parse(raw), facts(sender=sender))).bands) == known_by_text
