"""Reading a folder to which users forward mistakes, or into which they drag them.

Anybody can write to an address, and forge its From. So a forward counts only if its route shows
that it began inside the site. A message in a shared folder counts because only a user who logged
in can put it there, and so it doesn't count if it was delivered there.
"""

import hashlib
import re
import time
from collections import Counter
from collections.abc import Iterator

import msgspec

from baleen_core.days import DAY_SECONDS
from baleen_core.memory.reporting import delivered_to
from baleen_core.message import Message, header, parse, route
from baleen_core.settings import Settings
from baleen_core.settings.imap import Url
from baleen_core.settings.matching import Networks
from baleen_core.store.spool import MAX_REPORT_BYTES, MAX_REPORTER, Spool
from baleen_core.verdict_fields import ID, value_of
from baleen_trainer.collecting import state
from baleen_trainer.site.digests import is_digest
from baleen_trainer.site.records import with_records
from baleen_trainer.sources.arrival import arrival_on_server
from baleen_trainer.sources.forwarded import attached_messages
from baleen_trainer.sources.imap.connection import Connection
from baleen_trainer.sources.imap.folders import folder_named
from baleen_trainer.sources.mail import Mail, print_skipped
from baleen_trainer.sources.wrappers import unwrapped

UNKNOWN_REPORTER = "shared-folder"  # where nothing shows whose message it was
_RECIPIENT_CLAUSE = re.compile(rb"\sfor\s.*", re.IGNORECASE)  # The sender chooses its text.


class Taken(msgspec.Struct):
    """The messages in a folder that have been dealt with: a digest of each, by its UID."""

    validity: int = 0
    messages: dict[int, bytes] = {}


def collect(connection: Connection, url: Url, settings: Settings, *, spam: bool) -> Counter[str]:
    """Report what is new in the folder. Count it as "ham", "spam" or "ignored"."""
    folder = folder_named(connection, url.folder)
    last = state.load(settings.state_dir, url, Taken) or Taken()
    taken = Taken(connection.open(folder.name))
    present, earlier = connection.search("UNDELETED"), set(last.messages.values())
    if taken.validity == last.validity:
        taken.messages = {uid: one for uid, one in last.messages.items() if uid in present}
        earlier = set()
    counts: Counter[str] = Counter()
    spool = Spool(settings.state_dir)
    oldest = time.time() - settings.ledger.retention_days * DAY_SECONDS
    for found in connection.fetch(sorted(present.difference(taken.messages)), print_skipped):
        taken.messages[found.uid] = hashlib.sha256(found.raw).digest()[:12]
        if taken.messages[found.uid] in earlier:
            continue
        # A folder's old contents teach the next model, but don't act as a report of today does.
        bulk = not last.validity and (arrival_on_server(found.raw, found.stored) or 0) < oldest
        reports = [
            (raw, reporter)
            for raw, reporter in _reports(found.raw[:MAX_REPORT_BYTES], url, connection, settings)
            if not is_digest(Mail("", raw, rewritten=connection.is_exchange), lambda: settings)
        ]
        for raw, reporter in reports:
            spool.drop(
                unwrapped(raw),
                spam=spam,
                reporter=reporter[:MAX_REPORTER],
                bulk=bulk,
                rewritten=connection.is_exchange,
            )
        counts[("spam" if spam else "ham") if reports else "ignored"] += len(reports) or 1
    state.save(settings.state_dir, url, taken)
    return counts


def _reports(
    raw: bytes, folder: Url, connection: Connection, settings: Settings
) -> Iterator[tuple[bytes, str]]:
    """The messages that this one reports, each with its reporter."""
    (mail,) = with_records([Mail("", raw)], lambda: settings)
    message = parse(raw)
    if folder.folder != "INBOX" and not _was_sent_to(folder, mail, message):
        # It was dragged here, so it is itself what the user means, whatever it has attached.
        yield raw, next(iter(delivered_to(message)), UNKNOWN_REPORTER)
    elif _is_from_a_user(mail, message, settings, on_exchange=connection.is_exchange):
        attached = (Mail("", one) for one in attached_messages(raw))
        for one in with_records(attached, lambda: settings):
            # Only its recipients know a message's id. Exchange rewrites bodies, so none match.
            if one.facts or connection.is_exchange:
                yield one.raw, message.sender


def _was_sent_to(folder: Url, mail: Mail, message: Message) -> bool:
    """Whether it was addressed to the folder's account, or to the folder as in `ann+Spam@`."""
    addressed = header.addresses(b",".join(message.headers.get(n, b"") for n in (b"to", b"cc")))
    recipients = [*delivered_to(message), *(mail.facts.recipients if mail.facts else addressed)]
    names = {folder.user.lower().partition("@")[0], re.split("[./]", folder.folder.lower())[-1]}
    parts = (re.split("[+/]", address.lower().partition("@")[0]) for address in recipients)
    return not all(map(names.isdisjoint, parts))


def _is_from_a_user(mail: Mail, message: Message, settings: Settings, *, on_exchange: bool) -> bool:
    """Whether a person at this site sent it.

    A bounce or an automatic answer begins inside too, and a stranger chooses where it goes.
    """
    fields = message.fields
    is_automatic = (
        message.headers.get(b"auto-submitted", b"no").lower() != b"no"
        or b"multipart/report" in message.headers.get(b"content-type", b"").lower()
        or value_of("return-path", fields) == b"<>"
    )
    if is_automatic or not message.sender:
        return False
    if value_of(ID, fields) is not None:  # Baleen scanned it, and recorded who handed it over.
        return bool(mail.facts and mail.facts.authenticated)
    if on_exchange:  # It strips this field from mail that enters the organization.
        stamps = {value for name, value in fields if name == b"x-ms-exchange-organization-authas"}
        return stamps == {b"Internal"}
    return _began_inside(message.received, settings)


def _began_inside(received: list[bytes], settings: Settings) -> bool:
    """Whether every hop is the site's own, back to the start or to a client that logged in.

    The site's servers write the fields down to the first outside hop, so those can't be forged.
    """
    inside = Networks(settings.internal_networks)
    for value in received:
        hop = route.outside_hop(_RECIPIENT_CLAUSE.sub(b"", value))
        if hop and hop.authenticated:
            return True
        if hop and hop.address not in inside:
            return False
    return True
