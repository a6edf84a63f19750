"""How many different messages of a sender or a list one user has reported in a row.

Mail from a sender with standing is junked only for a user who insists in this way.
"""

from collections.abc import Sequence

from baleen_core.memory import history
from baleen_core.memory.correspondence import has_written_since
from baleen_core.memory.entries import (
    EVERYONE,
    MAX_COUNT,
    NOTHING,
    Entry,
    Key,
    Store,
    sender_key,
)
from baleen_core.memory.traits import NEAR_COPY, Person, Traits, digest
from baleen_core.memory.votes import FADE_DAYS

INSISTING = 3  # different messages from a sender with standing
FLOOD = 2  # different messages from a list that the user is no member of


def strikes_key(traits: Traits, user: bytes) -> Key:
    """The key that counts a user's reports of this sender's mail of this kind."""
    return sender_key(traits, b"strikes " + traits.stream + user)


def list_strikes_key(mailing_list: Person, user: bytes) -> Key:
    """The key that counts a user's reports of a list that the user is no member of."""
    return *mailing_list, b"list strikes " + user


def _reported_posts_key(mailing_list: Person, user: bytes) -> Key:
    """The key that counts the posts that a user has reported in a row, even as a member."""
    return *mailing_list, b"reported posts " + user


def strikes_needed(traits: Traits) -> int:
    """How many different messages a user must report before such mail is junked."""
    return 1 if traits.newsletter else INSISTING


def is_member(store: Store, traits: Traits, user: bytes, day: int) -> bool:
    """Whether the message came by a list that this user takes part in."""
    if traits.mailing_list is None:
        return False
    posts = store[_reported_posts_key(traits.mailing_list, user)]
    reported = posts.bad if day - posts.day < FADE_DAYS else 0
    return history.is_member(store, traits.mailing_list, user, reported)


def count_strike(store: Store, traits: Traits, label: Entry, user: bytes, *, member: bool) -> None:
    """Count the different messages that a user has reported. A rescue ends the count."""
    spam, day = bool(label.bad), label.day
    # Each count, with the number of reports that it takes to stop the mail.
    needs = {strikes_key(traits, user): strikes_needed(traits)} if traits.address else {}
    if traits.mailing_list and user != EVERYONE:
        needs[_reported_posts_key(traits.mailing_list, user)] = MAX_COUNT
        if not (spam and member):
            needs[list_strikes_key(traits.mailing_list, user)] = FLOOD
    name = traits.message_id or digest(b"".join(traits.bands))
    message = (traits.owner, traits.address, b"message " + name + user)
    undone = has_written_since(store, traits, user, user, day)
    copied = sum(store[b"", band, b"for " + user].bad for band in traits.bands) >= NEAR_COPY
    repeated = bool(name and store[message].bad) or copied
    store[message] = label
    for key, needed in needs.items():
        _, count, last = store[key]
        if undone or (count < needed and day - last >= FADE_DAYS):
            count = 0
        count = max(count + (not repeated), 1)
        store[key] = Entry(0, min(count, MAX_COUNT), day) if spam else NOTHING


def note_kept(store: Store, traits: Traits, users: Sequence[bytes]) -> None:
    """Count a message that passed. A user who keeps the mail between reports is not insisting."""
    for user in users:
        needs = {strikes_key(traits, user): strikes_needed(traits)}
        if traits.mailing_list:
            needs[_reported_posts_key(traits.mailing_list, user)] = MAX_COUNT
        for key, needed in needs.items():
            kept, strikes, day = store[key]
            if 0 < strikes < needed:
                store[key] = Entry(kept + 1, strikes, day) if kept + 1 < INSISTING else NOTHING
