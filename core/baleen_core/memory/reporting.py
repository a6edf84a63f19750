"""Parsing a report for memory: which sender and text it is about, and for whom it holds."""

from typing import Literal

import msgspec

from baleen_core.columns.analysis import Analysis
from baleen_core.memory.entries import MAX_RECIPIENTS
from baleen_core.memory.reports import Report
from baleen_core.memory.traits import Traits, digest, person, traits_of
from baleen_core.message import Message, header, parse
from baleen_core.sender.domains import domain_of
from baleen_core.sender.facts import Facts

_DELIVERY_FIELDS = (b"x-original-to", b"delivered-to")

Role = Literal["user", "only user", "administrator"]


class ParsedReport(msgspec.Struct, frozen=True):
    """A report as memory notes it, and the names behind its digests. The ledger stores this."""

    traits: Traits
    report: Report
    sender: str
    reporter: str
    users: list[str]  # the addresses for which it was made


def parse_report(
    raw: bytes, facts: Facts | None, reporter: str, *, spam: bool, role: Role = "user"
) -> ParsedReport:
    """Parse a reported message. `facts` are those of its verdict, if the ledger has that."""
    message = parse(raw)
    # Unless we verified it, a signature may be forged. That must never count against its domain.
    analysis = Analysis(message, facts)
    traits = traits_of(analysis, stored=facts is None and not spam)
    recipients = list(facts.recipients) if facts else delivered_to(message)[:1]
    own: list[str] = []
    aliases: list[str] = []
    if role == "only user":
        own = recipients
    elif role == "administrator":
        aliases = recipients
    else:
        domains = [] if "@" in reporter else dict.fromkeys(map(domain_of, recipients))
        own = [f"{reporter}@{domain}" for domain in domains] or [reporter]
        if set(map(person, own)).isdisjoint(map(person, recipients)):
            aliases = _aliases(recipients, message, spam=spam)
    report = Report(
        spam,
        digest(reporter),
        list(map(person, own)),
        for_everyone=role != "user",
        aliases=list(map(person, aliases)),
        administrator=role == "administrator",
    )
    users = [*own, *aliases][:MAX_RECIPIENTS]
    return ParsedReport(traits, report, analysis.identity.only_address, reporter, users)


def delivered_to(message: Message) -> list[str]:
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
    named = [address for address in recipients if address in delivered_to(message)]
    return named or ([] if spam and len(recipients) > 1 else recipients)
