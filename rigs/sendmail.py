"""A private Sendmail on a loopback port. It needs root.

It has its own host name and resolver files, and no mailer that speaks SMTP, so nothing can leave
the machine: mail for other domains is discarded. That for relayed.example goes by the mailer
"relay", as it would to a smart host.
"""

import contextlib
import ctypes
import os
import smtplib
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from rigs import packages
from rigs.mta import DOMAIN, HELO, HOSTNAME, MAIL_OWNER, Mta
from rigs.server import LOOPBACK, accepts, free_port

# Without a qualified name for itself, Sendmail sleeps for a minute.
PRIVATE_HOST = f"""
hostname {HOSTNAME}
for name in hosts resolv.conf nsswitch.conf; do
  [ ! -e "/etc/$name" ] || mount --bind "$name" "/etc/$name"
done
exec "$@"
"""
ANY_ADDRESS = 'ip link set lo up; ip route add local 0.0.0.0/0 dev lo; exec "$@"'
FILES = {
    "hosts": f"{LOOPBACK} {HOSTNAME} localhost\n",
    "resolv.conf": f"nameserver {LOOPBACK}\noptions timeout:1 attempts:1\n",
    "nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
    "service.switch": "hosts files\n",
    "local-host-names": f"{DOMAIN}\n",
    "deliver": 'name=$(date +%s.%N).$$; cat >"$1/tmp/$name" && mv "$1/tmp/$name" "$1/new/$name"\n',
    "discard": "cat >/dev/null\n",
}
TEMPLATE = """\
include(`{cf}/m4/cf.m4')
OSTYPE(`linux')
define(`confDOMAIN_NAME', `{hostname}')
define(`confCW_FILE', `{folder}/local-host-names')
define(`confSERVICE_SWITCH_FILE', `{folder}/service.switch')
define(`confPID_FILE', `{folder}/pid')
define(`QUEUE_DIR', `{folder}/queue')
define(`STATUS_FILE', `{folder}/statistics')
undefine(`ALIAS_FILE')
define(`confFORWARD_PATH', `')
define(`confDEF_USER_ID', `{owner}:{owner}')
define(`confDONT_PROBE_INTERFACES', `True')
define(`confDONT_BLAME_SENDMAIL', `TrustStickyBit')
define(`confTO_IDENT', `0')
define(`confQUEUE_LA', `10000')
define(`confREFUSE_LA', `10000')
define(`confEIGHT_BIT_HANDLING', `pass8')
FEATURE(`use_cw_file')
FEATURE(`nocanonify')
FEATURE(`accept_unresolvable_domains')
FEATURE(`accept_unqualified_senders')
FEATURE(`no_default_msa')
DAEMON_OPTIONS(`Name=MTA, Family=inet, Addr={address}, Port={port}')
{lines}
define(`LOCAL_MAILER_PATH', `/bin/sh')
define(`LOCAL_MAILER_ARGS', `sh {folder}/deliver {maildir} $u')
define(`LOCAL_MAILER_FLAGS', `Pmn8')
MODIFY_MAILER_FLAGS(`LOCAL', `-w')
MAILER(`local')
MAILER_DEFINITIONS
Mesmtp, P=/bin/sh, F=DFMm8, A=sh {folder}/discard $u
Mrelay, P=/bin/sh, F=DFMm8, A=sh {folder}/discard $u
LOCAL_NET_CONFIG
R$* < @ relayed.example . > $*\t$#relay $@ smart.example $: $1 < @ relayed.example > $2
R$* < @ $* > $*\t$#esmtp $@ $2 $: $1 < @ $2 > $3
"""


def _enter(namespace: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(namespace, 0):
        raise OSError(ctypes.get_errno(), "cannot enter a network namespace")


class Sendmail(Mta):
    """`milters` are sockets in libmilter's notation, and `mc` is extra text for sendmail.mc.

    With `own_network`, a client can have any IPv4 address, and milters need unix sockets.
    """

    def __init__(
        self, milters: Sequence[str] = (), mc: str = "", own_network: bool = False
    ) -> None:
        self.own_network = own_network
        self.tree = packages.find("sendmail", root=True)
        self.port = free_port()
        self.milters = milters
        self.mc = mc

    def quarantined(self) -> list[str]:
        """The queue ids of quarantined mail."""
        return [path.name.removeprefix("hf") for path in self.directory.glob("queue/hf*")]

    def session(self, helo: str = HELO, address: str = "") -> smtplib.SMTP:
        with self._its_network():
            return super().session(helo, address)

    @contextlib.contextmanager
    def _its_network(self) -> Iterator[None]:
        """Sockets that this thread makes meanwhile belong to Sendmail's network namespace."""
        if not self.own_network:
            yield
            return
        with (
            Path("/proc/thread-self/ns/net").open() as ours,
            Path(f"/proc/{self.processes[0].pid}/ns/net").open() as theirs,
        ):
            _enter(theirs.fileno())
            try:
                yield
            finally:
                _enter(ours.fileno())

    def _listens(self) -> bool:
        with self._its_network():
            return accepts(self.port)

    def _start(self) -> None:
        for name, text in FILES.items():
            (self.directory / name).write_text(text)
        (self.directory / "queue").mkdir(mode=0o700)
        for name in ("tmp", "new", "cur"):
            (self.maildir / name).mkdir(parents=True)
            os.chown(self.maildir / name, MAIL_OWNER, MAIL_OWNER)
        config = self.directory / "sendmail.cf"
        config.write_bytes(self._compile())
        program = self.tree.root / "usr/libexec/sendmail/sendmail"
        # Sendmail logs to syslog alone; -X adds a transcript of its traffic.
        options = ("-bD", "-C", str(config), "-X", str(self.log_path))
        namespaces = ("unshare", "--uts", "--mount", "sh", "-ec", PRIVATE_HOST, "sh")
        network = ("unshare", "--net", "sh", "-ec", ANY_ADDRESS, "sh") if self.own_network else ()
        self.spawn([*network, *namespaces, program, *options], self.tree.environment())
        self.wait_for(self._listens, "it listened")

    def _compile(self) -> bytes:
        cf = self.tree.root / "usr/share/sendmail/cf"
        filters = [
            f"INPUT_MAIL_FILTER(`milter{number}', `S={socket}')"
            for number, socket in enumerate(self.milters)
        ]
        source = TEMPLATE.format(
            cf=cf,
            folder=self.directory,
            maildir=self.maildir,
            hostname=HOSTNAME,
            owner=MAIL_OWNER,
            address=LOOPBACK,
            port=self.port,
            lines="\n".join([*filters, self.mc]),
        )
        return subprocess.run(
            [self.tree.program("m4"), f"-D_CF_DIR_={cf}/"],
            input=source.encode(),
            env=self.tree.environment(),
            stdout=subprocess.PIPE,
            check=True,
        ).stdout
