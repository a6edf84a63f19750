"""The rules that make a message spam whatever its score."""

from baleen_core.message import Message
from baleen_core.sender.domains import domain_of
from baleen_core.sender.identity import Identity
from baleen_core.settings import Settings
from baleen_milter.scan.link_hosts import Links
from baleen_milter.scan.rules.attachments import Attachments
from baleen_milter.scan.rules.protected_names import ProtectedNames


class Rules:
    def __init__(self, settings: Settings) -> None:
        self._blocks_forgeries = settings.block.forged_domains
        self._attachments = Attachments(settings.block.attachments)
        self._names = ProtectedNames(settings.protected_names) if settings.protected_names else None
        self._links = frozenset(map(domain_of, settings.block.links))

    def broken(self, message: Message, identity: Identity, links: Links) -> list[str]:
        """The reasons of the rules that the message breaks."""
        reasons = []
        if self._links and any(map(self._blocks_host, links.hosts)):
            reasons.append("blocked-link")
        if self._attachments.blocks(message):
            reasons.append("blocked-attachment")
        # DMARC never fails for the site's own clients, such as scanners, so they pass.
        is_forged = identity.breaks_policy and identity.is_ours and not identity.is_excused
        if is_forged and self._blocks_forgeries:
            reasons.append("forged-domain")
        if self._names and self._names.is_misused(message, identity):
            reasons.append("protected-name")
        return reasons

    def _blocks_host(self, host: str) -> bool:
        """Whether `block.links` names the host, or a domain above it."""
        host = domain_of(host)
        while host and host not in self._links:
            host = host.partition(".")[2]
        return bool(host)
