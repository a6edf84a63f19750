"""The shipped Sieve rules in a real Dovecot."""

import itertools
import os

import pytest

from baleen_core.columns.analysis import Analysis
from baleen_core.memory.reader import Recall
from baleen_core.memory.traits import traits_of
from baleen_core.message import parse
from baleen_core.store.ledger import schema
from baleen_core.store.ledger.queue import new_id
from rigs.dovecot import MAIL_USER, Dovecot
from tests.feedback.scene import Scene, letter, open_folder, with_id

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
    dovecot.deliver(FLAG + scene.flag("pills"), user)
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
        dovecot.deliver(FLAG + with_id(letter("lunch"), new_id(1e9)), user)
        dovecot.move(user, "Junk", "INBOX")
        assert (dovecot.count(user, "Junk"), dovecot.count(user, "INBOX")) == (0, 1)
        dovecot.wait_for(lambda: "no-state/spool" in dovecot.log(), "it logged the cause")


def test_a_move_by_append_is_reported_and_can_be_taken_back(scene, dovecot, user):
    flagged = FLAG + scene.flag(f"lunch for {user}")
    (passed,) = scene.scan([letter(f"pills for {user}")], spam=False)
    dovecot.upload(user, "Archive.2026", [flagged])
    dovecot.upload(user, "Junk", [passed])
    assert labels(scene, user) == [(False, True), (True, True)]
    dovecot.upload(user, "Junk", [flagged])
    dovecot.upload(user, "INBOX", [passed])
    assert labels(scene, user) == [(True, True), (False, True)]
    assert dovecot.count(user, "Junk") == 2


@pytest.mark.parametrize("folder", ["Trash", "Junk", "Junk.Old", "Papierkorb", "Wheelie", "Sent"])
def test_flagged_mail_appended_to_these_is_no_rescue(scene, dovecot, user, folder):
    dovecot.upload(user, folder, [FLAG + scene.flag(f"pills for {user}")])
    assert (dovecot.count(user, folder), labels(scene, user)) == (1, [])


def test_a_migration_is_no_report_and_hides_no_move(scene, dovecot, user):
    def mail(kind):
        return [letter(f"{kind} {number} for {user}") for number in range(15)]

    foreign = [*mail("old"), *(FLAG + with_id(raw, new_id(1e9)) for raw in mail("elsewhere"))]
    observed = scene.scan(mail("observed"), spam=True, action="observe")
    dovecot.upload(user, "INBOX", [*foreign, *observed, *scene.scan(mail("ham"), spam=False)])
    dovecot.upload(user, "Junk", [*foreign, *scene.scan(mail("spam"), spam=True)])
    assert labels(scene, user) == []
    dovecot.upload(user, "INBOX", [scene.flag(f"lunch for {user}")])
    assert labels(scene, user) == [(False, True)]


def test_a_migration_of_spam_that_was_never_filed_is_no_rescue(scene, dovecot, user):
    dovecot.deliver(FLAG + scene.flag(f"lunch for {user}"), user)
    dovecot.move(user, "Junk", "INBOX")
    scene.learned()
    stored = len(scene.rows(schema.mail))
    unfiled = scene.scan([letter(f"pills {n} for {user}") for n in range(12)], spam=True)
    dovecot.upload(user, "INBOX", unfiled[:10])
    assert len(labels(scene, user)) == 11
    dovecot.upload(user, "INBOX", [*scene.let_pass(25), *unfiled[10:]])
    assert (len(labels(scene, user)), len(scene.rows(schema.mail))) == (1, stored)


def test_memory_forgets_the_rescues_of_a_migration(scene, dovecot, user):
    unfiled = scene.scan([letter(f"pills {n} for {user}") for n in range(10)], spam=True)
    traits = traits_of(Analysis(parse(unfiled[0])))
    rulings = []
    for mail in (unfiled, scene.let_pass(25)):
        dovecot.upload(user, "INBOX", mail)
        scene.learned()
        rulings.append(Recall(scene.state_dir).recall(traits, [user]).ruling)
    assert rulings == ["rescued", ""]


@pytest.mark.parametrize("mode", [0o3733, 0o1733], ids=oct)
def test_the_daemons_own_user_can_read_a_move(open_path, user, mode):
    scene = Scene(open_path, mail_users=[MAIL_USER])
    for path in [scene.state_dir, *scene.state_dir.iterdir()]:
        os.chown(path, 2, 2)
    (scene.state_dir / "spool").chmod(mode)
    with Dovecot(scene.state_dir) as dovecot:
        dovecot.deliver(letter("pills"), user)
        dovecot.move(user, "INBOX", "Junk")
    assert labels(scene, user) == [(True, False)]


def test_a_move_that_is_still_being_written_waits(tmp_path):
    scene = Scene(tmp_path)
    unfinished = scene.state_dir / "spool/01798000000000000000-secret.move"
    unfinished.touch(0o600)
    unfinished.write_bytes(b"--spam\n\n" + letter("pills"))
    assert scene.learned() == []
    unfinished.chmod(0o440)
    assert [mail.raw for mail in scene.learned()] == [letter("pills")]
