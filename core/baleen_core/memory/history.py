"""What memory keeps of the mail itself: whose mail passed, and whom users wrote to.

A sender's standing follows from that. Reports are in `reports`, and the rules in `ladder`.
"""

from collections.abc import Sequence

from baleen_core.days import day_of
from baleen_core.memory.entries import (
    EVERYONE,
    MAX_COUNT,
    MAX_RECIPIENTS,
    NOTHING,
    Entry,
    Key,
    Store,
    erase_time,
    sender_key,
    store_time,
    stored_time,
)
from baleen_core.memory.traits import PROVEN, Person, Traits

PASSED_BELOW, CLEAR_SPAM = 5.0, 8.0
STANDING_DAYS = 3  # on which a sender's mail has passed, or a list's, or a text
MATURE = 200  # times that a sender's mail has passed
RETURNING_DAYS = 7  # A post may wait for a moderator.
ONE_USER_MESSAGES = 50

WRITTEN_BY = b"written by "  # the kind of key that holds when a user last wrote to an address
_SEEN_UNPROVEN = b"seen unproven"
_SITE: Key = (b"", b"", b"site")
_USERS: Key = (b"", b"", b"users")  # how many user names mail came for, and how many messages


def keys_of(traits: Traits) -> tuple[Key | None, Key | None, Key | None]:
    """The keys of the address, its domain and its network, where it has them."""
    has_domain = traits.address and traits.own_domain
    return (
        sender_key(traits, b"seen") if traits.address else None,
        (traits.owner, b"", b"seen " + traits.origin) if has_domain else None,
        (b"", traits.network, b"network") if traits.network else None,
    )


def note_scanned(
    store: Store, traits: Traits, score: float, day: int, users: Sequence[bytes] = (EVERYONE,)
) -> None:
    """Count a message in the history of its address, domain and network, once a day.

    `score` is the model's alone, so that memory never feeds on itself. `users` are the addresses
    that it came for, which stored mail doesn't tell.
    """
    if PASSED_BELOW <= score < CLEAR_SPAM:
        return
    passed = score < PASSED_BELOW
    for key in filter(None, keys_of(traits)):
        good, bad, last = store[key]
        if last != day or not (passed or bad):
            store[key] = Entry(
                min(good + passed, MAX_COUNT), min(bad + (not passed), MAX_COUNT), day
            )
            if passed and key[1] == traits.address:
                _note_first_of_the_day(store, traits, day)
    if passed and traits.mailing_list:
        for user in users:
            _count_day(store, (*traits.mailing_list, b"seen by " + user), day)


def _note_first_of_the_day(store: Store, traits: Traits, day: int) -> None:
    """Note what needs only a sender's first good message of each day."""
    if (traits.origin != PROVEN or traits.customer) and not traits.refuted:
        # Its other entries can't be found by the address alone.
        store[traits.owner, traits.address, _SEEN_UNPROVEN] = Entry(1, 0, day)
    if (site := store[_SITE])[::2] != (MATURE, day):
        store[_SITE] = Entry(min(site.good + 1, MATURE), 0, day)
    # One message a day is enough to learn a service's templates, and keeps the table small.
    if traits.service and (traits.no_reply or not traits.newsletter):
        for band in traits.bands:
            _count_day(store, _template_key(traits, band), day)


def _count_day(store: Store, key: Key, day: int) -> None:
    """Add one to a count of days, unless this day is counted already."""
    if (entry := store[key]).day != day:
        store[key] = Entry(min(entry.good + 1, MAX_COUNT), 0, day)


def _template_key(traits: Traits, band: bytes) -> Key:
    return traits.owner, traits.address, b"seen text " + band


def is_template(store: Store, traits: Traits, band: bytes) -> bool:
    """Whether this band of text is part of the sender's ordinary mail."""
    return store[_template_key(traits, band)].good >= STANDING_DAYS


def before_today(store: Store, traits: Traits, day: int) -> list[Entry]:
    """The history of the address, the domain and the network.

    Today's good mail is left out, so that a burst of harmless mail buys no trust.
    """
    entries = []
    for key in keys_of(traits):
        entry = store[key] if key else NOTHING
        if entry.good and entry.day == day:
            entry = Entry(entry.good - 1, entry.bad, day)
        entries.append(entry)
    return entries


def is_mature(store: Store) -> bool:
    """Whether memory has seen enough mail for an unknown sender to stand out."""
    return store[_SITE].good >= MATURE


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
    store: Store, author: Person, message_id: bytes, recipients: Sequence[Person], moment: float
) -> None:
    """Note whom a user wrote to. Never call it for a bounce or an automatic reply."""
    done = Entry(1, 0, day_of(moment))
    for owner, address in recipients[:MAX_RECIPIENTS]:
        store[owner, address, b"written to"] = done
        store_time(store, (owner, address, WRITTEN_BY + author[1]), moment)
        if message_id:
            store[owner, address, b"sent " + message_id] = done
            store[owner, b"", b"sent " + message_id] = done
    if message_id:
        store[b"", message_id, b"sent"] = done
        store[*author, b"sent by " + message_id] = done


def forget_sent(
    store: Store, author: Person, message_id: bytes, recipients: Sequence[Person]
) -> None:
    """Undo `note_sent`, for recipients to whom nobody had written before."""
    for owner, address in recipients:
        store[owner, address, b"written to"] = NOTHING
        erase_time(store, (owner, address, WRITTEN_BY + author[1]))
        store[owner, address, b"sent " + message_id] = NOTHING
        store[owner, b"", b"sent " + message_id] = NOTHING
    if recipients:
        store[b"", message_id, b"sent"] = NOTHING
        store[*author, b"sent by " + message_id] = NOTHING


def disown(store: Store, message_id: bytes, day: int) -> None:
    """Mark a message as a suspect's, so that memory learns nothing from it in a Sent folder."""
    if message_id:
        store[b"", message_id, b"sent by a suspect"] = Entry(0, 1, day)


def is_disowned(store: Store, message_id: bytes) -> bool:
    """Whether the message with this Message-ID was sent by a suspect login."""
    return bool(store[b"", message_id, b"sent by a suspect"].bad)


def was_written_to(store: Store, person: Person) -> bool:
    return bool(store[*person, b"written to"].good)


def is_known(store: Store, person: Person) -> bool:
    """Whether a user has written to this address, or mail from it has passed."""
    kinds = (b"written to", b"seen " + PROVEN, _SEEN_UNPROVEN)
    return any(store[*person, kind].good for kind in kinds)


def last_written(store: Store, to: Person, user: bytes) -> float:
    """When this user last wrote to that address, or 0."""
    return stored_time(store, (*to, WRITTEN_BY + user))


def is_correspondent(store: Store, traits: Traits, day: int) -> bool:
    """Whether a user wrote to this sender. Writing to a list's address is writing to nobody."""
    if traits.list_address or not was_written_to(store, (traits.owner, traits.address)):
        return False
    return not _is_doubtful(store, traits, day)


def _is_doubtful(store: Store, traits: Traits, day: int) -> bool:
    """Whether the sender is refuted, or comes unproven from a new place though once proven."""
    if traits.origin == PROVEN or before_today(store, traits, day)[0].good:
        return False
    return traits.refuted or bool(store[traits.owner, traits.address, b"seen " + PROVEN].good)


def thread_of(store: Store, traits: Traits) -> list[bytes]:
    """The ids of the site's own messages that this one answers."""
    return [parent for parent in traits.parents if store[b"", parent, b"sent"].good]


def day_of_original(store: Store, traits: Traits, recipients: Sequence[Person], day: int) -> int:
    """The day on which a user sent this sender, or its company, what the message answers. Or 0.

    Every member of a list has seen a post, so there it counts only for the user who made it.
    """
    thread = thread_of(store, traits)
    if traits.mailing_list or traits.list_address:
        thread = [p for p in thread if any(store[*r, b"sent by " + p].good for r in recipients)]
    if not thread or _is_doubtful(store, traits, day):
        return 0
    asked = (
        [traits.address, b""] if traits.origin == PROVEN and traits.company else [traits.address]
    )
    return max(store[traits.owner, one, b"sent " + p].day for one in asked for p in thread)


def days_kept(store: Store, traits: Traits) -> int:
    """On how many days this sender's mail has passed."""
    return store[sender_key(traits, b"seen")].good if traits.address else 0


def is_familiar(store: Store, traits: Traits, day: int) -> bool:
    """Whether the sender's mail has passed on several days, or a user has written to it."""
    return days_kept(store, traits) >= STANDING_DAYS or is_correspondent(store, traits, day)


def is_member(store: Store, mailing_list: Person, user: bytes, reported: int) -> bool:
    """Whether this user has posted to the list, or has kept its mail.

    Mail that passed wasn't kept if the user has since `reported` a post for each of those days.
    """
    days = max(store[*mailing_list, b"seen by " + one].good for one in (user, EVERYONE))
    kept = days >= STANDING_DAYS and days > reported
    return kept or bool(last_written(store, mailing_list, user))


def was_sent(store: Store, owner: bytes, address: bytes, message_id: bytes, day: int) -> bool:
    """Whether this user sent a message with this id in the last few days."""
    return day - store[owner, address, b"sent by " + message_id].day <= RETURNING_DAYS


def is_returning(store: Store, traits: Traits, day: int) -> bool:
    """Whether a user's own message is coming back, or a guest passes on a user's invitation."""
    if traits.origin == PROVEN or not traits.checked:  # It needs no excuse.
        return False
    if was_sent(store, traits.owner, traits.address, traits.message_id, day):
        return True
    return traits.guest is not None and any(
        store[*traits.guest, b"sent " + parent].good
        and store[traits.owner, traits.address, b"sent by " + parent].good
        for parent in traits.parents
    )
