"""The rules that make a message spam whatever its score. Each has its reason, and a file."""

from baleen_core.message import Message
from baleen_core.sender.domains import domain_of
from baleen_core.sender.facts import Facts
from baleen_core.settings import Settings
from baleen_milter.scan.link_hosts import Links
from baleen_milter.scan.lists import Networks
from baleen_milter.scan.rules.attachments import Attachments
from baleen_milter.scan.rules.own_domains import OwnDomains
from baleen_milter.scan.rules.protected_names import ProtectedNames


class Rules:
    def __init__(self, settings: Settings) -> None:
        self.own_domains = OwnDomains(settings.local_domains)
        self._blocks_forgeries = settings.block.forged_domains
        self._attachments = Attachments(settings.block.attachments)
        internal = Networks(settings.internal_networks)
        self._names = ProtectedNames(settings.protected_names, self.own_domains, internal)
        self._has_names = bool(settings.protected_names)
        self._links = frozenset(map(domain_of, settings.block.links))

    def broken(self, message: Message, facts: Facts, links: Links) -> list[str]:
        """The reasons of the rules that the message breaks."""
        reasons = []
        if self._links and any(map(self._blocks_host, links.hosts)):
            reasons.append("blocked-link")
        if self._attachments.blocks(message):
            reasons.append("blocked-attachment")
        if facts.policy and self._blocks_forgeries and self.own_domains.is_forged(message, facts):
            reasons.append("forged-domain")
        if self._has_names and self._names.is_misused(message, facts):
            reasons.append("protected-name")
        return reasons

    def _blocks_host(self, host: str) -> bool:
        """A domain covers its subdomains."""
        host = domain_of(host)
        while host and host not in self._links:
            host = host.partition(".")[2]
        return bool(host)
