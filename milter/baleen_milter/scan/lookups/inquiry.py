"""One message's lookups. Each starts when its input is known, and `conclude` collects them all.

No method raises, and only `conclude` waits, for `dns.timeout` at most. What is missing then, or
was lost to an error of ours, is unknown.
"""

import logging
import random
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial

from msgspec.structs import replace

from baleen_core.message import header, route
from baleen_core.message.limits import MAX_FIELD_BYTES, MAX_FIELDS, MAX_HEADER_BYTES
from baleen_core.sender.domains import domain_of, owner_of
from baleen_core.sender.facts import UNKNOWN, Check, Facts
from baleen_milter.scan.link_hosts import Links
from baleen_milter.scan.lookups import dmarc, sender_policy, signatures
from baleen_milter.scan.lookups.body_hash import BodyHash
from baleen_milter.scan.lookups.resolver import Answer, NotCached, Records, wait
from baleen_milter.scan.lookups.sender_policy import Lookup
from baleen_milter.scan.lookups.verifier import Verifier
from baleen_milter.scan.lookups.zones import Question
from baleen_milter.scan.origin import Origin

logger = logging.getLogger(__name__)

MAX_LINK_HOSTS = 30
MAX_SORTED = 3000  # hosts, by their registered domains
MAX_AUTHORS = 100
MAX_FROM_FIELDS = 5
CACHED_TRIES = 2


class Inquiry:
    """The lookups for one message.

    `is_ours` tells the site's own domains, once the recipients are known.
    """

    def __init__(self, verifier: Verifier, is_ours: Callable[[str], bool]) -> None:
        self._verifier = verifier
        self._is_ours = is_ours
        self._deadline: float | None = None
        self._broken = False
        self._spf: Future[Check] | None = None
        self._questions: list[Question] = []
        self._fields: list[signatures.Field] = []
        self._header_room = MAX_HEADER_BYTES
        self._from_values: list[bytes] = []
        self._authors: list[str] | None = None  # Known at the end of the header.
        self._signatures: list[signatures.Signature] = []
        self._bodies: dict[bool, BodyHash] = {}
        self._policies: list[Answer] = []

    def about_client(self, client: str, sender: str, helo: str) -> None:
        """Start SPF and the lists, for a client from outside."""
        with self._guarded():
            self._spf = self._start_spf(client, sender, helo)
            for zone in self._verifier.zones:
                self._questions += zone.about_client(client)

    def add_field(self, name: str, value: bytes) -> None:
        if self._header_room >= 0 and len(self._fields) < MAX_FIELDS:
            self._header_room -= len(name) + len(value)
            self._fields.append((name.encode(), value))
        if name.lower() == "from" and len(self._from_values) < MAX_FROM_FIELDS:
            self._from_values.append(value[:MAX_FIELD_BYTES])  # No padding may hide the author.

    def add_chunk(self, chunk: bytes) -> None:
        with self._guarded():
            self._end_header()
            for body in self._bodies.values():
                body.update(chunk)

    def conclude(self, origin: Origin, links: Links) -> Facts:
        """The origin's facts, with the checks, the policy and the listings."""
        facts = origin.facts
        deadline = self._deadline = time.monotonic() + self._verifier.settings.timeout
        with self._guarded():
            self._verifier.test()
            self._end_header()
            if origin.outside and self._spf is None:
                self.about_client(facts.client, facts.sender, facts.helo)
            elif self._spf is None and route.is_public(facts.client):  # It can only pass.
                self._spf = self._start_spf(facts.client, facts.sender, facts.helo)
            self._about_links(links)
            found = self._collect(origin, deadline)
            if self._verifier.is_believed(deadline) and not self._broken:
                return found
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
        self._authors = sorted(domains, key=lambda domain: not self._is_ours(domain))
        resolver = self._verifier.resolver
        self._policies = [resolver.ask(name, "TXT") for name in dmarc.record_names(self._author)]
        self._signatures = signatures.chosen(self._fields, self._author)
        for signature in self._signatures:
            signature.prepare(resolver, self._bodies)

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
        facts = origin.facts
        for body in self._bodies.values():
            body.finish()
        signed = [
            signature.check(self._fields, wait(signature.key, deadline) if signature.key else None)
            for signature in self._signatures
        ]
        domain = sender_policy.domain_checked(facts.sender, facts.helo)
        spf = Check("spf", domain, "none")
        if self._spf:
            spf = wait(self._spf, deadline) or Check("spf", domain, UNKNOWN)
        answers = (wait(answer, deadline) for answer in self._policies)
        verdict, policy = dmarc.check(self._author, answers, [spf, *signed])
        if verdict.result == "pass" and len(self._authors or ()) > 1:
            verdict = verdict._replace(result="permerror")
        if not origin.certain:  # We didn't see the client that SPF is about, so it can't fail.
            spf = spf if spf.result in ("pass", UNKNOWN) else spf._replace(result="none")
            verdict = verdict._replace(result="none") if verdict.result == "fail" else verdict
        listings = {one for question in self._questions for one in question.listings(deadline)}
        checks = (spf, *signed, verdict)
        facts = replace(facts, checks=checks, policy=policy, listings=tuple(sorted(listings)))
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
        started = [self._start_spf(facts.client, f"@{domain}", "") for domain in domains]
        checks = (wait(future, deadline) for future in started)
        return any(check is None or check.result in ("pass", UNKNOWN) for check in checks)

    def _start_spf(self, client: str, sender: str, helo: str) -> Future[Check]:
        result: Future[Check] = Future()
        self._try_spf(partial(self._check_spf, result, client, sender, helo), CACHED_TRIES)
        return result

    def _try_spf(self, check: Callable[[Lookup], None], tries: int) -> None:
        """Run an SPF check from the cache, or else in a thread, as each lookup waits for the last.

        Most often only the domain's own record is missing, and a second try spares the thread.
        """
        try:
            check(self._verifier.resolver.recall)
        except NotCached as missing:
            if tries > 1 and missing.on_its_way:
                missing.on_its_way.add_done_callback(lambda _: self._try_spf(check, tries - 1))
            else:
                threading.Thread(target=check, args=(self._look_up,), daemon=True).start()

    def _check_spf(
        self, result: Future[Check], client: str, sender: str, helo: str, lookup: Lookup
    ) -> None:
        try:
            check = sender_policy.check(client, sender, helo, lookup)
        except NotCached:
            raise
        except Exception:
            logger.exception("SPF could not be checked")
            self._verifier.counters.count("errors", "dns")
            check = Check("spf", sender_policy.domain_checked(sender, helo), UNKNOWN)
        result.set_result(check)

    def _look_up(self, name: str, kind: str) -> Records | None:
        if self._deadline is not None and time.monotonic() > self._deadline:
            return None
        return self._verifier.resolver.look_up(name, kind)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception:
            logger.exception("the sender could not be checked")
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
