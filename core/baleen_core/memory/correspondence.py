"""Whether a user has written to a sender since reporting it, which undoes the report.

A report may be of mail that came to an alias, such as sales@, whose readers then write from their
own addresses. Mail that may only have been a request to unsubscribe undoes no report of a mailing.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from baleen_core.days import DAY_SECONDS
from baleen_core.memory import history
from baleen_core.memory.entries import (
    MAX_RECIPIENTS,
    NOTHING,
    Entry,
    Store,
    of_sender,
    sender_key,
    store_time,
    stored_time,
)
from baleen_core.memory.traits import Person, Traits

# Kinds of key: a sender was reported for this alias; and for some alias, by this user.
_FOR_ALIAS, _BY_READER = b"alias ", b"reader "
_UNSUBSCRIBED_BY = b"left by "  # when a user last sent what may have been a request to unsubscribe
_ANY_READER = b"a reader"  # in place of a user's address


def note_aliases(
    store: Store, sender: Person, readers: Sequence[Person], aliases: Sequence[Person], day: int
) -> None:
    """Record that a sender was reported for mail to these aliases, and by which readers."""
    for _, user in readers:
        store[*sender, _FOR_ALIAS + user] = NOTHING
        for _, alias in aliases[:MAX_RECIPIENTS]:
            store[*sender, _FOR_ALIAS + alias] = Entry(0, 1, day)
            store[*sender, _BY_READER + user] = Entry(0, 1, day)


def note_written(
    store: Store, user: bytes, recipients: Sequence[Person], moment: float, *, may_unsubscribe: bool
) -> None:
    """Record that a user wrote to these recipients, as far as that bears on reports.

    It may undo a report that the user made for an alias. `may_unsubscribe` says that the mail
    may have been no more than a request to unsubscribe.
    """
    for to in recipients:
        writers = [user]
        if store[*to, _BY_READER + user].bad:
            store_time(store, (*to, history.WRITTEN_BY + _ANY_READER), moment)
            writers.append(_ANY_READER)
        if may_unsubscribe:
            for writer in writers:
                store_time(store, (*to, _UNSUBSCRIBED_BY + writer), moment)


def last_reported(store: Store, traits: Traits, user: bytes) -> float:
    """When this user last reported the sender as spam, or 0. An old label tells only the day."""
    label = of_sender(store, traits, b"for " + user)
    if not label.bad:
        return 0
    return max(
        stored_time(store, sender_key(traits, b"reported by " + user)), label.day * DAY_SECONDS
    )


def has_written_since(store: Store, traits: Traits, user: bytes, reporter: bytes, day: int) -> bool:
    """Whether `user` wrote to the sender after the last report that holds for `reporter`."""
    sender = traits.owner, traits.address
    writers = (user, _ANY_READER) if store[*sender, _FOR_ALIAS + user].bad else (user,)
    wrote = max(history.last_written(store, sender, writer) for writer in writers)
    if traits.mail_merge:  # A person's mass mailing, whose address takes ordinary mail too.
        if wrote <= max(
            stored_time(store, (*sender, _UNSUBSCRIBED_BY + writer)) for writer in writers
        ):
            return False
        traits = replace(traits, list_address=False)
    is_later = wrote > last_reported(store, traits, reporter)
    return is_later and history.is_correspondent(store, traits, day)
