"""A private Dovecot with the shipped Sieve rules, LMTP, and IMAP and POP3 on loopback ports.

It needs root. Every name is an account, with any password. Its mail user owns only the mail store.
Mail that a Sieve script sends goes no further than `sent`.
"""

import contextlib
import imaplib
import os
import poplib
import shutil
import signal
import smtplib
import socket
import subprocess
from collections.abc import Iterable
from pathlib import Path

from rigs import ServerError, packages
from rigs.server import LOOPBACK, PATIENCE, Server, accepts, free_port

SHIPPED = Path(__file__).parent.parent / "conf" / "dovecot"
MAIL_USER = 65534
SETTINGS = """\
base_dir = {directory}/run
state_dir = {directory}/state
log_path = {directory}/log
protocols = imap pop3 lmtp
ssl = no
default_internal_user = daemon
default_internal_group = daemon
default_login_user = bin
mail_location = maildir:~/Maildir
mail_fsync = never
postmaster_address = postmaster@example.test
sendmail_path = {directory}/sendmail
passdb {{
  driver = static
  args = nopassword=y
}}
userdb {{
  driver = static
  args = uid={uid} gid={uid} home={directory}/mail/%n allow_all_users=yes
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    address = {address}
    port = {port}
  }}
}}
service pop3-login {{
  chroot =
  inet_listener pop3 {{
    address = {address}
    port = {pop3_port}
  }}
  inet_listener pop3s {{
    port = 0
  }}
}}
service lmtp {{
  unix_listener {directory}/lmtp {{
    mode = 0666
  }}
}}
namespace inbox {{
  inbox = yes
  mailbox Trash {{
    auto = create
  }}
  mailbox Wheelie {{
    auto = create
    special_use = \\Trash
  }}
}}
!include {directory}/baleen.conf
"""


class Dovecot(Server):
    """Moves into and out of Junk are reported to the Baleen whose state is in `state_dir`.

    `conf` stands in for conf/dovecot.
    """

    def __init__(self, state_dir: Path, conf: Path = SHIPPED) -> None:
        self.tree = packages.find("dovecot", root=True)
        self.state_dir = state_dir
        self.conf = conf
        self.port = free_port()
        self.pop3_port = free_port()

    def __exit__(self, *exception: object) -> None:
        """Kill it, since an orderly stop takes a second and its files are about to go."""
        for process in self.processes:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        super().__exit__(*exception)

    @property
    def store(self) -> Path:
        return self.directory / "mail"

    @property
    def lmtp_socket(self) -> Path:
        return self.directory / "lmtp"

    def deliver(self, raw: bytes, recipient: str, sender: str = "") -> None:
        with smtplib.LMTP(str(self.lmtp_socket), local_hostname="mx.example.test") as session:
            session.sendmail(sender, [recipient], b"\r\n".join(raw.splitlines()) + b"\r\n")

    def client(self, user: str) -> imaplib.IMAP4:
        client = imaplib.IMAP4(LOOPBACK, self.port, timeout=PATIENCE)
        client.login(user, "any")
        return client

    def download(self, user: str) -> list[bytes]:
        """All the mail that POP3 offers. It stays on the server."""
        client = poplib.POP3(LOOPBACK, self.pop3_port, timeout=PATIENCE)
        client.user(user)
        client.pass_("any")
        mail = [b"\n".join(client.retr(number + 1)[1]) for number in range(client.stat()[0])]
        client.quit()
        return mail

    def give_rules(self, user: str, script: str, path: str = ".dovecot.sieve") -> None:
        """Write a Sieve script into a user's home."""
        file = self.store / user.partition("@")[0] / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(script)
        for made in (file, *file.parents[: path.count("/") + 1]):
            os.chown(made, MAIL_USER, MAIL_USER)

    def sent(self) -> bytes:
        """All that Sieve scripts have forwarded or answered."""
        return (self.directory / "sent").read_bytes()

    def count(self, user: str, folder: str) -> int:
        with self.client(user) as client:
            return int(client.select(folder, readonly=True)[1][0] or 0)

    def move(self, user: str, source: str, target: str) -> None:
        """Move all of one folder's mail to another, which is created if need be."""
        with self.client(user) as client:
            client.create(target)
            client.select(source)
            status, text = client.uid("MOVE", "1:*", target)
            if status != "OK":
                raise ServerError(f"MOVE failed: {text}\n{self.log()}")

    def upload(self, user: str, folder: str, messages: Iterable[bytes]) -> None:
        """APPEND messages to a folder, which is created if need be."""
        with self.client(user) as client:
            client.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client.create(folder)
            for raw in messages:
                status, text = client.append(folder, "", "", raw)
                if status != "OK":
                    raise ServerError(f"APPEND failed: {text}\n{self.log()}")

    def _start(self) -> None:
        self.store.mkdir()
        os.chown(self.store, MAIL_USER, MAIL_USER)
        (self.directory / "sent").touch()
        os.chown(self.directory / "sent", MAIL_USER, MAIL_USER)
        (self.directory / "sendmail").write_text(f"#!/bin/sh\nexec cat >>{self.directory}/sent\n")
        (self.directory / "sendmail").chmod(0o755)
        scripts = shutil.copytree(self.conf / "baleen", self.directory / "sieve")
        self._relocate(self.conf / "baleen-2.3.conf", self.directory / "baleen.conf")
        for program in scripts.glob("baleen-*"):
            self._relocate(program, program)
        config = self.directory / "dovecot.conf"
        config.write_text(
            SETTINGS.format(
                directory=self.directory,
                address=LOOPBACK,
                port=self.port,
                pop3_port=self.pop3_port,
                uid=MAIL_USER,
            )
        )
        environment = self.tree.environment()
        compile_scripts = self.tree.overlaid("sievec", "-c", config, scripts)
        subprocess.run(compile_scripts, env=environment, check=True)
        self.restart()

    def restart(self) -> None:
        """Stop the server if it runs, and start it on the same mail and ports."""
        self.stop()
        config = self.directory / "dovecot.conf"
        self.spawn(self.tree.overlaid("dovecot", "-F", "-c", config), self.tree.environment())
        self.wait_for(lambda: accepts(self.port), "it listened")

    def _relocate(self, shipped: Path, copy: Path) -> None:
        text = shipped.read_text().replace("/etc/dovecot/baleen", f"{self.directory}/sieve")
        copy.write_text(text.replace("/var/lib/baleen", str(self.state_dir)))
