"""Starting the site's memory from its stored mail: who writes to it, and whom its users wrote to.

Senders are taken only once, and Sent folders only from the day of the last time, so that what
`baleen forget` removed stays away.
"""

import time
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from baleen_core.days import DAY_SECONDS
from baleen_core.memory import entries, history, notes
from baleen_core.memory.table import today
from baleen_core.memory.traits import PROVEN
from baleen_core.message import header
from baleen_core.model.manifest import Source
from baleen_core.settings import Settings
from baleen_trainer.features.examples import Example
from baleen_trainer.learning import points
from baleen_trainer.site.access import Site
from baleen_trainer.sources.arrival import header_of
from baleen_trainer.sources.sources import read_sent


def seed_memory(
    site: Site,
    settings: Settings,
    sources: Sequence[Source],
    examples: Sequence[Example],
    *,
    anew: bool,
) -> str:
    """Add the senders of this mail, and the Sent folders, to memory. Return a line to print.

    `anew` reads everything again, for sources that may never have been read.
    """
    if not settings.memory.enabled:
        return ""
    with site.remembering(settings.memory) as store:
        since = 0 if anew else store[entries.SEEDED].day
    found, written = entries.Scratch(), 0
    if not since:
        _senders(found, examples, verified=settings.dns.enabled)
    sent = sorted(_sent(sources, since, settings), key=lambda pair: pair[0])
    with site.remembering(settings.memory) as store:
        sent = [pair for pair in sent if not history.is_disowned(store, pair[1].message_id)]
    for day, note in sent:
        note.apply(found, day)
        written += 1
    with site.remembering(settings.memory) as store:
        for key, entry in found.items():
            known = store[key]
            if today() - entry.day <= settings.memory.days and entry.day > known.day:
                is_count = known.day and not key[2].startswith(history.WRITTEN_BY)
                store[key] = known._replace(day=entry.day) if is_count else entry
        store[entries.SEEDED] = entries.Entry(1, 0, today())
    return "" if since else f"Memory knows the senders of this mail, and {written:,} sent messages."


def _senders(found: entries.Store, examples: Sequence[Example], *, verified: bool) -> None:
    """Note each example's sender in `found`, as the daemon would have on its arrival."""
    days = points.days_of(examples)
    undated = [day for day, e in zip(days, examples, strict=True) if e.arrival is None]
    for example, day in zip(examples, days, strict=True):
        traits = example.features.traits
        if not verified:  # The daemon will know this sender only by its network.
            traits = replace(traits, origin=traits.network)
        # A stored signature may be forged, so spam never counts against a proven name.
        if not (example.spam and traits.origin == PROVEN):
            day += today() - 1 - undated[-1] if example.arrival is None else 0
            history.note_scanned(
                found, traits, history.CLEAR_SPAM * example.spam, min(day, today())
            )


def _sent(
    sources: Sequence[Source], since: int, settings: Settings
) -> Iterator[tuple[int, notes.Sent]]:
    """Yield the day and memory's note for each message in a Sent folder, from day `since`."""
    for source in sources:
        if source.kind not in ("mailboxes", "ham"):
            continue
        for mail in read_sent(source, lambda: settings):
            moment = min(mail.arrival or 0, time.time())
            day = int(moment // DAY_SECONDS)
            fields = header.split(header_of(mail.raw))[0] if day >= since else []
            named = [value for name, value in fields if name in (b"to", b"cc", b"bcc")]
            note = notes.sent(fields, header.addresses(b",".join(named)), moment)
            if note and note.recipients:
                yield day, note
