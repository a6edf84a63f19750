"""Stores that a real Dovecot wrote, and the export that we advise for those we can't read."""

import os
import re
import shlex
import subprocess
from email.utils import formatdate

import pytest

from baleen_core.errors import BaleenError
from rigs.dovecot import Dovecot
from tests.sources.stores import letter, read

RAW = letter("saved", "".join(f"Line {number}.\n" for number in range(20_000)))


@pytest.fixture
def dovecot(tmp_path):
    with Dovecot(tmp_path) as server:
        yield server


def doveadm(server, settings, *arguments, data=b""):
    config = server.directory / "doveadm.conf"
    config.write_text(f"!include dovecot.conf\n{settings}\n")
    command = server.tree.overlaid("doveadm", "-c", config, *arguments)
    subprocess.run(command, input=data, env=server.tree.environment(), check=True)


def save_as_junk(server, settings, user, folder="Junk"):
    settings += f'\nnamespace inbox {{\n mailbox "{folder}" {{\n auto = create\n }}\n}}'
    doveadm(server, settings, "save", "-u", user, "-m", folder, data=RAW)


def test_every_compression_and_a_translated_name(dovecot):
    methods = ["gz", "bz2", "lz4", "zstd"]
    for method in methods:
        settings = f"mail_plugins = zlib\nplugin {{\n zlib_save = {method}\n}}"
        save_as_junk(dovecot, settings, method, "Courrier indésirable")
    stored = list(dovecot.store.glob("*/Maildir/.Courrier ind&AOk-sirable/*/*.M*"))
    assert len({path.read_bytes()[:2] for path in stored} - {b"Fr"}) == len(methods)
    found = read(dovecot.store, "mailboxes")
    assert [(mail.raw, mail.spam) for mail in found.mails] == [(RAW, True)] * len(methods)
    assert found.skipped == {}


def encrypting(server):
    private, public = server.directory / "private.pem", server.directory / "public.pem"
    subprocess.run(
        ["openssl", "genpkey", "-quiet", "-algorithm", "RSA", "-out", private], check=True
    )
    subprocess.run(["openssl", "pkey", "-in", private, "-pubout", "-out", public], check=True)
    return f"""mail_plugins = mail_crypt
plugin {{
 mail_crypt_global_private_key = <{private}
 mail_crypt_global_public_key = <{public}
 mail_crypt_save_version = 2
}}"""


@pytest.mark.parametrize("store", ["mdbox", "sdbox", "encrypted"])
def test_the_advised_export_makes_a_store_readable(dovecot, store):
    settings = encrypting(dovecot) if store == "encrypted" else f"mail_location = {store}:~/{store}"
    save_as_junk(dovecot, settings, "ann")
    for kind in ("spam", "mailboxes"):
        with pytest.raises(BaleenError, match=store) as refusal:
            read(dovecot.store, kind)
    advice = re.search(r"`doveadm (.*?)`", str(refusal.value))[1]
    export = dovecot.store / "export"
    doveadm(
        dovecot, settings, *advice.replace("USER", "ann").replace("/EXPORT", str(export)).split()
    )
    assert [(mail.raw, mail.spam) for mail in read(export, "mailboxes").mails] == [(RAW, True)]


@pytest.mark.parametrize("header", ["Received: from a ([192.0.2.1]) by b; {}\n", ""])
def test_a_migrated_and_exported_store_keeps_its_times(dovecot, header):
    times = [1_600_000_000, 1_400_000_000, 1_500_000_000]
    with dovecot.client("ann") as client:
        for time in times:
            headers = header.format(formatdate(time)) + "Date: 1 Jan 2001 00:00:00 +0000\n"
            client.append("INBOX", r"\Seen", None if header else time, letter(time, "", headers))
    export = dovecot.store / "export"
    doveadm(dovecot, "", "backup", "-u", "ann", f"maildir:{export}/ann")
    for store in (dovecot.store / "ann", export):
        found = read(store, "mailboxes")
        assert sorted(found.subjects) == sorted(map(str, times))
        assert [mail.arrival for mail in found.mails] == list(map(int, found.subjects))


def test_folders_are_known_by_their_special_use(dovecot, tmp_path, monkeypatch):
    flags = {"Müll und Co": r"\Junk", "Old.Out": r"\Archive \Sent", "Keep": r"\Archive"}
    settings = "".join(
        f'namespace inbox {{\n mailbox "{name}" {{\n auto = create\n special_use = {flag}\n}}\n}}\n'
        for name, flag in flags.items()
    )
    for name in (*flags, "Wheelie"):
        doveadm(dovecot, settings, "save", "-u", "ann", "-m", name, data=letter(name))
        doveadm(dovecot, settings, "flags", "add", "-u", "ann", r"\Seen", "mailbox", name)
    command = dovecot.tree.overlaid("doveconf", "-c", dovecot.directory / "doveadm.conf")
    variables = [f"{key}={dovecot.tree.environment()[key]}" for key in ("PATH", "LD_LIBRARY_PATH")]
    (tmp_path / "doveconf").write_text(f'#!/bin/sh\nenv {shlex.join(variables + command)} "$@"\n')
    (tmp_path / "doveconf").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert read(dovecot.store, "mailboxes").labels == {"Müll und Co": True, "Keep": False}
    assert read(dovecot.store, "ham").labels == {"Old.Out": False, "Keep": False}
