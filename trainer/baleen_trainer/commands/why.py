"""Show recorded verdicts as they were given. The exit status is 1 if there is none.

It only reads the ledger, and imports the model's libraries only when it is given a message.
"""

import argparse
import contextlib
import json
import re
import sys
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from baleen_core.errors import BaleenError
from baleen_core.settings import Settings
from baleen_core.store.ledger import search_keys
from baleen_core.store.ledger.database import Database
from baleen_core.store.ledger.queue import SETTLE_SECONDS, id_time, is_id
from baleen_core.store.ledger.search import Wanted, find
from baleen_core.terminal import printable
from baleen_trainer.admin.why.account import Account, as_json, as_text
from baleen_trainer.site.options import add_site_arguments, site_settings

SHOWN, SHOWN_AS_JSON, MOST = 20, 1000, 10**9
_POLL_SECONDS = 0.2
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}
_FILE_NAME = re.compile(r"/|\.(?:eml|mbox|msg|txt)$", re.IGNORECASE)
_BRACKETED = re.compile(r"<([^<>\s]+@[^<>\s]+)>")
_QUEUE_ID = re.compile(r"[!-~]+")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "key",
        nargs="?",
        default="-",
        metavar="QUEUE-ID|BALEEN-ID|ADDRESS|DOMAIN|FILE",
        help="a domain includes its subdomains; - or nothing reads a message from standard input",
    )
    parser.add_argument(
        "--since",
        type=moment,
        default=0.0,
        metavar="WHEN",
        help="only this far back: 30m, 12h, 7d, 2w, or a local time such as 2026-03-01T09:00",
    )
    parser.add_argument(
        "--limit",
        type=count,
        metavar="N",
        help=f"show the newest N, or all if 0 (default: {SHOWN}, or {SHOWN_AS_JSON} with --json)",
    )
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each verdict")
    add_site_arguments(parser)


def moment(text: str) -> float:
    if ago := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", text):
        return max(time.time() - float(ago[1]) * _UNITS[ago[2]], 0.0)
    try:
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError("must be like 12h, 7d or 2026-03-01T09:00") from None


def count(text: str) -> int:
    if int(text) < 0:
        raise argparse.ArgumentTypeError("must be 0 or more")
    return min(int(text), MOST) or MOST


def run(args: argparse.Namespace) -> int:
    settings = site_settings(args)
    limit = args.limit or (SHOWN_AS_JSON if args.json else SHOWN)
    database = Database(settings.state_dir, settings.ledger)
    if not (settings.state_dir.is_dir() and database.exists()):
        raise BaleenError(f"there is no ledger in {settings.state_dir}")
    shown = 0
    try:
        for account in _accounts(database, settings, args.key, args.since, limit + 1):
            if shown == limit:
                print(f"These are the newest {limit:,}. --limit shows more.", file=sys.stderr)
                break
            print(json.dumps(as_json(account)) if args.json else as_text(account))
            shown += 1
    finally:
        with contextlib.suppress(BaleenError), database.for_command():
            database.close()
    if not shown:
        print(
            f"No verdict found for {printable(args.key)}. One appears within {SETTLE_SECONDS} "
            f"seconds, and is kept for {settings.ledger.retention_days} days. Mail that was not "
            "scanned has none.",
            file=sys.stderr,
        )
    return int(not shown)


def _accounts(
    database: Database, settings: Settings, key: str, since: float, most: int
) -> Iterator[Account]:
    def search(wanted: Wanted) -> list[Account]:
        deadline = id_time(wanted.id) + SETTLE_SECONDS if wanted.id else 0
        with database.for_command():
            while not (found := find(database, wanted, since, most)):
                if since > deadline or not 0 < deadline - time.time() <= SETTLE_SECONDS:
                    break
                time.sleep(_POLL_SECONDS)
        return list(map(Account, found))

    if key == "-" or _is_file(key) or ("@" not in key and _FILE_NAME.search(key)):
        from baleen_trainer.admin.why.messages import accounts_of  # numpy takes a while to import

        return accounts_of(key, search, database, settings)
    return iter(search(_wanted(key)))


def _is_file(key: str) -> bool:
    try:
        return Path(key).is_file()
    except OSError:  # too long for a name, or in a folder that is closed to us
        return False


def _wanted(key: str) -> Wanted:
    """A key may be pasted with what stands round it in a log. Its form needn't tell its kind."""
    key = found[1] if (found := _BRACKETED.search(key)) else key.strip("<>:;, \t\r\n")
    return Wanted(
        id=key.lower() if is_id(key.lower()) else "",
        queue_id=key if _QUEUE_ID.fullmatch(key) else "",
        name=search_keys.digest(key.removeprefix("*").removeprefix("@")),
    )
