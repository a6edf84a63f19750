"""The reports that bear on one message: who objects to it, and what the rest add up to."""

from collections.abc import Sequence

from baleen_core.days import DAY_SECONDS
from baleen_core.lazy import lazy
from baleen_core.memory import correspondence, history, reports
from baleen_core.memory.entries import (
    EVERYONE,
    NOTHING,
    Entry,
    Key,
    Store,
    of_sender,
    sender_key,
)
from baleen_core.memory.strikes import (
    FLOOD,
    INSISTING,
    list_strikes_key,
    strikes_key,
    strikes_needed,
)
from baleen_core.memory.traits import NEAR_COPY, PROVEN, Traits, as_proven
from baleen_core.memory.votes import ADMINISTRATOR, FADE_DAYS, REPORTS_AGE, as_of_last_report
from baleen_core.model.score import MOST_REPORT_POINTS

# By the number of people who agree. One report may be a slip.
REPORT_POINTS = (0.0, 2.0, MOST_REPORT_POINTS)
# What a name is worth, in days of kept mail: a service's, and that of a sender under its own name.
SERVICE_DAYS, OWN_NAME_DAYS = 30, 1


class RelevantReports:
    """Looks up the reports of one message's sender, text and list, as far as they are asked for."""

    def __init__(self, store: Store, traits: Traits, day: int) -> None:
        self.store, self.traits, self.day = store, traits, day
        self._sender_votes = of_sender(store, traits, b"reports")
        self._text_votes: dict[bytes, Entry] = {}
        for band in traits.bands:
            if (votes := store[b"", band, b"reports"]).bad:
                self._text_votes[band] = votes

    def concerns(self, users: Sequence[bytes]) -> bool:
        """Whether anyone has reported its sender, its text or its list. Mostly nobody has."""
        if self._sender_votes.day or len(self._text_votes) >= NEAR_COPY:
            return True
        return self.traits.mailing_list is not None and any(map(self._reported_list, users))

    def label(self, user: bytes) -> Entry:
        """The user's latest report or rescue of the sender."""
        store, traits = self.store, self.traits
        label = of_sender(store, traits, b"for " + user)
        if label.bad:
            rescue = of_sender(store, traits, reports.BY_ONLY_USER)
            return rescue if rescue.good and rescue.day >= label.day else label
        if label.good and traits.origin != PROVEN:
            # A rescue replaces this entry, so a report of the same day came later. That isn't so
            # for refuted mail, nor was it in release 0.2.0.
            proven = store[sender_key(as_proven(traits), b"for " + user)]
            unordered = traits.refuted or proven.bad == reports.UNWEIGHED
            if proven.bad and proven.day >= label.day + unordered:
                return NOTHING
        return label

    def reported_since(self, user: bytes, day: int) -> bool:
        """Whether the user reported the sender after that day began, and hasn't written since."""
        if correspondence.last_reported(self.store, self.traits, user) <= day * DAY_SECONDS:
            return False
        return not self._has_written_since(user, user)

    def objects(self, user: bytes) -> bool:
        """Whether this user's own reports are enough to junk the message."""
        if self._has_written_since(user, user):
            return False
        return self._stops(self.label(user), user) or self._reported_copy(user, self._junking_bands)

    def administrator_objects(self, users: Sequence[bytes]) -> bool:
        """Whether reports by the administrator, or the site's only user, junk the message.

        They don't once a recipient has written to the sender.
        """
        if any(self._has_written_since(user, EVERYONE) for user in users):
            return False
        # Mail that went unchecked may have been forged, so it never convicts the proven sender.
        label = self.store[sender_key(self.traits, b"for " + EVERYONE)]
        if not label.day and _is_administrators(self._own_votes):  # as release 0.2.0 stored it
            label = Entry(0, reports.UNWEIGHED)
        if self.traits.original or self.traits.service:
            # It may share a stock template, so the report must have been of its own mail.
            bands = junking_bands = self._from_sender(for_everyone=True)
        else:
            bands, junking_bands = self._bands, self._junking_bands
        copied = sum(map(_is_administrators, bands.values())) >= NEAR_COPY
        return (
            copied or self._stops(label, EVERYONE) or self._reported_copy(EVERYONE, junking_bands)
        )

    def evidence(self, users: Sequence[bytes]) -> float:
        """The points of the reports of its text or of its sender, whichever are more."""
        traits = self.traits
        kept = history.days_kept(self.store, traits) if self._is_familiar else 0
        of_address = self._points(self._own_votes, kept + SERVICE_DAYS * self._is_vouched_for)
        # What a service's other customers wrote says nothing for this text.
        if traits.service and not traits.newsletter and len(self._own_bands) >= NEAR_COPY:
            kept = 0
        elif traits.original:
            kept += OWN_NAME_DAYS
        of_bands = sorted((self._points(e, kept) for e in self._bands.values()), reverse=True)
        if users and all(
            self._reported_copy(user, self._bands) and not self._has_written_since(user, user)
            for user in users
        ):
            of_bands = [self._points(Entry(0, NEAR_COPY, self.day), kept)] * NEAR_COPY
        return max([of_address, *of_bands[NEAR_COPY - 1 :]])

    def _points(self, votes: Entry, kept_days: int) -> float:
        """The points for these votes, which fade with age and with days of mail that was kept."""
        spam, wanted = (count % ADMINISTRATOR + count // ADMINISTRATOR for count in votes[1::-1])
        if (people := spam - wanted) <= 0:
            return 0.0
        fresh = min(max(1 - (self.day - votes.day) / FADE_DAYS, 0), 1)
        points = REPORT_POINTS[min(people, len(REPORT_POINTS) - 1)]
        return points * fresh * people / (people + kept_days)

    def _stops(self, label: Entry, user: bytes) -> bool:
        """Whether this user's reports stop all such mail from the sender, or from its list."""
        traits = self.traits
        if label.bad == reports.STRANGER:
            return True
        strikes = self.store[strikes_key(traits, user)].bad if label.bad else 0
        if self._may_be_receipt and not self.store[reports.usual_text_key(traits, user)].bad:
            return strikes >= INSISTING or self._reported_list(user)
        # The days on which its mail passed may have come after an old report, so they don't count.
        if label.bad == reports.UNWEIGHED and (traits.newsletter or not self._is_vouched_for):
            return True
        return strikes >= strikes_needed(traits) or self._reported_list(user)

    def _reported_list(self, user: bytes) -> bool:
        """Whether it comes through a list that the user reported, and hasn't posted to since."""
        if (mailing_list := self.traits.mailing_list) is None:
            return False
        strikes = self.store[list_strikes_key(mailing_list, user)]
        if strikes.bad < FLOOD or strikes.day <= self._day_forgotten:
            return False
        posted = history.last_written(self.store, mailing_list, user)
        return not (posted or self._is_familiar)

    def _reported_copy(self, user: bytes, bands: dict[bytes, Entry]) -> bool:
        """Whether this user reported a text with enough of these bands to be a near copy."""
        return sum(self.store[b"", band, b"for " + user].bad for band in bands) >= NEAR_COPY

    def _has_written_since(self, user: bytes, reporter: bytes) -> bool:
        return correspondence.has_written_since(self.store, self.traits, user, reporter, self.day)

    @lazy
    def _may_be_receipt(self) -> bool:
        """Whether it has a newsletter's header, but a text that its service sends day after day."""
        traits = self.traits
        if not (traits.newsletter and traits.service):
            return False
        return sum(history.is_template(self.store, traits, b) for b in traits.bands) >= NEAR_COPY

    @lazy
    def _is_correspondent(self) -> bool:
        return history.is_correspondent(self.store, self.traits, self.day)

    @lazy
    def _is_vouched_for(self) -> bool:
        return self.traits.service or self._is_correspondent

    @lazy
    def _is_familiar(self) -> bool:
        return history.is_familiar(self.store, self.traits, self.day)

    @lazy
    def _own_votes(self) -> Entry:
        """The site's count of reports and rescues of this sender."""
        if self.traits.origin == PROVEN:  # Mail that went unchecked may have been forged.
            votes = self.store[sender_key(self.traits, b"reports")]
            age = self.store[sender_key(self.traits, REPORTS_AGE)]
        else:
            votes, age = self._sender_votes, of_sender(self.store, self.traits, REPORTS_AGE)
        return as_of_last_report(votes, age)

    @lazy
    def _own_bands(self) -> dict[bytes, Entry]:
        return self._from_sender(for_everyone=False)

    def _from_sender(self, *, for_everyone: bool) -> dict[bytes, Entry]:
        """The bands that were reported in this sender's own mail. `for_everyone` omits users'."""

        def counts(key: Key) -> bool:
            source = self.store[key]
            # Forgetting removed the sender's own reports, so one of that day was made afterwards.
            if source.day < self._day_forgotten + (key[2] == reports.OF_DOMAIN):
                return False
            return source.bad == reports.FOR_EVERYONE if for_everyone else bool(source.bad)

        return {
            band: votes
            for band, votes in self._text_votes.items()
            if any(map(counts, reports.source_keys(self.traits, band)))
        }

    @lazy
    def _day_forgotten(self) -> int:
        keys = reports.forgotten_keys(self.traits.owner, self.traits.address)
        return max(self.store[key].day for key in keys)

    @lazy
    def _unforgotten(self) -> dict[bytes, Entry]:
        """The bands that were reported since the sender was last forgotten."""
        return {
            b: votes for b, votes in self._text_votes.items() if votes.day > self._day_forgotten
        }

    @lazy
    def _bands(self) -> dict[bytes, Entry]:
        """The reported bands, less those that spam may have copied from this sender.

        Being familiar shows that. So does writing under its own name, unless the reported mail did
        too. Standing in the world doesn't, as a campaign can borrow it.
        """
        traits = self.traits
        domain = history.keys_of(traits)[1] if traits.origin == PROVEN else None
        if self._is_familiar or (domain and self.store[domain].good >= history.STANDING_DAYS):
            return self._own_bands
        if not traits.original:
            return self._own_bands | self._unforgotten
        alike = {b: v for b, v in self._unforgotten.items() if self.store[b"", b, b"its own"].bad}
        return self._own_bands | alike

    @lazy
    def _junking_bands(self) -> dict[bytes, Entry]:
        """The reported bands that can junk the message, and not only add points.

        Companies share stock templates, so for a company these are only those of its own mail.
        """
        named = self.traits.company and (self.traits.origin == PROVEN or self.traits.original)
        return self._own_bands if named else self._bands


def _is_administrators(votes: Entry) -> bool:
    return votes.bad // ADMINISTRATOR > votes.good // ADMINISTRATOR
