"""The settings in force for each recipient: the site's, amended by the `[[recipients]]` entries."""

from typing import NamedTuple

from baleen_core.settings import Settings
from baleen_core.settings.listings import Listing
from baleen_core.settings.matching import Entries, names_for, spellings
from baleen_core.settings.recipients import Action, RecipientRule


class Lists(NamedTuple):
    """The allow and block lists of the site, or of one entry."""

    allow: Entries
    block: Entries


class InForce(NamedTuple):
    """The action, thresholds and lists for one recipient. The narrowest entry's lists are first."""

    action: Action | None
    spam_score: float
    reject_score: float | None
    lists: tuple[Lists, ...]

    @property
    def chosen_action(self) -> Action:
        """The action, with its default filled in. The model may not be able to carry it out."""
        return self.action or ("tag" if self.reject_score is None else "reject")

    def rejects_from(self, permitted: bool, supported: float | None) -> float | None:
        """The score from which spam is rejected, or None if none is.

        `permitted` and `supported` say whether the model may reject, and from which score.
        """
        score = supported if self.reject_score is None else self.reject_score
        if self.chosen_action != "reject" or not permitted or score is None:
            return None
        return max(score, self.spam_score)

    def amended(self, by: RecipientRule, lists: tuple[Lists, ...]) -> "InForce":
        """These settings as a narrower `[[recipients]]` entry changes them."""
        implied: Action | None = self.action if by.reject_score is None else "reject"
        return InForce(
            by.action or (self.action if self.action == "observe" else implied),
            self.spam_score if by.spam_score is None else by.spam_score,
            self.reject_score if by.reject_score is None else by.reject_score,
            lists + self.lists,
        )


class Recipients:
    """Finds a recipient's settings. `site` are those of everyone whom no entry covers."""

    def __init__(self, settings: Settings) -> None:
        lists = _lists(settings.allow, settings.block)
        self.site = InForce(settings.action, settings.spam_score, settings.reject_score, lists)
        self._entries: dict[str, tuple[RecipientRule, tuple[Lists, ...]]] = {}
        for entry in settings.recipients:
            prepared = entry, _lists(entry.allow, entry.block)
            self._entries |= dict.fromkeys(sorted(spellings(entry.to)), prepared)

    def settings_of(self, recipient: str) -> InForce:
        found = self.site
        for name in reversed(list(names_for(recipient))) if self._entries else ():
            if name in self._entries:
                found = found.amended(*self._entries[name])
        return found._replace(action="observe") if self.site.action == "observe" else found

    def grouped(self, recipients: list[str]) -> dict[InForce, list[str]]:
        """The recipients by their settings. A message without any has the site's."""
        groups: dict[InForce, list[str]] = {}
        for recipient in recipients:
            groups.setdefault(self.settings_of(recipient), []).append(recipient)
        return groups or {self.site: []}

    def distinct(self) -> dict[str, InForce]:
        """The different actions and scores in force, each under a name that has them.

        The site's own are under "".
        """
        names = {self.site._replace(lists=()): ""}
        for name in self._entries:
            own = self.settings_of(name if "@" in name else f"@{name}")
            names.setdefault(own._replace(lists=()), name)
        return {name: own for own, name in names.items()}


def _lists(allow: Listing, block: Listing) -> tuple[Lists, ...]:
    """The allow and block lists as a tuple of one, or of none if both are empty."""
    is_used = any(one.senders or one.networks for one in (allow, block))
    return (Lists(Entries(allow), Entries(block)),) if is_used else ()
