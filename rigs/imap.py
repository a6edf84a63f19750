"""A private Dovecot as a gateway finds it: over TLS, with passwords, and without Baleen's hook.

Every name is an account with the password PASSWORD. MASTER opens them all with MASTER_PASSWORD, and
TOKEN does so by XOAUTH2. Flagged mail is filed in Junk, except for users named `norule...`.
Users named `gone...` can't log in.
"""

import contextlib
import imaplib
import os
import re
import socket
import subprocess
import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self

from rigs.dovecot import MAIL_USER, Dovecot
from rigs.server import LOOPBACK, PATIENCE, free_port

PASSWORD = 'pässword "of" ann'
MASTER, MASTER_PASSWORD = "master", "the-master-password"
TOKEN = "a-bearer-token"
JUNK_RULE = """\
require ["fileinto", "envelope"];
if allof (header :is ["X-Spam-Flag", "X-Spam"] "YES", not envelope :matches "to" "norule*") {
  fileinto "Junk";
}
"""
SETTINGS = """\
protocols = imap lmtp
ssl = {ssl}
ssl_cert = <{directory}/server.pem
ssl_key = <{directory}/server.key
auth_mechanisms = plain xoauth2
auth_failure_delay = 0
auth_master_user_separator = *
login_greeting = {greeting}
imap_logout_format = bodies=%{{fetch_body_count}}
passdb {{
  driver = passwd-file
  master = yes
  args = {directory}/masters
  result_success = continue
}}
passdb {{
  driver = static
  deny = yes
  username_filter = gone*
  args = nopassword=y
}}
passdb {{
  driver = passwd-file
  mechanisms = plain
  args = username_format=all {directory}/users
}}
passdb {{
  driver = passwd-file
  mechanisms = xoauth2
  args = username_format=all {directory}/tokens
}}
service anvil {{
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  inet_listener imaps {{
    address = {address}
    port = {tls_port}
    ssl = yes
  }}
}}
namespace inbox {{
  mailbox Junk {{
    auto = create
    special_use = \\Junk
  }}
  mailbox Rubbish {{
    special_use = \\Junk
  }}
}}
namespace {{
  type = public
  prefix = Public.
  separator = .
  location = maildir:{directory}/mail/.public
  list = children
}}
protocol lmtp {{
  mail_plugins = sieve
}}
plugin {{
  sieve_before = file:{directory}/mail/.junk.sieve
}}
"""


class ImapServer(Dovecot):
    """`greeting` may be Exchange's. Without `tls` it offers no STARTTLS either."""

    def __init__(self, *, tls: bool = True, greeting: str = "Dovecot ready.") -> None:
        super().__init__(Path("/nonexistent"))
        self.tls_port = free_port()
        self._tls, self._greeting = tls, greeting

    @property
    def ca_file(self) -> Path:
        return self.directory / "server.pem"

    @property
    def password_file(self) -> Path:
        return self.directory / "password"

    @property
    def master_file(self) -> Path:
        return self.directory / "master-password"

    def url(self, user: str, port: int | None = None) -> str:
        return f"imaps://{user}@{LOOPBACK}:{port or self.tls_port}"

    @property
    def options(self) -> list[str]:
        """What a command needs to log in as any user."""
        return ["--password-file", str(self.password_file), "--ca-file", str(self.ca_file)]

    def client(self, user: str) -> imaplib.IMAP4:
        client = imaplib.IMAP4(LOOPBACK, self.port, timeout=PATIENCE)
        client.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.authenticate("PLAIN", lambda _: f"\0{user}\0{PASSWORD}".encode())
        return client

    def maildir(self, user: str, folder: str = "INBOX") -> Path:
        top = self.store / user.partition("@")[0] / "Maildir"
        return top if folder == "INBOX" else top / f".{folder}"

    def put(self, user: str, folder: str, mail: Iterable[tuple[bytes, int, str]]) -> None:
        """Write messages straight into a Maildir, each with its time and its flags."""
        top, path = self.maildir(user), self.maildir(user, folder)
        parts = [base / part for base in (top, path) for part in ("cur", "new", "tmp")]
        for made in (top.parent, top, path, *parts):
            made.mkdir(exist_ok=True)
            os.chown(made, MAIL_USER, MAIL_USER)
        start = len(list((path / "cur").iterdir()))
        for number, (raw, moment, flags) in enumerate(mail, start):
            file = path / "cur" / f"{moment}.M{number}P1.rig:2,{flags}"
            file.write_bytes(raw)
            os.utime(file, (moment, moment))

    def renumber(self, user: str, folder: str) -> None:
        """Give a folder another UIDVALIDITY, and its messages other UIDs, as a restore does."""
        path = self.maildir(user, folder)
        heading, *lines = (path / "dovecot-uidlist").read_text().splitlines()
        validity = int(re.findall(r" V(\d+)", heading)[0]) + 1000
        names = [line.partition(" ")[2] for line in reversed(lines)]
        lines = [f"{uid} {name}" for uid, name in enumerate(names, start=1)]
        heading = f"3 V{validity} N{len(names) + 1}"
        (path / "dovecot-uidlist").write_text("\n".join([heading, *lines, ""]))
        for index in (*path.glob("dovecot.index*"), *self.maildir(user).glob("dovecot.list.*")):
            index.unlink()

    def bodies_fetched(self, user: str) -> int:
        """How many whole messages the server has given out to this user's sessions."""

        def counts() -> list[str]:
            return re.findall(rf"imap\({re.escape(user)}\).* bodies=(\d+)", self.log())

        self.wait_for(lambda: len(counts()) >= self.log().count(f"Login: user=<{user}>"), "logout")
        return sum(map(int, counts()))

    def spawn(
        self, command: Sequence[str | Path], environment: Mapping[str, str] | None = None
    ) -> subprocess.Popen[bytes]:
        """Start Dovecot, with our settings in place of the hook and of the open door."""
        directory, config = self.directory, self.directory / "dovecot.conf"
        config.write_text(re.sub(r"passdb \{.*?\}\n", "", config.read_text(), flags=re.DOTALL))
        (directory / "baleen.conf").write_text(
            SETTINGS.format(
                directory=directory,
                address=LOOPBACK,
                tls_port=self.tls_port if self._tls else 0,
                ssl="yes" if self._tls else "no",
                greeting=self._greeting,
            )
        )
        (directory / "users").write_text(f"all:{{PLAIN}}{PASSWORD}\n")
        (directory / "tokens").write_text(f"all:{{PLAIN}}{TOKEN}\n")
        (directory / "masters").write_text(f"{MASTER}:{{PLAIN}}{MASTER_PASSWORD}\n")
        (self.store / ".junk.sieve").write_text(JUNK_RULE)
        for file, secret in ((self.password_file, PASSWORD), (self.master_file, MASTER_PASSWORD)):
            file.touch(0o600)
            file.write_text(f"{secret}\n")
        make_certificate(self.ca_file, directory / "server.key")
        return super().spawn(command, environment)


def make_certificate(certificate: Path, key: Path) -> None:
    """A self-signed one for 127.0.0.1, and so not for `localhost`."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650"
    names = ["-subj", "/CN=rig", "-addext", f"subjectAltName=IP:{LOOPBACK}"]
    files = ["-out", str(certificate), "-keyout", str(key)]
    subprocess.run([*command.split(), *names, *files], check=True, capture_output=True)


class Relay:
    """A loopback port that leads to the server's, and cuts connections.

    Each connection takes the next of `allowances`, and is cut once the server has sent it that many
    bytes. With none left, connections are not cut.
    """

    def __init__(self, target: int) -> None:
        self.allowances: list[int] = []
        self._target = target
        self._listener = socket.create_server((LOOPBACK, 0))
        self.port: int = self._listener.getsockname()[1]

    def __enter__(self) -> Self:
        threading.Thread(target=self._serve, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _serve(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                server = socket.create_connection((LOOPBACK, self._target))
                allowance = self.allowances.pop(0) if self.allowances else None
                for arguments in ((client, server, None), (server, client, allowance)):
                    threading.Thread(target=_pass_on, args=arguments, daemon=True).start()


def _pass_on(source: socket.socket, target: socket.socket, allowance: int | None) -> None:
    with source, contextlib.suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while allowance != 0 and (data := source.recv(min(allowance or 1 << 16, 1 << 16))):
            target.sendall(data)
            allowance = allowance and allowance - len(data)
        target.shutdown(socket.SHUT_RDWR)
