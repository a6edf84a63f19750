"""One message's lookups. Each starts when its input is known, and `conclude` collects them all.

No method raises, and only `conclude` waits, for `dns.timeout` at most. What is missing then, or
was lost to an error of ours, is unknown.
"""

import logging
import random
import time
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from baleen_core.message import header, route
from baleen_core.message.limits import MAX_FIELD_BYTES, MAX_FIELDS, MAX_HEADER_BYTES
from baleen_core.sender.domains import domain_of, owner_of
from baleen_core.sender.facts import UNKNOWN, Check, Facts
from baleen_milter.scan.link_hosts import Links
from baleen_milter.scan.lookups import dmarc, sender_policy, signatures
from baleen_milter.scan.lookups.body_hash import BodyHash
from baleen_milter.scan.lookups.resolver import Answer
from baleen_milter.scan.lookups.spf_checks import SpfCheck
from baleen_milter.scan.lookups.verifier import Verifier
from baleen_milter.scan.lookups.wire import Records
from baleen_milter.scan.lookups.zones import Question
from baleen_milter.scan.origin import Origin

logger = logging.getLogger(__name__)

MAX_LINK_HOSTS = 30
MAX_SORTED = 3000  # hosts, by their registered domains
MAX_AUTHORS = 100
MAX_FROM_FIELDS = 5


class Inquiry:
    """The lookups for one message.

    `is_ours` tells the site's own domains, once the recipients are known.
    """

    def __init__(self, verifier: Verifier, is_ours: Callable[[str], bool]) -> None:
        self._verifier = verifier
        self._resolver = verifier.resolver
        self._is_ours = is_ours
        self._deadline = 0.0  # Known at the end of the message.
        self._broken = False
        self._spf: SpfCheck | None = None
        self._spf_domain = ""
        self._questions: list[Question] = []
        self._fields: list[signatures.Field] = []
        self._header_room = MAX_HEADER_BYTES
        self._from_values: list[bytes] = []
        self._authors: list[str] | None = None  # Known at the end of the header.
        self._signatures: list[signatures.Signature] = []
        self._bodies: dict[bool, BodyHash] = {}
        self._for_dmarc: dict[tuple[str, str], Answer] = {}

    def about_client(self, client: str, sender: str, helo: str) -> None:
        """Start SPF and the lists, for a client from outside."""
        try:
            self._start_spf(client, sender, helo)
            for zone in self._verifier.zones:
                self._questions += zone.about_client(client)
        except Exception as error:  # noqa: BLE001
            self._give_up(error)

    def add_field(self, name: str, value: bytes) -> None:
        if self._header_room >= 0 and len(self._fields) < MAX_FIELDS:
            self._header_room -= len(name) + len(value)
            self._fields.append((name.encode(), value))
        if name.lower() == "from" and len(self._from_values) < MAX_FROM_FIELDS:
            self._from_values.append(value[:MAX_FIELD_BYTES])  # No padding may hide the author.

    def add_chunk(self, chunk: bytes) -> None:
        try:
            self._end_header()
            for body in self._bodies.values():
                body.update(chunk)
        except Exception as error:  # noqa: BLE001
            self._give_up(error)

    def conclude(self, origin: Origin, links: Links) -> Facts:
        """The origin's facts, with the checks, the policy and the listings."""
        facts = origin.facts
        deadline = self._deadline = time.monotonic() + self._verifier.settings.timeout
        try:
            self._end_header()
            if origin.outside and self._spf is None:
                self.about_client(facts.client, facts.sender, facts.helo)
            elif self._spf is None and route.is_public(facts.client):  # It can only pass.
                self._start_spf(facts.client, facts.sender, facts.helo)
            self._about_links(links)
            found = self._collect(origin, deadline)
            if self._verifier.is_believed(deadline) and not self._broken:
                return found
        except Exception as error:  # noqa: BLE001
            self._give_up(error)
        checks = (
            Check("spf", sender_policy.domain_checked(facts.sender, facts.helo), UNKNOWN),
            *(Check("dkim", signature.domain, UNKNOWN) for signature in self._signatures),
            Check("dmarc", self._author, UNKNOWN),
        )
        return replace(facts, checks=checks)

    @property
    def _author(self) -> str:
        return self._authors[0] if self._authors else ""

    def _end_header(self) -> None:
        if self._authors is not None:
            return
        self._authors = []
        domains = _domains(self._from_values)
        # Of several, one of our own is the one to check: the others may be there to hide it.
        if len(domains) > 1:
            domains.sort(key=lambda domain: not self._is_ours(domain))
        self._authors = domains
        self._signatures = signatures.chosen(self._fields, self._author)
        for signature in self._signatures:
            signature.prepare(self._resolver, self._bodies)
        if "." in self._author:
            self._start_dmarc()

    def _start_spf(self, client: str, sender: str, helo: str) -> None:
        self._spf_domain = sender_policy.domain_checked(sender, helo)
        self._spf = self._verifier.spf.start(client, sender, helo)

    def _start_dmarc(self) -> None:
        """Ask at once for all that DMARC is likely to need, in case the resolver is slow."""
        author, owner = self._author, owner_of(self._author)
        claimed = {self._spf_domain, *(signature.domain for signature in self._signatures)}
        related = set() if author in claimed else {d for d in claimed if owner_of(d) == owner}
        for domain in (author, *related):
            self._ask(dmarc.record_names(domain), "TXT")
        if author != owner and author not in claimed and not related:
            self._ask([author], "A")  # Whether it exists.

    def _ask(self, names: list[str], kind: str) -> list[Answer]:
        for name in names:
            if (name, kind) not in self._for_dmarc:
                self._for_dmarc[name, kind] = self._resolver.ask(name, kind)
        return [self._for_dmarc[name, kind] for name in names]

    def _look_up(self, names: list[str], kind: str) -> Iterator[Records | None]:
        return (self._resolver.wait(answer, self._deadline) for answer in self._ask(names, kind))

    def _about_links(self, links: Links) -> None:
        zones = [zone for zone in self._verifier.zones if "link" in zone.probes]
        hosts = [host for host in links.hosts if _is_name(host)] if zones else []
        if len(hosts) > MAX_LINK_HOSTS:
            # One host of each domain, so that none crowds out the rest.
            hosts = list({owner_of(host): host for host in _spread(hosts, MAX_SORTED)}.values())
        if len(hosts) > MAX_LINK_HOSTS:
            self._verifier.counters.count("limits", "lookups")
            hosts = _spread(hosts, MAX_LINK_HOSTS)
        for zone in zones:
            self._questions += zone.about_links(hosts)

    def _collect(self, origin: Origin, deadline: float) -> Facts:
        facts, wait = origin.facts, self._resolver.wait
        for body in self._bodies.values():
            body.finish()
        keys = (wait(one.key, deadline) if one.key else None for one in self._signatures)
        results = [one.check(self._fields, next(keys)) for one in self._signatures]
        signed = [check for check in results if check]
        domain = sender_policy.domain_checked(facts.sender, facts.helo)
        spf = Check("spf", domain, "none")
        if self._spf:
            self._spf.deadline = deadline
            spf = wait(self._spf, deadline) or Check("spf", domain, UNKNOWN)
        void = tuple(signature.domain for signature in self._signatures if signature.is_void)
        found = dmarc.check(self._author, [spf, *signed], void, self._look_up)
        verdict = Check("dmarc", self._author, found.result)
        if verdict.result == "pass" and len(self._authors or ()) > 1:
            verdict = verdict._replace(result="permerror")
        if not origin.certain:  # We didn't see the client that SPF is about, so it can't fail.
            spf = spf if spf.result in ("pass", UNKNOWN) else spf._replace(result="none")
            verdict = verdict._replace(result="none") if verdict.result == "fail" else verdict
        listings = {one for question in self._questions for one in question.listings(deadline)}
        facts = replace(
            facts,
            checks=(spf, *signed, verdict),
            policy=found.policy,
            waived=found.waived,
            outsiders=found.outsiders,
            void_signers=void,
            listings=tuple(sorted(listings)),
        )
        if verdict.result == "fail" and facts.enforced and not facts.sender:
            facts = replace(facts, authorised=self._is_own_relay(facts, deadline))
        return facts

    def _is_own_relay(self, facts: Facts, deadline: float) -> bool:
        """Whether the site's SPF record names the client, for mail in the site's name.

        A bounce has no envelope sender, so SPF is checked for its HELO, which seldom has a record.
        """
        if not self._is_ours(self._author):
            return False
        domains = {self._author, owner_of(self._author)}
        started = [self._verifier.spf.start(facts.client, f"@{domain}", "") for domain in domains]
        for check in started:
            check.deadline = deadline
        checks = (self._resolver.wait(future, deadline) for future in started)
        return any(check is None or check.result in ("pass", UNKNOWN) for check in checks)

    def _give_up(self, error: Exception) -> None:
        logger.error("the sender could not be checked", exc_info=error)
        self._verifier.counters.count("errors", "dns")
        self._broken = True


def _domains(values: list[bytes]) -> list[str]:
    """The domains of the From addresses. Where a field has none, a reader takes what it shows."""
    found: list[str] = []
    for value in values:
        unfolded = b" ".join(value.split())
        found += header.addresses(unfolded) or header.shown_addresses(unfolded)
    return list(dict.fromkeys(map(domain_of, found[:MAX_AUTHORS])))


def _is_name(host: str) -> bool:
    return "." in host and not host[-1].isdigit()


def _spread(hosts: list[str], count: int) -> list[str]:
    """The first, the last, and a draw from between, so that no place in a message is safe."""
    if len(hosts) <= count:
        return hosts
    ends = count // 3
    return [*hosts[:ends], *hosts[-ends:], *random.sample(hosts[ends:-ends], ends)]
