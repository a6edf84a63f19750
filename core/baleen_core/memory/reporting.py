"""What a report means to memory: which sender and text it is about, and for whom it holds."""

from baleen_core.columns.analysis import Analysis
from baleen_core.memory import ladder
from baleen_core.memory.traits import Traits, digest, person, traits_of
from baleen_core.message import Message, header, parse
from baleen_core.sender.domains import domain_of
from baleen_core.sender.facts import Facts

_DELIVERY_FIELDS = (b"x-original-to", b"delivered-to")


def understand(
    raw: bytes, facts: Facts | None, reporter: str, *, spam: bool, for_everyone: bool
) -> tuple[Traits, ladder.Report]:
    """The traits of a reported message, and the report as memory notes it.

    `facts` are those of the message's verdict, if the ledger has it.
    """
    message = parse(raw)
    # Unless we verified it, a signature may be forged. That must never count against its domain.
    traits = traits_of(Analysis(message, facts), stored=facts is None and not spam)
    recipients = list(facts.recipients) if facts else _delivered_to(message)[:1]
    if for_everyone:
        return traits, ladder.Report(spam, digest(reporter), list(map(person, recipients)), True)
    domains = [] if "@" in reporter else dict.fromkeys(map(domain_of, recipients))
    own = [person(f"{reporter}@{domain}") for domain in domains] or [person(reporter)]
    direct = any(person(address) in own for address in recipients)
    aliases = [] if direct else _aliases(recipients, message, spam=spam)
    return traits, ladder.Report(spam, digest(reporter), own, aliases=list(map(person, aliases)))


def _delivered_to(message: Message) -> list[str]:
    """The addresses that delivery wrote above the first Received. The rest may be forged."""
    found = []
    for name, value in message.fields:
        if name == b"received":
            break
        if name in _DELIVERY_FIELDS:
            found += header.addresses(value)
    return found


def _aliases(recipients: list[str], message: Message, *, spam: bool) -> list[str]:
    """The recipient by which the message reached the reporter.

    If that could be any of several, a rescue holds for all of them, and spam for none.
    """
    named = [address for address in recipients if address in _delivered_to(message)]
    return named or ([] if spam and len(recipients) > 1 else recipients)
