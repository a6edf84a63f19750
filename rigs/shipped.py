"""Private mail servers that use the lines shipped in conf/, with private sockets."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from rigs.postfix import Postfix
from rigs.sendmail import Sendmail

CONF = Path(__file__).parent.parent / "conf"
POSTFIX_SOCKET = "unix:baleen/milter.sock"
SENDMAIL_SOCKET = "unix:/run/baleen/milter.sock"


def shipped_postfix(
    milters: Sequence[str],
    settings: Mapping[str, str] | None = None,
    services: Sequence[str] = (),
    chroot: bool = False,
) -> Postfix:
    """Any `milters` replace the shipped socket, which lies in the queue directory."""
    shipped = dict(re.findall(r"^(\w+) = (.*)", (CONF / "postfix/main.cf").read_text(), re.M))
    if milters:
        entry = shipped["smtpd_milters"]
        shipped["smtpd_milters"] = ", ".join(entry.replace(POSTFIX_SOCKET, m) for m in milters)
    return Postfix((), {**shipped, **(settings or {})}, services, chroot)


def shipped_sendmail(milters: Sequence[str], own_network: bool = False) -> Sendmail:
    """The shipped line attaches the last of `milters`."""
    line = (CONF / "sendmail/baleen.mc").read_text().replace(SENDMAIL_SOCKET, milters[-1])
    return Sendmail(milters[:-1], line, own_network)
