"""The shipped Sieve rules in a real Dovecot."""

import itertools

import pytest

from rigs.dovecot import MAIL_USER, Dovecot
from tests.feedback.scene import Scene, letter, open_folder

FLAG = b"X-Spam-Flag: YES\n"
_users = (f"user{number}@example.test" for number in itertools.count())


@pytest.fixture(scope="module")
def scene():
    with open_folder() as folder:
        yield Scene(folder, mail_users=[MAIL_USER])


@pytest.fixture(scope="module")
def dovecot(scene):
    with Dovecot(scene.state_dir) as server:
        yield server
        assert "Error" not in server.log()


@pytest.fixture
def user():
    return next(_users)


def labels(scene, user):
    return [(mail.spam, mail.matched) for mail in scene.learned() if mail.reporter == user]


def test_spam_is_filed_in_junk_and_that_is_no_report(scene, dovecot, user):
    dovecot.deliver(FLAG + letter("pills"), user)
    dovecot.deliver(b"X-Spam: No\n" + letter("lunch"), user)
    assert (dovecot.count(user, "Junk"), dovecot.count(user, "INBOX")) == (1, 1)
    assert labels(scene, user) == []


def test_moves_out_of_and_into_junk_are_reports(scene, dovecot, user):
    dovecot.deliver(FLAG + scene.flag("lunch"), user)
    dovecot.move(user, "Junk", "INBOX")
    assert labels(scene, user) == [(False, True)]
    dovecot.move(user, "INBOX", "Junk")
    assert labels(scene, user) == [(True, True)]
    assert (dovecot.count(user, "Junk"), dovecot.count(user, "INBOX")) == (1, 0)


@pytest.mark.parametrize("folder", ["Trash", "Junk.Old", "Papierkorb", "Wheelie"])
def test_a_move_to_trash_or_a_subfolder_of_junk_is_no_report(scene, dovecot, user, folder):
    dovecot.deliver(FLAG + scene.flag(f"pills for {user}"), user)
    dovecot.move(user, "Junk", folder)
    assert (dovecot.count(user, folder), labels(scene, user)) == (1, [])


def test_a_folders_name_stays_text(scene, dovecot, user):
    dovecot.deliver(FLAG + scene.flag("tea"), user)
    dovecot.move(user, "Junk", '"--help $(exit 1); `false`"')
    assert labels(scene, user) == [(False, True)]


def test_a_move_works_when_the_report_does_not(open_path, user):
    with Dovecot(open_path / "no-state") as dovecot:
        dovecot.deliver(FLAG + letter("lunch"), user)
        dovecot.move(user, "Junk", "INBOX")
        assert (dovecot.count(user, "Junk"), dovecot.count(user, "INBOX")) == (0, 1)
        dovecot.wait_for(lambda: "cannot leave the report" in dovecot.log(), "it logged the cause")
