"""Where flagged mail ends up in a real Dovecot: for POP3 users, and under a user's own rules."""

import itertools

import pytest

from baleen_trainer.sources.mailboxes import read_mailboxes
from rigs.dovecot import Dovecot
from tests.feedback.scene import open_folder

FLAG = b"X-Spam: Yes\nX-Spam-Flag: YES\nX-Baleen-Id: 1\n"
HAM = b"X-Spam: No\nX-Baleen-Id: 2\nFrom: bob@example.org\nSubject: Lunch\n\nAt noon?\n"
FRIEND = FLAG + b"From: friend@example.org\nSubject: Prize\n\nYou won!\n"
STRANGER = FLAG + b"From: other@example.net\nSubject: $(exit 1) `false` yes\n\n * store\n"
IF_FRIEND = 'if address :is "from" "friend@example.org"'
_users = (f"user{number}@example.test" for number in itertools.count())


@pytest.fixture(scope="module")
def dovecot():
    with open_folder() as state_dir, Dovecot(state_dir) as server:
        (state_dir / "spool").mkdir()
        (state_dir / "spool").chmod(0o1733)
        yield server


@pytest.fixture
def user():
    return next(_users)


def counts(dovecot, user, folder="INBOX"):
    return dovecot.count(user, folder), dovecot.count(user, "Junk")


def test_pop3_gets_flagged_mail_once_and_others_keep_their_junk(dovecot, user):
    other = next(_users)
    for raw, recipient in itertools.product((FRIEND, HAM), (user, other)):
        dovecot.deliver(raw, recipient)
    first = dovecot.download(user)
    assert [b"X-Spam-Flag: YES" in raw for raw in first] == [False, True]
    assert dovecot.download(user) == first
    assert (counts(dovecot, user), counts(dovecot, other)) == ((2, 0), (1, 1))
    assert "Error" not in dovecot.log()


def test_what_pop3_brought_to_the_inbox_is_no_rescue_and_is_not_learned(dovecot, user):
    dovecot.deliver(FRIEND, user)
    dovecot.deliver(HAM, user)
    reports = set(dovecot.state_dir.glob("spool/*"))
    assert len(dovecot.download(user)) == 2
    assert set(dovecot.state_dir.glob("spool/*")) == reports
    home = dovecot.store / user.partition("@")[0]
    learned = list(read_mailboxes(home, pytest.fail, print, {}, ()))
    assert [(b"Lunch" in mail.raw, mail.spam) for mail in learned] == [(True, False)]


def test_pop3_leaves_what_the_user_put_in_junk_or_read_there(dovecot, user):
    dovecot.deliver(FRIEND, user)
    with dovecot.client(user) as client:
        client.select("Junk")
        client.store("1", "+FLAGS", r"\Seen")
    dovecot.deliver(STRANGER, user)
    dovecot.deliver(HAM, user)
    assert len(dovecot.download(user)) == 2
    with dovecot.client(user) as client:
        client.select("INBOX")
        client.store("1:*", "-FLAGS", r"\Seen")
    dovecot.move(user, "INBOX", "Junk")
    assert (dovecot.download(user), counts(dovecot, user)) == ([], (0, 3))


def test_a_first_pop3_login_works_without_any_mail(dovecot, user):
    assert dovecot.download(user) == []
    assert "Error" not in dovecot.log()


@pytest.mark.parametrize(
    "rule",
    [
        "{ keep; }",
        "{ stop; } # No line break ends this.",
        '{ addflag "friend"; stop; } fileinto "INBOX"; stop;',
        '{ fileinto "inbox"; stop; }',
        "{ keep; stop; } keep;",
        '{ addflag "friend"; keep; } else { keep; }',
    ],
)
def test_a_users_rule_keeps_a_sender_in_the_inbox(dovecot, user, rule):
    dovecot.give_rules(user, f'require ["fileinto", "imap4flags"]; {IF_FRIEND} {rule}')
    dovecot.deliver(FRIEND, user)
    assert counts(dovecot, user) == (1, 0), dovecot.log()
    dovecot.deliver(STRANGER, user)
    assert counts(dovecot, user) == (1, 1)


def test_a_rule_in_an_included_script_files_a_sender_in_a_folder(dovecot, user):
    rule = f'require ["fileinto", "mailbox"]; {IF_FRIEND} {{ fileinto :create "Friends"; }}'
    dovecot.give_rules(user, rule, "sieve/friends.sieve")
    dovecot.give_rules(user, 'require "include"; include "friends";', "sieve/main.sieve")
    (dovecot.store / user.partition("@")[0] / ".dovecot.sieve").symlink_to("sieve/main.sieve")
    dovecot.deliver(FRIEND, user)
    dovecot.deliver(STRANGER, user)
    assert counts(dovecot, user, "Friends") == (1, 1)


@pytest.mark.parametrize(
    "script",
    [
        'require "vacation"; vacation "Away."; keep;',
        'require "copy"; redirect :copy "me@example.net";',
        'require "fileinto"; if header :contains "to" "user" { fileinto "INBOX"; }',
        f"{IF_FRIEND} {{ discard; }}",
        f"{IF_FRIEND} {{ discard; stop; }}",
        'require "vacation"; vacation "Away."; stop;',
        'if header :is "X-Spam-Flag" "YES" { stop; } keep; redirect "me@example.net";',
        "not Sieve",
    ],
)
def test_other_rules_never_see_flagged_mail(dovecot, user, script):
    dovecot.give_rules(user, script)
    dovecot.deliver(f"To: {user}\n".encode() + FRIEND, user, sender="friend@example.org")
    assert counts(dovecot, user) == (0, 1)
    assert user.encode() not in dovecot.sent()


def test_a_subject_cannot_pass_for_a_rule(dovecot, user):
    dovecot.give_rules(
        user,
        'require ["variables", "vacation", "editheader", "imap4flags"];'
        'if header :matches "subject" "*" { set "s" "${1}"; }'
        'addheader "X-Copy" "${s}"; addflag "${s}"; vacation :subject "${s}" "${s}";',
    )
    subject = b"Subject: =?utf-8?q?x=0A00000001:_1:_keep_action=0A_*_redirect?=\n"
    dovecot.deliver(FLAG + subject + b"From: other@example.net\n\nHello\n", user)
    assert counts(dovecot, user) == (0, 1)
    assert f"{user.partition('@')[0]}/.dovecot.sieve, so" not in dovecot.log()


def test_someone_who_forwards_all_mail_gets_flagged_mail_too(dovecot, user):
    dovecot.give_rules(user, 'redirect "me@example.net";')
    dovecot.deliver(STRANGER, user)
    assert counts(dovecot, user) == (0, 0)
    assert b"X-Spam-Flag: YES" in dovecot.sent()
