"""Deciding whether a login's mail looks like a hijacked account's, without clock or database.

A *stranger* is an outside address that nobody at the site has written to or had mail from. A login
becomes a suspect when one of three counts reaches its limit:

1. `spam`: messages that score as spam. Clean mail and time drain the count.
2. `strangers`: messages to strangers. Each day drains as many as the login sends on a busy day.
3. `copies`: messages with one subject to strangers, however slowly, from a login that has few.

No single message reaches a limit, and mail that raised a count is no part of the habit until the
count has drained.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from baleen_core.days import DAY_SECONDS, day_of
from baleen_core.memory.notes import Submitted
from baleen_core.outbound.account import (
    Account,
    Counted,
    Day,
    Gauge,
    Mailing,
    Reason,
    Suspicion,
)

WEEK_SECONDS = 7 * DAY_SECONDS
FIRST_MONTH_SECONDS = 35 * DAY_SECONDS  # Until then, a monthly mailing may not have been seen yet.

SPAM_LIMIT = 15
SPAM_TO_KNOWN = 0.5  # the weight of spam that goes to no stranger
SPAM_DRAIN_BY_CLEAN, SPAM_DRAIN_BY_DAY = 0.03, 0.1  # for each clean message; for each day
# Spam that goes to the same few addresses again is being reported, or forwarded.
REPORTING_ADDRESSES = 5

STRANGERS_LIMIT = 35
# Large numbers vary more, so each daily stranger beyond these many adds to the limit.
MANY_STRANGERS, LIMIT_PER_STRANGER = 20, 3
MOST_WEIGHT = 10  # of one message, whose weight is the square root of its number of strangers
ACTIVE_DAYS, DAYS_PER_ODD_DAY = 25, 9  # A busy day is the third busiest of the last 25 with mail.
LEAST_HABIT, FIRST_WEEK_HABIT = 1, 15  # the least daily allowance: later, and in the first week
# A new login has shown a habit once its messages to known people outnumber the others by so many.
STEADY_LEAD = 10
FEW_ORDINARY = 2  # messages to colleagues or known people, which show that a person uses the login
BURST_SECONDS = 60  # Nobody writes one message after another so quickly.
CROWD = 50  # strangers on one message

COPIES_LIMIT = 40
FEW_STRANGERS = 10  # on a busy day
MOST_MAIL = 2 / 3  # of a new login's mail to strangers, if one subject is to make it a suspect
GROWTH = 0.25  # the share of a mailing's readers that may be new in a week
NEWSLETTER_READERS = 30  # A mailing to so many known people is a newsletter.
WANTED_COPIES = 5  # `clear --wanted` accepts for good a subject that was sent so often.


class Recipients(NamedTuple):
    """What the site knows of a message's outside recipients."""

    addresses: Sequence[bytes]
    strangers: int
    readers: int  # those who are known, and were sent no mail in the last day


def count(account: Account, mail: Submitted, to: Recipients, watched_since: float) -> None:
    """Count a message to the outside, and make the login a suspect if it passes a limit."""
    now = mail.time
    first_month = now - watched_since < FIRST_MONTH_SECONDS
    # The site knows too little as yet, of its correspondents and of this login.
    learning = first_month and now - account.first < WEEK_SECONDS
    in_burst = now - account.last < BURST_SECONDS
    _pass_time(account, now)
    day = account.days.setdefault(day_of(now), Day())
    mailing = _mailing(account, mail, learning=learning)
    if mailing.wanted:
        _count_readers(mailing, day, to.readers + to.strangers)
        return
    first_newsletter = first_month and mail.newsletter
    unknown_readers = to.strangers if first_newsletter and not mail.doubtful else 0
    _count_readers(mailing, day, to.readers + unknown_readers)
    if unknown_readers and mailing.to_strangers:  # Each subject counts only once.
        return
    strangers = unknown_readers or to.strangers - _new_readers(account, mail, mailing, to.strangers)
    mailing.to_strangers += bool(strangers)
    mailing.to_known += not strangers

    # A first newsletter by Bcc is a few messages to many strangers.
    weight = min(math.sqrt(strangers), 1 if first_month else MOST_WEIGHT)
    day.strangers += weight
    if learning and not _has_shown_habit(account, strangers, in_burst=in_burst):
        weight = 0
    if weight:
        account.strangers.add(weight, now)

    sends_newsletters = first_newsletter or _usual_readers(account, now) >= NEWSLETTER_READERS
    is_clean = not (mail.doubtful if strangers else mail.spam)
    spam = not is_clean and _spams_others(account, to) and bool(strangers or not sends_newsletters)
    if spam:
        account.spam.add(1 if strangers else SPAM_TO_KNOWN, now)
        mailing.spam += 1
    elif is_clean:
        account.spam.drain(SPAM_DRAIN_BY_CLEAN)

    if weight or spam or (strangers and not mailing.usual):
        account.counted.append(Counted(now, mail.fingerprint, strangers, spam))
        _judge(account, mailing)


def count_ordinary(account: Account) -> None:
    """Count a message to colleagues or known people, unless the login mostly mails strangers."""
    if account.lead > -FEW_STRANGERS:
        account.ordinary = min(account.ordinary + 1, FEW_ORDINARY)


def _pass_time(account: Account, now: float) -> None:
    """Drain the login's counts for the time since its last message."""
    days = max(now - account.last, 0) / DAY_SECONDS
    account.strangers.drain(days * _allowance(account, account.last))
    account.spam.drain(days * SPAM_DRAIN_BY_DAY)
    # Hosts report a little out of order. A long way back, it is the clock that was set right.
    if not 0 < account.last - now < DAY_SECONDS:
        account.last = now


def _settled_days(account: Account, before: float) -> list[Day]:
    """The days before this one, and before any mail that is under suspicion, oldest first."""
    end = day_of(min(before, account.suspicion.began) if account.suspicion else before)
    return [account.days[day] for day in sorted(account.days) if day < end]


def _busy_day(account: Account, now: float) -> float:
    """The weight of the login's mail to strangers on a busy day, but not its very busiest."""
    gauge = account.strangers
    days = _settled_days(account, gauge.since if gauge.level else now + DAY_SECONDS)
    weights = sorted((day.strangers for day in days[-ACTIVE_DAYS:]), reverse=True)
    return weights[len(weights) // DAYS_PER_ODD_DAY] if weights else 0.0


def _allowance(account: Account, now: float) -> float:
    """How much mail to strangers the login may send each day, for ever."""
    least = FIRST_WEEK_HABIT if now - account.first < WEEK_SECONDS else LEAST_HABIT
    granted = account.granted if now - account.cleared < WEEK_SECONDS else 0
    return max(_busy_day(account, now), least, granted)


def _usual_readers(account: Account, now: float) -> int:
    """How many known people the login's largest earlier mailing went to."""
    return max((day.readers for day in _settled_days(account, now)), default=0)


def _mailing(account: Account, mail: Submitted, *, learning: bool) -> Mailing:
    """The mailing that this message is part of. One that has paused for a week starts afresh.

    What a login sends from its very first messages on is its usual work, such as invoices.
    """
    mailing = account.mailings.get(mail.subject)
    if mailing is None or (mail.time - mailing.last > WEEK_SECONDS and not mailing.wanted):
        sent = sum(one.to_known + one.to_strangers for one in account.mailings.values())
        usual = learning and sent <= FEW_ORDINARY and account.ordinary < FEW_ORDINARY
        mailing = account.mailings[mail.subject] = Mailing(mail.time, mail.time, usual=usual)
    if day_of(mail.time) > day_of(mailing.last):
        mailing.readers = 0
    mailing.last = mail.time
    return mailing


def _count_readers(mailing: Mailing, day: Day, readers: int) -> None:
    mailing.readers += readers
    day.readers = max(day.readers, mailing.readers)


def _new_readers(account: Account, mail: Submitted, mailing: Mailing, strangers: int) -> int:
    """Let some strangers pass as the new readers of a mailing to known people, and count them."""
    if not strangers:
        return 0
    # The new readers may come first, so a newsletter also goes by the size of earlier ones.
    readers = max(mailing.readers, _usual_readers(account, mail.time) * mail.newsletter)
    if readers < NEWSLETTER_READERS:
        return 0
    today = day_of(mail.time)
    used = sum(day.new_readers for number, day in account.days.items() if today - number < 7)
    passed = min(strangers, max(int(GROWTH * readers) - used, 0))
    account.days[today].new_readers += passed
    return passed


def _has_shown_habit(account: Account, strangers: int, *, in_burst: bool) -> bool:
    """Whether strangers count already, while the site is still learning whom it knows.

    They do once the login has written mostly to known people, and then only as far as they
    outnumber those. A burst counts after just a few such messages, and a crowd always does.
    """
    if account.lead < STEADY_LEAD:
        account.lead += -1 if strangers else 1
    if not strangers:
        account.strangers.drain(1)
        count_ordinary(account)
    is_sudden = in_burst and account.ordinary >= FEW_ORDINARY
    return account.lead >= STEADY_LEAD or is_sudden or strangers >= CROWD


def _spams_others(account: Account, to: Recipients) -> bool:
    """Note whom a spam is for. Return whether that is anyone but the last few who got some."""
    others = [address for address in account.spammed if address not in to.addresses]
    repeated = len(account.spammed) - len(others)
    account.spammed = [*others, *to.addresses][-REPORTING_ADDRESSES:]
    return repeated < len(to.addresses)


def _judge(account: Account, mailing: Mailing) -> None:
    """Raise or renew the suspicion, after a message that counted."""
    now, message = account.last, account.counted[-1]
    beyond = max(_allowance(account, now) - MANY_STRANGERS, 0)
    limit = STRANGERS_LIMIT + LIMIT_PER_STRANGER * beyond
    passed: dict[Reason, float] = {}  # each with the time since which it has built up
    gauges: dict[Reason, tuple[Gauge, float]] = {
        "spam": (account.spam, SPAM_LIMIT),
        "strangers": (account.strangers, limit),
    }
    for reason, (gauge, most) in gauges.items():
        if gauge.level >= most:
            passed[reason], gauge.level = gauge.since, most
    if _is_copied_to_strangers(account, mailing):
        passed["copies"] = mailing.first

    if suspicion := account.suspicion:
        suspicion.renewed = now if passed else suspicion.renewed
        suspicion.messages += 1
        suspicion.strangers += message.strangers
        suspicion.spam += message.spam
    elif passed:
        began = min(passed.values())
        counted = [one for one in account.counted if one.time >= began]
        account.suspicion = Suspicion(
            reason=next(iter(passed)),
            began=began,
            raised=now,
            renewed=now,
            usual=_busy_day(account, began - DAY_SECONDS),
            messages=len(counted),
            strangers=sum(one.strangers for one in counted),
            spam=sum(one.spam for one in counted),
        )


def _is_copied_to_strangers(account: Account, mailing: Mailing) -> bool:
    """Whether this subject has gone to too many strangers, for a login that writes to few."""
    if mailing.usual or mailing.to_strangers < max(COPIES_LIMIT, mailing.to_known / GROWTH):
        return False
    if _settled_days(account, mailing.first):
        return _busy_day(account, mailing.first) < FEW_STRANGERS
    # It began on the login's first day, so there is only the other mail since to go by.
    return mailing.to_strangers >= MOST_MAIL * sum(day.strangers for day in account.days.values())


def clear(account: Account, suspicion: Suspicion, now: float, *, wanted: bool) -> None:
    """End a suspicion. Its mail becomes part of the habit only if it was `wanted`."""
    doubted = [number for number in account.days if number >= day_of(suspicion.began)]
    mailings = [one for one in account.mailings.values() if one.last >= suspicion.began]
    repeated = [one for one in mailings if max(one.to_strangers, one.spam) >= WANTED_COPIES]
    account.granted = 0.0
    if not wanted:
        for number in doubted:
            del account.days[number]
    elif repeated:
        for mailing in repeated:
            mailing.wanted = True
        for day in (account.days[number] for number in doubted):
            day.strangers, day.readers = 0.0, max(day.readers, suspicion.strangers)
    else:  # Each had its own subject, so the login's work has changed, and its habit too.
        account.granted = 2 * max((account.days[n].strangers for n in doubted), default=0.0)
        account.days = {
            number: day
            for number, day in account.days.items()
            if number in doubted or day.readers >= NEWSLETTER_READERS
        }
    account.mailings = {subject: one for subject, one in account.mailings.items() if one.wanted}
    account.excused |= {one.fingerprint for one in account.counted if one.time >= suspicion.began}
    account.strangers, account.spam, account.counted = Gauge(), Gauge(), []
    account.suspicion, account.cleared = None, now
