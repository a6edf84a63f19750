"""What memory keeps of a report: a label for each user that it holds for, and a vote for the rest.

How far a report reaches is settled here, by the sender's standing at the time. Otherwise a stranger
could outgrow a report by going on sending. `ladder` reads the result.
"""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from baleen_core.days import day_of
from baleen_core.memory import correspondence, history, strikes, votes
from baleen_core.memory.entries import (
    EVERYONE,
    MAX_RECIPIENTS,
    NOTHING,
    Entry,
    Key,
    Store,
    of_sender,
    once_proven,
    sender_key,
    sender_keys,
    store_time,
)
from baleen_core.memory.traits import NEAR_COPY, PROVEN, Person, Traits, as_proven

# The `bad` of a label for a sender. Release 0.2.0 wrote UNWEIGHED, whatever the sender's standing.
UNWEIGHED, HAD_STANDING, STRANGER = 1, 2, 3
# The `bad` of a text's source: for whom it was reported. Release 0.2.0 always wrote the first.
FOR_EVERYONE, FOR_USERS = 1, 2
OF_DOMAIN = b"its own"  # a text was reported from some proven address of this domain
BY_ONLY_USER = b"only user"  # that user's last act, at whichever address


class Report(NamedTuple):
    """Who reported a message, as what, and for whom that holds."""

    spam: bool
    reporter: bytes  # a digest of the name
    recipients: Sequence[Person]  # the reporter's own addresses
    for_everyone: bool = False  # it is the administrator's, or the site has one user
    aliases: Sequence[Person] = ()  # by which the message came, and which others may read too
    withdrawn: bool = False  # It only takes back the reporter's earlier report.
    administrator: bool = False

    def label(self, day: int) -> Entry:
        return Entry(int(not (self.spam or self.withdrawn)), int(self.spam), day)


def note_report(store: Store, traits: Traits, report: Report, moment: float) -> None:
    """Note a report of a message. A reporter's last one stands, and counts once."""
    day = day_of(moment)
    views = [traits, as_proven(traits)] if traits.undecided else [traits]
    standing = traits.service or any(history.is_familiar(store, view, day) for view in views)
    unusual = tuple(b for b in traits.bands if not history.is_template(store, traits, b))
    mostly_usual = traits.newsletter and 2 * len(unusual) < len(traits.bands)
    if report.spam:
        # A service's ordinary notice has no copies to junk, unless the administrator says so.
        if len(unusual) >= NEAR_COPY or not report.administrator:
            traits = replace(traits, bands=unusual)
        _note_source(store, traits, report, day)
    for user in _users(store, traits, report):
        # A list that the user takes part in writes for many, and lends its posters its standing.
        member = strikes.is_member(store, traits, user, day)
        strikes.count_strike(store, traits, report.label(day), user, member=member)
        _label(store, traits, report.label(day), user, standing=standing or member)
        if traits.newsletter and (mostly_usual or not report.spam):
            store[usual_text_key(traits, user)] = Entry(0, 1, day) if report.spam else NOTHING
        if report.spam and traits.address:
            store_time(store, sender_key(traits, b"reported by " + user), moment)
    if report.spam and traits.address:
        sender = traits.owner, traits.address
        correspondence.note_aliases(store, sender, report.recipients, report.aliases, day)
    if report.for_everyone and not report.administrator:
        label = report.label(day)
        for key in (
            sender_keys(traits, BY_ONLY_USER) + once_proven(traits, BY_ONLY_USER) * label.good
        ):
            store[key] = label
    weight = votes.ADMINISTRATOR if report.administrator else 1
    votes.vote(store, traits, report.label(day), report.reporter, weight)


def _users(store: Store, traits: Traits, report: Report) -> list[bytes]:
    """The addresses for which the report holds, less aliases whose readers said the opposite."""
    own = of_sender(store, traits, b"by " + report.reporter)

    def is_contested(alias: bytes) -> bool:
        said = of_sender(store, traits, b"for " + alias)
        if report.spam:
            by_administrator = of_sender(store, traits, b"reports").good >= votes.ADMINISTRATOR
            return bool(said.good and not own.good and not by_administrator)
        return bool(said.bad and not own.bad and len(report.aliases) > 1)

    aliases = [alias for _, alias in report.aliases if not is_contested(alias)]
    users = [*(user for _, user in report.recipients), *aliases][:MAX_RECIPIENTS]
    return [*users, EVERYONE] if report.for_everyone else users


def _label(store: Store, traits: Traits, label: Entry, user: bytes, *, standing: bool) -> None:
    """Store one user's label for the text and for the sender."""
    kind = b"for " + user
    for band in traits.bands:
        store[b"", band, kind] = label
    before = of_sender(store, traits, kind)
    if label.good or store[sender_key(traits, kind)].good:
        for key in once_proven(traits, kind):
            store[key] = label if label.good else NOTHING
    if label.bad:
        stopped = before.bad == STRANGER and not history.is_correspondent(store, traits, label.day)
        label = label._replace(bad=HAD_STANDING if standing and not stopped else STRANGER)
    for key in sender_keys(traits, kind):
        store[key] = label


def usual_text_key(traits: Traits, user: bytes) -> Key:
    """The key that says that a newsletter which the user reported had its sender's usual text."""
    return sender_key(traits, b"usual text " + traits.stream + user)


def source_keys(traits: Traits, band: bytes) -> list[Key]:
    """The keys that say that the reported text came from this very sender, or its proven domain."""
    kinds = [kind + traits.address for *_, kind in sender_keys(traits, b"its own")]
    if traits.origin == PROVEN and traits.company:
        kinds.append(OF_DOMAIN)
    return [(traits.owner, band, kind) for kind in kinds]


def _note_source(store: Store, traits: Traits, report: Report, day: int) -> None:
    """Record which sender a reported text came from."""
    for band in traits.bands:
        for key in source_keys(traits, band):
            for_everyone = report.for_everyone or store[key].bad == FOR_EVERYONE
            store[key] = Entry(0, FOR_EVERYONE if for_everyone else FOR_USERS, day)
        if traits.original and traits.origin == PROVEN:
            store[b"", band, b"its own"] = Entry(0, 1, day)


def forgotten_keys(owner: bytes, address: bytes) -> tuple[Key, Key]:
    """The keys that hold the day on which this address, and its domain, were last forgotten."""
    return (owner, address, b"forgotten"), (owner, b"", b"forgotten")
