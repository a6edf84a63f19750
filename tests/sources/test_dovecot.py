"""Stores that a real Dovecot wrote, and the export that we advise for those we can't read."""

import re
import subprocess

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
