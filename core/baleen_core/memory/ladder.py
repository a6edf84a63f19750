"""What is remembered of each event, and what is recalled for a message.

The daemon, training and replays all go through these rules. Only the store differs.
"""

from collections.abc import Iterator, Sequence
from itertools import starmap
from operator import attrgetter
from typing import NamedTuple, Protocol

from baleen_core.memory.traits import PROVEN, Traits
from baleen_core.sender.facts import Recollection, Ruling

# The domain and the address that an entry is about, by which it can be forgotten; then its kind.
Key = tuple[bytes, bytes, bytes]
Person = tuple[bytes, bytes]  # as `traits.person` gives

MOST = 255  # of a count
ADMINISTRATOR = 100  # reporters
AGREEMENT = 2  # reporters who make a sender or a text spam for everyone
# A sender whose mail has passed on so many days is established. It takes more reporters to junk its
# mail for everyone, and spam that copies its text doesn't count against it.
ESTABLISHED_DAYS, ESTABLISHED_AGREEMENT = 3, 4
NEAR_COPY = 2  # bands in common
PASSED_BELOW, CLEAR_SPAM = 5.0, 8.0
MATURE = 200  # times that a sender's mail has passed
MAX_RECIPIENTS = 50
RETURNING_DAYS = 7  # A post may wait for a moderator.

ONE_USER_MESSAGES = 50

_SITE: Key = (b"", b"", b"site")
_USERS: Key = (b"", b"", b"users")  # how many user names mail came for, and how many messages
SEEDED: Key = (b"", b"", b"seeded")  # from stored mail, last on this day
# These kinds make room first, so that a flood of senders can't push out a user's report.
PASSING = (b"seen", b"network", b"sent")


class Entry(NamedTuple):
    good: int = 0
    bad: int = 0
    day: int = 0  # since 1970, of the last change


NOTHING = Entry()


class Store(Protocol):
    """Memory's entries by key. One that is unknown, or has expired, is NOTHING."""

    def __getitem__(self, key: Key, /) -> Entry: ...
    def __setitem__(self, key: Key, entry: Entry, /) -> None: ...


class Scratch(dict[Key, Entry]):
    """A store that lasts as long as one training or replay."""

    def __missing__(self, key: Key) -> Entry:
        return NOTHING


def _sender(traits: Traits, kind: bytes) -> Key:
    return traits.owner, traits.address, kind + b" " + traits.origin + traits.customer


def _sender_keys(traits: Traits, kind: bytes) -> list[Key]:
    """The keys for a report about this sender.

    Its mail may be proven one day, and go unchecked the next. On one network, those are the same.
    """
    if not traits.address:
        return []
    if not traits.network or (traits.checked and traits.origin != PROVEN):
        return [_sender(traits, kind)]
    unchecked = kind + b" unchecked " + traits.network + traits.customer
    return [_sender(traits, kind), (traits.owner, traits.address, unchecked)]


def _last_report(store: Store, traits: Traits, kind: bytes) -> Entry:
    entries = (store[key] for key in _sender_keys(traits, kind))
    return max(entries, key=attrgetter("day"), default=NOTHING)


def _histories(traits: Traits) -> tuple[Key | None, Key | None, Key | None]:
    """The keys of the address, its domain and its network, where it has them."""
    has_domain = traits.address and traits.own_domain
    return (
        _sender(traits, b"seen") if traits.address else None,
        (traits.owner, b"", b"seen " + traits.origin) if has_domain else None,
        (b"", traits.network, b"network") if traits.network else None,
    )


def _subjects(traits: Traits, kind: bytes) -> Iterator[Key]:
    """What a report is about: the sender, and each band of the text."""
    yield from _sender_keys(traits, kind)
    yield from ((b"", band, kind) for band in traits.bands)


def _threads(traits: Traits, recipient: bytes) -> list[Key]:
    """The keys for a recipient's report about this sender's replies in this thread."""
    return [(traits.owner, traits.address, b"thread " + p + recipient) for p in traits.parents]


def note_scanned(store: Store, traits: Traits, score: float, day: int) -> None:
    """Count a message in the history of its address, domain and network, once a day.

    `score` is the model's alone, so that memory never feeds on itself.
    """
    if PASSED_BELOW <= score < CLEAR_SPAM:
        return
    passed = score < PASSED_BELOW
    for key in filter(None, _histories(traits)):
        good, bad, last = store[key]
        if last != day or not (passed or bad):
            store[key] = Entry(min(good + passed, MOST), min(bad + (not passed), MOST), day)
            if passed and key[1] == traits.address and (site := store[_SITE])[::2] != (MATURE, day):
                store[_SITE] = Entry(min(site.good + 1, MATURE), 0, day)


def note_users(store: Store, users: Sequence[bytes], day: int) -> None:
    """Count the user names that mail comes for, until there are two."""
    count, messages, _ = before = store[_USERS]
    if count > 1:
        return
    for user in users[:2]:
        count += not store[b"", user, b"user"].good
        store[b"", user, b"user"] = Entry(1, 0, day)
    if (now := Entry(count, min(messages + 1, ONE_USER_MESSAGES), day)) != before:
        store[_USERS] = now


def has_one_user(store: Store) -> bool:
    return store[_USERS][:2] == (1, ONE_USER_MESSAGES)


def note_sent(
    store: Store, author: Person, message_id: bytes, recipients: Sequence[Person], day: int
) -> None:
    """Note whom a user wrote to. Never call it for a bounce or an automatic reply."""
    for owner, address in recipients[:MAX_RECIPIENTS]:
        store[owner, address, b"written to"] = Entry(1, 0, day)
        if message_id:
            store[owner, address, b"sent " + message_id] = Entry(1, 0, day)
    if message_id:
        store[b"", message_id, b"sent"] = Entry(1, 0, day)
        store[*author, b"sent by " + message_id] = Entry(1, 0, day)


class Report(NamedTuple):
    spam: bool
    reporter: bytes  # a digest of the name
    recipients: Sequence[Person]  # the reporter's own addresses
    for_everyone: bool = False  # it is the administrator's, or the site has one user
    aliases: Sequence[Person] = ()  # by which the message came, and which others may read too
    withdrawn: bool = False  # It only takes back the reporter's earlier report.


def note_report(store: Store, traits: Traits, report: Report, day: int) -> None:
    """Note a report of a sender and a text. A reporter's last one stands, and counts once."""
    label = Entry(int(not (report.spam or report.withdrawn)), int(report.spam), day)
    aliases = [one for one in report.aliases if not _anothers_rescue(store, traits, report, one)]
    for _, recipient in [*report.recipients, *aliases][:MAX_RECIPIENTS]:
        for key in (*_subjects(traits, b"for " + recipient), *_threads(traits, recipient)):
            store[key] = label
    weight = ADMINISTRATOR if report.for_everyone else 1
    own = _subjects(traits, b"by " + report.reporter)
    for said, key in zip(own, _subjects(traits, b"reports"), strict=True):
        before, total = store[said], store[key]
        store[said] = now = Entry(label.good * weight, label.bad * weight, day)
        good, bad = (min(max(total[n] + now[n] - before[n], 0), MOST) for n in (0, 1))
        store[key] = Entry(good, bad, day)
    if label.good:
        for key in filter(None, _histories(traits)[:2]):
            store[key] = store[key]._replace(bad=0)
    elif report.spam and traits.origin == PROVEN:
        for band in traits.bands:
            store[traits.owner, band, b"its own"] = label
            if traits.original:
                store[b"", band, b"its own"] = label


def _anothers_rescue(store: Store, traits: Traits, report: Report, alias: Person) -> bool:
    """Whether another reader of the alias wants this sender's mail."""
    kinds = (b"for " + alias[1], b"by " + report.reporter, b"reports")
    rescued, own, total = (_last_report(store, traits, kind).good for kind in kinds)
    return bool(rescued and not own and total < ADMINISTRATOR)


def _was_sent(store: Store, owner: bytes, address: bytes, message_id: bytes, day: int) -> bool:
    """Whether this user sent a message with this id in the last few days."""
    return day - store[owner, address, b"sent by " + message_id].day <= RETURNING_DAYS


def _is_returning(store: Store, traits: Traits, day: int) -> bool:
    """Whether a user's own message is coming back, or a guest passes on a user's invitation."""
    if traits.origin == PROVEN or not traits.checked:  # It needs no excuse.
        return False
    if _was_sent(store, traits.owner, traits.address, traits.message_id, day):
        return True
    return traits.guest is not None and any(
        store[*traits.guest, b"sent " + parent].good
        and store[traits.owner, traits.address, b"sent by " + parent].good
        for parent in traits.parents
    )


def recall(store: Store, traits: Traits, recipients: Sequence[Person], day: int) -> Recollection:
    address, domain, network = [
        _before(store[k], day) if k else NOTHING for k in _histories(traits)
    ]
    thread = [parent for parent in traits.parents if store[b"", parent, b"sent"].good]
    written_to = bool(store[traits.owner, traits.address, b"written to"].good)
    written_to = written_to and not _is_doubtful(store, traits, address)
    days = (store[traits.owner, traits.address, b"sent " + parent].day for parent in thread)
    asked = max(days, default=0) if written_to else 0
    known = address.good >= ESTABLISHED_DAYS or (written_to and traits.origin == PROVEN)
    return Recollection(
        ruling=_ruling(store, traits, recipients, domain, asked=asked, known=known),
        mature=store[_SITE].good >= MATURE and bool(traits.address),
        address_good=address.good,
        address_bad=address.bad,
        domain_good=domain.good,
        domain_bad=domain.bad,
        network_good=network.good,
        network_bad=network.bad,
        written_to=written_to,
        proven=traits.origin == PROVEN,
        thread=bool(thread),
        met=bool(address.day),
        returning=_is_returning(store, traits, day),
        own_bounce=traits.returned is not None and _was_sent(store, *traits.returned, day),
    )


def _is_doubtful(store: Store, traits: Traits, history: Entry) -> bool:
    """Whether the sender is refuted, or comes unproven from a new place though once proven."""
    if traits.origin == PROVEN or history.good:
        return False
    return traits.refuted or bool(store[traits.owner, traits.address, b"seen " + PROVEN].good)


def _before(entry: Entry, day: int) -> Entry:
    """A history without today's good mail, so that a burst of harmless mail buys no trust."""
    return Entry(entry.good - 1, entry.bad, day) if entry.good and entry.day == day else entry


def _ruling(
    store: Store,
    traits: Traits,
    recipients: Sequence[Person],
    domain: Entry,
    *,
    asked: int,
    known: bool,
) -> Ruling:
    """What users' reports and replies decide for a message, whatever its score.

    A message has one verdict, so one recipient's rescue passes it, and junking takes them all.
    `asked` is the day on which a user sent this sender what the message answers, or else 0.
    """
    sender = _last_report(store, traits, b"reports")
    reputable = domain.good >= ESTABLISHED_DAYS or sender.good > sender.bad
    copied = {} if known or asked else _copied(store, traits, reputable=reputable)
    if sender is NOTHING and not copied:
        return "reply" if asked else ""
    labels = {address: _last_report(store, traits, b"for " + address) for _, address in recipients}
    if any(label.good for label in labels.values()):
        return "rescued"

    def objects(address: bytes, label: Entry) -> bool:
        """Whether this recipient reported the sender or the text, and hasn't written since."""
        if label.bad:
            return label.day > asked or any(store[key].bad for key in _threads(traits, address))
        return sum(store[b"", band, b"for " + address].bad for band in copied) >= NEAR_COPY

    if 0 < len(recipients) <= MAX_RECIPIENTS and all(starmap(objects, labels.items())):
        return "reported"
    if asked:
        return "reply"
    if traits.origin == PROVEN:  # Mail that went unchecked may have been forged.
        sender = store[_sender(traits, b"reports")]
    needed = ESTABLISHED_AGREEMENT if known else AGREEMENT
    agreed = sum(_agreed(entry, AGREEMENT) for entry in copied.values()) >= NEAR_COPY
    return "campaign" if agreed or _agreed(sender, needed) else ""


def _copied(store: Store, traits: Traits, *, reputable: bool) -> dict[bytes, Entry]:
    """The reported bands, less those that phishing may have copied from this proven sender.

    Writing under its own name shows that too, unless the reported copies did so as well.
    """
    found = {band: e for band in traits.bands if (e := store[b"", band, b"reports"]).bad}
    if traits.origin != PROVEN or not (reputable or traits.original):
        return found
    owner = traits.owner
    return {
        band: entry
        for band, entry in found.items()
        if any(store[by, band, b"its own"].bad for by in ([owner] if reputable else [owner, b""]))
    }


def _agreed(reports: Entry, needed: int) -> bool:
    return reports.bad >= needed and reports.bad > reports.good
