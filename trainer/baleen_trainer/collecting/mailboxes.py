"""Looking at a user's mailbox for moves into and out of Junk, and reporting them.

Each look reads the headers of the messages that are new in each folder, and nothing else unless one
is a report.
"""

import hashlib
import pwd
import time
from collections import Counter
from collections.abc import Iterator

import msgspec

from baleen_core.days import DAY_SECONDS
from baleen_core.message import header
from baleen_core.settings import Settings
from baleen_core.store.folder_roles import Role
from baleen_core.store.ledger.queue import claimed_id, id_time
from baleen_core.store.spool import MAX_REPORT_BYTES, MAX_REPORTER, Spool
from baleen_core.verdict_fields import OBSERVED_STATUS, stated, value_of
from baleen_trainer.collecting import other_filters, state
from baleen_trainer.collecting.moves import MailboxHistory, Side, Sighting, find_moves
from baleen_trainer.sources.imap.connection import HEADER, Connection, Status
from baleen_trainer.sources.imap.copies import hashed_name
from baleen_trainer.sources.imap.folders import Folder, own_folders
from baleen_trainer.sources.imap.reading import day_before
from baleen_trainer.sources.mail import print_skipped
from baleen_trainer.sources.wrappers import unwrapped

_SIDES: dict[Role, Side] = {Role.SPAM: "junk", Role.HAM: "kept"}
_EMPTY_FOLDER = Status(validity=0, next=1)


class Snapshot(msgspec.Struct):
    """What the last look at a mailbox found."""

    folders: dict[str, Status] = {}  # by the digest of each name
    history: MailboxHistory = msgspec.field(default_factory=MailboxHistory)


def collect(connection: Connection, settings: Settings) -> Counter[str]:
    """Report the moves since the last look, and count them as "ham" and "spam".

    The look is saved last. After a failure the next run repeats it, which the ledger counts once.
    """
    last, now = state.load(settings.state_dir, connection.url, Snapshot) or Snapshot(), time.time()
    oldest = now - settings.ledger.retention_days * DAY_SECONDS
    folders = [one for one in own_folders(connection, settings) if one.role is not Role.OWN]
    statuses = {hashed_name(folder.name): connection.status(folder.name) for folder in folders}
    sightings: list[Sighting] = []
    traces: Counter[Side] = Counter()
    for folder in folders:
        status, before = statuses[hashed_name(folder.name)], _before(last, statuses, folder)
        if status == before:
            continue
        new = _new_in(connection, folder, range((before or _EMPTY_FOLDER).next, status.next))
        recent = connection.search("SINCE", day_before(oldest)) if new else set()
        for sighting in _sightings(connection, folder, sorted(new & recent), now):
            if oldest <= sighting.scanned <= now + DAY_SECONDS:
                sightings.append(sighting if before else sighting._replace(by_machine=True))
        if before and (folder.role is Role.SPAM or folder.shown == "INBOX"):
            traces[_SIDES[folder.role]] += status.next - before.next - len(new)

    moves = find_moves(last.history, sightings, traces, now)
    reported = Counter(_report(connection, moves, settings))
    known = last.history.messages
    last.history.messages = {key: one for key, one in known.items() if one.scanned >= oldest}
    state.save(settings.state_dir, connection.url, Snapshot(statuses, last.history))
    return reported


def _before(last: Snapshot, statuses: dict[str, Status], folder: Folder) -> Status | None:
    """The folder as it was at the last look, or None if it can't be compared with that.

    It can't once the server has renumbered it, or if it may be an old folder with a new name.
    """
    status, before = statuses[hashed_name(folder.name)], last.folders.get(hashed_name(folder.name))
    if before:
        return before if before.validity == status.validity and before.next <= status.next else None
    just_made = last.folders.keys() <= statuses.keys()
    return Status(status.validity, _EMPTY_FOLDER.next) if just_made else None


def _new_in(connection: Connection, folder: Folder, uids: range) -> set[int]:
    connection.open(folder.name)
    return connection.search("UID", f"{uids[0]}:{uids[-1]}", "UNDELETED") if uids else set()


def _sightings(
    connection: Connection, folder: Folder, uids: list[int], now: float
) -> Iterator[Sighting]:
    """Those of the open folder's messages with these UIDs that Baleen scanned."""
    unread = connection.search("UNSEEN") if uids else set()
    for_pop3 = connection.moved_for_pop3() if uids and folder.role is Role.HAM else set()
    for found in connection.fetch(uids, print_skipped, HEADER):
        fields = header.split(found.raw)[0]
        if verdict_id := claimed_id(fields):
            # A sender who gets round the gateway can repeat an id, but not the server's Received.
            route = [value for name, value in fields if name == b"received"]
            scanned = id_time(verdict_id)
            is_fresh = now - scanned < other_filters.PURGE_SECONDS
            may_be_purged = is_fresh and found.uid in unread and connection.is_exchange
            yield Sighting(
                key=hashlib.sha256(b"\n".join([verdict_id.encode(), *route])).digest()[:12],
                scanned=scanned,
                due=_where_it_belongs(fields),
                side=_SIDES.get(folder.role, "away"),
                in_inbox=folder.shown == "INBOX",
                folder=folder.name,
                uid=found.uid,
                is_read=found.uid not in unread,
                by_machine=may_be_purged or found.uid in for_pop3,
            )


def _where_it_belongs(fields: header.Fields) -> Side | None:
    """Where the verdict in a header files its message, or None if that is in doubt."""
    verdict = stated(fields)
    if verdict is None or value_of(OBSERVED_STATUS, fields) is not None:
        return None
    if verdict.verdict == "spam":
        return "junk"
    return None if other_filters.called_it_spam(fields) else "kept"


def _report(connection: Connection, moves: list[Sighting], settings: Settings) -> Iterator[str]:
    spool, reporter = Spool(settings.state_dir), _reporter(connection, settings)
    for move in moves:
        connection.open(move.folder)
        for found in connection.fetch([move.uid], print_skipped):
            raw = unwrapped(found.raw[:MAX_REPORT_BYTES])
            spool.drop(
                raw, spam=move.side == "junk", reporter=reporter, rewritten=connection.is_exchange
            )
            yield "spam" if move.side == "junk" else "ham"


def _reporter(connection: Connection, settings: Settings) -> str:
    """The mailbox's user, who must not be taken for the administrator of this host."""
    user = connection.url.user.partition("*")[0]  # Dovecot's "user*master"
    try:
        is_administrator = pwd.getpwnam(user.lower()).pw_uid in (
            0,
            settings.state_dir.stat().st_uid,
        )
    except KeyError:
        is_administrator = False
    return (f"{user}@{connection.url.host}" if is_administrator else user)[:MAX_REPORTER]
