"""The site's count of reports and rescues, for a sender and for a text.

It is how one person's report bears on everybody else's mail. Each reporter counts once.
"""

from baleen_core.memory.entries import (
    MAX_COUNT,
    NOTHING,
    Entry,
    Key,
    Store,
    once_proven,
    sender_keys,
)
from baleen_core.memory.traits import Traits

FADE_DAYS = 60  # after which a report no longer adds to the next, or to anyone else's score
# A count of votes holds the administrator's as hundreds, and the users' as the rest.
ADMINISTRATOR = 100
REPORTS_AGE = b"age of reports"  # in days, when a rescue last renewed their entry


def vote(store: Store, traits: Traits, label: Entry, reporter: bytes, weight: int) -> None:
    """Add a reporter's label to the site's counts, in place of any that they gave before."""
    spam, day = bool(label.bad), label.day

    def keys(kind: bytes) -> list[Key]:
        texts = [(b"", band, kind) for band in traits.bands]
        return [*sender_keys(traits, kind), *once_proven(traits, kind) * label.good, *texts]

    now = Entry(label.good * weight, label.bad * weight, day)
    kinds = (b"by " + reporter, b"reports", REPORTS_AGE)
    for own, key, age_key in zip(*map(keys, kinds), strict=True):
        before, total = store[own], store[key]
        # A rescue neither renews nor erases the reports of a text. A sender's entry must be
        # renewed, as the rescue lasts only as long as it does, so their age is kept beside it.
        renews = spam or not total.bad or key[1] not in traits.bands
        age = day - as_of_last_report(total, store[age_key]).day
        faded = renews and age >= FADE_DAYS
        good, bad = (_recount(total[n], before[n], now[n], faded=faded) for n in (0, 1))
        store[own], store[key] = now, Entry(good, bad, day if renews or not bad else total.day)
        if renews and bad and age > 0 and not spam:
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
    administrators = min(max(administrators, 0) + now // ADMINISTRATOR, MAX_COUNT // ADMINISTRATOR)
    users = min(max(users, 0) + now % ADMINISTRATOR, MAX_COUNT % ADMINISTRATOR)
    return administrators * ADMINISTRATOR + users
