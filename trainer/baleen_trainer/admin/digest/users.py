"""Who gets a digest. Spammers choose their recipients, so only the site's own addresses do."""

import re
from collections.abc import Iterable

from baleen_core.errors import BaleenError
from baleen_core.settings import Settings
from baleen_core.settings.digest import PLAIN_ADDRESS
from baleen_core.store.ledger import search_keys
from baleen_trainer.admin.digest import aliases
from baleen_trainer.admin.doctor import host, sendmail

# Programs that would answer a digest, or act on it (RFC 3834, 2).
_PROGRAM = re.compile(
    r"(?:mailer-daemon|double-bounce|no-?reply|owner-.*"
    r"|.*-(?:bounces|confirm|join|leave|request|subscribe|unsubscribe))@"
)
_DOMAIN = re.compile(r"[\w.-]+")


class Users:
    """The users whom the settings name, or else the mail server. `only` narrows them down."""

    def __init__(self, settings: Settings, only: frozenset[str] = frozenset()) -> None:
        self.named = settings.digest.to or settings.local_domains
        self.own = frozenset(map(search_keys.normal, self.named or _delivered_here()))
        self._skipped = frozenset(map(search_keys.normal, settings.digest.skip))
        self._domains = self.own.union(map(search_keys.normal, settings.local_domains))
        self._only = only
        if not self.own:
            raise BaleenError(
                "digests go only to the site's own addresses; name them in the settings, as in "
                'digest.to = ["example.org"]'
            )

    def user_of(self, recipient: str) -> str | None:
        """The address to which the digest of a recipient's mail goes, or None.

        It has no +detail, or a spammer could have any number of digests sent to one user.
        """
        user = search_keys.mailbox_of(recipient)
        if not PLAIN_ADDRESS.fullmatch(user) or _PROGRAM.match(user):
            return None
        names = search_keys.names_of(user)
        chosen = names & self.own and (not self._only or names & self._only)
        return user if chosen and not search_keys.covers(self._skipped, [recipient]) else None

    def leading_outside(self, users: Iterable[str]) -> set[str]:
        """The users that are aliases for other sites or programs, but for any that `to` names."""
        return aliases.leading_outside(set(users) - self.own, self._domains)


def _delivered_here() -> list[str]:
    """The domains whose mailboxes this host has, if the mail server simply lists them all."""
    entries = []
    if postconf := host.find_program("postconf"):
        said = host.output_of(postconf, "-xh", "mydestination", "virtual_mailbox_domains")
        entries = said.replace(",", " ").split()
        if not all(map(_DOMAIN.fullmatch, entries)):  # a table, a file or an exception
            return []
    elif sendmail.DEFAULT_CONFIG.exists():
        entries = sendmail.own_domains(sendmail.DEFAULT_CONFIG)
    return [domain for domain in entries if domain.partition(".")[0] != "localhost"]
