"""`baleen report`: what it takes, and how its reports count."""

import base64
import gzip
import subprocess
import sys
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from baleen_core.store.ledger import schema
from baleen_core.store.ledger.digest import DIGESTED_BYTES, text_digest
from baleen_core.store.ledger.queue import new_id
from baleen_core.store.spool import Spool
from baleen_trainer.site import access
from baleen_trainer.sources.forwarded import attached_messages, meant_messages
from tests.feedback.scene import DAY, letter, with_id
from tests.sources.stores import EXPORTS

ENCLOSED = b"Content-Type: message/rfc822\n\n"


def forwarding(*parts, kind=b"multipart/mixed"):
    head = b"From: bob@example.test\nSubject: Fwd\nContent-Type: " + kind + b'; boundary="cut"\n\n'
    pieces = [b"Content-Type: text/plain\n\nSee these.\n", *parts]
    return head + b"".join(b"--cut\n" + piece + b"\n" for piece in pieces) + b"--cut--\n"


def test_spam_spam_then_ham_counts_once_as_ham(either):
    either.let_pass(9)
    flagged = either.flag("lunch")
    for label in ("spam", "spam", "ham"):
        either.report(flagged, label)
        total = either.status()["total"]
    assert (total["reported"], total["rescued"], total["missed"]) == (1, 1, 0)
    assert total["reported_false_positive_ratio"]["value"] == 1 / 10
    assert [(mail.spam, mail.reporter, mail.matched) for mail in either.learned()] == [
        (False, "bob", True)
    ]


def test_a_reporter_can_take_a_rescue_back(either):
    either.let_pass(9)
    flagged = either.flag("lunch")
    either.report(flagged, "ham", "Bob")
    either.report(flagged, "spam", "bob")
    assert either.status()["total"]["rescued"] == 0
    assert [mail.spam for mail in either.learned()] == [True]


@pytest.mark.parametrize("order", [("ham", "spam"), ("spam", "ham")])
def test_when_recipients_disagree_ham_wins(either, order):
    flagged = either.flag("lunch")
    for label in order:
        either.report(b"Delivered-To: " + label.encode() + b"\n" + flagged, label, f"{label}-fan")
    assert either.status()["total"]["rescued"] == 1
    assert [(mail.spam, mail.reporter) for mail in either.learned()] == [(False, "ham-fan")]
    either.report(flagged, "spam", "ham-fan")
    assert [mail.spam for mail in either.learned()] == [True]


def test_reports_without_a_true_id_are_kept_but_left_out_of_the_rates(either):
    either.let_pass(5)
    flagged = either.flag("lunch")
    either.report(letter("no id"), "ham")
    either.report(with_id(letter("invented id"), new_id(1e9)), "ham")
    either.report(with_id(letter("no id at all"), "'; DROP TABLE verdicts; \0"), "ham")
    either.report(flagged.replace(b"lunch", b"other text"), "ham")
    status = either.status()
    assert status["unmatched"] == 4
    assert status["total"]["reported_false_positive_ratio"] is None
    assert [mail.matched for mail in either.learned()] == [False] * 4


def test_texts_are_read_only_as_they_are_needed(either, monkeypatch):
    monkeypatch.setattr(access, "_TEXTS_AT_ONCE", 2)
    letters = [letter(f"offer {word}") for word in ("one", "two", "three", "four", "five")]
    for raw in letters:
        either.report(raw, "spam")
    with either.site() as site:
        reported = site.reported_mail()
        assert next(reported).raw == letters[0]
        with either.database() as database, database.writing() as connection:
            connection.execute(schema.mail.delete().where(schema.mail.c.raw == letters[3]))
        assert [mail.raw for mail in reported] == [letters[1], letters[2], letters[4]]


def test_two_attachments_are_learned_and_not_the_wrapper(either):
    first, second = either.let_pass(2)
    either.report(forwarding(ENCLOSED + first, ENCLOSED + second), "spam")
    assert sorted(mail.raw for mail in either.learned()) == sorted([first, second])
    assert either.status()["total"]["missed"] == 2


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_an_encoded_eml_attachment_is_a_forwarded_message(line_end):
    inner = letter("lunch")
    head = b'Content-Type: application/octet-stream; name="a.EML"\n'
    part = head + b"Content-Transfer-Encoding: base64\n\n" + base64.encodebytes(inner)
    assert meant_messages(forwarding(part).replace(b"\n", line_end)) == [inner]


def test_a_scanned_message_with_an_attached_one_is_reported_itself(scene):
    (flagged,) = scene.scan([forwarding(ENCLOSED + letter("lunch"))], spam=True)
    scene.report(flagged, "ham")
    assert scene.status()["total"]["rescued"] == 1


def test_whole_and_attached_overrule_the_choice(scene):
    inner = with_id(letter("lunch"), new_id(1e9))
    scene.report(forwarding(ENCLOSED + inner), "spam", "bob", "--whole")
    scanned_wrapper = with_id(forwarding(ENCLOSED + letter("tea")), new_id(1e9))
    scene.report(scanned_wrapper, "spam", "bob", "--attached")
    assert [mail.raw for mail in scene.learned()] == [forwarding(ENCLOSED + inner), letter("tea")]


def test_a_bounce_does_not_get_the_users_own_mail_learned_as_spam():
    kind = b"multipart/report; report-type=delivery-status"
    bounce = forwarding(ENCLOSED + letter("my own words"), kind=kind)
    assert meant_messages(bounce) == [bounce]


@given(st.lists(st.sampled_from([ENCLOSED, b"--cut\n", b"--cut--", b"\n", b"\xff", b"a: b\n"])))
def test_a_broken_wrapper_yields_only_its_own_bytes(pieces):
    wrapper = forwarding(b"".join(pieces))
    assert all(message in wrapper for message in attached_messages(wrapper))


@pytest.mark.parametrize("label", ["ham", "spam"])
def test_of_a_whole_account_only_the_mail_with_that_label_is_reported(scene, label):
    said = scene.run("report", f"--{label}", EXPORTS / "takeout-all-mail.mbox").out
    assert said.endswith(f"Reported 6 messages as {label}.\n") and "Left out" in said


def test_a_maildirs_junk_is_not_reported_as_ham(scene, tmp_path):
    for folder in ("Maildir/cur", "Maildir/.Junk/cur"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "1.mx:2,S").write_bytes(letter(folder))
    said = scene.run("report", "--ham", tmp_path / "Maildir").out
    assert said.endswith("Reported 1 message as ham.\n") and "Not taken as ham: .Junk" in said


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_mailbox_reports_each_of_its_messages(scene, tmp_path, pack):
    flagged = [scene.flag(f"one\nFrom the start {n}") for n in range(3)]
    separator = b"From ann@example.org Thu Jan  1 00:00:00 2026\n"
    mbox = b"".join(
        separator + raw.replace(b"\nFrom the", b"\n>From the") + b"\n" for raw in flagged
    )
    (tmp_path / "rescued").write_bytes(pack(mbox))
    assert scene.run("report", "--ham", tmp_path / "rescued").out == "Reported 3 messages as ham.\n"
    assert scene.status()["total"]["rescued"] == 3


@given(st.binary(max_size=200), st.integers(0, 200), st.sampled_from([0, DIGESTED_BYTES - 50]))
def test_the_digest_survives_transport(text, cut, padding):
    body = b"x" * padding + text
    broken = body[:cut] + b"\n " + body[cut:]
    assert text_digest(broken.replace(b"\n", b"\r\n") + b"\r\n") == text_digest(body)
    assert text_digest(b"y" + body) != text_digest(body) or set(body) == {ord("y")}


def by_the_command(scene, raw, folder):
    scene.report(raw, "ham", "bob", "--moved-to", folder)


def by_the_hook(scene, raw, folder):
    """Leave the file that Dovecot's hook leaves."""
    path = scene.state_dir / "spool/01798000000000000000-secret.move"
    path.write_bytes(f"--ham\n--reporter=bob\n--moved-to={folder}\n\n".encode() + raw)
    path.chmod(0o440)


@pytest.mark.parametrize("move_out_of_junk", [by_the_command, by_the_hook])
@pytest.mark.parametrize(
    "folder",
    ["Trash", "INBOX.Trash", "Deleted Items", "Gel&APY-schte Elemente", "Junk/Old", "INBOX.Junk.x"],
)
def test_a_move_to_trash_or_within_junk_is_no_report(scene, folder, move_out_of_junk):
    move_out_of_junk(scene, letter("pills"), folder)
    assert scene.learned() == []


@pytest.mark.parametrize("move_out_of_junk", [by_the_command, by_the_hook])
@pytest.mark.parametrize("folder", ["INBOX", "Archive/2026", "INBOX.Family"])
def test_a_move_to_any_other_folder_is_a_rescue(scene, folder, move_out_of_junk):
    move_out_of_junk(scene, letter("lunch"), folder)
    assert [mail.spam for mail in scene.learned()] == [False]


def test_no_mail_or_a_wrong_path_is_an_error_and_reports_nothing(scene, tmp_path):
    (tmp_path / "one.eml").write_bytes(letter("lunch"))
    assert "no message" in scene.run("report", "--ham").err
    ran = scene.run("report", "--ham", tmp_path / "one.eml", tmp_path / "typo")
    assert (ran.status, "typo" in ran.err) == (2, True)
    assert Spool(scene.state_dir).waiting() == []


def test_reported_text_expires_before_its_label(either, monkeypatch):
    either.configure(report_days=1)
    flagged = either.flag("lunch", age=3 * DAY)
    then = time.time() - 2 * DAY
    with monkeypatch.context() as past:
        past.setattr("time.time", lambda: then)
        either.report(flagged, "ham")
    either.prune()
    assert either.learned() == []
    assert either.status()["total"]["rescued"] == 1


def test_report_loads_no_heavy_library(scene):
    arguments = ["report", "--ham", "--state-dir", str(scene.state_dir)]
    program = (
        f"import sys; from baleen_trainer.cli import main; assert main({arguments}) == 0; "
        "assert not {'numpy', 'sqlalchemy', 'sklearn', 'turbohtml'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], input=letter("lunch"), check=True)
    assert len(scene.learned()) == 1
