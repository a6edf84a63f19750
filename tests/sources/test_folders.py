"""Folders, Maildirs and whole stores, with what else may lie in them."""

import os

import pytest

from baleen_core.errors import BaleenError
from baleen_core.store.folder_roles import Role, levels_of, role_of
from baleen_trainer.sources.mail import read_path
from tests.sources.stores import letter, maildir, mbox, put, read, tar

READ = "Status: RO\n"


def test_a_maildir_is_read_in_order_without_its_bookkeeping(tmp_path):
    maildir(tmp_path, "first")
    maildir(tmp_path / ".Archive", "archived")
    put(tmp_path / "new/1700000005.M1.host", letter("third"))
    put(tmp_path / "cur/1700000003.M1.host:2,", letter("second"))
    for stray in ("tmp/1700000009.M1", "dovecot-uidlist", "sieve/main", "cur/.DS_Store", "notes"):
        put(tmp_path / stray, letter("stray"))
    found = read(tmp_path)
    assert (found.subjects, found.skipped) == (["first", "second", "third", "archived"], {})


def test_a_plain_folder_is_read_without_its_strays(tmp_path):
    put(tmp_path / "new/10", letter("ten"))
    put(tmp_path / "new/2", letter("two"))
    put(tmp_path / "old/dovecot-question.eml", letter("question"))
    for stray in ("README.md", "Inbox.msf", "a.sieve", ".git/HEAD", "__MACOSX/2", ".cache/x", "2~"):
        put(tmp_path / stray, letter("stray"))
    put(tmp_path / "rules", b'# Mine\nrequire ["fileinto"];\n')
    found = read(tmp_path)
    assert found.subjects == ["two", "ten", "question"]
    assert "Sieve" in found.reason


def test_a_delivered_file_is_never_more_than_one_message(tmp_path):
    raw = letter("one", "\n" + mbox(letter("smuggled")).decode())
    put(tmp_path / "cur/1700000000.M1.host:2,S", mbox(raw))
    put(tmp_path / "cur/1700000001.M1.host:2,S", tar({"x": letter("smuggled")}))
    assert read(tmp_path).subjects == ["one"]


def test_a_maildir_given_as_ham_leaves_out_its_junk_and_trash(tmp_path):
    maildir(tmp_path, "inbox")
    maildir(tmp_path / ".Junk", "junk")
    maildir(tmp_path / ".Trash", "trash")
    found = read(tmp_path)
    assert found.labels == {"inbox": False}
    assert f"Not taken as ham: .Junk in {tmp_path}" in found.told
    assert read(tmp_path / ".Junk", "spam").labels == {"junk": True}
    assert read(tmp_path / ".Junk", "ham").labels == {"junk": False}


def test_a_store_is_labelled_by_its_folders(tmp_path):
    ann = maildir(tmp_path / "example.org/ann/Maildir", "read")
    maildir(ann, "unread", flags="")
    maildir(ann, "deleted", flags="ST")
    maildir(ann / ".Work.2024", "filed")
    maildir(ann / ".Junk", "junk", flags="")
    maildir(ann / ".Junk", "rescued", flags="ST")
    for name in (".Trash", ".Drafts", ".Sent", ".Trash.Junk"):
        maildir(ann / name, name)
    put(tmp_path / "junk.example/bob/.Junk/new/1700000000.M1.host", letter("bob's junk"))
    maildir(tmp_path / "junk.example/bob", "bob's")
    found = read(tmp_path, "mailboxes")
    assert found.labels == {
        "read": False,
        "filed": False,
        "junk": True,
        "bob's": False,
        "bob's junk": True,
    }
    assert "  ham      INBOX (2 folders): 2 messages, leaving out 2 unread or deleted" in found.told
    assert "  spam     Junk (2 folders): 2 messages, leaving out 1 deleted" in found.told
    assert "  skipped  Trash: deleted mail" in found.told


def test_nested_maildirs_and_mboxes_are_stores_too(tmp_path):
    maildir(tmp_path / "ann/INBOX", "ann's")
    maildir(tmp_path / "ann/spam", "ann's spam")
    maildir(tmp_path / "ann/[Gmail]/Sent Mail", "sent")
    mail = tmp_path / "bob/mail"
    put(mail / "saved", mbox(letter("bob's", headers=READ), letter("unread")))
    put(mail / "spam", mbox(letter("bob's spam"), letter("gone", headers="X-Status: D\n")))
    put(mail / "sent-mail", mbox(letter("sent", headers=READ)))
    put(tmp_path / "cy/Inbox", mbox(letter("cy's", headers="X-Mozilla-Status: 0001\n")))
    put(tmp_path / "cy/Junk", mbox(letter("compacted", headers="X-Mozilla-Status: 0009\n")))
    assert read(tmp_path, "mailboxes").labels == {
        "ann's": False,
        "ann's spam": True,
        "bob's": False,
        "bob's spam": True,
        "cy's": False,
    }


def test_an_account_is_not_mistaken_for_a_folder(tmp_path):
    for account in ("spam", "inbox", "phishing/Maildir", "ann"):
        maildir(tmp_path / account, account)
        maildir(tmp_path / account / ".Junk", f"{account}'s junk")
    (tmp_path / "Templates").mkdir()
    labels = read(tmp_path, "mailboxes").labels
    assert {subject for subject, spam in labels.items() if not spam} == {"inbox", "ann"}
    assert sum(labels.values()) == 4


@pytest.mark.parametrize(
    ("role", "names"),
    [
        (
            Role.SPAM,
            ".Junk|.INBOX.spam|Junk E-mail|[Gmail]/Spam|.Junk.2024|.Courrier ind&AOk-sirable",
        ),
        (Role.SPAM, ".&BCEEPwQwBDw-|.&j,dg0TDhMPww6w-|.Correo no deseado|.Skra\u0308ppost|.Спам"),
        (Role.TRASH, ".Deleted Items|.Gel&APY-schte Elemente|.Corbeille|.Trash.Work|.Trash.Junk"),
        (Role.OWN, ".Sent|.Entw&APw-rfe|.&AMk-l&AOk-ments envoy&AOk-s|.Archive.Sent 2023|.Notes"),
        (Role.UNSURE, ".Not spam|.Junk.False positives|.Lists.spamassassin|.Projects.Spam"),
        (Role.HAM, ".Archive|.R&-D|.Sentences|.Hamburg|.&broken|.&AA-|.2024|.Binary"),
    ],
)
def test_folder_names(role, names):
    roles = {name: role_of(levels_of(name.split("/"))) for name in names.split("|")}
    assert roles == dict.fromkeys(roles, role)


def test_a_folders_name_cannot_drive_the_terminal(tmp_path):
    maildir(maildir(tmp_path / "ann") / ".&ABs-[2J\n", "x")
    assert any(r"\x1b[2J\n: 1 message" in line for line in read(tmp_path, "mailboxes").told)


def test_a_folder_with_no_mailbox_is_an_error(tmp_path):
    put(tmp_path / "1.eml", letter("x"))
    with pytest.raises(BaleenError, match="no Maildir or mbox"):
        read(tmp_path, "mailboxes")


@pytest.mark.parametrize(("kind", "path"), [("mailboxes", "store"), ("ham", "store/ann")])
def test_pipes_and_links_out_of_a_mailbox_are_named_and_not_read(tmp_path, kind, path):
    secret = maildir(tmp_path / "secret", "secret")
    ann = maildir(tmp_path / "store/ann", "own")
    (ann / "cur/1700000007.M1.host:2,S").symlink_to(next((secret / "cur").iterdir()))
    (ann / ".Borrowed").symlink_to(secret)
    (ann / ".Loop").symlink_to(ann)
    (ann / ".Half/new").mkdir(parents=True)
    (ann / ".Half/cur").symlink_to(secret / "cur")
    os.mkfifo(ann / "cur/1700000008.M1.host:2,S")
    found = read(tmp_path / path, kind)
    assert found.subjects == ["own"]
    assert sorted(name.removeprefix(f"{ann}/") for name in found.skipped) == [
        ".Borrowed",
        ".Half/cur",
        "cur/1700000007.M1.host:2,S",
        "cur/1700000008.M1.host:2,S",
    ]


def test_a_link_that_is_swapped_in_during_the_walk_is_not_followed(tmp_path):
    secret = maildir(tmp_path / "secret", "secret", "secret")
    ann = maildir(tmp_path / "ann", "first", "second")
    skipped = {}
    mails = read_path(ann, skipped.__setitem__)
    next(mails)
    (ann / "cur").rename(ann / "was")
    (ann / "cur").symlink_to(secret / "cur")
    assert (list(mails), len(skipped)) == ([], 1)


def test_a_folder_of_ones_own_links_is_followed_once(tmp_path):
    put(tmp_path / "corpus/a/1", letter("one"))
    (tmp_path / "corpus/a/again").symlink_to(tmp_path / "corpus/a")
    (tmp_path / "chosen").mkdir()
    (tmp_path / "chosen/a").symlink_to(tmp_path / "corpus/a")
    (tmp_path / "chosen/b").symlink_to(put(tmp_path / "corpus/2", letter("two")))
    (tmp_path / "chosen/zero").symlink_to("/dev/zero")
    found = read(tmp_path / "chosen")
    assert (found.subjects, found.reason) == (["one", "two"], "it is not a regular file")


@pytest.mark.skipif(os.geteuid() != 0, reason="making another user's link needs root")
def test_another_users_link_is_not_followed(tmp_path):
    link = put(tmp_path / "shared/1", letter("own")).with_name("2")
    link.symlink_to(put(tmp_path / "secret", letter("secret")))
    os.lchown(link, 12345, 12345)
    found = read(tmp_path / "shared")
    assert (found.subjects, list(found.skipped)) == (["own"], [str(link)])


def test_a_pipe_in_an_index_is_not_waited_on(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    assert read(put(tmp_path / "index", b"ham pipe"), "index").reason == "it is not a regular file"


def test_reading_changes_nothing(tmp_path):
    put(maildir(tmp_path / "ann", "one") / "new/1700000009.M1.host", letter("two"))
    put(tmp_path / "bob", mbox(letter("three", headers=READ)))
    paths = sorted(tmp_path.rglob("*"))
    for path in paths:
        os.utime(path, (1, 2))
    assert read(tmp_path, "mailboxes").subjects == ["three", "one"]
    assert len(read(tmp_path).mails) == 3
    assert {(path.stat().st_atime, path.stat().st_mtime) for path in paths} == {(1, 2)}
    assert sorted(tmp_path.rglob("*")) == paths
