"""What the daemon's checks prove about a message's From address."""

from baleen_core.message import Message
from baleen_core.sender.domains import domain_of, owner_of
from baleen_core.sender.facts import UNKNOWN, Facts


def proofs(message: Message, facts: Facts) -> frozenset[str]:
    """Name the methods that passed for the domain of the message's only From address."""
    if not facts.checks or "@" not in (sender := message.sender):
        return frozenset()
    # The verifier and the reader might each take a different From, and one may lie past the limit.
    if "headers" in message.limits or sum(name == b"from" for name, _ in message.fields) > 1:
        return frozenset()
    author = domain_of(sender)
    passed = (check for check in facts.checks if check.result == "pass")
    return frozenset(method for method, domain, _ in passed if _aligned(method, domain, author))


def _aligned(method: str, domain: str, author: str) -> bool:
    """DMARC names the author's domain itself; SPF and DKIM may name another of the same owner."""
    return domain == author or (method != "dmarc" and owner_of(domain) == owner_of(author))


def is_undecided(message: Message, facts: Facts) -> bool:
    """Whether DNS left a check open that might have proven the From address."""
    open_checks = [check for check in facts.checks if check.result == UNKNOWN]
    return any(owner_of(check.domain) == owner_of(message.sender) for check in open_checks)
