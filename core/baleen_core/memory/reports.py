"""What memory keeps of a report: a label for each user that it holds for, and a vote for the rest.

How far a report reaches is settled here, by the sender's standing at the time. Otherwise a stranger
could outgrow a report by going on sending. `ladder` reads the result.
"""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from baleen_core.memory import history
from baleen_core.memory.entries import (
    DAY_SECONDS,
    EVERYONE,
    MAX_RECIPIENTS,
    MOST,
    NOTHING,
    Entry,
    Key,
    Store,
    of_sender,
    sender_key,
    sender_keys,
    stamp,
    stamped,
)
from baleen_core.memory.traits import PROVEN, Person, Traits, as_proven, digest

NEAR_COPY = 2  # bands in common
INSISTING = 3  # different messages from a sender with standing
FLOOD = 2  # different messages from a list that the user is no member of
FADE_DAYS = 60  # after which a report no longer adds to the next, or to anyone else's score
# A count of votes holds the administrator's as hundreds, and the users' as the rest.
ADMINISTRATOR = 100
# The `bad` of a label for a sender. Release 0.2.0 wrote UNWEIGHED, whatever the sender's standing.
UNWEIGHED, HAD_STANDING, STRANGER = 1, 2, 3
# The `bad` of a text's source: for whom it was reported. Release 0.2.0 always wrote the first.
FOR_EVERYONE, FOR_USERS = 1, 2
# Kinds of key: a sender was reported for this alias; and for some alias, by this user.
_FOR_ALIAS, _BY_READER = b"alias ", b"reader "
REPORTS_AGE = b"age of reports"  # in days, when a rescue last renewed their entry
OF_DOMAIN = b"its own"  # a text was reported from some proven address of this domain
BY_ONLY_USER = b"only user"  # that user's last act, at whichever address
_LEFT_BY = b"left by "  # when a user last sent what may have been a request to unsubscribe
_ANY_READER = b"a reader"  # in place of a user's address


class Report(NamedTuple):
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
    day = int(moment // DAY_SECONDS)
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
        member = _is_member(store, traits, user, day)
        _count_strike(store, traits, report, user, day, member=member)
        _label(store, traits, report.label(day), user, standing=standing or member)
        if traits.newsletter and (mostly_usual or not report.spam):
            store[usual_text_key(traits, user)] = Entry(0, 1, day) if report.spam else NOTHING
        if report.spam and traits.address:
            stamp(store, sender_key(traits, b"reported by " + user), moment)
    if report.spam and traits.address:
        _note_aliases(store, (traits.owner, traits.address), report, day)
    if report.for_everyone and not report.administrator:
        label = report.label(day)
        for key in (
            sender_keys(traits, BY_ONLY_USER) + _once_proven(traits, BY_ONLY_USER) * label.good
        ):
            store[key] = label
    _vote(store, traits, report, day)


def _is_member(store: Store, traits: Traits, user: bytes, day: int) -> bool:
    if traits.mailing_list is None:
        return False
    posts = store[_reported_posts_key(traits.mailing_list, user)]
    reported = posts.bad if day - posts.day < FADE_DAYS else 0
    return history.is_member(store, traits.mailing_list, user, reported)


def _note_aliases(store: Store, sender: Person, report: Report, day: int) -> None:
    """Mark a report that came by an alias, as its reader may write from an address of their own."""
    for _, user in report.recipients:
        store[*sender, _FOR_ALIAS + user] = NOTHING
        for _, alias in report.aliases[:MAX_RECIPIENTS]:
            store[*sender, _FOR_ALIAS + alias] = Entry(0, 1, day)
            store[*sender, _BY_READER + user] = Entry(0, 1, day)


def note_written(
    store: Store, user: bytes, recipients: Sequence[Person], moment: float, *, may_unsubscribe: bool
) -> None:
    """Let a letter undo the report that its user made for an alias, and mark a doubtful one."""
    for to in recipients:
        writers = [user]
        if store[*to, _BY_READER + user].bad:
            stamp(store, (*to, history.WRITTEN_BY + _ANY_READER), moment)
            writers.append(_ANY_READER)
        if may_unsubscribe:
            for writer in writers:
                stamp(store, (*to, _LEFT_BY + writer), moment)


def _users(store: Store, traits: Traits, report: Report) -> list[bytes]:
    """The addresses for which the report holds. It leaves alone what their own readers said."""
    own = of_sender(store, traits, b"by " + report.reporter)

    def is_contested(alias: bytes) -> bool:
        said = of_sender(store, traits, b"for " + alias)
        if report.spam:
            by_administrator = of_sender(store, traits, b"reports").good >= ADMINISTRATOR
            return bool(said.good and not own.good and not by_administrator)
        return bool(said.bad and not own.bad and len(report.aliases) > 1)

    aliases = [alias for _, alias in report.aliases if not is_contested(alias)]
    users = [*(user for _, user in report.recipients), *aliases][:MAX_RECIPIENTS]
    return [*users, EVERYONE] if report.for_everyone else users


def _label(store: Store, traits: Traits, label: Entry, user: bytes, *, standing: bool) -> None:
    kind = b"for " + user
    for band in traits.bands:
        store[b"", band, kind] = label
    before = of_sender(store, traits, kind)
    if label.good or store[sender_key(traits, kind)].good:
        for key in _once_proven(traits, kind):
            store[key] = label if label.good else NOTHING
    if label.bad:
        stopped = before.bad == STRANGER and not history.is_correspondent(store, traits, label.day)
        label = label._replace(bad=HAD_STANDING if standing and not stopped else STRANGER)
    for key in sender_keys(traits, kind):
        store[key] = label


def _once_proven(traits: Traits, kind: bytes) -> list[Key]:
    """The key by which a rescue of unproven mail still holds when its sender begins to sign."""
    if traits.origin == PROVEN or traits.refuted or not traits.address:
        return []
    return [sender_key(as_proven(traits), kind)]


def last_reported(store: Store, traits: Traits, user: bytes) -> float:
    """When this user last reported the sender as spam, or 0. An old label tells only the day."""
    label = of_sender(store, traits, b"for " + user)
    if not label.bad:
        return 0
    return max(stamped(store, sender_key(traits, b"reported by " + user)), label.day * DAY_SECONDS)


def has_written_since(store: Store, traits: Traits, user: bytes, reporter: bytes, day: int) -> bool:
    """Whether `user` wrote to the sender after the last report that holds for `reporter`."""
    sender = traits.owner, traits.address
    writers = (user, _ANY_READER) if store[*sender, _FOR_ALIAS + user].bad else (user,)
    wrote = max(history.last_written(store, sender, writer) for writer in writers)
    if traits.mail_merge:  # Her address takes letters too, though they make her no correspondent.
        if wrote <= max(stamped(store, (*sender, _LEFT_BY + writer)) for writer in writers):
            return False
        traits = replace(traits, list_address=False)
    is_later = wrote > last_reported(store, traits, reporter)
    return is_later and history.is_correspondent(store, traits, day)


def strikes_key(traits: Traits, user: bytes) -> Key:
    """The key that counts a user's reports of this sender's mail of this kind."""
    return sender_key(traits, b"strikes " + traits.stream + user)


def usual_text_key(traits: Traits, user: bytes) -> Key:
    """The key that says that a newsletter which the user reported had its sender's usual text."""
    return sender_key(traits, b"usual text " + traits.stream + user)


def list_strikes_key(mailing_list: Person, user: bytes) -> Key:
    return *mailing_list, b"list strikes " + user


def _reported_posts_key(mailing_list: Person, user: bytes) -> Key:
    """The key that counts the posts that a user has reported in a row, even as a member."""
    return *mailing_list, b"reported posts " + user


def _count_strike(
    store: Store, traits: Traits, report: Report, user: bytes, day: int, *, member: bool
) -> None:
    """Count the different messages that a user has reported. A rescue ends the count."""
    # Each count, with the number of reports that it takes to stop the mail.
    needs = {strikes_key(traits, user): strikes_needed(traits)} if traits.address else {}
    if traits.mailing_list and user != EVERYONE:
        needs[_reported_posts_key(traits.mailing_list, user)] = MOST
        if not (report.spam and member):
            needs[list_strikes_key(traits.mailing_list, user)] = FLOOD
    name = traits.message_id or digest(b"".join(traits.bands))
    message = (traits.owner, traits.address, b"message " + name + user)
    undone = has_written_since(store, traits, user, user, day)
    copied = sum(store[b"", band, b"for " + user].bad for band in traits.bands) >= NEAR_COPY
    repeated = bool(name and store[message].bad) or copied
    store[message] = report.label(day)
    for key, needed in needs.items():
        _, count, last = store[key]
        if undone or (count < needed and day - last >= FADE_DAYS):
            count = 0
        count = max(count + (not repeated), 1)
        store[key] = Entry(0, min(count, MOST), day) if report.spam else NOTHING


def note_kept(store: Store, traits: Traits, users: Sequence[bytes]) -> None:
    """Count a message that passed. A user who keeps the mail between reports is not insisting."""
    for user in users:
        needs = {strikes_key(traits, user): strikes_needed(traits)}
        if traits.mailing_list:
            needs[_reported_posts_key(traits.mailing_list, user)] = MOST
        for key, needed in needs.items():
            kept, strikes, day = store[key]
            if 0 < strikes < needed:
                store[key] = Entry(kept + 1, strikes, day) if kept + 1 < INSISTING else NOTHING


def strikes_needed(traits: Traits) -> int:
    return 1 if traits.newsletter else INSISTING


def source_keys(traits: Traits, band: bytes) -> list[Key]:
    """The keys that say that the reported text came from this very sender, or its proven domain."""
    kinds = [kind + traits.address for *_, kind in sender_keys(traits, b"its own")]
    if traits.origin == PROVEN and traits.company:
        kinds.append(OF_DOMAIN)
    return [(traits.owner, band, kind) for kind in kinds]


def _note_source(store: Store, traits: Traits, report: Report, day: int) -> None:
    for band in traits.bands:
        for key in source_keys(traits, band):
            for_everyone = report.for_everyone or store[key].bad == FOR_EVERYONE
            store[key] = Entry(0, FOR_EVERYONE if for_everyone else FOR_USERS, day)
        if traits.original and traits.origin == PROVEN:
            store[b"", band, b"its own"] = Entry(0, 1, day)


def forgotten_keys(owner: bytes, address: bytes) -> tuple[Key, Key]:
    """The keys that hold the day on which this address, and its domain, were last forgotten."""
    return (owner, address, b"forgotten"), (owner, b"", b"forgotten")


def _vote(store: Store, traits: Traits, report: Report, day: int) -> None:
    label, weight = report.label(day), ADMINISTRATOR if report.administrator else 1

    def keys(kind: bytes) -> list[Key]:
        texts = [(b"", band, kind) for band in traits.bands]
        return [*sender_keys(traits, kind), *_once_proven(traits, kind) * label.good, *texts]

    now = Entry(label.good * weight, label.bad * weight, day)
    kinds = (b"by " + report.reporter, b"reports", REPORTS_AGE)
    for own, key, age_key in zip(*map(keys, kinds), strict=True):
        before, total = store[own], store[key]
        # A rescue neither renews nor erases the reports of a text. A sender's entry must be
        # renewed, as the rescue lasts only as long as it does, so their age is kept beside it.
        renews = report.spam or not total.bad or key[1] not in traits.bands
        age = day - as_of_last_report(total, store[age_key]).day
        faded = renews and age >= FADE_DAYS
        good, bad = (_recount(total[n], before[n], now[n], faded=faded) for n in (0, 1))
        store[own], store[key] = now, Entry(good, bad, day if renews or not bad else total.day)
        if renews and bad and age > 0 and not report.spam:
            store[age_key] = Entry(0, min(age, FADE_DAYS), day)
        elif store[age_key].bad:
            store[age_key] = NOTHING


def as_of_last_report(votes: Entry, age: Entry) -> Entry:
    """The votes, dated by their last spam report if a rescue has renewed them since."""
    return votes._replace(day=votes.day - age.bad) if age.day == votes.day else votes


def _recount(total: int, before: int, now: int, *, faded: bool) -> int:
    """A count of votes, after one reporter's has changed. Only the users' votes fade."""
    administrators = total // ADMINISTRATOR - before // ADMINISTRATOR
    users = 0 if faded else total % ADMINISTRATOR - before % ADMINISTRATOR
    administrators = min(max(administrators, 0) + now // ADMINISTRATOR, MOST // ADMINISTRATOR)
    users = min(max(users, 0) + now % ADMINISTRATOR, MOST % ADMINISTRATOR)
    return administrators * ADMINISTRATOR + users
