"""Mail as other programs export it, and as other filters leave it."""

import base64
import gzip
import json

import pytest

from baleen_trainer.sources.mail import read_path, read_stream
from tests.sources.stores import ENVELOPE, EXPORTS, letter, mbox, put, read, tar, wrapped, zipped

TWO = [letter("one"), letter("two")]
RAW = letter("one", headers="Message-ID: <1@example.org>\n")
BANNER = b"Microsoft Mail Internet Headers Version 2.0\n"
BOM = b"\xef\xbb\xbf"


@pytest.mark.parametrize(
    "data",
    [
        wrapped(RAW),
        wrapped(RAW, "text/plain; x-spam-type=original"),
        wrapped(RAW, 'message/rfc822;\n X-Spam-Type="original"; name="message"'),
        wrapped(RAW, "message/rfc822", "From: ann@example.org\nMessage-Id: <1@example.org>\n"),
        wrapped(
            base64.encodebytes(RAW),
            "text/plain; x-spam-type=original\nContent-Transfer-Encoding: base64",
        ),
        wrapped(wrapped(RAW)),
        wrapped(RAW).replace(b"\n", b"\r\n"),
    ],
)
def test_a_wrapped_message_is_learned_as_it_arrived(tmp_path, data):
    put(tmp_path / "store/ann/.Junk/cur/1700000000.M1.host:2,", data)
    (tmp_path / "store/ann/cur").mkdir()
    assert read(tmp_path / "store", "mailboxes").raws == [RAW]
    assert read(put(tmp_path / "box", mbox(data, data)), "spam").raws == [RAW, RAW]
    put(tmp_path / "1", data)
    assert read(put(tmp_path / "index", b"ham 1"), "index").raws == [RAW]


def test_spamassassins_wrapper_is_taken_off_only_labelled_mail():
    path = EXPORTS / "spamassassin-report-safe-wrapper.eml"
    (raw,) = read(path, "spam").raws
    assert raw.startswith(b"Received: from out.example.net") and raw.endswith(b"with remove.\n")
    assert [mail.raw for mail in read_path(path, pytest.fail)] == [path.read_bytes()]


@pytest.mark.parametrize(
    "data",
    [
        wrapped(RAW, "message/rfc822", "From: ann@example.org\nMessage-Id: <2@example.org>\n"),
        wrapped(RAW, "message/rfc822", "From: MAILER-DAEMON\nMessage-Id: <1@example.org>\n"),
        wrapped(RAW, headers="X-Baleen-Id: 1\n"),
        wrapped(b"X-Baleen-Id: 2\n" + RAW, headers="X-Baleen-Id: 1\n"),
        wrapped(b"Not a message."),
    ],
)
def test_a_forward_and_a_wrapper_that_arrived_so_stay_whole(tmp_path, data):
    assert read(put(tmp_path / "1", data), "spam").raws == [data]


def takeout(*labels):
    return b"".join(
        b"From 17%d@xxx Tue Mar 05 10:00:00 +0000 2024\n%b\n"
        % (n, letter(n, headers=f"X-GM-THRID: {n}\nX-Gmail-Labels: {label}\n"))
        for n, label in enumerate(labels)
    )


@pytest.mark.parametrize("kind", ["mailboxes", "ham"])
def test_takeout_is_sorted_by_its_labels(tmp_path, kind):
    name = "Takeout/Mail/All mail Including Spam and Trash.mbox"
    path = put(tmp_path / name, (EXPORTS / "takeout-all-mail.mbox").read_bytes())
    for named in (path, tmp_path):
        assert [mail.spam for mail in read(named, kind).mails] == [False] * 6 + [True] * 6
    assert [mail.spam for mail in read(path, "spam").mails] == [True] * 6


@pytest.mark.parametrize(
    ("labels", "in_a_store", "as_ham"),
    [
        ("Archived,Opened,Category Updates", False, False),
        ("", False, False),
        ('Inbox,"Not, spam"', None, False),
        ("Inbox,Unread", None, False),
        ("Inbox,Opened,Bulk", None, False),
        ("Posteingang,Ungelesen", None, False),
        ("Category Promotions,\n Spam,Unread", True, True),
        ("=?UTF-8?B?6L+35oOR44Oh44O844OrLOacquiqrQ==?=", True, True),
        ("Спам,Непрочитанные", True, True),
        ("=?UTF-8?Q?Messages_envoy=C3=A9s,Ouvert?=", None, None),
        ("Inbox,Sent", None, None),
        ("Drafts", None, None),
        ("Papierkorb,Spam", None, None),
        ("Chat", None, None),
    ],
)
def test_gmails_labels(tmp_path, labels, in_a_store, as_ham):
    path = put(tmp_path / "all.mbox", takeout(labels, "Inbox,Opened"))
    assert read(path, "mailboxes").labels.get("0") is in_a_store
    assert read(path, "ham").labels.get("0") is as_ham


def test_mail_that_somebody_sorted_follows_the_option(tmp_path):
    assert read(put(tmp_path / "a.mbox", takeout("Inbox,Lures")), "spam").labels == {"0": True}
    assert read(put(tmp_path / "b.mbox", takeout("Spam")), "ham").labels == {"0": False}
    raws = [letter(label, headers=f"X-Gmail-Labels: {label}\n") for label in ("Inbox", "Spam")]
    for number, raw in enumerate(raws):
        put(tmp_path / f"wanted/{number}.eml", raw)
    put(tmp_path / "wanted/box", mbox(*raws))
    assert [mail.spam for mail in read(tmp_path / "wanted").mails] == [False] * 4


def test_a_takeout_given_to_both_options_counts_once(baleen, site_model):
    path = EXPORTS / "takeout-all-mail.mbox"
    result = baleen("evaluate", "--model", site_model, "--ham", path, "--spam", path, "--json")
    assert (json.loads(result.out)["ham"], json.loads(result.out)["spam"]) == (6, 6)


def test_protons_export_is_sorted_by_the_files_beside_the_mail(tmp_path):
    found = read(EXPORTS / "proton-export")
    assert (len(found.mails), found.skipped) == (3, {})
    for name, label in {"inbox": "0", "spam": "4", "sent": "7", "trash": "3"}.items():
        put(tmp_path / f"{name}.eml", letter(name))
        metadata = json.dumps({"Payload": {"LabelIDs": ["5", label]}})
        put(tmp_path / f"{name}.metadata.json", metadata.encode())
    assert read(tmp_path).labels == {"inbox": False, "spam": True}
    members = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert read(put(tmp_path / "a.zip", zipped(members))).labels == {"inbox": False, "spam": True}
    assert "unpack" in str(read(put(tmp_path / "a.tar", tar(members))).skipped)


@pytest.mark.parametrize("junk", ["Junk Email/1.eml", "Junk.mbox/mbox", "Trash"])
def test_junk_and_trash_inside_an_export_are_not_taken_as_ham(tmp_path, junk):
    members = {"Inbox/1.eml": letter("wanted"), junk: mbox(letter("junk"), letter("more"))}
    for name, data in members.items():
        put(tmp_path / "export" / name, data)
    for path in (tmp_path / "export", put(tmp_path / "export.zip", zipped(members))):
        assert read(path).labels == {"wanted": False}


def test_what_lies_beside_exported_mail_is_no_mail(tmp_path):
    beside = ["1.meta", "1.eml.json", "list.csv", "index.html", "export.log", "1.xml", "MD5SUMS"]
    members = dict.fromkeys(beside, b"Some text.\n") | {"1.eml": RAW}
    assert read(put(tmp_path / "export.zip", zipped(members))).raws == [RAW]
    for name, data in (members | {"1-attached.txt": b"Hello\n", "2.txt": RAW}).items():
        put(tmp_path / "export" / name, data)
    put(tmp_path / "export/z/new/1700000000.M1P2.host.db", RAW)
    found = read(tmp_path / "export")
    assert (found.raws, list(found.skipped)) == ([RAW] * 3, [f"{tmp_path}/export/1-attached.txt"])


@pytest.mark.parametrize("line", [b"From ", b"From", b"From nobody", b"From - 5. Mrz 2024"])
@pytest.mark.parametrize("end", [b"\n", b"\r\n"])
def test_any_from_line_that_opens_an_mbox_separates_its_messages(tmp_path, line, end):
    raws = [letter("prose", "\nFrom now on we meet at ten.\nAgenda: none\n"), *TWO]
    data = b"".join(line + b"\n" + raw + b"\n" for raw in raws).replace(b"\n", end)
    assert read(put(tmp_path / "box", data)).raws == [raw.replace(b"\n", end) for raw in raws]


def test_the_samples():
    assert len(read(EXPORTS / "mbox-bare-from.mbox").mails) == 3
    for name in ("eml-microsoft-banner.eml", "from-line-and-control-byte.eml"):
        assert read(EXPORTS / name).raws == [(EXPORTS / name).read_bytes().partition(b"\n")[2]]


@pytest.mark.parametrize(
    "stray",
    [
        BANNER,
        BOM + BANNER + b"\n",
        BOM + BOM,
        b"\r\n \n" + BOM,
        b"  ",
        b"\x00\x1a",
        b"+OK 120 octets\r\n",
        b"* 1 FETCH (BODY[] {120}\r\n",
        b"Exported: 5 March\n\nOriginal message\n----------------\n",
        b">" + ENVELOPE,
        ENVELOPE + BANNER,
        BANNER + ENVELOPE,
        ENVELOPE + b"\n",
    ],
)
def test_stray_lines_before_the_header_change_nothing(tmp_path, stray):
    raw = RAW + b"\x01"
    for name in ("1.eml", "1.txt", "cur/1700000000.M1.host:2,S"):
        assert read(put(tmp_path / name, stray + raw)).raws == [raw]
    assert [mail.raw for mail in read_stream(gzip.compress(stray + raw), "-", pytest.fail)] == [raw]
    (listed,) = read(put(tmp_path / "index", b"ham 1.eml"), "index").raws
    assert listed.removeprefix(ENVELOPE) == raw


@pytest.mark.parametrize("stray", [BANNER, BOM])
def test_stray_lines_in_an_mbox_change_nothing(tmp_path, stray):
    assert read(put(tmp_path / "box", stray + mbox(*(stray + raw for raw in TWO)))).raws == TWO


def test_a_header_that_a_message_quotes_is_not_its_own(tmp_path):
    raw = b"Subject: see below\n\n" + RAW
    assert read(put(tmp_path / "1", raw)).raws == [raw]


def test_a_copy_does_not_change_when_mail_arrived(tmp_path):
    arrived = "Received: from a (a [192.0.2.1]) by mx; 1 Jan 2020 00:00:00 +0000\n"
    forged = "Received: from b by c with POP3; 1 Jan 2002 00:00:00 +0000\n"
    forged += "Received: by b; 1 Jan 2001 00:00:00 +0000\nDate: 1 Jan 2001 00:00:00 +0000\n"
    fetched = "Received: from localhost ([127.0.0.1]) by new; 1 Jan 2023 00:00:00 +0000\n"
    fetched += "Received: from mx [192.0.2.9] by new with IMAP; 1 Jan 2023 00:00:00 +0000\n"
    headers = [arrived + forged, fetched + arrived, "Date: 1 Jan 2020 00:00:00 +0000\n"]
    raws = [letter("x", headers=each) for each in headers]
    for number, raw in enumerate(raws):
        put(tmp_path / f"a/cur/170000000{number}.M1.host:2,S", raw)
    put(tmp_path / "box", mbox(*raws))
    assert [mail.arrival for mail in read(tmp_path).mails] == [1577836800] * 6
