"""Deliver a quarantined message to its recipients' inboxes, and report it as wanted."""

import argparse
import contextlib
import re
import socket
import time
from collections.abc import Callable

from baleen_core.errors import BaleenError
from baleen_core.settings import Settings
from baleen_core.store import marks
from baleen_core.store.directory import locked
from baleen_core.store.ledger import history, search_keys
from baleen_core.store.ledger.database import Database
from baleen_core.store.ledger.queue import id_time
from baleen_core.store.ledger.search import Given, Wanted
from baleen_core.store.spool import MAX_REPORT_BYTES, MAX_REPORTER, Spool
from baleen_core.terminal import printable
from baleen_trainer.admin import lookup
from baleen_trainer.admin.doctor import host
from baleen_trainer.admin.listing import NO_LIMIT
from baleen_trainer.admin.release import postfix, sendmail
from baleen_trainer.admin.release.held import Held
from baleen_trainer.phrases import listed, local_time
from baleen_trainer.site.options import add_site_arguments, site_settings

MAX_RESCUERS = 20  # Each one's report is a copy of the message in the spool.
_QUEUE_ID = re.compile(r"[A-Za-z0-9]+")
_NEVER_HELD = {
    "reject": "it was rejected, so the site never had it; ask the sender to send it again",
    "tag": "it was delivered, marked as spam; move it out of Junk, which counts as a rescue",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", metavar="ID", help="the message's Baleen id, queue id or Message-ID")
    add_site_arguments(parser)


def run(args: argparse.Namespace) -> int:
    settings, server = site_settings(args), postfix if host.find_program("postcat") else sendmail
    with lookup.existing_ledger(settings) as database, contextlib.ExitStack() as stack:
        with database.for_command():
            stack.enter_context(locked(settings.state_dir / "release.lock"))
        held = _find(database, settings, args.id, server.held_message)
        verdict_ids = _verdict_ids(database, held)
        with database.for_command():
            key = marks.save_key(settings.state_dir, database.key)
        server.deliver(held, key)
        print(printable(f"Released {held.queue_id} to {', '.join(held.recipients)}."))
        _count_as_rescue(database, held, verdict_ids)
    print("It counts as a rescue.")
    return 0


def _find(
    database: Database, settings: Settings, key: str, held_message: Callable[[str], Held | None]
) -> Held:
    """The held message, or an error that says why there is none."""
    wanted = Wanted(id=_id_for(database, key)) if "@" in key else lookup.wanted_by(key)
    wanted = wanted._replace(name=b"", party="")
    given = next(iter(lookup.find_verdicts(database, wanted)), None)
    if given and wanted.id and (given.action != "quarantine" or given.released):
        raise BaleenError(f"cannot release {key}: {_what_became_of(given, database)}")
    if not host.is_root():
        raise BaleenError("only root can take mail out of the mail server's queue")
    # A queue id needs no verdict, since mail may be held for longer than those are kept.
    queue_id = given.queue_id if given else wanted.queue_id
    held = held_message(queue_id) if _QUEUE_ID.fullmatch(queue_id) else None
    if held and (not wanted.id or _is_about(wanted.id, held)):
        return held
    if given:
        raise BaleenError(f"cannot release {key}: {_what_became_of(given, database)}")
    older = " For older mail, name its queue id." if wanted.id else ""
    raise BaleenError(
        f"{key} is neither a verdict's id nor a held message's queue id. "
        f"{lookup.how_long_kept(settings)}{older}"
    )


def _id_for(database: Database, message_id: str) -> str:
    """The verdict that a Message-ID stands for. Anyone can copy one, so it must be unambiguous."""
    wanted = Wanted(name=lookup.wanted_by(message_id).name)
    # Release 0.2.0, which kept no summaries, stored addresses among these names.
    found = [one for one in lookup.find_verdicts(database, wanted, most=NO_LIMIT) if one.summary]
    if not found:
        raise BaleenError(
            f"no verdict has the Message-ID {message_id}. For the ids of an address's held mail, "
            "run `baleen history --fate held` with --to or --from"
        )
    held = [one for one in found if one.action == "quarantine" and not one.released]
    if held[1:]:
        ids = listed([one.id for one in held])
        raise BaleenError(f"{len(held):,} held messages have that Message-ID; name one of {ids}")
    return (held or found)[0].id


def _is_about(verdict_id: str, held: Held) -> bool:
    """Tell a verdict on this message from one on an earlier message with the same queue id."""
    return bool(held.id) and abs(id_time(verdict_id) - id_time(held.id)) <= 1


def _verdict_ids(database: Database, held: Held) -> list[str]:
    """The ids of the message's verdicts. Raise BaleenError unless they still hold it as spam."""
    lookup.find_verdicts(database, Wanted(id=held.id))  # It waits for one that is on its way.
    found = lookup.find_verdicts(database, Wanted(queue_id=held.queue_id), most=NO_LIMIT)
    own = [given for given in found if _is_about(given.id, held)]
    if not held.id or (own and all(given.action != "quarantine" for given in own)):
        raise BaleenError(
            f"{held.queue_id} was not held as spam; release it with the mail server's own commands"
            " (for a suspect login's mail, see `baleen status` and `baleen held`)"
        )
    return [given.id for given in own] or [held.id]


def _what_became_of(given: Given, database: Database) -> str:
    """Why a verdict's message can't be released, in words."""
    if given.released:
        return f"it was released already, at {local_time(given.released)}"
    if given.action != "quarantine":
        return _NEVER_HELD.get(given.action, "it was delivered already, and not marked as spam")
    if database.shared and given.summary and given.summary.host != socket.gethostname():
        return f"it was held on {given.summary.host}; run this there"
    return "it is no longer in this host's quarantine, so it was deleted or released by hand"


def _count_as_rescue(database: Database, held: Held, verdict_ids: list[str]) -> None:
    """Report the message as wanted, and record its release.

    The reports are in the recipients' names, since root's would let the sender through to everyone.
    """
    raw, spool = held.raw[:MAX_REPORT_BYTES], Spool(database.state_dir)
    with database.for_command():
        for user in sorted(set(map(search_keys.mailbox_of, held.recipients)))[:MAX_RESCUERS]:
            spool.drop(raw, spam=False, reporter=printable(user)[:MAX_REPORTER])
        history.note_release(database, verdict_ids, time.time())
