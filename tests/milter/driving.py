"""Looking at a running daemon, and at what it did to a message."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

from baleen_core.message.header import split
from baleen_core.store.ledger.database import FILE_NAME
from rigs.shipped import shipped_postfix, shipped_sendmail

ROOT = Path(__file__).parents[2]
NO_AUDIT = "ledger.audit_share = 0\n"
MAIL_SERVERS = {"postfix": shipped_postfix, "sendmail": shipped_sendmail}


def pids(daemon, kind="worker"):
    return [pid for name, pid in daemon.children().items() if name.startswith(kind)]


def model_in_use(daemon):
    (sample,) = daemon.samples("baleen_model_info")
    return sample.labels["id"]


def recorded(daemon, columns):
    """These columns of the verdicts in a stopped daemon's ledger."""
    with closing(sqlite3.connect(daemon.state_dir / FILE_NAME)) as ledger:
        return ledger.execute(f"SELECT {columns} FROM verdicts").fetchall()


def values(raw, name):
    return [value.decode() for key, value in split(raw)[0] if key == name.lower().encode()]


def verdict_names(raw):
    names = [name.decode() for name, _ in split(raw)[0]]
    return [name for name in names if name.startswith(("x-spam", "x-baleen"))]


def reason(raw):
    return re.search(r"reason=(\S+)", values(raw, "X-Spam-Status")[0])[1]


def results_in(value):
    """An Authentication-Results without its name, comments and domains."""
    return " ".join(re.findall(r";\s*(\w+=\w+)", value))
