"""Steering a running daemon, and reading what it did to a message."""

import re
import signal
from pathlib import Path

from baleen_core.message.header import split
from rigs.postfix import Postfix
from rigs.sendmail import Sendmail

ROOT = Path(__file__).parents[2]
NO_AUDIT = "ledger.audit_share = 0\n"


def reload(daemon, settings=None):
    """Send SIGHUP, after writing new settings if given, and wait until every child has them."""
    if settings is not None:
        daemon.config.write_text(settings)
    daemon.wait_for(lambda: "ready on" in daemon.log(), "it was ready")
    before = daemon.log().count("reloaded on")
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_for(lambda: daemon.log().count("reloaded on") > before, "it reloaded")


def pids(daemon, name="worker"):
    """The newest process id of each child whose name starts so."""
    return list(
        map(int, dict(re.findall(rf"^({name}.*) is pid (\d+)", daemon.log(), re.M)).values())
    )


def model_in_use(daemon):
    (sample,) = daemon.samples("baleen_model_info")
    return sample.labels["id"]


def values(raw, name):
    return [value.decode() for key, value in split(raw)[0] if key == name.lower().encode()]


def verdict_names(raw):
    names = [name.decode() for name, _ in split(raw)[0]]
    return [name for name in names if name.startswith(("x-spam", "x-baleen"))]


def shipped_postfix(milters, settings=None, **options):
    """Postfix with the shipped lines, but for the socket's path."""
    text = (ROOT / "conf/postfix/main.cf").read_text()
    shipped = dict(re.findall(r"^(\w+) = (.*)", text, re.M))
    if milters:
        del shipped["smtpd_milters"]
    return Postfix(milters, shipped | (settings or {}), **options)


def shipped_sendmail(milters):
    """Sendmail with the shipped line for the last of `milters`."""
    text = (ROOT / "conf/sendmail/baleen.mc").read_text()
    return Sendmail(milters[:-1], text.replace("unix:/run/baleen/milter.sock", milters[-1]))


MAIL_SERVERS = {"postfix": shipped_postfix, "sendmail": shipped_sendmail}
