"""Single files: messages, mboxes, archives and indexes."""

import bz2
import gzip
import lzma
import subprocess
import sys
import tarfile
import zipfile

import lz4.block
import pytest

from baleen_core.errors import BaleenError
from baleen_trainer.sources import streams
from baleen_trainer.sources.mail import read_stream
from tests.sources.stores import ENVELOPE, letter, mbox, put, read, tar, zipped

TWO = [letter("one"), letter("two")]


def dovecot_lz4(data):
    chunks = [
        lz4.block.compress(data[n : n + 40], store_size=False) for n in range(0, len(data), 40)
    ]
    framed = b"".join(len(chunk).to_bytes(4) + chunk for chunk in chunks)
    return streams.DOVECOT_LZ4 + (40).to_bytes(4) + framed


@pytest.mark.parametrize(
    "pack", [bytes, gzip.compress, bz2.compress, lzma.compress, streams.zstd.compress, dovecot_lz4]
)
def test_an_mbox_is_read_under_any_compression_and_name(tmp_path, pack):
    found = read(put(tmp_path / "saved", pack(mbox(*TWO))))
    assert found.raws == TWO
    assert [mail.source for mail in found.mails] == [f"{tmp_path}/saved#{n}" for n in (1, 2)]


@pytest.mark.parametrize(
    "envelope",
    [
        b"From - Tue Mar 05 10:00:00 2024\n",
        b"From 1793@xxx Tue Mar 05 10:00:00 +0000 2024\n",
        b"From ann at example.org  Tue Mar  5 10:00:00 2024\n",
        b"From  Tue Mar  5 10:00 2024\n",
        b"From ann@example.org Tue, 5 Mar 2024 10:00:00 +0000\n",
        b"From ann@example.org\n",
        b"From MAILER-DAEMON\r\n",
    ],
)
def test_envelope_lines_of_other_programs_separate_messages(tmp_path, envelope):
    assert read(put(tmp_path / "box", b"".join(envelope + raw + b"\n" for raw in TWO))).raws == TWO


def test_an_mbox_from_an_old_macintosh_is_read(tmp_path):
    raws = [letter("long", "A line.\n" * 1000), *TWO]
    assert read(put(tmp_path / "box", mbox(*raws).replace(b"\n", b"\r"))).raws == raws


def test_an_mbox_from_windows_is_read(tmp_path):
    data = b"\xef\xbb\xbf\r\n" + mbox(*TWO).replace(b"\n", b"\r\n")
    assert read(put(tmp_path / "box", data)).raws == [raw.replace(b"\n", b"\r\n") for raw in TWO]


@pytest.mark.parametrize(
    "body",
    [
        "Hello.\n\nFrom now on we meet at 10:00.\nAgenda: none\n\n>From the top\n",
        "Quoting:\n\nFrom bob@example.org Tue Mar  5 10:00:00 2024\nand so on.\n",
        "A patch:\n\nFrom 0a1b2c Mon Sep 17 00:00:00 2001\nFrom: Bob <bob@example.org>\n",
    ],
)
def test_a_message_with_a_from_line_is_not_cut_at_from_in_its_body(tmp_path, body):
    found = read(put(tmp_path / "message", ENVELOPE + letter("one", body)))
    assert [(mail.source, mail.raw) for mail in found.mails] == [
        (f"{tmp_path}/message", letter("one", body))
    ]


def test_an_mbox_is_unescaped_and_loses_its_folder_state(tmp_path):
    state = letter("DON'T DELETE THIS MESSAGE -- FOLDER INTERNAL DATA")
    box = put(tmp_path / "box", mbox(state, letter("one", ">From me\n>>From you\n")))
    assert read(box).raws == [letter("one", "From me\n>From you\n")]


@pytest.mark.parametrize(
    "raw",
    [b"Subject: meter 12\nno blank line\n", b"No headers at all.\n", b"From the desk of\nMr X\n"],
)
def test_text_without_a_full_header_is_a_message(tmp_path, raw):
    put(tmp_path / "1.txt", raw)
    assert read(tmp_path).raws == [raw]


def test_apple_mail_loses_its_length_and_property_list(tmp_path):
    data = b"%d   \n%b<?xml version='1.0'?>" % (len(TWO[0]), TWO[0])
    assert read(put(tmp_path / "1.emlx", data)).raws == TWO[:1]


def test_arrival_comes_from_the_store_then_received_then_date(tmp_path):
    date = "Date: Fri, 1 Mar 2024 00:00:00 +0100\n"
    received = "Received: from a\n\tby b; Sat, 2 Mar 2024 00:00:00 +0000\n"
    put(tmp_path / "a/cur/1700000000.M1.host:2,S", letter("x", headers=received + date))
    put(tmp_path / "b/1", ENVELOPE + letter("x", headers=received + date))
    put(tmp_path / "b/2", letter("x", headers=received + date))
    put(tmp_path / "b/3", letter("x", headers=date))
    put(tmp_path / "b/4", letter("x", headers="Date: 1 Jan 2999 00:00:00 +0000\n"))
    put(tmp_path / "b/10", letter("x", date))
    arrivals = [mail.arrival for mail in read(tmp_path).mails]
    assert arrivals == [1700000000, 1709632800, 1709337600, 1709247600, None, None]


@pytest.mark.parametrize("archive", [tar, zipped, lambda members: gzip.compress(tar(members))])
def test_archives_give_their_mail_and_nothing_else(tmp_path, archive):
    members = {
        "../../outside.eml": letter("one"),
        "mail/2024.mbox.gz": gzip.compress(mbox(letter("two"), letter("three"))),
        "mail/inner.zip": zipped({"four.eml": letter("four")}),
        "Maildir/cur/1700000000.M1.host:2,S": letter("five"),
        "Maildir/tmp/1700000001.M1.host": letter("half delivered"),
        "Maildir/.Junk/cur/1700000002.M1.host:2,": letter("junk"),
        "Maildir/dovecot-uidlist": b"3 V1 N2\n",
        "__MACOSX/mail/one.eml": b"resource fork",
        "mail/.DS_Store": b"Bud1",
        "mail/logo.png": b"\x89PNG\r\n\x1a\n\x00\x00",
    }
    found = read(put(tmp_path / "a/b/archive", archive(members)))
    assert found.subjects == ["one", "two", "three", "four", "five"]
    assert found.mails[2].source == f"{tmp_path}/a/b/archive#mail/2024.mbox.gz#2"
    assert found.skipped == {f"{tmp_path}/a/b/archive#mail/logo.png": "it is binary data, not mail"}
    assert not (tmp_path / "outside.eml").exists()


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"!BDN\x00", "readpst"),
        (letter("x").decode().encode("utf-16"), "UTF-16"),
        (gzip.compress(mbox(*TWO), mtime=0)[:-12], "damaged or cut short"),
        (zipped({"1": letter("x")})[:-30], "damaged or cut short"),
        (zipped({"1": letter("x")}, zipfile.ZIP_BZIP2), "unpack the archive first"),
        (streams.DOVECOT_LZ4 + b"\xff" * 12, "larger than Dovecot writes"),
    ],
)
def test_an_unreadable_file_is_named_and_the_rest_is_read(tmp_path, data, cause):
    put(tmp_path / "1", data)
    put(tmp_path / "2", letter("good"))
    found = read(tmp_path)
    assert found.subjects == ["good"]
    assert cause in found.reason


def test_a_tar_that_is_damaged_halfway_says_so(tmp_path):
    data = tar({f"{number}.eml": letter("x") for number in range(30)})
    found = read(put(tmp_path / "mail.tar", data.replace(b"3.eml", b"?.eml")))
    assert (len(found.mails), found.reason) == (3, "it is damaged, so only its start was read")


def endless_tar():
    member = tarfile.TarInfo(".hidden")
    member.size = 1 << 60
    return member.tobuf(tarfile.GNU_FORMAT)


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(streams, "MAX_FILE_BYTES", streams.MIB)
    monkeypatch.setattr(streams, "FREE_EXPANSION_BYTES", 4 * streams.MIB)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (lambda: gzip.compress(letter("x", "a" * 3_000_000)), "larger than 1 MiB"),
        (
            lambda: streams.zstd.compress(mbox(letter("x", "abc\n" * 3_000_000))),
            "200 times its size",
        ),
        (endless_tar, "200 times its size"),
        (lambda: lzma.compress(b"From -\n\n" * 100_000), "200 times its size"),
        (lambda: lzma.compress(tar({f"{n}/.x": b"" for n in range(5000)})), "200 times its size"),
    ],
)
def test_a_bomb_stops_at_a_stated_limit(tmp_path, small_limits, data, cause):
    assert cause in read(put(tmp_path / "bomb", data())).reason


def test_nesting_stops_at_a_stated_limit(tmp_path):
    data = letter("x")
    for _ in range(6):
        data = zipped({"inner": data})
    assert "5 layers" in read(put(tmp_path / "nested", data)).reason


def test_a_huge_message_does_not_cost_an_mbox_its_others(tmp_path, small_limits):
    found = read(put(tmp_path / "box", mbox(TWO[0], letter("huge", "a\n" * 900_000), TWO[1])))
    assert found.raws == TWO
    assert list(found.skipped) == [f"{tmp_path}/box#2"]


def test_standard_input_may_be_a_message_or_a_mailbox():
    assert [mail.source for mail in read_stream(TWO[0], "-", pytest.fail)] == ["-"]
    assert [mail.raw for mail in read_stream(mbox(*TWO), "-", pytest.fail)] == TWO


def test_an_index_entry_is_one_message_in_its_place(tmp_path):
    put(tmp_path / "data/b c", mbox(*TWO))
    put(tmp_path / "data/a", b"")
    put(tmp_path / "data/z.gz", gzip.compress(TWO[0]))
    lines = "\ufeffspam ../data/b c\r\n\r\n# note\nHam\t../data/a \nham gone\nham ../data/z.gz"
    found = read(put(tmp_path / "full/index", lines.encode()), "index")
    assert [(mail.raw, mail.spam, mail.arrival) for mail in found.mails] == [
        (mbox(*TWO), True, None),
        (b"", False, None),
        (TWO[0], False, None),
    ]
    assert found.skipped == {f"{tmp_path}/full/gone": "No such file or directory"}


def test_a_line_that_is_no_entry_stops_the_index(tmp_path):
    with pytest.raises(BaleenError, match=r"line 2: .* found 'spma b'"):
        read(put(tmp_path / "index", b"ham a\nspma b\n"), "index")


@pytest.mark.parametrize("kind", ["ham", "spam", "mailboxes", "index"])
def test_a_missing_path_is_an_error(tmp_path, kind):
    with pytest.raises(BaleenError, match="nowhere: No such file"):
        read(tmp_path / "nowhere", kind)


def test_the_readers_do_not_load_numpy():
    code = "import sys, baleen_trainer.sources.mail; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
