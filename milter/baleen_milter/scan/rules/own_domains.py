"""Outside mail that claims to be from one of the site's own domains."""

from collections.abc import Iterable

from baleen_core.message import Message
from baleen_core.sender.domains import owner_of
from baleen_core.sender.facts import Facts
from baleen_milter.scan.rules.mailing_lists import is_from_list


class OwnDomains:
    """Without `local_domains`, they are those for which the mail server took the message."""

    def __init__(self, local_domains: Iterable[str]) -> None:
        self._owners = frozenset(map(owner_of, local_domains))

    def holds(self, domain: str, recipients: Iterable[str]) -> bool:
        return owner_of(domain) in (self._owners or map(owner_of, recipients))

    def is_forged(self, message: Message, facts: Facts) -> bool:
        """DMARC never fails for the site's own clients, such as scanners, so they pass."""
        failed = (name for how, name, result in facts.checks if (how, result) == ("dmarc", "fail"))
        return (
            facts.enforced
            and any(self.holds(domain, facts.recipients) for domain in failed)
            and not is_from_list(message, facts)
        )
