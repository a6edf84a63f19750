"""Asking one DNS list about clients and links (RFC 5782).

A list is believed only while it passes its test points. A refusal is never a listing: it counts
as a failed test, and the list is left alone until the next.
"""

import ipaddress
from collections.abc import Callable, Iterable
from typing import NamedTuple

from baleen_core.sender.domains import owner_of
from baleen_core.sender.listing import Listing
from baleen_core.settings.dns_lists import DnsList, Meaning
from baleen_milter.scan.lookups.health import Outcome, Probe
from baleen_milter.scan.lookups.resolver import Answer, Resolver
from baleen_milter.scan.lookups.wire import Records

REFUSALS = ("127.0.0.255", "127.0.1.255")
LISTED = "127.0.0.2"  # The one code on which all lists agree.
NOT_LISTED = "127.0.0.1"  # A refusal to some lists, and a good sender to others.


class Question(NamedTuple):
    zone: "Zone"
    answer: Answer
    probe: Probe
    tested: Outcome
    meaning: Meaning

    def listings(self, deadline: float) -> Iterable[Listing]:
        wait = self.zone.resolver.wait
        addresses = wait(self.answer, deadline) or ()
        if any(map(self.zone.is_refusal, addresses)):
            # The list may yet serve the first resolver, if it was another that it refused.
            if self.answer.from_first:
                self.probe.fail()
        elif addresses and wait(self.tested, deadline) and self.probe.passed:
            codes = (map(int, one.split(".")[2:]) for one in addresses if self.zone.counts(one))
            return [listing for code in codes if (listing := self.meaning(*code))]
        return ()


class Zone:
    """One DNS list. `publish` is told whether the list is in use, each time that is tested."""

    def __init__(self, spec: DnsList, resolver: Resolver, publish: Callable[[bool], None]) -> None:
        self._spec = spec
        self.resolver = resolver
        self._publish = publish
        self._usual_codes = {LISTED}
        self.probes: dict[str, Probe] = {}
        if spec.kind.client:
            self.probes["4"] = self.probes["6"] = self._probe(["2.0.0.127"], "1.0.0.127")
            if not spec.kind.zone:  # A list of IPv4 alone can take the digits of IPv6 for its own.
                listed, unlisted = (f"{last}.0.0.0.0.0.f.7{'.f' * 4}{'.0' * 20}" for last in "21")
                self.probes["6"] = self._probe([listed], unlisted)
        if spec.kind.link:
            self.probes["link"] = self._probe(spec.kind.test_domains, "invalid")

    def about_client(self, client: str) -> list[Question]:
        address = ipaddress.ip_address(client)
        address = getattr(address, "ipv4_mapped", None) or address
        name = address.reverse_pointer.rsplit(".", 2)[0]
        return self._ask(str(address.version), [name], self._spec.kind.client)

    def about_links(self, hosts: list[str]) -> list[Question]:
        names = [*map(owner_of, hosts), *(hosts if self._spec.kind.takes_hosts else ())]
        return self._ask("link", dict.fromkeys(names), self._spec.kind.link)

    def is_refusal(self, address: str) -> bool:
        return _refuses(address) or bool(self._spec.kind.refusal.fullmatch(address))

    def counts(self, address: str) -> bool:
        """Whether an answer is one to read.

        Some lists also have codes for good and for mixed senders. So of a block list that we don't
        know, only the usual code counts, unless the administrator names others.
        """
        if self._spec.codes:
            return self._spec.takes(address)
        if self._spec.kind.has_unknown_codes:
            return address in self._usual_codes
        return True

    def _ask(self, subject: str, names: Iterable[str], meaning: Meaning | None) -> list[Question]:
        if meaning is None:
            return []
        probe = self.probes[subject]
        tested = probe.outcome()
        if probe.has_run and not probe.passed:
            return []
        zone = self._spec.zone
        answers = (self.resolver.ask(f"{name}.{zone}", "A", for_list=True) for name in names)
        return [Question(self, answer, probe, tested, meaning) for answer in answers]

    def _probe(self, listed: Iterable[str], unlisted: str) -> Probe:
        names = [f"{name}.{self._spec.zone}" for name in (unlisted, *listed)]
        return Probe(
            lambda: [self.resolver.ask_afresh(name, "A", for_list=True) for name in names],
            self._passes,
            lambda: self._publish(any(probe.passed for probe in self.probes.values())),
        )

    def _passes(self, answers: list[Records | None]) -> bool | None:
        unlisted, *listed = answers
        sound = [set(found) for found in listed if found and not any(map(_refuses, found))]
        sound = [found for found in sound if found != {NOT_LISTED}]
        if unlisted == () and sound:
            # A list with a code of its own gives that one for its test point.
            self._usual_codes.update(*(found for found in sound if len(found) == 1))
            return True
        return None if None in answers and not unlisted else False


def _refuses(address: str) -> bool:
    """Whether an answer is a refusal, and no listing.

    An address outside 127/8 comes from a resolver that lies, or a zone that has expired.
    """
    return address in REFUSALS or address.startswith("127.255.") or not address.startswith("127.")
