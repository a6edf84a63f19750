"""What the recorded reports now do, for `baleen memory` to list.

Each effect is found by asking `ladder` about mail like the reported message, so the list can't
disagree with the daemon.
"""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from msgspec.structs import replace

from baleen_core.days import DAY_SECONDS, day_of
from baleen_core.memory import ladder
from baleen_core.memory.entries import Store, of_sender
from baleen_core.memory.reporting import ParsedReport
from baleen_core.memory.traits import PROVEN, Traits, digest, person
from baleen_core.memory.votes import FADE_DAYS
from baleen_core.store.ledger.remembered import Record

EVERYONE = "everyone"
_ANOTHER = digest("no user, sender or kind of mail has this name")

# From the widest: all that its list carries, all its sender's mail, that of one kind, near copies.
# The last is other companies' near copies.
Scope = Literal["list", "sender", "kind", "copies", "others"]
Action = Literal["pass", "junk", "points"]


class Effect(NamedTuple):
    """What a report does to some mail, for whom, and until when."""

    action: Action
    points: float
    scope: Scope
    sender: str
    user: str  # an address, or EVERYONE
    reporter: str
    time: float  # of the report
    until: float


def in_force(
    store: Store, records: Iterable[Record[ParsedReport]], days: int, day: int
) -> list[Effect]:
    """List each effect of these reports once. They come newest first, and last `days`."""
    found: dict[tuple[object, ...], Effect] = {}
    for record in records:
        traits = record.content.traits
        subjects = {
            "list": traits.mailing_list,
            "sender": (traits.address, traits.origin, traits.customer),
            "kind": (traits.address, traits.origin, traits.stream),
            "copies": (traits.address, traits.bands),
            "others": (traits.address, traits.bands),
        }
        for effect in _of_report(store, record, days, day):
            found.setdefault((effect.action, effect.user, subjects[effect.scope]), effect)
    return list(found.values())


def _of_report(store: Store, record: Record[ParsedReport], days: int, day: int) -> Iterator[Effect]:
    """Yield one report's effects on each of its users, and on everyone else."""
    parsed = record.content
    traits, report = parsed.traits, parsed.report
    kind = b"by " + report.reporter
    votes = [of_sender(store, traits, kind), *(store[b"", band, kind] for band in traits.bands)]
    if report.withdrawn or not any(vote.bad if report.spam else vote.good for vote in votes):
        return
    first_day = day_of(record.time)
    for user in [*parsed.users, EVERYONE]:
        recipient = (_ANOTHER, _ANOTHER) if user == EVERYONE else person(user)
        rulings = ("reported", "campaign") if user == EVERYONE else ("reported",)
        most = 0.0  # A narrower scope is worth a line only if it gets more points.
        for scope, mail in _like(traits):
            ruling, points = ladder.decide(store, mail, [recipient], day)
            action: Action
            if not report.spam and ruling == "rescued":
                action, lasts = "pass", days + 1
            elif report.spam and ruling in rulings:
                action, lasts = "junk", days + 1
            elif report.spam and points > most and user == EVERYONE:
                action, lasts, most = "points", min(FADE_DAYS, days + 1), points
            else:
                continue
            if first_day + lasts > day:
                until = (first_day + lasts) * DAY_SECONDS
                names = (parsed.sender, user, parsed.reporter)
                yield Effect(action, points, scope, *names, record.time, until)
            if action != "points":
                break
    yield from _on_others(store, record, first_day + min(FADE_DAYS, days + 1), day)


def _on_others(store: Store, record: Record[ParsedReport], end: int, day: int) -> Iterator[Effect]:
    """The points that another company's copy gets for the reporter, if more than for the rest."""
    parsed = record.content
    if not (parsed.report.spam and end > day):
        return
    bands = parsed.traits.bands
    copy = Traits(_ANOTHER, _ANOTHER, PROVEN, b"", True, False, bands, (), company=True)
    for_the_rest = ladder.decide(store, copy, [(_ANOTHER, _ANOTHER)], day).points
    for user in parsed.users:
        if (points := ladder.decide(store, copy, [person(user)], day).points) > for_the_rest:
            names = (parsed.sender, user, parsed.reporter)
            yield Effect("points", points, "others", *names, record.time, end * DAY_SECONDS)


def _like(traits: Traits) -> Iterator[tuple[Scope, Traits]]:
    """Mail that has more and more in common with the reported message."""
    copy = replace(traits, parents=())
    same_kind = replace(copy, bands=(), mailing_list=None)
    if traits.mailing_list:
        yield "list", replace(copy, bands=(), owner=_ANOTHER, address=_ANOTHER)
    yield "sender", replace(same_kind, stream=_ANOTHER, newsletter=False)
    if traits.address:
        yield "kind", same_kind
    if traits.bands:
        yield "copies", copy
