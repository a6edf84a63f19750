"""A private Postfix on a loopback port. It needs root.

It has no SMTP client and looks nothing up in DNS, so nothing can leave the machine: mail for
other domains is discarded.
"""

import json
import os
import shutil
import smtplib
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rigs import packages
from rigs.mta import DOMAIN, HELO, HOSTNAME, MAIL_OWNER, RECIPIENT, SENDER, Mta, Reply, transact
from rigs.server import LOOPBACK, accepts, free_port

# The package is not installed, so its accounts may not exist. These are on every Debian system.
USER = "daemon"
DROP_GROUP = "news"

QUEUES = [
    "active",
    "bounce",
    "corrupt",
    "defer",
    "deferred",
    "flush",
    "hold",
    "incoming",
    "private",
    "saved",
    "trace",
]
SERVICES = """\
pickup unix n - n 60 1 pickup
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
flush unix n - n - 0 flush
showq unix n - n - - showq
error unix - - n - - error
retry unix - - n - - error
discard unix - - n - - discard
virtual unix - n n - - virtual
lmtp unix - - n - - lmtp
proxymap unix - - n - - proxymap
anvil unix - - n - 1 anvil
scache unix - - n - 1 scache
postlog unix-dgram n - n - 1 postlogd
"""


class Postfix(Mta):
    """`milters` are in Postfix's notation, `settings` override main.cf, and `services` are extra
    lines for master.cf. With `chroot`, smtpd runs inside `queue`, as Debian ships it.
    """

    def __init__(
        self,
        milters: Sequence[str] = (),
        settings: Mapping[str, str] | None = None,
        services: Sequence[str] = (),
        chroot: bool = False,
    ) -> None:
        self.tree = packages.find("postfix", root=True)
        self.port = free_port()
        self.milters = milters
        self.settings = settings or {}
        self.services = services
        self.chroot = chroot

    @property
    def config(self) -> Path:
        return self.directory / "etc"

    @property
    def queue(self) -> Path:
        return self.directory / "queue"

    def environment(self) -> dict[str, str]:
        """An environment in which `postconf`, `postqueue` and the rest mean this Postfix."""
        return {**self.tree.environment(), "MAIL_CONFIG": str(self.config)}

    def run(self, program: str, *arguments: str, stdin: bytes = b"") -> str:
        """Run one of Postfix's commands and return its output."""
        command = [str(self.tree.program(program)), *arguments]
        done = subprocess.run(
            command, env=self.environment(), input=stdin, stdout=subprocess.PIPE, check=True
        )
        self.backdate()
        return done.stdout.decode(errors="replace")

    def backdate(self) -> None:
        """Spare Postfix's programs their wait for a freshly written main.cf to cool down."""
        for path in self.config.iterdir():
            os.utime(path, (0, 0))

    def queued(self) -> list[dict[str, Any]]:
        """The queue as `postqueue -j` lists it. Quarantined mail has the queue_name "hold"."""
        return [json.loads(line) for line in self.run("postqueue", "-j").splitlines()]

    def session(self, helo: str = HELO, address: str = "", login: str = "") -> smtplib.SMTP:
        """An SMTP session that seems to come from this client address, or this SASL user."""
        session = super().session(helo)
        if ":" in address:
            address = f"IPV6:{address}"
        claims = {"ADDR": address, "LOGIN": login}
        if attributes := " ".join(f"{name}={value}" for name, value in claims.items() if value):
            code, text = session.docmd("XCLIENT", attributes)
            if code != 220:
                raise smtplib.SMTPResponseException(code, text)
            session.ehlo(helo)
        return session

    def send(
        self,
        raw: bytes,
        sender: str = SENDER,
        recipients: Sequence[str] = (RECIPIENT,),
        helo: str = HELO,
        address: str = "",
        login: str = "",
    ) -> Reply:
        with self.session(helo, address, login) as session:
            return transact(session, raw, sender, recipients)

    def _start(self) -> None:
        self._make_folders()
        settings = {**self._paths(), **self._policy(), **self.settings}
        lines = [f"{name} = {value}\n" for name, value in settings.items()]
        (self.config / "main.cf").write_text("".join(lines))
        smtpd = f"{LOOPBACK}:{self.port} inet n - {'y' if self.chroot else 'n'} - - smtpd"
        (self.config / "master.cf").write_text("\n".join([smtpd, *self.services, SERVICES]))
        self.restart()

    def restart(self) -> None:
        """Stop Postfix if it runs, and start it on the configuration as it is now."""
        self.stop()
        self.wait_for(lambda: not accepts(self.port), "its last smtpd had gone")
        self.backdate()
        self.spawn([self.tree.root / "usr/lib/postfix/sbin/master", "-d"], self.environment())
        self.wait_for(lambda: accepts(self.port), "it listened")

    def _make_folders(self) -> None:
        for folder in (self.config, self.queue / "pid", self.maildir.parent):
            folder.mkdir(parents=True)
        self.queue.chmod(0o755)
        os.chown(self.maildir.parent, MAIL_OWNER, MAIL_OWNER)
        for folder in (self.directory / "data", *(self.queue / name for name in QUEUES)):
            folder.mkdir(mode=0o700)
            shutil.chown(folder, USER)
        for name, mode in (("maildrop", 0o1730), ("public", 0o2710)):
            (self.queue / name).mkdir()
            shutil.chown(self.queue / name, USER, DROP_GROUP)
            (self.queue / name).chmod(mode)
        (self.config / "dynamicmaps.cf").touch()

    def _paths(self) -> dict[str, object]:
        root = self.tree.root
        environment = f"MAIL_CONFIG TZ LANG=C LD_LIBRARY_PATH={self.tree.library_path}"
        return {
            "daemon_directory": root / "usr/lib/postfix/sbin",
            "command_directory": root / "usr/sbin",
            "shlib_directory": root / "usr/lib/postfix",
            "meta_directory": self.config,
            "import_environment": environment,
            "export_environment": environment,
            "queue_directory": self.queue,
            "data_directory": self.directory / "data",
            "maillog_file": self.log_path,
            "maillog_file_prefixes": self.directory,
            "mail_owner": USER,
            "setgid_group": DROP_GROUP,
            "virtual_mailbox_base": self.maildir.parent,
            "virtual_mailbox_maps": f"static:{self.maildir.name}/",
            "virtual_uid_maps": f"static:{MAIL_OWNER}",
            "virtual_gid_maps": f"static:{MAIL_OWNER}",
        }

    def _policy(self) -> dict[str, object]:
        return {
            "compatibility_level": "3.6",
            "myhostname": HOSTNAME,
            "mydestination": "",
            "virtual_mailbox_domains": DOMAIN,
            "inet_interfaces": LOOPBACK,
            "inet_protocols": "all",  # Lets XCLIENT name an IPv6 client.
            "mynetworks": "127.0.0.0/8",
            "smtpd_authorized_xclient_hosts": LOOPBACK,
            "smtpd_peername_lookup": "no",
            "smtp_dns_support_level": "disabled",
            "lmtp_dns_support_level": "disabled",
            "default_transport": "discard",
            "relay_transport": "discard",
            "local_transport": "discard",
            "alias_maps": "",
            "alias_database": "",
            "local_header_rewrite_clients": "",
            "in_flow_delay": 0,
            "message_size_limit": 100_000_000,
            "virtual_mailbox_limit": 0,
            "mailbox_size_limit": 0,
            "smtpd_error_sleep_time": 0,
            "smtpd_hard_error_limit": 1_000_000,  # A rejected spam counts as an error.
            "smtpd_soft_error_limit": 1_000_000,
            "smtpd_milters": ", ".join(self.milters),
        }
